"""A model's own held-out predictions, by which one fit can stand in for the inner folds'."""

from typing import Any

import numpy as np

from rlr.core.fitting.estimators import fit_takes
from rlr.core.fitting.outputs import following_from, in_class_order
from rlr.core.learner import factory_of
from rlr.core.prediction import Array, Prediction
from rlr.core.study import Task
from rlr.data.dataset import Rows
from rlr.models.capabilities import Capabilities, capabilities_of

# Half of each class's rows must have a value, or so many of them. Numbers count as one class.
_ENOUGH_ROWS = 500


def asks_for_held_out(task: Task) -> bool:
    """Tell whether the task needs validation predictions, and one fit may give honest ones."""
    learner, resampling, declared = task.learner, task.study.resampling, task.learner.capabilities
    if not (declared.offers_held_out and task.uses_inner_folds):
        return False
    blocks, kind = task.dataset.blocks, factory_of(learner.model)
    return (
        learner.n_candidates == 1
        and not (task.bagging or declared.stops_early or resampling.tunes_on_test)
        # The user's own inner folds are kept.
        and resampling.inner is None
        # The user's own preprocessing may have learnt from every row's target.
        and isinstance(learner.preprocess, str)
        and (declared.labels_from is not None or not task.dataset.classes)
        # A model that tunes itself on a few groups or periods looks too good on them.
        and blocks.unit == "row"
        and (blocks.copies is None or fit_takes(kind, "groups"))
    )


def as_validation(task: Task, values: Array) -> tuple[Rows, Prediction] | None:
    """Return the training rows that have a value, and their prediction. None if too few have."""
    dataset, has_value = task.dataset, np.isfinite(values).all(axis=1)
    labels = dataset.y[task.train] if dataset.classes else np.zeros(len(values), dtype=int)
    if (np.bincount(labels, has_value) < np.minimum(np.bincount(labels) / 2, _ENOUGH_ROWS)).any():
        return None
    method = _method(task.learner.capabilities, len(dataset.classes))
    return task.train[has_value], following_from(method, values[has_value])


def held_out_values(estimator: Any, rows: int, classes: int) -> Array:
    """Return a fitted model's values for its training rows, in columns, and NaN for none."""
    method = _method(capabilities_of(estimator), classes)
    return in_class_order(estimator, method, estimator.held_out_predictions(), rows, classes)


def _method(declared: Capabilities, classes: int) -> Any:
    """Name the method whose answers a model's held-out values stand for."""
    return declared.labels_from if classes else "predict"

"""A model's own held-out predictions, by which one fit can stand in for the inner folds'."""

from typing import Any

import numpy as np

from rlr.core.fitting.estimators import fit_takes
from rlr.core.fitting.outputs import in_class_order, of_logits, of_probabilities
from rlr.core.learner import factory_of
from rlr.core.prediction import Array, Prediction
from rlr.core.study import Task
from rlr.data.dataset import Dataset, Rows
from rlr.models.capabilities import capabilities_of

# Half of each class's rows must have a value, or so many of them. Numbers count as one class.
_ENOUGH_ROWS = 500


def asks_for_held_out(task: Task) -> bool:
    """Tell whether the task needs validation predictions, and one fit may give honest ones."""
    learner, resampling, declared = task.learner, task.study.resampling, task.learner.capabilities
    if not (declared.offers_held_out and task.uses_inner_folds):
        return False
    blocks, kind = task.dataset.blocks, factory_of(learner.model)
    return (
        task.search.size == 1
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


def held_out_values(estimator: Any, rows: int, classes: int) -> Array:
    """Return a fitted model's values for its training rows, in columns, and NaN for none."""
    are_logits = capabilities_of(estimator).labels_from == "decision_function"
    width = 1 if not classes or (classes == 2 and are_logits) else classes
    values = np.asarray(estimator.held_out_predictions(), dtype=np.float64)
    if len(values) != rows or values.size != rows * width:
        raise ValueError(f"held_out_predictions returned shape {values.shape} for {rows} rows")
    return in_class_order(estimator, values, classes, width)


def as_validation(task: Task, values: Array) -> tuple[Rows, Prediction] | None:
    """Return the training rows that have a value, and their prediction. None if they won't do."""
    dataset, has_value = task.dataset, np.isfinite(values).all(axis=1)
    rows, values = task.train[has_value], values[has_value]
    if not _are_enough(dataset, rows, task.train):
        return None
    if not dataset.classes:
        return rows, Prediction.of(number=values[:, 0])
    are_logits = task.learner.capabilities.labels_from == "decision_function"
    return rows, of_logits(values) if are_logits else of_probabilities(values)


def _are_enough(dataset: Dataset, rows: Rows, train: Rows) -> bool:
    count = len(dataset.classes)
    found, whole = (
        np.bincount(dataset.y[part], minlength=count) if count else len(part)
        for part in (rows, train)
    )
    return bool(np.all(found >= np.minimum(whole / 2, _ENOUGH_ROWS)))

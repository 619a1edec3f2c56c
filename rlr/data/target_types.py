"""The kinds of target. Whatever depends on the kind asks a `TargetType`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlr.data.columns.numbers import read_numbers
from rlr.data.columns.target import Target, as_amounts, guess_target, read_classes
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table
from rlr.messages.errors import InputError, did_you_mean
from rlr.messages.wording import listed

# The values of an alias's `loss` under which it models the logarithm of the mean.
LOG_LINK_LOSSES = ("poisson", "gamma", "tweedie")


@dataclass(frozen=True)
class TargetType:
    """The defaults are those of regression."""

    # Its name in run folders, and under `select_by` and `rank_by`.
    kind: str = "regression"
    # The value of the option `task` that asks for it.
    task: str = "regression"
    # For messages: what its target holds, and what predicts that.
    noun: str = "numbers"
    estimator: str = "regressor"
    # The output that `predict` gives, which decides the others: "label" or "number".
    output: str = "number"
    # What a metric may need of a prediction, and the metrics of a study that names none.
    metric_inputs: tuple[str, ...] = ("predictions", "numbers")
    default_metrics: tuple[str, ...] = ("rmse", "mae", "r2")
    # What of the training rows the trivial baseline predicts, in words.
    trivial_answer: str = "mean"
    # Whether one class is the positive one, so that one score ranks rows and a threshold cuts them.
    has_positive_class: bool = False
    # The loss that an alias fits by, if it has that one and the user names no other.
    loss: str | None = None
    # The least value that its target can have, if there is one.
    least: float | None = None

    @property
    def has_classes(self) -> bool:
        return self.output == "label"

    def class_counts(self, y: NDArray[Any], classes: int) -> NDArray[np.intp]:
        return np.bincount(y, minlength=classes) if self.has_classes else np.zeros(0, np.intp)

    def strata(self, y: NDArray[Any]) -> NDArray[Any] | None:
        """Return what folds and samples keep in proportion: classes, or events, which are rare."""
        if self.has_classes:
            return y
        return None if self.least is None else (y > self.least).astype(np.intp)

    def trivial(self, y: NDArray[Any], weights: Any, classes: int) -> dict[str, Any]:
        """Return, by output, the answer for any row of a model that looks at no feature."""
        if not self.has_classes:
            return {"number": np.average(y, weights=weights)}
        totals = np.bincount(y, weights, minlength=classes)
        return {"label": totals.argmax(), "probability": totals / totals.sum()}


_MULTICLASS = TargetType(
    kind="multiclass",
    task="classification",
    noun="classes",
    estimator="classifier",
    output="label",
    metric_inputs=("predictions", "labels", "scores", "probabilities"),
    default_metrics=("accuracy", "auc"),
    trivial_answer="commonest class",
)
# Events, or their cost. Models learn the rate for a unit of the dataset's exposure.
_COUNTS = TargetType(
    kind="counts",
    task="counts",
    noun="counts",
    metric_inputs=("predictions", "numbers", "counts"),
    default_metrics=("deviance",),
    trivial_answer="mean rate",
    loss="poisson",
    least=0,
)
_BINARY = replace(_MULTICLASS, kind="binary", has_positive_class=True)
# A study that names no metrics leads with the first default one that applies, in this order.
TARGET_TYPES = {known.kind: known for known in (_BINARY, _MULTICLASS, _COUNTS, TargetType())}


def target_type_of(task: str | None, classes: int) -> TargetType:
    """Return the type for a task and a count of classes. Without a task, the count decides."""
    if classes or task == _MULTICLASS.task:
        return _BINARY if classes == 2 else _MULTICLASS
    return TARGET_TYPES[task or "regression"]


def read_target(table: Table, column: Column, spec: DatasetSpec) -> Target:
    tasks = list(dict.fromkeys(found.task for found in TARGET_TYPES.values()))
    if spec.task not in (None, *tasks):
        raise InputError(
            f'{table.origin}: the option "task" must be {listed(tasks, conjunction="or")}, not '
            f"{spec.task!r}.{did_you_mean(spec.task, tasks)}"
        )
    if spec.task != _COUNTS.task and spec.exposure is not None:
        raise InputError(
            f'{table.origin}: "exposure" is for counts. Set the option "task" to counts.'
        )
    if not len(table.lines):
        raise InputError(f"{table.origin}: there are no rows of data. Check the file.")
    if spec.task is None:
        return guess_target(table, column, spec)
    if spec.task == _MULTICLASS.task:
        return read_classes(table, column, spec)
    return as_amounts(read_numbers(table, column, spec), table, column, spec)

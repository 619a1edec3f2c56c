"""The kinds of target. All that depends on the kind is here, or asks a `TargetType`."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rlr.data.columns.target import (
    Target,
    cannot_be_classes,
    guess_note,
    read_classes,
    read_number_target,
)
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table
from rlr.errors import InputError, did_you_mean
from rlr.wording import listed


class TargetType(ABC):
    # Its name in run folders, and under `select_by` and `rank_by`.
    kind: ClassVar[str]
    # The value of the option `task` that asks for it.
    task: ClassVar[str]
    # For messages: what its target holds, and what predicts that.
    noun: ClassVar[str]
    estimator: ClassVar[str]
    # The output that `predict` gives, which decides the others: "label" or "number".
    output: ClassVar[str]
    # What a metric may need of a prediction, and the metrics of a study that names none.
    metric_inputs: ClassVar[tuple[str, ...]]
    default_metrics: ClassVar[tuple[str, ...]]
    # Whether one class is the positive one, so that one score ranks rows and a threshold cuts them.
    has_positive_class: ClassVar[bool] = False

    @property
    def has_classes(self) -> bool:
        return self.output == "label"

    @abstractmethod
    def read(self, table: Table, column: Column, spec: DatasetSpec) -> Target: ...

    def strata(self, y: NDArray[Any]) -> NDArray[Any] | None:
        """Return what folds and samples keep in proportion, if anything."""
        return None

    @abstractmethod
    def trivial(self, y: NDArray[Any], weights: Any, classes: int) -> dict[str, Any]:
        """Return, by output, the answer for any row of a model that looks at no feature."""


class Multiclass(TargetType):
    kind, task, noun, estimator = "multiclass", "classification", "classes", "classifier"
    output = "label"
    metric_inputs = ("predictions", "labels", "scores", "probabilities")
    default_metrics = ("accuracy", "auc")

    def read(self, table: Table, column: Column, spec: DatasetSpec) -> Target:
        return read_classes(table, column, spec)

    def strata(self, y: NDArray[Any]) -> NDArray[Any]:
        return y

    def trivial(self, y: NDArray[Any], weights: Any, classes: int) -> dict[str, Any]:
        totals = np.bincount(y, weights, minlength=classes)
        return {"label": totals.argmax(), "probability": totals / totals.sum()}


class Binary(Multiclass):
    kind = "binary"
    has_positive_class = True


class Regression(TargetType):
    kind, task, noun, estimator = "regression", "regression", "numbers", "regressor"
    output = "number"
    metric_inputs = ("predictions", "numbers")
    default_metrics = ("rmse", "mae", "r2")

    def read(self, table: Table, column: Column, spec: DatasetSpec) -> Target:
        return read_number_target(table, column, spec)

    def trivial(self, y: NDArray[Any], weights: Any, classes: int) -> dict[str, Any]:
        return {"number": np.average(y, weights=weights)}


TARGET_TYPES: dict[str, TargetType] = {
    target_type.kind: target_type for target_type in (Binary(), Multiclass(), Regression())
}


def target_type_of(task: str | None, classes: int) -> TargetType:
    """Return the type that a task comes to with so many classes. Without one, the usual type."""
    task = task or (Multiclass.task if classes else Regression.task)
    of_task = [found for found in TARGET_TYPES.values() if found.task == task]
    return min(of_task, key=lambda found: found.has_positive_class != (classes == 2))


def read_target(table: Table, column: Column, spec: DatasetSpec) -> Target:
    """Without the option `task`, a target is classes if it can be."""
    tasks = list(dict.fromkeys(found.task for found in TARGET_TYPES.values()))
    if spec.task not in (None, *tasks):
        raise InputError(
            f'{table.origin}: the option "task" must be {listed(tasks, conjunction="or")}, not '
            f"{spec.task!r}.{did_you_mean(spec.task, tasks)}"
        )
    if not len(table.lines):
        raise InputError(f"{table.origin}: there are no rows of data. Check the file.")
    if spec.task is None and cannot_be_classes(table, column, spec):
        return replace(read_number_target(table, column, spec), notes=(guess_note(column.name),))
    return target_type_of(spec.task or Multiclass.task, 0).read(table, column, spec)


def as_the_counted_rows_have_it(
    target: Target, table: Table, at: int, counts: NDArray[np.bool_], spec: DatasetSpec
) -> Target:
    """Read the target again, so that rows of weight 0 decide neither its kind nor its classes."""
    counted_table = table.only(counts)
    found = read_target(counted_table, counted_table.columns[at], spec)
    if found.classes == target.classes:
        return target
    y = np.full(len(counts), found.y[0])
    y[counts] = found.y
    return replace(found, is_known=target.is_known, y=y)

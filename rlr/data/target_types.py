"""The kinds of target. All that depends on the kind is here, or asks a `TargetType`."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rlr.data.column_types.new_table import NewTable
from rlr.data.column_types.number import Number
from rlr.data.columns.categories import match
from rlr.data.columns.spellings import MISSING_LABEL
from rlr.data.columns.target import (
    Target,
    cannot_be_classes,
    guess_note,
    read_classes,
    read_number_target,
)
from rlr.data.schema import Feature
from rlr.data.separation import gives_label_away, gives_number_away
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table
from rlr.messages.errors import InputError, did_you_mean
from rlr.messages.wording import listed, quoted

# The values of an alias's `loss` under which it models the logarithm of the mean.
LOG_LINK_LOSSES = ("poisson", "gamma", "tweedie")


class TargetType(ABC):
    """The methods that are not abstract suit a target of numbers."""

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
    # What of the training rows the trivial baseline predicts, in words.
    trivial_answer: ClassVar[str] = "mean"
    # Whether one class is the positive one, so that one score ranks rows and a threshold cuts them.
    has_positive_class: ClassVar[bool] = False
    # The loss that an alias fits by, if it has that one and the user names no other.
    loss: ClassVar[str | None] = None
    # The least value that its target can have, if there is one.
    least: ClassVar[float | None] = None

    @property
    def has_classes(self) -> bool:
        return self.output == "label"

    @abstractmethod
    def read(self, table: Table, column: Column, spec: DatasetSpec) -> Target: ...

    def read_again(self, new: NewTable) -> Target:
        """Read a test table's target as the training table's was read."""
        feature = Feature(new.schema.target, new.schema.target, new.schema.target_position)
        [y] = Number().read_again([feature], new)
        return Target(~np.isnan(y), y[~np.isnan(y)])

    def is_given_away(self, feature: NDArray[Any], y: NDArray[Any], is_category: bool) -> bool:
        """Whether this feature, as floats, predicts the target suspiciously well by itself."""
        return gives_number_away(feature, y, is_category)

    def class_counts(self, y: NDArray[Any], classes: int) -> NDArray[np.intp]:
        return np.zeros(0, np.intp)

    def strata(self, y: NDArray[Any]) -> NDArray[Any] | None:
        """Return what folds and samples keep in proportion, if anything."""
        return None

    @abstractmethod
    def trivial(self, y: NDArray[Any], weights: Any, classes: int) -> dict[str, Any]:
        """Return, by output, the answer for any row of a model that looks at no feature."""


class Multiclass(TargetType):
    kind, task, noun, estimator = "multiclass", "classification", "classes", "classifier"
    trivial_answer = "commonest class"
    output = "label"
    metric_inputs = ("predictions", "labels", "scores", "probabilities")
    default_metrics = ("accuracy", "auc")

    def read(self, table: Table, column: Column, spec: DatasetSpec) -> Target:
        return read_classes(table, column, spec)

    def read_again(self, new: NewTable) -> Target:
        column, classes = new.columns[new.schema.target_position], new.schema.classes
        matched = match(column, classes, new.missing, MISSING_LABEL)
        if matched.unseen:
            problem = (
                f"is no class of the training table, which has {quoted(classes)}. "
                'Mend it, remove the row, or list it in the option "missing".'
            )
            raise new.table.cell_error(column, matched.is_unseen, problem)
        return Target(matched.codes >= 0, matched.codes[matched.codes >= 0], classes)

    def is_given_away(self, feature: NDArray[Any], y: NDArray[Any], is_category: bool) -> bool:
        return gives_label_away(feature, y, is_category)

    def class_counts(self, y: NDArray[Any], classes: int) -> NDArray[np.intp]:
        return np.bincount(y, minlength=classes)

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
    metric_inputs: ClassVar[tuple[str, ...]] = ("predictions", "numbers")
    default_metrics: ClassVar[tuple[str, ...]] = ("rmse", "mae", "r2")

    def read(self, table: Table, column: Column, spec: DatasetSpec) -> Target:
        return read_number_target(table, column, spec)

    def trivial(self, y: NDArray[Any], weights: Any, classes: int) -> dict[str, Any]:
        return {"number": np.average(y, weights=weights)}


class Counts(Regression):
    """Events, or their cost. Models learn the rate for a unit of the dataset's exposure."""

    kind = task = noun = "counts"
    metric_inputs = (*Regression.metric_inputs, "counts")
    default_metrics = ("deviance",)
    loss, least, trivial_answer = "poisson", 0, "mean rate"

    def read(self, table: Table, column: Column, spec: DatasetSpec) -> Target:
        return self._checked(super().read(table, column, spec), table, column)

    def read_again(self, new: NewTable) -> Target:
        column = new.columns[new.schema.target_position]
        return self._checked(super().read_again(new), new.table, column)

    def _checked(self, target: Target, table: Table, column: Column) -> Target:
        if (target.y < 0).any():
            is_negative = target.is_known.copy()
            is_negative[target.is_known] = target.y < 0
            problem = 'is no count. Mend it, list it in the option "missing", or change "task".'
            raise table.cell_error(column, is_negative, problem)
        return target

    def strata(self, y: NDArray[Any]) -> NDArray[Any]:
        """Events may be rare, and every fold needs its share."""
        return (y > 0).astype(np.intp)


# A study that names no metrics leads with the first default one that applies, in this order.
TARGET_TYPES: dict[str, TargetType] = {
    known.kind: known for known in (Binary(), Multiclass(), Counts(), Regression())
}


def target_type_of(task: str | None, classes: int) -> TargetType:
    """Return the type for a task and a count of classes. Without a task, the count decides."""
    task = task or (Multiclass.task if classes else Regression.task)
    of_task = [found for found in TARGET_TYPES.values() if found.task == task]
    return min(of_task, key=lambda found: found.has_positive_class != (classes == 2))


def read_target(table: Table, column: Column, spec: DatasetSpec) -> Target:
    """Without the option `task`, the task is classification if the target allows it."""
    tasks = list(dict.fromkeys(found.task for found in TARGET_TYPES.values()))
    if spec.task not in (None, *tasks):
        raise InputError(
            f'{table.origin}: the option "task" must be {listed(tasks, conjunction="or")}, not '
            f"{spec.task!r}.{did_you_mean(spec.task, tasks)}"
        )
    if spec.task != Counts.task and spec.exposure is not None:
        raise InputError(
            f'{table.origin}: "exposure" is for counts. Set the option "task" to counts.'
        )
    if not len(table.lines):
        raise InputError(f"{table.origin}: there are no rows of data. Check the file.")
    if spec.task is None and cannot_be_classes(table, column, spec):
        return replace(read_number_target(table, column, spec), notes=(guess_note(column.name),))
    return target_type_of(spec.task or Multiclass.task, 0).read(table, column, spec)


def without_weightless_rows(
    target: Target, table: Table, at: int, is_counted: NDArray[np.bool_], spec: DatasetSpec
) -> Target:
    """Read the target again, so that rows of weight 0 decide neither its kind nor its classes."""
    counted_table = table.only(is_counted)
    found = read_target(counted_table, counted_table.columns[at], spec)
    if found.classes == target.classes:
        return target
    y = np.full(len(is_counted), found.y[0])
    y[is_counted] = found.y
    return replace(found, is_known=target.is_known, y=y)

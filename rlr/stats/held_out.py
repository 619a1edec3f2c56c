"""One model's held-out predictions on one dataset, as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlr.core.prediction import Array, Prediction
from rlr.data.target_types import TargetType

Positions = NDArray[np.intp]

_MOST_BINS = 10
_ROWS_PER_BIN = 20


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each array has an entry for each time that a row was held out."""

    target_type: TargetType
    # Empty in regression.
    classes: tuple[str, ...]
    row: Positions
    split: Positions
    # The row's group, or else its period in time. None if the rows are independent.
    group: Positions | None
    # One over the number of times that the row was held out, so that each row counts once.
    fraction: Array
    row_weight: Array
    # Positions in `classes`, or numbers.
    y: NDArray[Any]
    prediction: Prediction

    def at(self, positions: Positions) -> "HeldOut":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        taken: Any = {k: v[positions] for k, v in values.items() if isinstance(v, np.ndarray)}
        return replace(self, **taken, prediction=self.prediction.rows(positions))  # type: ignore[arg-type]

    def count(self, marked: NDArray[np.bool_] | slice = slice(None)) -> float:
        """Count rows. With three repeats, each is three thirds, whose sum needs rounding."""
        return self.fraction[marked].sum().round(6)

    @cached_property
    def weight(self) -> Array:
        return self.fraction * self.row_weight

    @cached_property
    def unit(self) -> Positions:
        """What is taken to be independent, numbered from 0: groups, periods or rows."""
        ids = self.row if self.group is None else self.group
        if len(ids) * 8 < ids.max(initial=0):
            return np.unique(ids, return_inverse=True)[1]
        return (np.cumsum(np.bincount(ids) > 0) - 1)[ids]  # The same, with no sorting.

    @property
    def one_vs_rest(self) -> list[tuple[int, str]]:
        """The position and label of each class with a column of scores: the positive, or all."""
        return list(enumerate(self.classes))[self.target_type.has_positive_class :]

    @property
    def residuals(self) -> Array:
        return self.y - self.prediction.predicted

    @property
    def has_expected_values(self) -> bool:
        return not self.classes or self.prediction.probabilities is not None

    @property
    def observed_and_predicted(self) -> tuple[Array, Array]:
        """Numbers, or whether a row is of the positive class, or else of the predicted one."""
        predicted, probabilities = self.prediction.predicted, self.prediction.probabilities
        if probabilities is None:
            return self.y, predicted
        label = np.ones_like(predicted) if self.target_type.has_positive_class else predicted
        return (self.y == label).astype(float), probabilities[np.arange(len(label)), label]

    def bins(self, values: Array) -> Iterator[tuple["HeldOut", dict[str, float]]]:
        """Cut into quantile bins of predicted values, as scikit-learn's `calibration_curve` does.

        Yield each bin that has any weight, with its number of rows and its mean prediction.
        """
        count = int(np.clip(round(self.fraction.sum()) // _ROWS_PER_BIN, 2, _MOST_BINS))
        edges = np.percentile(values, np.linspace(0, 1, count + 1) * 100)[1:-1]
        for members in positions_by_code(np.searchsorted(edges, values)):
            if (in_bin := self.at(members)).weight.any():
                predicted = float(np.average(values[members], weights=in_bin.weight))
                yield in_bin, {"rows": in_bin.count(), "predicted": predicted}


def positions_by_code(codes: Positions) -> list[Positions]:
    """Return the positions that hold 0, those that hold 1, and so on."""
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes))[:-1])

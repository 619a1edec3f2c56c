"""Prediction intervals for any regressor, from the errors that it made on validation rows.

This is split conformal prediction within bins of the predicted value (Mondrian, in Vovk's word),
with each side on its own, so that the intervals follow skewed and growing errors. Rows
are counted by their effective number, so that the intervals hold for heavy rows and new groups.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlr.core.choosing.validation_rows import ValidationRows
from rlr.core.prediction import Array, Prediction
from rlr.data.dataset import Rows

# A bin has enough rows for so many to lie beyond each end of its interval.
_ROWS_IN_A_TAIL = 4
_MOST_BINS = 20
# The least value is stored only if it is no single row's.
_LEAST_SHARING = 5


@dataclass(frozen=True)
class Interval:
    """What is added to a prediction to give each end, interpolated between the bins' `centres`."""

    centres: Array
    below: Array
    above: Array
    # No end is lower, such as 0 for counts.
    least: float | None = None

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.above).all())

    def around(self, prediction: Prediction) -> Prediction:
        predicted = prediction.predicted
        lower, upper = (
            (predicted + np.interp(predicted, self.centres, side)).clip(self.least, np.inf)
            for side in (self.below, self.above)
        )
        return prediction.having(lower=lower, upper=upper)


def fit_interval(
    y: Array, predicted: Array, sample: ValidationRows, level: float, least: float | None
) -> Interval:
    """A new error exceeds the largest of n with a chance of 1 / (n + 1).

    So rows that are too few to bound each side give one width for both. If they are too few even
    for that, no finite interval has this level, and the ends are infinite.
    """
    residuals, weights, tail = y - predicted, sample.weights, (1 - level) / 2
    size = sample.effective_size(residuals)
    # Where many rows share the least value, as costs of 0 do, no end goes lower.
    is_least = y == y.min()
    is_shared = is_least.sum() >= _LEAST_SHARING and np.average(is_least, weights=weights) > tail
    least = float(y.min()) if least is None and is_shared else least
    if (size + 1) * tail >= 1 - 1e-9:
        count = int(np.clip(size * tail / _ROWS_IN_A_TAIL + 1e-9, 1, _MOST_BINS))
        return _by_bins(y, predicted, sample, _bins(predicted, weights, count), level, least)
    is_enough = (size + 1) * (1 - level) >= 1 - 1e-9
    half = _quantile(np.abs(residuals), weights, size, level) if is_enough else np.inf
    return Interval(np.zeros(1), np.array([-half]), np.array([half]), least)


def _bins(predicted: Array, weights: Array, count: int) -> list[Rows]:
    """Equal predictions share a bin, which leaves fewer bins where there are many such."""
    _, position = np.unique(predicted, return_inverse=True)
    totals = np.bincount(position, weights)
    bins = (count * (np.cumsum(totals) - totals / 2) / totals.sum()).astype(int)[position]
    return [np.flatnonzero(bins == at) for at in np.unique(bins)]


def _by_bins(
    y: Array,
    predicted: Array,
    sample: ValidationRows,
    bins: list[Rows],
    level: float,
    least: float | None,
) -> Interval:
    residuals, weights, tail = y - predicted, sample.weights, (1 - level) / 2
    sizes = np.array([sample.take(rows).effective_size(residuals[rows]) for rows in bins])

    def quantiles(values: Array, shares: Array | float) -> Array:
        by_bin = zip(bins, sizes, np.broadcast_to(shares, len(bins)), strict=True)
        return np.array([_quantile(values[rows], weights[rows], n, q) for rows, n, q in by_bin])

    def share_of_rows(values: NDArray[np.bool_]) -> Array:
        return np.array([np.average(values[rows], weights=weights[rows]) for rows in bins])

    def line(shares: Array | float) -> Array:
        # A trend within a bin widens its quantile, and interpolation follows that trend too. So
        # the line is corrected by the quantile of what it leaves.
        first = quantiles(residuals, shares)
        return first + quantiles(residuals - np.interp(predicted, centres, first), shares)

    centres = quantiles(predicted, 0.5)
    below = line(tail)
    if least is None:
        return Interval(centres, below, np.maximum(below, line(level + tail)))
    # An end a little above the least value would miss all the rows that have it.
    to_least = least - np.array([predicted[rows].max() for rows in bins])
    below = np.where(share_of_rows(y == least) > tail, np.minimum(below, to_least), below)
    # Then too few rows fall below the interval, and the upper end may leave out the rest.
    is_below = y < predicted + np.interp(predicted, centres, below) - 1e-9 * np.ptp(y)
    above = line(level + np.minimum(share_of_rows(is_below) + 1 / sizes, tail))
    return Interval(centres, below, np.maximum(below, above), least)


def _quantile(values: Array, weights: Array, size: float, share: float) -> float:
    """A new row falls below the i-th smallest of n with probability i / (n + 1).

    Here n is the effective `size`, which the rows share out by their weights.
    """
    order = np.lexsort([weights, values])
    weights = weights[order] * (size / weights.sum())
    chances = (np.cumsum(weights) + (1 - weights) / 2) / (size + 1)
    return float(np.interp(share, chances, values[order]))

"""Prediction intervals for any regressor, from the errors that it made on validation rows.

This is split conformal prediction within bins of the predicted value (Mondrian, in Vovk's word),
with each side on its own, so that the intervals follow skewed and growing errors.
"""

from dataclasses import dataclass

import numpy as np

from rlr.core.prediction import Array, Prediction

# A bin has enough rows for so many to lie beyond each end of its interval.
_ROWS_IN_A_TAIL = 4
_MOST_BINS = 20


@dataclass(frozen=True)
class Interval:
    """What is added to a prediction to give each end, interpolated between the bins' `centres`."""

    centres: Array
    below: Array
    above: Array
    # No end is lower, such as 0 for counts.
    least: float | None = None

    def around(self, prediction: Prediction) -> Prediction:
        predicted = prediction.predicted
        lower, upper = (
            (predicted + np.interp(predicted, self.centres, side)).clip(self.least, np.inf)
            for side in (self.below, self.above)
        )
        return prediction.having(lower=lower, upper=upper)


def rows_needed(level: float) -> int:
    """With fewer validation rows, even their largest error is too small for this level."""
    return int(np.ceil(2 / (1 - level) - 1 - 1e-9))


def fit_interval(
    y: Array, predicted: Array, weights: Array | None, level: float, least: float | None
) -> Interval:
    weights, tail = np.ones(len(y)) if weights is None else weights, (1 - level) / 2
    effective_rows = weights.sum() ** 2 / (weights**2).sum()
    count = int(np.clip(effective_rows * tail / _ROWS_IN_A_TAIL + 1e-9, 1, _MOST_BINS))
    # Equal predictions share a bin, which leaves fewer bins where there are many such.
    _, position = np.unique(predicted, return_inverse=True)
    totals = np.bincount(position, weights)
    bins = (count * (np.cumsum(totals) - totals / 2) / totals.sum()).astype(int)[position]
    members = [bins == at for at in np.unique(bins)]

    def by_bin(values: Array, shares: Array) -> Array:
        pairs = zip(members, shares, strict=True)
        return np.array([_quantile(values[rows], weights[rows], share) for rows, share in pairs])

    centres, residuals = by_bin(predicted, np.full(len(members), 0.5)), y - predicted

    def line(shares: Array) -> Array:
        # A trend within a bin widens its quantile, and interpolation follows that trend too. So
        # the line is corrected by the quantile of what it leaves.
        first = by_bin(residuals, shares)
        return first + by_bin(residuals - np.interp(predicted, centres, first), shares)

    below = line(np.full(len(members), tail))
    # Where many rows share the least value, as costs of 0 do, no end goes lower. Then too few rows
    # fall below the interval, and the upper end may leave out the rest.
    if least is None and np.average(y == y.min(), weights=weights) > max(tail, 1 / len(y)):
        least = float(y.min())
    for at, rows in enumerate(members):
        # An end a little above the least value would miss all of those rows.
        if least is not None and np.average(y[rows] == least, weights=weights[rows]) > tail:
            below[at] = min(below[at], least - predicted[rows].max())
    is_below = y < predicted + np.interp(predicted, centres, below) - 1e-9 * np.ptp(y)
    missed = [
        np.average(is_below[rows], weights=weights[rows]) + 1 / rows.sum() for rows in members
    ]
    above = line(
        level + (tail if least is None else np.minimum(missed, tail)) * np.ones(len(members))
    )
    return Interval(centres, below, np.maximum(below, above), least)


def _quantile(values: Array, weights: Array, share: float) -> float:
    """A new row falls below the i-th smallest of n with probability i / (n + 1)."""
    order = np.lexsort([weights, values])
    weights = weights[order] / weights.mean()
    chances = (np.cumsum(weights) + (1 - weights) / 2) / (len(values) + 1)
    return float(np.interp(share, chances, values[order]))

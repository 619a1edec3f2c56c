"""A metric over resamples of the held-out rows, or of their groups.

A resample is a count of how often each block of rows is drawn. Each metric is reduced to sums
over the blocks once, so a resample costs the same however many rows there are.

There are 1,000 seeded resamples, the same for every model. A score gets the percentile interval,
widened for few rows or groups (Hesterberg, 2015), and a difference a t interval on the bootstrap's
standard error. Beyond 2,000 rows or groups, these are dealt at random into 2,000 blocks.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from rlr.core.metrics import METRICS, Metric, area_under
from rlr.core.prediction import Array, Prediction
from rlr.stats.held_out import HeldOut, Positions, positions_by_code
from rlr.stats.intervals import Estimate, critical_value
from rlr.stats.ranks import TIE

RESAMPLES = 1000
# More rows or groups than this are dealt at random into so many blocks, which are resampled.
MOST_BLOCKS = 2000
# With more distinct scores, a metric of ranks is resampled at so many of their quantiles.
_MOST_CUTS = 250
# A metric that cannot be reduced to sums is resampled on about so many rows.
_MOST_ROWS = 10_000
# scikit-learn's scorers that are minus a built-in metric, which is a hundred times quicker.
_NEGATED = {
    "neg_log_loss": "log_loss",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
}


@dataclass(frozen=True, eq=False)
class Resamples:
    # The block of each row, or of each group.
    block: Positions
    # Resamples × blocks.
    counts: Array

    @classmethod
    def of(cls, units: int, seed: int, resamples: int = RESAMPLES) -> "Resamples":
        random, blocks = np.random.default_rng(seed), min(units, MOST_BLOCKS)
        drawn = random.integers(blocks, size=(resamples, blocks))
        counts = np.array(
            [np.bincount(resample, minlength=blocks) for resample in drawn], dtype=float
        )
        return cls(random.permutation(units) % blocks, counts)

    def interval(self, value: float, errors: Array, alpha: float) -> Estimate:
        """Return the percentile interval, widened for few blocks as by Hesterberg (2015)."""
        errors = errors[~np.isnan(errors)]
        tail = special.ndtr(-critical_value(self.counts.shape[1], alpha))
        if 2 * len(errors) < len(self.counts) or math.isnan(tail):
            return Estimate(value)
        return Estimate(value, *(value + np.quantile(errors, [tail, 1 - tail])).tolist())


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """The paired bootstrap of one metric on one dataset: all models share the resamples."""

    resamples: Resamples
    # By model, its `resampled_errors`.
    errors: dict[str, Array]

    def interval(self, model: str, score: float, alpha: float) -> Estimate:
        return self.resamples.interval(score, self.errors.get(model, np.empty(0)), alpha)

    def can_test(self, model: str) -> bool:
        has_values = model in self.errors and np.isnan(self.errors[model]).mean() <= 0.5
        return bool(has_values) and self.resamples.counts.shape[1] > 1

    def test(
        self, scores: pd.Series, alpha: float, scale: float, first: str, second: str
    ) -> Estimate:
        """Make a t-test: a p from counting resamples is too coarse for Holm's correction."""
        difference, blocks = scores[first] - scores[second], self.resamples.counts.shape[1]
        error = float(np.nanstd(self.errors[first] - self.errors[second], ddof=1))
        if error <= TIE * scale:
            # Every block shows the same difference, which leaves the sign test.
            p = 1.0 if abs(difference) <= TIE * scale else 2.0 ** (1 - blocks)
            return Estimate(difference, difference, difference, p)
        t = abs(difference) / (error * math.sqrt(blocks / (blocks - 1)))
        margin = critical_value(blocks, alpha) * error
        p = float(2 * special.stdtr(blocks - 1, -t))
        return Estimate(difference, difference - margin, difference + margin, p)


def runnable(metric: Metric) -> Metric | None:
    """Give a stored metric its function back. A user's own code is not in the run folder."""
    if metric.formula == "custom":
        return None
    known = METRICS.get(metric.formula) or _scorer(metric.formula)
    return known and replace(metric, function=known.function)


@cache
def _scorer(name: str) -> Metric | None:
    from sklearn.metrics import get_scorer, get_scorer_names  # A second to import.

    from rlr.core.scorers import make_metric

    return make_metric(name, get_scorer(name)) if name in get_scorer_names() else None


def measured(metric: Metric, held_out: HeldOut) -> float:
    weight = None if (held_out.weight == held_out.weight[0]).all() else held_out.weight
    if not held_out.weight.any():
        return math.nan
    return metric.measure(held_out.y, held_out.prediction, weight, len(held_out.classes))[0]


def resampled_errors(metric: Metric, held_out: HeldOut, resamples: Resamples) -> Array:
    """Return how far each resample moves the metric; NaN where it has no value."""
    if twin := _NEGATED.get(metric.formula):
        return -resampled_errors(METRICS[twin], held_out, resamples)
    block, blocks = resamples.block[held_out.unit], resamples.counts.shape[1]
    # The first resample draws every block once, and so gives the metric itself.
    counts = np.vstack([np.ones(blocks), resamples.counts])

    def totals(values: Array, cell: Positions | int = 0, cells: int = 1) -> Array:
        """Return the weighted sums of the entries' values, resamples × cells."""
        by_block = np.bincount(block * cells + cell, held_out.weight * values, blocks * cells)
        return counts @ by_block.reshape(blocks, cells)

    with np.errstate(divide="ignore", invalid="ignore"):
        if metric.formula in FROM_RANKS and held_out.prediction.scores is not None:
            values = _of_ranks(FROM_RANKS[metric.formula], held_out, totals)
        elif metric.formula in ("log_loss", "brier", "deviance", "rmse", "mae", "r2"):
            values = _of_losses(metric, held_out, block, counts, totals)
        elif metric.needs == "labels":
            values = _of_labels(metric, held_out, totals)
        else:
            values = np.array([np.nan])
    if np.isnan(values[0]):
        return _of_rows(metric, held_out, block, resamples.counts)
    return values[1:] - values[0]


Totals = Callable[..., Array]


def _from_the_top(weights: Array) -> Array:
    """Sum each resample's weights at the levels of a score, from the highest down."""
    return np.cumsum(np.pad(weights[:, ::-1], [(0, 0), (1, 0)]), axis=1)


def _auc(cases: Array, others: Array) -> Array:
    hits, alarms = _from_the_top(cases), _from_the_top(others)
    return area_under(alarms, hits) / (hits[:, -1] * alarms[:, -1])


def _average_precision(cases: Array, others: Array) -> Array:
    hits, alarms = _from_the_top(cases)[:, 1:], _from_the_top(others)[:, 1:]
    return np.nansum(cases[:, ::-1] * hits / (hits + alarms), axis=1) / hits[:, -1]


FROM_RANKS = {"auc": _auc, "roc_auc": _auc, "average_precision": _average_precision}


def _of_ranks(formula: Callable[[Array, Array], Array], held_out: HeldOut, totals: Totals) -> Array:
    """Count the rows at and between the positive rows' scores, which is all that ranks need."""
    assert held_out.prediction.scores is not None
    values = []
    for (position, _), scores in zip(
        held_out.one_vs_rest, held_out.prediction.scores.T, strict=True
    ):
        true: NDArray[np.bool_] = held_out.y == position
        cuts = np.unique(scores[true])
        if len(cuts) > _MOST_CUTS:
            cuts = np.unique(
                np.quantile(scores[true], np.linspace(0, 1, _MOST_CUTS), method="lower")
            )
        above = np.searchsorted(cuts, scores)
        level = 2 * above + (np.append(cuts, np.inf)[above] == scores)
        both = totals(1, 2 * level + true, 2 * (2 * len(cuts) + 1))
        values.append(formula(both[:, 1::2], both[:, ::2]))
    return np.mean(values, axis=0)


def _of_losses(
    metric: Metric, held_out: HeldOut, block: Positions, counts: Array, totals: Totals
) -> Array:
    """Resample a metric that is a mean of the rows' losses, or is made of such means."""
    is_squared = metric.formula in ("rmse", "r2")
    loss = METRICS["rmse" if is_squared else metric.formula]
    prediction, sums = held_out.prediction, np.zeros(counts.shape[1])
    for at, rows in enumerate(positions_by_code(block)):
        if (weight := held_out.weight[rows]).any():
            value = loss.measure(held_out.y[rows], prediction.rows(rows), weight, 0)[0]  # type: ignore[arg-type]
            sums[at] = weight.sum() * value ** (1 + is_squared)
    size = totals(1)[:, 0]
    means = counts @ sums / size
    if metric.formula != "r2":
        return np.sqrt(means) if is_squared else means
    y = held_out.y - held_out.y.mean()
    square = totals(y * y)[:, 0] / size
    variance = square - (totals(y)[:, 0] / size) ** 2
    return np.where(variance > 1e-12 * square, 1 - means / variance, np.nan)


def _of_labels(metric: Metric, held_out: HeldOut, totals: Totals) -> Array:
    """Measure on the cells of the confusion matrix, each weighted by its rows."""
    k = len(held_out.classes)
    cells, cell = np.unique(held_out.y * k + held_out.prediction.predicted, return_inverse=True)
    y, prediction, tables = cells // k, Prediction.of(label=cells % k), totals(1, cell, len(cells))
    if np.isnan(metric.measure(y, prediction, tables[0], k)[0]):
        return np.array([np.nan])  # It takes no weights.
    return np.array([metric.measure(y, prediction, weight, k)[0] for weight in tables])


def _of_rows(metric: Metric, held_out: HeldOut, block: Positions, counts: Array) -> Array:
    """Measure on the drawn rows. If they are many, use some blocks, and scale the errors down."""
    blocks = counts.shape[1]
    kept = min(blocks, max(100, blocks * _MOST_ROWS // len(block)))
    held_out, block = held_out.at(np.flatnonzero(block < kept)), block[block < kept]
    whole, entries = measured(metric, held_out), np.arange(len(block))
    if np.isnan(whole):
        return np.full(len(counts), np.nan)
    values = [
        measured(metric, held_out.at(entries.repeat(drawn[block].astype(int)))) for drawn in counts
    ]
    return (np.array(values) - whole) * math.sqrt(kept / blocks)

"""A metric over resamples of the held-out rows, or of their groups.

A resample is a count of how often each block of rows is drawn. Each metric is reduced to sums
over the blocks once, so a resample costs the same however many rows there are.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

from rlr.analysis.diagnostics.answers import Answers, Positions, positions_by_code
from rlr.analysis.diagnostics.intervals import Interval, reach
from rlr.core.metrics import METRICS, Metric
from rlr.core.prediction import Array, Prediction

RESAMPLES = 1000
# More units than this are dealt at random into so many blocks, which are as independent as they.
MOST_BLOCKS = 2000
_MOST_CUTS = 250
# A metric that cannot be reduced is resampled on about so many rows.
_MOST_ROWS = 10_000
# scikit-learn's scorers that are minus a built-in metric, which is a hundred times quicker.
_NEGATED = {
    "neg_log_loss": "log_loss",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
}


@dataclass(frozen=True, eq=False)
class Resamples:
    # Each unit's block.
    block: Positions
    # Resamples × blocks.
    counts: Array

    @classmethod
    def of(cls, units: int, seed: int, resamples: int = RESAMPLES) -> "Resamples":
        random, blocks = np.random.default_rng(seed), min(units, MOST_BLOCKS)
        drawn = random.integers(blocks, size=(resamples, blocks))
        counts = np.array([np.bincount(own, minlength=blocks) for own in drawn], dtype=float)
        return cls(random.permutation(units) % blocks, counts)

    def interval(self, value: float, errors: Array, alpha: float) -> Interval:
        """Return the percentile interval, widened for few blocks as by Hesterberg (2015)."""
        errors, tail = errors[~np.isnan(errors)], special.ndtr(-self.reach(alpha))
        if 2 * len(errors) < len(self.counts) or math.isnan(tail):
            return Interval(value)
        return Interval(value, *(value + np.quantile(errors, [tail, 1 - tail])).tolist())

    def reach(self, alpha: float) -> float:
        return reach(self.counts.shape[1], alpha)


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


def measured(metric: Metric, answers: Answers) -> float:
    weight = None if (answers.weight == answers.weight[0]).all() else answers.weight
    if not answers.weight.any():
        return math.nan
    return metric.measure(answers.y, answers.prediction, weight, len(answers.classes))[0]


def resampled_errors(metric: Metric, answers: Answers, resamples: Resamples) -> Array:
    """Return how far each resample moves the metric; NaN where it has no value."""
    if twin := _NEGATED.get(metric.formula):
        return -resampled_errors(METRICS[twin], answers, resamples)
    block, blocks = resamples.block[answers.unit], resamples.counts.shape[1]
    # The first is the rows as they are.
    counts = np.vstack([np.ones(blocks), resamples.counts])

    def totals(values: Array, cell: Positions | int = 0, cells: int = 1) -> Array:
        by_block = np.bincount(block * cells + cell, answers.weight * values, blocks * cells)
        return counts @ by_block.reshape(blocks, cells)

    with np.errstate(divide="ignore", invalid="ignore"):
        if metric.formula in _FROM_RANKS and answers.scores is not None:
            values = _of_ranks(_FROM_RANKS[metric.formula], answers, totals)
        elif metric.formula in ("log_loss", "brier", "rmse", "mae", "r2"):
            values = _of_losses(metric, answers, block, counts, totals)
        elif metric.needs == "labels":
            values = _of_labels(metric, answers, totals)
        else:
            values = np.array([np.nan])
    if np.isnan(values[0]):
        return _of_rows(metric, answers, block, resamples.counts)
    return values[1:] - values[0]


Totals = Callable[..., Array]


def _auc(cases: Array, others: Array) -> Array:
    beaten = np.cumsum(others, axis=1) - others / 2
    return (cases * beaten).sum(axis=1) / (cases.sum(axis=1) * others.sum(axis=1))


def _average_precision(cases: Array, others: Array) -> Array:
    hits, alarms = (np.cumsum(own[:, ::-1], axis=1) for own in (cases, others))
    return np.nansum(cases[:, ::-1] * hits / (hits + alarms), axis=1) / hits[:, -1]


_FROM_RANKS = {"auc": _auc, "roc_auc": _auc, "average_precision": _average_precision}


def _of_ranks(formula: Callable[[Array, Array], Array], answers: Answers, totals: Totals) -> Array:
    """Count the rows at and between the cases' scores, or between quantiles of those."""
    assert answers.scores is not None
    values = []
    for (position, _), scores in zip(answers.judged, answers.scores.T, strict=True):
        true: NDArray[np.bool_] = answers.y == position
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
    metric: Metric, answers: Answers, block: Positions, counts: Array, totals: Totals
) -> Array:
    """These are means over the rows, or made of such means."""
    is_squared = metric.formula in ("rmse", "r2")
    loss = METRICS["rmse" if is_squared else metric.formula]
    prediction, sums = answers.prediction, np.zeros(counts.shape[1])
    for at, rows in enumerate(positions_by_code(block)):
        if (weight := answers.weight[rows]).any():
            value = loss.measure(answers.y[rows], prediction.rows(rows), weight, 0)[0]  # type: ignore[arg-type]
            sums[at] = weight.sum() * value ** (1 + is_squared)
    size = totals(1)[:, 0]
    means = counts @ sums / size
    if metric.formula != "r2":
        return np.sqrt(means) if is_squared else means
    y = answers.y - answers.y.mean()
    square = totals(y * y)[:, 0] / size
    variance = square - (totals(y)[:, 0] / size) ** 2
    return np.where(variance > 1e-12 * square, 1 - means / variance, np.nan)


def _of_labels(metric: Metric, answers: Answers, totals: Totals) -> Array:
    """Measure on the cells of the confusion matrix, each weighted by its rows."""
    k = len(answers.classes)
    cells, cell = np.unique(answers.y * k + answers.predicted, return_inverse=True)
    y, prediction, tables = cells // k, Prediction.of(label=cells % k), totals(1, cell, len(cells))
    if np.isnan(metric.measure(y, prediction, tables[0], k)[0]):
        return np.array([np.nan])  # It takes no weights.
    return np.array([metric.measure(y, prediction, weight, k)[0] for weight in tables])


def _of_rows(metric: Metric, answers: Answers, block: Positions, counts: Array) -> Array:
    """Draw the rows themselves. Of too many, resample some blocks, and scale their errors down."""
    blocks = counts.shape[1]
    kept = min(blocks, max(100, blocks * _MOST_ROWS // len(block)))
    answers, block = answers.at(np.flatnonzero(block < kept)), block[block < kept]
    whole, entries = measured(metric, answers), np.arange(len(block))
    if np.isnan(whole):
        return np.full(len(counts), np.nan)
    values = [
        measured(metric, answers.at(entries.repeat(own[block].astype(int)))) for own in counts
    ]
    return (np.array(values) - whole) * math.sqrt(kept / blocks)

"""What a saved model knows of its training table, and how far new rows have moved from that.

It holds shares and means, and no cell: its bins end at the values of the card's made-up rows.
"""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.core.choosing.final import Predictor
from rlr.core.choosing.validation_rows import ValidationRows
from rlr.core.metrics import Metric
from rlr.core.prediction import Array, Prediction
from rlr.data.blocks import Rows
from rlr.data.columns.categories import FEWEST_ROWS
from rlr.data.dataset import as_floats, from_matrix
from rlr.data.schema import Feature, Schema

if TYPE_CHECKING:
    from rlr.core.study import Task

# A column has moved if a share of its rows has changed by this much, and not by chance.
LARGE_GAP = 0.1
# The predictions have moved if their mean has, by this share of their standard deviation.
_LARGE_MOVE = 0.25
# The most that chance may flag any column, or the predictions.
ALPHA = 0.01
_MOST_PREDICTED = 5000


@dataclass(frozen=True)
class Histogram:
    # The upper ends of the bins, or the codes of the common categories. Dates and text have none.
    edges: list[float]
    # Of each bin, then of all other values, then of missing cells.
    shares: list[float]
    # Between two rows of one group or period.
    correlation: float


@dataclass(frozen=True)
class Moments:
    mean: float
    deviation: float
    correlation: float


@dataclass(frozen=True)
class TrainingSummary:
    rows: int
    # The size of the average row's group or period, or 1.
    rows_per_unit: float
    histograms: dict[str, Histogram]
    # One for each column of `answers`.
    predictions: list[Moments]
    # The study's metrics, how many rows their estimates rest on, and what intervals are to cover.
    metrics: list[Metric]
    tested_rows: int
    coverage: float | None

    def fits(self, schema: Schema) -> bool:
        """Whether a summary that was read from a file has a histogram of each column."""
        sizes = {name: len(h.shares) - len(h.edges) for name, h in self.histograms.items()}
        return sizes == {feature.name: 2 for feature in _compared(schema)}


@dataclass(frozen=True, eq=False)
class Shift:
    """The share of a column's rows that differs most from training."""

    feature: Feature
    # Each bin's share of the new rows.
    shares: Array
    # The bin that the share is of or, in a column of numbers, the last of those that it sums.
    bin: int
    before: float
    now: float
    is_clear: bool

    @property
    def gap(self) -> float:
        return abs(self.now - self.before)


def summarise(task: "Task", predictor: Predictor, made_up: Array) -> TrainingSummary:
    data, rows = task.dataset, task.train
    X, units = data.X.take(rows), data.blocks.units(rows)
    some = np.sort(np.random.default_rng(0).permutation(len(rows))[:_MOST_PREDICTED])
    with warnings.catch_warnings(action="ignore"):
        found = predicted_answers(predictor, X.take(some))
    return TrainingSummary(
        rows=len(rows),
        rows_per_unit=_rows_per_unit(units),
        histograms=_histograms(data.schema, X, made_up, units),
        predictions=[
            Moments(float(each.mean()), float(each.std()), _correlation(each, units[some]))
            for each in found.T
        ],
        metrics=[replace(metric, function=None) for metric in task.metrics],
        tested_rows=len(np.unique(np.concatenate([s.test for s in task.study.splits[data.name]]))),
        coverage=task.interval,
    )


def summary_of_sample(
    schema: Schema, sample: Array, rows: int, metrics: list[Metric]
) -> TrainingSummary:
    """Stand in for the summary that older files lack. Their probe rows are random cells."""
    histograms = _histograms(schema, from_matrix(sample, schema), sample, np.arange(len(sample)))
    return TrainingSummary(min(len(sample), rows), 1, histograms, [], metrics, rows, None)


def answers(prediction: Prediction, classes: int) -> Array:
    """Return rows × answers: the number, the positive class's probability, or every class's."""
    if not classes:
        return prediction.predicted[:, None]
    probabilities = prediction.probabilities
    by_class = np.eye(classes)[prediction.predicted] if probabilities is None else probabilities
    return by_class[:, 1:] if classes == 2 else by_class


def predicted_answers(predictor: Predictor, X: pd.DataFrame) -> Array:
    """Counts are for an exposure of 1, which need not be the one that the estimators assume."""
    exposure = None if predictor.classes else np.ones(len(X))
    return answers(predictor.predict(X, exposure), predictor.classes)


def shifts(
    summary: TrainingSummary, schema: Schema, X: pd.DataFrame, groups: Rows | None = None
) -> list[Shift]:
    """Compare each column with training, and put the largest gap first.

    Numbers are compared by the share up to each edge, as in the Kolmogorov-Smirnov test, and
    categories by each one's share. Chance gives a gap of sqrt(v log(2 / a) / 2) with a probability
    of about a at most, where v is the `_variance` and a is each column's part of `ALPHA`.
    """
    found = []
    for feature in _compared(schema):
        histogram = summary.histograms[feature.name]
        shares = _shares(_bins(feature, X[feature.name], histogram.edges), histogram.edges)
        before, now = (
            np.array(each) if feature.categories else np.append(np.cumsum(each[:-2]), each[-1])
            for each in (histogram.shares, shares)
        )
        gaps = np.abs(now - before)
        if feature.categories and now[-2] > before[-2]:
            # Categories that only just counted as common were lucky, so more new rows are "rare":
            # by Good and Turing's estimate, as many more as those categories had.
            is_lucky = np.round(before[:-2] * summary.rows) == FEWEST_ROWS
            gaps[-2] = max(0, gaps[-2] - before[:-2][is_lucky].sum())
        # Missing cells lower every sum as well, and are then the cause to name.
        at = len(gaps) - 1 if gaps[-1] >= max(LARGE_GAP, 0.8 * gaps.max()) else int(gaps.argmax())
        variance = _variance(summary, histogram.correlation, len(X), groups)
        by_chance = math.sqrt(variance * math.log(2 * len(summary.histograms) / ALPHA) / 2)
        is_clear = bool(gaps.max() >= max(LARGE_GAP, by_chance))
        position = len(shares) - 1 if at == len(gaps) - 1 else at
        found.append(Shift(feature, shares, position, before[at], now[at], is_clear))
    return sorted(found, key=lambda shift: -shift.gap)


def moved_answers(summary: TrainingSummary, found: Array, groups: Rows | None) -> Iterator[int]:
    """Yield the columns of `answers` whose mean has clearly moved.

    Only means are compared, since a model is surer of its training rows than of new ones.
    """
    for at, trained in enumerate(summary.predictions):
        variance = _variance(summary, trained.correlation, len(found), groups)
        by_chance = math.sqrt(2 * variance * math.log(2 * len(summary.predictions) / ALPHA))
        deviation = max(trained.deviation, found[:, at].std(), 1e-6 * abs(trained.mean))
        if abs(found[:, at].mean() - trained.mean) > max(_LARGE_MOVE, by_chance) * deviation:
            yield at


def _variance(
    summary: TrainingSummary, correlation: float, rows: int, groups: Rows | None
) -> float:
    """Return the variance of the difference of two tables' means, as a share of one row's.

    Without their `groups`, new rows are taken to come in groups or periods as large as training's.
    """
    size = min(rows, summary.rows_per_unit) if groups is None else _rows_per_unit(groups)
    tables = (summary.rows, summary.rows_per_unit), (rows, size)
    return sum((1 + correlation * (together - 1)) / count for count, together in tables)


def _rows_per_unit(units: Rows) -> float:
    return float(np.bincount(units)[units].mean())


def _correlation(values: NDArray[np.number], units: Rows) -> float:
    """Return the correlation within units that accounts for the rows' effective number."""
    if (together := _rows_per_unit(units)) == 1:
        return 0.0
    effective = ValidationRows(np.ones(len(units)), units).effective_size(values.astype(float))
    return float((len(units) / effective - 1) / (together - 1))


def _compared(schema: Schema) -> list[Feature]:
    """Return one feature for each column. A date's parts are all missing together."""
    return list({feature.position: feature for feature in schema.features}.values())


def _histograms(
    schema: Schema, X: pd.DataFrame, made_up: Array, units: Rows
) -> dict[str, Histogram]:
    """Dates and text get no bins, since new rows are expected to have other dates and words."""
    found, samples = {}, dict(zip(X.columns, made_up.T, strict=True))
    for feature in _compared(schema):
        column = X[feature.name]
        edges: NDArray[np.number] = np.empty(0)
        if feature.categories:
            edges = np.flatnonzero(column.value_counts(sort=False) >= FEWEST_ROWS)
        elif feature.column_type == "number":
            edges = np.unique(samples[feature.name][~np.isnan(samples[feature.name])])
            # The first bin is for what is lower still, such as -999 where most cells were 0.
            edges = np.append(edges[:1] - 1e-6 * (np.abs(edges).max(initial=0) or 1), edges)
        bins = _bins(feature, column, edges.tolist())
        shares = _shares(bins, edges.tolist()).round(10).tolist()
        found[feature.name] = Histogram(edges.tolist(), shares, _correlation(bins, units))
    return found


def _bins(feature: Feature, column: pd.Series, edges: list[float]) -> Rows:
    values, ends = as_floats(column), np.array(edges, dtype=float)
    if feature.categories:
        bins = np.where(np.isin(values, ends), np.searchsorted(ends, values), len(ends))
    else:  # A value stays in its bin though another program has rounded it to single precision.
        bins = np.searchsorted(ends + 1e-7 * np.abs(ends), values)
    return np.where(np.isnan(values), len(ends) + 1, bins)


def _shares(bins: Rows, edges: list[float]) -> Array:
    return np.bincount(bins, minlength=len(edges) + 2) / len(bins)

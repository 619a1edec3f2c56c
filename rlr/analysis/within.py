"""What the folds of each dataset say: an interval for each model, and tests between models."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from rlr.analysis.comparison import Rules
from rlr.analysis.paired import Array, Estimate, corrected_t, holm
from rlr.analysis.ranks import TIE, TIE_DIGITS
from rlr.analysis.units import unit
from rlr.core.metrics import Metric

_INTERVALS = ["dataset", "model", "mean", "low", "high", "sd"]
_DIFFERENCES = ["dataset", "first", "second", "mean", "low", "high", "p", "p_holm"]


def within_datasets(
    folds: pd.DataFrame, metric: Metric, rules: Rules
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the models' intervals, and the differences from the control or the dataset's best."""
    intervals, differences = [], []
    for dataset, rows in folds[folds["metric"] == metric.name].groupby("dataset", sort=False):
        ratio = rows["n_test"].sum() / rows["n_train"].sum()
        scores = rows["value"].to_numpy(float)
        places = rows.groupby("model", sort=False).indices
        values = {model: scores[places[model]] for model in rows["model"].unique()}
        values = {model: own for model, own in values.items() if not np.isnan(own).any()}
        if not values:
            continue
        scale = unit([own.mean() for own in values.values()], metric)
        for model, own in values.items():
            found = corrected_t(own, ratio, rules.alpha, scale)
            sd = own.std(ddof=1) if len(own) > 1 else np.nan
            intervals.append((dataset, model, found.mean, found.low, found.high, sd))
        splits = rows.iloc[places[next(iter(values))]]
        differences += [
            (dataset, *row) for row in _differences(values, splits, ratio, scale, metric, rules)
        ]
    return (
        pd.DataFrame(intervals, columns=_INTERVALS),
        pd.DataFrame(differences, columns=_DIFFERENCES),
    )


def _differences(
    values: dict[str, Array],
    splits: pd.DataFrame,
    ratio: float,
    scale: float,
    metric: Metric,
    rules: Rules,
) -> Iterator[tuple[object, ...]]:
    """The best is picked after seeing the scores, so its tests are adjusted as if for all pairs."""
    order = sorted(values, key=lambda m: -metric.sign * round(values[m].mean() / scale, TIE_DIGITS))
    first = rules.control or order[0]
    if first not in values or len(values) < 2 or len(values[first]) < 2:
        return
    sizes, folds = splits["n_test"].to_numpy(), splits["fold"].nunique()

    def test(gains: Array) -> Estimate:
        # One more row right in each fold is as equal as folds of unequal size allow.
        is_constant = min(np.ptp(gains), np.ptp(gains * sizes / sizes.mean())) <= TIE * scale
        found = corrected_t(gains, ratio, rules.alpha, scale)
        if np.isnan(found.p) or (is_constant and found.p < 1):
            # With no variance to go by, this is the sign test. Repeats bring no new rows.
            return Estimate(found.mean, np.nan, np.nan, 2.0 ** (1 - folds))
        return found

    order.sort(key=lambda model: model != first)
    pairs = [pair for pair in combinations(order, 2) if not rules.control or pair[0] == first]
    tests = [test(values[a] - values[b]) for a, b in pairs]
    for (a, b), found, adjusted in zip(pairs, tests, holm([t.p for t in tests]), strict=True):
        if a == first:
            yield a, b, found.mean, found.low, found.high, found.p, adjusted

"""Intervals and tests within one dataset: from its folds, or from resamples of its test table."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from rlr.core.metrics import Metric
from rlr.core.prediction import Array
from rlr.stats.bootstrap import Bootstrap
from rlr.stats.comparison import Rules
from rlr.stats.intervals import Estimate
from rlr.stats.paired import holm
from rlr.stats.ranks import TIE
from rlr.stats.units import best_first, unit

_INTERVALS = ["dataset", "model", "mean", "low", "high", "sd"]
_DIFFERENCES = ["dataset", "first", "second", "mean", "low", "high", "p", "p_holm"]


def within_datasets(
    folds: pd.DataFrame,
    metric: Metric,
    rules: Rules,
    bootstraps: Mapping[str, Bootstrap] | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the models' intervals, and the differences from the control or the dataset's best.

    `folds` has a score in each row. A dataset with only one split needs an entry of `bootstraps`.
    """
    intervals, differences = [], []
    for dataset, rows in folds[folds["metric"] == metric.name].groupby("dataset", sort=False):
        scores, places = rows["value"].to_numpy(float), rows.groupby("model", sort=False).indices
        values = {model: scores[places[model]] for model in rows["model"].unique()}
        values = {
            model: by_fold for model, by_fold in values.items() if not np.isnan(by_fold).any()
        }
        if not values:
            continue
        means = pd.Series({model: by_fold.mean() for model, by_fold in values.items()})
        ratio, scale = rows["n_test"].sum() / rows["n_train"].sum(), unit(means, metric)
        splits, order = rows.iloc[places[means.index[0]]], best_first(means, metric)
        if bootstrap := (bootstraps or {}).get(dataset):
            estimates = {m: bootstrap.interval(m, means[m], rules.alpha) for m in values}
            order = list(filter(bootstrap.can_test, order))
            test = partial(bootstrap.test, means, rules.alpha, scale)
        else:
            estimates = {m: corrected_t(values[m], ratio, rules.alpha, scale) for m in values}
            # A published mean has one row, and no folds to pair with.
            order = [model for model in order if len(values[model]) > 1]
            splits = rows.iloc[places[order[0]]] if order else splits
            test = partial(_test_on_folds, values, splits, ratio, rules.alpha, scale)
        for model, by_fold in values.items():
            sd = by_fold.std(ddof=1) if len(by_fold) > 1 else np.nan
            intervals.append((dataset, model, *estimates[model][:3], sd))
        differences += [(dataset, *row) for row in _against_the_first(order, test, rules)]
    return (
        pd.DataFrame(intervals, columns=_INTERVALS),
        pd.DataFrame(differences, columns=_DIFFERENCES),
    )


def _against_the_first(
    order: list[str], test: Callable[[str, str], Estimate], rules: Rules
) -> Iterator[tuple[object, ...]]:
    """Test the control, or else the first of `order`, against each other model.

    The best model is picked after seeing the scores, so its tests are adjusted as if for all pairs.
    """
    if rules.control and rules.control not in order:
        return
    pairs = rules.pairs(order)
    tests = [test(*pair) for pair in pairs]
    for pair, found, adjusted in zip(pairs, tests, holm([t.p for t in tests]), strict=True):
        if pair[0] == pairs[0][0]:
            yield *pair, *found, adjusted


def _test_on_folds(
    values: Mapping[str, Array],
    splits: pd.DataFrame,
    ratio: float,
    alpha: float,
    scale: float,
    first: str,
    second: str,
) -> Estimate:
    gains, sizes = values[first] - values[second], splits["n_test"].to_numpy()
    # Getting one more row right in every fold is a constant gain too, though folds differ in size.
    is_constant = min(np.ptp(gains), np.ptp(gains * sizes / sizes.mean())) <= TIE * scale
    found = corrected_t(gains, ratio, alpha, scale)
    if np.isnan(found.p) or (is_constant and found.p < 1):
        # With no variance to go by, this is the sign test. Repeats bring no new rows.
        return Estimate(found.value, p=2.0 ** (1 - splits["fold"].nunique()))
    return found


def corrected_t(values: Array, test_to_train: float, alpha: float, unit: float = 1) -> Estimate:
    """Return the mean of per-fold values with Nadeau and Bengio's interval and test.

    Folds share training rows, so the variance of their mean is (1/k + n_test/n_train) s².
    Values that do not vary, on the scale of `unit`, leave nothing to test by.
    """
    k, mean = len(values), float(values.mean())
    if k < 2:
        return Estimate(mean)
    error = math.sqrt((1 / k + test_to_train) * values.var(ddof=1))
    if error <= TIE * unit:
        return Estimate(mean, mean, mean, 1.0 if abs(mean) <= TIE * unit else np.nan)
    margin = float(-special.stdtrit(k - 1, alpha / 2)) * error
    p = float(2 * special.stdtr(k - 1, -abs(mean) / error))
    return Estimate(mean, mean - margin, mean + margin, p)

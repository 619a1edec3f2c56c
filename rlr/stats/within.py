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
from rlr.stats.paired import POWER, holm
from rlr.stats.ranks import TIE
from rlr.stats.units import best_first, unit

_INTERVALS = ["dataset", "model", "mean", "low", "high", "sd"]
_DIFFERENCES = ["dataset", "first", "second", "mean", "low", "high", "p", "p_holm", "detectable"]


def within_datasets(
    folds: pd.DataFrame,
    metric: Metric,
    rules: Rules,
    bootstraps: Mapping[str, Bootstrap] | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the models' intervals, and the differences from the best model in focus.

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
        scale = unit(means, metric)
        estimate = estimator_for(rows, rules.alpha, scale)
        order = best_first(means, metric)
        if bootstrap := (bootstraps or {}).get(dataset):
            estimates = {m: bootstrap.interval(m, means[m], rules.alpha) for m in values}
            order = list(filter(bootstrap.can_test, order))
            test = partial(bootstrap.test, means, rules.alpha, scale)
            df = bootstrap.resamples.counts.shape[1] - 1
        else:
            estimates = {m: estimate(values[m]) for m in values}
            # A published mean has one row, and no folds to pair with.
            order = [model for model in order if len(values[model]) > 1]
            splits = places[order[0] if order else means.index[0]]
            sizes, count = (
                rows["n_test"].to_numpy()[splits],
                len(set(rows["fold"].to_numpy()[splits])),
            )
            test = partial(_test_on_folds, values, sizes, count, estimate, scale)
            df = len(splits) - 1
        for model, by_fold in values.items():
            sd = by_fold.std(ddof=1) if len(by_fold) > 1 else np.nan
            intervals.append((dataset, model, *estimates[model][:3], sd))
        differences += [(dataset, *row) for row in _against_the_first(order, test, df, rules)]
    return (
        pd.DataFrame(intervals, columns=_INTERVALS),
        pd.DataFrame(differences, columns=_DIFFERENCES),
    )


def estimator_for(folds: pd.DataFrame, alpha: float, scale: float) -> Callable[[Array], Estimate]:
    """Return `corrected_t` for values by fold, from these folds' columns n_train and n_test."""
    train, test = folds["n_train"].to_numpy(), folds["n_test"].to_numpy()
    # How many test folds the rows can fill without being tested twice.
    disjoint = round((train + test).max() / test.mean())
    ratio = test.sum() / train.sum()
    return partial(corrected_t, test_to_train=ratio, alpha=alpha, unit=scale, disjoint=disjoint)


def _against_the_first(
    order: list[str], test: Callable[[str, str], Estimate], df: int, rules: Rules
) -> Iterator[tuple[object, ...]]:
    """Make a t-test of the best model in focus, or the best of all, against each other model.

    It is picked after seeing the scores, so the tests are adjusted for all that might have been.
    """
    if not (pairs := rules.pairs(order)):
        return
    tests = [test(*pair) for pair in pairs]
    # The detectable difference, in halves of an interval: the noncentrality that gives POWER.
    unadjusted, strictest = -special.stdtrit(df, rules.alpha / 2 / np.array([1, len(pairs)]))
    margins = special.nctdtrinc(df, 1 - POWER, strictest) / unadjusted
    for pair, found, adjusted in zip(pairs, tests, holm([t.p for t in tests]), strict=True):
        if pair[0] == pairs[0][0]:
            yield *pair, *found, adjusted, margins * (found.high - found.value)


def _test_on_folds(
    values: Mapping[str, Array],
    sizes: Array,
    folds_in_a_repeat: int,
    estimate: Callable[[Array], Estimate],
    scale: float,
    first: str,
    second: str,
) -> Estimate:
    gains = values[first] - values[second]
    # Getting one more row right in every fold is a constant gain too, though folds differ in size.
    is_constant = min(np.ptp(gains), np.ptp(gains * sizes / sizes.mean())) <= TIE * scale
    found = estimate(gains)
    if np.isnan(found.p) or (is_constant and found.p < 1):
        # With no variance to go by, this is the sign test. Repeats bring no new rows.
        return Estimate(found.value, p=2.0 ** (1 - folds_in_a_repeat))
    return found


def corrected_t(
    values: Array, test_to_train: float, alpha: float, unit: float = 1, disjoint: float = math.inf
) -> Estimate:
    """Return the mean of per-fold values with Nadeau and Bengio's interval and test.

    Folds share training rows, so the variance of their mean is (1/k + n_test/n_train) s².
    Repeats bring no new rows, so the k there is at most the number of `disjoint` test folds:
    otherwise 10 × 10 folds tell two equal, unstable models apart in 11% of studies at α = 0.05.
    Values that do not vary, on the scale of `unit`, leave nothing to test by.
    """
    k, mean = len(values), float(values.mean())
    if k < 2:
        return Estimate(mean)
    error = math.sqrt((1 / min(k, disjoint) + test_to_train) * values.var(ddof=1))
    if error <= TIE * unit:
        return Estimate(mean, mean, mean, 1.0 if abs(mean) <= TIE * unit else np.nan)
    margin = float(-special.stdtrit(k - 1, alpha / 2)) * error
    p = float(2 * special.stdtr(k - 1, -abs(mean) / error))
    return Estimate(mean, mean - margin, mean + margin, p)

"""Tests on paired differences: across datasets, and across the folds of one dataset."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from rlr.analysis.ranks import TIE, rank_with_ties

Array = NDArray[np.float64]

_POSTERIOR_SAMPLES = 20_000
_PRIOR_STRENGTH = 0.5
# Up to here SciPy tries every pattern of signs, which takes it seconds.
_MOST_ENUMERATED = 13


def wilcoxon(differences: Array) -> tuple[float, float]:
    """Return the signed-rank statistic and its two-sided p. Zeros split their ranks."""
    ranks = rank_with_ties(np.abs(differences))
    signed = np.sign(differences) * ranks * (np.abs(differences) > TIE)
    statistic = float(ranks.sum() - abs(signed.sum())) / 2
    if not signed.any():
        return statistic, 1.0
    if len(signed) > _MOST_ENUMERATED:
        return statistic, float(stats.wilcoxon(signed, zero_method="zsplit").pvalue)
    sums = np.zeros(1)
    for rank in signed:
        sums = np.concatenate([sums + rank, sums - rank])
    return statistic, float(np.mean(np.abs(sums) >= abs(signed.sum())))


def holm(p: Sequence[float]) -> Array:
    """Adjust p-values for having run them all."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(np.take(p, order) * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def datasets_needed(comparisons: int, alpha: float) -> int:
    """Return the fewest datasets on which winning every one survives Holm's correction."""
    return math.ceil(math.log2(2 * comparisons / alpha))


def bayesian_signed_rank(differences: Array, rope: float, seed: int) -> tuple[float, float, float]:
    """Return the probabilities that the difference is above, within and below ±rope.

    This is the test of Benavoli, Corani, Demšar and Zaffalon (JMLR 18, 2017): a Dirichlet
    process whose prior is one pseudo-observation at zero.
    """
    z = np.append(0, np.sort(differences))
    concentration = np.append(_PRIOR_STRENGTH, np.ones(len(differences)))
    weights = np.random.default_rng(seed).dirichlet(concentration, _POSTERIOR_SAMPLES)
    sums = z[:, None] + z
    above, below = (
        np.vecdot(weights @ (side * sums > 2 * rope + TIE), weights) for side in (1, -1)
    )
    likeliest = np.argmax([above, 1 - above - below, below], axis=0)
    better, same, worse = np.bincount(likeliest, minlength=3) / _POSTERIOR_SAMPLES
    return float(better), float(same), float(worse)


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float
    # Of the two-sided test that the mean is 0.
    p: float


def corrected_t(values: Array, test_to_train: float, alpha: float) -> Estimate:
    """Return the mean of per-fold values with Nadeau and Bengio's interval and test.

    Folds share training rows, so the variance of their mean is (1/k + n_test/n_train) s².
    """
    k, mean = len(values), float(values.mean())
    if k < 2:
        return Estimate(mean, np.nan, np.nan, np.nan)
    error = math.sqrt((1 / k + test_to_train) * values.var(ddof=1))
    if error <= TIE:
        return Estimate(mean, mean, mean, float(abs(mean) <= TIE))
    margin = float(stats.t.isf(alpha / 2, k - 1)) * error
    return Estimate(
        mean, mean - margin, mean + margin, float(2 * stats.t.sf(abs(mean) / error, k - 1))
    )

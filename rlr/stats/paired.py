"""Tests on two models' paired differences across datasets, and Holm's correction."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from scipy import special

from rlr.core.prediction import Array
from rlr.stats.ranks import TIE, rank_with_ties

_POSTERIOR_SAMPLES = 20_000
_PRIOR_STRENGTH = 0.5
# Beyond this many datasets the normal curve is close, and the exact count is slow.
MOST_EXACT = 200
# A difference is detectable if a test finds it in this share of studies.
POWER = 0.8


def signed_ranks(differences: Array) -> Array:
    """Rank the differences by size and give each rank its sign. A tie keeps its place, as 0."""
    sizes = np.abs(differences)
    return np.sign(differences) * rank_with_ties(sizes) * (sizes > TIE)


def wilcoxon(differences: Array) -> tuple[float, float]:
    """Return the signed-rank statistic and its two-sided p. Zeros split their ranks."""
    n, signed = len(differences), signed_ranks(differences)
    statistic = float(n * (n + 1) / 2 - abs(signed.sum())) / 2
    if not signed.any():
        return statistic, 1.0
    if n > MOST_EXACT:
        return statistic, float(2 * special.ndtr(-abs(signed.sum()) / np.linalg.norm(signed)))
    # The chance of each sum of negative ranks under random signs. Doubled, tied ranks are whole.
    doubled = np.rint(2 * signed[signed != 0]).astype(int)
    chances = np.zeros(min(doubled[doubled > 0].sum(), -doubled[doubled < 0].sum()) + 1)
    chances[0] = 1
    for rank in np.abs(doubled):
        chances[rank:] += chances[:-rank]
        chances /= 2
    return statistic, min(1.0, float(2 * chances.sum()))


def holm(p: Sequence[float]) -> Array:
    """Adjust p-values for having run them all."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(np.take(p, order) * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def datasets_needed(comparisons: int, alpha: float) -> int:
    """Return the fewest datasets on which winning every one survives Holm's correction."""
    return math.ceil(math.log2(2 * comparisons / alpha))


@cache
def detectable_shift(n: int, alpha: float) -> float:
    """Return the mean of n normal differences, in SDs, at which Wilcoxon's test has POWER.

    It is simulated, since the normal approximation fails where nearly every dataset must be won.
    """
    noise = np.random.default_rng(0).standard_normal((1000, n))
    shifts = np.append(np.geomspace(0.02, 5, 511), np.inf)

    def is_found(shift: float) -> bool:
        samples = noise + shift
        by_size = np.take_along_axis(samples, np.argsort(abs(samples)), axis=1)
        # p rises with the sum of the negative ranks, so one sample stands for all those before it.
        order = np.argsort((by_size < 0) @ np.arange(1, n + 1))
        return wilcoxon(samples[order[int(POWER * len(order))]])[1] <= alpha

    return float(shifts[bisect_left(shifts, True, hi=len(shifts) - 1, key=is_found)])


def bayesian_signed_rank(differences: Array, rope: float, seed: int) -> tuple[float, float, float]:
    """Return the probabilities that the difference is above, within and below ±rope.

    This is the test of Benavoli, Corani, Demšar and Zaffalon (JMLR 18, 2017): a Dirichlet
    process whose prior is one pseudo-observation at zero.
    """
    z = np.append(0, np.sort(differences))
    weights = _posterior_weights(len(differences), seed)
    sums = z[:, None] + z
    above, below = (
        np.einsum("ij,ij->i", weights @ (side * sums > 2 * rope + TIE), weights) for side in (1, -1)
    )
    likeliest = np.argmax([above, 1 - above - below, below], axis=0)
    better, same, worse = np.bincount(likeliest, minlength=3) / _POSTERIOR_SAMPLES
    return float(better), float(same), float(worse)


@lru_cache(maxsize=1)
def _posterior_weights(n: int, seed: int) -> Array:
    concentration = np.append(_PRIOR_STRENGTH, np.ones(n))
    return np.random.default_rng(seed).dirichlet(concentration, _POSTERIOR_SAMPLES)

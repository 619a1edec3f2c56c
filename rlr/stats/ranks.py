"""Ranks over datasets, and the tests on them (Demšar, JMLR 7, 2006). Higher scores are better."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from rlr.core.prediction import Array

# Scores closer than this differ only by the order in which floats were summed.
TIE_DIGITS = 9
TIE = 10.0**-TIE_DIGITS

# The upper 5% points of the range of k standard normal values. Importing SciPy's function for
# them takes longer than all of a usual study's statistics.
RANGE_AT_5_PERCENT = {
    2: 2.771807648699355,
    3: 3.314493155398122,
    4: 3.6331595749026278,
    5: 3.857655510378623,
    6: 4.030092053180576,
    7: 4.169554155006547,
    8: 4.286309409349043,
    9: 4.38650911549537,
    10: 4.474124221725907,
}


class Friedman(NamedTuple):
    """The statistic is Demšar's, with no correction for ties."""

    chi2: float
    p_chi2: float
    iman_davenport: float
    p: float


def rank_with_ties(values: Array) -> Array:
    """Rank from the smallest. Values within `TIE` of each other share their mean rank."""
    order = np.argsort(values)
    levels = np.empty(len(values), dtype=int)
    levels[order] = np.cumsum(np.diff(values[order], prepend=-np.inf) > TIE)
    counts = np.bincount(levels)
    return (np.cumsum(counts) - (counts - 1) / 2)[levels]


def complete_part(scores: pd.DataFrame) -> pd.DataFrame:
    """Leave out the models that lack most scores, then the datasets that still lack one."""
    scored = scores.dropna(how="all")
    return scored.loc[:, scored.notna().mean() > 0.5].dropna()


def mean_ranks(scores: pd.DataFrame) -> pd.Series:
    """Return each model's mean rank in a table with no missing values; 1 is best."""
    if scores.empty:
        return pd.Series(dtype=float)
    ranks = np.mean([rank_with_ties(-row) for row in scores.to_numpy()], axis=0)
    return pd.Series(ranks, index=scores.columns)


def friedman(ranks: pd.Series, n: int) -> Friedman:
    """Test whether k models' mean ranks over n datasets differ at all."""
    k = len(ranks)
    chi2 = 12 * n / (k * (k + 1)) * float(((ranks - (k + 1) / 2) ** 2).sum())
    slack = n * (k - 1) - chi2
    if slack > TIE:
        f = (n - 1) * chi2 / slack
        p = special.fdtrc(k - 1, (k - 1) * (n - 1), f)
    else:
        # Every dataset gives one order. F is infinite, but the chance of that is not 0.
        f, p = np.inf, np.exp((1 - n) * np.log(np.arange(1, k + 1)).sum())
    return Friedman(chi2, float(special.chdtrc(k - 1, chi2)), f, float(p))


def critical_difference(k: int, n: int, alpha: float) -> float:
    """Return the least difference in mean rank that Nemenyi's test calls significant."""
    if alpha == 0.05 and k in RANGE_AT_5_PERCENT:
        q = RANGE_AT_5_PERCENT[k]
    else:
        from scipy.stats import studentized_range

        q = studentized_range.ppf(1 - alpha, k, np.inf)
    return float(q / np.sqrt(2) * np.sqrt(k * (k + 1) / (6 * n)))

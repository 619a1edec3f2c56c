"""Intervals for shares and means, where rows may be weighted, grouped or held out repeatedly.

All rest on the sandwich variance: what each independent unit adds to the estimate, squared.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from rlr.analysis.diagnostics.answers import Answers
from rlr.core.prediction import Array


class Interval(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def named(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def reach(units: int, alpha: float) -> float:
    """Return how many sandwich standard errors an interval spans on each side."""
    if units < 2:
        return math.nan
    return float(-special.stdtrit(units - 1, alpha / 2)) * math.sqrt(units / (units - 1))


def around(value: float, influence: Array, answers: Answers, alpha: float) -> Interval:
    """`influence` is what each entry adds to the estimate's error."""
    by_unit = np.bincount(answers.unit, influence)
    units = int(np.count_nonzero(np.bincount(answers.unit, answers.weight)))
    margin = reach(units, alpha) * math.sqrt((by_unit**2).sum())
    return Interval(value, value - margin, value + margin)


def mean(values: Array, answers: Answers, alpha: float) -> Interval:
    if not (total := answers.weight.sum()):
        return Interval()
    value = float((answers.weight * values).sum() / total)
    return around(value, answers.weight * (values - value) / total, answers, alpha)


def share(
    hits: NDArray[np.bool_], among: NDArray[np.bool_] | bool, answers: Answers, alpha: float
) -> Interval:
    """Return the share of `hits` among some entries, with Wilson's interval.

    Its n is the number of independent rows that would be as precise (Korn and Graubard, 1998),
    and never more than one repeat holds. For plain rows, that is their count.
    """
    weight = answers.weight * among
    if not (total := weight.sum()):
        return Interval()
    p = float((weight * hits).sum() / total)
    n, z = total**2 / (weight * answers.row_weight).sum(), float(-special.ndtri(alpha / 2))
    if answers.group is not None:
        sizes = np.bincount(answers.unit, weight)
        if (groups := int(np.count_nonzero(sizes))) < 2:
            return Interval(p)
        if 0 < p < 1:
            variance = (np.bincount(answers.unit, weight * (hits - p)) ** 2).sum() / total**2
            n = min(n, _as_precise(p, variance * (reach(groups, alpha) / z) ** 2))
        else:  # Nothing shows how alike a group's rows are, so each group counts once.
            n = min(n, total**2 / (sizes**2).sum())
    elif 0 < p < 1 and (answers.row_weight != 1).any():
        variance = (np.bincount(answers.unit, weight * (hits - p)) ** 2).sum() / total**2
        n = min(n, _as_precise(p, variance))
    centre, spread = p + z * z / (2 * n), z * math.sqrt(p * (1 - p) / n + (z / (2 * n)) ** 2)
    low, high = ((centre + side * spread) / (1 + z * z / n) for side in (-1, 1))
    return Interval(p, low if p > 0 else 0.0, high if p < 1 else 1.0)


def _as_precise(p: float, variance: float) -> float:
    return p * (1 - p) / variance if variance else math.inf

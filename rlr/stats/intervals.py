"""Intervals for shares and means, where rows may be weighted, grouped or held out repeatedly.

All rest on the sandwich variance: what each independent unit adds to the estimate, squared.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from rlr.core.prediction import Array
from rlr.stats.held_out import HeldOut


class Estimate(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    # Of the two-sided test that the value is 0, where one was made.
    p: float = math.nan

    def named(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def critical_value(units: int, alpha: float) -> float:
    """Return how many sandwich standard errors an interval spans on each side."""
    if units < 2:
        return math.nan
    return float(-special.stdtrit(units - 1, alpha / 2)) * math.sqrt(units / (units - 1))


def sandwich_interval(value: float, influence: Array, held_out: HeldOut, alpha: float) -> Estimate:
    """`influence` is what each entry adds to the estimate's error."""
    by_unit = np.bincount(held_out.unit, influence)
    units = int(np.count_nonzero(np.bincount(held_out.unit, held_out.weight)))
    margin = critical_value(units, alpha) * math.sqrt((by_unit**2).sum())
    return Estimate(value, value - margin, value + margin)


def mean_interval(values: Array, held_out: HeldOut, alpha: float) -> Estimate:
    if not (total := held_out.weight.sum()):
        return Estimate()
    value = float((held_out.weight * values).sum() / total)
    return sandwich_interval(value, held_out.weight * (values - value) / total, held_out, alpha)


def share_interval(
    hits: NDArray[np.bool_], among: NDArray[np.bool_] | bool, held_out: HeldOut, alpha: float
) -> Estimate:
    """Return the share of `hits` among some entries, with Wilson's interval.

    Its n is the effective sample size: the number of independent rows that would be as precise
    (Korn and Graubard, 1998), and never more than one repeat holds.
    """
    weight = held_out.weight * among
    if not (total := weight.sum()):
        return Estimate()
    p = float((weight * hits).sum() / total)
    n, z = total**2 / (weight * held_out.row_weight).sum(), float(-special.ndtri(alpha / 2))

    def variance() -> float:
        return (np.bincount(held_out.unit, weight * (hits - p)) ** 2).sum() / total**2

    if held_out.group is not None:
        sizes = np.bincount(held_out.unit, weight)
        if (groups := int(np.count_nonzero(sizes))) < 2:
            return Estimate(p)
        if 0 < p < 1:
            n = min(n, _effective_size(p, variance() * (critical_value(groups, alpha) / z) ** 2))
        else:  # Nothing shows how alike a group's rows are, so each group counts once.
            n = min(n, total**2 / (sizes**2).sum())
    elif 0 < p < 1 and (held_out.row_weight != 1).any():
        n = min(n, _effective_size(p, variance()))
    centre, spread = p + z * z / (2 * n), z * math.sqrt(p * (1 - p) / n + (z / (2 * n)) ** 2)
    low, high = ((centre + side * spread) / (1 + z * z / n) for side in (-1, 1))
    return Estimate(p, low if p > 0 else 0.0, high if p < 1 else 1.0)


def _effective_size(p: float, variance: float) -> float:
    return p * (1 - p) / variance if variance else math.inf

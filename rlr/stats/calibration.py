"""Whether probabilities can be read as risks, and what acting on them would gain.

The slope is that of a logistic regression on the predicted log odds, clipped 1e-6 from 0 and 1,
and the intercept that of one with those as an offset. There is none if they are constant or
separate the classes.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from rlr.core.prediction import Array
from rlr.stats.held_out import HeldOut
from rlr.stats.intervals import Estimate, sandwich_interval

# Probabilities are kept so far from 0 and 1, which trees answer and which have no log odds.
CLIP = 1e-6
THRESHOLDS = np.arange(1, 100) / 100
_MOST_STEPS = 50


def slope_and_intercept(
    held_out: HeldOut, true: NDArray[np.bool_], p: Array, alpha: float
) -> tuple[Estimate, Estimate]:
    """Fit logit P(true) = a + slope · logit p, and again logit P(true) = intercept + logit p."""
    x = special.logit(np.clip(p, CLIP, 1 - CLIP))
    cases, others = (x[side & (held_out.weight > 0)] for side in (true, ~true))
    if not len(cases) or not len(others):
        return Estimate(), Estimate()
    ones = np.ones((1, len(x)))
    intercept = _last_coefficient(ones, x, true, held_out, alpha)
    # Where the classes do not overlap, a steeper slope always fits better.
    if cases.min() >= others.max() or cases.max() <= others.min():
        return Estimate(), intercept
    design = np.vstack([ones, x - x.mean()])
    return _last_coefficient(design, np.zeros(len(x)), true, held_out, alpha), intercept


def _last_coefficient(
    design: Array, offset: Array, true: NDArray[np.bool_], held_out: HeldOut, alpha: float
) -> Estimate:
    """Fit a logistic regression by Newton's method. `design` is coefficients × entries."""
    weight, beta = held_out.weight / held_out.weight.sum(), np.zeros(len(design))
    for _ in range(_MOST_STEPS):
        fitted = special.expit(offset + np.einsum("i,ij->j", beta, design))
        gradients = design * (weight * (true - fitted))
        curvature = np.einsum("ik,jk->ij", design * (weight * fitted * (1 - fitted)), design)
        inverse = np.linalg.pinv(curvature)
        step = inverse @ gradients.sum(axis=1)
        # The root mean square change in the log odds. It is held to 2, lest a step overshoot.
        length = np.sqrt((weight * np.einsum("i,ij->j", step, design) ** 2).sum())
        if length < 1e-8:
            influence = np.einsum("i,ij->j", inverse[-1], gradients)
            return sandwich_interval(float(beta[-1] + step[-1]), influence, held_out, alpha)
        beta += step * min(1, 2 / length)
    return Estimate()


def net_benefits(held_out: HeldOut, true: NDArray[np.bool_], p: Array) -> dict[str, Array]:
    """Return hits less false alarms at the odds of each threshold, as a share of all rows.

    This is the decision curve of Vickers and Elkin (2006). A row is acted on if p ≥ threshold.
    """
    passed = np.searchsorted(THRESHOLDS, p, side="right")
    weight, odds = held_out.weight / held_out.weight.sum(), THRESHOLDS / (1 - THRESHOLDS)
    hits, alarms = (
        np.cumsum(np.bincount(passed, weight * side, len(THRESHOLDS) + 1)[::-1])[::-1]
        for side in (true, ~true)
    )
    return {
        "threshold": THRESHOLDS,
        "net_benefit": hits[1:] - odds * alarms[1:],
        "act_on_all": hits[0] - odds * alarms[0],
    }

"""Whether probabilities can be read as risks, and what acting on them would gain."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import special

from rlr.analysis.diagnostics.answers import Answers, quantile_bins
from rlr.analysis.diagnostics.intervals import Interval, around, share
from rlr.core.prediction import Array

# Trees answer 0 and 1, which have no log odds.
CLIP = 1e-6
THRESHOLDS = np.arange(1, 100) / 100
_MOST_BINS = 10
_ROWS_PER_BIN = 20
_MOST_STEPS = 50


def bin_count(answers: Answers) -> int:
    return int(np.clip(round(answers.part.sum()) // _ROWS_PER_BIN, 2, _MOST_BINS))


def calibration_bins(
    answers: Answers, true: NDArray[np.bool_], p: Array, alpha: float
) -> Iterator[dict[str, float]]:
    for members in quantile_bins(p, bin_count(answers)):
        own = answers.at(members)
        if own.weight.any():
            yield {
                "rows": own.part.sum().round(6),
                "predicted": float(np.average(p[members], weights=own.weight)),
                **share(true[members], True, own, alpha).named("observed"),
            }


def slope_and_intercept(
    answers: Answers, true: NDArray[np.bool_], p: Array, alpha: float
) -> tuple[Interval, Interval]:
    """Fit logit P(true) = a + slope · logit p, and again logit P(true) = intercept + logit p."""
    x = special.logit(np.clip(p, CLIP, 1 - CLIP))
    cases, others = (x[side & (answers.weight > 0)] for side in (true, ~true))
    if not len(cases) or not len(others):
        return Interval(), Interval()
    ones = np.ones((1, len(x)))
    intercept = _last_coefficient(ones, x, true, answers, alpha)
    # Where the classes do not overlap, a steeper slope always fits better.
    if cases.min() >= others.max() or cases.max() <= others.min():
        return Interval(), intercept
    design = np.vstack([ones, x - x.mean()])
    return _last_coefficient(design, np.zeros(len(x)), true, answers, alpha), intercept


def _last_coefficient(
    design: Array, offset: Array, true: NDArray[np.bool_], answers: Answers, alpha: float
) -> Interval:
    """Fit a logistic regression by Newton's method. `design` is coefficients × entries."""
    weight, beta = answers.weight / answers.weight.sum(), np.zeros(len(design))
    for _ in range(_MOST_STEPS):
        fitted = special.expit(offset + np.einsum("i,ij->j", beta, design))
        gradients = design * (weight * (true - fitted))
        curvature = np.einsum("ik,jk->ij", design * (weight * fitted * (1 - fitted)), design)
        inverse = np.linalg.pinv(curvature)
        step = inverse @ gradients.sum(axis=1)
        # How far the log odds would move, in the mean. A long step may overshoot.
        length = np.sqrt((weight * np.einsum("i,ij->j", step, design) ** 2).sum())
        if length < 1e-8:
            influence = np.einsum("i,ij->j", inverse[-1], gradients)
            return around(float(beta[-1] + step[-1]), influence, answers, alpha)
        beta += step * min(1, 2 / length)
    return Interval()


def net_benefits(answers: Answers, true: NDArray[np.bool_], p: Array) -> dict[str, Array]:
    """Return hits less false alarms at the odds of each threshold, as a share of all rows.

    This is the decision curve of Vickers and Elkin (2006). A row is acted on if p ≥ threshold.
    """
    passed = np.searchsorted(THRESHOLDS, p, side="right")
    weight, odds = answers.weight / answers.weight.sum(), THRESHOLDS / (1 - THRESHOLDS)
    hits, alarms = (
        np.cumsum(np.bincount(passed, weight * side, len(THRESHOLDS) + 1)[::-1])[::-1]
        for side in (true, ~true)
    )
    return {
        "threshold": THRESHOLDS,
        "net_benefit": hits[1:] - odds * alarms[1:],
        "act_on_all": hits[0] - odds * alarms[0],
    }

"""Elo ratings: the Bradley-Terry model of every pair of models meeting on every dataset."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rlr.analysis.paired import Array

MEAN_RATING = 1000
# A lead of 400 points means odds of 10 to 1.
_POINTS = 400 / math.log(10)
# Keeps a model that never loses finite. It is TabArena's: C = 10⁶ on base-10 strengths.
_RIDGE = 1e-6 / math.log(10) ** 2
RESAMPLES = 1000


def ratings(wins: Array, datasets: int) -> Array:
    """Fit ratings by Newton's method to each row of total wins, (tables, models).

    With strengths t, model i beats j with probability σ(tᵢ − tⱼ). A tie is half a win.
    """
    k = wins.shape[1]
    strengths = np.zeros(wins.shape)
    active = np.arange(len(wins))
    for _ in range(200):
        t = strengths[active]
        p = expit(t[:, :, None] - t[:, None, :])
        gradient = wins[active] - datasets * (p.sum(axis=2) - 0.5) - _RIDGE * t
        curvature = datasets * p * (1 - p)
        # The constant 1 pins the mean, along which the likelihood is flat.
        hessian = np.eye(k) * (curvature.sum(axis=2) + _RIDGE)[:, :, None] - curvature + 1
        step = np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
        strengths[active] += step
        active = active[np.abs(step).max(axis=1) > 1e-6]
        if not len(active):
            break
    return MEAN_RATING + _POINTS * strengths


def bootstrap(wins: Array, alpha: float, seed: int) -> tuple[Array, Array, bool]:
    """Return each rating's interval, from resampling the rows of a datasets × models table.

    Last comes whether so many resamples are unbounded that the ends may be the ridge's.
    """
    n = len(wins)
    totals = np.random.default_rng(seed).multinomial(n, np.full(n, 1 / n), RESAMPLES) @ wins
    low, high = np.quantile(ratings(totals, n), [alpha / 2, 1 - alpha / 2], axis=0)
    return low, high, bool(is_unbounded(totals, n).mean() > alpha / 2)


def is_unbounded(wins: Array, datasets: int) -> NDArray[np.bool_]:
    """Tell for each row of total wins whether some models always lose to all the others."""
    among_themselves = datasets * np.cumsum(np.arange(wins.shape[1]))
    return (np.cumsum(np.sort(wins), axis=1) == among_themselves)[:, :-1].any(axis=1)

"""The effects of a category's rarer levels, which get no column in Z.

Their indicators never overlap, so Newton's step and the evidence need only sums by level, and
the cost is the same for any number of them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlr.models.energy.solver.evidence import Problem
from rlr.models.energy.solver.losses import Loss
from rlr.models.energy.terms.axes import Positions
from rlr.models.gaussians import Array

ROUNDS = 12
TAU_RANGE = (1e-8, 10.0)


@dataclass(frozen=True)
class LevelEffects:
    """By feature, the effects and their variances, nodes × K.

    held_out, n × K, is their sum at each row had that row been left out. The other terms are
    fitted beside it, so that they see the noise that new rows will have.
    """

    effects: dict[int, Array]
    variances: dict[int, Array]
    held_out: Array


def level_effects(
    rare: dict[int, NDArray[np.bool_]], positions: Positions, problem: Problem, loss: Loss, u: Array
) -> LevelEffects:
    """Fit the levels that `rare` marks to what u leaves, one feature after another."""
    effects, variances, held_out = {}, {}, np.zeros(u.shape)
    for feature, is_rare in rare.items():
        effects[feature] = np.zeros((len(is_rare), u.shape[1]))
        variances[feature] = np.zeros_like(effects[feature])
        rows = np.flatnonzero(is_rare[positions[:, feature].astype(np.intp)])
        codes, a = positions[rows, feature].astype(np.intp), problem.weights[rows]
        for k in range(u.shape[1]):
            y, start = problem.y[rows, k], u[rows, k] + held_out[rows, k]
            effect, tau = np.zeros(len(is_rare)), 0.1
            for _ in range(ROUNDS):
                slope, curvature = loss.slopes(y, start + effect[codes])
                pull, hold = a * (curvature * effect[codes] - slope), a * curvature
                pulls, holds = (np.bincount(codes, each, len(effect)) for each in (pull, hold))
                variance = 1 / (holds + 1 / tau)
                effect += np.clip(pulls * variance - effect, -1, 1)
                tau = float(np.clip(effect @ effect / (holds @ variance + 1e-12), *TAU_RANGE))
            share = problem.left_out[rows]
            others = (pulls[codes] - share * pull) / (1 / variance[codes] - share * hold)
            held_out[rows, k] += others
            effects[feature][:, k], variances[feature][:, k] = effect, variance * is_rare
    return LevelEffects(effects, variances, held_out)

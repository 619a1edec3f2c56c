"""The effects of a category's rarer levels, which get no column in Z.

Their indicators never overlap, so Newton's step and the evidence need only sums by level, and
the cost is the same for any number of them.
"""

from dataclasses import dataclass

import numpy as np

from rlr.models.energy import constants as const
from rlr.models.energy.functions import Curve, Index, Positions
from rlr.models.energy.solver.prior import sums_by
from rlr.models.energy.solver.rows import FitProblem
from rlr.models.energy.terms.axes import Axis
from rlr.models.energy.terms.curves import common_levels
from rlr.models.gaussians import Array, Mask


@dataclass(frozen=True)
class LevelEffects:
    """The effects of each such category, and their variances.

    held_out, n × K, is their sum at each row had that row been left out. It is the offset
    while the other terms are fitted, so that their residuals are as noisy as new rows' will be.
    """

    effects: list[Curve]
    variances: list[Curve]
    held_out: Array


def rare_levels(axes: list[Axis], n_common: int) -> dict[int, Mask]:
    """Mark, for each category with more levels than get columns, the nodes that get none."""
    rare = {}
    for feature, axis in enumerate(axes):
        if axis.is_category and axis.varies and len(axis.nodes) >= n_common:
            rare[feature] = np.arange(axis.size) < axis.size - 1
            rare[feature][common_levels(axis, n_common)] = False
    return rare


def level_effects(
    rare: dict[int, Mask], positions: Positions, problem: FitProblem, u: Array
) -> LevelEffects:
    """Fit the levels that `rare` marks to the residuals of u, one feature after another."""
    effects, variances, held_out = [], [], np.zeros(u.shape)
    for feature, is_rare in rare.items():
        rows = np.flatnonzero(is_rare[positions[:, feature].astype(np.intp)])
        codes, start = positions[rows, feature].astype(np.intp), u[rows] + held_out[rows]
        effect, variance, shift = random_effects(codes, len(is_rare), problem.rows(rows), start)
        held_out[rows] += shift
        effects.append(Curve(feature, effect))
        variances.append(Curve(feature, variance * is_rare[:, None]))
    return LevelEffects(effects, variances, held_out)


def random_effects(
    codes: Index, n_levels: int, problem: FitProblem, u: Array
) -> tuple[Array, Array, Array]:
    """Return the levels' effects on u, their variances, and each row's effect without that row."""
    a, effect, tau = problem.weights[:, None], np.zeros((n_levels, u.shape[1])), 0.1
    for _ in range(const.LEVEL_ROUNDS):
        slope, curvature = problem.loss.derivatives(problem.y, u + effect[codes])
        # As in IRLS: each row's weighted working response, and its working weight.
        response, weight = a * (curvature * effect[codes] - slope), a * curvature
        responses, weights = (sums_by(codes, part, n_levels) for part in (response, weight))
        variance = 1 / (weights + 1 / tau)
        # Damp the step, since all classes move at once and there is no line search.
        effect += 0.7 * np.clip(responses * variance - effect, -1, 1)
        best = responses * variance
        tau = float(
            np.clip(np.sum(best**2) / (np.sum(weights * variance) + 1e-12), *const.LEVEL_TAUS)
        )
    share = problem.left_out[:, None]
    others = (effect / variance)[codes] - share * response
    return effect, variance, others / (1 / variance[codes] - share * weight)

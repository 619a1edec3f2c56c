"""Each candidate's share in the average, from its held-out values."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from rlr.models.energy import constants as const
from rlr.models.energy.solver.rows import FitProblem
from rlr.models.gaussians import Array


def find_shares(
    problem: FitProblem, moves: Array, optimism: Array | float = 0.0, has_folds: bool = False
) -> Array:
    """Return the shares s ≥ 0 of least loss for offset + Σⱼ sⱼ movesⱼ, from J × n × K moves.

    `optimism` is how many nats each candidate's loss is too low by, beside the others'.
    """
    J, equal = len(moves), const.EQUAL_SHARES_PRIOR[has_folds]
    problem = with_dispersion(problem, problem.offset + moves.mean(axis=0))

    def objective(s: Array) -> tuple[float, Array]:
        u = problem.offset + np.tensordot(s, moves, 1)
        slopes = problem.weights[:, None] * problem.loss.derivatives(problem.y, u)[0]
        uneven, excess = s - s.mean(), s.sum() - 1
        prior = (equal * uneven @ uneven + const.UNIT_TOTAL_PRIOR * excess**2) / 2
        by_prior = equal * uneven + const.UNIT_TOTAL_PRIOR * excess
        value = problem.total_loss(u) + prior + np.sum(optimism * s)
        return value, np.tensordot(moves, slopes, 2) + by_prior + optimism

    s = minimize(objective, np.full(J, 1 / J), jac=True, bounds=[(1e-6, 2)] * J).x
    kept = np.where(s < const.NEGLIGIBLE_SHARE * s.max(), 0, s)
    return kept * min(s.sum(), const.MAX_TOTAL if moves.shape[2] > 1 else 1) / kept.sum()


def credibility(problem: FitProblem, move: Array, n_features: int, optimism: float) -> float:
    """Return a factor for the move, which falls to 0 unless its gain exceeds the optimism.

    `optimism` is what the move has beyond that of any fit.
    """
    problem = with_dispersion(problem, problem.offset)
    before, after = (problem.total_loss(problem.offset + u) + 1e-300 for u in (0, move))
    # The gain in nats: exactly for a squared loss at its best variance, and nearly if it is small.
    gain = before * np.log(before / after)
    n = len(move)
    optimism += min(const.OPTIMISM, const.OPTIMISM_PER_ROW * n) * (1 + min(n_features / n, 1))
    return max(float(expit(gain - optimism)), 1e-6)


def with_dispersion(problem: FitProblem, held_out: Array) -> FitProblem:
    """Return the problem whose loss, in nats, suits these held-out values."""
    return replace(problem, loss=problem.loss.updated(problem.y, held_out, problem.weights, 0))

"""Each candidate's share in the average, from its leave-one-out values."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from rlr.models.energy.solver.rows import Problem
from rlr.models.gaussians import Array

# The precisions of two Gaussian priors: that the shares are equal, and that they sum to 1.
EQUAL_SHARES_PRIOR = 30.0
UNIT_TOTAL_PRIOR = 10.0
# With several classes the fits are underconfident, so their shares may sum to this much.
MAX_TOTAL = 1.4
# A candidate with less than this share of the largest is not worth its time at prediction.
NEGLIGIBLE = 0.05
# The prior variances are fitted to every row, so the leave-one-out loss is optimistic: by about
# this many nats, or this many a row on a tiny table, and twice that with as many features as rows.
OPTIMISM, OPTIMISM_PER_ROW = 4.0, 0.03


def find_shares(problem: Problem, moves: Array, optimism: Array | float = 0.0) -> Array:
    """Return the shares s ≥ 0 of least loss for offset + Σⱼ sⱼ movesⱼ, from J × n × K moves.

    `optimism` is how many nats each candidate's loss is too low by, beside the others'.
    """
    J = len(moves)
    problem = with_dispersion(problem, problem.offset + moves.mean(axis=0))

    def objective(s: Array) -> tuple[float, Array]:
        u = problem.offset + np.tensordot(s, moves, 1)
        slopes = problem.weights[:, None] * problem.loss.derivatives(problem.y, u)[0]
        uneven, excess = s - s.mean(), s.sum() - 1
        prior = (EQUAL_SHARES_PRIOR * uneven @ uneven + UNIT_TOTAL_PRIOR * excess**2) / 2
        by_prior = EQUAL_SHARES_PRIOR * uneven + UNIT_TOTAL_PRIOR * excess
        value = problem.total_loss(u) + prior + np.sum(optimism * s)
        return value, np.tensordot(moves, slopes, 2) + by_prior + optimism

    s = minimize(objective, np.full(J, 1 / J), jac=True, bounds=[(1e-6, 2)] * J).x
    kept = np.where(s < NEGLIGIBLE * s.max(), 0, s)
    return kept * min(s.sum(), MAX_TOTAL if moves.shape[2] > 1 else 1) / kept.sum()


def credibility(problem: Problem, move: Array, n_features: int, optimism: float) -> float:
    """Return a factor for the move, which falls to 0 unless its gain exceeds the optimism.

    `optimism` is what the move has beyond that of any fit.
    """
    problem = with_dispersion(problem, problem.offset)
    before, after = (problem.total_loss(problem.offset + u) + 1e-300 for u in (0, move))
    # The gain in nats: exactly for a squared loss at its best variance, and nearly if it is small.
    gain = before * np.log(before / after)
    n = len(move)
    optimism += min(OPTIMISM, OPTIMISM_PER_ROW * n) * (1 + min(n_features / n, 1))
    return max(float(expit(gain - optimism)), 1e-6)


def with_dispersion(problem: Problem, held_out: Array) -> Problem:
    """Return the problem whose loss, in nats, suits these held-out values."""
    return replace(problem, loss=problem.loss.updated(problem.y, held_out, problem.weights, 0))

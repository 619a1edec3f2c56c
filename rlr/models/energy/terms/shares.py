"""Each candidate's share in the average, from its leave-one-out values."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from rlr.models.gaussians import Array

# The precisions of two Gaussian priors: that the shares are equal, and that they sum to 1.
EQUAL_SHARES_PRIOR = 30.0
UNIT_TOTAL_PRIOR = 10.0
# A candidate with less than this share of the largest is not worth its time at prediction.
NEGLIGIBLE = 0.05
# The prior variances are fitted to every row, so the leave-one-out loss is optimistic: by about
# this many nats, or this many a row on a tiny table, and twice that with as many features as rows.
OPTIMISM, OPTIMISM_PER_ROW = 4.0, 0.03


def log_loss(y: Array, weights: Array, u: Array) -> tuple[float, Array]:
    """Return the log loss of softmax(u), or of σ(u) for one column, and its gradient in u."""
    binary = u.shape[1] == 1
    if binary:
        y, u = np.hstack([1 - y, y]), np.hstack([0 * u, u])
    logs = log_softmax(u, axis=1)
    gradient = weights[:, None] * (np.exp(logs) - y)
    return float(-weights @ (y * logs).sum(axis=1)), gradient[:, int(binary) :]


def squared_loss(y: Array, weights: Array, u: Array) -> tuple[float, Array]:
    """Return the Gaussian loss at the best variance, and its gradient in u."""
    squares = weights @ (u - y)[:, 0] ** 2 / weights.sum() + 1e-300
    return float(weights.sum() * np.log(squares) / 2), weights[:, None] * (u - y) / squares


def find_shares(
    loss: Callable[[Array], tuple[float, Array]],
    base: Array,
    held_out: Array,
    n_features: int,
    most: float = 1.0,
) -> Array:
    """Return the shares s ≥ 0 of least loss for base + Σⱼ sⱼ (uⱼ − base), from J × n × K values.

    Their total is up to `most`, and falls towards 0 unless their gain exceeds the optimism.
    """
    moves = held_out - base

    def objective(s: Array) -> tuple[float, Array]:
        value, gradient = loss(base + np.tensordot(s, moves, 1))
        uneven, excess = s - s.mean(), s.sum() - 1
        value += (EQUAL_SHARES_PRIOR * uneven @ uneven + UNIT_TOTAL_PRIOR * excess**2) / 2
        by_share = np.tensordot(moves, gradient, 2)
        return value, by_share + EQUAL_SHARES_PRIOR * uneven + UNIT_TOTAL_PRIOR * excess

    J = len(moves)
    s = minimize(objective, np.full(J, 1 / J), jac=True, bounds=[(1e-6, 2)] * J).x
    kept = np.where(s < NEGLIGIBLE * s.max(), 0, s)
    shares = kept * min(s.sum(), most) / kept.sum()
    gain = loss(base + 0 * moves[0])[0] - loss(base + np.tensordot(shares, moves, 1))[0]
    n = moves.shape[1]
    optimism = min(OPTIMISM, OPTIMISM_PER_ROW * n) * (1 + min(n_features / n, 1))
    return shares * max(expit(gain - optimism), 1e-6)

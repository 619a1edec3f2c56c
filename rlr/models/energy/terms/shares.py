"""Each candidate's share in the average, from its leave-one-out values."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from rlr.models.gaussians import Array

# The pulls towards equal shares and towards a total of 1, as precisions.
EVENNESS = 30.0
WHOLENESS = 10.0
# A candidate with less than this share of the largest is not worth its time at prediction.
NEGLIGIBLE = 0.05
# The variances have seen every row, so even on noise leave-one-out gains about this many nats,
# or this many for each row of a tiny table, and twice that once features are as many as rows.
FLATTERY, FLATTERY_PER_ROW = 4.0, 0.03


def class_loss(y: Array, weights: Array, u: Array) -> tuple[float, Array]:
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

    Their total is up to `most`, and falls towards 0 unless the gain over the base is real.
    """
    moves = held_out - base

    def objective(s: Array) -> tuple[float, Array]:
        value, gradient = loss(base + np.tensordot(s, moves, 1))
        uneven, excess = s - s.mean(), s.sum() - 1
        value += (EVENNESS * uneven @ uneven + WHOLENESS * excess**2) / 2
        return value, np.tensordot(moves, gradient, 2) + EVENNESS * uneven + WHOLENESS * excess

    J = len(moves)
    s = minimize(objective, np.full(J, 1 / J), jac=True, bounds=[(1e-6, 2)] * J).x
    kept = np.where(s < NEGLIGIBLE * s.max(), 0, s)
    shares = kept * min(s.sum(), most) / kept.sum()
    gain = loss(base + 0 * moves[0])[0] - loss(base + np.tensordot(shares, moves, 1))[0]
    n = moves.shape[1]
    flattery = min(FLATTERY, FLATTERY_PER_ROW * n) * (1 + min(n_features / n, 1))
    return shares * max(expit(gain - flattery), 1e-6)

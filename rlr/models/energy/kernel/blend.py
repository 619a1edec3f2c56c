"""Averaging the candidates, and calibrating the average, from their leave-one-out values."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax, softmax

from rlr.models.energy.kernel.newton import cross_entropy
from rlr.models.gaussians import Array

# The strength of the prior that the shares are equal, as a number of rows.
EQUAL_SHARES_PRIOR = 15.0
# A candidate with less than this share of the largest is not worth its time at prediction.
NEGLIGIBLE = 0.05
INVERSE_TEMPERATURES = (0.25, 2.0)


def blend_shares(held_out: Array, targets: Array, weights: Array) -> Array:
    """Return shares s ≥ 0, summing to 1, for J candidates' held-out values, J × n × K.

    They minimise Σᵢ aᵢ cross_entropy(yᵢ, Σⱼ sⱼ uⱼᵢ) + (EQUAL_SHARES_PRIOR/n) Σⱼ sⱼ log sⱼ, where n
    is the effective sample size, 1/Σaᵢ². So they are near equal unless the rows are many.
    """
    counts = weights / (weights @ weights)

    def objective(logits: Array) -> tuple[float, Array]:
        shares, log_shares = softmax(logits), log_softmax(logits)
        u = np.tensordot(shares, held_out, 1)
        value = counts @ cross_entropy(targets, u).sum(axis=1)
        value += EQUAL_SHARES_PRIOR * shares @ log_shares
        residuals = counts[:, None] * (expit(u) - targets)
        by_share = np.tensordot(held_out, residuals, 2) + EQUAL_SHARES_PRIOR * log_shares
        return value, shares * (by_share - shares @ by_share)

    shares = softmax(minimize(objective, np.zeros(len(held_out)), jac=True, method="L-BFGS-B").x)
    shares[shares < NEGLIGIBLE * shares.max()] = 0
    return shares / shares.sum()


def inverse_temperature(held_out: Array, targets: Array, weights: Array) -> float:
    """Return the T of least log loss for softmax(T u), from held-out u, n × K; 1 if K is 1.

    Each uₖ is the log odds of one class against the rest, so softmax(u) is overconfident.
    """
    if held_out.shape[1] == 1:
        return 1.0

    def log_loss(T: float) -> float:
        return -weights @ (targets * log_softmax(T * held_out, axis=1)).sum(axis=1)

    return float(minimize_scalar(log_loss, bounds=INVERSE_TEMPERATURES, method="bounded").x)

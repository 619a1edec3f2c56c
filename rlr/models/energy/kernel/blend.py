"""Averaging the candidates, and calibrating the average, from their leave-one-out values."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax, softmax

from rlr.models.energy.kernel.newton import cross_entropy
from rlr.models.gaussians import Array

# The pull towards equal shares, in rows of evidence.
EVENNESS = 15.0
# A candidate with less than this share of the largest is not worth its time at prediction.
NEGLIGIBLE = 0.05
SHARPNESS_RANGE = (0.25, 2.0)


def blend_shares(held_out: Array, targets: Array, weights: Array) -> Array:
    """Return shares s ≥ 0, summing to 1, for J candidates' held-out values, J × n × K.

    They minimise Σᵢ aᵢ cross_entropy(yᵢ, Σⱼ sⱼ uⱼᵢ) + (EVENNESS/n) Σⱼ sⱼ log sⱼ, so they are
    near equal on few rows and follow the evidence on many. n is the effective count, 1/Σaᵢ².
    """
    counts = weights / (weights @ weights)

    def objective(logits: Array) -> tuple[float, Array]:
        shares, log_shares = softmax(logits), log_softmax(logits)
        u = np.tensordot(shares, held_out, 1)
        value = counts @ cross_entropy(targets, u).sum(axis=1) + EVENNESS * shares @ log_shares
        residuals = counts[:, None] * (expit(u) - targets)
        by_share = np.tensordot(held_out, residuals, 2) + EVENNESS * log_shares
        return value, shares * (by_share - shares @ by_share)

    shares = softmax(minimize(objective, np.zeros(len(held_out)), jac=True, method="L-BFGS-B").x)
    shares[shares < NEGLIGIBLE * shares.max()] = 0
    return shares / shares.sum()


def sharpness(held_out: Array, targets: Array, weights: Array) -> float:
    """Return the T of least log loss for softmax(T u), from held-out u, n × K; 1 if K is 1.

    Each uₖ is the log odds of one class against the rest, so softmax(u) is overconfident.
    """
    if held_out.shape[1] == 1:
        return 1.0

    def log_loss(T: float) -> float:
        return -weights @ (targets * log_softmax(T * held_out, axis=1)).sum(axis=1)

    return float(minimize_scalar(log_loss, bounds=SHARPNESS_RANGE, method="bounded").x)

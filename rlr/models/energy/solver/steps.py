"""One step of Newton's method on Σᵢ aᵢ loss(yᵢ, offsetᵢ + zᵢᵀw) + Σⱼ wⱼ²/(2τⱼ)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlr.models.energy.kernel.newton import STEP_SIZES, SUFFICIENT_DECREASE
from rlr.models.energy.solver.losses import Loss, probabilities
from rlr.models.energy.solver.posterior import Posterior
from rlr.models.gaussians import Array

# Conjugate gradients end at this share of the first squared residual, or after so many rounds.
RESIDUAL = 0.01
MOST_ROUNDS = 6


@dataclass(frozen=True)
class Problem:
    """Targets y and offsets, n × K, and weights a, which count observations.

    left_out is the share of each weight that leave-one-out removes.
    """

    y: Array
    offset: Array
    weights: Array
    left_out: Array
    threads: int = 1


def newton_step(
    Z: NDArray, weights: Array, u: Array, tau: Array, posteriors: list[Posterior], gradient: Array
) -> Array:
    """Return −H⁻¹ gradient, p × K.

    A softmax couples the classes, and its whole Hessian would cost K² times one class's. So each
    class's own block preconditions conjugate gradients, which need only products with Z.
    """

    def by_class(residual: Array) -> Array:
        return np.column_stack([p.times(r) for p, r in zip(posteriors, residual.T, strict=True)])

    if len(posteriors) == 1:
        return -by_class(gradient)

    def precondition(residual: Array) -> Array:
        # A shift common to all classes changes no probability, so its curvature is the prior's.
        return by_class(residual) + (residual.sum(axis=1) / (1 / tau).sum(axis=1))[:, None]

    p = probabilities(u)
    step, residual = np.zeros(gradient.shape), -gradient
    direction = precondition(residual)
    first = size = np.vdot(residual, direction)
    for _ in range(MOST_ROUNDS):
        if size <= RESIDUAL * first:
            break
        change = times(Z, direction)
        change -= np.einsum("ik,ik->i", p, change)[:, None]
        hessian_product = times(Z.T, weights[:, None] * p * change) + direction / tau
        length = size / np.vdot(direction, hessian_product)
        step += length * direction
        residual = residual - length * hessian_product
        solved, last = precondition(residual), size
        size = np.vdot(residual, solved)
        direction = solved + size / last * direction
    return step


def advance(
    problem: Problem,
    loss: Loss,
    tau: Array,
    start: tuple[Array, Array],
    move: tuple[Array, Array],
    gradient: Array,
) -> tuple[Array, Array]:
    """Return (w, u) after a backtracking line search along the move, which is (δw, δu)."""

    def energy(w: Array, u: Array) -> float:
        return float(problem.weights @ loss.values(problem.y, u) + np.sum(w**2 / tau) / 2)

    (w, u), (step, change) = start, move
    slope, current = np.vdot(gradient, step), energy(w, u)
    for size in STEP_SIZES[:16]:
        reached = w + size * step, u + size * change
        if energy(*reached) <= current + SUFFICIENT_DECREASE * size * slope:
            return reached
    return start


def times(Z: NDArray, vectors: Array) -> Array:
    """Return Z vectors, computed in Z's precision."""
    return (Z @ vectors.astype(Z.dtype)).astype(np.float64)

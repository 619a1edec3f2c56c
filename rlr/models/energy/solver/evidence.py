"""Newton's method on the coefficients, in turn with the evidence's update of their variances."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlr.models.energy.kernel.newton import STEP_SIZES, SUFFICIENT_DECREASE
from rlr.models.energy.solver.losses import Huber, Loss
from rlr.models.energy.solver.posterior import Curvature, Posterior, curvature_of
from rlr.models.energy.solver.prior import Prior
from rlr.models.energy.solver.threads import each
from rlr.models.gaussians import Array

# ZᵀCZ is computed anew once the curvatures have moved by this share, their common factor apart.
STALE = 0.15
# Updates end once one lowers the loss by less than this share and barely moves the freedom.
SETTLED = 0.003
LEAST_VARIANCE = 1e-8


@dataclass(frozen=True)
class Problem:
    """Minimise Σᵢ aᵢ loss(yᵢ, offsetᵢ + zᵢᵀw) + Σⱼ wⱼ²/(2τⱼ), for y and offset n × K.

    The weights a count observations. left_out is the share of each that leave-one-out removes.
    """

    y: Array
    offset: Array
    weights: Array
    left_out: Array
    threads: int = 1


@dataclass(frozen=True)
class Solution:
    """Coefficients w, p × K, with the values u and their leave-one-out form, n × K."""

    w: Array
    u: Array
    held_out: Array
    prior: Prior
    loss: Loss
    posteriors: list[Posterior]
    n_iter: int


class _Hessian:
    """One function's ZᵀCZ, kept while the curvatures C hold their shape."""

    def __init__(self, Z: NDArray, threads: int) -> None:
        self.Z, self.threads = Z, threads
        self.at = np.zeros(len(Z))
        self.curvature: Curvature

    def posterior(self, curvatures: Array, tau: Array) -> Posterior:
        total = curvatures.sum()
        if np.abs(curvatures / total - self.at).sum() > STALE:
            self.at = curvatures / total
            self.curvature = curvature_of(self.Z, self.at, self.threads)
        return self.curvature.posterior(tau, total)


def solve(Z: NDArray, problem: Problem, loss: Loss, prior: Prior, w: Array, most: int) -> Solution:
    """Start from w, and update the variances after each of at most `most` Newton steps."""
    y, a = problem.y, problem.weights[:, None]
    K = y.shape[1]
    hessians = [_Hessian(Z, max(problem.threads // K, 1)) for _ in range(K)]
    u = problem.offset + _times(Z, w)
    last = np.array([np.inf, np.inf])
    for n_iter in range(1, most + 1):
        tau = prior.variances
        slope, curvature = loss.slopes(y, u)
        jobs = zip(hessians, (a * curvature).T, tau.T, strict=True)
        posteriors = each(lambda job: _Hessian.posterior(*job), jobs, problem.threads)
        # One factorisation serves two steps, the second of which costs little.
        for _ in range(2):
            w, u = _step(Z, problem, loss, tau, posteriors, w, u)
        freedom = np.column_stack([posterior.freedom() for posterior in posteriors])
        squares = float(np.sum(a * (y - u) ** 2))
        now = np.array([squares, freedom.sum()])
        if n_iter == most or np.all(np.abs(now - last) <= SETTLED * now * (1, 10)):
            break
        last = now
        prior, loss = prior.updated(w, freedom), noise(problem, loss, u, freedom)

    slope, curvature = loss.slopes(y, u)
    h = np.column_stack([posterior.variances(Z) for posterior in posteriors])
    h *= a * problem.left_out[:, None]
    held_out = u + slope * h / np.maximum(1 - curvature * h, 0.02)
    return Solution(w, u, held_out, prior, loss, posteriors, n_iter)


def noise(problem: Problem, loss: Loss, u: Array, freedom: Array) -> Loss:
    """Return the loss, with its variance, if it has one, taken from the residuals."""
    if not isinstance(loss, Huber):
        return loss
    squares = float(problem.weights @ (problem.y - u)[:, 0] ** 2)
    return Huber(max(squares / max(problem.weights.sum() - freedom.sum(), 1), LEAST_VARIANCE))


def _step(
    Z: NDArray,
    problem: Problem,
    loss: Loss,
    tau: Array,
    posteriors: list[Posterior],
    w: Array,
    u: Array,
) -> tuple[Array, Array]:
    gradient = _times(Z.T, problem.weights[:, None] * loss.slopes(problem.y, u)[0]) + w / tau
    step = -np.column_stack([p.times(g) for p, g in zip(posteriors, gradient.T, strict=True)])
    return advance(problem, loss, tau, (w, u), (step, _times(Z, step)), gradient)


def advance(
    problem: Problem,
    loss: Loss,
    tau: Array,
    start: tuple[Array, Array],
    move: tuple[Array, Array],
    gradient: Array,
) -> tuple[Array, Array]:
    """Return w and u after the move, halved for each function until it lowers its energy."""

    def energy(w: Array, u: Array) -> Array:
        columns = zip(problem.y.T, u.T, strict=True)
        losses = [problem.weights @ loss.values(*pair) for pair in columns]
        return losses + np.sum(w**2 / tau, axis=0) / 2

    (w, u), (step, change) = start, move
    slope, level = np.sum(gradient * step, axis=0), energy(w, u)
    sizes = np.zeros(len(level))
    for size in STEP_SIZES[:12]:
        trial = energy(w + size * step, u + size * change)
        sizes[(sizes == 0) & (trial <= level + SUFFICIENT_DECREASE * size * slope)] = size
        if sizes.all():
            break
    return w + sizes * step, u + sizes * change


def _times(Z: NDArray, vectors: Array) -> Array:
    return (Z @ vectors.astype(Z.dtype)).astype(np.float64)

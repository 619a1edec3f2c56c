"""Newton's method on the coefficients, in turn with the evidence's update of their variances."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlr.models.energy.solver.losses import Huber, Loss
from rlr.models.energy.solver.posterior import Curvature, Posterior, curvature_of
from rlr.models.energy.solver.prior import Prior
from rlr.models.energy.solver.steps import Problem, advance, newton_step, times
from rlr.models.energy.solver.threads import each
from rlr.models.gaussians import Array

# ZᵀCZ is computed anew once the curvatures have moved by this share, their common factor apart.
STALE = 0.15
# Updates go on past their planned number while each lowers the loss by this share, up to a limit.
UNSETTLED = 0.1
EXTRA_STEPS = 5
LEAST_VARIANCE = 1e-8
MOST_SPENT = 0.75


@dataclass(frozen=True)
class Solution:
    """Coefficients w, p × K, with the values u and their leave-one-out form, n × K."""

    w: Array
    u: Array
    held_out: Array
    prior: Prior
    loss: Loss
    posteriors: list[Posterior]
    freedom: Array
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


def solve(
    Z: NDArray, problem: Problem, loss: Loss, prior: Prior, w: Array, steps: int, max_iter: int
) -> Solution:
    """Start from w, and update the variances after each factorisation but the last."""
    y, a = problem.y, problem.weights[:, None]
    K = y.shape[1]
    hessians = [_Hessian(Z, max(problem.threads // K, 1)) for _ in range(K)]
    u = problem.offset + times(Z, w)
    unscaled = Huber(1.0) if isinstance(loss, Huber) else loss
    most, fit = min(steps + EXTRA_STEPS, max_iter), np.inf
    for n_iter in range(1, most + 1):
        tau = prior.variances
        curvature = loss.slopes(y, u)[1]
        jobs = zip(hessians, (a * curvature).T, tau.T, strict=True)
        posteriors = each(lambda job: _Hessian.posterior(*job), jobs, problem.threads)
        # One factorisation serves two steps, the second of which costs little.
        for _ in range(2):
            gradient = times(Z.T, a * loss.slopes(y, u)[0]) + w / tau
            step = newton_step(Z, problem.weights, u, tau, posteriors, gradient)
            w, u = advance(problem, loss, tau, (w, u), (step, times(Z, step)), gradient)
        freedom = freedom_of(posteriors)
        last, fit = fit, float(problem.weights @ unscaled.values(y, u))
        if n_iter == most or (n_iter >= steps and fit > (1 - UNSETTLED) * last):
            break
        prior, loss = prior.updated(w, freedom), noise(problem, loss, u, freedom)

    slope, hessian_curvature = loss.slopes(y, u)
    if isinstance(loss, Huber):
        # A leverage near 1 would magnify any difference from the curvatures that h was made with.
        used = hessians[0].at[:, None] * np.sum(a * curvature) / a
        slope, hessian_curvature = used * (u - y), used
    h = np.column_stack([posterior.variances(Z) for posterior in posteriors])
    h *= a * problem.left_out[:, None] * (1 - 1 / K if K > 1 else 1)
    # For a parabola this is exact, up to a leverage of 1. Otherwise it is one Newton step.
    least = 1e-5 if isinstance(loss, Huber) else 0.02
    held_out = u + slope * h / np.maximum(1 - hessian_curvature * h, least)
    return Solution(w, u, held_out, prior, loss, posteriors, freedom, n_iter)


def noise(problem: Problem, loss: Loss, u: Array, freedom: Array) -> Loss:
    """Return the loss, with its variance, if it has one, taken from the residuals."""
    if not isinstance(loss, Huber):
        return loss
    squares = float(problem.weights @ (problem.y - u)[:, 0] ** 2)
    n, spent = problem.weights.sum(), freedom.sum()
    # Where the terms could pass through every row, the evidence would drive the noise to nothing.
    least = loss.variance if spent > MOST_SPENT * n else LEAST_VARIANCE
    return Huber(max(squares / max(n - spent, 1e-3), least))


def freedom_of(posteriors: list[Posterior]) -> Array:
    """Return γ, p × K. Of K coefficients that a softmax fully determines, only K − 1 are free."""
    freedom = np.column_stack([posterior.freedom() for posterior in posteriors])
    return freedom if len(posteriors) == 1 else freedom * (1 - freedom / len(posteriors))

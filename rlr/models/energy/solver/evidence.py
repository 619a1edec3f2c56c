"""Newton steps on the coefficients, alternating with updates of their prior variances.

The updates raise the evidence, which is the marginal likelihood. `edf` is each coefficient's
effective degrees of freedom, γ.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlr.models.energy.solver.losses import Huber, Loss
from rlr.models.energy.solver.posterior import Curvature, Posterior, curvature_of
from rlr.models.energy.solver.prior import Prior
from rlr.models.energy.solver.steps import Problem, advance, newton_step, times
from rlr.models.energy.solver.threads import map_in_threads
from rlr.models.gaussians import Array

# ZᵀCZ is recomputed once the curvatures, scaled to sum to 1, have changed by this much in all.
STALE_CURVATURE = 0.15
# Up to EXTRA_STEPS more updates than planned are made, while each lowers the loss by this share.
WORTHWHILE_GAIN = 0.1
EXTRA_STEPS = 5
LEAST_VARIANCE = 1e-8
MAX_EDF_PER_ROW = 0.75


@dataclass(frozen=True)
class Solution:
    """Coefficients w, p × K, with the values u and their leave-one-out form, n × K."""

    w: Array
    u: Array
    held_out: Array
    prior: Prior
    loss: Loss
    posteriors: list[Posterior]
    edf: Array
    n_iter: int


class _Hessian:
    """One class's ZᵀCZ, reused while the curvatures C stay nearly proportional to its own."""

    def __init__(self, Z: NDArray, threads: int) -> None:
        self.Z, self.threads = Z, threads
        self.at = np.zeros(len(Z))
        self.curvature: Curvature

    def posterior(self, curvatures: Array, tau: Array) -> Posterior:
        total = curvatures.sum()
        if np.abs(curvatures / total - self.at).sum() > STALE_CURVATURE:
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
    last_step, training_loss = min(steps + EXTRA_STEPS, max_iter), np.inf
    for n_iter in range(1, last_step + 1):
        tau = prior.variances
        curvature = loss.derivatives(y, u)[1]
        jobs = zip(hessians, (a * curvature).T, tau.T, strict=True)
        posteriors = map_in_threads(lambda job: _Hessian.posterior(*job), jobs, problem.threads)
        # One factorisation serves two steps, the second of which costs little.
        for _ in range(2):
            gradient = times(Z.T, a * loss.derivatives(y, u)[0]) + w / tau
            step = newton_step(Z, problem.weights, u, tau, posteriors, gradient)
            w, u = advance(problem, loss, tau, (w, u), (step, times(Z, step)), gradient)
        edf = edf_of(posteriors)
        previous_loss, training_loss = training_loss, float(problem.weights @ unscaled.values(y, u))
        settled = training_loss > (1 - WORTHWHILE_GAIN) * previous_loss
        if n_iter == last_step or (n_iter >= steps and settled):
            break
        prior, loss = prior.updated(w, edf), with_noise_variance(problem, loss, u, edf)

    slope, hessian_curvature = loss.derivatives(y, u)
    if isinstance(loss, Huber):
        # Use the curvatures that the Hessian was built from: where a row's leverage is near 1, the
        # division below would magnify any mismatch.
        used = hessians[0].at[:, None] * np.sum(a * curvature) / a
        slope, hessian_curvature = used * (u - y), used
    h = np.column_stack([posterior.variances(Z) for posterior in posteriors])
    h *= a * problem.left_out[:, None] * (1 - 1 / K if K > 1 else 1)
    # Leave-one-out by one Newton step, exact for a squared loss. `least` caps the leverage.
    least = 1e-5 if isinstance(loss, Huber) else 0.02
    held_out = u + slope * h / np.maximum(1 - hessian_curvature * h, least)
    return Solution(w, u, held_out, prior, loss, posteriors, edf, n_iter)


def with_noise_variance(problem: Problem, loss: Loss, u: Array, edf: Array) -> Loss:
    """Return a Huber loss with its noise variance re-estimated, or any other loss as it is."""
    if not isinstance(loss, Huber):
        return loss
    squares = float(problem.weights @ (problem.y - u)[:, 0] ** 2)
    n, total_edf = problem.weights.sum(), edf.sum()
    # A model that nearly interpolates would drive the estimate to zero, so there it may only rise.
    least = loss.variance if total_edf > MAX_EDF_PER_ROW * n else LEAST_VARIANCE
    return Huber(max(squares / max(n - total_edf, 1e-3), least))


def edf_of(posteriors: list[Posterior]) -> Array:
    """Return γ, p × K. A softmax ignores a shift common to its K classes, so K count as K − 1."""
    edf = np.column_stack([posterior.edf() for posterior in posteriors])
    return edf if len(posteriors) == 1 else edf * (1 - edf / len(posteriors))

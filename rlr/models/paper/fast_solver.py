"""The paper's iterates for a batch of (y, λ, η) at once, without forming J.

Each step solves (JᵀJ + ηD) δ = Jᵀ(y − g), with D = diag(JᵀJ), by preconditioned conjugate
gradients. Arrays hold one row per system. A vector v travels with its images, stacked as
[v, Φv, λLv], so that Jv = slope ⊙ Φv − λLv costs no further matrix product.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from rlr.models.gaussians import Array, Mask
from rlr.models.paper.direct_solver import overshoots
from rlr.models.paper.kernel_products import KernelProducts
from rlr.models.paper.preconditioner import FIRST_SLOPE, Preconditioner

# A step's error, relative to the solution so far.
_TOLERANCE = 1e-4
_MAX_ROUNDS = 60
# Earlier steps that the warm start combines.
_HISTORY = 4
# Where σ saturates, D collapses and its norm no longer bounds the error in u.
_LEAST_DIAGONAL_SHARE = 1e-2
_LARGEST_DRIFT = 2e-4
# If g has moved less than this from ½, the labels cancelled and float32 rounding is what is left.
_LEAST_PROGRESS = 1e-4


@dataclass(frozen=True)
class _System:
    """One step's linear system."""

    products: KernelProducts
    preconditioner: Preconditioner
    tolerance: Array
    lam: Array
    slope: Array
    damping: Array


def solve_fast(
    products: KernelProducts, y: Array, lam: Array, eta: Array, steps: int
) -> tuple[Array, Mask]:
    """Take `steps` steps from w = 0. y is batch × n; λ and η have one value per system.

    Returns w, batch × n, and for each system whether w can be trusted to follow the exact
    iterates. It cannot once a step fails to converge, goes uphill or saturates σ.
    """
    batch, n = y.shape
    # Errors add up over the steps. Light damping lets them grow; heavy damping never mends them.
    tolerance = _TOLERANCE * min(1, 40 / steps) * np.sqrt(np.minimum(eta, 1 / eta))
    lam, eta = lam[:, None], eta[:, None]
    first_damping = eta * products.diagonal(np.full((batch, n), FIRST_SLOPE), lam)
    preconditioner = Preconditioner(products, lam, first_damping)
    state = np.zeros((3, batch, n))
    history = np.zeros((3, batch, _HISTORY, n))
    trusted = np.ones(batch, dtype=bool)
    s = np.full((batch, n), 0.5)
    error = y - s

    for step in range(steps):
        slope = s * (1 - s)
        damping = eta * products.diagonal(slope, lam)
        trusted &= (damping > _LEAST_DIAGONAL_SHARE * first_damping).all(axis=1)
        if not trusted.any():
            break
        # A system that was given up idles on harmless numbers.
        damping[~trusted], error[~trusted] = 1.0, 0.0

        system = _System(products, preconditioner, tolerance, lam, slope, damping)
        delta = _warm_start(system, history, error)
        trusted &= _refine(system, delta, error, state, trusted)
        delta[:, ~trusted] = 0.0
        history[:, :, step % _HISTORY] = delta
        state += delta

        s = expit(state[1])
        previous, error = error, y - s + state[2]
        trusted &= ~overshoots(np.vecdot(previous, previous), np.vecdot(error, error), n)

    # The images were accumulated, never recomputed; rounding may have led them astray.
    w, u = state[:2]
    drift = np.abs(products.phi(w) - u).max(axis=1)
    trusted &= drift <= _LARGEST_DRIFT * np.abs(u).max(axis=1)
    return w, trusted & (np.abs(s - 0.5 - state[2]).max(axis=1) > _LEAST_PROGRESS)


def _warm_start(system: _System, history: Array, error: Array) -> Array:
    """Return the combination of earlier steps that solves this step best, with its images."""
    images = system.slope[:, None] * history[1] - history[2]
    gram = images @ images.mT + (system.damping[:, None] * history[0]) @ history[0].mT
    # Successive steps are nearly parallel, and at first they are zero.
    diagonal = np.einsum("bii->bi", gram)
    diagonal += 1e-6 * diagonal + 1e-200
    weights = np.linalg.solve(gram, images @ error[:, :, None])
    return (weights.mT @ history)[:, :, 0]


def _refine(system: _System, delta: Array, error: Array, state: Array, wanted: Mask) -> Mask:
    """Improve δ in place by conjugate gradients; return which systems converged.

    Each system leaves the batch as it converges, so its result does not depend on the others.
    """
    products, lam, slope, damping = system.products, system.lam, system.slope, system.damping
    root = np.sqrt(damping)
    r = products.transposed(slope, lam, error - slope * delta[1] + delta[2]) - damping * delta[0]
    p = system.preconditioner.apply(r, root, slice(None))
    rho = np.vecdot(r, p)
    # ρ estimates the squared error left in δ. It must be small beside w and beside Jw, which
    # is the smaller where the Gaussians cancel. At the first step p and ρ stand in for them.
    ahead = state + delta
    w, Jw = ahead[0] + p, slope * ahead[1] - ahead[2]
    size = np.minimum(np.vecdot(damping * w, w), 2 * np.vecdot(Jw, Jw) + rho)
    goal = system.tolerance**2 * size

    rows = np.arange(len(r))
    converged = np.zeros(len(r), dtype=bool)
    running = wanted
    for _ in range(_MAX_ROUNDS):
        done = np.abs(rho) <= goal
        converged[rows[done]] = True
        running = running & ~done & np.isfinite(rho)
        if not running.any():
            break
        if not running.all():
            rows, lam, slope, damping, root, r, p, rho, goal, running = (
                array[running]
                for array in (rows, lam, slope, damping, root, r, p, rho, goal, running)
            )
        direction = np.array([p, products.phi(p), lam * products.lap(p)])
        image = slope * direction[1] - direction[2]
        damped = damping * p
        alpha = (rho / (np.vecdot(image, image) + np.vecdot(damped, p)))[:, None]
        delta[:, rows] += alpha * direction
        r = r - alpha * (products.transposed(slope, lam, image) + damped)
        z = system.preconditioner.apply(r, root, rows)
        previous, rho = rho, np.vecdot(r, z)
        p = z + (rho / previous)[:, None] * p
    return converged

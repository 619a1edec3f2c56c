"""The paper's iterates for a batch of (y, c, λ, η) at once, in float32 and without forming J.

Each step solves (JᵀJ + ηD) δ = Jᵀ(y − g), with D = diag(JᵀJ), by preconditioned conjugate
gradients. Arrays hold one row per system. A vector v is stored with its images, stacked as
[v, Φv, λLv], so that Jv = slope ⊙ Φv − λLv costs no further matrix product.

Each step starts from the best combination of the last three. A system that stalls, goes uphill or
saturates is left to the direct solver.
"""

from dataclasses import dataclass, replace

import numpy as np

from rlr.models.gaussians import Array, Mask
from rlr.models.paper.damping import Damping
from rlr.models.paper.direct_solver import overshoots
from rlr.models.paper.kernel_products import KernelProducts, Rows, Single
from rlr.models.paper.preconditioner import FIRST_SLOPE, Preconditioner

# A step's error, relative to the solution so far.
_TOLERANCE = 2e-5
# Within this factor of the tolerance, one more round is taken and its residual is not computed.
_LAST_ROUND = 30
_MAX_ROUNDS = 60
# Earlier steps that the warm start combines.
_HISTORY = 3
# The ridge of that combination. The steps are nearly parallel, so less would amplify rounding.
_RIDGE = 1e-5
# The most that the accumulated Φw may differ from a recomputed one, relative to its largest value.
_LARGEST_DRIFT = 2e-4
# If g has moved less than this from ½, opposite labels cancelled and w is only rounding error.
_LEAST_PROGRESS = 1e-4


@dataclass(frozen=True)
class _System:
    """One step's linear systems: those at `rows` of the batch."""

    products: KernelProducts
    preconditioner: Preconditioner
    slope: Single
    damping: Single
    rows: Rows

    def only(self, keep: Mask) -> "_System":
        return replace(
            self,
            products=self.products.only(keep),
            slope=self.slope[keep],
            damping=self.damping[keep],
            rows=np.flatnonzero(keep) if isinstance(self.rows, slice) else self.rows[keep],
        )

    def image(self, v: Single) -> Single:
        """Return Jv, given v with its images."""
        image = self.slope * v[1]
        image -= v[2]
        return image

    def precondition(self, r: Single) -> Single:
        return self.preconditioner.apply(r, self.products, self.rows)


def solve_fast(products: KernelProducts, y: Array, eta: Array, steps: int) -> tuple[Array, Mask]:
    """Take `steps` steps from w = 0. y is batch × n, and η has one value per system.

    Returns w, batch × n, and for each system whether w can be trusted to follow the exact
    iterates. It cannot once a step fails to converge, goes uphill or saturates σ.
    """
    batch, n = y.shape
    # Errors add up over the steps, and most where η is far from 1: light damping amplifies them,
    # and heavy damping never corrects them.
    tolerance = _TOLERANCE * min(1, 40 / steps) * np.sqrt(np.minimum(eta, 1 / eta))
    slope = np.full((batch, n), FIRST_SLOPE, np.float32)
    damping = Damping(products, eta, slope, steps)
    preconditioner = Preconditioner(products, damping.first)
    state = np.zeros((3, batch, n), np.float32)
    history = np.zeros((3, _HISTORY, batch, n), np.float32)
    trusted = np.ones(batch, dtype=bool)
    roots, halves = products.roots, 0.5 / products.roots
    # y and s = σ(u) are stored minus ½, which keeps a small u accurate in float32.
    centred = error = roots * (y - 0.5).astype(np.float32)
    loss = _dot(error, error)

    for step in range(steps):
        system = _System(products, preconditioner, slope, damping.at(step, slope), slice(None))
        trusted &= damping.reliable
        if not trusted.any():
            break
        if not trusted.all():
            # Reset the systems that were given up, so that they cannot overflow or give NaN.
            system.damping[~trusted] = 1
            history[:, :, ~trusted] = state[:, ~trusted] = 0
        if damping.is_fresh:
            preconditioner.rescale(system.damping)

        delta = _warm_start(system, history, error)
        r = products.transposed(slope, error - system.image(delta))
        r -= system.damping * delta[0]
        p = system.precondition(r)
        if damping.is_fresh:
            goal = tolerance**2 * damping.share * _size(system, state + delta, r, p)
        trusted &= _refine(system, delta, r, p, np.where(trusted, goal, np.inf))
        history[:, step % _HISTORY] = delta
        state += delta

        s = 0.5 * np.tanh(halves * state[1])
        slope, error = FIRST_SLOPE - s * s, centred - roots * s + state[2]
        previous, loss = loss, _dot(error, error)
        trusted &= ~overshoots(previous, loss, n)

    # Φw was summed step by step, so check it for accumulated rounding error.
    w, u = state[:2]
    drift = np.abs(products.with_images(w)[1] - u).max(axis=1)
    trusted &= drift <= _LARGEST_DRIFT * np.abs(u).max(axis=1)
    trusted &= np.abs(centred - error).max(axis=1) > _LEAST_PROGRESS
    return (w / roots).astype(np.float64), trusted


def _warm_start(system: _System, history: Single, error: Single) -> Single:
    """Return the combination of earlier steps that solves this step best, with its images."""
    images, damped = system.image(history), system.damping * history[0]
    gram = np.empty((len(error), _HISTORY, _HISTORY))
    for i in range(_HISTORY):
        row = _dot(images[i], images[i:]) + _dot(damped[i], history[0, i:])
        gram[:, i, i:] = gram[:, i:, i] = row.T
    diagonal = np.einsum("bii->bi", gram)
    diagonal += _RIDGE * diagonal + 1e-200  # At first the earlier steps are zero.
    weights = np.linalg.solve(gram, _dot(images, error).T[:, :, None]).astype(np.float32)
    return np.einsum("bh,khbn->kbn", weights[:, :, 0], history)


def _size(system: _System, ahead: Single, r: Single, p: Single) -> Single:
    """Return the squared norm of the solution, to which a step's tolerance is relative.

    It is the lesser of those of w and of Jw, which is small where the Gaussians cancel. At the
    first step both are zero, and the preconditioned residual p and r·p stand in for them.
    """
    w, Jw = ahead[0] + p, system.image(ahead)
    return np.minimum(_dot(system.damping * w, w), 2 * _dot(Jw, Jw) + _dot(r, p))


def _refine(system: _System, delta: Single, r: Single, p: Single, goal: Array) -> Mask:
    """Improve δ in place by conjugate gradients; return which systems converged.

    r is δ's residual and p the preconditioned r, so ρ = r·p estimates the squared error left.
    Each system leaves the batch as it converges, so its result does not depend on the others.
    """
    rho, converged = _dot(r, p), np.zeros(len(r), dtype=bool)
    for _ in range(_MAX_ROUNDS):
        converged[system.rows] = np.abs(rho) <= goal
        running = np.abs(rho) > goal
        if not running.any():
            break
        if not running.all():
            system, (r, p, rho, goal) = system.only(running), _pick(running, r, p, rho, goal)
        direction = system.products.with_images(p)
        image, damped = system.image(direction), system.damping * p
        alpha = (rho / (_dot(image, image) + _dot(damped, p)))[:, None]
        direction *= alpha
        delta[:, system.rows] += direction

        running = np.abs(rho) > _LAST_ROUND**2 * goal
        converged[system.rows] = ~running
        if not running.any():
            break
        if not running.all():
            system = system.only(running)
            r, p, rho, goal, alpha, image, damped = _pick(
                running, r, p, rho, goal, alpha, image, damped
            )
        r = r - alpha * (system.products.transposed(system.slope, image) + damped)
        z = system.precondition(r)
        previous, rho = rho, _dot(r, z)
        p = z + (rho / previous)[:, None] * p
    return converged


def _pick(keep: Mask, *arrays: np.ndarray) -> list[np.ndarray]:
    return [array[keep] for array in arrays]


def _dot(a: Single, b: Single) -> Single:
    """Return the dot products along the last axis."""
    return (a[..., None, :] @ b[..., None])[..., 0, 0]

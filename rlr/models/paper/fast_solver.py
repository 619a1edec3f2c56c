"""The paper's iterates for a batch of (y, c, λ, η) at once, in float32 and without forming J.

Each step solves (JᵀJ + ηD) δ = Jᵀ(y − g), with D = diag(JᵀJ), by preconditioned conjugate
gradients. Arrays hold one row per system. A vector v is stored with its images, stacked as
[v, Φv, λLv], so that Jv = slope ⊙ Φv − λLv costs no further matrix product.

Each step starts from the best combination of the last four. Later steps change so smoothly that
one solve leaps over several, as in a backward differentiation formula: w follows the polynomial
through the last stops and the next, and only the leap's final step is made to hold.
"""

from dataclasses import dataclass, replace
from functools import cache
from math import log, prod

import numpy as np

from rlr.models.gaussians import Array, Mask
from rlr.models.paper.damping import Damping
from rlr.models.paper.direct_solver import overshoots
from rlr.models.paper.kernel_products import KernelProducts, Rows, Single
from rlr.models.paper.preconditioner import FIRST_SLOPE, Preconditioner

# A step's error, relative to the solution so far.
_TOLERANCE = 2e-5
# Within this factor of the tolerance, one more round is taken and its residual is not computed.
_LAST_ROUND = 21
_MAX_ROUNDS = 60
# Earlier steps that the warm start combines, and the polynomial follows.
_HISTORY = 4
# The ridge of that combination. The steps are nearly parallel, so less would amplify rounding.
_RIDGE = 1e-5
# The most that a leap's Φw may land off course (relative), times the share by which D has moved.
_LARGEST_MISS = 2e-3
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


def solve_fast(
    products: KernelProducts, y: Array, eta: Array, steps: int, longest: int
) -> tuple[Array, Mask]:
    """Take `steps` steps from w = 0, at most `longest` at once. y is batch × n, with an η each.

    Returns w, batch × n, and for each system whether w can be trusted to follow the exact
    iterates. It cannot once a step fails to converge, goes uphill, saturates σ or leaps astray.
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

    stops = [steps]  # Counted back from the end, each a fifth less than the next.
    while stops[0]:
        stops.insert(0, stops[0] - min(max(stops[0] // 5, 1), longest))

    def linearise(u: Single) -> tuple[np.ndarray, np.ndarray]:
        s = 0.5 * np.tanh(halves * u)
        return FIRST_SLOPE - s * s, centred - roots * s + state[2]

    for at, stop in enumerate(stops[1:]):
        step, known = stop - 1, tuple(stops[max(at - _HISTORY, 0) : at + 1])
        # δ is the whole move to this stop. The step itself is `part` of δ, plus `past`.
        part, past = np.float32(1), np.zeros_like(error)
        if is_leap := step > known[-1]:
            shares = _shares((*known, stop), step)
            part, past = shares[-1], np.tensordot(shares[:-1], history[0], 1)
            rise = -np.tensordot(_shares(known, step), history[1], 1)
            slope, error = linearise(state[1] + rise)
            error += slope * rise
        diagonal = damping.at(step, slope)
        system = _System(products, preconditioner, slope, part * diagonal, slice(None))
        trusted &= damping.reliable
        if not trusted.any():
            break
        if not trusted.all():
            # Reset the systems that were given up, so that they cannot overflow or give NaN.
            system.damping[~trusted] = 1
            history[:, :, ~trusted] = state[:, ~trusted] = 0
        preconditioner.rescale(system.damping)

        pull = diagonal * past
        delta = _warm_start(system, history, error, pull)
        r = products.transposed(slope, error - system.image(delta))
        r -= system.damping * delta[0] + pull
        p = system.precondition(r)
        if damping.is_fresh:
            goal = tolerance**2 * damping.share * _size(system, state + delta, r, p)
        # The first steps are small beside the final w, and later ones damp their errors.
        slack = max(1, min(8, steps / 5) / stop) ** 4
        trusted &= _refine(system, delta, r, p, np.where(trusted, slack * goal, np.inf))
        state += delta
        if is_leap:
            miss = delta[1] + np.tensordot(_shares(known, stop), history[1], 1)
            harm = np.abs(1 - damping.share) * np.abs(miss).max(axis=1)
            trusted &= harm <= _LARGEST_MISS * np.abs(state[1]).max(axis=1)
        history = np.concatenate([history[:, 1:], delta[:, None]], axis=1)

        slope, error = linearise(state[1])
        previous, loss = loss, _dot(error, error)
        trusted &= ~overshoots(previous, loss, n)

    # Φw was summed step by step, so check it for accumulated rounding error.
    w, u = state[:2]
    drift = np.abs(products.with_images(w)[1] - u).max(axis=1)
    trusted &= drift <= _LARGEST_DRIFT * np.abs(u).max(axis=1)
    trusted &= np.abs(centred - error).max(axis=1) > _LEAST_PROGRESS
    return (w / roots).astype(np.float64), trusted


@cache
def _shares(stops: tuple[int, ...], step: int) -> Single:
    """Return how much of each move between the stops lies after `step`, on their polynomial."""
    now, *times = (log(at + 5) for at in (step, *stops))  # On this scale w bends evenly.
    lagrange = [prod((now - u) / (t - u) for u in times if u != t) for t in times[:-1]]
    return np.cumsum(lagrange).astype(np.float32)


def _warm_start(system: _System, history: Single, error: Single, pull: Single) -> Single:
    """Return the combination of earlier steps that solves this step best, with its images."""
    images, damped = system.image(history), system.damping * history[0]
    gram = np.empty((len(error), _HISTORY, _HISTORY))
    for i in range(_HISTORY):
        row = _dot(images[i], images[i:]) + _dot(damped[i], history[0, i:])
        gram[:, i, i:] = gram[:, i:, i] = row.T
    diagonal = np.einsum("bii->bi", gram)
    diagonal += _RIDGE * diagonal + 1e-200  # At first the earlier steps are zero.
    gradient = _dot(images, error) - _dot(history[0], pull)
    weights = np.linalg.solve(gram, gradient.T[:, :, None]).astype(np.float32)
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

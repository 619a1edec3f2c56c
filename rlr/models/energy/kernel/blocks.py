"""Minimising the energy over a table too long to hold Φ, one block of rows at a time.

A pass over the table for the gradient costs n·m; for the Hessian it would cost n·m². So the
Hessian comes from a sample of the rows, and BFGS updates correct it from the exact gradients.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.special import expit
from sklearn.utils import gen_batches

from rlr.models.decisions import modelled_classes
from rlr.models.energy.kernel.basis import WhitenedBasis, squared_norms
from rlr.models.energy.kernel.newton import (
    STEP_SIZES,
    SUFFICIENT_DECREASE,
    TINY,
    Stopping,
    cross_entropy,
    factorise,
    hessian_dtype,
    solve,
    weighted_gram,
)
from rlr.models.energy.kernel.sample import LabelledRows
from rlr.models.gaussians import Array

HESSIAN_ROWS_PER_CENTRE = 20
# After this many steps the Hessian is taken again, from four times as many rows.
STEPS_PER_HESSIAN = 10
HESSIAN_BLOCK_ROWS = 1024
MAX_SINGLE_PRECISION_STEPS = 20


@dataclass(frozen=True)
class _Point:
    """The energy and its gradient at v, (1 + m) × K, and u there, n × K."""

    v: Array
    u: Array
    energy: float
    gradient: Array


class _BlockedEnergy:
    """Σᵢ aᵢ Σₖ cross_entropy(yᵢₖ, uₖ(xᵢ)) + λ/2 |v₁…|² over a whole table."""

    def __init__(self, table: LabelledRows, basis: WhitenedBasis, lam: float, tol: float) -> None:
        self.rows, self.weights = table.rows, table.weights()
        self.targets = table.labels[:, None] == modelled_classes(len(table.class_weights))
        self.basis, self.lam = basis, lam
        # The factor allows for the estimate's pessimism. A fit that stalls switches to float64.
        self.dtype = np.float32 if self._single_precision_error() < 100 * tol else np.float64

    def at(self, v: Array) -> _Point:
        """Make one pass over the table."""
        expansion = self.basis.expansion(v)
        w = expansion.w.astype(self.dtype)
        u = np.empty(self.targets.shape)
        by_w, by_b = np.zeros(w.shape), np.zeros(w.shape[1])
        for batch, phi in expansion.gaussians.blocks(self.rows, self.dtype):
            u[batch] = phi @ w + expansion.b
            residuals = self.weights[batch, None] * (expit(u[batch]) - self.targets[batch])
            by_w += phi.T @ residuals.astype(self.dtype)
            by_b += residuals.sum(axis=0)
        gradient = self.basis.gradient(by_w, by_b)
        gradient[1:] += self.lam * v[1:]
        pairs = zip(self.targets.T, u.T, strict=True)
        loss = sum(self.weights @ cross_entropy(*pair) for pair in pairs)
        return _Point(v, u, loss + 0.5 * self.lam * np.vdot(v[1:], v[1:]), gradient)

    def hessian_factors(self, u: Array, n_rows: int, rng: np.random.RandomState) -> list[NDArray]:
        """Factorise each class's Hessian, from about n_rows rows drawn by their curvature."""
        p = expit(u)
        # A confidently wrong row has almost no curvature, but gains some once a step moves it.
        expected = np.maximum(p * (1 - p), (p - self.targets) ** 2 / 4)
        curvature = self.weights[:, None] * (expected + TINY)
        importance = np.sqrt(curvature / curvature.sum(axis=0)).sum(axis=1)
        chance = np.minimum(n_rows * importance / importance.sum(), 1)
        drawn = np.flatnonzero(rng.random_sample(len(u)) < chance)

        size, dtype = 1 + len(self.basis.root), hessian_dtype(self.lam)
        grams = np.zeros((u.shape[1], size, size), dtype)
        for batch in gen_batches(len(drawn), HESSIAN_BLOCK_ROWS):
            rows = drawn[batch]
            phi = self.basis.gaussians.matrix(self.rows[rows], self.dtype)
            Z = self.basis.whiten(phi).astype(dtype, copy=False)
            for gram, by_row in zip(grams, curvature[rows].T / chance[rows], strict=True):
                gram += weighted_gram(Z, by_row)
        return [factorise(gram, self.lam) for gram in grams]

    def _single_precision_error(self) -> float:
        """Estimate the error in the energy from holding Φ in float32, which is thrice as fast.

        Φ's relative error grows with the squared norms in its exponent, and w magnifies it. The
        penalty bounds |w|² by about t² |R⁻¹|² / (nλ), with n the effective sample size.
        """
        gaussians = self.basis.gaussians
        exponent_size = 1 + squared_norms(gaussians.coordinates(gaussians.centres)).mean()
        inverse_root, _ = lapack.dtrtri(self.basis.root)
        w_squared = self.basis.t**2 * np.sum(inverse_root**2) * (self.weights @ self.weights)
        return (np.finfo(np.float32).eps * exponent_size) ** 2 * w_squared / max(self.lam, TINY)


def minimise_in_blocks(
    table: LabelledRows,
    basis: WhitenedBasis,
    lam: float,
    v: Array,
    stopping: Stopping,
    rng: np.random.RandomState,
) -> tuple[Array, int, bool]:
    """Return the minimising v, (1 + m) × K, the steps taken from the given v, and convergence."""
    energy = _BlockedEnergy(table, basis, lam, stopping.tol)
    point = energy.at(v)
    hessian_rows = HESSIAN_ROWS_PER_CENTRE * max(len(v), 100)
    for n_iter in range(1, stopping.max_iter + 1):
        if n_iter % STEPS_PER_HESSIAN == 1:
            factors = energy.hessian_factors(point.u, hessian_rows, rng)
            history: list[tuple[Array, Array]] = []
            hessian_rows = min(4 * hessian_rows, 4 * len(table.rows))
        step = _newton_step(point.gradient, factors, history)
        slope = float(np.vdot(point.gradient, step))
        if stopping.is_met(slope, point.energy):
            return point.v, n_iter, True
        reached = _line_search(energy, point, step, slope, stopping.tol)
        if reached is not None:
            history.append((reached.v - point.v, reached.gradient - point.gradient))
            point = reached
        stalled = reached is None or n_iter >= MAX_SINGLE_PRECISION_STEPS
        if stalled and energy.dtype == np.float32:
            energy.dtype = np.float64
            point, history = energy.at(point.v), []
        elif reached is None:
            break
    return point.v, n_iter, False


def _newton_step(
    gradient: Array, factors: list[NDArray], history: list[tuple[Array, Array]]
) -> Array:
    """Return −H⁻¹ gradient, with H updated by BFGS for each (change in v, change in gradient)."""
    if not history:
        return -np.column_stack([solve(*pair) for pair in zip(factors, gradient.T, strict=True)])
    *earlier, (v_change, gradient_change) = history
    # The classes are separate problems, so each column has its own update.
    curvature = np.sum(v_change * gradient_change, axis=0)
    rho = np.divide(1, curvature, out=np.zeros_like(curvature), where=curvature > TINY**2)
    alpha = rho * np.sum(v_change * gradient, axis=0)
    step = _newton_step(gradient - alpha * gradient_change, factors, earlier)
    return step - (alpha + rho * np.sum(gradient_change * step, axis=0)) * v_change


def _line_search(
    energy: _BlockedEnergy, point: _Point, step: Array, slope: float, tol: float
) -> _Point | None:
    """Return the first point along the step that lowers the energy, if rounding leaves one."""
    for size in STEP_SIZES[:20:2]:
        trial = energy.at(point.v + size * step)
        if trial.energy <= point.energy + SUFFICIENT_DECREASE * size * slope:
            return trial
        # Rounding can hide a small decrease, so accept on the slope (an approximate Wolfe rule).
        is_flat = trial.energy <= (1 + 10 * tol) * point.energy
        if is_flat and np.vdot(trial.gradient, step) <= -0.8 * slope:
            return trial
    return None

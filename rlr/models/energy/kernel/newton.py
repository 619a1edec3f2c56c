"""Newton's method for ridge logistic regression, and its approximate leave-one-out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import expit, logit

from rlr.models.gaussians import Array

# Armijo's rule: a step must give this share of the decrease that its slope promises.
SUFFICIENT_DECREASE = 1e-4
STEP_SIZES = 0.5 ** np.arange(60)
# Below this, a probability or a curvature is lost in rounding.
TINY = 1e-12


@dataclass(frozen=True)
class Stopping:
    """Stop once a step promises less than tol times the energy, or after max_iter steps."""

    tol: float
    max_iter: int

    def is_met(self, slope: float, energy: float) -> bool:
        return bool(-slope / 2 <= self.tol * max(energy, 1e-6))


@dataclass(frozen=True)
class Minimum:
    """Coefficients v, values u = Zv, and the last Newton step's curvatures and Cholesky factor."""

    v: Array
    u: Array
    curvature: Array
    factor: NDArray
    n_iter: int
    converged: bool


def cross_entropy(y: NDArray, u: Array) -> Array:
    """Return −y log σ(u) − (1 − y) log(1 − σ(u)), element by element, without overflow."""
    return np.maximum(u, 0) - y * u + np.log1p(np.exp(-np.abs(u)))


def constant_start(y: Array, weights: Array, size: int) -> Array:
    """Return the v of the best constant u, which is the minimum as λ grows without bound."""
    v = np.zeros(size)
    v[0] = logit(np.clip(weights @ y, TINY, 1 - TINY))
    return v


def hessian_dtype(lam: float) -> type[np.floating]:
    """Return float32, which is twice as fast, where its rounding error is small beside λ.

    The features' total variance is 1, so that error is under 1e-7. The gradient stays in float64,
    so the minimum is the same either way.
    """
    return np.float32 if 1e-6 <= lam <= 1 else np.float64


def weighted_gram(Z: NDArray, curvature: Array) -> NDArray:
    """Return Zᵀ diag(curvature) Z in Z's precision."""
    scaled = Z * np.sqrt(curvature).astype(Z.dtype)[:, None]
    return scaled.T @ scaled


def factorise(gram: NDArray, lam: float) -> NDArray:
    """Return the upper Cholesky factor of H = gram + λ diag(0, 1, …, 1), overwriting gram."""
    diagonal = np.einsum("ii->i", gram)
    # The floors keep H positive definite through rounding.
    diagonal[0] += 100 * np.finfo(gram.dtype).eps * diagonal[0] + TINY
    diagonal[1:] += max(lam, TINY)
    return cholesky(gram.T, overwrite_a=True, check_finite=False)


def solve(factor: NDArray, gradient: Array) -> Array:
    """Return H⁻¹ gradient."""
    return cho_solve((factor, False), gradient.astype(factor.dtype), check_finite=False)


def minimise(
    Z: Array, y: Array, weights: Array, lam: float, v: Array, stopping: Stopping
) -> Minimum:
    """Minimise Σ aᵢ cross_entropy(yᵢ, zᵢᵀv) + λ/2 |v₁…|², starting from v.

    Z is n × (1 + m) with ones first, y is in [0, 1] and the weights a sum to 1.
    """
    ridge = np.full(len(v), float(lam))
    ridge[0] = 0

    def energy(v: Array, u: Array) -> float:
        return weights @ cross_entropy(y, u) + 0.5 * (ridge * v) @ v

    rounded = Z.astype(hessian_dtype(lam), copy=False)
    u = Z @ v
    current = energy(v, u)
    n_iter, converged = 0, False
    while n_iter < stopping.max_iter and not converged:
        n_iter += 1
        p = expit(u)
        gradient = (weights * (p - y)) @ Z + ridge * v
        curvature = weights * np.maximum(p * (1 - p), TINY)
        factor = factorise(weighted_gram(rounded, curvature), lam)
        step = -solve(factor, gradient).astype(np.float64)
        slope, change = gradient @ step, Z @ step
        converged = stopping.is_met(slope, current)
        for size in STEP_SIZES:
            trial = energy(v + size * step, u + size * change)
            if trial <= current + SUFFICIENT_DECREASE * size * slope:
                v, u, current = v + size * step, u + size * change, trial
                break
    return Minimum(v, u, curvature, factor, n_iter, converged)


def leave_one_out(Z: Array, y: Array, weights: Array, share: Array, minimum: Minimum) -> Array:
    """Return each row's u had a share s of its weight been left out, by one Newton step.

    uᵢ + sᵢ aᵢ (pᵢ − yᵢ) hᵢ / (1 − sᵢ aᵢ pᵢ (1 − pᵢ) hᵢ), with hᵢ = zᵢᵀH⁻¹zᵢ and p = σ(u).
    """
    columns = Z.astype(minimum.factor.dtype).T
    solved = solve_triangular(minimum.factor, columns, "T", overwrite_b=True, check_finite=False)
    h = share * np.einsum("ij,ij->j", solved, solved)
    remaining = np.maximum(1 - minimum.curvature * h, 1e-6)
    return minimum.u + weights * (expit(minimum.u) - y) * h / remaining

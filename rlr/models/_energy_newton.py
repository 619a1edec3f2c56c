"""Newton's method for ridge logistic regression, and its approximate leave-one-out."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import expit, logit

from rlr.models._gaussians import Array

# Armijo's rule: a step must give this share of the decrease that its slope promises.
SUFFICIENT_DECREASE = 1e-4
STEP_SIZES = 0.5 ** np.arange(30)


@dataclass(frozen=True)
class Minimum:
    """Coefficients v, values u = Zv, and the last Newton step's curvatures and Cholesky factor."""

    v: Array
    u: Array
    curvature: Array
    factor: Array
    n_iter: int
    converged: bool


def cross_entropy(y: Array, u: Array) -> Array:
    """Return −y log σ(u) − (1 − y) log(1 − σ(u)), element by element, without overflow."""
    return np.maximum(u, 0) - y * u + np.log1p(np.exp(-np.abs(u)))


def constant_start(y: Array, weights: Array, size: int) -> Array:
    """Return the v of the best constant u, which is the minimum as λ grows without bound."""
    v = np.zeros(size)
    v[0] = logit(np.clip(weights @ y, 1e-12, 1 - 1e-12))
    return v


def minimise(
    Z: Array, y: Array, weights: Array, lam: float, v: Array, tol: float, max_iter: int
) -> Minimum:
    """Minimise Σ aᵢ cross_entropy(yᵢ, zᵢᵀv) + λ/2 |v₁…|², starting from v.

    Z is n × (1 + m) with ones first, y is in [0, 1] and the weights a sum to 1. It stops after
    a step that promised to lower the energy by less than tol.
    """
    ridge = np.full(len(v), lam)
    ridge[0] = 0

    def energy(v: Array, u: Array) -> float:
        return weights @ cross_entropy(y, u) + 0.5 * (ridge * v) @ v

    u = Z @ v
    level = energy(v, u)
    n_iter, converged = 0, False
    while n_iter < max_iter and not converged:
        n_iter += 1
        p = expit(u)
        gradient = (weights * (p - y)) @ Z + ridge * v
        curvature = weights * np.maximum(p * (1 - p), 1e-12)
        scaled = Z * np.sqrt(curvature)[:, None]
        hessian = scaled.T @ scaled
        hessian.flat[:: len(v) + 1] += ridge
        factor = cholesky(hessian.T, overwrite_a=True, check_finite=False)
        step = -cho_solve((factor, False), gradient, check_finite=False)
        slope, change = gradient @ step, Z @ step
        converged = -slope / 2 < tol
        for size in STEP_SIZES:
            trial = energy(v + size * step, u + size * change)
            if trial <= level + SUFFICIENT_DECREASE * size * slope:
                v, u, level = v + size * step, u + size * change, trial
                break
    return Minimum(v, u, curvature, factor, n_iter, converged)


def leave_one_out(Z: Array, y: Array, weights: Array, share: Array, minimum: Minimum) -> Array:
    """Return each row's u had a share s of its weight been left out, by one Newton step.

    uᵢ + sᵢ aᵢ (pᵢ − yᵢ) hᵢ / (1 − sᵢ aᵢ pᵢ (1 − pᵢ) hᵢ), with hᵢ = zᵢᵀH⁻¹zᵢ and p = σ(u).
    """
    solved = solve_triangular(minimum.factor, Z.T, trans="T", check_finite=False)
    h = share * np.einsum("ij,ij->j", solved, solved)
    remaining = np.maximum(1 - minimum.curvature * h, 1e-6)
    return minimum.u + weights * (expit(minimum.u) - y) * h / remaining

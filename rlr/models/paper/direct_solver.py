"""The paper's Levenberg-Marquardt iteration, each step solved by a Cholesky factorisation."""

import numpy as np
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dposv
from scipy.special import expit

from rlr.models.gaussians import Array, Mask

# Adaptive damping stays where JᵀJ + η diag(JᵀJ) is representable.
_ETA_RANGE = (1e-12, 1e12)
# σ is flat beyond |u| = 40, so the residual cannot see weights that run away past this.
_RUNAWAY = 1e6


def residual(phi: Array, lap: Array, y: Array, lam: float, w: Array) -> Array:
    """Return y − g, where g = σ(Φw) − λLw."""
    return y - expit(phi @ w) + lam * (lap @ w)


def jacobian(phi: Array, lap: Array, lam: float, w: Array) -> Array:
    """Return ∂g/∂w = diag(s(1−s)) Φ − λL, n × n."""
    s = expit(phi @ w)
    J = (s * (1 - s))[:, None] * phi
    J -= lam * lap
    return J


def overshoots(before: np.ndarray | float, after: np.ndarray | float, n: int) -> Mask:
    """Tell from the squared residuals around a step whether it went uphill beyond rounding."""
    return ~np.less_equal(after, 1.001 * before + 1e-10 * n)


def solve_direct(
    phi: Array, lap: Array, y: Array, lam: float, eta: float, steps: int, adaptive: bool = False
) -> tuple[Array, bool]:
    """Take `steps` steps from w = 0. Φ and L are n × n, and y holds n zeros and ones.

    Returns w, which is NaN if the iteration broke down, and whether the iteration was stable.
    """
    w = np.zeros(len(y))
    error = residual(phi, lap, y, lam, w)
    stable = True
    for _ in range(steps):
        trial = w + _step(jacobian(phi, lap, lam, w), error, eta)
        trial_error = residual(phi, lap, y, lam, trial)
        before, after = error @ error, trial_error @ trial_error
        keep = not adaptive or after < before
        if keep:
            w, error = trial, trial_error
            stable = stable and not overshoots(before, after, len(y))
        if adaptive:
            eta = float(np.clip(eta / 10 if keep else eta * 10, *_ETA_RANGE))
        if not np.isfinite(w).all():
            return np.full_like(w, np.nan), False
    return w, stable and np.abs(phi @ w).max() < _RUNAWAY


def _step(J: Array, error: Array, eta: float) -> Array:
    """Solve (JᵀJ + η diag(JᵀJ)) δ = Jᵀ error."""
    normal = dsyrk(1.0, J.T, lower=True)
    diagonal = normal.diagonal()
    # A column of zeros (σ saturated at λ = 0) has no gradient either, so its weight stays put.
    np.fill_diagonal(normal, np.where(diagonal > 0, (1 + eta) * diagonal, 1.0))
    _, delta, failed = dposv(normal, error @ J, lower=True, overwrite_a=True)
    return np.full_like(delta, np.nan) if failed else delta

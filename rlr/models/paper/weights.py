"""RLR's weights for many (λ, η) on one kernel, each by the fastest solver that gets it right."""

import contextlib
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from rlr.models.gaussians import Array, gaussian, laplacian
from rlr.models.paper.direct_solver import solve_direct
from rlr.models.paper.fast_solver import solve_fast
from rlr.models.paper.kernel_products import KernelProducts

# With less damping, the steps amplify float32 rounding beyond the promised agreement.
_LEAST_FAST_ETA = 1e-2
# Larger batches are no faster per system.
_BATCH = 64
# Smaller entries change no float64 sum, and their products turn subnormal, which slows BLAS down.
_FLUSH_BELOW = 1e-30


def training_kernels(r2: Array, c: float, d: int) -> tuple[Array, Array]:
    """Return Φ and L at the training rows, from their squared distances."""
    # Capping the distances keeps exp out of its slow, underflowing range.
    r2 = np.minimum(r2, -2.02 * np.log(_FLUSH_BELOW) / c)
    phi = gaussian(r2, c)
    phi *= phi >= _FLUSH_BELOW
    return phi, laplacian(r2, phi, c, d)


def fit_weights(
    phi: Array,
    lap: Array,
    y: Array,
    lam: Array,
    eta: Array,
    steps: int,
    *,
    adaptive: bool = False,
    direct: bool = False,
) -> Array:
    """Return w for each row of y (batch × n) with its λ and η; NaN where the iteration broke."""
    w = np.empty_like(y)
    solved = np.zeros(len(y), dtype=bool)
    fast = np.flatnonzero((eta >= _LEAST_FAST_ETA) & (not adaptive and not direct))
    with np.errstate(all="ignore"):
        if len(fast):
            products = KernelProducts(phi, lap)
            for rows in np.split(fast, range(_BATCH, len(fast), _BATCH)):
                with contextlib.suppress(np.linalg.LinAlgError):
                    w[rows], solved[rows] = solve_fast(
                        products, y[rows], lam[rows], eta[rows], steps
                    )
        for row in np.flatnonzero(~solved):
            w[row], stable = solve_direct(phi, lap, y[row], lam[row], eta[row], steps, adaptive)
            if not stable and np.isfinite(w[row]).all():
                warnings.warn(
                    f"RLR's iteration is unstable at lam={lam[row]:g}, eta={eta[row]:g}, so the "
                    "fit may be meaningless. Raise lam or eta.",
                    ConvergenceWarning,
                    stacklevel=2,
                )
    return w

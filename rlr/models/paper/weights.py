"""RLR's weights for many (c, λ, η) at once, each by the fastest solver that gets it right."""

import contextlib
import warnings
from collections.abc import Iterator
from math import ceil

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from rlr.models.gaussians import Array, Mask, gaussian, laplacian
from rlr.models.paper.direct_solver import solve_direct
from rlr.models.paper.fast_solver import solve_fast
from rlr.models.paper.kernel_products import KernelProducts, TrainingKernel

# With less damping, the steps amplify float32 rounding beyond the promised agreement.
_LEAST_FAST_ETA = 1e-2
# Batching saves Python's overhead, but past these sizes a batch falls out of the CPU's cache.
_BATCH_CELLS = 30_000
_BATCH_BYTES = 5_000_000
# A kernel larger than this ends its batch: its products need the whole cache.
_SHARING_BYTES = 1_600_000
# One kernel's products are no faster per system beyond this many.
_SYSTEMS_PER_KERNEL = 64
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
    r2: Array,
    d: int,
    y: Array,
    c: Array,
    lam: Array,
    eta: Array,
    steps: int,
    *,
    adaptive: bool = False,
    direct: bool = False,
) -> Array:
    """Return w for each row of y (batch × n) with its c, λ and η; NaN where the iteration broke."""
    w = np.empty_like(y)
    solved = np.zeros(len(y), dtype=bool)
    fast = (eta >= _LEAST_FAST_ETA) & (not adaptive and not direct)
    with np.errstate(all="ignore"):
        if fast.any():
            w[fast], solved[fast] = _fit_fast(r2, d, y[fast], c[fast], lam[fast], eta[fast], steps)
        for value in np.unique(c[~solved]):
            phi, lap = training_kernels(r2, value, d)
            for row in np.flatnonzero(~solved & (c == value)):
                w[row], stable = solve_direct(phi, lap, y[row], lam[row], eta[row], steps, adaptive)
                if not stable and np.isfinite(w[row]).all():
                    warnings.warn(
                        f"RLR's iteration is unstable at lam={lam[row]:g}, eta={eta[row]:g}, so "
                        "the fit may be meaningless. Raise lam or eta.",
                        ConvergenceWarning,
                        stacklevel=2,
                    )
    return w


def _fit_fast(
    r2: Array, d: int, y: Array, c: Array, lam: Array, eta: Array, steps: int
) -> tuple[Array, Mask]:
    """Equal rows keep equal weights at every step, so each is solved once, for its mean label."""
    distinct, copies, counts = np.unique(
        (r2 == 0).argmax(axis=1), return_inverse=True, return_counts=True
    )
    if len(distinct) < len(r2):
        r2 = r2[distinct].take(distinct, axis=1)
        y = np.array([np.bincount(copies, labels) for labels in y]) / counts
    w, solved = np.empty_like(y), np.zeros(len(y), dtype=bool)
    for rows, products in _batches(r2, d, counts, c, lam):
        with contextlib.suppress(np.linalg.LinAlgError):
            w[rows], solved[rows] = solve_fast(products, y[rows], eta[rows], steps)
    return w[:, copies], solved


def _batches(
    r2: Array, d: int, counts: np.ndarray, c: Array, lam: Array
) -> Iterator[tuple[list[int], KernelProducts]]:
    """Yield the systems in batches. Small or sparse kernels share one."""
    rows: list[int] = []
    owners: list[int] = []
    kernels: list[TrainingKernel] = []
    values = np.unique(c)
    for value in values:
        kernel, systems = TrainingKernel(r2, float(value), d, counts), np.flatnonzero(c == value)
        for part in np.array_split(systems, ceil(len(systems) / _SYSTEMS_PER_KERNEL)):
            rows += part.tolist()
            owners += [len(kernels)] * len(part)
            kernels.append(kernel)
            is_last = value == values[-1] and part[-1] == systems[-1]
            size = sum(kernel.bytes for kernel in kernels)
            is_full = size > _BATCH_BYTES or len(rows) * len(r2) > _BATCH_CELLS
            if is_last or is_full or kernel.bytes > _SHARING_BYTES:
                yield rows, KernelProducts(kernels, np.array(owners), lam[rows])
                rows, owners, kernels = [], [], []

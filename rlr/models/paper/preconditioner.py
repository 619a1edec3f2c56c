"""A low-rank preconditioner for the damped system, built once from the first step's Jacobian."""

import numpy as np
from scipy.linalg import qr

from rlr.models.gaussians import Array
from rlr.models.paper.kernel_products import KernelProducts

_RANK = 32
_POWER_ITERATIONS = 2
# σ'(0), the slope at every row while w = 0.
FIRST_SLOPE = 0.25


class Preconditioner:
    """Approximates (JᵀJ + ηD)⁻¹, with D = diag(JᵀJ), for each system of a batch.

    The few large eigenvalues of JᵀJ are what slows conjugate gradients. Their span V (rank × n)
    hardly moves with λ or from step to step, so JᵀJ ≈ VᵀEV with one small E per system, and
    Woodbury's identity inverts VᵀEV + ηD.
    """

    def __init__(self, products: KernelProducts, lam: Array, damping: Array) -> None:
        """λ is batch × 1, and `damping` is the first step's ηD, batch × n."""
        n = damping.shape[1]
        # λ = 1 stands for every λ, so that V does not depend on the batch.
        one = np.ones((1, 1))
        norms = np.sqrt(products.diagonal(np.full((1, n), FIRST_SLOPE), one))

        def times_jacobian(v: Array) -> Array:
            return FIRST_SLOPE * products.phi(v) - products.lap(v)

        basis = np.random.default_rng(0).standard_normal((min(_RANK, n), n))
        for _ in range(_POWER_ITERATIONS):
            sketch = times_jacobian(times_jacobian(basis / norms)) / norms
            basis = qr(sketch.T, mode="economic", check_finite=False)[0].T
        phi_part = FIRST_SLOPE * products.phi(basis / norms)
        lap_part = products.lap(basis / norms)

        self._span = V = basis * norms
        self._first_root = np.sqrt(damping)
        cores = []
        for lam_i, damping_i in zip(lam, damping, strict=True):
            JV = phi_part - lam_i * lap_part
            E = JV @ JV.T
            cores.append(np.linalg.solve(np.eye(len(V)) + E @ ((V / damping_i) @ V.T), E))
        self._cores = np.array(cores)

    def apply(self, r: Array, root: Array, systems: slice | np.ndarray) -> Array:
        """Precondition r for those systems; `root` is their current √(ηD)."""
        first_root = self._first_root[systems]
        scaled = r / root
        coordinates = ((scaled / first_root) @ self._span.T)[:, None] @ self._cores[systems]
        return (scaled - coordinates[:, 0] @ self._span / first_root) / root

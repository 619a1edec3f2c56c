"""A low-rank preconditioner for the damped system, built once from the first step's Jacobian."""

import numpy as np
from scipy.linalg import qr

from rlr.models.paper.kernel_products import KernelProducts, Rows, Single, TrainingKernel

_RANK = 32
_POWER_ITERATIONS = 2
# σ'(0), the slope at every row while w = 0.
FIRST_SLOPE = 0.25


class Preconditioner:
    """Approximates (JᵀJ + ηD)⁻¹, with D = diag(JᵀJ), for each system of a batch.

    The few large eigenvalues of JᵀJ are what slows conjugate gradients. On one kernel their span
    V (rank × n) hardly moves with λ or from step to step, so JᵀJ ≈ VᵀEV with one small E per
    system, and Woodbury's identity inverts VᵀEV + ηD.
    """

    def __init__(self, products: KernelProducts, damping: Single) -> None:
        """`damping` is the first step's ηD, batch × n."""
        n = damping.shape[1]
        start = np.random.default_rng(0).standard_normal((min(_RANK, n), n)).astype(np.float32)
        self._spans, cores = {}, []
        for at, rows in products.parts:
            V, phi_part, lap_part = _sketch(products.kernels[at], start)
            parts = np.vstack([phi_part, lap_part]).astype(np.float64)
            [[pp, pl], [lp, ll]] = (np.hsplit(half, 2) for half in np.vsplit(parts @ parts.T, 2))
            lam = products.lam[rows, :, None].astype(np.float64)
            E = pp - lam * (pl + lp) + lam * lam * ll
            inner = (V / damping[rows, None]) @ V.T
            cores.append(np.linalg.solve(np.eye(len(V)) + E @ inner, E))
            self._spans[at] = V, np.ascontiguousarray(V.T)
        self._cores = np.concatenate(cores, dtype=np.float32)
        self._first_root = np.sqrt(damping)
        self.rescale(damping)

    def rescale(self, damping: Single) -> None:
        """Follow ηD to a later step."""
        self._inverse, self._scales = 1 / damping, 1 / (np.sqrt(damping) * self._first_root)

    def apply(self, r: Single, products: KernelProducts, systems: Rows) -> Single:
        """Precondition r for those systems of the batch, which are the ones that `products` has."""
        scales = self._scales[systems]
        low_rank = r * scales
        coordinates = np.empty((len(r), self._cores.shape[1]), np.float32)
        for at, rows in products.parts:
            np.matmul(low_rank[rows], self._spans[at][1], out=coordinates[rows])
        coordinates = (coordinates[:, None] @ self._cores[systems])[:, 0]
        for at, rows in products.parts:
            np.matmul(coordinates[rows], self._spans[at][0], out=low_rank[rows])
        low_rank *= scales
        return np.subtract(r * self._inverse[systems], low_rank, out=low_rank)


def _sketch(kernel: TrainingKernel, basis: Single) -> tuple[Single, Single, Single]:
    """Return V by power iteration at λ = 1, and J's Φ and L parts applied to V's dual basis."""
    single, batch = (
        KernelProducts([kernel], np.zeros(count, np.intp), np.ones(count))
        for count in (1, len(basis))
    )
    slope = np.full_like(basis, FIRST_SLOPE)
    norms = np.sqrt(single.varying_diagonal(slope[:1]) + single.fixed_diagonal()) / kernel.roots
    for _ in range(_POWER_ITERATIONS):
        # With one slope for every row, J is symmetric.
        sketch = batch.transposed(slope, batch.transposed(slope, basis / norms)) / norms
        basis = qr(sketch.T, mode="economic", check_finite=False)[0].T
    _, phi_part, lap_part = batch.with_images(basis / norms)
    return basis * norms, FIRST_SLOPE * phi_part, lap_part

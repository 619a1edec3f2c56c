"""A low-rank preconditioner for the damped system, built once from the first step's Jacobian."""

import numpy as np
from scipy.linalg import qr

from rlr.models.paper.kernel_products import KernelProducts, Rows, Single, TrainingKernel

_RANK = 32
# σ'(0), the slope at every row while w = 0.
FIRST_SLOPE = 0.25


class Preconditioner:
    """Approximates (JᵀJ + ηD)⁻¹, with D = diag(JᵀJ), for each system of a batch.

    The few large eigenvalues of JᵀJ are what slows conjugate gradients. On one kernel the span Q
    (rank × n) of their images hardly moves with λ or from step to step. So JᵀJ ≈ BᵀB, with
    B = QJ = QΦ/4 − λQL, and Woodbury's identity inverts BᵀB + ηD.
    """

    def __init__(self, products: KernelProducts, damping: Single) -> None:
        """`damping` is the first step's ηD, batch × n."""
        n = damping.shape[1]
        rank = min(_RANK, n)
        start = np.random.default_rng(0).standard_normal((rank, n)).astype(np.float32)
        self._spans, self._cores = {}, np.zeros((len(damping), rank, rank), np.float32)
        for at, rows in products.parts:
            if products.kernels[at].is_nearly_diagonal:
                continue  # It has no large eigenvalues.
            V = _sketch(products.kernels[at], start)
            B = V[:rank] - products.lam[rows, :, None] * V[rank:]
            inner = (B / damping[rows, None]) @ B.swapaxes(1, 2)
            self._cores[rows] = np.linalg.inv(np.eye(rank) + inner)
            self._spans[at] = V, np.ascontiguousarray(V.T)
        self._first_root = np.sqrt(damping)

    def rescale(self, damping: Single) -> None:
        """Follow ηD. Each step must call this before `apply`."""
        self._inverse, self._scales = 1 / damping, 1 / (np.sqrt(damping) * self._first_root)

    def apply(self, r: Single, products: KernelProducts, systems: Rows) -> Single:
        """Precondition r for those systems of the batch, which are the ones that `products` has."""
        scales = self._scales[systems]
        scaled, low_rank, rank = r * scales, np.zeros_like(r), self._cores.shape[1]
        coordinates = np.zeros((len(r), 2 * rank), np.float32)
        parts = [(rows, *self._spans[at]) for at, rows in products.parts if at in self._spans]
        for rows, _, transposed in parts:
            np.matmul(scaled[rows], transposed, out=coordinates[rows])
        projected = coordinates[:, :rank] - products.lam * coordinates[:, rank:]
        solved = (projected[:, None] @ self._cores[systems])[:, 0]
        coordinates[:, :rank], coordinates[:, rank:] = solved, -products.lam * solved
        for rows, V, _ in parts:
            np.matmul(coordinates[rows], V, out=low_rank[rows])
        low_rank *= scales
        return np.subtract(r * self._inverse[systems], low_rank, out=low_rank)


def _sketch(kernel: TrainingKernel, basis: Single) -> Single:
    """Return QΦ/4 stacked on QL, with Q from one power iteration at λ = 1."""
    batch = KernelProducts([kernel], np.zeros(len(basis), np.intp), np.ones(len(basis)))
    single = batch.only(np.arange(len(basis)) == 0)
    slope = np.full_like(basis, FIRST_SLOPE)
    diagonal = (single.varying_diagonal(slope[:1]) + single.fixed_diagonal()) / kernel.roots**2
    # With one slope for every row, J is symmetric.
    sketch = batch.transposed(slope, batch.transposed(slope, basis) / diagonal)
    Q = qr(sketch.T, mode="economic", check_finite=False)[0].T
    _, phi_part, lap_part = batch.with_images(Q)
    return np.vstack([FIRST_SLOPE * phi_part, lap_part])

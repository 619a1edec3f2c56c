"""Products with Φ and L in float32, for a batch of vectors at once."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import gen_batches
from threadpoolctl import threadpool_info

from rlr.models.gaussians import Array

# Beside a diagonal of ones, smaller entries of Φ vanish in a float32 sum.
_NEGLIGIBLE = 1e-8
# Below this share of non-zeros, SciPy's sparse product beats BLAS.
_SPARSE_BELOW = 0.06


class KernelProducts:
    """Φ and L, both symmetric n × n, with the element-wise products that diag(JᵀJ) needs.

    Every method takes and returns one row per system: arrays are batch × n, and λ is batch × 1.
    """

    def __init__(self, phi: Array, lap: Array) -> None:
        kept = phi > _NEGLIGIBLE
        stored: list[Any]
        if np.count_nonzero(kept) < _SPARSE_BELOW * kept.size:
            self._multiply, where = _times_sparse, np.nonzero(kept)
            stored = [
                sparse.csr_array((matrix[where].astype(np.float32), where), shape=kept.shape)
                for matrix in (phi, lap)
            ]
        else:
            self._multiply = _times_dense
            stored = [np.multiply(matrix, kept, dtype=np.float32) for matrix in (phi, lap)]
            if _has_small_matrix_kernels():
                self._multiply, stored = _times_panels, [_panels(matrix) for matrix in stored]
        self._phi, self._lap = stored
        self._phi_phi = self._phi * self._phi
        self._phi_lap = self._phi * self._lap
        self._lap_norms = np.einsum("ij,ij->j", lap, lap)

    def phi(self, v: Array) -> Array:
        return self._times(v, self._phi)

    def lap(self, v: Array) -> Array:
        return self._times(v, self._lap)

    def transposed(self, slope: Array, lam: Array, v: Array) -> Array:
        """Return Jᵀv, where J = diag(slope) Φ − λL."""
        return self.phi(slope * v) - lam * self.lap(v)

    def diagonal(self, slope: Array, lam: Array) -> Array:
        """Return diag(JᵀJ) = slope²(Φ⊙Φ) − 2λ slope(Φ⊙L) + λ² 1ᵀ(L⊙L)."""
        return (
            self._times(slope * slope, self._phi_phi)
            - 2 * lam * self._times(slope, self._phi_lap)
            + lam * lam * self._lap_norms
        )

    def _times(self, v: Array, matrix: Any) -> Array:
        return self._multiply(v, matrix).astype(np.float64, order="C")


def _times_sparse(v: Array, matrix: Any) -> NDArray:
    return (matrix @ v.T.astype(np.float32, order="C")).T


def _times_dense(v: Array, matrix: Any) -> NDArray:
    count, n = v.shape
    if count <= 3:
        # So few rows do not repay the copy of the matrix that a matrix product makes.
        return np.array([matrix @ row for row in v.astype(np.float32)])
    # BLAS kernels work on four rows at a time: 12 rows take less time than 10.
    padded = np.zeros((-(-count // 4) * 4, n), np.float32)
    padded[:count] = v
    return (padded @ matrix)[:count]


def _times_panels(v: Array, matrix: Any) -> NDArray:
    panels, n, width = matrix.shape
    product = np.empty((len(v), panels, width), np.float32)
    np.matmul(v.astype(np.float32), matrix, out=product.swapaxes(0, 1))
    return product.reshape(len(v), -1)[:, :n]


@cache
def _has_small_matrix_kernels() -> bool:
    """On AVX-512, OpenBLAS does not copy the matrix for up to a million multiplications."""
    architectures = {library.get("architecture") for library in threadpool_info()}
    return bool(architectures & {"SkylakeX", "Cooperlake", "SapphireRapids"})


def _panels(matrix: NDArray) -> NDArray:
    """Cut the columns into such small products: panels × n × width, padded with zeros."""
    n = len(matrix)
    width = 64 if n <= 1500 else 32
    panels = np.zeros((-(-n // width), n, width), np.float32)
    for panel, columns in zip(panels, gen_batches(n, width), strict=True):
        panel[:, : columns.stop - columns.start] = matrix[:, columns]
    return panels

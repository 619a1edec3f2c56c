"""Products with Φ and L in float32, for a batch of vectors at once."""

from typing import Any

import numpy as np
from scipy import sparse

from rlr.models._gaussians import Array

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
        self._sparse = np.count_nonzero(kept) < _SPARSE_BELOW * kept.size
        self._phi: Any
        self._lap: Any
        if self._sparse:
            where = np.nonzero(kept)
            self._phi, self._lap = (
                sparse.csr_array((matrix[where].astype(np.float32), where), shape=kept.shape)
                for matrix in (phi, lap)
            )
        else:
            self._phi, self._lap = (
                np.multiply(matrix, kept, dtype=np.float32) for matrix in (phi, lap)
            )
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
        count, n = v.shape
        if self._sparse:
            product = (matrix @ v.T.astype(np.float32, order="C")).T
        elif count <= 3:
            # So few rows do not repay the copy of the matrix that a matrix product makes.
            product = np.array([matrix @ row for row in v.astype(np.float32)])
        else:
            # BLAS kernels work on four rows at a time: 12 rows take less time than 10.
            padded = np.zeros((-(-count // 4) * 4, n), np.float32)
            padded[:count] = v
            product = (padded @ matrix)[:count]
        return product.astype(np.float64, order="C")

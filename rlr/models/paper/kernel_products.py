"""Products with Φ and L in float32, for a batch of systems on one or several kernels."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil, log

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rlr.models.gaussians import Array, Mask

Single = NDArray[np.float32]
Rows = slice | NDArray[np.intp]

# Past this c r², φ is under 1e-8 and vanishes in a float32 sum beside Φ's diagonal of ones.
CUTOFF = -2 * log(1e-8)
# Below this share of non-zeros, SciPy's sparse product beats BLAS.
_SPARSE_BELOW = 0.06
# BLAS works on four rows at a time: 12 rows take less time than 10.
_ROWS = 4


class TrainingKernel:
    """Φ and L at one c, both symmetric n × n, and the Φ⊙Φ and Φ⊙L that diag(JᵀJ) needs.

    A row may stand for several equal ones. Its row and column are then scaled by `roots`, the
    square root of their count, and so is its entry in every vector.
    """

    def __init__(self, r2: Array, c: float, d: int, counts: NDArray[np.intp]) -> None:
        n, self.roots = len(r2), np.sqrt(counts, dtype=np.float32)
        self.padded = n + -n % _panel_width(n)
        kept = r2 < CUTOFF / c
        self.plain: _Panels | _Sparse
        self.squared: _Panels | _Sparse
        if np.count_nonzero(kept) < _SPARSE_BELOW * kept.size:
            where = np.flatnonzero(kept)
            pair = _phi_and_lap((c * r2.ravel()[where]).astype(np.float32), c, d)
            pair *= self.roots[where // n] * self.roots[where % n]
            self.lap_norms = np.bincount(where % n, pair[1] ** 2, n).astype(np.float32)
            self.plain, self.squared = _Sparse(pair, where, n), _Sparse(pair * pair[0], where, n)
        else:
            pair = _phi_and_lap(_in_panels(r2, c), c, d)
            if counts.max() > 1:
                panels, _, width = pair.shape[1:]
                pair *= self.roots[:, None] * np.resize(self.roots, (panels, 1, width))
            self.lap_norms = np.einsum("pij,pij->pj", pair[1], pair[1]).ravel()[:n]
            self.plain, self.squared = _Panels(pair), _Panels(pair * pair[0])
        self.bytes = 2 * pair.nbytes


class KernelProducts:
    """Systems, each with a kernel and a λ. Arrays hold one row per system: batch × n."""

    def __init__(
        self, kernels: Sequence[TrainingKernel], owners: NDArray[np.intp], lam: NDArray
    ) -> None:
        """`owners` gives each system's place in `kernels`, and must be sorted."""
        self.kernels, self.owners, self.roots = kernels, owners, kernels[0].roots
        self.lam = lam.astype(np.float32).reshape(-1, 1)
        ends = np.searchsorted(owners, range(len(kernels) + 1)).tolist()
        self.parts = [
            (at, slice(*span)) for at, span in enumerate(pairwise(ends)) if span[0] < span[1]
        ]

    def only(self, keep: Mask) -> "KernelProducts":
        return KernelProducts(self.kernels, self.owners[keep], self.lam[keep])

    def with_images(self, v: Single) -> Single:
        """Return [v, Φv, λLv]."""
        factors = self._blank(v)
        factors[:, : len(v)] = v
        phi, lap = self._times(factors)
        stacked = np.empty((3, *v.shape), np.float32)
        stacked[0], stacked[1] = v, phi
        np.multiply(lap, self.lam, out=stacked[2])
        return stacked

    def transposed(self, slope: Single, v: Single) -> Single:
        """Return Jᵀv, where J = diag(slope) Φ − λL."""
        factors = self._blank(v)
        np.multiply(slope, v, out=factors[0, : len(v)])
        np.multiply(self.lam, v, out=factors[1, : len(v)])
        return np.subtract(*self._times(factors))

    def varying_diagonal(self, slope: Single) -> Single:
        """Return slope²(Φ⊙Φ) − 2λ slope(Φ⊙L), the part of diag(JᵀJ) that moves with w."""
        factors = self._blank(slope)
        np.multiply(slope, slope, out=factors[0, : len(slope)])
        np.multiply(2 * self.lam, slope, out=factors[1, : len(slope)])
        return np.subtract(*self._times(factors, squared=True))

    def fixed_diagonal(self) -> Single:
        """Return the rest, λ² 1ᵀ(L⊙L)."""
        return self.lam**2 * np.array([kernel.lap_norms for kernel in self.kernels])[self.owners]

    @staticmethod
    def _blank(v: Single) -> Single:
        factors = np.empty((2, len(v) + _ROWS, v.shape[1]), np.float32)
        factors[:, len(v) :] = 0
        return factors

    def _times(self, factors: Single, squared: bool = False) -> Single:
        """Multiply the two halves of `factors` by each system's two matrices."""
        _, rows, n = factors.shape
        products = np.empty((2, rows, self.kernels[0].padded), np.float32)
        # A product is padded to a multiple of _ROWS, into rows that the next kernel overwrites.
        for at, part in self.parts:
            kernel = self.kernels[at]
            (kernel.squared if squared else kernel.plain).multiply(factors, part, products)
        return products[:, : rows - _ROWS, :n]


class _Panels:
    """Two matrices cut into panels of columns, which OpenBLAS copies in cache or not at all."""

    def __init__(self, pair: Single) -> None:
        self._pair = pair

    def multiply(self, factors: Single, rows: slice, out: Single) -> None:
        count = rows.stop - rows.start
        _, panels, _, width = self._pair.shape
        if count > 1:
            rows = slice(rows.start, rows.stop + -count % _ROWS)
        target = out[:, rows].reshape(2, -1, panels, width).swapaxes(1, 2)
        np.matmul(factors[:, None, rows], self._pair, out=target)


class _Sparse:
    """Two matrices with the same non-zeros, as the blocks of one diagonal."""

    def __init__(self, pair: Single, where: NDArray[np.intp], n: int) -> None:
        rows, columns = np.divmod(where, n)
        starts = np.searchsorted(np.r_[rows, rows + n], range(2 * n + 1))
        self._blocks = sparse.csr_array((pair.ravel(), np.r_[columns, columns + n], starts))

    def multiply(self, factors: Single, rows: slice, out: Single) -> None:
        n = factors.shape[2]
        product = self._blocks @ factors[:, rows].swapaxes(1, 2).reshape(2 * n, -1)
        out[:, rows, :n] = product.reshape(2, n, -1).swapaxes(1, 2)


def _panel_width(n: int) -> int:
    """Return the width of least padding, among those that OpenBLAS multiplies without copying."""
    return 32 if n > 1000 else min((64, 80, 48), key=lambda width: -n % width)


def _in_panels(r2: Array, c: float) -> Single:
    """Return c r² as panels × n × width. The padding is at the cutoff, where φ is 0."""
    n, width = len(r2), _panel_width(len(r2))
    panels = np.full((ceil(n / width), n, width), CUTOFF, np.float32)
    for panel, start in zip(panels, range(0, n, width), strict=True):
        np.multiply(r2[:, start : start + width], c, out=panel[:, : n - start])
    return np.minimum(panels, CUTOFF, out=panels)


def _phi_and_lap(cr2: Single, c: float, d: int) -> Single:
    """Return [Φ, L] from c r². These are `gaussian` and `laplacian` without their temporaries."""
    phi, lap = pair = np.empty((2, *cr2.shape), np.float32)
    np.exp(np.multiply(cr2, -0.5, out=phi), out=phi)
    phi *= cr2 < np.float32(CUTOFF)
    np.subtract(cr2, d, out=lap)
    lap *= c
    lap *= phi
    return pair

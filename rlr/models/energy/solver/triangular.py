"""Cholesky factors and their inverses, by blocks of matrix products.

SciPy's LAPACK holds the interpreter's lock, so threads would take turns. NumPy's products do not.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_lapack_funcs

from rlr.models.energy import constants as const
from rlr.models.energy.functions import batches


def inverse_root(A: NDArray) -> NDArray:
    """Overwrite a positive definite A with the lower triangular V for which A⁻¹ = VᵀV."""
    return inverted(factorised(A))


def factorised(A: NDArray) -> NDArray:
    """Overwrite A with L, where A = LLᵀ, but with the inverse of each block on L's diagonal.

    Only A's lower triangle is read.
    """
    potrf, trtri = get_lapack_funcs(["potrf", "trtri"], [A])
    for block, before, after in _blocks(len(A)):
        A[block.start :, block] -= A[block.start :, before] @ A[block, before].T
        lower, failed = potrf(A[block, block], lower=True)
        if failed:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        A[block, block], A[block, after] = trtri(lower, lower=True)[0], 0
        A[after, block] = A[after, block] @ A[block, block].T
    return A


def solved(L: NDArray, y: NDArray) -> NDArray:
    """Return A⁻¹y from the `factorised` A."""
    x = y.astype(L.dtype)
    for block, before, _ in _blocks(len(L)):
        x[block] = L[block, block] @ (x[block] - L[block, before] @ x[before])
    for block, before, _ in reversed(_blocks(len(L))):
        x[block] = L[block, block].T @ x[block]
        x[before] -= L[block, before].T @ x[block]
    return x.astype(float)


def inverted(L: NDArray, first: int = 0) -> NDArray:
    """Return V = L⁻¹ from the `factorised` A, in place, from its row and column `first` on.

    The last third of the columns costs a twenty-seventh of the whole.
    """
    for block, _, after in reversed(_blocks(len(L))[first // _block_size(len(L)) : -1]):
        L[after, block] = lower_times(L[after, after], L[after, block] @ -L[block, block])
    return L[first:, first:]


def lower_times(V: NDArray, B: NDArray) -> NDArray:
    """Return VB for a lower triangular V, skipping its zeros."""
    product = np.empty(B.shape, B.dtype)
    for block, _, _ in _blocks(len(V)):
        np.matmul(V[block, : block.stop], B[: block.stop], out=product[block])
    return product


def _blocks(n: int) -> list[tuple[slice, slice, slice]]:
    """Return each block, with all before it and all after it."""
    return [(b, slice(b.start), slice(b.stop, n)) for b in batches(n, _block_size(n))]


def _block_size(n: int) -> int:
    """Work within a block is slow, and only a large matrix has enough products to outweigh it."""
    return const.FACTOR_BLOCK if n > 10 * const.FACTOR_BLOCK else const.FACTOR_BLOCK // 2

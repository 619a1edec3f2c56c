"""Cholesky factors and their inverses, by blocks of matrix products.

SciPy's LAPACK holds the interpreter's lock, so threads would take turns. NumPy's products do not.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_lapack_funcs

BLOCK = 128


def inverse_root(A: NDArray) -> NDArray:
    """Overwrite a positive definite A with the lower triangular V for which A⁻¹ = VᵀV.

    Only A's lower triangle is read. It first becomes L, where A = LLᵀ, and then V = L⁻¹.
    """
    potrf, trtri = get_lapack_funcs(["potrf", "trtri"], [A])
    for start in range(0, len(A), BLOCK):
        block, below = slice(start, start + BLOCK), slice(start + BLOCK, None)
        A[start:, block] -= A[start:, :start] @ A[block, :start].T
        lower, failed = potrf(A[block, block], lower=True)
        if failed:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        A[block, block], A[block, below] = trtri(lower, lower=True)[0], 0
        A[below, block] = A[below, block] @ A[block, block].T
    for start in reversed(range(0, len(A) - BLOCK, BLOCK)):
        block, below = slice(start, start + BLOCK), slice(start + BLOCK, None)
        A[below, block] = lower_times(A[below, below], A[below, block] @ -A[block, block])
    return A


def lower_times(V: NDArray, B: NDArray) -> NDArray:
    """Return VB for a lower triangular V, skipping its zeros."""
    product = np.empty(B.shape, B.dtype)
    for start in range(0, len(V), BLOCK):
        end = start + BLOCK
        np.matmul(V[start:end, :end], B[:end], out=product[start:end])
    return product

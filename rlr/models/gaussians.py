"""Gaussian basis functions and their Laplacian, from squared distances."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]


def squared_distances(rows: Array, centres: Array) -> Array:
    """Return r², rows × centres, from differences: exact for duplicate rows and large offsets."""
    return cdist(rows, centres, "sqeuclidean")


def squared_norms(rows: NDArray) -> NDArray:
    return np.einsum("ij,ij->i", rows, rows)


def gaussian(r2: Array, c: float) -> Array:
    """Return φ = exp(−c r²/2)."""
    return np.exp(-0.5 * c * r2)


def laplacian(r2: Array, phi: Array, c: float, d: int) -> Array:
    """Return Δφ = c (c r² − d) φ in d dimensions."""
    return c * (c * r2 - d) * phi

"""The basis of the term over all features."""

import numpy as np
from scipy.linalg import lapack

from rlr.models.energy.kernel.basis import Gaussians, penalty_matrix
from rlr.models.energy.terms.axes import Axis, Positions
from rlr.models.energy.terms.curves import common_levels, gap, line, one_hot
from rlr.models.energy.terms.design import Basis, Kind
from rlr.models.energy.terms.shapes import Kernel, embed
from rlr.models.gaussians import Array

KERNEL_LEVELS = 24
REDUNDANT = 1e-5


def plain_coordinates(axis: Axis) -> Array:
    """Return a number standardised, with its gap's indicator, or a category's indicators."""
    if not axis.is_ordered:
        return one_hot(axis, common_levels(axis, KERNEL_LEVELS)) * np.sqrt(2)
    return np.hstack([line(axis), gap(axis)]) if axis.mass[-2] > 0 else line(axis)


def kernel_basis(
    tables: dict[int, Array],
    c: float,
    n_centres: int,
    positions: Positions,
    weights: Array,
    kind: Kind = Kind.KERNEL,
) -> Basis:
    """Return Gaussians on the first rows, whitened so that |w|² is ∫|∇u|², of unit variance."""
    features, coordinates = list(tables), list(tables.values())
    centres = embed(features, coordinates, positions[:n_centres])
    squares = np.sum(centres**2, axis=1)
    r2 = np.maximum(squares[:, None] + squares - 2 * centres @ centres.T, 0)
    G = penalty_matrix(r2, c, centres.shape[1])
    # The slope settles ties between pivots, which rounding would otherwise decide.
    np.fill_diagonal(G, np.linspace(1 + 1e-7, 1, len(G)))
    factor, order, rank, _ = lapack.dpstrf(G, tol=REDUNDANT)
    gaussians = Gaussians(centres[order[:rank] - 1], np.ones(centres.shape[1]), c)
    shape = Kernel(features, coordinates, gaussians)
    whitening, _ = lapack.dtrtri(np.triu(factor[:rank, :rank]))
    some = slice(2000)
    shares = weights[some] / weights[some].sum()
    Z = shape.matrix(positions[some]) @ whitening
    mean = shares @ Z
    t = max(np.sum(shares @ (Z - mean) ** 2), 1e-12) ** -0.5
    return Basis(shape, t * whitening, t * mean, [(kind, rank)])

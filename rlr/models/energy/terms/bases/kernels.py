"""The basis of a kernel term, and the coordinates in which its Gaussians are isotropic."""

import numpy as np

from rlr.models.energy.kernel.basis import gaussian_slopes, penalty_matrix, whitening
from rlr.models.energy.solver.design import Basis, Function
from rlr.models.energy.solver.prior import Kind
from rlr.models.energy.terms.bases.axes import Axis, Positions
from rlr.models.energy.terms.bases.curves import (
    common_levels,
    line,
    missing_indicator,
    one_hot,
    unit_variance,
)
from rlr.models.energy.terms.bases.pairs import grid_side
from rlr.models.energy.terms.shapes import Kernel, embed
from rlr.models.gaussians import Array, squared_norms

KERNEL_LEVELS = 24
ROUGH_RAMPS = 8
# A smooth coordinate mixes this share of the rank with the value, which reduces skew.
BY_RANK = 0.6
# The least pivot of G that is kept, which float32 can still whiten.
REDUNDANT = 1e-5
MOMENT_ROWS = slice(1000)


def smooth_coordinates(axis: Axis) -> Array:
    """Return a standardised number with its missing indicator, or a category's indicators."""
    if not axis.is_ordered:
        return one_hot(axis, common_levels(axis, KERNEL_LEVELS)) * np.sqrt(2)
    ranks = unit_variance(axis, axis.centred(axis.ranks[:, None]))
    x = BY_RANK * ranks + (1 - BY_RANK) * line(axis)
    return np.hstack([x, missing_indicator(axis)]) if axis.mass[-2] > 0 else x


def rough_coordinates(axis: Axis) -> Array:
    """Return coordinates in which the squared distance is about the difference in rank.

    A Gaussian there is exp(−Σ|Δrank|), whose kinks are parallel to the axes, like a tree's splits.
    """
    if not axis.is_ordered:
        return smooth_coordinates(axis) / 2
    return grid_side(0, axis, ROUGH_RAMPS).table


def kernel_basis(
    tables: dict[int, Array], c: float, n_centres: int, positions: Positions, weights: Array
) -> Basis:
    """Return Gaussians on the first rows, whitened so that |w|² is ∫|∇u|², of unit variance."""
    features, coordinates = list(tables), list(tables.values())
    x = embed(features, coordinates, positions[: max(n_centres, MOMENT_ROWS.stop)])
    centres = x[:n_centres]
    squares = squared_norms(centres)
    r2 = np.maximum(squares[:, None] + squares - 2 * centres @ centres.T, 0)
    kept, T = whitening(penalty_matrix(r2, c, centres.shape[1]), REDUNDANT)
    shape = Kernel(features, coordinates, centres[kept], c)

    shares = weights[MOMENT_ROWS] / weights[MOMENT_ROWS].sum()
    Z = shape.matrix(x[MOMENT_ROWS]) @ T
    mean = shares @ Z
    t = max(shares @ squared_norms(Z - mean), 1e-6) ** -0.5
    return Basis(shape, t * T, t * mean, [(Kind.KERNEL, len(kept))])


def kernel_slopes(function: Function, positions: Positions, weights: Array) -> Array:
    """Return the root mean square slope of the function's kernels along each feature.

    They must share their coordinates.
    """
    kernels = [(shape, w) for shape, w in function.terms if isinstance(shape, Kernel)]
    features, tables = kernels[0][0].features, kernels[0][0].tables
    x = embed(features, tables, positions)
    parts = [(shape, shape.matrix(x), w) for shape, w in kernels]
    squares = np.zeros(x.shape[1])
    for k in range(len(function.intercept)):
        gradient = sum(
            kernel.c * gaussian_slopes(x, kernel.centres, phi, w[:, k]) for kernel, phi, w in parts
        )
        squares += weights @ gradient**2
    widths = np.array([table.shape[1] for table in tables])
    slopes = np.zeros(positions.shape[1])
    slopes[features] = np.sqrt(np.add.reduceat(squares, np.cumsum(widths) - widths) / widths**0.5)
    return slopes

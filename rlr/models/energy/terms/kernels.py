"""The basis of a kernel term, and the coordinates in which its Gaussians are isotropic."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from rlr.models.energy import constants as const
from rlr.models.energy.functions import (
    Curve,
    Kernel,
    Positions,
    centre_factors,
    embed,
    kernel_matrix,
    negative_squares,
)
from rlr.models.energy.solver.design import Basis
from rlr.models.energy.solver.prior import Kind
from rlr.models.energy.terms.axes import Axis
from rlr.models.energy.terms.curves import (
    common_levels,
    line,
    missing_indicator,
    one_hot,
    unit_variance,
)
from rlr.models.energy.terms.pairs import grid_side
from rlr.models.gaussians import Array, squared_norms


def smooth_coordinates(axis: Axis) -> Array:
    """Return a standardised number with its missing indicator, or a category's indicators."""
    if not axis.is_ordered:
        return one_hot(axis, common_levels(axis, const.KERNEL_LEVELS)) * np.sqrt(2)
    ranks = unit_variance(axis, axis.centred(axis.ranks[:, None]))
    x = const.BY_RANK * ranks + (1 - const.BY_RANK) * line(axis)
    return np.hstack([x, missing_indicator(axis)]) if axis.mass[-2] > 0 else x


def rough_coordinates(axis: Axis) -> Array:
    """Return coordinates in which the squared distance is about the difference in rank.

    A Gaussian there is exp(−Σ|Δrank|), whose kinks are parallel to the axes, like a tree's splits.
    """
    if not axis.is_ordered:
        return smooth_coordinates(axis) / 2
    return grid_side(0, axis, const.ROUGH_RAMPS).table


def find_centres(
    coordinates: list[Curve], positions: Positions, count: int, rows_each: int
) -> Array:
    """Return the first rows' coordinates or, for each, the mean of the nearest rows still free.

    No row is in two means, so no difference of centres gives a row away.
    """
    if rows_each == 1:
        return embed(coordinates, positions[:count])
    x = embed(coordinates, positions[: 2 * count * rows_each])
    if len(x) < rows_each:
        return x.mean(axis=0, keepdims=True)
    factors, taken, centres = centre_factors(x), np.zeros(len(x)), []
    for seed in x[: min(count, len(x) // rows_each)]:
        # Rounding keeps floating-point noise from choosing among rows at one distance.
        distances = (taken - negative_squares(seed[None], factors)[0]).round(9)
        within = np.flatnonzero(distances <= np.partition(distances, rows_each - 1)[rows_each - 1])
        nearest = within[np.argsort(distances[within], kind="stable")[:rows_each]]
        taken[nearest] = np.inf
        centres.append(x[nearest].mean(axis=0))
    return np.array(centres)


def kernel_basis(
    coordinates: list[Curve], centres: Array, positions: Positions, weights: Array, redundant: float
) -> Basis:
    """Return Gaussians, whitened so that |w|² is ∫|∇u|², of total variance 1 on these rows."""
    kept, T = _whitening(penalty_matrix(centres), redundant)
    shares, Z = weights / weights.sum(), Kernel(coordinates, centres[kept], T)(positions)
    mean = shares @ Z
    variance = shares @ squared_norms(Z - mean)
    # Gaussians that vary by rounding error alone must not be blown up to unit variance.
    t = variance**-0.5 if variance > redundant**2 else 0.0
    return Basis(Kernel(coordinates, centres[kept], t * T), [(Kind.KERNEL, len(kept))], t * mean)


def penalty_matrix(centres: Array) -> Array:
    """Return G = (1 − r²/d) exp(−r²/2), from the distances r between centres in d dimensions.

    For u = Σⱼ wⱼ exp(−|x − xⱼ|²), ∫|∇u|² = d (π/2)^(d/2) · wᵀGw. The factor is left to λ.
    """
    negative = negative_squares(centres, centre_factors(centres))
    np.fill_diagonal(negative, 0)
    negative = np.clip(negative, 2 * const.LEAST_EXPONENT, 0)
    return (1 + negative / centres.shape[1]) * np.exp(negative / 2)


def _whitening(G: Array, redundant: float) -> tuple[NDArray[np.intp], Array]:
    """Return the centres to keep, and the T with TᵀGT = I among them.

    A pivoted Cholesky factorisation drops a centre whose pivot falls below `redundant`.
    """
    # G's diagonal is all ones. Tilt it, so that row order breaks ties between pivots, not rounding.
    np.fill_diagonal(G, np.linspace(1 + redundant / 100, 1, len(G)))
    factor, order, rank, _ = lapack.dpstrf(G, tol=redundant)
    return order[:rank] - 1, lapack.dtrtri(np.triu(factor[:rank, :rank]))[0]


def kernel_slopes(kernels: list[Kernel], positions: Positions, weights: Array) -> Array:
    """Return the root mean square slope of the kernels' sum along each feature, up to a factor.

    Their coordinates must be multiples of one another.
    """
    K, coordinates = kernels[0].table.shape[1], kernels[0].coordinates
    widths = np.array([curve.table.shape[1] for curve in coordinates])
    gradients = np.zeros((K, len(positions), widths.sum()), np.float32)
    for kernel in kernels:
        x, centres = embed(kernel.coordinates, positions), kernel.centres
        phi, stretch = kernel_matrix(x, centre_factors(centres)), np.linalg.norm(x)
        for gradient, w in zip(gradients, kernel.table.T, strict=True):
            gradient += stretch * (phi @ (w[:, None] * centres) - (phi @ w)[:, None] * x)
    squares = np.add.reduceat(weights @ (gradients**2).sum(axis=0), np.cumsum(widths) - widths)
    slopes = np.zeros(positions.shape[1])
    slopes[[curve.feature for curve in coordinates]] = np.sqrt(squares / widths**0.5)
    return slopes

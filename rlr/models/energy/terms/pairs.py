"""Finding the strongest interactions in the curves' residuals, and the basis of a pair's term."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from rlr.models.energy import constants as const
from rlr.models.energy.functions import Positions, Surface, read
from rlr.models.energy.solver.design import Basis, interpolation
from rlr.models.energy.solver.prior import Kind
from rlr.models.energy.terms.axes import Axis
from rlr.models.energy.terms.curves import common_levels, knots
from rlr.models.gaussians import Array


@dataclass(frozen=True)
class Side:
    """One feature of a pair: its nodes' positions on a coarser grid, and a basis on that grid."""

    feature: int
    places: Array
    basis: Array

    @property
    def table(self) -> Array:
        """The basis at the feature's own nodes."""
        return read(self.basis, self.places)


def grid_side(feature: int, axis: Axis, n_ramps: int) -> Side:
    """Return ramps between a few knots, or the commonest levels, as principal components."""
    if axis.is_ordered:
        at, value = knots(axis, n_ramps), axis.fenced
        value = np.clip((value - value[1]) / (value[-2] - value[1]), 0, 1)
        # Mix values, in which a product of features is exact, with ranks, which bound a long tail.
        ranks = (axis.ranks + value) / 2
        m = len(at)
        places = np.concatenate([np.interp(ranks, ranks[at], np.arange(m)), [m, m + 1]])
        basis = np.zeros((m + 2, m))
        basis[:m, :-1] = np.tri(m, m - 1, -1) * np.sqrt(np.diff(ranks[at]))
        basis[:m] -= axis.mass[:-2] @ read(basis, places[:-2]) / axis.mass[:-2].sum()
        basis[m, -1] = 0.5
    else:
        levels = np.sort(common_levels(axis, const.PAIR_LEVELS))
        m = len(levels)
        # An unseen level joins the rare ones, if there are any, or else has no effect.
        has_rare = len(np.setdiff1d(np.flatnonzero(axis.mass[:-2]), levels)) > 0
        places = np.where((axis.mass > 0) | has_rare, m, m + 1.0)
        places[levels] = np.arange(m)
        basis = np.eye(m + 2, m)
    basis -= axis.mass @ read(basis, places)
    basis[-1] = 0
    if axis.is_ordered and axis.mass[-2] == 0:
        basis[-2] = 0
    table = read(basis, places)
    variances, directions = np.linalg.eigh(table.T @ (axis.mass[:, None] * table))
    kept = np.flatnonzero(variances > 1e-9 * variances[-1])[::-1]
    return Side(feature, places, basis @ directions[:, kept] / np.sqrt(variances.sum()))


def pair_evidence(
    sides: list[Side], positions: Positions, slopes: Array, curvatures: Array
) -> Array:
    """Return each pair's log Bayes factor, as a matrix, from the loss's derivatives, n × K.

    The products of two sides' columns are taken as orthogonal, so that three matrix products
    score every pair. Each gets the best of a few prior variances.
    """
    width = const.PAIR_DIRECTIONS
    B = np.zeros((len(positions), len(sides) * width), np.float32)
    for i, side in enumerate(sides):
        table = side.table[:, :width]
        B[:, i * width : i * width + table.shape[1]] = read(table, positions[:, side.feature])
    squares = B**2
    strengths = 4.0 ** np.arange(9)
    evidence = np.zeros((len(strengths), len(sides), len(sides)))
    for slope, curvature in zip(slopes.T, curvatures.T, strict=True):
        g = (B.T * slope.astype(np.float32)) @ B
        h = (squares.T * curvature.astype(np.float32)) @ squares
        # Under heteroscedastic noise the squared gradients, as in a sandwich estimate, are safer.
        h = np.maximum(h, (squares.T * (slope**2).astype(np.float32)) @ squares)
        for total, tau in zip(evidence, strengths / curvatures.sum(axis=0).mean(), strict=True):
            gains = tau * g**2 / (1 + tau * h) - np.log1p(tau * h)
            total += gains.reshape(len(sides), width, len(sides), width).sum(axis=(1, 3)) / 2
    return evidence.max(axis=0)


def best_pairs(evidence: Array, most: int) -> list[tuple[int, int]]:
    pairs = list(combinations(range(len(evidence)), 2))
    least = const.MULTIPLICITY * np.log(1 + len(pairs))
    strong = [pair for pair in pairs if evidence[pair] > least]
    return sorted(strong, key=lambda pair: -evidence[pair])[:most]


def pair_basis(
    first: Side, second: Side, positions: Positions, weights: Array, width: int
) -> Basis | None:
    """Return products of the sides' columns, with both main effects projected out.

    Only `width` principal components are kept. None if the main effects leave nothing.
    """
    products, sides = np.kron(first.basis, second.basis), (first, second)
    shape, places = (len(first.basis), len(second.basis)), (first.places, second.places)
    surface = Surface((first.feature, second.feature), places, shape, products)
    R = interpolation(surface, positions)
    gram = (R.T @ R.multiply(weights[:, None] / weights.sum())).toarray()
    ones = [np.ones((len(side.basis), 1)) for side in sides]
    main_effects = np.hstack(
        [np.kron(*ones), np.kron(first.basis, ones[1]), np.kron(ones[0], second.basis)]
    )
    inner = main_effects.T @ gram @ main_effects
    ridge = np.diag(np.arange(len(inner)) > 0) / weights.sum()
    products -= main_effects @ np.linalg.solve(inner + ridge, main_effects.T @ gram @ products)
    variances, directions = np.linalg.eigh(products.T @ gram @ products)
    kept = np.flatnonzero(variances > 1e-4 * variances[-1])[::-1][:width]
    if variances[-1] < 1e-4:
        return None
    transform = products @ directions[:, kept] / np.sqrt(max(variances[kept].sum(), 0.1))
    return Basis(replace(surface, table=transform), [(Kind.PAIR, len(kept))])

"""The basis of one feature's term."""

import numpy as np
from numpy.typing import NDArray

from rlr.models.energy import constants as const
from rlr.models.energy.functions import Curve
from rlr.models.energy.solver.design import Basis
from rlr.models.energy.solver.prior import Kind
from rlr.models.energy.terms.axes import Axis
from rlr.models.gaussians import Array


def curve_basis(
    feature: int, axis: Axis, n_ramps: int, n_levels: int, stands_out: bool = False
) -> Basis:
    """Return a line, ramps, waves and a missing indicator, or indicators of common levels."""
    if not axis.is_ordered:
        indicators = _indicators(axis, common_levels(axis, n_levels))
        blocks = [(Kind.STANDOUT if stands_out else Kind.LEVELS, indicators)]
    else:
        blocks = [(Kind.STANDOUT if stands_out else Kind.LINE, line(axis))]
        if n_ramps > 1:
            blocks.append((Kind.RAMPS, unit_variance(axis, axis.centred(ramps(axis, n_ramps)))))
        if n_ramps >= const.WAVES_FROM and len(axis.nodes) > 7:
            blocks.append((Kind.WAVES, unit_variance(axis, axis.centred(_waves(axis)))))
        if axis.mass[-2] > 0:
            blocks.append((Kind.MISSING, missing_indicator(axis)))
    table = np.hstack([columns for _, columns in blocks])
    widths = [(kind, columns.shape[1]) for kind, columns in blocks]
    return Basis(Curve(feature, table), widths)


def line(axis: Axis) -> Array:
    return unit_variance(axis, axis.centred(axis.fenced[:, None]))


def missing_indicator(axis: Axis) -> Array:
    return _indicators(axis, np.array([axis.size - 2]))


def knots(axis: Axis, n_ramps: int) -> NDArray[np.intp]:
    """Return the nodes that cut the ranks into at most n_ramps even parts."""
    inner = axis.ranks[1:-1]
    nearest = np.interp(np.linspace(0, 1, n_ramps + 1), inner, np.arange(len(inner)))
    return 1 + np.unique(np.floor(nearest + 0.499).astype(np.intp))


def ramps(axis: Axis, n_ramps: int) -> Array:
    """Return ramps between knots, scaled so that |w|² is ∫f′² over the ranks."""
    ranks = axis.ranks
    at = ranks[knots(axis, n_ramps)]
    widths = np.diff(at)
    return np.clip(ranks[:, None] - at[:-1], 0, widths) / np.sqrt(widths)


def _waves(axis: Axis) -> Array:
    """Return the rank and three cosines of it, scaled so that |w|² is about ∫f″².

    Ramps penalise only the slope, so a penalty weak enough for a steep curve allows a jagged one.
    """
    ranks, k = axis.ranks[:, None], np.arange(2, 5)
    return np.hstack([ranks, 0.8 * np.cos(np.pi * k * ranks) / k**2])


def common_levels(axis: Axis, most: int) -> NDArray[np.intp]:
    """Return the nodes of most weight, that of missing values included."""
    # Equal weights summed in another order differ in their last bits, which must not break ties.
    order = np.argsort(-axis.mass.round(12), kind="stable")
    return order[: min(most, np.count_nonzero(axis.mass))]


def one_hot(axis: Axis, levels: NDArray[np.intp]) -> Array:
    """Return the levels' centred indicators. A binary feature gets one column, times √2."""
    table = (np.arange(axis.size)[:, None] == levels).astype(float)
    if np.count_nonzero(axis.mass) == 2 == len(levels):
        table = np.sqrt(2) * table[:, :1]
    centred = axis.centred(table)
    rare = np.setdiff1d(np.flatnonzero(axis.mass[:-2]), levels)
    if len(rare):
        # An unseen level is a rare one, and is not like the average row.
        centred[axis.mass == 0] = centred[rare[0]]
    return centred


def _indicators(axis: Axis, levels: NDArray[np.intp]) -> Array:
    table = one_hot(axis, levels)
    return table / np.sqrt(max(axis.variance(table), const.INDICATOR_VARIANCE))


def unit_variance(axis: Axis, table: Array) -> Array:
    return table / np.sqrt(axis.variance(table))

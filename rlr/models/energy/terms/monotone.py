"""Monotone curves. A constrained feature is in no other term, so its curve decides everywhere."""

import numpy as np
from sklearn.isotonic import isotonic_regression

from rlr.models.energy.solver.design import Function
from rlr.models.energy.terms.bases.axes import Axis
from rlr.models.energy.terms.shapes import Curve
from rlr.models.gaussians import Array


def monotone_part(function: Function, signs: dict[int, int]) -> Function:
    terms = [term for term in function.terms if getattr(term[0], "feature", None) in signs]
    return Function(terms, np.zeros_like(function.intercept))


def corrections(function: Function, axes: list[Axis], signs: dict[int, int]) -> dict[int, Array]:
    """Return, by feature, the table to add to its curve to give the nearest monotone one.

    Distance is weighted by the rows at each node. The node of missing values is outside the order.
    """
    curves = {j: np.zeros((axes[j].size, 1)) for j in signs}
    for shape, table in monotone_part(function, signs).terms:
        assert isinstance(shape, Curve)
        curves[shape.feature] += table
    found = {}
    for j, curve in curves.items():
        values, weights = curve[:-2, 0], axes[j].mass[:-2] + 1e-12
        nearest = isotonic_regression(values, sample_weight=weights, increasing=signs[j] > 0)
        found[j] = np.append(nearest - values, [0, 0])[:, None]
    return found

"""Monotone curves. A constrained feature is in no other term, so its curve decides everywhere."""

import numpy as np
from sklearn.isotonic import isotonic_regression

from rlr.models.energy.functions import Curve, Term
from rlr.models.energy.terms.axes import Axis


def monotone_curves(terms: list[Term], signs: dict[int, int]) -> list[Curve]:
    return [term for term in terms if isinstance(term, Curve) and term.feature in signs]


def corrections(terms: list[Term], axes: list[Axis], signs: dict[int, int]) -> list[Curve]:
    """Return what to add to each constrained curve to give the nearest monotone one.

    Distance is weighted by the rows at each node. The node of missing values is outside the order.
    """
    totals = {j: np.zeros(axes[j].size) for j in signs}
    for curve in monotone_curves(terms, signs):
        totals[curve.feature] += curve.table[:, 0]
    found = []
    for j, total in totals.items():
        values, weights = total[:-2], axes[j].mass[:-2] + 1e-12
        nearest = isotonic_regression(values, sample_weight=weights, increasing=signs[j] > 0)
        found.append(Curve(j, np.append(nearest - values, [0, 0])[:, None]))
    return found

"""The explanation of a model: the curves and pairs of its one fit that has no kernel."""

from collections import defaultdict

import numpy as np

from rlr.models.energy.functions import Curve, Surface
from rlr.models.energy.model import Explanation
from rlr.models.energy.solver.design import spans
from rlr.models.energy.terms.axes import Axis
from rlr.models.energy.terms.search import Candidate


def explanation_of(
    explainer: Candidate, axes: list[Axis], factor: float, are_independent: bool
) -> Explanation:
    """Return the curves and pairs times the factor, with the curves' posterior deviations.

    Unless the rows are independent those would be too small, and are NaN.
    """
    solution, pairs, by_feature = explainer.solution, [], defaultdict(list)
    effects = [np.zeros((axis.size, solution.w.shape[1])) for axis in axes]
    for term in explainer.terms()[0]:
        if isinstance(term, Curve):
            effects[term.feature] += factor * term.table
        elif isinstance(term, Surface):
            pairs.append(Surface(term.features, term.places, term.shape, factor * term.table))

    variances = [np.zeros_like(effect) for effect in effects]
    for basis, span in zip(explainer.bases, spans(explainer.bases), strict=True):
        if isinstance(basis.term, Curve):
            by_feature[basis.term.feature].append((basis.term.table, np.r_[span]))
    for feature, parts in by_feature.items():
        B, columns = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
        for k, posterior in enumerate(solution.posteriors):
            variances[feature][:, k] = np.sum(B @ posterior.covariance(columns) * B, axis=1)
    for curve in explainer.levels.variances:
        variances[curve.feature] += curve.table
    spread = factor if are_independent else np.nan
    errors = [spread * np.sqrt(np.maximum(variance, 0)) for variance in variances]
    curves = [Curve(j, effect) for j, effect in enumerate(effects)]
    return Explanation(curves, errors, [axis.seen for axis in axes], pairs)

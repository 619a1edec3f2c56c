"""What a fitted estimator shows of its candidates: the explanation, and their kernels' settings."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from rlr.models.energy.full.metric import Metric
from rlr.models.energy.solver.design import spans
from rlr.models.energy.terms.bases.axes import Axis
from rlr.models.energy.terms.model import Explanation
from rlr.models.energy.terms.search import Candidate
from rlr.models.energy.terms.shapes import Curve, Kernel, Surface
from rlr.models.gaussians import Array


@dataclass(frozen=True)
class Settings:
    """A kernel's c, relative λ and centres, and each feature's variance in its coordinates."""

    c: float
    lam: float
    n_centres: int
    variances: Array


def explanation_of(explainer: Candidate, axes: list[Axis], factor: float) -> Explanation:
    """Return the curves and pairs times the factor, with the curves' posterior deviations."""
    solution = explainer.solution
    effects = [np.zeros((axis.size, solution.w.shape[1])) for axis in axes]
    variances = [np.zeros_like(effect) for effect in effects]
    pairs, by_feature = [], defaultdict(list)
    for basis, span in zip(explainer.bases, spans(explainer.bases), strict=True):
        if isinstance(basis.shape, Surface):
            pairs.append((basis.shape, factor * basis.transform @ solution.w[span]))
        elif isinstance(basis.shape, Curve):
            by_feature[basis.shape.feature].append((basis.transform, np.r_[span]))
    for feature, parts in by_feature.items():
        B, columns = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
        effects[feature] += B @ solution.w[columns]
        for k, posterior in enumerate(solution.posteriors):
            variances[feature][:, k] = np.sum(B @ posterior.covariance(columns) * B, axis=1)
    for feature, effect in explainer.levels.effects.items():
        effects[feature] += effect
        variances[feature] += explainer.levels.variances[feature]
    for feature, correction in explainer.corrections.items():
        effects[feature] += correction
    errors = [factor * np.sqrt(np.maximum(variance, 0)) for variance in variances]
    return Explanation([factor * effect for effect in effects], errors, pairs)


def settings_of(candidate: Candidate, axes: list[Axis], n_observations: float) -> Settings:
    """Describe the candidate's kernel of most prior variance, if any feature varies."""
    settings = Settings(1.0, np.inf, 0, np.zeros(len(axes)))
    for basis, span in zip(candidate.bases, spans(candidate.bases), strict=True):
        kernel = basis.shape
        if isinstance(kernel, Kernel):
            lam = 1 / (n_observations * candidate.solution.prior.variances[span].mean())
            if lam < settings.lam:
                variances = np.zeros(len(axes))
                for j, table in zip(kernel.features, kernel.tables, strict=True):
                    variances[j] = axes[j].variance(table)
                settings = Settings(kernel.c, float(lam), basis.width, variances)
    return settings


def full_settings(metric: Metric, axes: list[Axis], n_rows: int) -> Settings:
    """Describe the full kernel as exp(−(c r²/2)ᵖ), on coordinates whose total variance is 1."""
    combinations = metric.combinations
    extended = axes + combinations.axes
    variances = np.zeros(len(extended))
    for j, table in zip(metric.features, metric.tables, strict=True):
        variances[j] = extended[j].variance(table)
    # A combination's variance goes to the features that it is made of.
    parts = combinations.weights**2 / np.sum(combinations.weights**2, axis=0)
    variances, combined = np.split(variances, [len(axes)])
    variances[combinations.features] += parts @ combined
    return Settings(2 * variances.sum(), metric.noise / n_rows, n_rows, variances / variances.sum())


def feature_scales(settings: Settings, axes: list[Axis]) -> Array:
    """Return the multipliers that give the features their variances in the kernel.

    A category's applies to its levels' indicators.
    """
    scales = np.sqrt(settings.variances)
    for j in np.flatnonzero(scales):
        axis = axes[j]
        if axis.is_category or len(axis.nodes) == 1:
            scales[j] /= np.sqrt(axis.mass @ (1 - axis.mass))
        else:
            unit = np.ptp(axis.nodes)
            spread = np.sqrt(axis.variance(axis.centred(axis.nodes[:, None] / unit)))
            scales[j] /= unit * spread
    return scales

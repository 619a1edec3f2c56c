"""Scores in a form that can be set side by side across datasets, whatever their units."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rlr.core.metrics import Metric
from rlr.core.prediction import Array
from rlr.stats.ranks import TIE_DIGITS


def magnitude(values: ArrayLike) -> float:
    """Return the typical size of some scores. One diverged model does not move it."""
    sizes = np.abs(np.asarray(values, dtype=float))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.median(sizes)) if len(sizes) else 1.0


def unit(values: ArrayLike, metric: Metric) -> float:
    """Return what to divide one dataset's scores by, before asking whether they tie."""
    return magnitude(values) if metric.in_target_units else 1.0


def merits(scores: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Return a datasets × models table in which higher is better and no row has a unit."""
    return metric.sign * scores.div([unit(row, metric) for row in scores.to_numpy()], axis=0)


def best_first(scores: pd.Series, metric: Metric) -> list[str]:
    """Order the models by their scores on one dataset. Of two that tie, the first stays first."""
    values, models = scores.to_numpy(float), list(scores.index)
    merit = (metric.sign * values / unit(values, metric)).round(TIE_DIGITS)
    return [models[at] for at in np.argsort(-merit, kind="stable")]


def relative_difference(a: ArrayLike, b: ArrayLike) -> Array:
    """Return a − b as a share of the larger of the two."""
    larger = np.maximum(np.abs(a), np.abs(b))
    return np.subtract(a, b) / np.where(larger > 0, larger, 1)


def shortfalls(scores: pd.DataFrame, best: pd.Series) -> pd.DataFrame:
    """Return each score's relative distance from its row's `best`.

    For errors that is 1 − best/error, the improvability.
    """
    shares = relative_difference(scores.to_numpy(float), best.to_numpy(float)[:, None])
    return pd.DataFrame(np.abs(shares), scores.index, scores.columns)


def best_scores(scores: pd.DataFrame, metric: Metric) -> pd.Series:
    return metric.sign * (metric.sign * scores).max(axis=1)


def perfect_score(scores: pd.DataFrame, metric: Metric) -> float | None:
    """Return the score of a model that makes no error, where the metric and its values tell."""
    values = scores.to_numpy(float)
    if metric.lower_is_better:
        return None if (values < 0).any() else 0
    if metric.in_target_units or metric.formula.startswith("neg_"):
        return None if (values > 0).any() else 0
    return None if (values > 1 + 1e-9).any() else 1


def errors_of(scores: pd.DataFrame, perfect: float | None) -> pd.DataFrame:
    """Return each score's distance from a perfect one, or NaN if none is known."""
    return (scores - (np.nan if perfect is None else perfect)).abs()

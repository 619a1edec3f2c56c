"""Scores of candidates to the one that each metric reports."""

from collections.abc import Sequence

import numpy as np

from rlr.core.metrics import Metric
from rlr.evaluation.scoring import Array


def select(scores: Array, metrics: Sequence[Metric], select_by: str | None) -> list[int | None]:
    """Return a candidate for each metric, from scores of shape candidates × metrics.

    A tie goes to the first. The choice is None where no candidate has a score.
    """
    if len(scores) == 1:
        return [0] * len(metrics)
    best = {
        metric.name: None if np.isnan(column).all() else int(np.nanargmax(metric.sign * column))
        for metric, column in zip(metrics, scores.T, strict=True)
    }
    return [best[select_by or metric.name] for metric in metrics]


def mean_over_folds(scores: Sequence[Array]) -> Array:
    """Average candidates × metrics arrays; a missing fold makes the mean missing."""
    return np.stack(scores, axis=-1).mean(axis=-1)

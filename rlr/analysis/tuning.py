"""What the grid points' scores say about the tuning."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rlr.analysis.ranks import TIE, zero_ties
from rlr.core.metrics import Metric
from rlr.results.run import Run


@dataclass(frozen=True)
class Edge:
    """A parameter that did best at one end of its grid."""

    model: str
    parameter: str
    value: float
    is_lowest: bool
    datasets: tuple[str, ...]


def grid_scores(results: Run, metric: Metric, column: str) -> pd.Series:
    """Return each grid point's mean over the folds, indexed by model, dataset and params."""
    rows = results.candidates[results.candidates["metric"] == metric.name]
    return rows.groupby(["model", "dataset", "params"], sort=False)[column].mean(skipna=False)


def surfaces(results: Run, metric: Metric) -> dict[str, dict[str, list[tuple[Any, float]]]]:
    """Return, by model and dataset, each grid point with the mean score that it was chosen by."""
    scores = grid_scores(
        results, metric, "inner_score" if results.manifest.nested else "test_score"
    )
    found: dict[str, dict[str, list[tuple[Any, float]]]] = {}
    for (model, dataset, params), value in scores.dropna().items():
        found.setdefault(model, {}).setdefault(dataset, []).append((json.loads(params), value))
    return found


def edges(results: Run, metric: Metric) -> Iterator[Edge]:
    """Find where an end of a numeric axis beats every other value on it, not merely ties."""
    for model, by_dataset in surfaces(results, metric).items():
        for name, axis in results.manifest.models[model].grid.items():
            if len(axis) < 3 or not all(type(value) in (int, float) for value in axis):
                continue
            # No grid can go below a strength of zero.
            for end in [value for value in (min(axis), max(axis)) if value != 0]:
                datasets = tuple(
                    dataset
                    for dataset, points in by_dataset.items()
                    if _wins_outright(points, name, end, metric.sign)
                )
                if datasets:
                    yield Edge(model, name, end, end == min(axis), datasets)


def _wins_outright(points: list[tuple[Any, float]], name: str, value: float, sign: int) -> bool:
    at = [sign * score for point, score in points if point[name] == value]
    others = [sign * score for point, score in points if point[name] != value]
    return bool(at and others) and max(at) > max(others) + TIE


def optimism(results: Run, metric: Metric) -> pd.DataFrame:
    """Return what the best grid point on the test folds gains over nested tuning.

    The table is datasets × models, and a gain is positive for a loss too.
    """
    nested = results.scores(metric.name)
    merit = metric.sign * grid_scores(results, metric, "test_score")
    picked = merit.groupby(["dataset", "model"]).max().unstack().reindex_like(nested)
    return zero_ties(picked - metric.sign * nested)


def chosen_parameters(results: Run) -> pd.DataFrame:
    """Count the folds that chose each grid point, by metric, dataset and model."""
    tuned = results.folds[~results.folds["params"].isin(["", "{}"])]
    counts = tuned.groupby(["metric", "dataset", "model", "params"], sort=False).size()
    return counts.reset_index(name="folds")

"""What the candidates' scores say about the tuning."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rlr.analysis.ranks import TIE
from rlr.analysis.units import unit
from rlr.core.metrics import Metric
from rlr.results.manifest import Manifest, ModelRecord
from rlr.results.run import Run

# A dataset's candidates: the parameters of each, with the mean score that it was chosen by.
Surface = list[tuple[dict[str, Any], float]]


@dataclass(frozen=True)
class Edge:
    """A parameter that did best at one end of its grid."""

    model: str
    parameter: str
    value: float
    is_lowest: bool
    datasets: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Tuning:
    """The searches for one metric, on the datasets that were tuned by it."""

    metric: Metric
    datasets: tuple[str, ...]
    # By learner and dataset, for those with a grid.
    surfaces: dict[str, dict[str, Surface]]
    edges: tuple[Edge, ...]


def learners(manifest: Manifest) -> dict[str, ModelRecord]:
    """Return a record for each learner: that of its regime with the most candidates."""
    found: dict[str, ModelRecord] = {}
    for record in manifest.models.values():
        if record.learner not in found or record.candidates > found[record.learner].candidates:
            found[record.learner] = record
    return found


def split_counts(run: Run) -> pd.Series:
    """Return each dataset's number of outer splits."""
    return run.folds.drop_duplicates(["dataset", "repeat", "fold"])["dataset"].value_counts()


def tunings(run: Run) -> Iterator[Tuning]:
    manifest = run.manifest
    records = learners(manifest)
    for metric in manifest.tuning_metrics:
        scored = set(run.folds.loc[run.folds["metric"] == metric.name, "dataset"])
        datasets = tuple(
            name
            for name, record in manifest.datasets.items()
            if record.tuned_by in (None, metric.name) and name in scored
        )
        if not datasets:
            continue
        surfaces: dict[str, dict[str, Surface]] = {}
        scores = _candidate_scores(run, metric, "inner_score" if manifest.nested else "test_score")
        for (model, dataset, params), value in scores.items():
            if dataset in datasets and records[model].search == "grid":
                points = surfaces.setdefault(model, {}).setdefault(dataset, [])
                points.append((json.loads(params), value))
        edges = [
            edge
            for model, by_dataset in surfaces.items()
            for edge in _edges(model, records[model], by_dataset, metric)
        ]
        yield Tuning(metric, datasets, surfaces, tuple(edges))


def _candidate_scores(run: Run, metric: Metric, column: str) -> pd.Series:
    """Return the mean of each candidate that every fold scored, by learner, dataset and params."""
    rows = run.candidates[run.candidates["metric"] == metric.name]
    found = rows.groupby(["model", "dataset", "params"], sort=False)[column].agg(["mean", "count"])
    needed = split_counts(run).reindex(found.index.get_level_values("dataset")).to_numpy()
    return found["mean"][found["count"].to_numpy() >= needed]


def _edges(
    model: str, record: ModelRecord, by_dataset: dict[str, Surface], metric: Metric
) -> Iterator[Edge]:
    """Find where an end of a numeric axis beats every other value on it, not merely ties."""
    for name, axis in record.grid.items():
        if len(axis) < 3 or not all(type(value) in (int, float) for value in axis):
            continue
        # No grid can go below a strength of zero.
        for end in [value for value in (min(axis), max(axis)) if value != 0]:
            datasets = tuple(
                dataset
                for dataset, points in by_dataset.items()
                if _wins_outright(points, name, end, metric)
            )
            if datasets:
                yield Edge(model, name, end, end == min(axis), datasets)


def _wins_outright(points: Surface, name: str, value: float, metric: Metric) -> bool:
    at = [metric.sign * score for point, score in points if point.get(name) == value]
    others = [metric.sign * score for point, score in points if point.get(name) != value]
    return bool(at and others) and max(at) > max(others) + TIE * unit(at, metric)


def optimism(run: Run, metric: Metric, nested: pd.DataFrame) -> pd.DataFrame:
    """Return what the best candidate on the test folds gains over the `nested` scores.

    The table is datasets × models, and a gain is positive for a loss too.
    """
    merit = metric.sign * _candidate_scores(run, metric, "test_score")
    best = merit.groupby(["dataset", "model"]).max().to_dict()
    records = [run.manifest.models[model] for model in nested.columns]
    searched = [r.learner if r.regime in (None, "tuned") else None for r in records]
    picked = [[best.get((dataset, learner)) for learner in searched] for dataset in nested.index]
    gains = pd.DataFrame(picked, nested.index, nested.columns, dtype=float) - metric.sign * nested
    ties = gains.abs().le([TIE * unit(row, metric) for row in nested.to_numpy()], axis=0)
    return gains.mask(ties, 0.0)


def chosen_parameters(run: Run) -> pd.DataFrame:
    """Count the folds that chose each candidate, by metric, dataset and model."""
    models, params = run.manifest.models, run.folds["params"]
    # A search's first candidate sets nothing, and is a choice like any other.
    searched = [name for name, m in models.items() if m.candidates > 1 and m.regime != "default"]
    tuned = run.folds[(params != "") & ((params != "{}") | run.folds["model"].isin(searched))]
    counts = tuned.groupby(["metric", "dataset", "model", "params"], sort=False).size()
    return counts.reset_index(name="folds")

"""What the candidates' scores show: where a grid's edge wins, and what each trial adds."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rlr.core.metrics import Metric
from rlr.core.prediction import Array
from rlr.messages.wording import listed
from rlr.render.numbers import setting
from rlr.stats.ranks import TIE
from rlr.stats.units import unit
from rlr.topics.shared.findings import Findings


def is_numeric(axis: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in axis)


def candidate_scores(findings: Findings, metric: Metric, column: str) -> pd.Series:
    """Return the mean of each candidate that every fold scored, by learner, dataset and params."""
    rows = findings.run.candidates[findings.run.candidates["metric"] == metric.name]
    found = rows.groupby(["model", "dataset", "params"], sort=False)[column].agg(["mean", "count"])
    needed = findings.split_counts.reindex(found.index.get_level_values("dataset")).to_numpy()
    return found["mean"][found["count"].to_numpy() >= needed]


def winning_edges(findings: Findings, metric: Metric) -> Iterator[tuple[str, str]]:
    """Yield a learner and a sentence for each end of an axis that is best by this metric."""
    column = "inner_score" if findings.manifest.nested else "test_score"
    merits = metric.sign * candidate_scores(findings, metric, column)
    by_search: dict[tuple[str, str], dict[str, float]] = {}
    for (learner, dataset, point), merit in merits.items():
        by_search.setdefault((learner, dataset), {})[point] = merit
    won: dict[tuple[str, str], list[str]] = {}
    for (learner, dataset), points in by_search.items():
        record = findings.learners[learner]
        if dataset in findings.tuned_datasets[metric] and record.search == "grid":
            least = max(points.values()) - TIE * unit([*points.values()], metric)
            best = [point for point, merit in points.items() if merit >= least]
            for edge in _edges(record.grid, best, list(points)):
                won.setdefault((learner, edge), []).append(dataset)
    for (learner, edge), datasets in won.items():
        yield learner, f"On {metric.label}, {learner} does best at {edge}, on {listed(datasets)}."


def _edges(grid: dict[str, list[Any]], best: list[str], every: list[str]) -> Iterator[str]:
    """Name each end of a numeric axis that beats every other value on it, not merely ties."""
    for name, axis in grid.items():
        if len(axis) > 2 and is_numeric(axis):
            for side, end in (("lowest", min(axis)), ("highest", max(axis))):
                wins = all(json.loads(point).get(name) == end for point in best)
                # No grid can go below a strength of zero.
                if wins and end and any(json.loads(point).get(name) != end for point in every):
                    yield f"the grid's {side} {name}, {setting(end)}"


def trial_curves(findings: Findings) -> Iterator[tuple[object, ...]]:
    """Yield the mean scores of the candidate that a search would pick after each trial.

    The pick goes by inner scores. A search that ended early keeps its last pick.
    """
    searched = [name for name, record in findings.learners.items() if record.space]
    rows = findings.run.candidates[findings.run.candidates["model"].isin(searched)]
    by_search = findings.chosen(rows).groupby(["dataset", "model", "metric"], sort=False)
    for (dataset, model, metric), tried in by_search:
        tasks = tried.groupby(["repeat", "fold"]).ngroup().to_numpy()
        if tasks.max() + 1 < findings.split_counts[dataset]:
            continue
        scores = np.full((tasks.max() + 1, tried["candidate"].max() + 1, 2), np.nan)
        scores[tasks, tried["candidate"].to_numpy()] = tried[["inner_score", "test_score"]]
        picks = [task[_best_so_far(findings.metrics[metric].sign * task[:, 0])] for task in scores]
        for trials, means in enumerate(np.mean(picks, axis=0), 1):
            yield dataset, model, metric, trials, *means


def _best_so_far(merit: Array) -> np.ndarray:
    """Return the position of the highest value up to each position. A tie goes to the first."""
    record = np.maximum.accumulate(np.where(np.isnan(merit), -np.inf, merit))
    return np.searchsorted(record, record)

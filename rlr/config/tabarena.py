"""`baselines: tabarena`: the study that TabArena's published errors belong to."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from rlr.config.problems import Problem
from rlr.core.metrics import Metric
from rlr.core.spec import CrossValidation, Spec
from rlr.data.sources.tabarena import published_errors, tasks
from rlr.results.published import PublishedScores
from rlr.results.schema import IMPUTED

NAME = "TabArena"
_METRICS = {"binary": "auc", "multiclass": "log_loss", "regression": "rmse"}
_NOTE = (
    'Most of them are bags of eight models. "Tuned" means 200 settings, but 25 for iLTM and '
    "TabSTAR and 5 for Perpetual (PB)."
)
# What a study takes from TabArena unless it says otherwise.
SETTINGS = {
    "datasets": ["all"],
    "metrics": list(_METRICS.values()),
    "select_by": _METRICS,
    "rank_by": _METRICS,
    "cv": {"inner_folds": 8},
    "anchor": "RF (default)",
}


def scores() -> PublishedScores:
    """The methods named "[Rerun]" repeat others, so no leaderboard has them."""
    errors = published_errors()
    errors = errors[~errors["method"].str.contains("[Rerun]", regex=False)]
    metric, error = errors["problem_type"].map(_METRICS), errors["metric_error"]
    rows = {
        "dataset": errors["dataset"],
        "model": errors["method"],
        "repeat": 0,
        "fold": errors["fold"],
        "metric": metric,
        "value": error.where(metric != "auc", 1 - error),
        "reason": errors["imputed"].map({True: IMPUTED, False: ""}),
        "fit_seconds": errors["time_train_s"],
        "predict_seconds": errors["time_infer_s"],
    }
    return PublishedScores(NAME, pd.DataFrame(rows), _NOTE)


def with_datasets(entries: Any, folder: str | None) -> Any:
    """Let a bare name or a task's id stand for that table of TabArena's, on its first split."""
    by_task = {task["task"]: name for name, task in tasks().items()}

    def entry_for(entry: Any) -> Any:
        entry = {"tabarena": entry} if isinstance(entry, str) else entry
        if not isinstance(entry, dict):
            return entry
        if isinstance(task := entry.get("openml_task"), int) and task in by_task:
            entry = {k: v for k, v in entry.items() if k != "openml_task"}
            entry["tabarena"] = by_task[task]
        return {"splits": 1, "folder": folder} | entry if "tabarena" in entry else entry

    return list(map(entry_for, entries)) if isinstance(entries, list | tuple) else entries


def departures(spec: Spec, metrics: list[Metric], rank_by: dict[str, Metric]) -> Iterator[Problem]:
    """Find the datasets, splits and metrics that the published errors say nothing of."""
    split = "TabArena's errors are published for its first split only. Remove this."
    for at, dataset in enumerate(spec.datasets):
        if dataset.tabarena is None:
            message = "this is not one of TabArena's tables. List those by name, or remove the key."
            yield Problem(("datasets", at), message)
        elif dataset.splits != 1:
            yield Problem(("datasets", at, "splits"), split)
    for key in ("folds", "repeats", "outer"):
        if getattr(spec.cv, key) != CrossValidation.model_fields[key].default:
            yield Problem(("cv", key), split)
    if spec.protocol == "paper":
        yield Problem(("protocol",), "TabArena never picks on test rows. Use protocol: nested.")
    measured = (
        "TabArena has auc for two classes, log_loss for more, and rmse for regression. Remove this."
    )
    for at, metric in enumerate(metrics):
        if metric.formula not in _METRICS.values():
            yield Problem(("metrics", at), measured)
    if {kind: metric.formula for kind, metric in rank_by.items()} != _METRICS:
        yield Problem(("rank_by",), measured)

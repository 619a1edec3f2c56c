"""A run's diagnostics as tables, gathered in one pass over the held-out predictions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rlr.analysis.diagnostics.answers import Answers, groups_by_row
from rlr.analysis.diagnostics.bootstrap import runnable
from rlr.analysis.diagnostics.calibration import (
    calibration_bins,
    net_benefits,
    slope_and_intercept,
)
from rlr.analysis.diagnostics.errors import RECALLS, confusion, precision_recall, rates
from rlr.analysis.diagnostics.intervals import Interval
from rlr.analysis.diagnostics.reliance import reliance_tables, thresholds
from rlr.analysis.diagnostics.residuals import residual_bins, residual_points, residual_summary
from rlr.analysis.diagnostics.subgroups import partitions, subgroup_scores
from rlr.analysis.ranks import TIE_DIGITS
from rlr.analysis.tuning import split_counts
from rlr.analysis.units import unit
from rlr.results.run import Run


@dataclass(frozen=True, eq=False)
class Diagnostics:
    # By name. Each begins with the columns dataset and model, and none is empty.
    tables: Mapping[str, pd.DataFrame]
    # For each dataset, the models that predicted every fold, best first.
    models: Mapping[str, list[str]]

    def of(self, name: str, dataset: str, model: str | None = None) -> pd.DataFrame:
        table = self.tables.get(name, pd.DataFrame(columns=["dataset", "model"]))
        is_own = table["dataset"] == dataset
        return table[is_own if model is None else is_own & (table["model"] == model)]


def diagnose(run: Run) -> Diagnostics:
    """Without `diagnose` in the config, give only what a dataset or a model asked for."""
    is_full = bool(run.manifest.config.get("diagnose"))
    tables = {"thresholds": thresholds(run)}
    models: dict[str, list[str]] = {}
    if is_full or any(record.subgroups for record in run.manifest.datasets.values()):
        errors, models = _error_tables(run, is_full)
        tables |= errors | reliance_tables(run)
    return Diagnostics({name: table for name, table in tables.items() if not table.empty}, models)


def _error_tables(run: Run, is_full: bool) -> tuple[dict[str, pd.DataFrame], dict[str, list[str]]]:
    manifest, folds = run.manifest, split_counts(run)
    alpha, seed = manifest.config["alpha"], manifest.config["cv"]["seed"]
    metrics = {metric.name: metric for metric in manifest.tuning_metrics}
    ranked = {name: _best_first(run, name) for name in manifest.datasets}
    groups = {name: groups_by_row(run, name) for name in manifest.datasets}
    split_by = {name: partitions(own) for name, own in run.subgroups.groupby("dataset")}
    parts: dict[str, list[pd.DataFrame]] = {}
    seen = set()
    for dataset, model, predictions in run.held_out():
        record = manifest.datasets[dataset]
        rows = predictions[predictions["metric"] == (record.tuned_by or record.rank_by)]
        if model not in ranked[dataset] or rows.empty or not (is_full or record.subgroups):
            continue
        answers = Answers.of(rows, list(record.classes), groups[dataset])
        if answers.split.max() + 1 < folds[dataset] or not answers.weight.any():
            continue
        seen.add((dataset, model))
        found = list(model_tables(answers, alpha)) if is_full else []
        for partition in split_by.get(dataset, ()):
            metric = runnable(metrics[record.rank_by])
            own_seed = seed if model == ranked[dataset][0] else None
            scores = pd.DataFrame(subgroup_scores(answers, partition, metric, alpha, own_seed))
            scores.insert(3, "metric", record.rank_by)
            found.append(("subgroups", scores))
        for name, table in found:
            table.insert(0, "model", model)
            table.insert(0, "dataset", dataset)
            parts.setdefault(name, []).append(table)
    models = {name: [m for m in own if (name, m) in seen] for name, own in ranked.items()}
    tables = {name: pd.concat(own, ignore_index=True) for name, own in parts.items()}
    return tables, {name: own for name, own in models.items() if own}


def _best_first(run: Run, dataset: str) -> list[str]:
    name = run.manifest.datasets[dataset].rank_by
    metric = next(metric for metric in run.manifest.tuning_metrics if metric.name == name)
    scores = run.scores(name).loc[dataset].dropna()
    merit = (metric.sign * scores / unit(scores, metric)).round(TIE_DIGITS)
    return list((-merit).sort_values(kind="stable").index)


def model_tables(answers: Answers, alpha: float) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield one model's rows of each table."""
    if not answers.classes:
        yield "residuals", pd.DataFrame([residual_summary(answers, alpha)])
        yield "residual_bins", pd.DataFrame(residual_bins(answers, alpha))
        yield "residual_points", pd.DataFrame(residual_points(answers))
        return
    yield "confusion", pd.DataFrame(confusion(answers))
    rows: dict[str, list[dict[str, Any]]] = {"errors": [], "calibration": []}
    for column, (position, label) in enumerate(answers.judged):
        true, own = answers.y == position, {"class": label}
        area, slope, intercept = np.nan, Interval(), Interval()
        if answers.scores is not None and (
            curve := precision_recall(answers, true, answers.scores[:, column])
        ):
            area = curve[0]
            yield "precision_recall", pd.DataFrame(own | {"recall": RECALLS, "precision": curve[1]})
        if answers.probabilities is not None:
            p = np.ascontiguousarray(answers.probabilities[:, column])
            slope, intercept = slope_and_intercept(answers, true, p, alpha)
            rows["calibration"] += [own | one for one in calibration_bins(answers, true, p, alpha)]
            yield "decision_curve", pd.DataFrame(own | net_benefits(answers, true, p))
        rows["errors"].append(
            own
            | rates(answers, position, alpha)
            | {"average_precision": area}
            | slope.named("slope")
            | intercept.named("intercept")
        )
    yield from ((name, pd.DataFrame(own)) for name, own in rows.items() if own)

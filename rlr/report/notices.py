"""What went wrong in a run, in full: failures, gaps and warnings."""

import json
from collections import Counter
from collections.abc import Iterator

from rlr.results.manifest import DatasetRecord
from rlr.results.run import Run
from rlr.wording import counted, listed

_MOST_WARNINGS = 15


def failures(run: Run) -> Iterator[str]:
    """Describe failed tasks and grid points, the same cause once."""
    for (model, error), rows in run.failures.groupby(["model", "error"], sort=False):
        where = listed(rows["dataset"].unique())
        yield f"{model} failed in {counted(len(rows), 'task')}, on {where}: {error}"
    failed = run.candidates[run.candidates["error"] != ""]
    for model, rows in failed.groupby("model", sort=False):
        first = rows.iloc[0]
        yield (
            f"{model} was tuned without {counted(rows['params'].nunique(), 'grid point')} that "
            f"failed, on {listed(rows['dataset'].unique())}. The first, {first['params']}: "
            f"{first['error']}"
        )


def gaps(run: Run) -> Iterator[str]:
    """Describe the metrics that are missing although their task ended well."""
    manifest = run.manifest
    leading = {record.rank_by for record in manifest.datasets.values()}
    shown = [*manifest.metrics, *(m for m in manifest.tuning_metrics if m.name in leading)]
    labels = {metric.name: metric.label for metric in shown}
    missing = run.folds[run.folds["value"].isna()]
    missing = missing[~missing["reason"].isin(run.failures["error"])]
    missing = missing[missing["metric"].isin(labels)]
    for (model, reason), rows in missing.groupby(["model", "reason"], sort=False):
        metrics = listed((labels[name] for name in rows["metric"].unique()), conjunction="or")
        yield f"{model} has no {metrics} on {listed(rows['dataset'].unique())}: {reason}."


def fit_warnings(run: Run) -> Iterator[str]:
    counts: Counter[tuple[str, str]] = Counter()
    for model, warned in zip(run.tasks["model"], run.tasks["warnings"], strict=True):
        counts.update({(model, message): n for message, n in json.loads(warned or "{}").items()})
    for (model, message), n in sorted(counts.items(), key=lambda i: (-i[1], i[0]))[:_MOST_WARNINGS]:
        yield f"{model}, {counted(n, 'time')}: {message}"
    if len(counts) > _MOST_WARNINGS:
        yield f"tasks.csv has {counted(len(counts) - _MOST_WARNINGS, 'rarer warning')}."


def about_dataset(record: DatasetRecord) -> list[str]:
    unlabelled = record.unlabelled_rows
    missing = "target" if record.kind == "regression" else "label"
    left_out = [f"Left out {counted(unlabelled, 'row')} with no {missing}."] if unlabelled else []
    return [*left_out, *record.notes, *record.warnings]

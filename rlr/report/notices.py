"""What a reader must know before trusting the tables: failures, gaps and warnings."""

import json
from collections import Counter
from collections.abc import Iterator

from rlr.analysis.findings import Findings
from rlr.report.wording import setting
from rlr.results.manifest import DatasetRecord
from rlr.results.run import Run
from rlr.wording import counted, listed

_MOST_WARNINGS = 15

PAPER_PROTOCOL = (
    "This study follows the RLR paper's protocol. It standardises all rows before splitting and "
    "picks each model's parameters on the test folds, so its figures are optimistic, the more so "
    "for a larger grid, and its tests are only descriptive."
)
HARD_LABEL_AUC = (
    'The paper\'s "AUC", here the hard-label AUC, is computed from predicted labels, which makes '
    "it balanced accuracy. The true one is the AUC from scores."
)


def failures(results: Run) -> Iterator[str]:
    """Describe failed tasks and grid points, the same cause once."""
    for (model, error), rows in results.failures.groupby(["model", "error"], sort=False):
        where = listed(rows["dataset"].unique())
        yield f"{model} failed in {counted(len(rows), 'task')}, on {where}: {error}"
    failed = results.candidates[results.candidates["error"] != ""]
    for model, rows in failed.groupby("model", sort=False):
        first = rows.iloc[0]
        yield (
            f"{model} was tuned without {counted(rows['params'].nunique(), 'grid point')} that "
            f"failed, on {listed(rows['dataset'].unique())}. The first, {first['params']}: "
            f"{first['error']}"
        )


def gaps(findings: Findings) -> Iterator[str]:
    """Describe the metrics that are missing although their task ended well."""
    results = findings.results
    missing = results.folds[results.folds["value"].isna()]
    missing = missing[~missing["reason"].isin(results.failures["error"])]
    missing = missing[missing["metric"].isin(findings.comparisons)]
    for (model, reason), rows in missing.groupby(["model", "reason"], sort=False):
        labels = [findings.comparisons[name].metric.label for name in rows["metric"].unique()]
        where = listed(rows["dataset"].unique())
        yield f"{model} has no {' or '.join(labels)} on {where}: {reason}."


def grid_edges(findings: Findings) -> Iterator[str]:
    for edge in findings.edges:
        yield (
            f"{edge.model} does best at the grid's {'lowest' if edge.is_lowest else 'highest'} "
            f"{edge.parameter}, {setting(edge.value)}, on {listed(edge.datasets)}."
        )


def fit_warnings(results: Run) -> Iterator[str]:
    counts: Counter[tuple[str, str]] = Counter()
    for model, warned in zip(results.tasks["model"], results.tasks["warnings"], strict=True):
        counts.update({(model, message): n for message, n in json.loads(warned).items()})
    for (model, message), n in counts.most_common(_MOST_WARNINGS):
        yield f"{model}, {counted(n, 'time')}: {message}"
    if len(counts) > _MOST_WARNINGS:
        yield f"{len(counts) - _MOST_WARNINGS} rarer warnings are in tasks.csv."


def about_dataset(record: DatasetRecord) -> list[str]:
    unlabelled = record.unlabelled_rows
    left_out = [f"Left out {counted(unlabelled, 'row')} with no label."] if unlabelled else []
    return [*left_out, *record.notes, *record.warnings]

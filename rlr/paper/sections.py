"""The RLR paper's summary tables, and our figures beside printed ones."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from rlr.analysis.findings import Findings
from rlr.core.metrics import Metric
from rlr.paper.grades import GRADES, grade
from rlr.report.comparison_sections import score_rows
from rlr.report.document import Block, Bold, Heading, Table
from rlr.report.wording import MISSING, number, score, title
from rlr.wording import listed


def distances_and_grades(findings: Findings) -> Iterator[Block]:
    if not findings.distances:
        return
    yield Heading("Distances and grades")
    if "accuracy" in findings.distances:
        yield _distance_table(findings, "accuracy", "Mean")
    if findings.grades is None:
        return
    comparison = findings.comparisons["auc"]
    metric, models = comparison.metric, list(findings.grades.columns)
    scale = ", ".join(f"{letter} from {least}" for letter, least in GRADES.items() if least > 0)
    yield Table(
        "auc_graded",
        f"{title(metric)} with its grade: {scale}, else F. Each row's best is in bold.",
        ["Dataset", *models],
        score_rows(
            comparison.scores[models],
            lambda auc: MISSING if pd.isna(auc) else f"{score(auc, metric)} ({grade(auc)})",
            sign=1,
        ),
    )
    yield _distance_table(findings, "auc", "Sum")
    counts = findings.grades.astype(float).rename(index={"weighted": "Weighted total"})
    whole = partial(number, decimals=0)
    yield Table(
        "grades",
        f"Datasets by grade of {metric.label}. The total weighs A to F as 1 to 5; lower is better.",
        ["Grade", *models],
        score_rows(counts[:-1], whole),
        score_rows(counts[-1:], whole, sign=-1),
    )


def _distance_table(findings: Findings, name: str, summary: str) -> Table:
    distances, metric = findings.distances[name], findings.comparisons[name].metric
    total = distances.agg(summary.lower(), skipna=False).to_frame(summary).T
    show = partial(score, metric=metric)
    return Table(
        f"{name}_distance",
        f"Distance to the best {metric.label} among {listed(distances.columns)}"
        f"{', in points' * metric.in_percent}; lower is better.",
        ["Dataset", *distances.columns],
        score_rows(distances, show),
        score_rows(total, show, sign=-1),
    )


def published_summary(findings: Findings) -> Iterator[str]:
    printed = findings.published.dropna(subset="printed")
    clauses = []
    for name, rows in printed.groupby("metric", sort=False):
        counts = [
            f"{(own['verdict'] == 'matches').sum()} of {len(own)} for {model}"
            for model, own in rows.groupby("model", sort=False)
        ]
        clauses.append(f"on {findings.comparisons[name].metric.label}, {listed(counts)}")
    if clauses:
        yield f"Figures that match the printed ones: {'; '.join(clauses)}."


def published_section(findings: Findings) -> Iterator[Block]:
    if findings.published.empty:
        return
    yield Heading("Beside the printed figures")
    for name, rows in findings.published.groupby("metric", sort=False):
        metric = findings.comparisons[name].metric
        figures = [f for f in findings.results.manifest.published if f.metric == name]
        decimals = figures[0].decimals + 2 * (figures[0].percent - metric.in_percent)
        models = list(rows["model"].unique())
        yield Table(
            f"published_{name}",
            f"{title(metric)}: ours / printed, and whether ours matches, is higher or is lower. "
            "A match, in bold, is within one unit of the last printed digit.",
            ["Dataset", *models],
            [
                [dataset, *(_beside(row, metric, max(0, decimals)) for _, row in own.iterrows())]
                for dataset, own in rows.groupby("dataset", sort=False)
            ],
            text_columns=1 + len(models),
        )


def _beside(row: pd.Series, metric: Metric, decimals: int) -> str:
    printed = number(row["printed"] * (100 if metric.in_percent else 1), decimals)
    text = f"{score(row['ours'], metric)} / {printed} {row['verdict']}"
    return Bold(text) if row["verdict"] == "matches" else text

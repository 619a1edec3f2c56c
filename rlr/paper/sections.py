"""The RLR paper's summary tables, and our figures beside printed ones."""

from collections.abc import Iterator, Mapping
from functools import partial

import pandas as pd

from rlr.analysis.findings import Findings
from rlr.core.metrics import Metric
from rlr.paper.grades import GRADES, distances, grade, grade_counts
from rlr.report.document import Bold, Table
from rlr.report.sections.scores import score_rows
from rlr.report.wording import MISSING, Digits, digits, number, title
from rlr.wording import listed

_MOST_NAMED = 6


def distances_and_grades(findings: Findings, scores: Mapping[str, pd.DataFrame]) -> Iterator[Table]:
    """Yield the paper's last four tables, in its order, from the contenders' scores by metric."""
    if "accuracy" in scores:
        yield _distance_table(scores["accuracy"], findings.metrics["accuracy"], "Mean")
    if "auc" not in scores:
        return
    auc, metric = scores["auc"], findings.metrics["auc"]
    scale = ", ".join(f"{letter} from {least}" for letter, least in GRADES.items() if least > 0)
    yield Table(
        "auc_graded",
        f"{title(metric)} with its grade, before rounding: {scale}, else F. Each row's best is in "
        "bold.",
        ["Dataset", *auc.columns],
        score_rows(auc, lambda x: MISSING if pd.isna(x) else f"{x:.3f} ({grade(x)})", sign=1),
    )
    yield _distance_table(auc, metric, "Sum")
    counts = grade_counts(auc).astype(float).rename(index={"weighted": "Weighted total"})
    whole = partial(number, decimals=0)
    yield Table(
        "grades",
        f"Datasets by grade of {metric.label}. The total weighs A to F as 1 to 5; lower is better.",
        ["Grade", *auc.columns],
        score_rows(counts[:-1], whole),
        score_rows(counts[-1:], whole, sign=-1),
    )


def _distance_table(scores: pd.DataFrame, metric: Metric, summary: str) -> Table:
    found, show = distances(scores), digits(metric, scores)
    total = found.agg(summary.lower(), skipna=False).to_frame(summary).T
    return Table(
        f"{metric.name}_distance",
        f"Distance to the best {metric.label} among {listed(found.columns)}"
        f"{', in points' * metric.in_percent}; lower is better.",
        ["Dataset", *found.columns],
        score_rows(found, show),
        score_rows(total, show, sign=-1),
    )


def _matches(published: pd.DataFrame) -> dict[str, str]:
    """Count each model's matches, the model with the largest share first."""
    printed = published.dropna(subset="printed")
    counts = (printed["verdict"] == "matches").groupby(printed["model"], sort=False)
    found = counts.agg(["sum", "size", "mean"]).sort_values("mean", ascending=False, kind="stable")
    return {model: f"{matches} of {size}" for model, matches, size, _ in found.itertuples()}


def matches_column(published: pd.DataFrame) -> dict[str, dict[str, str]]:
    return {"Reproduced": _matches(published)} if not published.empty else {}


def what_reproduces(published: pd.DataFrame) -> str:
    if published.empty:
        return ""
    counts = [f"{count} for {model}" for model, count in _matches(published).items()]
    return (
        f"Of the printed figures, this run reproduces {listed(counts, _MOST_NAMED)} (to within one "
        "in the last digit, since papers often cut digits rather than round them)."
    )


def published_tables(findings: Findings, published: pd.DataFrame) -> Iterator[Table]:
    for name, rows in published.groupby("metric", sort=False):
        metric = findings.metrics[name]
        figure = next(f for f in findings.run.manifest.published if f.metric == name)
        decimals = max(0, figure.decimals + 2 * (figure.percent - metric.in_percent))
        models = list(rows["model"].unique())
        yield Table(
            f"published_{name}",
            f"{title(metric)}: ours / printed, and whether ours matches, is higher or is lower. "
            "A match, in bold, is within one unit of the last printed digit, since papers cut "
            "digits as well as round them.",
            ["Dataset", *models],
            [
                [dataset, *(_beside(row, metric, decimals) for _, row in own.iterrows())]
                for dataset, own in rows.groupby("dataset", sort=False)
            ],
            text_columns=1 + len(models),
        )


def _beside(row: pd.Series, metric: Metric, decimals: int) -> str:
    printed = Digits(decimals, metric.in_percent)(row["printed"])
    text = f"{digits(metric, row['ours'])(row['ours'])} / {printed} {row['verdict']}"
    return Bold(text) if row["verdict"] == "matches" else text

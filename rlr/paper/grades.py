"""The paper's summaries of a datasets × models table: distances to the best, and grades."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from rlr.core.metrics import Metric
from rlr.messages.wording import listed
from rlr.render.document import ModelName, TableBlock
from rlr.render.numbers import MISSING, Digits, digits, title
from rlr.render.tables import score_rows
from rlr.stats.ranks import TIE
from rlr.topics.shared.findings import Findings

# The least AUC for each grade. Their weights are 1 to 5, so a lower total is better.
GRADES = {"A": 0.9, "B": 0.8, "C": 0.7, "D": 0.6, "F": -np.inf}


def distances(scores: pd.DataFrame) -> pd.DataFrame:
    """Return how far each score lies below the best of its row."""
    below = scores.rsub(scores.max(axis=1), axis=0)
    return below.mask(below <= TIE, 0.0)


def grade(auc: float) -> str | None:
    return next((letter for letter, least in GRADES.items() if auc >= least - TIE), None)


def grade_counts(auc: pd.DataFrame) -> pd.DataFrame:
    """Count each model's grades. The weighted total is missing for a model that lacks a score."""
    letters = auc.map(grade)
    counts = pd.DataFrame({letter: (letters == letter).sum() for letter in GRADES})
    weighted = (counts @ np.arange(1, len(GRADES) + 1)).where(auc.notna().all())
    return counts.assign(weighted=weighted).T.astype("Int64")


def distances_and_grades(
    findings: Findings, scores: Mapping[str, pd.DataFrame]
) -> Iterator[TableBlock]:
    """Yield the paper's last four tables, in its order, from the contenders' scores by metric."""
    if "accuracy" in scores:
        yield _distance_table(scores["accuracy"], findings.metrics["accuracy"], "Mean")
    if "auc" not in scores:
        return
    auc, metric = scores["auc"], findings.metrics["auc"]
    scale = ", ".join(f"{letter} from {least}" for letter, least in GRADES.items() if least > 0)
    yield TableBlock(
        "auc_graded",
        f"{title(metric)} with its grade, before rounding: {scale}, else F. Each row's best is in "
        "bold.",
        ["Dataset", *map(ModelName, auc.columns)],
        score_rows(auc, lambda x: MISSING if pd.isna(x) else f"{x:.3f} ({grade(x)})", sign=1),
    )
    yield _distance_table(auc, metric, "Sum")
    counts = grade_counts(auc).astype(float).rename(index={"weighted": "Weighted total"})
    yield TableBlock(
        "grades",
        f"Datasets by grade of {metric.label}. The total weighs A to F as 1 to 5; lower is better.",
        ["Grade", *map(ModelName, auc.columns)],
        score_rows(counts[:-1], Digits(0)),
        score_rows(counts[-1:], Digits(0), sign=-1),
    )


def _distance_table(scores: pd.DataFrame, metric: Metric, summary: str) -> TableBlock:
    found, show = distances(scores), digits(metric, scores)
    total = found.agg(summary.lower(), skipna=False).to_frame(summary).T
    return TableBlock(
        f"{metric.name}_distance",
        f"Distance to the best {metric.label} among {listed(found.columns)}"
        f"{', in points' * metric.in_percent}; lower is better.",
        ["Dataset", *map(ModelName, found.columns)],
        score_rows(found, show),
        score_rows(total, show, sign=-1),
    )

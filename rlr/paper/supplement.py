"""What the RLR paper's protocol, summaries and printed figures add to a report."""

from dataclasses import replace

import pandas as pd

from rlr.analysis.findings import Findings
from rlr.paper import sections
from rlr.paper.grades import distances, grade_counts
from rlr.paper.published import against_published
from rlr.report.caveats import Caveat, Gravity
from rlr.report.csv_tables import by_dataset
from rlr.report.document import section
from rlr.report.layout import Supplement
from rlr.report.methods import Departures
from rlr.report.sections.datasets import datasets_table
from rlr.report.sections.scores import by_dataset_table

_OPTIMISTIC = (
    "This study follows the RLR paper's protocol. It standardises all rows before splitting and "
    "picks each model's parameters on the test folds, so its figures are optimistic, the more so "
    "for a larger grid, and its tests are only descriptive."
)
_HARD_LABELS = (
    'The paper\'s "AUC", here the hard-label AUC, is computed from predicted labels, which makes '
    "it balanced accuracy. The true one is the AUC from scores."
)
_DEPARTURES = Departures(
    folds="shuffled, unstratified",
    scaling="Numeric features were standardised over all rows, before splitting.",
    selection="by their mean over the test folds, so the scores are optimistic",
    metrics="The hard-label AUC is computed from predicted labels, and equals balanced accuracy.",
)


def supplement(findings: Findings) -> Supplement:
    manifest, comparisons = findings.run.manifest, findings.comparisons
    contenders = list(dict.fromkeys(manifest.config["contenders"] or manifest.models))
    graded: dict[str, pd.DataFrame] = {
        name: comparisons[name].scores.filter(items=contenders)
        for name in ("accuracy", "auc")
        if name in comparisons
    }
    graded = {name: scores for name, scores in graded.items() if not scores.empty}
    published = against_published(findings)
    tables = {f"{name}_distance": by_dataset(distances(scores)) for name, scores in graded.items()}
    if "auc" in graded:
        tables["grades"] = by_dataset(grade_counts(graded["auc"]), "grade")
    if not published.empty:
        tables["published"] = published
    summaries = list(sections.distances_and_grades(findings, graded))
    beside = section("Beside the printed figures", sections.published_tables(findings, published))
    columns = sections.matches_column(published)
    common = Supplement(
        finding=sections.what_reproduces(published),
        columns=columns,
        about_columns="Reproduced counts the printed figures that ours match." * bool(columns),
        sections=[beside, section("Distances and grades", summaries, is_detail=True)],
        tables=tables,
    )
    if manifest.nested:
        return common
    has_auc = "auc" in comparisons
    accuracy = [by_dataset_table(comparisons["accuracy"], findings)] if "accuracy" in graded else []
    rlr = [name for name, m in manifest.models.items() if m.model.endswith(".RLRClassifier")]
    return replace(
        common,
        focus=tuple(rlr[:1]),
        caveats=[
            Caveat(Gravity.MISLEADING, text) for text in [_OPTIMISTIC, _HARD_LABELS][: 1 + has_auc]
        ],
        sections=[
            section("The paper's tables", [datasets_table(manifest), *accuracy, *summaries]),
            beside,
        ],
        leads=True,
        departures=_DEPARTURES if has_auc else replace(_DEPARTURES, metrics=""),
    )

"""What the RLR paper's protocol, summaries and printed figures add to a report."""

from dataclasses import replace

from rlr.paper.grades import distances, distances_and_grades, grade_counts
from rlr.paper.published import against_published, match_counts, published_tables, what_reproduces
from rlr.render.document import Section, TableBlock
from rlr.topics.datasets import datasets_table
from rlr.topics.report import Supplement
from rlr.topics.scores.tables import by_dataset_table, summary_table
from rlr.topics.shared.findings import Findings
from rlr.topics.shared.topic import Caveat, Gravity, Tables, by_dataset

_OPTIMISTIC = (
    "These scores are optimistic, and more so for a model with a larger grid. The RLR paper's "
    "protocol standardises all rows before splitting, and picks each model's parameters on the "
    "test folds. So the significance tests here are only a rough guide."
)
_HARD_LABELS = (
    'The paper computes its "AUC" from predicted labels, which makes it balanced accuracy. Here '
    "that is called the hard-label AUC, and the true one the AUC from scores."
)


class Paper(Supplement):
    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        contenders = list(dict.fromkeys(findings.spec.contenders or findings.models))
        reported: list[str] = [name for name in ("accuracy", "auc") if name in findings.comparisons]
        scores = {name: findings.scores[name].filter(items=contenders) for name in reported}
        self._graded = {name: table for name, table in scores.items() if not table.empty}
        self._published, self._has_auc = against_published(findings), "auc" in reported
        self.leads = not self.manifest.nested
        if self.leads:
            rlr = [n for n, m in findings.models.items() if m.model.endswith(".RLRClassifier")]
            self.focus = tuple(rlr[:1])

    def tables(self) -> Tables:
        tables = {f"{name}_distance": by_dataset(distances(s)) for name, s in self._graded.items()}
        if "auc" in self._graded:
            tables["grades"] = by_dataset(grade_counts(self._graded["auc"]), "grade")
        return {**tables, "published": self._published}

    def headline(self) -> str:
        return what_reproduces(self._published)

    def main_table(self) -> TableBlock:
        if self._published.empty:
            return super().main_table()
        table = summary_table(self.findings, {"Reproduced": match_counts(self._published)})
        note = "Reproduced counts the published scores that ours match."
        return replace(table, caption=f"{table.caption} {note}")

    def caveats(self) -> list[Caveat]:
        texts = [_OPTIMISTIC, _HARD_LABELS] if self._has_auc else [_OPTIMISTIC]
        return [Caveat(Gravity.MISLEADING, text) for text in texts if self.leads]

    def methods(self) -> list[str]:
        return [_HARD_LABELS] * (self.leads and self._has_auc)

    def sections(self) -> list[Section]:
        findings = self.findings
        summaries = list(distances_and_grades(findings, self._graded))
        printed = list(published_tables(findings, self._published))
        beside = Section("Beside the printed figures", printed)
        if not self.leads:
            return [beside, Section("Distances and grades", summaries, is_detail=True)]
        if "accuracy" in self._graded:
            summaries.insert(0, by_dataset_table(findings, findings.comparisons["accuracy"]))
        return [Section("The paper's tables", [datasets_table(self.manifest), *summaries]), beside]

"""A diagnostic is a topic that looks at each model's held-out predictions, dataset by dataset."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from rlr.render.document import Block, Subheading, file_name
from rlr.render.numbers import level
from rlr.stats.held_out import HeldOut
from rlr.topics.shared.findings import Findings
from rlr.topics.shared.predictions import each_model
from rlr.topics.shared.topic import Tables, Topic

# Of a table's rows, or a figure's. The CSV files have all.
MOST_ROWS = 12
# Of the lines in one panel.
MOST_LINES = 6

ModelTables = Iterator[tuple[str, pd.DataFrame]]


class DatasetView:
    """One dataset's part of the tables that begin with the columns dataset and model."""

    def __init__(self, findings: Findings, dataset: str) -> None:
        self.findings, self.dataset, self.record = findings, dataset, findings.datasets[dataset]
        # Best first.
        self.models = findings.diagnosed[dataset]
        self.leader, self.level = self.models[0], level(findings.rules.alpha)

    def rows(self, table: str) -> pd.DataFrame:
        """Return the rows of all `models`, the best model's first."""
        if (rows := self.findings.table(table)).empty:
            return rows
        rows = rows[(rows["dataset"] == self.dataset) & rows["model"].isin(self.models)]
        return rows.sort_values("model", key=lambda m: m.map(self.models.index), kind="stable")

    def leader_rows(self, table: str) -> pd.DataFrame:
        return rows if (rows := self.rows(table)).empty else rows[rows["model"] == self.leader]

    def best_rows(self, table: str) -> pd.DataFrame:
        """Return the rows of the best model that has any."""
        rows = self.rows(table)
        return rows if rows.empty else rows[rows["model"] == rows["model"].iloc[0]]

    def name(self, stem: str) -> str:
        """Name a table or a figure."""
        return f"{stem}_{file_name(self.dataset, list(self.findings.datasets))}"


class Diagnostic(Topic):
    """A subclass gives `model_tables` and `dataset_blocks`. All share one pass over the rows."""

    detail_above = 3

    def applies_to(self, dataset: str) -> bool:
        return bool(self.findings.spec.diagnose)

    def model_tables(self, dataset: str, model: str, held_out: HeldOut) -> ModelTables:
        """Yield a table's name with one model's rows. The columns dataset and model are added."""
        yield from ()

    def dataset_blocks(self, view: DatasetView) -> Iterable[Block]:
        return ()

    def dataset_headline(self, view: DatasetView) -> str:
        """Return a sentence for the verdict of a study of this one dataset."""
        return ""

    def views(self) -> Iterator[DatasetView]:
        for dataset in filter(self.applies_to, self.findings.diagnosed):
            view = DatasetView(self.findings, dataset)
            if not self.table_name or len(view.rows(self.table_name)):
                yield view

    def headline(self) -> str:
        views = self.views() if len(self.manifest.datasets) == 1 else ()
        return "".join(map(self.dataset_headline, views))

    def blocks(self) -> Iterator[Block]:
        for view in self.views():
            if len(self.manifest.datasets) > 1:
                yield Subheading(view.dataset)
            yield from self.dataset_blocks(view)

    def is_detail(self) -> bool:
        return len(self.findings.diagnosed) > self.detail_above


def diagnose(
    findings: Findings, topics: Sequence[Diagnostic]
) -> tuple[Tables, dict[str, list[str]]]:
    """Return the topics' tables, and for each dataset the models in them, best first."""
    datasets = [name for name in findings.datasets if any(t.applies_to(name) for t in topics)]
    ranked = {name: findings.best_first(name) for name in datasets}
    parts: dict[str, list[pd.DataFrame]] = {}
    seen = set()
    metrics = {name: [findings.chosen_by[name]] for name in datasets}
    for dataset, model, _, held_out in each_model(findings.run, metrics):
        is_whole = held_out.split.max() + 1 >= findings.split_counts[dataset]
        if model not in ranked[dataset] or not is_whole or not held_out.weight.any():
            continue
        seen.add((dataset, model))
        for topic in (topic for topic in topics if topic.applies_to(dataset)):
            for name, table in topic.model_tables(dataset, model, held_out):
                table.insert(0, "model", model)
                table.insert(0, "dataset", dataset)
                parts.setdefault(name, []).append(table)
    tables = {name: pd.concat(rows, ignore_index=True) for name, rows in parts.items()}
    models = {name: [m for m in order if (name, m) in seen] for name, order in ranked.items()}
    return tables, {name: order for name, order in models.items() if order}

"""The parameters that were chosen, and whether a wider or longer search might do better."""

import json
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pandas as pd

from rlr.core.metrics import Metric
from rlr.messages.wording import counted, listed
from rlr.render.document import Block, Bullets, TableBlock
from rlr.render.numbers import settings
from rlr.render.tables import model_table
from rlr.results.manifest import ModelRecord
from rlr.topics.shared.topic import MOST_NAMED, Caveat, Gravity, Tables, Topic
from rlr.topics.tuning.candidates import trial_curves, winning_edges

# Twenty random trials have two chances in three of meeting the best 5% of a space.
_FEW_TRIALS = 20


class Choices(Topic):
    title, detail_above = "Tuning", 0

    def tables(self) -> Tables:
        """Count the folds that chose each candidate, and trace each search trial by trial."""
        models, folds = self.manifest.models, self.run.folds
        # A search's first candidate sets nothing, and is a choice like any other.
        searched = [
            name for name, m in models.items() if m.candidates > 1 and m.regime != "default"
        ]
        params = folds["params"]
        tuned = folds[(params != "") & ((params != "{}") | folds["model"].isin(searched))]
        counts = tuned.groupby(["metric", "dataset", "model", "params"], sort=False).size()
        columns = ["dataset", "model", "metric", "trials", "inner_score", "test_score"]
        trials = pd.DataFrame(trial_curves(self.findings), columns=columns)
        return {"parameters": counts.reset_index(name="folds"), "trials": trials}

    @cached_property
    def _edges(self) -> list[tuple[str, str]]:
        findings = self.findings
        return [edge for m in findings.tuned_datasets for edge in winning_edges(findings, m)]

    def blocks(self) -> Iterator[Block]:
        counts = self.findings.tables["parameters"]
        for at, (metric, datasets) in enumerate(self.findings.tuned_datasets.items()):
            rows = counts[(counts["metric"] == metric.name) & counts["dataset"].isin(datasets)]
            yield self._table(f"parameters_{metric.name}" if at else "parameters", metric, rows)
        yield Bullets([sentence for _, sentence in self._edges])

    def _table(self, name: str, metric: Metric, counts: pd.DataFrame) -> TableBlock:
        folds = counts.groupby(["dataset", "model"], sort=False)["folds"]
        cells = {
            (row.dataset, row.model): _choice(row.params, self.manifest.models[row.model])
            + f" ({row.folds}/{total})" * self.manifest.nested
            for row, total in zip(counts.loc[folds.idxmax()].itertuples(), folds.sum(), strict=True)
        }
        how = ": the commonest choice, and how many outer folds made it" * self.manifest.nested
        caption = f"Parameters chosen for {metric.label}{how}."
        return model_table(name, caption, "Dataset", cells, has_words=True)

    def caveats(self) -> Iterator[Caveat]:
        tasks = self.run.tasks.drop(self.run.failures.index)
        ended = tasks.groupby("model", sort=False)["out_of_budget"].agg(["sum", "size"])
        if counts := [
            f"{int(n)} of {size} for {name}" for name, n, size in ended.itertuples() if n
        ]:
            yield Caveat(
                Gravity.PARTIAL,
                f"The time budget ended some searches early ({listed(counts, MOST_NAMED)}). They "
                "keep their best so far, which depends on the machine's speed.",
            )
        yield from self._short_searches()
        if learners := dict(self._edges):
            text = "A wider grid may do better. The best setting was at the grid's edge for"
            yield Caveat(Gravity.MINOR, f'{text} {listed(learners, MOST_NAMED)}. See "Tuning".')

    def _short_searches(self) -> Iterator[Caveat]:
        """Name the learners that tried only a few of the settings that they were to choose from."""
        short = {
            name: most
            for name, (_, most) in self.findings.trials.items()
            if most < min(_FEW_TRIALS, _settings_in(self.findings.learners[name]))
        }
        if short:
            yield Caveat(
                Gravity.PARTIAL,
                f"Tuning tried at most {max(short.values())} settings of "
                f"{listed(short, MOST_NAMED)}. A longer search may score higher, and change the "
                "order.",
            )


def _settings_in(record: ModelRecord) -> float:
    def size(axis: Any) -> float:
        if isinstance(axis, list):
            return len(axis)
        ends = axis.get("int", axis.get("logint")) if isinstance(axis, dict) else None
        return ends[1] - ends[0] + 1 if ends else math.inf

    return math.prod(map(size, (record.grid | record.space).values()))


def _choice(params: str, record: ModelRecord) -> str:
    values = json.loads(params)
    is_blend = record.is_ensemble or record.regime == "ensembled"
    if is_blend and isinstance(values.get("ensemble"), dict):
        return counted(len(values["ensemble"]), "member")
    return settings(values) or "default"

"""The parameters that were chosen, and whether a wider or longer search might do better."""

import json
from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from rlr.core.metrics import Metric
from rlr.render.document import Block, Bullets, Paragraph, TableBlock
from rlr.render.numbers import MISSING, settings
from rlr.results.manifest import Manifest
from rlr.topics.shared.topic import MOST_NAMED, Caveat, Gravity, Tables, Topic
from rlr.topics.tuning.grids import Grid, grid_figures, scored_grids
from rlr.wording import counted, listed


class Choices(Topic):
    title, detail_above = "Tuning", 0

    def tables(self) -> Tables:
        """Count the folds that chose each candidate, by metric, dataset and model."""
        models, folds = self.manifest.models, self.run.folds
        # A search's first candidate sets nothing, and is a choice like any other.
        searched = [
            name for name, m in models.items() if m.candidates > 1 and m.regime != "default"
        ]
        params = folds["params"]
        tuned = folds[(params != "") & ((params != "{}") | folds["model"].isin(searched))]
        counts = tuned.groupby(["metric", "dataset", "model", "params"], sort=False).size()
        return {"parameters": counts.reset_index(name="folds")}

    @cached_property
    def _grids(self) -> list[Grid]:
        return scored_grids(self.findings)

    @cached_property
    def _edges(self) -> list[tuple[str, str]]:
        return [(grid.learner, text) for grid in self._grids for text in grid.edges()]

    def blocks(self) -> Iterator[Block]:
        counts = self.findings.tables["parameters"]
        if counts.empty:
            return
        for at, (metric, datasets) in enumerate(self.findings.tuned_datasets.items()):
            rows = counts[(counts["metric"] == metric.name) & counts["dataset"].isin(datasets)]
            if not rows.empty:
                name = f"parameters_{metric.name}" if at else "parameters"
                yield _table(self.manifest, name, metric, datasets, rows)
        if fixed := [name for name in self.manifest.models if name not in set(counts["model"])]:
            yield Paragraph(f"The study chose no parameters for {listed(fixed, len(fixed))}.")
        if self._edges:
            text = "Where the best point lies on a grid's edge, a wider grid may do better."
            yield Paragraph(text, is_caution=True)
            yield Bullets([sentence for _, sentence in self._edges])
        yield from grid_figures(self.findings, self._grids)

    def caveats(self) -> Iterator[Caveat]:
        ended = self.run.tasks.groupby("model", sort=False)["out_of_budget"].agg(["sum", "size"])
        if counts := [
            f"{int(n)} of {size} for {name}" for name, n, size in ended.itertuples() if n
        ]:
            yield Caveat(
                Gravity.PARTIAL,
                f"The time budget ended some searches early ({listed(counts, MOST_NAMED)}). They "
                "keep their best so far, which depends on the machine's speed.",
            )
        if learners := dict(self._edges):
            text = "A wider grid may do better: a best point lies on the edge for"
            yield Caveat(Gravity.MINOR, f'{text} {listed(learners, MOST_NAMED)}. See "Tuning".')


def _table(
    manifest: Manifest, name: str, metric: Metric, datasets: list[str], counts: pd.DataFrame
) -> TableBlock:
    keys = ["dataset", "model"]
    counts = counts.assign(total=counts.groupby(keys)["folds"].transform("sum"))
    commonest = counts.sort_values("folds", ascending=False, kind="stable").drop_duplicates(keys)
    cells = {
        (row.dataset, row.model): _choice(row.params, manifest.models[row.model].regime)
        + f" ({row.folds}/{row.total})" * manifest.nested
        for row in commonest.itertuples()
    }
    models = [model for model in manifest.models if model in set(counts["model"])]
    rows = [[cells.get((dataset, model), MISSING) for model in models] for dataset in datasets]
    grid = pd.DataFrame(rows, datasets, models)
    corner, grid = ("Model", grid.T) if len(grid) == 1 else ("Dataset", grid)
    how = ": the commonest choice, and how many outer folds made it" * manifest.nested
    return TableBlock(
        name,
        f"Parameters chosen for {metric.label}{how}.",
        [corner, *grid.columns],
        list(grid.itertuples(name=None)),
        text_columns=1 + len(grid.columns),
    )


def _choice(params: str, regime: str | None) -> str:
    values = json.loads(params)
    if regime == "ensembled" and isinstance(values.get("ensemble"), dict):
        return counted(len(values["ensemble"]), "candidate")
    return settings(values) or "default"

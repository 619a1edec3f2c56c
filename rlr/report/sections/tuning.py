"""What the searches chose."""

import json
from collections.abc import Iterator

import pandas as pd

from rlr.analysis.findings import Findings
from rlr.analysis.tuning import Tuning
from rlr.report.document import Block, Bullets, Paragraph, Table
from rlr.report.figures.tuning import grid_figures
from rlr.report.wording import MISSING, setting, settings
from rlr.wording import counted, listed


def tuning_blocks(findings: Findings) -> Iterator[Block]:
    manifest = findings.run.manifest
    if findings.parameters.empty:
        return
    for at, tuning in enumerate(findings.tunings):
        yield from _choices(
            findings, tuning, f"parameters_{tuning.metric.name}" if at else "parameters"
        )
    if fixed := [name for name in manifest.models if name not in set(findings.parameters["model"])]:
        yield Paragraph(f"The study chose no parameters for {listed(fixed, len(fixed))}.")
    edges = [
        f"On {tuning.metric.label}, {edge.model} does best at the grid's "
        f"{'lowest' if edge.is_lowest else 'highest'} {edge.parameter}, {setting(edge.value)}, on "
        f"{listed(edge.datasets)}."
        for tuning in findings.tunings
        for edge in tuning.edges
    ]
    if edges:
        yield Paragraph(
            "Where the best point lies on a grid's edge, a wider grid may do better.",
            is_caution=True,
        )
        yield Bullets(edges)
    yield from grid_figures(findings)


def _choices(findings: Findings, tuning: Tuning, name: str) -> Iterator[Table]:
    manifest, counts = findings.run.manifest, findings.parameters
    counts = counts[
        (counts["metric"] == tuning.metric.name) & counts["dataset"].isin(tuning.datasets)
    ]
    if counts.empty:
        return
    keys = ["dataset", "model"]
    counts = counts.assign(total=counts.groupby(keys)["folds"].transform("sum"))
    commonest = counts.sort_values("folds", ascending=False, kind="stable").drop_duplicates(keys)
    cells = {
        (row.dataset, row.model): _choice(row.params, manifest.models[row.model].regime)
        + f" ({row.folds}/{row.total})" * manifest.nested
        for row in commonest.itertuples()
    }
    models = [model for model in manifest.models if model in set(counts["model"])]
    grid = pd.DataFrame(
        [[cells.get((dataset, model), MISSING) for model in models] for dataset in tuning.datasets],
        tuning.datasets,
        models,
    )
    corner, grid = ("Model", grid.T) if len(grid) == 1 else ("Dataset", grid)
    how = ": the commonest choice, and how many outer folds made it" * manifest.nested
    yield Table(
        name,
        f"Parameters chosen for {tuning.metric.label}{how}.",
        [corner, *grid.columns],
        list(grid.itertuples(name=None)),
        text_columns=1 + len(grid.columns),
    )


def _choice(params: str, regime: str | None) -> str:
    values = json.loads(params)
    if regime == "ensembled" and isinstance(values.get("ensemble"), dict):
        return counted(len(values["ensemble"]), "candidate")
    return settings(values) or "default"

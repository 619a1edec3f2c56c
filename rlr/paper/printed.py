"""A paper's printed figures, read from a table."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rlr.core.metrics import Metric
from rlr.data.scores import matched, numbers_of, read_score_table, texts_of
from rlr.data.table import find
from rlr.messages.errors import InputError
from rlr.results.manifest import PrintedFigure
from rlr.results.published import exceeds_its_bound, metric_of
from rlr.system.bundled import bundled

_OF_THE_RLR_PAPER = "paper_printed.csv"


def read_published(
    path: Path, datasets: Sequence[str], models: Sequence[str], metrics: Sequence[Metric]
) -> list[PrintedFigure]:
    """Read a row per dataset and model, with a column per metric. Keep what the study has too."""
    if path.name == _OF_THE_RLR_PAPER and not path.exists():
        path = bundled("configs") / path.name  # So that a copy of its config runs anywhere.
    table = read_score_table(path)
    names = [column.name for column in table.columns]
    keys = [find(names, key, str(path), "column") for key in ("dataset", "model")]
    pairs = list(
        zip(
            matched(texts_of(table.columns[keys[0]]), datasets),
            matched(texts_of(table.columns[keys[1]]), models),
            strict=True,
        )
    )
    rows: dict[tuple[str, str], int] = {}
    for row, (dataset, model) in enumerate(pairs):
        if dataset and model and rows.setdefault((dataset, model), row) != row:
            raise InputError(f"{table.place(row)}: {model} on {dataset} appears twice. Remove one.")

    columns = [column for at, column in enumerate(table.columns) if at not in keys]
    figures = []
    for column, values in zip(columns, numbers_of(table, columns, None), strict=True):
        if (metric := metric_of(column, metrics, path)) is None:
            continue
        texts = texts_of(column)
        if has_signs := any("%" in text for text in texts):
            values = (values * 100).round(10)
        percent = has_signs or "%" in column.name or exceeds_its_bound(values, metric)
        # A spreadsheet drops trailing zeros, so the column's longest figure tells its precision.
        decimals = max(map(len, re.findall(r"[.,](\d+)", " ".join(texts))), default=0)
        figures += [
            PrintedFigure(dataset, model, metric.name, float(values[row]), decimals, percent)
            for (dataset, model), row in rows.items()
            if not np.isnan(values[row])
        ]
    if not figures:
        raise InputError(
            f"{path}: no figure belongs to a dataset, model and metric of this study. "
            'Use the names that the config gives them, or remove "published".'
        )
    return figures

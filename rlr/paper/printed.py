"""A paper's printed figures, read from a table."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rlr.core.metrics import METRICS, Metric
from rlr.data.scores import numbers_of, read_score_table, texts_of
from rlr.data.table import Column, find
from rlr.errors import InputError, did_you_mean
from rlr.results.manifest import PrintedFigure

# These metrics never exceed 1, so a printed figure that does is in percent.
_BOUNDED = ("accuracy", "balanced_accuracy", "auc", "f1", "mcc", "brier", "r2")
_PERCENT_MARK = re.compile(r"\s*\(?%\)?$")


def read_published(
    path: Path, datasets: Sequence[str], models: Sequence[str], metrics: Sequence[Metric]
) -> list[PrintedFigure]:
    """Read a row per dataset and model, with a column per metric. Keep what the study has too."""
    table = read_score_table(path)
    names = [column.name for column in table.columns]
    keys = [find(names, key, str(path), "column") for key in ("dataset", "model")]
    pairs = list(
        zip(
            _matched(table.columns[keys[0]], datasets),
            _matched(table.columns[keys[1]], models),
            strict=True,
        )
    )
    rows: dict[tuple[str, str], int] = {}
    for row, (dataset, model) in enumerate(pairs):
        if dataset and model and rows.setdefault((dataset, model), row) != row:
            raise InputError(f"{table.place(row)}: {model} on {dataset} appears twice. Remove one.")

    by_name = {metric.name.lower(): metric for metric in metrics}
    columns = [column for at, column in enumerate(table.columns) if at not in keys]
    figures = []
    for column, values in zip(columns, numbers_of(table, columns, None), strict=True):
        name = _PERCENT_MARK.sub("", column.name).lower().replace(" ", "_")
        if name not in (known := [*dict.fromkeys([*METRICS, "auc_scores", *by_name])]):
            hint = did_you_mean(name, known) or f" The metrics are: {', '.join(known)}."
            raise InputError(f'{path}: the column "{column.name}" is not a metric.{hint}')
        if name not in by_name:
            continue
        texts = texts_of(column)
        if has_signs := any("%" in text for text in texts):
            values = (values * 100).round(10)
        is_bounded = by_name[name].formula in _BOUNDED
        percent = has_signs or "%" in column.name or (is_bounded and bool((values > 1).any()))
        # A spreadsheet drops trailing zeros, so the column's longest figure tells its precision.
        decimals = max(map(len, re.findall(r"[.,](\d+)", " ".join(texts))), default=0)
        figures += [
            PrintedFigure(dataset, model, by_name[name].name, float(values[row]), decimals, percent)
            for (dataset, model), row in rows.items()
            if not np.isnan(values[row])
        ]
    if not figures:
        raise InputError(
            f"{path}: no figure belongs to a dataset, model and metric of this study. "
            'Use the names that the config gives them, or remove "published".'
        )
    return figures


def _matched(column: Column, known: Sequence[str]) -> list[str | None]:
    """Return the study's name for each cell, whatever its letter case and spacing."""

    def key(name: str) -> str:
        return re.sub(r"[\s_-]+", " ", name).casefold()

    loosely = {key(name): name for name in known}
    return [text if text in known else loosely.get(key(text)) for text in texts_of(column)]

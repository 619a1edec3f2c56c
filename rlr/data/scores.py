"""Tables of scores: a datasets × models table to compare, and a paper's printed figures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.core.metrics import Metric, MetricName
from rlr.data.columns.numbers import NumberColumn, cell_error
from rlr.data.columns.spellings import MISSING_NUMBER, is_number
from rlr.data.formats.files import read_file
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table, find, tidy
from rlr.errors import InputError, did_you_mean

MAX_DATASETS = 500
MAX_MODELS = 50
_GAPS = ("-", "–", "—")
_SUMMARY = re.compile(r"(mean|average|avg\.?|median|sum|total)( ranks?)?|ranks?", re.IGNORECASE)
_FRACTION = re.compile(r"-?\d*[.,]\d+%?")
_PERCENT_MARK = re.compile(r"\s*\(?%\)?$")


def read_scores(path: Path, decimal: str | None) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the scores by dataset and model, and notes on what the reader set aside."""
    table = _read(path)
    first, *columns = table.columns
    if not columns:
        raise InputError(f"{path}: there are no scores. Give one column per model.")
    if len(table.lines) > MAX_DATASETS or len(columns) > MAX_MODELS:
        raise InputError(
            f"{path}: at most {MAX_DATASETS:,} datasets and {MAX_MODELS} models can be compared. "
            "Give one row per dataset and one column per model."
        )
    datasets, models = _texts(first), [column.name for column in columns]
    if all(map(_FRACTION.fullmatch, datasets)):
        raise InputError(f"{path}: the first column holds scores. Put the datasets' names first.")
    if all(map(_FRACTION.fullmatch, models)):
        raise InputError(f"{path}: the first row holds scores. Put the models' names above it.")
    _require_names(datasets, [table.place(row) for row in range(len(datasets))], "dataset")
    _require_names(models, [str(path)] * len(models), "model")
    values = _numbers(table, columns, decimal)
    return pd.DataFrame(dict(zip(models, values, strict=True)), index=datasets), table.notes


def _require_names(names: Sequence[str], places: Sequence[str], noun: str) -> None:
    for position, (name, place) in enumerate(zip(names, places, strict=True)):
        if not name:
            raise InputError(f"{place}: a {noun} has no name. Name it, or remove it.")
        if name in names[:position]:
            raise InputError(f'{place}: the {noun} "{name}" appears twice. Give its mean, once.')
        if _SUMMARY.fullmatch(name):
            raise InputError(f'{place}: "{name}" looks like a summary, not a {noun}. Remove it.')


@dataclass(frozen=True)
class PrintedFigure:
    """A published score as it was printed, in percent or not, to so many decimals."""

    dataset: str
    model: str
    metric: str
    value: float
    decimals: int
    percent: bool


def read_published(
    path: Path, datasets: Sequence[str], models: Sequence[str], metrics: Sequence[Metric]
) -> list[PrintedFigure]:
    """Read a row per dataset and model, with a column per metric. Keep what the study has too."""
    table = _read(path)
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

    by_name = {metric.name: metric for metric in metrics}
    columns = [column for at, column in enumerate(table.columns) if at not in keys]
    figures = []
    for column, values in zip(columns, _numbers(table, columns, None), strict=True):
        name = _PERCENT_MARK.sub("", column.name).lower().replace(" ", "_")
        if name not in (known := [*get_args(MetricName), "auc_scores"]):
            hint = did_you_mean(name, known) or f" The metrics are: {', '.join(known)}."
            raise InputError(f'{path}: the column "{column.name}" is not a metric.{hint}')
        if name not in by_name:
            continue
        texts = _texts(column)
        if has_signs := any("%" in text for text in texts):
            values = (values * 100).round(10)
        is_bounded = name != "log_loss"
        percent = has_signs or "%" in column.name or (is_bounded and bool((values > 1).any()))
        # A spreadsheet drops trailing zeros, so the column's longest figure tells its precision.
        decimals = max(map(len, re.findall(r"[.,](\d+)", " ".join(texts))), default=0)
        figures += [
            PrintedFigure(dataset, model, name, float(values[row]), decimals, percent)
            for (dataset, model), row in rows.items()
            if not np.isnan(values[row])
        ]
    if not figures:
        raise InputError(
            f"{path}: no figure belongs to a dataset, model and metric of this study. "
            'Use the names that the config gives them, or remove "published".'
        )
    return figures


def _read(path: Path) -> Table:
    table = read_file(path, str(path), DatasetSpec(path=str(path), header=True))
    return replace(table, columns=tuple(c for c in table.columns if c.name or any(_texts(c))))


def _texts(column: Column) -> list[str]:
    return [tidy("" if cell is None else str(cell)) for cell in column.cells.to_pylist()]


def _matched(column: Column, known: Sequence[str]) -> list[str | None]:
    """Return the study's name for each cell, whatever its letter case and spacing."""

    def key(name: str) -> str:
        return re.sub(r"[\s_-]+", " ", name).casefold()

    loosely = {key(name): name for name in known}
    return [text if text in known else loosely.get(key(text)) for text in _texts(column)]


def _numbers(
    table: Table, columns: Sequence[Column], decimal: str | None
) -> list[NDArray[np.float64]]:
    read = []
    for column in columns:
        try:
            numbers = NumberColumn.of(table, column, _GAPS)
        except InputError:
            numbers = None  # Its remedy is for data files.
        if numbers is None:
            texts = [text.lower() for text in _texts(column)]
            row = next(
                (
                    i
                    for i, t in enumerate(texts)
                    if not is_number(t) and t not in {*MISSING_NUMBER, *_GAPS}
                ),
                0,
            )
            raise cell_error(
                table, column, row, "is not a number. Give one score, or leave it empty."
            )
        read.append(numbers)
    marks = {mark for numbers in read for mark in numbers.proof}
    values = [numbers.values(decimal, marks) for numbers in read]
    for column, scores in zip(columns, values, strict=True):
        if np.isinf(scores).any():
            raise cell_error(
                table, column, int(np.isinf(scores).argmax()), "is infinite. Leave it empty."
            )
    return values

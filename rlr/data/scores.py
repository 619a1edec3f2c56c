"""A datasets × models table of scores."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.columns.numbers import require_numbers
from rlr.data.formats.files import read_file
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table, tidy
from rlr.messages.errors import InputError

MAX_DATASETS = 500
MAX_MODELS = 50
_DASHES = ("-", "–", "—")
_SUMMARY = re.compile(r"(mean|average|avg\.?|median|sum|total)( ranks?)?|ranks?", re.IGNORECASE)
_FRACTION = re.compile(r"-?\d*[.,]\d+%?")


def read_scores(path: Path, decimal: str | None) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the scores by dataset and model, and notes on what the reader set aside."""
    table = read_score_table(path)
    first, *columns = table.columns
    if not columns:
        raise InputError(f"{path}: there are no scores. Give one column per model.")
    if len(table.lines) > MAX_DATASETS or len(columns) > MAX_MODELS:
        raise InputError(
            f"{path}: at most {MAX_DATASETS:,} datasets and {MAX_MODELS} models can be compared. "
            "Give one row per dataset and one column per model."
        )
    datasets, models = texts_of(first), [column.name for column in columns]
    if all(map(_FRACTION.fullmatch, datasets)):
        raise InputError(f"{path}: the first column holds scores. Put the datasets' names first.")
    if all(map(_FRACTION.fullmatch, models)):
        raise InputError(f"{path}: the first row holds scores. Put the models' names above it.")
    row_places = [table.place(row) for row in range(len(datasets))]
    column_places = [str(path)] * len(models)
    _require_names(datasets, row_places, "dataset")
    _require_names(models, column_places, "model")
    values = numbers_of(table, columns, decimal)
    scores = pd.DataFrame(dict(zip(models, values, strict=True)), index=datasets)
    notes = [*map(str, table.notes), *_summaries(scores, row_places, "dataset")]
    return scores, (*notes, *_summaries(scores.T, column_places, "model"))


def _summaries(scores: pd.DataFrame, places: Sequence[str], noun: str) -> Iterator[str]:
    """Refuse a row that sums up the others. One that only has such a name gets a note."""
    plain = scores.loc[
        [not _SUMMARY.fullmatch(name) for name in scores.index],
        [not _SUMMARY.fullmatch(name) for name in scores.columns],
    ]
    for name, place in zip(scores.index, places, strict=True):
        if name in plain.index:
            continue
        row = scores.loc[name, plain.columns].dropna()
        decimals = next((d for d in range(9) if np.allclose(row, row.round(d), 0, 1e-12)), 9)
        # The summary is rounded, and so were the scores that it came from.
        is_summary = len(plain) > 1 and any(
            np.allclose(row, plain[row.index].agg(statistic), 0, 1.01 * 10.0**-decimals)
            for statistic in ("mean", "median", "sum")
        )
        if is_summary or "rank" in name.lower():
            raise InputError(
                f'{place}: "{name}" looks like a summary, not a {noun}. Remove it, or rename it.'
            )
        yield f'"{name}" is ranked as a {noun}. If it only sums up the others, remove it.'


def _require_names(names: Sequence[str], places: Sequence[str], noun: str) -> None:
    for position, (name, place) in enumerate(zip(names, places, strict=True)):
        if not name:
            raise InputError(f"{place}: a {noun} has no name. Name it, or remove it.")
        if name in names[:position]:
            raise InputError(f'{place}: the {noun} "{name}" appears twice. Give its mean, once.')


def read_score_table(path: Path) -> Table:
    table = read_file(path, str(path), DatasetSpec(path=str(path), header=True))
    return replace(table, columns=tuple(c for c in table.columns if c.name or any(texts_of(c))))


def texts_of(column: Column) -> list[str]:
    return [tidy("" if cell is None else str(cell)) for cell in column.cells.to_pylist()]


def matched(texts: Iterable[str], known: Sequence[str]) -> list[str | None]:
    """Return the known name for each text, whatever its letter case and spacing."""

    def key(name: str) -> str:
        return re.sub(r"[\s_-]+", " ", name).casefold()

    loosely = {key(name): name for name in known}
    return [text if text in known else loosely.get(key(text)) for text in texts]


def numbers_of(
    table: Table, columns: Sequence[Column], decimal: str | None
) -> list[NDArray[np.float64]]:
    problem = "is not a number. Give one score, or leave it empty."
    read = [require_numbers(table, column, _DASHES, problem) for column in columns]
    spec, proofs = DatasetSpec(decimal=decimal), {numbers.proof for numbers in read}
    return [numbers.values(numbers.mark(spec, proofs), ()) for numbers in read]

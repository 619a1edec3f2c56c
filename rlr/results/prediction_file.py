"""The file of predictions that `rlr predict` writes, which replaces only another such file."""

import csv
import io
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rlr.core.outputs import further_outputs
from rlr.messages.errors import InputError
from rlr.messages.wording import quote
from rlr.results.csv import guard, to_csv, unguard
from rlr.results.model_file import Card
from rlr.system.files import has_content, write_atomically

CONTRIBUTION = "contribution_"
_PARQUET_MARK = b"rlr_predictions"


def write_predictions(path: Path, table: pd.DataFrame) -> None:
    content = _to_parquet(table) if is_parquet(path) else to_csv(table)
    if path.exists() and not path.is_file():  # Such as a pipe.
        path.write_bytes(content)
    else:
        write_atomically(path.resolve(), content)  # Resolved, so that a link stays a link.


def is_parquet(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in (".parquet", ".pq")


def apostrophe_note(table: pd.DataFrame) -> str:
    """Say which text changes on its way into CSV, if any does."""
    for name, column in table.items():
        for cell in column.unique() if column.dtype.kind not in "biuf" else ():
            if isinstance(cell, str) and guard(cell) != cell:
                return (
                    f"In {quote(str(name))}, text such as {quote(cell)} gains an apostrophe, so "
                    "that no spreadsheet runs it as a formula. --out FILE.parquet keeps it exact."
                )
    return ""


def check_out(path: Path, card: Card, kept: Collection[str]) -> None:
    """Refuse a file with content, unless it has the columns that `rlr predict` writes."""
    if path.is_dir() or (has_content(path) and not _is_ours(path, card, kept)):
        raise InputError(
            f"{path}: this exists, and is not what `rlr predict` writes for such a model, so it "
            "would be lost. Give --out another name."
        )


def _is_ours(path: Path, card: Card, kept: Collection[str]) -> bool:
    try:
        if is_parquet(path):
            return _PARQUET_MARK in (pq.read_schema(path).metadata or {})
        with path.open(encoding="utf-8", newline="") as file:
            names = list(map(unguard, next(csv.reader(io.StringIO(file.read(1_000_000))))))
        first = names.index("prediction")
    except (ValueError, csv.Error, pa.ArrowException):
        return False
    known = {name.casefold() for name in (*card.columns.columns, *kept)}
    copied = (name.removeprefix("input_") for name in names[:first])
    # A training table whose target is named "prediction" looks like our output.
    is_training_table = {feature.column for feature in card.columns.features} <= set(names) and (
        card.columns.target == "prediction"
    )
    outputs = names[first + 1 :]
    # Many tables end in "prediction". Without probabilities, we must know the other columns too.
    is_distinctive = len(outputs) > 1 or all(
        name.casefold() in known or card.is_identifier(name) for name in copied
    )
    optional = ("warning", *further_outputs())
    are_ours = all(
        name.startswith(("probability_", CONTRIBUTION)) or name in optional for name in outputs
    )
    return are_ours and is_distinctive and not is_training_table


def _to_parquet(table: pd.DataFrame) -> bytes:
    stored, buffer = pa.Table.from_pandas(table, preserve_index=False), io.BytesIO()
    pq.write_table(stored.replace_schema_metadata({_PARQUET_MARK: b""}), buffer)
    return buffer.getvalue()

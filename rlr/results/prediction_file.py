"""The file of predictions that `rlr predict` writes."""

import hashlib
from pathlib import Path

import pandas as pd

from rlr.messages.wording import quote
from rlr.results.csv import guard, to_csv
from rlr.system.files import check_free, write_atomically


def write_predictions(path: Path, table: pd.DataFrame) -> None:
    """Replace a file only if it is still as it was written here, or if nothing would change.

    A CSV file has no room for its checksum, so a hidden file beside it keeps that.
    """
    content = table.to_parquet(index=False) if is_parquet(path) else to_csv(table)
    if path.exists() and not (path.is_file() or path.is_dir()):  # Such as a pipe.
        path.write_bytes(content)
        return
    target = path.resolve()  # So that a link stays a link.
    mark = target.with_name(f".{target.name}.sha256")
    ours = {_checksum(content), mark.read_bytes() if mark.is_file() else b""}
    otherwise = "is not as `rlr predict` left it, so what it holds would be lost"
    check_free(path, lambda old: _checksum(old.read_bytes()) in ours, otherwise)
    write_atomically(target, content)
    write_atomically(mark, _checksum(content))


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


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

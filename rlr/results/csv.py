"""CSV in which names stay text, in a spreadsheet and on the way back."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[-+][0-9]+(\.[0-9]+)?")
_EXPONENT = re.compile(r"-[0-9](\.[0-9]+)?e[-+][0-9]+")
_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _is_risky(text) and not _EXPONENT.fullmatch(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _is_risky(text) else text


def _is_risky(text: str) -> bool:
    # Looking past apostrophes makes `guard` reversible for text that already begins with one.
    bare = text.lstrip("'")
    return bare.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(bare)


def to_csv(table: pd.DataFrame, header: bool = True) -> bytes:
    """Write every column, and no index, with floats in full."""
    # The texts that may hold a carriage return.
    seen: list[str] = list(table.columns)

    def guarding(text: str) -> str:
        seen.extend([text] * ("\r" in text))
        return guard(text)

    guarded = _map_text(table, guarding).set_axis([guard(name) for name in table.columns], axis=1)
    # pandas quotes a field with a carriage return only if the line ending has one too.
    ending = "\r\n" if any("\r" in text for text in seen) else "\n"
    return guarded.to_csv(index=False, header=header, lineterminator=ending).encode()


def read_chunks(
    path: Path, kinds: Mapping[str, type], megabytes: int = 4
) -> Iterator[pd.DataFrame]:
    """Read what `to_csv` wrote, in one chunk at least. Arrow reads up to 32 chunks ahead."""
    with (
        path.open("rb") as file,
        csv.open_csv(
            file,
            csv.ReadOptions(block_size=megabytes * 2**20, use_threads=False),
            csv.ParseOptions(newlines_in_values=True),
            csv.ConvertOptions(
                column_types={k: _TYPES[v] for k, v in kinds.items()}, null_values=[""]
            ),
        ) as reader,
    ):
        is_empty = True
        for batch in reader:
            is_empty = False
            yield _map_text(batch.to_pandas(), unguard)
        if is_empty:
            yield reader.schema.empty_table().to_pandas()


def _map_text(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    table = table.copy(deep=False)
    for position, kind in enumerate(table.dtypes):
        if kind.kind not in "OUT":
            continue
        column = table.iloc[:, position]
        texts = (text for text in column.unique().tolist() if isinstance(text, str))
        if changed := {text: new for text in texts if (new := change(text)) != text}:
            table.isetitem(position, column.mask(column.isin(changed), column.map(changed)))
    return table

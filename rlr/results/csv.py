"""CSV in which names stay text, in a spreadsheet and on the way back."""

import io
import re
from collections.abc import Callable

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[-+][0-9]+(\.[0-9]+)?")


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _is_risky(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _is_risky(text) else text


def _is_risky(text: str) -> bool:
    # Looking past apostrophes makes `guard` reversible for text that already begins with one.
    bare = text.lstrip("'")
    return bare.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(bare)


def to_csv(table: pd.DataFrame) -> bytes:
    """Write every column, and no index, with floats in full."""
    guarded = _map_text(table, guard).set_axis([guard(name) for name in table.columns], axis=1)
    # With both characters as the line's end, a field that holds either one is quoted.
    has_return = any(column.str.contains("\r").any() for column in _text_columns(table).values())
    return guarded.to_csv(index=False, lineterminator="\r\n" if has_return else "\n").encode()


def from_csv(content: bytes, kinds: dict[str, type]) -> pd.DataFrame:
    """Read what `to_csv` wrote. Columns that `kinds` does not name hold floats."""
    names = pd.read_csv(io.BytesIO(content), nrows=0).columns
    kinds = dict.fromkeys(names, float) | kinds
    table = pd.read_csv(
        io.BytesIO(content),
        dtype=kinds,
        keep_default_na=False,
        na_values={name: [""] for name, kind in kinds.items() if kind is float},
    )
    return _map_text(table, unguard)


def _text_columns(table: pd.DataFrame) -> dict[int, pd.Series]:
    return {i: table.iloc[:, i] for i, kind in enumerate(table.dtypes) if kind == "str"}


def _map_text(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    table = table.copy(deep=False)
    for position, column in _text_columns(table).items():
        changed = {text: change(text) for text in column.dropna().unique() if change(text) != text}
        if changed:
            table.isetitem(position, column.map(changed).fillna(column))
    return table

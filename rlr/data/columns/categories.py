"""Columns of text to codes, in an order that does not depend on the order of the rows."""

import contextlib
import math
import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rlr.data.table import tidy

_PLAIN_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
# 1, +1 and 1.0 are one value. 007 and 7, or 1.1 and 1.10, may be different codes.
_WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:[.,]00?)?")


@dataclass(frozen=True, eq=False)
class Coded:
    codes: NDArray[np.intp]  # Positions in `values`, or -1 where missing.
    values: tuple[str, ...]
    # The spellings that were read as another one, or as missing.
    merged: tuple[str, ...]
    absent: tuple[str, ...]


def as_number(text: str) -> float:
    """Return the number that a label or option spells, or NaN."""
    return float(text.replace(",", ".")) if _PLAIN_NUMBER.fullmatch(text) else math.nan


def same_value(text: str) -> str:
    """Return the plainest spelling of a whole number, and any other text as it is."""
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(text)) else text


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the cells as text, with "" for a missing value."""
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        # With a missing value pandas holds long codes as floats, which print as 1.2345678901e+10.
        with contextlib.suppress(pa.ArrowInvalid):
            cells = cells.cast(pa.int64())
    return cells.cast(pa.string()).fill_null("")


def encode(cells: pa.ChunkedArray, missing: Collection[str]) -> Coded:
    """Code the cells. `missing` holds spellings, in any letter case."""
    encoded = as_text(cells).dictionary_encode().combine_chunks()
    raw = encoded.dictionary.to_pylist()
    texts = [tidy(text) for text in raw]
    unknown = {same_value(tidy(text).lower()) for text in missing}
    keys = [None if same_value(text.lower()) in unknown else same_value(text) for text in texts]

    spellings: dict[str, list[str]] = {}
    shown: dict[str, str] = {}
    for key, text, original in zip(keys, texts, raw, strict=True):
        if key is not None:
            spellings.setdefault(key, []).append(original)
            shown[key] = min(text, shown.get(key, text), key=lambda word: (len(word), word))
    order = sorted(shown, key=_natural)
    position = {key: at for at, key in enumerate(order)}
    lookup = np.array([-1 if key is None else position[key] for key in keys], dtype=np.intp)
    return Coded(
        codes=lookup[encoded.indices.to_numpy()],
        values=tuple(shown[key] for key in order),
        merged=tuple(
            text for key in order if len(spellings[key]) > 1 for text in sorted(spellings[key])
        ),
        absent=tuple(sorted({text for key, text in zip(keys, texts, strict=True) if key is None})),
    )


def _natural(text: str) -> tuple[float, str, str]:
    number = as_number(text)
    return math.inf if math.isnan(number) else number, text.casefold(), text

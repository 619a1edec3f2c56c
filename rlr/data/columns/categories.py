"""Columns of text to codes: of their own values, or of a training table's categories."""

import contextlib
import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rlr.data.table import Column, tidy

_PLAIN_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
# 1, +1 and 1.0 are one value. 007 and 7, or 1.1 and 1.10, may be different codes.
_WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:[.,]00?)?")
_MISSING, _UNSEEN = -1, -2
_PADDED = re.compile(r"[-+]?0\d")
_BOOLEANS = {"true": "1", "false": "0"}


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
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the cells as text, with "" for a missing value."""
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        # With a missing value pandas holds long codes as floats, which print as 1.2345678901e+10.
        with contextlib.suppress(pa.ArrowInvalid):
            cells = cells.cast(pa.int64())
    return cells.cast(pa.string()).fill_null("")


def _distinct(
    cells: pa.ChunkedArray, missing: Collection[str]
) -> tuple[list[str], list[str | None], NDArray[np.int32]]:
    """Return the distinct cells, the same tidied or None if missing, and each row's place."""
    encoded = as_text(cells).dictionary_encode().combine_chunks()
    raw = encoded.dictionary.to_pylist()
    absent = {same_value(tidy(text).lower()) for text in missing}
    texts = [None if same_value(text.lower()) in absent else text for text in map(tidy, raw)]
    return raw, texts, encoded.indices.to_numpy()


def encode(cells: pa.ChunkedArray, missing: Collection[str]) -> Coded:
    """Code the cells, whatever the order of the rows. `missing` has spellings in any case."""
    raw, texts, places = _distinct(cells, missing)
    keys = [text and same_value(text) for text in texts]

    spellings: dict[str, list[str]] = {}
    shown: dict[str, str] = {}
    for key, text, original in zip(keys, texts, raw, strict=True):
        if key is not None and text is not None:
            spellings.setdefault(key, []).append(original)
            shown[key] = min(text, shown.get(key, text), key=lambda word: (len(word), word))
    order = sorted(shown, key=_natural)
    position = {key: at for at, key in enumerate(order)}
    lookup = np.array([-1 if key is None else position[key] for key in keys], dtype=np.intp)
    return Coded(
        codes=lookup[places],
        values=tuple(shown[key] for key in order),
        merged=tuple(
            text for key in order if len(spellings[key]) > 1 for text in sorted(spellings[key])
        ),
        absent=tuple(
            sorted({tidy(cell) for key, cell in zip(keys, raw, strict=True) if key is None})
        ),
    )


def _natural(text: str) -> tuple[float, str, str]:
    number = as_number(text)
    return math.inf if math.isnan(number) else number, text.casefold(), text


@dataclass(frozen=True, eq=False)
class Matched:
    # Positions among the categories, or -1 where a cell is missing or unseen.
    codes: NDArray[np.intp]
    is_unseen: NDArray[np.bool_]
    # The unseen texts, in order of appearance.
    unseen: tuple[str, ...]
    # The texts that matched only in another letter case or spacing, each with its category.
    recased: dict[str, str]


def match(
    column: Column, categories: Sequence[str], missing: Collection[str], usual: Collection[str]
) -> Matched:
    """Code the cells. The user's `missing` beats a category, which beats the `usual` spellings."""
    known = _Known(categories)
    is_stored = column.kind == "number" or (column.stored is not None and column.stored.any())
    is_stored = is_stored or str(column.cells.type) != "string"
    recased: dict[str, str] = {}

    def code(text: str | None) -> int:
        if text is None:
            return _MISSING
        found = known.find(text, bool(is_stored))
        if found is not None or text.lower() in usual:
            return _MISSING if found is None else found
        if len(alike := known.folded.get(_folded(text), [])) != 1:
            return _UNSEEN
        recased[text] = categories[alike[0]]
        return alike[0]

    _, texts, places = _distinct(column.cells, missing)
    lookup = np.array([code(text) for text in texts], dtype=np.intp)
    codes = lookup[places]
    unseen = dict.fromkeys(str(texts[at]) for at in np.flatnonzero(lookup == _UNSEEN))
    return Matched(np.maximum(codes, _MISSING), codes == _UNSEEN, tuple(unseen), recased)


class _Known:
    """Finds a category by its text, or else by what another program would make of that text."""

    def __init__(self, categories: Sequence[str]) -> None:
        self.exact = {same_value(text): at for at, text in enumerate(categories)}
        self.respelt: dict[str | float, list[int]] = {}
        self.folded: dict[str, list[int]] = {}
        for at, text in enumerate(categories):
            self.folded.setdefault(_folded(text), []).append(at)
            for key in {*_respellings(text, is_stored=True)}:
                self.respelt.setdefault(key, []).append(at)

    def find(self, text: str, is_stored: bool) -> int | None:
        if (at := self.exact.get(same_value(text))) is not None:
            return at
        for key in _respellings(text, is_stored):
            if len(found := self.respelt.get(key, [])) == 1:
                return found[0]
        if text.lower() in _BOOLEANS:
            return self.exact.get(_BOOLEANS[text.lower()])
        boolean = next((word for word, digit in _BOOLEANS.items() if digit == same_value(text)), "")
        return found[0] if len(found := self.respelt.get(boolean, [])) == 1 else None


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _respellings(text: str, is_stored: bool) -> list[str | float]:
    """Return keys that equal values share: TRUE and true, or 1,5 and 1.5.

    A cell that `is_stored` as a number has lost its spelling, so it also equals 1.50, but not 007.
    """
    if text.lower() in _BOOLEANS:
        return [text.lower()]
    number = as_number(text)
    if math.isnan(number):
        return []
    keys: list[str | float] = [text.replace(",", ".")]
    # Longer codes would share a float.
    if is_stored and not _PADDED.match(text) and abs(number) < 2**53:
        keys += [number] if number.is_integer() else [number, float(np.float32(number))]
    return keys

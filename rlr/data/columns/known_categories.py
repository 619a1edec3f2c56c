"""New cells to the categories, or classes, of a training table."""

import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlr.data.columns.categories import as_number, as_text, same_value
from rlr.data.table import Column, tidy

_MISSING, _UNSEEN = -1, -2
_PADDED = re.compile(r"[-+]?0\d")
_BOOLEANS = {"true": "1", "false": "0"}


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
    absent = {same_value(tidy(text).lower()) for text in missing}
    is_stored = column.kind == "number" or (column.stored is not None and column.stored.any())
    is_stored = is_stored or str(column.cells.type) != "string"
    recased: dict[str, str] = {}

    def code(text: str) -> int:
        if same_value(text.lower()) in absent:
            return _MISSING
        found = known.find(text, bool(is_stored))
        if found is not None or text.lower() in usual:
            return _MISSING if found is None else found
        if len(alike := known.folded.get(_folded(text), [])) != 1:
            return _UNSEEN
        recased[text] = categories[alike[0]]
        return alike[0]

    encoded = as_text(column.cells).dictionary_encode().combine_chunks()
    texts = [tidy(text) for text in encoded.dictionary.to_pylist()]
    lookup = np.array([code(text) for text in texts], dtype=np.intp)
    codes = lookup[encoded.indices.to_numpy()]
    unseen = dict.fromkeys(texts[at] for at in np.flatnonzero(lookup == _UNSEEN))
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

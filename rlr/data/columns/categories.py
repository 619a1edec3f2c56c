"""Columns of text to codes: of their own values, or of a training table's categories."""

import functools
import hashlib
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rlr.data.columns.spellings import (
    MISSING_CATEGORY,
    MISSING_NUMBER,
    NO_VALUE,
    NUMBER,
    PLACEHOLDERS,
    as_text,
    matches,
    without,
)
from rlr.data.identifiers import names_a_measurement, names_a_record, names_an_id
from rlr.data.table import Column, tidy
from rlr.messages.notice import Notice
from rlr.messages.wording import quote, quoted

# A value with fewer rows may be one person's, so no run folder or saved model shows it.
FEWEST_ROWS = 5
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
# 1, +1 and 1.0 are one value. 007 and 7, or 1.1 and 1.10, may be different codes.
_WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:[.,]00?)?")
_MISSING, _UNSEEN = -1, -2
BOOLEANS = {"true": "1", "false": "0"}


@dataclass(frozen=True, eq=False)
class Coded:
    codes: NDArray[np.intp]  # Positions in `values`, or -1 where missing.
    values: tuple[str, ...]
    # The spellings that were read as another one, each with that one's code, and as missing.
    merged: dict[str, int]
    absent: tuple[str, ...]

    def merging_notices(self, column: str) -> list[Notice]:
        if not self.merged:
            return []
        rows = np.bincount(self.codes[self.codes >= 0])
        text, code = max(self.merged.items(), key=lambda item: rows[item[1]])
        example = f", such as {quoted([text, self.values[code]])}" * int(rows[code] >= FEWEST_ROWS)
        sentence = (
            f"In {quote(column)}, merged the spellings of one value{example}. If they differ, list "
            'the column in the option "keep".'
        )
        return [Notice("spellings_merged", sentence, column)]


def as_number(text: str) -> float:
    """Return the number that a label or option spells, or NaN."""
    return float(text.replace(",", ".")) if _PLAIN_NUMBER.fullmatch(text) else math.nan


def same_value(text: str) -> str:
    """Return the plainest spelling of a whole number, and any other text as it is."""
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def has_placeholders(distinct: pa.Array) -> bool:
    """Whether these cells are numbers but for a mark such as "-", which is then no category."""
    known = without(distinct, *MISSING_NUMBER).drop_null()
    others = without(known, *PLACEHOLDERS).drop_null()
    return 0 < len(others) < len(known) and bool(matches(others, NUMBER).all())


def holds_codes(column: Column) -> bool:
    """Whether its cells are categories even if they look like numbers.

    They are where the source declares so, and where they are padded with zeros, as 00501 is. But
    measurements are padded too, so the name decides, or else the values must be few or all differ.
    A DataFrame's text is codes if it has few values, or only digits of one length, three or more.
    """
    if column.kind not in (None, "text"):
        return column.kind == "category"
    if column.kind == "text":
        distinct = column.cells.unique().drop_null()
        has_one_length = len(pc.utf8_length(distinct).unique()) == 1
        if len(distinct) <= np.clip(len(column.cells) / 4, 5, 20):
            if not has_placeholders(distinct):
                return True
        elif has_one_length and matches(distinct, r"^\d\d\d+$").all():
            return True
    # A few cells rule most columns out. Two digits, as in 08, are a month, an hour or an age.
    numbers = (text for text in column.cells[:20].to_pylist() if text and text[0].isdigit())
    if any(len(text) < 3 or "." in text or "," in text for text in numbers):
        return False
    if not matches(column.cells, r"^0\d\d+$").any() or names_a_measurement(column.name):
        return False
    if names_an_id(column.name) or names_a_record(column.name):
        return True
    values, rows = len(column.cells.unique()), len(column.cells)
    return values == rows or values <= max(20, rows / 5)


def _distinct(
    cells: pa.ChunkedArray, missing: Collection[str]
) -> tuple[list[str], list[bool], NDArray[np.int32]]:
    """Return the distinct cells, tidied, whether each is missing, and each row's place."""
    encoded = as_text(cells).dictionary_encode()
    encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
    texts = list(map(tidy, encoded.dictionary.to_pylist()))
    absent = {same_value(tidy(text).lower()) for text in missing}
    return texts, [same_value(text.lower()) in absent for text in texts], encoded.indices.to_numpy()


def encode(cells: pa.ChunkedArray, missing: Collection[str], as_typed: bool = False) -> Coded:
    """Code the cells, whatever the order of the rows. `missing` has spellings in any case.

    Spellings of a whole number are one value, and so, unless `as_typed`, are texts that differ only
    by letter case or spaces. It is shown in its shortest spelling, or else its commonest.
    """
    texts, is_absent, places = _distinct(cells, missing)
    rows: Counter[str] = Counter()
    for text, absent, count in zip(texts, is_absent, np.bincount(places).tolist(), strict=True):
        if not absent:
            rows[text] += count
    key = same_value if as_typed or _case_has_meaning(rows) else _folded
    shown: dict[str, str] = {}
    read_as = {
        text: shown.setdefault(key(text), text)
        for text in sorted(rows, key=lambda text: (len(text), -rows[text], text))
    }
    position = {value: at for at, value in enumerate(sorted(shown.values(), key=_natural))}
    lookup = [position[read_as[text]] if text in rows else _MISSING for text in texts]
    return Coded(
        codes=np.array(lookup, dtype=np.intp)[places],
        values=tuple(position),
        merged={text: position[value] for text, value in read_as.items() if text != value},
        absent=tuple(sorted(set(texts) - set(rows) - NO_VALUE)),
    )


def read_categories(
    column: Column, missing: Collection[str], usual: frozenset[str], as_typed: bool
) -> Coded:
    """Read the `usual` spellings as missing too, unless the source declares them as categories."""
    usual = NO_VALUE if column.kind == "category" else usual
    coded = encode(column.cells, {*usual, *missing}, as_typed)
    # Among codes such as EU and AS, NA is North America or Namibia.
    if "NA" in coded.absent and all(re.fullmatch("[A-Z]{2}", text) for text in coded.values):
        return encode(column.cells, {*(usual - {"na"}), *missing}, as_typed)
    return coded


def read_texts(column: Column, missing: Collection[str]) -> pd.array:
    """Read free text. A missing value is "", which text vectorisers take, as they do not NaN."""
    coded = encode(column.cells, {*MISSING_CATEGORY, *missing}, as_typed=True)
    return pd.array(np.array([*coded.values, ""], dtype=object)[coded.codes], "string[python]")


def _case_has_meaning(texts: Collection[str]) -> bool:
    """Whether these are genotypes, such as AA, Aa and aa, or the letters of an alphabet."""
    letters = [text for text in texts if len(text) == 1]
    is_alphabet = len(letters) - len(set(map(str.lower, letters))) > 10
    return is_alphabet or all(re.fullmatch(r"(?i)(([a-z])\2)+", text) for text in texts)


def _natural(text: str) -> tuple[float, str, str]:
    number, text = as_number(text), same_value(text)
    return math.inf if math.isnan(number) else number, text.casefold(), text


def _folded(text: str) -> str:
    return same_value(" ".join(unicodedata.normalize("NFKC", text).casefold().split()))


def _loose(text: str) -> str:
    """Return what survives another program's rewriting: 00501 as 501, 1,50 as 1.5, TRUE as 1."""
    text = _folded(text)
    if text.isdigit():
        return text.lstrip("0") or "0"
    if not abs(number := as_number(text)) < 2**53:  # A word, or a code too long for a float.
        return BOOLEANS.get(text, text)
    # Seven digits are all that a float32 keeps.
    return f"{number:.7g}" if abs(number) < 1e5 else f"{number:.15g}"


def by_loose_spelling(categories: Sequence[str]) -> dict[str, int]:
    """Return the positions of the categories that no other could be taken for."""
    keys = list(map(_loose, categories))
    counts = Counter(keys)
    return {key: at for at, key in enumerate(keys) if counts[key] == 1}


def _digest(text: str) -> str:
    return f"#{hashlib.sha256(text.encode()).hexdigest()[:16]}"


def is_digest(name: str) -> bool:
    return re.fullmatch("#[0-9a-f]{16}", name) is not None


def digests(categories: Sequence[str]) -> list[str]:
    """Return a name for each that does not show it, and by which `match` still finds it."""
    loose = {at: key for key, at in by_loose_spelling(categories).items()}
    return [_digest(loose.get(at, same_value(text))) for at, text in enumerate(categories)]


@dataclass(frozen=True, eq=False)
class Matched:
    # Positions among the categories, or -1 where a cell is missing or unseen.
    codes: NDArray[np.intp]
    is_unseen: NDArray[np.bool_]
    # The unseen texts, in order of appearance.
    unseen: tuple[str, ...]
    # The texts that matched in another spelling, each with its category.
    respelt: dict[str, str]


def match(
    column: Column, categories: Sequence[str], missing: Collection[str], usual: Collection[str]
) -> Matched:
    """Code the cells. The user's `missing` beats a category, which beats the `usual` spellings."""
    exact = {same_value(text): at for at, text in enumerate(categories)}
    loose: dict[str, int] = {}
    respelt = {}

    def code(text: str) -> int:
        if (plain := same_value(text)) in exact:
            return exact[plain]
        key = _loose(text)
        for name in (_digest(plain), _digest(key)):
            if name in exact:
                return exact[name]
        if text.lower() in usual:
            return _MISSING
        if not loose:  # Most tables never need it.
            loose.update(by_loose_spelling(categories))
        if key in loose and key not in BOOLEANS.values():
            respelt[text] = categories[loose[key]]
        return loose.get(key, _UNSEEN)

    texts, is_absent, places = _distinct(column.cells, missing)
    pairs = zip(texts, is_absent, strict=True)
    lookup = np.array([_MISSING if absent else code(text) for text, absent in pairs], np.intp)
    codes = lookup[places]
    unseen = dict.fromkeys(texts[at] for at in np.flatnonzero(lookup == _UNSEEN))
    return Matched(np.maximum(codes, _MISSING), codes == _UNSEEN, tuple(unseen), respelt)


def categorical(codes: NDArray[np.intp], categories: Sequence[Any]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, dtype=_dtype(tuple(categories)), validate=False)


@functools.lru_cache(1024)  # Making one takes longer than predicting a row.
def _dtype(categories: tuple[Any, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(list(categories))


def codes_among(values: pd.Categorical, categories: Sequence[Any], other: int) -> NDArray[np.intp]:
    """Return positions among other categories: `other` for a value not there, -1 if missing."""
    positions = {name: at for at, name in enumerate(categories)}
    lookup = [positions.get(name, other) for name in values.categories.tolist()]
    return np.array([*lookup, -1], dtype=np.intp)[values.codes]

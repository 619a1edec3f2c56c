"""Columns that only tell the rows apart: row numbers, codes, names and addresses.

As features they teach a model nothing about new rows, and in a sorted file they hold the label.
"""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rlr.data.columns.spellings import is_named_like_a_measurement, matches
from rlr.data.giveaways import ENOUGH_ROWS

_ID_NAME = r"(?i:(^|[\W_]|user|customer|patient|person)(id|key|[ug]uid)\.?$|^id[\W_])|[a-z](Id|ID)$"
_ADDRESS = r"^[^@\s]+@[^@\s]+\.[a-z]+$"
# These also name measurements, as in "votes_no" and "Reynolds number".
_CODE_NAME = r"(?i:(^|[\W_])(no|nr|num|number|code|index|serial|phone)\.?$)|[a-z](No|Number)$"


def is_named_like_an_id(name: str) -> bool:
    return re.search(rf"{_ID_NAME}|(?i:(^|[\W_])(index|no|nr)\.?$)", name) is not None


def is_written_index(name: str, values: NDArray[np.float64]) -> bool:
    """Whether a first column is the index that pandas and R write by default."""
    return name in ("", "Unnamed: 0") and bool(
        (values % 1 == 0).all() and (np.diff(values) > 0).all()
    )


def texts_identify_rows(name: str, cells: pa.ChunkedArray, distinct: int) -> bool:
    """Whether most rows have a value, and nine in ten of those differ.

    Under a name like id, half is enough. E-mail addresses name people however often they recur.
    """
    known = cells.drop_null()
    if len(known) < max(ENOUGH_ROWS, len(cells) / 2):
        return False
    share = 0.5 if re.search(_ID_NAME, name) else 0.9
    return distinct > share * len(known) or bool(matches(known[:200], _ADDRESS).mean() > 0.9)


def numbers_identify_rows(name: str, values: NDArray[np.float64], is_alone: bool) -> bool:
    """Whether these whole numbers are labels. That they all differ, or rise, is not enough.

    They are if the name says so, or if they count the rows: each occurs once, and they fill their
    range. A run of years, a short run that starts above 1, a run under a measurement's name and a
    table's only feature (`is_alone`) are taken for measurements.
    """
    known = values[np.isfinite(values)]
    if len(known) < max(ENOUGH_ROWS, len(values) / 2) or (known != np.round(known)).any():
        return False
    distinct, low, high = len(pd.unique(known)), known.min(), known.max()
    counts_rows = bool(distinct == len(known) and high - low < 1.5 * len(known))
    if re.fullmatch(r"(?i)|unnamed: 0|index|row[._ ]?(names?)?", name):
        return counts_rows or bool((np.diff(known) > 0).all())
    if re.search(_ID_NAME, name):
        return distinct > len(known) / 2
    if is_alone or is_named_like_a_measurement(name):
        return False
    if re.search(_CODE_NAME, name):
        has_one_length = low >= 10_000 and len(f"{low:.0f}") == len(f"{high:.0f}")
        return counts_rows or (has_one_length and distinct > 0.9 * len(known))
    are_years = low > 1600 and high <= 2100
    return counts_rows and not are_years and bool(low in (0, 1) or len(known) >= 100)

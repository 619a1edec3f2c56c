"""Columns that only tell the rows apart: row numbers, codes, names and addresses.

As features they teach a model nothing about new rows, and in a sorted file they hold the label.
"""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rlr.data.columns.spellings import matches
from rlr.data.names import UNITS as UNITS
from rlr.data.names import names_a_measurement, names_a_record, names_an_id, words
from rlr.data.separation import ENOUGH_ROWS

_ADDRESS = r"^[^@\s]+@[^@\s]+\.[a-z]+$"


def is_named_like_an_id(name: str) -> bool:
    return names_an_id(name) or re.search(r"\b(index|no|nr)$", words(name)) is not None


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
    share = 0.5 if names_an_id(name) else 0.9
    return distinct > share * len(known) or bool(matches(known[:200], _ADDRESS).mean() > 0.9)


def numbers_identify_rows(
    name: str, values: NDArray[np.float64], is_first: bool, is_alone: bool
) -> bool:
    """Whether these whole numbers are labels. That they all differ, or rise, is not enough.

    They are if the name says so, or if they count the rows: each occurs once, they fill their
    range, and they are the first column or follow the file's order. Otherwise they may be ranks.
    A run of years, a short run that starts above 1, a run under a measurement's name and a table's
    only feature (`is_alone`) are taken for measurements.
    """
    known = values[np.isfinite(values)]
    if len(known) < max(ENOUGH_ROWS, len(values) / 2) or (known != np.round(known)).any():
        return False
    distinct, low, high = len(pd.unique(known)), known.min(), known.max()
    is_run = bool(distinct == len(known) and high - low < 1.5 * len(known))
    steps = np.diff(known)
    if re.fullmatch(r"(?i)|unnamed: 0|index|row[._ ]?(names?)?", name):
        return is_run or bool((steps > 0).all())
    if names_an_id(name):
        return distinct > len(known) / 2
    if is_alone or names_a_measurement(name):
        return False
    if names_a_record(name):
        return distinct > 0.9 * len(known)
    if re.search(r"\b(no|nr|num|number|index)$", words(name)):
        return is_run
    # A file that was sorted by its label keeps this order within each class.
    counts_rows = is_run and (is_first or abs(np.sign(steps).mean()) > 0.8)
    are_years = low > 1600 and high <= 2100
    return bool(counts_rows and not are_years and (low in (0, 1) or len(known) >= 100))

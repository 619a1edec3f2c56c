"""Columns that only tell the rows apart: row numbers, codes, names and addresses.

As features they teach a model nothing about new rows, and in a sorted file they hold the label.
A dose may run from 1 to 30, as a row's number does, so the column's name has a say too.
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.columns.spellings import MISSING_CATEGORY, as_text, matches, without
from rlr.data.table import Column

# Below this many rows, distinct values and clean separations happen by chance.
ENOUGH_ROWS = 20
# In measurements, two rows are half as likely to tie as to be 1 apart. So the chance that this
# many are 1 apart, and none tie, is 5 in a million.
_NEIGHBOURS = 30
_ADDRESS = r"^[^@\s]+@[^@\s]+\.[a-z]+$"

# These match a name's `words`. A table may hold several rows for each of the units.
UNITS = (
    "subject|patient|person|participant|individual|respondent|student|customer|client|user|account|"
    "employee|player|speaker|animal|firm|company|site|clinic|hospital|"
    "centre|center|store|shop|farm|device|machine|session|batch|cluster"
)
_RECORDS = "cust|emp|member|case|sample|record|row|obs|order|invoice|ticket|policy|claim|loan"
_MEASURES = (
    "time|timestamp|date|year|quarter|month|week|day|doy|hour|minute|second|period|step|age|"
    "rank|position|dose|size|count|amount|balance|price|cost|income|salary|score|length|height|"
    "weight|depth|distance|area|temperature|pressure|speed|frequency|wavelength|angle|bearing|"
    "direction|dir"
)


def words(name: str) -> str:
    """Return "day of year" for DayOfYear or day_of_year."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()


def names_a_measurement(name: str) -> bool:
    return bool(re.search(rf"\b({_MEASURES})s?\b", words(name)) or re.fullmatch(r"[txyz]\d*", name))


def names_an_id(name: str) -> bool:
    """Such as id, PatientID, custid or id_client, but not id_score."""
    if re.search(rf"\b({UNITS}|{_RECORDS})?(id|key|[ug]uid)$", words(name)):
        return True
    return words(name).startswith("id ") and not names_a_measurement(name)


def names_a_record(name: str) -> bool:
    """Such as customer, invoice_no or zip, but not spend_per_customer or Reynolds_number."""
    numbered = rf"({UNITS}|{_RECORDS}|serial|phone) ?(no|nr|num|number)"
    coded = "code|zip|zipcode|postcode|serial|phone|seqn"
    return re.search(rf"^({UNITS})$|\b({numbered}|{coded})$", words(name)) is not None


def is_named_like_an_id(name: str) -> bool:
    return names_an_id(name) or re.search(r"\b(index|no|nr)$", words(name)) is not None


def is_written_index(name: str, values: NDArray[np.float64]) -> bool:
    """Whether a first column is the index that pandas and R write by default."""
    return name in ("", "Unnamed: 0") and _rise(values)


def texts_identify_rows(column: Column, missing: Collection[str]) -> bool:
    """Whether most rows have a value, and nine in ten of those differ.

    Under a name like id, half is enough. E-mail addresses name people however often they recur.
    """
    known = without(as_text(column.cells), *MISSING_CATEGORY, *missing).drop_null()
    if len(known) < max(ENOUGH_ROWS, len(column.cells) / 2):
        return False
    most_differ = len(known.unique()) > (0.5 if names_an_id(column.name) else 0.9) * len(known)
    return most_differ or bool(matches(known[:200], _ADDRESS).mean() > 0.9)


def numbers_identify_rows(
    name: str, values: NDArray[np.float64], is_first: bool, is_alone: bool
) -> bool:
    """Whether these whole numbers are labels. That they all differ, or rise, is not enough.

    They are if the name says so, or if they count the rows: none repeats although they lie too
    close for that to be chance, and they are the first column or follow the file's order. Otherwise
    they may be ranks. A run of years, a short run that starts above 1, a run under a measurement's
    name and a table's only feature (`is_alone`) are taken for measurements.
    """
    known = values[np.isfinite(values)]
    if len(known) < max(ENOUGH_ROWS, len(values) / 2) or (known != np.round(known)).any():
        return False
    distinct, low, high = len(pd.unique(known)), known.min(), known.max()
    is_run = distinct == len(known) and bool(
        high - low < 1.5 * len(known) or (np.diff(np.sort(known)) == 1).sum() >= _NEIGHBOURS
    )
    if re.fullmatch(r"(?i)|unnamed: 0|index|row[._ ]?(names?)?", name):
        return is_run or _rise(known)
    if names_an_id(name):
        return distinct > len(known) / 2
    if is_alone or names_a_measurement(name):
        return False
    if names_a_record(name):
        return distinct > 0.9 * len(known)
    if re.search(r"\b(no|nr|num|number|index)$", words(name)):
        return is_run
    # A file that was sorted by its label keeps this order within each class.
    counts_rows = is_run and (is_first or abs(np.sign(np.diff(known)).mean()) > 0.8)
    return bool(counts_rows and not _are_years(known) and (low in (0, 1) or len(known) >= 100))


def may_identify_rows(name: str, values: NDArray[np.float64]) -> bool:
    """Whether these could be sparse ids. Nothing tells those from a price that sorts the table."""
    is_sorted = len(values) >= ENOUGH_ROWS and _rise(values)
    return is_sorted and not names_a_measurement(name) and not _are_years(values)


def _rise(values: NDArray[np.float64]) -> bool:
    """Whether these are whole numbers, each above the one before."""
    return bool((values[1:] > values[:-1]).all() and (values == np.round(values)).all())


def _are_years(values: NDArray[np.float64]) -> bool:
    return bool(values.min() > 1600 and values.max() <= 2100)

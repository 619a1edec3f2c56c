"""How people spell numbers, dates and missing values.

The patterns of cells are in the subset that Python and Arrow share, and ignore letter case.
"""

import contextlib
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

NO_VALUE = frozenset({"", "?"})
MISSING_CATEGORY = NO_VALUE | {"na", "n/a", "#n/a", "<na>", "nan", "null", "<null>"}
MISSING_NUMBER = MISSING_CATEGORY | {"none", "-nan"}
MISSING_LABEL = MISSING_CATEGORY | {"-nan", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
# Among numbers or dates, these may mean that a value is missing, or that it is 0.
PLACEHOLDERS = frozenset({"-", "--", "---", "–", "—", "−", ".", "..", "...", "…", "*", "_", "/"})

CURRENCY = "[$€£¥₹]"
GROUPING = "[ '’\xa0\u202f\u2009]"
ACCOUNTING_ZERO = rf"^(?:{CURRENCY}\s*[-–—]|[-–—]\s*{CURRENCY})$"
_SIGN = "[-+−–]"
_DIGITS = rf"(?:\d(?:[\d.,]|{GROUPING}\d\d\d)*|[.,]\d+)(?:e[-+]?\d+)?"
# Anything that someone would call a number, whether or not it is a valid one.
NUMBER = (
    rf"^'?\(?{_SIGN}?\s?(?:{CURRENCY}\s*)?\(?{_SIGN}?(?:{_DIGITS}|inf|infinity|∞)"
    rf"{GROUPING}?(?:%|{CURRENCY})?\)?-?$"
)
# 42:33:00 and 42:33, or pandas' "1 days 18:33:00".
DURATION = (
    r"^(?:(?P<days>-?\d+) days?,? \+?)?(?P<sign>-)?(?:(?P<hours>\d+):)?"
    r"(?P<minutes>\d+):(?P<seconds>[0-5]\d(?:\.\d+)?)$"
)

_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
# Databases write the last three for "always" and "never".
_YEAR = r"(?:(?:1[6-9]|2[01])\d\d|0001|2999|9999)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# The groups are the hour, the minute, the second, the "a" of a.m., and the zone.
TIME = (
    r"(\d+):([0-5]\d)(?::([0-6]\d(?:[.,]\d+)?))?\s?(?:([ap])\.?m\.?)?"
    r"\s?(z|utc|gmt|(?:utc|gmt)?[-+]\d\d(?::?\d\d)?)?"
)
_DATES = (
    rf"{_YEAR}[-/.]\s?{_DAY}[-/.]\s?{_DAY}",
    rf"{_DAY}[-/.]\s?{_DAY}[-/.]\s?{_YEAR}",
    rf"{_DAY}/{_DAY}/\d\d",
    r"[0-3]\d[-.][0-3]\d[-.]\d\d",
    rf"{_DAY}(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH}[-/, ]*(?:{_YEAR}|\d\d)",
    rf"{_MONTH}[-/ ]{_DAY}(?:st|nd|rd|th)?[-/, ]+(?:{_YEAR}|\d\d)",
)
DATE = rf"^(?:(?:[a-z]+,? )?(?:{'|'.join(_DATES)})(?:(?:t|,? +){TIME})?|{TIME})$"
# With a point the month needs both its digits, since 1.2010 is an ordinary number.
MONTH_AND_YEAR = (
    rf"^(?:{_YEAR}[-/](?:0?[1-9]|1[0-2])"
    rf"|(?:(?:0[1-9]|1[0-2])[-/.]|[1-9]/|{_MONTH}[-/ ]){_YEAR})$"
)


def is_number(text: str) -> bool:
    return re.match(NUMBER, text, re.IGNORECASE) is not None


def matches(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Mark the cells in which the pattern is found."""
    return marked(pc.match_substring_regex(cells, pattern, ignore_case=True))


def marked(flags: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.array(flags.fill_null(False).to_numpy(zero_copy_only=False), dtype=bool)


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the cells as text, with "" for a missing value."""
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        # With a missing value pandas holds long codes as floats, which print as 1.2345678901e+10.
        with contextlib.suppress(pa.ArrowInvalid):
            cells = cells.cast(pa.int64())
    texts = cells if cells.type == pa.string() else cells.cast(pa.string())
    return texts.fill_null("") if texts.null_count else texts


def without(cells: pa.ChunkedArray, *spellings: str) -> pa.ChunkedArray:
    """Trim the cells, and make null those that are one of the `spellings`, in any letter case."""
    cells = pc.utf8_trim_whitespace(cells)
    lower = pa.array([text.strip().lower() for text in spellings], pa.string())
    absent = pc.is_in(pc.utf8_lower(cells), lower)
    return pc.if_else(absent, None, cells) if pc.any(absent).as_py() else cells

"""How people spell numbers, dates and missing values.

The patterns are in the subset that Python and Arrow share, and ignore letter case.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

NO_VALUE = frozenset({"", "?"})
MISSING_CATEGORY = NO_VALUE | {"na", "n/a", "#n/a", "<na>", "nan", "null", "<null>"}
MISSING_NUMBER = MISSING_CATEGORY | {"none", "-nan"}

CURRENCY = "[$€£¥₹]"
GROUPING = "[ '’\xa0\u202f\u2009]"
_SIGN = "[-+−–]"
_DIGITS = rf"(?:\d(?:[\d.,]|{GROUPING}\d\d\d)*|[.,]\d+)(?:e[-+]?\d+)?"
# Anything that someone would call a number, whether or not it is a valid one.
NUMBER = (
    rf"^'?\(?{_SIGN}?\s?(?:{CURRENCY}\s?)?\(?{_SIGN}?(?:{_DIGITS}|inf|infinity|∞)"
    rf"{GROUPING}?(?:%|{CURRENCY})?\)?-?$"
)

_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_YEAR = r"(?:1[6-9]|2[01])\d\d"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s?(?:[ap]\.?m\.?)?\s?(?:z|utc|gmt|[-+]\d\d:?\d\d)?"
_DATES = (
    rf"{_YEAR}[-/.]\s?{_DAY}[-/.]\s?{_DAY}",
    rf"{_DAY}[-/.]\s?{_DAY}[-/.]\s?{_YEAR}",
    rf"{_DAY}/{_DAY}/\d\d",
    r"[0-3]\d[-.][0-3]\d[-.]\d\d",
    rf"{_DAY}(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH}[-/, ]*(?:{_YEAR}|\d\d)",
    rf"{_MONTH}[-/ ]{_DAY}(?:st|nd|rd|th)?[-/, ]+(?:{_YEAR}|\d\d)",
)
DATE = rf"^(?:(?:[a-z]+,? )?(?:{'|'.join(_DATES)})(?:(?:t|,? +){_TIME})?|{_TIME})$"


def is_number(text: str) -> bool:
    return re.match(NUMBER, text, re.IGNORECASE) is not None


def matches(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Mark the cells in which the pattern is found."""
    return marked(pc.match_substring_regex(cells, pattern, ignore_case=True))


def marked(flags: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.array(flags.fill_null(False).to_numpy(zero_copy_only=False), dtype=bool)

"""Dates in the patterns of Java's SimpleDateFormat, which is how ARFF declares them."""

import re
from collections.abc import Callable
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from rlr.data.columns.spellings import marked
from rlr.data.table import Column, Table
from rlr.messages.errors import InputError
from rlr.messages.wording import quote

# Stands for 1970-01-01, the date that a sparse row leaves out.
EPOCH = "<epoch>"
_PIECE = re.compile(r"'(?:[^']|'')*'|([A-Za-z])\1*|.")
# Each letter's directive when it is written once, twice, and so on. The last serves for longer.
_DIRECTIVES = {
    "y": "YyY",
    "M": "mmbB",
    "d": "d",
    "D": "j",
    "E": "aaaA",
    "H": "H",
    "h": "I",
    "a": "p",
    "m": "M",
    "s": "S",
    "S": "f",
    **dict.fromkeys("XZz", "z"),
}


def iso_dates(table: Table, column: Column, pattern: str) -> pa.ChunkedArray:
    """Return the column's dates in ISO 8601."""
    place = f"{table.origin}: column {quote(column.name)}"
    remedy = 'Mend it, or list the column in the option "drop".'
    try:
        parse = _parser(pattern)
    except ValueError as cause:
        raise InputError(
            f"{place}: cannot use the date pattern {quote(pattern)}: {cause}. {remedy}"
        ) from None
    distinct, dates = column.cells.unique().drop_null(), []
    for text in distinct.to_pylist():
        try:
            dates.append(datetime(1970, 1, 1) if text == EPOCH else parse(text))
        except ValueError:
            form = quote(pattern or "yyyy-MM-dd'T'HH:mm:ss")
            problem = f"is not a date of the declared form {form}. {remedy}"
            raise table.cell_error(column, marked(pc.equal(column.cells, text)), problem) from None
    # Two digits are read as 1969 to 2068, which would put 68 a century after 69.
    years = [date.year for date in dates]
    if "yy" in re.findall("y+", pattern) and years and max(years) - min(years) > 50:
        raise InputError(f"{place}: its years may be of either century. Give them four digits.")
    texts = pa.array([date.isoformat() for date in dates], pa.string())
    return texts.take(pc.index_in(column.cells, distinct))


def _parser(pattern: str) -> Callable[[str], datetime]:
    """Return a function from text to its moment. Both raise ValueError for what is unreadable."""
    if not pattern:
        return datetime.fromisoformat
    form, used = "", []
    for piece in _PIECE.finditer(pattern):
        text, letter = piece[0], piece[1]
        if not letter:
            literal = text[1:-1].replace("''", "'") or "'" if text[0] == "'" else text
            form += literal.replace("%", "%%")
            continue
        if letter not in _DIRECTIVES:
            raise ValueError(f'the letter "{letter}" is not supported')
        used.append(letter)
        form += "%" + _DIRECTIVES[letter][: len(text)][-1]
    if len(set(used)) < len(used) or ({"y", "d"} <= set(used) and "M" not in used):
        raise ValueError('it must name each part once, with "MM" for months and "mm" for minutes')
    year, year_form = ("", "") if "y" in used else ("1970 ", "%Y ")

    def parse(text: str) -> datetime:
        if "%z" in form:
            text = re.sub(r"(GMT|UTC)([-+]?)", lambda zone: zone[2] or "Z", text)
        return datetime.strptime(year + text, year_form + form)

    return parse

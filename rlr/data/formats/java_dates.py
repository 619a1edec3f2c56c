"""Dates in the patterns of Java's SimpleDateFormat, which is how ARFF declares them."""

import re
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
_DIRECTIVES = {"y": "YyY", "M": "mmbB", "d": "d", "D": "j", "E": "aaaA"}
_DIRECTIVES |= dict(zip("HhamsSXZz", "HIpMSfzzz", strict=True))
_REMEDY = 'Mend it, or list the column in the option "drop".'


def iso_dates(table: Table, column: Column, pattern: str) -> pa.ChunkedArray:
    """Return the column's dates in ISO 8601."""
    place = f"{table.origin}: column {quote(column.name)}"
    used = [piece[1] for piece in _PIECE.finditer(pattern) if piece[1]]
    lacks_months = {"y", "d"} <= set(used) and "M" not in used
    if lacks_months or len(_DIRECTIVES.keys() & used) < len(used):
        raise InputError(
            f"{place}: cannot use the date pattern {quote(pattern)}. It may name each of "
            f'{" ".join(_DIRECTIVES)} once, with "MM" for months and "mm" for minutes. {_REMEDY}'
        )
    form = _PIECE.sub(_directive, pattern)
    distinct, dates = column.cells.unique().drop_null(), []
    for text in distinct.to_pylist():
        try:
            dates.append(
                datetime(1970, 1, 1) if text == EPOCH else _moment(text, form, "y" in used)
            )
        except ValueError:
            problem = (
                f"is not a date of the declared form {quote(pattern or 'ISO 8601')}. {_REMEDY}"
            )
            raise table.cell_error(column, marked(pc.equal(column.cells, text)), problem) from None
    # Two digits are read as 1969 to 2068, which would put 68 a century after 69.
    if "%y" in form and dates and max(d.year for d in dates) - min(d.year for d in dates) > 50:
        raise InputError(f"{place}: its years may be of either century. Give them four digits.")
    texts = pa.array([date.isoformat() for date in dates], pa.string())
    return texts.take(pc.index_in(column.cells, distinct))


def _directive(piece: re.Match[str]) -> str:
    """Translate a run of one letter, or literal text, for `strptime`."""
    text, letter = piece[0], piece[1]
    if letter:
        return "%" + _DIRECTIVES[letter][: len(text)][-1]
    literal = text[1:-1].replace("''", "'") or "'" if text[0] == "'" else text
    return literal.replace("%", "%%")


def _moment(text: str, form: str, has_year: bool) -> datetime:
    if not form:
        return datetime.fromisoformat(text)
    if "%z" in form:
        text = re.sub(r"(GMT|UTC)([-+]?)", lambda zone: zone[2] or "Z", text)
    if not has_year:
        text, form = f"1970 {text}", f"%Y {form}"
    return datetime.strptime(text, form)

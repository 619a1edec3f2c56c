"""The columns that could group a table's rows or put them in order of time."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from rlr.data.assemble import read_groups, read_times
from rlr.data.columns.categories import as_text, encode
from rlr.data.columns.dates import holds_dates
from rlr.data.columns.spellings import MISSING_CATEGORY
from rlr.data.dataset import AsRead, Rows
from rlr.data.identifiers import UNITS, words
from rlr.data.spec import ROLES, DatasetSpec
from rlr.data.table import Column, Table
from rlr.data.target_types import read_target
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, quote

# These match the `words` of a column's name.
_TIME = r"\b(year|yr|date|datetime|timestamp)\b"
# A year of birth describes a row. It does not tell when the row came about.
_NO_TIME = r"birth|remod|renov|manufact|construct|\b(born|dob|built|blt|founded|model)\b"
# The fewest values that an identifier of such a name has.
_IDENTIFIERS = {
    rf"^(id|nr|name|group( ?id)?)$|\b({UNITS})( ?(id|no|nr|number|name|code))?$": 10,
    r"\b(school|household|family) ?(id|no|nr|name|code)$": 10,
    # With few values, these are more often a coded category, years of school or a family's size.
    r"\b(id|uuid|guid|key|no|nr|school|household|family)$|^id\b": 30,
}
_FEWEST_UNNAMED = 60
_MOST_TIMES, _MOST_GROUPS = 2, 3


@dataclass(frozen=True, eq=False)
class BlockColumn:
    # The option that would name it: "groups" or "time".
    role: str
    position: int
    name: str
    # The dataset's rows that have a value in it, and their groups or times.
    rows: Rows
    values: NDArray[Any]


def block_columns(as_read: AsRead, rows: Rows) -> list[BlockColumn]:
    """Return the first few dates and years, finest first, and then repeated identifiers.

    A dropped column is one too, since dropping an id does not make its rows less alike.
    """
    table, spec = as_read.table, as_read.spec
    named = [*(getattr(spec, role) for role in ROLES), *spec.keep, *spec.text]
    taken = [table.position("target", column) for column in named if column is not None]
    is_labelled = read_target(table, table.columns[taken[0]], spec).is_known
    table = table.only(is_labelled).only(np.isin(np.arange(is_labelled.sum()), rows))

    def suited(role: str) -> Iterator[BlockColumn]:
        for at, column in enumerate(table.columns):
            if at not in taken and column.kind != "other":
                with contextlib.suppress(InputError):  # No option could name this column either.
                    if found := (_times if role == "time" else _groups)(table, at, spec):
                        taken.append(at)
                        yield BlockColumn(role, at, column.name, rows[found[0]], found[1])

    times = sorted(islice(suited("time"), _MOST_TIMES), key=lambda t: -len(np.unique(t.values)))
    return [*times, *islice(suited("groups"), _MOST_GROUPS)]


def _times(table: Table, at: int, spec: DatasetSpec) -> tuple[Rows, NDArray[Any]] | None:
    name, is_date = words(table.names[at]), holds_dates(table.columns[at], spec.missing)
    if re.search(_NO_TIME, name) or not (is_date or re.search(_TIME, name)):
        return None
    rows, times = _filled(read_times, table, at, spec)
    # "Visits per year" is no year, but the years of a study need not have four digits.
    is_time = is_date or " " not in name or times.min() >= 1800
    return (rows, times) if is_time else None


def _groups(table: Table, at: int, spec: DatasetSpec) -> tuple[Rows, NDArray[Any]] | None:
    if not _is_repeated_identifier(table.columns[at]):
        return None
    rows, groups = _filled(read_groups, table, at, spec)
    return rows, groups.codes


def _is_repeated_identifier(column: Column) -> bool:
    """Tell an identifier from an ordinary category, by its name or else by its many values.

    Those must be serial numbers, such as P001, or each fill one run of rows, as in a panel.
    """
    name = words(column.name)
    fewest = next((n for pattern, n in _IDENTIFIERS.items() if re.search(pattern, name)), None)
    encoded = column.cells.dictionary_encode().combine_chunks()
    count = len(encoded.dictionary)
    if not (fewest or _FEWEST_UNNAMED) <= count <= 0.9 * len(encoded):
        return False
    values = [str(value) for value in encoded.dictionary[:200].to_pylist()]
    if any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", value) for value in values):
        return False  # A measurement.
    stems = {re.sub(r"\d+$", "#", value) for value in values if value}
    are_serial = len(stems) == 1 and re.match(r"[^\W\d]", stems.pop()) is not None
    runs = 1 + np.count_nonzero(np.diff(encoded.indices.fill_null(-1).to_numpy()))
    return fewest is not None or are_serial or bool(runs <= 1.05 * count)


def _filled(read: Any, table: Table, at: int, spec: DatasetSpec) -> tuple[Rows, Any]:
    """Read a column in which a tenth of the rows may have no value. Return the other rows too."""
    try:
        return np.arange(len(table.lines)), read(table, table.columns[at], spec)
    except InputError:
        is_filled = _is_filled(table.columns[at], spec)
        if is_filled.mean() < 0.9:
            raise
        table = table.only(is_filled)
        return np.flatnonzero(is_filled), read(table, table.columns[at], spec)


def _is_filled(column: Column, spec: DatasetSpec) -> NDArray[np.bool_]:
    return encode(column.cells, {*MISSING_CATEGORY, *spec.missing}).codes >= 0


def without_blanks(as_read: AsRead, found: list[BlockColumn]) -> Table:
    """Make one group of the rows that have none, and leave out the rows that have no time.

    Such a row could be later than any that is tested, so no fold could train on it.
    """
    table = as_read.table
    for each in found:
        column, name = table.columns[each.position], quote(each.name)
        if (is_filled := _is_filled(column, as_read.spec)).all():
            continue
        blanks = f"{counted((~is_filled).sum(), 'row')} with no {name}"
        if each.role == "time":
            table = table.only(is_filled)
            note = Notice("untimed_rows_left_out", f"Left out {blanks}.", each.name)
        else:
            cells = pc.if_else(is_filled, as_text(column.cells), "(none)")
            columns = list(table.columns)
            columns[each.position] = Column(column.name, cells)
            table = replace(table, columns=tuple(columns))
            note = Notice("ungrouped_rows_together", f"Made one group of {blanks}.", each.name)
        table = replace(table, notes=(*table.notes, note))
    return table

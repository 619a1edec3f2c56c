"""Where the table lies in a text file or a sheet: under which titles, above which footers."""

import contextlib
import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median_high

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rlr.data.columns.numbers import read_numbers
from rlr.data.columns.spellings import MISSING_NUMBER, is_number, marked
from rlr.data.spec import DatasetSpec, NewRowsSpec
from rlr.data.table import Column, Table, tidy, tidy_name
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, quote, quoted

_MOST_FOOTER_ROWS = 20
_COLUMNS_EXAMINED = 200
_SUMMARY = re.compile(
    r"(?:(?P<surely>(?:grand|sub) ?)?(?P<sum>totals?|totaux|totale|sum|summe|gesamt)"
    r"|average|avg|mean)(?: ?[:(].*)?",
    re.IGNORECASE,
)


class Row:
    def __init__(self, line: int, cells: list[str], height: int = 1) -> None:
        self.line, self.cells, self.height = line, cells, height  # The height is in lines.
        # The number of cells up to the last that holds anything.
        self.span = next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)

    @cached_property
    def filled(self) -> list[str]:
        return list(filter(None, map(str.strip, self.cells)))

    @property
    def is_comment(self) -> bool:
        return self.cells[0].lstrip().startswith(("#", "%", "//"))

    def positions_of(self, column: str | int | None) -> set[int]:
        """Return where the row holds this name."""
        name = tidy_name(column).casefold() if isinstance(column, str) else None
        return {at for at, cell in enumerate(self.cells) if tidy_name(cell).casefold() == name}


@dataclass(frozen=True)
class Heading:
    """The layout of a table, as far as its first rows show it."""

    first_line: int  # Of the data.
    # As the header has them, or None without one.
    names: tuple[str, ...] | None
    width: int
    # The usual count of fields in a row, which trailing separators put above `width`.
    fields: int
    # Where the target seems to be. It is checked later, with the other options.
    target: set[int]
    notes: tuple[Notice, ...]
    spec: DatasetSpec


def is_to_predict(spec: DatasetSpec) -> bool:
    """Such rows each get an answer, so nothing that could be one of them is set aside."""
    return isinstance(spec, NewRowsSpec) and spec.keeps_empty_rows


def read_heading(top: list[Row], spec: DatasetSpec, origin: str, line_prefix: str) -> Heading:
    """Skip titles and decide about the header. `top` is the first rows that hold anything."""
    if not top:
        raise InputError(f"{origin}: there are no rows: the file is empty. Check the path.")
    start = _skip_titles(top, spec)
    first, rest = top[start], top[start + 1 :]
    notes = []
    if start:
        said = f"Skipped {counted(start, 'line')} above the table, from {quote(top[0].filled[0])}."
        notes.append(Notice("titles_skipped", said))
    new = spec if isinstance(spec, NewRowsSpec) else None
    if not rest and not (new and (spec.header is False or first.positions_of(spec.target))):
        raise InputError(
            f"{origin}: there is only one row, so no data under a header. Check the file."
        )
    has_header = spec.header
    if has_header is None:
        has_header = _is_header(first, rest, spec.target, f"{origin}{line_prefix}{first.line}")
        if not has_header:
            said = "The first row looks like the others, so it was read as data."
            notes.append(Notice("no_header", said))
    body = rest if has_header and rest else [first, *rest]
    fields = _commonest([len(row.cells) for row in body])
    target = {spec.target} if isinstance(spec.target, int) else first.positions_of(spec.target)
    if not has_header:
        width = max(row.span for row in body if len(row.cells) == fields)
        if new:  # Among few rows, the last columns may well be empty.
            width = max(width, min(fields, new.width))
        line = 1 if is_to_predict(spec) and not start else first.line
        return Heading(line, None, width, fields, target, tuple(notes), spec)
    # A last column may lack a name, but one stray cell there is a shifted row, not a column.
    width = max(first.span, min(len(first.cells), median_high(row.span for row in body)))
    names = [tidy_name(cell) for cell in first.cells[:width]]
    names[0] = names[0].removeprefix("# ")  # As numpy.savetxt writes a header.
    below = first.line + first.height
    return Heading(below, tuple(names), width, fields, target, tuple(notes), spec)


def _commonest(counts: list[int]) -> int:
    return Counter(counts).most_common(1)[0][0]


def _skip_titles(top: list[Row], spec: DatasetSpec) -> int:
    uncommented = [row for row in top if not row.is_comment] or top
    usual = median_high(len(row.filled) for row in uncommented[len(uncommented) // 2 :])
    fields = _commonest([len(row.cells) for row in uncommented])
    for at, row in enumerate(top[:-1]):
        filled, below = row.filled, top[at + 1]
        if is_to_predict(spec) and spec.header is False and len(row.cells) == fields:
            is_title = False
        elif len(filled) == 1 and usual > 1:
            # A lone number may be a row of data whose other cells are missing.
            is_title = not is_number(filled[0]) and not (
                usual == 2 and row.positions_of(spec.target)
            )
        elif row.is_comment and (len(row.cells) != fields or below.is_comment):
            is_title = not row.positions_of(spec.target) or len(filled) < usual
        elif spec.header is False:
            is_title = False
        else:
            is_title = _is_above_header(row, top[at + 1 :], spec, usual)
        if not is_title:
            return at
    return 0


def _is_above_header(row: Row, below: list[Row], spec: DatasetSpec, usual: int) -> bool:
    """Whether `row` is a remark, such as "Exported, 2024-01-31", with a better header below it."""
    if sum(map(is_number, row.filled)) > len(row.filled) / 2:
        return False
    if row.positions_of(spec.target) and len(row.filled) >= max(
        len(other.filled) for other in below
    ):
        return False
    for at, other in enumerate(below[:10]):
        if len(other.filled) < max(usual, 2):
            continue
        if other.positions_of(spec.target) and not row.positions_of(spec.target):
            return not _compared(other, below[at + 1 :])[1]
        if len(other.filled) != len(row.filled) or other.span != row.span:
            differing, fitting = _compared(other, below[at + 1 :])
            if differing and not fitting:
                return True
        if any(map(is_number, other.filled)):
            break
    return False


def _compared(row: Row, below: list[Row]) -> tuple[int, int]:
    """Count the cells of a row that differ from those below them, and the cells that fit in.

    A word above numbers differs. A number above numbers fits in, as does a word that recurs.
    """
    differing = fitting = 0
    below = [other for other in below if other.cells != row.cells] or below
    positions = range(len(row.cells))
    for at in {*positions[:_COLUMNS_EXAMINED], *positions[-_COLUMNS_EXAMINED:]}:
        cell = row.cells[at].strip()
        values = [text for text in _column(below, at) if text.lower() not in MISSING_NUMBER]
        if cell.lower() not in MISSING_NUMBER:
            are_numbers = sum(map(is_number, values[:20])) > len(values[:20]) / 2
            differing += are_numbers and not is_number(cell)
            fitting += is_number(cell) if are_numbers else cell in values
    return differing, fitting


def _column(rows: list[Row], at: int) -> list[str]:
    return [row.cells[at].strip() for row in rows if at < len(row.cells)]


def _is_header(first: Row, rest: list[Row], target: str | int | None, place: str) -> bool:
    """A target that is not found is reported later, with the names in this row at hand."""
    cells = list(map(tidy_name, first.cells))
    is_position = isinstance(target, int) and target < len(cells)
    positions = {target} if isinstance(target, int) else first.positions_of(target)
    others = [row for row in rest if row.cells != first.cells]
    recurs = all(cells[at] in _column(others, at) for at in positions if at < len(cells))
    if not is_position and not (isinstance(target, str) and recurs):
        return True
    # A label recurs below. So may a name, as "spam" often does, so the other cells decide.
    differing, fitting = _compared(first, rest)
    is_like_data = recurs and not differing and fitting > len(cells) / 2
    is_like_names = differing and not fitting if is_position else not is_like_data
    counts_up = cells[:3] in (["0", "1", "2"], ["1", "2", "3"], ["0", "1"])  # As pandas names them.
    if is_like_names or (is_position and is_like_data and not counts_up):
        return bool(is_like_names)
    raise InputError(
        f"{place}: the first row ({quoted(cells, most=4)}) may be column names or data. Set the "
        'option "header" to true, or to false with "target" as a position from 0.'
    )


def make_table(
    origin: str,
    line_prefix: str,
    heading: Heading,
    cells: Sequence[pa.ChunkedArray],
    lines: NDArray[np.int64],
    short_lines: Container[int] = (),
) -> Table:
    """Name the columns, and set aside empty rows, repeated headers and footers.

    `short_lines` are those that lack some of the table's fields. Among rows to predict, only such
    a line can be a footer.
    """
    names = heading.names or [f"column {at}" for at in range(heading.width)]
    table = Table(origin, tuple(map(Column, names, cells)), lines, line_prefix)
    notes = list(heading.notes)
    keep = np.ones(len(lines), dtype=bool)
    keep[_rows_equal_to([""] * heading.width, cells)] = False
    is_empty = ~keep
    if heading.names and heading.width > 1 and len(again := _rows_equal_to(heading.names, cells)):
        keep[again] = False
        said = f"Skipped the header where it is repeated, first on line {lines[again[0]]:,}."
        notes.append(Notice("repeated_header_skipped", said))
    for row in np.flatnonzero(keep)[:0:-1][:_MOST_FOOTER_ROWS]:
        if is_to_predict(heading.spec) and lines[row] not in short_lines:
            break
        if (footer := _footer_text(table, row, keep, heading)) is None:
            break
        keep[row] = False
        # The empty rows around a footer only set it apart.
        is_empty[np.flatnonzero(keep)[-1] :] = False
        said = f"Skipped line {lines[row]:,}, {quote(footer)}, as a footer."
        notes.append(Notice("footer_skipped", said, f"line {lines[row]}"))
    if is_to_predict(heading.spec):
        keep |= is_empty
    return replace(table.only(keep), notes=tuple(notes))


def _rows_equal_to(texts: Sequence[str], cells: Sequence[pa.ChunkedArray]) -> NDArray[np.intp]:
    rows = np.arange(len(cells[0]))
    for text, column in zip(texts, cells, strict=True):
        candidates = column if len(rows) == len(column) else column.take(rows)
        rows = rows[marked(pc.equal(pc.utf8_trim(candidates, " \t\xa0\ufeff\x1a"), text))]
        if not len(rows):
            break
    return rows


def _footer_text(table: Table, row: int, keep: NDArray[np.bool_], heading: Heading) -> str | None:
    """Return the words that mark the last of the kept rows as a remark or a summary, if any."""
    texts = [tidy(column.cells[row].as_py()) for column in table.columns]
    at, text = next(((at, text) for at, text in enumerate(texts) if text), (0, ""))
    cells = table.columns[at].cells
    if not text or is_number(text) or pc.sum(pc.equal(cells, cells[row])).as_py() > 1:
        return None
    others = list(filter(None, texts[at + 1 :]))
    summary = _SUMMARY.fullmatch(text)
    if not others:
        # A lone word may be a label, or the one feature of an unlabelled row.
        is_value = " " not in text and (at in heading.target or len(texts) == 2)
        return None if is_value and not summary else text
    # In a workbook, a merged label fills several cells.
    if not summary or not all(is_number(other) or other == text for other in others):
        return None
    above = table.only(keep)
    is_among_numbers = is_number(tidy(above.columns[at].cells[-2].as_py()))
    is_sure = summary["surely"] or is_among_numbers or is_to_predict(heading.spec)
    return text if is_sure or _sums_up(above, text, bool(summary["sum"]), heading.spec) else None


def _sums_up(table: Table, label: str, is_total: bool, spec: DatasetSpec) -> bool:
    """Tell a last row of totals or means from one that only has such a name, as a company may.

    It sums up if one of its numbers is that of the column above. It is data if its numbers are
    like the others. Otherwise it cannot be known, and is refused.
    """
    is_far = False
    for column in table.columns[:_COLUMNS_EXAMINED]:
        values = None
        with contextlib.suppress(InputError):
            values = read_numbers(table, column, spec)
        if values is None or np.isnan(values[-1]) or np.isnan(values[:-1]).all():
            continue
        last, above = values[-1], values[:-1][~np.isnan(values[:-1])]
        # The cells that are shown have been rounded.
        expected, tolerance = (above.sum(), 0.005) if is_total else (above.mean(), 0.05)
        if last and np.isclose(last, expected, rtol=tolerance):
            return True
        is_far |= not above.min() - np.ptp(above) <= last <= above.max() + np.ptp(above)
    if is_far:
        raise InputError(
            f"{table.place(-1)}: {quote(label)} may be a summary or a row of data. Remove the row "
            "if it is a summary, or else move it above another row."
        )
    return False

"""Delimited text.

Arrow splits blocks of regular lines. A block with anything else in it, such as a ragged row or a
line break in quotes, goes through the csv module, which knows each row's line.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rlr.data.formats.dialect import Dialect, find_dialect
from rlr.data.formats.layout import MOST_FOOTER_ROWS, Heading, Row, make_table, read_heading
from rlr.data.formats.source_file import SourceFile
from rlr.data.limits import check_shape
from rlr.data.spec import DatasetSpec, NewRowsSpec
from rlr.data.table import Table, decimal_mark, joined, refuse_options, rows_per_block, transposed
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, quote

_USUAL_CELL_LENGTH = 8
_TABS = Dialect("\t", '"')
_COMMA_NUMBER_OR_BLANK = re.compile(r"\s*(?:[-+]?\d+(?:,\d+)?\s*)?")
_BLANK_LINE = re.compile(r"^ *\n", re.MULTILINE)
_NEEDS_TWO = "A table needs a target and a feature"


def read_delimited(file: SourceFile) -> Table:
    origin, spec, head = file.origin, file.spec, file.head
    refuse_options(spec, origin, "a text file", "sheet")
    is_one_column = _is_one_column(head, spec, origin)
    # In a file of one column, a comma is a decimal mark and a space is part of a value.
    dialect = _TABS if is_one_column else find_dialect(head, spec, origin)
    top = dialect.top(head)
    check_shape(origin, 0, max((row.span for row in top), default=0))
    if top and not is_one_column and all(len(row.cells) == 1 for row in top):
        remedy = "The model needs more" if isinstance(spec, NewRowsSpec) else _NEEDS_TWO
        raise InputError(
            f"{origin}:{top[0].line}: no separator divides {quote(top[0].cells[0])} into columns. "
            f'{remedy}. Set the option "sep", or, if whole rows are in quotes, remove those.'
        )
    heading = read_heading(top, spec, origin, ":")
    check_shape(origin, file.line_count - heading.first_line + 1, heading.width)

    body = _Body(origin, dialect, heading)
    with file.open() as stream:
        for _ in range(heading.first_line - 1):
            stream.readline()
        body.read(stream, rows_per_block(heading.width) * heading.width * _USUAL_CELL_LENGTH)
    cells = joined(body.blocks, heading.width)
    table = make_table(origin, ":", heading, cells, np.concatenate(body.lines), body.short)

    # Only now is it known which short rows were footers.
    for line in table.lines[np.isin(table.lines, list(body.short))][:1]:
        raise body.too_short(line)
    if body.comments:
        note = Notice("comments_skipped", f"Skipped {counted(body.comments, 'comment line')}.")
        table = replace(table, notes=(*table.notes, note))
    if heading.keeps_empty_rows:
        # A blank line is no row, except within a file of one column, where it is an empty cell.
        is_blank = np.isin(table.lines, body.blank_lines)
        is_within = table.lines < table.lines[~is_blank].max(initial=0)
        table = table.only(~is_blank | (is_one_column & is_within))
    is_usual = is_one_column or dialect.sep in ", "
    return replace(table, point_is_usual=is_usual)


def _is_one_column(head: list[str], spec: DatasetSpec, origin: str) -> bool:
    if not isinstance(spec, NewRowsSpec) or not spec.needs_one_column:
        return False
    if spec.header:
        return any(row.names(spec.target) and row.span == 1 for row in _TABS.top(head[:1]))
    rows = find_dialect(head, spec, origin).top(head)
    divided = next((row for row in rows if len(row.cells) > 1), None)
    if divided is None:
        return True
    if spec.sep is not None or not all(map(_COMMA_NUMBER_OR_BLANK.fullmatch, head)):
        return False
    if spec.decimal is None:
        raise InputError(
            f"{origin}:{divided.line}: {quote(','.join(divided.cells))} may be one number or two "
            'columns. Set the option "decimal" to "," for a number, or "sep" to "," for columns.'
        )
    return decimal_mark(spec, origin) == ","


class _Body:
    """Collects the rows under the heading as blocks of columns."""

    def __init__(self, origin: str, dialect: Dialect, heading: Heading) -> None:
        self.origin, self.dialect, self.heading = origin, dialect, heading
        self.blocks: list[list[pa.Array]] = []
        self.lines = [np.empty(0, dtype=np.int64)]
        self.short: dict[int, int] = {}  # Line to its count of fields.
        self.comments = 0
        self.blank_lines: list[int] = []
        self.next_line = heading.first_line

    def read(self, stream: TextIO, block_length: int) -> None:
        while text := stream.read(block_length) + stream.readline():
            if self.dialect.sep == " ":
                text = "".join(self.dialect.normalised(io.StringIO(text)))
            line_count = text.count("\n") + (not text.endswith("\n"))
            if columns := self._split_regular(text, line_count):
                self.blocks.append(columns)
                self.lines.append(self.next_line + np.arange(line_count))
                self.next_line += line_count
            else:
                source = chain(io.StringIO(text), self.dialect.normalised(stream))
                rows = [row for row in self._split(source, line_count) if self._is_data(row)]
                padded = [self._padded(row) for row in rows]
                self.blocks.append(transposed(padded, self.heading.width))
                self.lines.append(np.array([row.line for row in rows], dtype=np.int64))

    def _split_regular(self, text: str, line_count: int) -> list[pa.Array] | None:
        """Split a block in which each line is one row of the usual width, or return None."""
        mark, width = self.dialect.quote, self.heading.width
        if self.heading.fields < width or (
            self.heading.keeps_empty_rows and _BLANK_LINE.search(text)
        ):
            return None
        if mark in text:
            is_padded = self.dialect.sep != " " and re.search(f" (?={mark}[^{mark}])", text)
            if is_padded or text.count(mark) % 2:
                return None
        content = text.encode()
        names = [str(at) for at in range(self.heading.fields)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(content) + 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.dialect.sep, quote_char=mark, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        has_extra = any(pc.max(pc.binary_length(cells)).as_py() for cells in table.columns[width:])
        if has_extra or len(table) != line_count:
            return None
        return [cells.chunk(0) for cells in table.columns[:width]]

    def _split(self, source: Iterable[str], line_count: int) -> Iterator[Row]:
        """Split row by row, reading past `line_count` lines if they end inside quotes."""
        start, end = self.next_line, self.next_line + line_count
        taken: list[str] = []

        def remembered(lines: Iterable[str]) -> Iterator[str]:
            for line in lines:
                taken.append(line)
                yield line

        try:
            for row in self.dialect.rows(remembered(source), start):
                if row.height > 1 or (row.cells and row.cells[-1].endswith("\n")):
                    self._check_quotes(taken)
                taken.clear()
                self.next_line += row.height
                yield row
                if self.next_line >= end:
                    return
        except csv.Error:
            raise InputError(
                f"{self.origin}:{self.next_line}: a quote opens on this line and is not closed, "
                f"or a field is over {csv.field_size_limit():,} characters. "
                "Close the quote, and double any quote inside a value."
            ) from None

    def _check_quotes(self, lines: list[str]) -> None:
        """A quote left open would otherwise swallow rows, up to the next quote."""
        sep, mark = self.dialect.sep, self.dialect.quote
        list(csv.reader(lines, delimiter=sep, quotechar=mark, skipinitialspace=True, strict=True))

    def _is_data(self, row: Row) -> bool:
        if not row.span:
            is_quoted = row.cells == [""] and self.heading.width == 1
            if len(row.cells) < max(2, self.heading.width) and not is_quoted:
                self.blank_lines.append(row.line)
            return self.heading.keeps_empty_rows
        # "#12" may be an id, so a comment has a space after its mark or no separator.
        mark = "#" if len(row.cells) == 1 else "# "
        is_comment = len(row.cells) != self.heading.fields and row.cells[0].startswith(mark)
        self.comments += is_comment
        return not is_comment

    def _padded(self, row: Row) -> list[str]:
        width, count = self.heading.width, len(row.cells)
        if row.span > width:
            expected = "the header names" if self.heading.names else "the other rows have"
            raise InputError(
                f"{self.origin}:{row.line}: the row has {counted(row.span, 'field')}, but "
                f"{expected} {width}. Name every column, and remove the extra field or put quotes "
                "around a value that holds the separator. If the separator is wrong, set the "
                'option "sep".'
            )
        if not row.span:
            return [""] * width
        if count < width:
            self.short[row.line] = count
        elif count < self.heading.fields and row.span < width:
            self.short[row.line] = row.span  # Its trailing separator hides the lack of a field.
        if len(self.short) > MOST_FOOTER_ROWS:
            raise self.too_short(min(self.short))
        return row.cells[:width] + [""] * (width - count)

    def too_short(self, line: int) -> InputError:
        return InputError(
            f"{self.origin}:{line}: the row has {counted(self.short[line], 'field')}, but the "
            f"table has {self.heading.width} columns. Mend or remove the row; write a missing "
            'value as ?. If the separator is wrong, set the option "sep".'
        )

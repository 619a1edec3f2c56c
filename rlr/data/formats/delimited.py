"""Delimited text. Arrow splits the rows, and hands back those with another count of fields."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from rlr.data.columns.spellings import matches
from rlr.data.formats.dialect import Dialect, find_dialect
from rlr.data.formats.layout import Heading, is_to_predict, make_table, read_heading
from rlr.data.formats.source_file import SourceFile
from rlr.data.limits import check_shape
from rlr.data.spec import DatasetSpec, NewRowsSpec
from rlr.data.table import Table, decimal_mark, refuse_options, text_columns
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, quote

_BLOCK = 16_000_000  # The most bytes that a line within the limit can take.
_TABS = Dialect("\t", '"')
_COMMA_NUMBER_OR_BLANK = re.compile(r"\s*(?:[-+]?\d+(?:,\d+)?\s*)?")


def read_delimited(file: SourceFile) -> Table:
    origin, spec, head = file.origin, file.spec, file.head
    refuse_options(spec, origin, "a text file", "sheet")
    is_one_column = _is_one_column(head, spec, origin)
    # In a file of one column, a comma is a decimal mark and a space is part of a value.
    dialect = _TABS if is_one_column else find_dialect(head, spec, origin)
    top = dialect.top(head)
    check_shape(origin, 0, max((row.span for row in top), default=0))
    if top and not is_one_column and all(len(row.cells) == 1 for row in top):
        raise InputError(
            f"{origin}:{top[0].line}: no separator divides {quote(top[0].cells[0])} into columns, "
            'and one is too few. Set the option "sep", or remove any quotes around whole rows.'
        )
    heading = read_heading(top, spec, origin, ":")
    check_shape(origin, file.line_count - heading.first_line + 1, heading.width)

    body = _Body(file, dialect, heading)
    table = make_table(origin, ":", heading, body.cells.columns, body.lines, body.short)
    # Only now is it known which short rows were footers.
    for line in table.lines[np.isin(table.lines, list(body.short))][:1]:
        raise body.misfit(line, body.short[line])
    if body.comments:
        note = Notice("comments_skipped", f"Skipped {counted(body.comments, 'comment line')}.")
        table = replace(table, notes=(*table.notes, note))
    return replace(table, point_is_usual=is_one_column or dialect.sep in ", ")


def _is_one_column(head: list[str], spec: DatasetSpec, origin: str) -> bool:
    if not isinstance(spec, NewRowsSpec) or not spec.needs_one_column:
        return False
    if spec.header:
        return any(row.positions_of(spec.target) and row.span == 1 for row in _TABS.top(head[:1]))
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
    """The rows under the heading: their `cells`, and the `lines` on which they start."""

    def __init__(self, file: SourceFile, dialect: Dialect, heading: Heading) -> None:
        self.origin, self.dialect, self.heading = file.origin, dialect, heading
        self.fields = max(heading.fields, heading.width)
        self.short: dict[int, int] = {}  # Line to its count of fields.
        content = self._content(file)
        self.cells, self.lines, others = self._split(content)
        # "#12" may be an id, so a comment has a space after its mark or no separator.
        comment = re.compile(rf" *#( |[^{re.escape(dialect.sep)}]*$)")
        irregular = {line: text for line, text in others.items() if not comment.match(text)}
        self.comments = len(others) - len(irregular)
        if irregular:
            added = text_columns(self._padded(irregular), heading.width)
            lines = np.append(self.lines, np.fromiter(irregular, np.int64))
            cells = pa.concat_tables([self.cells, pa.table(added, self.cells.column_names)])
            self.cells, self.lines = cells.take(lines.argsort()), np.sort(lines)
        if is_to_predict(heading.spec):
            # A blank line is no row, except within a file of one column, where it is an empty cell.
            is_filled = np.array([bool(line.strip(b" \n\x1a")) for line in io.BytesIO(content)])
            is_row = is_filled[self.lines - heading.first_line]
            if heading.width == 1:
                is_row |= self.lines < self.lines[is_row].max(initial=0)
            self.cells, self.lines = self.cells.filter(is_row), self.lines[is_row]

    def _content(self, file: SourceFile) -> bytes:
        """Return the text, with a blank line at its end for a quote left open to swallow."""
        with file.open() as stream:
            for _ in range(self.heading.first_line - 1):
                stream.readline()
            blocks = iter(lambda: stream.read(_BLOCK // 4), "")
            parts = self.dialect.normalised(stream) if self.dialect.sep == " " else blocks
            content = b"".join(map(str.encode, parts))
        content += b"\n" if content.endswith(b"\n") else b"\n\n"
        sep, mark = re.escape(self.dialect.sep), self.dialect.quote
        if self.dialect.sep != " " and f" {mark}".encode() in content:
            # Arrow would take a quote that spaces pad for part of the value.
            padded = rf"(?<![^{sep}\n]) *+((?:{mark}[^{mark}]*+{mark})++)(?: ++(?=[{sep}\n]))?"
            content = re.sub(padded.encode(), rb"\1", content)
        return content

    def _split(self, content: bytes) -> tuple[pa.Table, NDArray[np.int64], dict[int, str]]:
        """Return the rows that have the usual fields, their lines, and the others by line."""
        names, others = list(map(str, range(self.fields))), {}
        # Small blocks spare memory, but each must hold a row. Only quotes hide a row's length.
        has_quotes = self.dialect.quote.encode() in content
        block = _BLOCK if has_quotes else 2**20 + max(map(len, io.BytesIO(content)))

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            others[row.number - 1] = row.text
            return "skip"

        try:
            cells = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
                pyarrow.csv.ParseOptions(
                    delimiter=self.dialect.sep,
                    quote_char=self.dialect.quote,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid as error:
            self._first_lines(content)  # It names the usual cause.
            raise OSError(error) from None
        starts = self.heading.first_line + np.arange(content.count(b"\n"))
        if len(cells) + len(others) != len(starts):
            starts = self._first_lines(content)
        cells, lines = cells[:-1], np.delete(starts, list(others))[:-1]  # Less the added line.
        # Beyond the table's width there may only be trailing separators.
        for at in reversed(range(self.heading.width, self.fields)):
            for line in lines[matches(cells.column(at), r"\S")][:1]:
                raise self.misfit(line, at + 1)
        irregular = {int(starts[row]): text for row, text in others.items()}
        return cells.select(range(self.heading.width)), lines, irregular

    def _first_lines(self, content: bytes) -> NDArray[np.int64]:
        """Return where each row starts, given that some hold line breaks in quotes.

        A quote left open looks the same to Arrow, and would swallow rows up to the next quote.
        """
        starts, lines = [self.heading.first_line], map(bytes.decode, io.BytesIO(content))
        reader = csv.reader(
            lines, delimiter=self.dialect.sep, quotechar=self.dialect.quote, strict=True
        )
        try:
            starts.extend(self.heading.first_line + reader.line_num for _ in reader)
        except csv.Error:
            raise InputError(
                f"{self.origin}:{starts[-1]}: a quote opens on this line and does not close its "
                f"field within {csv.field_size_limit():,} characters. Close the quote, and double "
                "any quote inside a value."
            ) from None
        return np.array(starts[:-1])

    def _padded(self, irregular: dict[int, str]) -> Iterator[list[str]]:
        width = self.heading.width
        for line, row in zip(irregular, self.dialect.rows(irregular.values()), strict=True):
            count = len(row.cells)
            if row.span > width:
                raise self.misfit(line, row.span)
            # A trailing separator may hide the lack of a field.
            if 0 < row.span < width and count < self.fields:
                self.short[line] = count if count < width else row.span
            yield (row.cells + [""] * width)[:width]

    def misfit(self, line: int, fields: int) -> InputError:
        return InputError(
            f"{self.origin}:{line}: the row has {counted(fields, 'field')}, but the table has "
            f"{self.heading.width} columns. Name every column, write a missing value as ?, and put "
            'quotes around a value that holds the separator. If that is wrong, set "sep".'
        )

"""Excel workbooks."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from rlr.data.formats.layout import Row, make_table, read_heading
from rlr.data.formats.source_file import SourceFile
from rlr.data.limits import MAX_WORKBOOK_CELLS, check_bytes, check_shape
from rlr.data.spec import DatasetSpec
from rlr.data.table import Table, find, refuse_options, text_columns, tidy_name
from rlr.messages.errors import InputError
from rlr.messages.wording import counted, quote, quoted

_TOP_ROWS = 300
# A cell with content. Formatted empty cells close themselves, and calamine ignores them.
_CELL = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]{1,3})(\d{1,10})"[^>]*(?<!/)>')
_UNCOMPUTED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


def is_workbook(file: SourceFile) -> bool:
    if not file.starts_with(b"PK\x03\x04"):
        return False
    with zipfile.ZipFile(file.path) as archive:
        return "xl/workbook.xml" in archive.namelist()


def read_workbook(file: SourceFile) -> Table:
    path, origin, spec = file.path, file.origin, file.spec
    refuse_options(spec, origin, "a workbook", "sep", "encoding")
    notes = _survey(path, origin)
    try:
        with path.open("rb") as binary, CalamineWorkbook.from_filelike(binary) as book:
            name = _choose_sheet(book, spec, origin)
            if spec.sheet is None and len(book.sheet_names) > 1:
                notes.append(f"Read the sheet {quote(name)}.")
            values = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise OSError(error) from None

    origin, prefix = f"{origin}, sheet {quote(name)}", ", row "
    heading = read_heading(list(islice(_rows(values, 1), _TOP_ROWS)), spec, origin, prefix)
    width, lines = heading.width, []

    def body() -> Iterator[list[str]]:
        for row in _rows(values, heading.first_line, heading.keeps_empty_rows):
            if row.span > width:
                raise InputError(
                    f"{origin}{prefix}{row.line}: {quote(row.filled[-1])} lies to the right of "
                    f"the table's {width} columns. Remove it, or name its column."
                )
            lines.append(row.line)
            yield row.cells[:width]

    cells = text_columns(body(), width)
    table = make_table(origin, prefix, heading, cells, np.array(lines, np.int64))

    kept = [values[line - 1] for line in table.lines]
    columns = tuple(
        replace(column, stored=np.array([type(row[at]) in (int, float) for row in kept], bool))
        for at, column in enumerate(table.columns)
    )
    return replace(table, columns=columns, point_is_usual=False, notes=(*notes, *table.notes))


def _rows(values: list[list[Any]], first_line: int, empty_too: bool = False) -> Iterator[Row]:
    for line, cells in enumerate(values[first_line - 1 :], start=first_line):
        if (row := Row(line, [_text(cell) for cell in cells])).span or empty_too:
            yield row


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):
        return str(round(cell.total_seconds()))
    return str(cell)


def _choose_sheet(book: CalamineWorkbook, spec: DatasetSpec, origin: str) -> str:
    if spec.sheet is not None:
        names = [tidy_name(name) for name in book.sheet_names]
        return book.sheet_names[find(names, spec.sheet, f'{origin}: option "sheet"', "sheet")]
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if len(names) == 1:
        return names[0]
    tops = {name: book.get_sheet_by_name(name).to_python(nrows=30) for name in names}
    tables = [name for name in names if any(len(row.filled) > 1 for row in _rows(tops[name], 1))]
    with_target = [
        name for name in tables if any(row.names(spec.target) for row in _rows(tops[name], 1))
    ]
    for candidates in (tables, with_target):
        if len(candidates) == 1:
            return candidates[0]
    if not tables:
        raise InputError(f"{origin}: no visible sheet holds a table. Check the file.")
    raise InputError(
        f"{origin}: the sheets {quoted(tables)} each hold a table. Choose one with the option "
        '"sheet".'
    )


def _survey(path: Path, origin: str) -> list[str]:
    """Refuse a sheet that is too large, and note the cells that calamine reads as empty.

    calamine allocates the whole rectangle, so one cell in a far corner would abort the process.
    """
    errors = uncomputed = 0
    with zipfile.ZipFile(path) as archive:
        check_bytes(origin, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if not (name.startswith("xl/worksheets/") and name.endswith(".xml")):
                continue
            rows = columns = 0
            tail = b""
            with archive.open(name) as sheet:
                while block := sheet.read(4_000_000):
                    if cells := _CELL.findall(tail + block):
                        letters, numbers = map(set, zip(*cells, strict=True))
                        rows = max(rows, *map(int, numbers))
                        columns = max(columns, *map(_column_number, letters))
                        check_shape(origin, rows, columns, MAX_WORKBOOK_CELLS)
                    errors += block.count(b' t="e"')
                    uncomputed += len(_UNCOMPUTED.findall(block))
                    tail = block[-200:]
    notes = []
    if errors:
        notes.append(
            f"The workbook has {counted(errors, 'error cell')}, such as #N/A or #DIV/0!. "
            "These count as missing."
        )
    if uncomputed:
        notes.append(
            f"The workbook has {counted(uncomputed, 'formula')} with no saved result. "
            "These count as missing until a spreadsheet program saves the file."
        )
    return notes


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1]))

"""Excel workbooks."""

import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from rlr.data.formats.layout import Row, is_to_predict, make_table, read_heading
from rlr.data.formats.sheet_survey import SheetSurvey, survey_sheets
from rlr.data.formats.source_file import ZIP, SourceFile
from rlr.data.spec import DatasetSpec
from rlr.data.table import Table, find, refuse_options, text_columns, tidy_name
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, quote, quoted

_TOP_ROWS = 300
_ROW_PREFIX = ", row "

_Values = list[list[Any]]
# The first and the last cell of each merged range, as (row, column) from 0.
_Merged = list[tuple[tuple[int, int], tuple[int, int]]]


def is_workbook(file: SourceFile) -> bool:
    if not file.starts_with(ZIP):
        return False
    with zipfile.ZipFile(file.path) as archive:
        return "xl/workbook.xml" in archive.namelist()


def read_workbook(file: SourceFile) -> Table:
    origin, spec = file.origin, file.spec
    refuse_options(spec, origin, "a workbook", "sep", "encoding")
    surveys, notes = survey_sheets(file.path, origin), []
    try:
        with file.path.open("rb") as binary, CalamineWorkbook.from_filelike(binary) as book:
            name = _choose_sheet(book, spec, origin)
            if spec.sheet is None and len(book.sheet_names) > 1:
                notes.append(Notice("sheet_chosen", f"Read the sheet {quote(name)}."))
            sheet = book.get_sheet_by_name(name)
            values, merged = sheet.to_python(skip_empty_area=False), sheet.merged_cell_ranges or []
    except CalamineError as error:
        raise OSError(error) from None

    origin, survey = f"{origin}, sheet {quote(name)}", surveys[name]
    for row, column, shape in survey.codes:
        if row < len(values) and column < len(values[row]):
            values[row][column] = _code(values[row][column], shape)
    try:
        table = _read_sheet(values, merged, spec, origin)
    except InputError:
        _refuse_unsaved(survey.unsaved, origin)  # Without their results, no table may be left.
        raise
    _refuse_unsaved(_unsaved_in_use(survey, table, values, spec), origin)
    if survey.errors:
        sentence = f"Read {counted(survey.errors, 'error cell')}, such as #DIV/0!, as missing."
        notes.append(Notice("error_cells", sentence))
    return replace(table, notes=(*notes, *table.notes))


def _read_sheet(values: _Values, merged: _Merged, spec: DatasetSpec, origin: str) -> Table:
    _fill_down(values, merged)
    heading = read_heading(list(islice(_rows(values, 1), _TOP_ROWS)), spec, origin, _ROW_PREFIX)
    _fill_across(values, merged, heading.first_line - 1)
    width, lines = heading.width, []

    def body() -> Iterator[list[str]]:
        for row in _rows(values, heading.first_line, is_to_predict(heading.spec)):
            if row.span > width:
                raise InputError(
                    f"{origin}{_ROW_PREFIX}{row.line}: {quote(row.filled[-1])} lies to the right "
                    f"of the table's {width} columns. Remove it, or name its column."
                )
            lines.append(row.line)
            yield row.cells[:width]

    cells = text_columns(body(), width)
    table = make_table(origin, _ROW_PREFIX, heading, cells, np.array(lines, np.int64))
    kept = [values[line - 1] for line in table.lines]
    columns = tuple(
        replace(column, stored=np.array([type(row[at]) in (int, float) for row in kept], bool))
        for at, column in enumerate(table.columns)
    )
    return replace(table, columns=columns, point_is_usual=False)


def _fill_down(values: _Values, merged: _Merged) -> None:
    """A merged range keeps its value in its first cell alone, and shows it in every row."""
    for (top, left), (bottom, _) in merged:
        for row in values[top + 1 : bottom + 1]:
            row[left : left + 1] = values[top][left : left + 1]


def _fill_across(values: _Values, merged: _Merged, first_row: int) -> None:
    """A range that has its row to itself is a subheading or a remark, and stays one cell."""
    for (top, left), (bottom, right) in merged:
        for row in values[max(top, first_row) : bottom + 1] if right > left else ():
            if len(row) - row.count("") > 1:
                row[left : right + 1] = row[left : left + 1] * len(row[left : right + 1])


def _code(value: Any, shape: str) -> Any:
    """Return 501 in the shape 00000 as it is shown, which is "00501"."""
    if type(value) not in (int, float) or value < 0 or value % 1:
        return value
    digits = str(int(value)).zfill(places := shape.count("0"))
    surplus = len(digits) - places
    return digits[:surplus] + shape.replace("0", "{}").format(*digits[surplus:])


def _unsaved_in_use(
    survey: SheetSurvey, table: Table, values: _Values, spec: DatasetSpec
) -> list[tuple[int, int]]:
    """Leave out the formulas in dropped columns, and in titles and footers."""
    if not survey.unsaved:
        return []
    dropped = {table.position("drop", column) for column in spec.drop}
    set_aside = {row.line for row in _rows(values, 1)}.difference(table.lines.tolist())
    return [
        (row, at) for row, at in survey.unsaved if at not in dropped and row + 1 not in set_aside
    ]


def _refuse_unsaved(cells: list[tuple[int, int]], origin: str) -> None:
    if cells:
        raise InputError(
            f"{origin}{_ROW_PREFIX}{cells[0][0] + 1}: the sheet has "
            f"{counted(len(cells), 'formula')} with no saved result, the first in this row. "
            "Open the workbook in a spreadsheet program and save it."
        ) from None


def _rows(values: _Values, first_line: int, empty_too: bool = False) -> Iterator[Row]:
    for line, cells in enumerate(values[first_line - 1 :], start=first_line):
        if (row := Row(line, [_text(cell) for cell in cells])).span or empty_too:
            yield row


def _text(cell: Any) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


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
        name
        for name in tables
        if any(row.positions_of(spec.target) for row in _rows(tops[name], 1))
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

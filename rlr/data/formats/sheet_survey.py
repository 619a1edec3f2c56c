"""What calamine does not tell of a workbook's sheets, found in their XML before it reads them."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from rlr.data.limits import MAX_WORKBOOK_CELLS, check_bytes, check_shape

# A cell with content. Formatted empty cells close themselves, and calamine ignores them.
_CELL = rb'<(?:\w+:)?c(?=[^>]*?\sr="([A-Z]{1,3})(\d{1,10})")%b[^>]*(?<!/)>'
_FORMULA = rb"\s*<(?:\w+:)?f\b(?:[^>]*/>|[^<]*<[^>]*>)\s*"
_NO_RESULT = rb"(?:<(?:\w+:)?v(?: ?/>|>%b</[^>]*>)\s*)?</"
# A number format that pads with zeros, such as 00000 or 000-00-0000.
_CODE_SHAPE = re.compile(r"00+(?:[- ]0+)*")


@dataclass(frozen=True)
class SheetSurvey:
    """Cells are (row, column), from 0."""

    errors: int
    # Formulas with no saved result.
    unsaved: list[tuple[int, int]]
    # Cells that are shown as codes, each with its shape.
    codes: list[tuple[int, int, str]]


def survey_sheets(path: Path, origin: str) -> dict[str, SheetSurvey]:
    """Survey each sheet by its name, and refuse one that is too large."""
    with zipfile.ZipFile(path) as archive:
        check_bytes(origin, sum(member.file_size for member in archive.infolist()))
        try:
            book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            members = {link.get("Id"): link.get("Target", "") for link in links}
            # A program that cannot calculate may store 0, and ask the next one to calculate.
            zero_is_unsaved = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
            shapes, surveys = _code_shapes(archive), {}
            for sheet in book.iterfind("{*}sheets/{*}sheet"):
                link = next((text for key, text in sheet.items() if key.endswith("}id")), None)
                with archive.open("xl/" + members[link].lstrip("/").removeprefix("xl/")) as xml:
                    surveys[sheet.attrib["name"]] = _survey(xml, origin, shapes, zero_is_unsaved)
        except (KeyError, ElementTree.ParseError) as error:
            raise OSError(error) from None
    return surveys


def _code_shapes(archive: zipfile.ZipFile) -> dict[int, str]:
    """Return the shape of each style that shows a number as a code."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = {
        each.get("numFmtId"): re.sub(r'[\\"]', "", each.get("formatCode", ""))
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    shapes = (formats.get(each.get("numFmtId"), "") for each in styles.iterfind("{*}cellXfs/*"))
    return {style: shape for style, shape in enumerate(shapes) if _CODE_SHAPE.fullmatch(shape)}


def _survey(
    xml: IO[bytes], origin: str, shapes: dict[int, str], zero_is_unsaved: bool
) -> SheetSurvey:
    # The saved result of a formula that gives text may well be empty.
    unsaved_cell = _CELL % rb'(?![^>]*\st="str")' + _FORMULA
    unsaved_cell += _NO_RESULT % (b"0?" if zero_is_unsaved else b"")
    rows = columns = errors = 0
    unsaved, codes = [], []
    for block in _blocks(xml):
        # calamine allocates the whole rectangle, so a cell in a far corner would abort the process.
        if cells := re.findall(_CELL % b"", block):
            letters, numbers = map(set, zip(*cells, strict=True))
            rows = max(rows, *map(int, numbers))
            columns = max(columns, *map(_column_number, letters))
            check_shape(origin, rows, columns, MAX_WORKBOOK_CELLS)
        errors += block.count(b' t="e"')
        if b"<f" in block or b":f" in block:
            unsaved += [_position(*cell) for cell in re.findall(unsaved_cell, block)]
        styled = re.findall(_CELL % rb'(?=[^>]*?\ss="(\d{1,9})")', block) if shapes else ()
        codes += [(*_position(*at), shapes[int(s)]) for *at, s in styled if int(s) in shapes]
    return SheetSurvey(errors, unsaved, codes)


def _blocks(xml: IO[bytes]) -> Iterator[bytes]:
    """Yield the text in blocks that each end with a row, so that no cell is cut in two."""
    rest = b""
    while block := xml.read(4_000_000):
        whole, _, rest = (rest + block).rpartition(b"row>")
        yield whole
    yield rest


def _position(letters: bytes, row: bytes) -> tuple[int, int]:
    return int(row) - 1, _column_number(letters) - 1


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1]))

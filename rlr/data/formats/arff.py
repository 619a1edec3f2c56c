"""ARFF, dense and sparse, and KEEL's variant of it.

liac-arff only splits the rows. Left to convert them, it truncates 1.7 in an integer column and
stops at the stray spaces and ranges that real files have.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import arff
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rlr.data.columns.spellings import NO_VALUE, marked
from rlr.data.formats.text_file import TextFile
from rlr.data.limits import check_shape
from rlr.data.spec import DatasetSpec
from rlr.data.table import (
    Column,
    Table,
    joined,
    refuse_options,
    rows_per_block,
    tidy_name,
    transposed,
)
from rlr.errors import InputError
from rlr.wording import counted, quote, quoted

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_COMMENT = re.compile(rf"({_QUOTED})|\s+%.*")
_PADDING = re.compile(rf"({_QUOTED})|(?<=,)\s+|(?<!\s)\s+(?=,)")
_TYPE = re.compile(r"(numeric|real|integer)\b.*|string|date\b.*", re.IGNORECASE)


@dataclass(frozen=True)
class _Attribute:
    name: str
    is_number: bool = False
    values: tuple[str, ...] = ()


def is_arff(head: list[str]) -> bool:
    first = next((line for line in head if line.strip() and line.lstrip()[0] != "%"), None)
    if first is None:  # Some files open with hundreds of comment lines.
        return any(line.strip() for line in head)
    keywords = [line.lstrip().lower().startswith(("@relation", "@attribute")) for line in head]
    return first.lstrip().lower().startswith("@relation") or sum(keywords) > 1


def read_arff(file: TextFile, line_count: int, spec: DatasetSpec) -> Table:
    origin = file.origin
    refuse_options(spec, origin, "an ARFF file", "sep", "decimal", "sheet")
    with file.open() as stream:
        content = (
            (line, cleaned)
            for line, text in enumerate(stream, start=1)
            if (cleaned := _cleaned(text))
        )
        attributes, data_line = _read_attributes(content, origin)
        width = len(attributes)
        check_shape(origin, line_count - data_line, width)
        lines: list[int] = []
        rows = _read_rows(content, attributes, origin, lines)
        batches = iter(lambda: list(islice(rows, rows_per_block(width))), [])
        blocks = [transposed(batch, width) for batch in batches]

    columns = tuple(
        Column(one.name, cells, "number" if one.is_number else "category" if one.values else None)
        for one, cells in zip(attributes, joined(blocks, width), strict=True)
    )
    table = Table(origin, columns, np.array(lines, dtype=np.int64))
    for attribute, column in zip(attributes, columns, strict=True):
        if attribute.values:
            _check_declared(table, column, attribute.values, spec)
    return table


def _cleaned(line: str) -> str:
    line = line.strip()
    if line.startswith("%"):
        return ""
    if "%" in line:
        line = _COMMENT.sub(r"\1", line)
    return _PADDING.sub(r"\1", line) if " " in line or "\t" in line else line


def _read_attributes(
    content: Iterator[tuple[int, str]], origin: str
) -> tuple[list[_Attribute], int]:
    attributes: list[_Attribute] = []
    for line, text in content:
        keyword = text.split()[0].lower()
        if keyword == "@data" and attributes:
            return attributes, line
        if keyword in {"@relation", "@input", "@inputs", "@output", "@outputs"}:
            continue
        attribute = _attribute(text)
        if attribute is None:
            raise InputError(
                f"{origin}:{line}: cannot read {quote(text)}. Above @data, ARFF has lines such as "
                '"@attribute age numeric" or "@attribute class {yes, no}", and comments after %. '
                "Put quotes around names and values that hold spaces."
            )
        attributes.append(attribute)
        check_shape(origin, 0, len(attributes))
    raise InputError(f"{origin}: the ARFF file has no @data line. Check that it is complete.")


def _attribute(text: str) -> _Attribute | None:
    if not (match := _ATTRIBUTE.fullmatch(text)):
        return None
    name, declared = match.groups()
    if name[0] in "'\"":
        name = re.sub(r"\\(.)", r"\1", name[1:-1])
    if simple := _TYPE.fullmatch(declared):
        return _Attribute(tidy_name(name), is_number=bool(simple[1]))
    if not (declared.startswith("{") and declared.endswith("}")):
        return None
    listed = declared[1:-1].strip()
    try:
        (values,) = _split([listed], _count_fields(listed), arff.DENSE_GEN)
    except (arff.ArffException, ValueError):
        return None
    return _Attribute(tidy_name(name), values=tuple(value or "" for value in values))


def _count_fields(text: str) -> int:
    return re.sub(_QUOTED, "", text).count(",") + 1


def _split(rows: Iterable[str], width: int, form: int) -> Iterator[Any]:
    header = ["@relation table", *(f"@attribute a{at} string" for at in range(width)), "@data"]
    return arff.load(chain(header, rows), return_type=form)["data"]


def _read_rows(
    content: Iterator[tuple[int, str]], attributes: list[_Attribute], origin: str, lines: list[int]
) -> Iterator[list[str | None]]:
    """Yield dense rows, and append each one's line to `lines`."""
    first = next(content, None)
    if first is None:
        return
    width, is_sparse, current = len(attributes), first[1].startswith("{"), ""

    def texts() -> Iterator[str]:
        nonlocal current
        for line, current in chain([first], content):
            lines.append(line)
            if current.startswith("{") != is_sparse:
                raise arff.BadLayout
            has_trailing_comma = current.endswith(",") and _count_fields(current) == width + 1
            yield current[:-1] if has_trailing_comma else current

    # A sparse row leaves out zeros, and a nominal attribute's zero is its first value.
    zeros: list[str | None] = [(attribute.values or ("0",))[0] for attribute in attributes]
    try:
        if not is_sparse:
            yield from _split(texts(), width, arff.DENSE_GEN)
            return
        for entries in _split(texts(), width, arff.LOD_GEN):
            row = zeros.copy()
            for at, value in entries.items():
                row[at] = value
            yield row
    except (arff.ArffException, ValueError):
        if is_sparse:
            cause = f'a sparse row is like "{{0 1.5, 3 yes}}", with indices from 0 to {width - 1}'
        elif (count := _count_fields(current)) != width:
            cause = f"it has {counted(count, 'value')} for {counted(width, 'attribute')}"
        else:
            cause = "a value with spaces or braces needs quotes, and each quote must be closed"
        raise InputError(
            f"{origin}:{lines[-1]}: cannot read the row {quote(current)}: {cause}. "
            "Mend or remove it."
        ) from None


def _check_declared(
    table: Table, column: Column, values: tuple[str, ...], spec: DatasetSpec
) -> None:
    allowed = pa.array([*values, *NO_VALUE, *spec.missing, None], pa.string())
    for row in np.flatnonzero(~marked(pc.is_in(column.cells, allowed)))[:1]:
        raise InputError(
            f"{table.place(row)}: {quote(column.cells[row].as_py())} is not among the values "
            f"declared for {quote(column.name)}, {quoted(values)}. Mend it, declare it, or list "
            'it in the option "missing".'
        )

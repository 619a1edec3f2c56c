"""ARFF, and KEEL's variant of it.

liac-arff reads the values. It knows no dates, row weights, KEEL ranges or loose spacing, and turns
1.7 into 1 if told "integer". So it gets tidied rows, and is told that every attribute is text.
"""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rlr.data.columns.categories import as_number
from rlr.data.columns.spellings import NO_VALUE, marked
from rlr.data.formats.java_dates import EPOCH, iso_dates
from rlr.data.formats.source_file import SourceFile
from rlr.data.limits import check_shape
from rlr.data.table import Column, Table, refuse_options, text_columns, tidy_name
from rlr.messages.errors import InputError
from rlr.messages.wording import counted, quote, quoted

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# A word, a quoted value, a comment, a brace, a quote left open, or nothing beside a comma.
_TOKEN = re.compile(
    rf"""[^\s,{{}}%'"][^\s,{{}}]*|(?:{_QUOTED})(?![^\s,{{}}%])|%.*|[{{}}'"]|(?<![^,])(?=\s*(?:,|$))""",
    re.ASCII,
)
_NEEDS_TOKENS = re.compile(r"""[\s{}%'"]""")
_OTHER_KEYWORDS = ("@relation", "@input", "@inputs", "@output", "@outputs")

_Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str
    # A nominal attribute's values, or the words of a date's pattern.
    values: tuple[str, ...] = ()
    # The token that a sparse row leaves out, unless that is 0.
    absent: str = ""


def is_arff(file: SourceFile) -> bool:
    head = file.head
    first = next((line for line in head if line.strip() and line.lstrip()[0] != "%"), None)
    if first is None:  # Some files open with hundreds of comment lines.
        return any(line.strip() for line in head)
    keywords = [line.lstrip().lower().startswith(("@relation", "@attribute")) for line in head]
    return first.lstrip().lower().startswith("@relation") or sum(keywords) > 1


def read_arff(file: SourceFile) -> Table:
    origin, spec = file.origin, file.spec
    refuse_options(spec, origin, "an ARFF file", "sep", "decimal", "sheet")
    with file.open() as stream:
        stripped = enumerate(map(str.strip, stream), start=1)
        content = ((line, text) for line, text in stripped if text.strip(", \t") and text[0] != "%")
        attributes, data_line = _read_header(content, origin)
        check_shape(origin, file.line_count - data_line, len(attributes))
        table = _read_rows(content, attributes, origin)
    dropped = {table.position("drop", column) for column in spec.drop}
    columns = list(table.columns)
    for at, attribute in enumerate(attributes):
        try:
            columns[at] = _typed(table, columns[at], attribute, spec.missing)
        except InputError:
            if at not in dropped:
                raise
    return replace(table, columns=tuple(columns))


def _decoded(rows: Iterable[str], width: int) -> Iterator[list[str]]:
    """Return dense rows of unquoted values, with None for a bare question mark."""
    import arff

    header = ["@relation r", *(f"@attribute a{at} string" for at in range(width)), "@data"]
    try:
        yield from arff.load(chain(header, rows), return_type=arff.DENSE_GEN)["data"]
    except (arff.ArffException, csv.Error) as error:
        raise ValueError(type(error).__name__) from None


def _tokens(text: str) -> list[str]:
    """Split at commas and spaces, as Weka does. A quoted value keeps its quotes."""
    tokens = _TOKEN.findall(text)
    return tokens[:-1] if tokens[-1].startswith("%") else tokens


def _without_weight(tokens: list[str]) -> tuple[list[str], float]:
    if len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
        return tokens[:-3], as_number(tokens[-2])
    return tokens, 1.0


def _read_header(content: _Lines, origin: str) -> tuple[list[_Attribute], int]:
    attributes: list[_Attribute] = []
    for line, text in content:
        keyword, *tokens = list(filter(None, _tokens(text))) or [""]
        if keyword.lower() == "@data" and attributes and not tokens:
            return attributes, line
        if keyword.lower() in _OTHER_KEYWORDS:
            continue
        try:
            attributes.append(_attribute(keyword, tokens))
        except ValueError:
            raise InputError(
                f"{origin}:{line}: cannot read {quote(text)}. An attribute is numeric, string, "
                'date or nominal, as in "@attribute age numeric" or "@attribute class {yes, no}". '
                "Put quotes around names and values that hold spaces."
            ) from None
        check_shape(origin, 0, len(attributes))
    raise InputError(f"{origin}: the ARFF file has no @data line. Check that it is complete.")


def _attribute(keyword: str, tokens: list[str]) -> _Attribute:
    # Weka may end the line with the attribute's own weight, which no learner here takes.
    name, kind, *rest = _without_weight(tokens)[0] if len(tokens) > 4 else tokens
    if kind == "{" and rest[1:] and rest[-1] == "}":
        kind, rest = "nominal", rest[:-1]
    elif re.match(r"(numeric|real|integer)\b", kind := kind.lower()):  # KEEL adds a range.
        kind, rest = "number", []
    elif kind != "date" and (kind != "string" or rest):
        raise ValueError(kind)
    if keyword.lower() != "@attribute":
        raise ValueError(keyword)
    [[name, *values]] = _decoded([",".join([name, *rest])], 1 + len(rest))
    absent = rest[0] if kind == "nominal" else EPOCH if kind == "date" else ""
    return _Attribute(tidy_name(name or "?"), kind, tuple(filter(None, values)), absent)


def _read_rows(content: _Lines, attributes: list[_Attribute], origin: str) -> Table:
    width, lines, weights = len(attributes), [], []
    absent = [f"{at} {each.absent}" for at, each in enumerate(attributes) if each.absent]

    def tidied() -> Iterator[str]:
        for line, text in content:
            lines.append(line)
            weight = 1.0
            if _NEEDS_TOKENS.search(text) or text.count(",") != width - 1:
                tokens, weight = _without_weight(_tokens(text))
                text = _sparse(tokens, absent) if tokens[0] == "{" else _dense(tokens, width)
            if not 0 <= weight < math.inf:
                raise InputError(f'{origin}:{line}: a weight is a number from 0 up, like "{{2}}".')
            weights.append(weight)
            yield text

    try:
        cells = text_columns(_decoded(tidied(), width), width)
    except ValueError:
        raise InputError(
            f"{origin}:{lines[-1]}: cannot read the row. Give it {counted(width, 'value')}, or "
            f'write it like "{{0 1.5, 3 yes}}" with indices up to {width - 1}. A value with '
            "spaces, braces or quotes needs quotes, and a quote or backslash in it a backslash."
        ) from None
    if weights and not any(weights):
        raise InputError(f"{origin}: every row has the weight 0. Give some a weight above 0.")
    columns = tuple(map(Column, (attribute.name for attribute in attributes), cells))
    table = Table(origin, columns, np.array(lines, dtype=np.int64))
    return replace(table, weights=np.array(weights)) if set(weights) - {1} else table


def _dense(tokens: list[str], width: int) -> str:
    """An empty field is a missing value if the row needs it. Otherwise, as in Weka, it is none."""
    for row in (tokens, tokens if tokens[-1] else tokens[:-1], list(filter(None, tokens))):
        if len(row) == width and not {"'", '"', "{", "}"} & set(row):
            return ",".join(token or "?" for token in row)
    raise ValueError("not a dense row")


def _sparse(tokens: list[str], absent: list[str]) -> str:
    """The row's own values come after those that it may leave out, and so replace them."""
    _, *inner, end = filter(None, tokens)
    pairs = dict(zip(map(int, inner[::2]), inner[1::2], strict=True))
    if end != "}" or 2 * len(pairs) < len(inner):
        raise ValueError("not a sparse row")
    return "{" + ",".join([*absent, *(f"{at} {value}" for at, value in pairs.items())]) + "}"


def _typed(table: Table, column: Column, attribute: _Attribute, missing: tuple[str, ...]) -> Column:
    def without(spellings: Iterable[str]) -> pa.ChunkedArray:
        is_missing = pc.is_in(column.cells, pa.array(list(spellings), pa.string()))
        return pc.if_else(is_missing, None, column.cells)

    if attribute.kind == "number":
        return replace(column, kind="number")
    if attribute.kind == "date":
        dates = replace(column, cells=without([*NO_VALUE, *missing]))
        return replace(
            dates, cells=iso_dates(table, dates, " ".join(attribute.values)), kind="date"
        )
    cells = without(missing)
    if attribute.kind == "nominal":
        cells = without({*missing, *NO_VALUE.difference(attribute.values)})
        declared = pa.array(attribute.values, pa.string())
        if (is_undeclared := marked(cells.is_valid()) & ~marked(pc.is_in(cells, declared))).any():
            problem = (
                f"is not among the declared values, {quoted(attribute.values)}. Mend it, declare "
                'it, or list it in the option "missing".'
            )
            raise table.cell_error(column, is_undeclared, problem)
    # In quotes, ? is a value like any other. It keeps them, or it would be read as missing.
    is_literal = pc.equal(cells, "?")
    is_category = attribute.kind == "nominal" or pc.any(is_literal).as_py()
    cells = pc.if_else(is_literal, "'?'", cells)
    return Column(column.name, cells, "category" if is_category else None)

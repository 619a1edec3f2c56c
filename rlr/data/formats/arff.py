"""ARFF as Weka reads it, and KEEL's variant of it.

liac-arff cannot serve: it has no dates, row weights or tabs, and truncates 1.7 if told "integer".
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rlr.data.columns.categories import as_number
from rlr.data.columns.spellings import NO_VALUE
from rlr.data.formats.java_dates import date_parser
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
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|([0-7]{1,3})|(.))")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_OTHER_KEYWORDS = ("@relation", "@input", "@inputs", "@output", "@outputs")
# Stands for 1970-01-01, the date that a sparse row leaves out. No file can hold this token.
_EPOCH = "\0"

_Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class _Attribute:
    name: str
    line: int
    kind: str
    # The tokens of a nominal attribute's values, or of a date's pattern.
    tokens: tuple[str, ...] = ()

    @property
    def zero(self) -> str:
        """The token of the value that a sparse row leaves out."""
        if self.kind == "nominal":
            return "'?'" if self.tokens[0] == "?" else self.tokens[0]
        return _EPOCH if self.kind == "date" else "0"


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
        content = ((line, text) for line, text in stripped if text and text[0] != "%")
        attributes, data_line = _read_header(content, origin)
        width = len(attributes)
        check_shape(origin, file.line_count - data_line, width)
        lines: list[int] = []
        weights: list[float] = []
        cells = text_columns(_read_rows(content, attributes, origin, lines, weights), width)

    if weights and not any(weights):
        raise InputError(f"{origin}: every row has the weight 0. Give some a weight above 0.")
    tokens = tuple(map(Column, (attribute.name for attribute in attributes), cells))
    table = Table(origin, tokens, np.array(lines, dtype=np.int64))
    dropped = {table.position("drop", column) for column in spec.drop}
    columns = tuple(
        _typed(table, column, attribute, spec.missing, is_checked=at not in dropped)
        for at, (column, attribute) in enumerate(zip(tokens, attributes, strict=True))
    )
    is_weighted = any(weight != 1 for weight in weights)
    return replace(table, columns=columns, weights=np.array(weights) if is_weighted else None)


def _tokens(text: str) -> list[str]:
    """Split at commas and spaces. A quoted value keeps its quotes."""
    if not _NEEDS_TOKENS.search(text):
        return text.split(",")
    tokens = _TOKEN.findall(text)
    return tokens[:-1] if tokens[-1].startswith("%") else tokens


def _unquoted(token: str) -> str:
    def character(escape: re.Match) -> str:
        if escape[3]:
            return _CONTROLS.get(escape[3], escape[3])
        return chr(int(escape[1], 16) if escape[1] else int(escape[2], 8))

    if not token.startswith(("'", '"')):
        return token
    # Java writes a character beyond U+FFFF as two escapes.
    text = _ESCAPE.sub(character, token[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _read_header(content: _Lines, origin: str) -> tuple[list[_Attribute], int]:
    attributes: list[_Attribute] = []
    for line, text in content:
        keyword, *tokens = list(filter(None, _tokens(text))) or [""]
        if keyword.lower() == "@data" and attributes and not tokens:
            return attributes, line
        if keyword.lower() in _OTHER_KEYWORDS:
            continue
        attribute = _attribute(tokens, line) if keyword.lower() == "@attribute" else None
        if attribute is None:
            raise InputError(
                f"{origin}:{line}: cannot read {quote(text)}. Above @data, ARFF has lines such as "
                '"@attribute age numeric" or "@attribute class {yes, no}", and comments after %. '
                "Put quotes around names and values that hold spaces."
            )
        if attribute.kind == "relational":
            raise InputError(
                f"{origin}:{line}: cannot read the relational attribute {quote(attribute.name)}, "
                "which holds a table in each row. Flatten it into columns first."
            )
        attributes.append(attribute)
        check_shape(origin, 0, len(attributes))
    raise InputError(f"{origin}: the ARFF file has no @data line. Check that it is complete.")


def _attribute(tokens: list[str], line: int) -> _Attribute | None:
    if len(tokens) < 2 or "'" in tokens or '"' in tokens:
        return None
    # Weka may end the line with the attribute's own weight, which no learner here takes.
    if len(tokens) > 4 and tokens[-3::2] == ["{", "}"]:
        tokens = tokens[:-3]
    name, kind, rest = tidy_name(_unquoted(tokens[0])), tokens[1].lower(), tokens[2:]
    if kind == "{" and rest[1:] and rest[-1] == "}" and not {"{", "}"} & set(rest[:-1]):
        return _Attribute(name, line, "nominal", tuple(rest[:-1]))
    if re.match(r"(numeric|real|integer)\b", kind):  # KEEL adds a range.
        return _Attribute(name, line, "number")
    if kind == "date" or (kind in ("string", "relational") and not rest):
        return _Attribute(name, line, kind, tuple(rest))
    return None


def _read_rows(
    content: _Lines,
    attributes: list[_Attribute],
    origin: str,
    lines: list[int],
    weights: list[float],
) -> Iterator[list[str]]:
    """Yield dense rows of tokens, and append each one's line and weight."""
    zeros = [attribute.zero for attribute in attributes]
    for line, text in content:
        if not _NEEDS_TOKENS.search(text) and len(row := text.split(",")) == len(zeros):
            weight = 1.0
        elif not text.strip(", \t"):
            continue
        else:
            try:
                row, weight = _row(_tokens(text), zeros)
            except ValueError as cause:
                raise InputError(
                    f"{origin}:{line}: cannot read the row {quote(text)}: {cause}. "
                    "Mend or remove it."
                ) from None
        lines.append(line)
        weights.append(weight)
        yield row


def _row(tokens: list[str], zeros: list[str]) -> tuple[list[str], float]:
    """Raises ValueError with the cause."""
    if "'" in tokens or '"' in tokens:
        raise ValueError("each quote must be closed, and one inside a value needs a backslash")
    weight = 1.0
    if len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
        tokens, weight = tokens[:-3], as_number(tokens[-2])
        if not 0 <= weight < math.inf:
            raise ValueError('a weight is a number from 0 up, such as "{2.5}"')
    if tokens[0] == "{":
        return _filled(list(filter(None, tokens)), zeros), weight
    if "{" in tokens or "}" in tokens:
        raise ValueError("a value with braces needs quotes")
    # An empty field is a missing value if the row needs it. Otherwise, as in Weka, it is nothing.
    for row in (tokens, tokens if tokens[-1] else tokens[:-1], list(filter(None, tokens))):
        if len(row) == len(zeros):
            return row, weight
    hint = ", and a value with spaces needs quotes" if len(tokens) > len(zeros) else ""
    raise ValueError(
        f"it has {counted(len(tokens), 'value')} for {counted(len(zeros), 'attribute')}{hint}"
    )


def _filled(tokens: list[str], zeros: list[str]) -> list[str]:
    """Return a sparse row as a dense one. A nominal attribute's zero is its first value."""
    row, indices, values = zeros.copy(), tokens[1:-1:2], tokens[2:-1:2]
    places = [int(index) for index in indices if index.isdecimal() and len(index) < 20]
    is_closed = tokens[-1] == "}" and "{" not in values and "}" not in values
    if not (is_closed and len(indices) == len(values) == len(set(places))) or (
        max(places, default=0) >= len(row)
    ):
        raise ValueError(
            f'a sparse row is like "{{0 1.5, 3 yes}}", with different indices from 0 to '
            f"{len(row) - 1}"
        )
    for place, value in zip(places, values, strict=True):
        row[place] = value
    return row


def _typed(
    table: Table, column: Column, attribute: _Attribute, missing: tuple[str, ...], is_checked: bool
) -> Column:
    """Turn a column's tokens into its values."""
    is_absent = pc.is_in(column.cells, pa.array(sorted(NO_VALUE)))
    tokens = pc.if_else(is_absent, None, column.cells)

    def converted(convert: Callable[[str], str | None]) -> pa.ChunkedArray:
        distinct, values = tokens.unique().drop_null(), []
        for token in distinct.to_pylist():
            try:
                values.append(convert(text := _unquoted(token)))
            except ValueError as problem:
                if is_checked and text not in (*NO_VALUE, *missing):
                    place = table.place(pc.index(tokens, token).as_py())
                    raise InputError(f"{place}: {quote(text)} {problem}") from None
                values.append(None)
        return pa.array(values, pa.string()).take(pc.index_in(tokens, distinct))

    def literal(text: str) -> str:
        # In quotes, ? is a value like any other. It keeps them, or it would be read as missing.
        return f"'{text}'" if text in NO_VALUE and text not in missing else text

    if attribute.kind == "number":
        has_quotes = any(pc.any(pc.starts_with(tokens, mark)).as_py() for mark in "'\"")
        return Column(column.name, converted(str) if has_quotes else tokens, "number")
    if attribute.kind == "date":
        return Column(column.name, converted(_date_reader(table, attribute, is_checked)), "date")
    if attribute.kind == "string":
        cells = converted(lambda text: text and literal(text))
        return Column(
            column.name, cells, "category" if pc.index(cells, "'?'").as_py() >= 0 else None
        )

    declared = dict.fromkeys(map(_unquoted, attribute.tokens))

    def nominal(text: str) -> str:
        if text not in declared and (is_checked or text in NO_VALUE):
            raise ValueError(
                f"is not among the values declared for {quote(column.name)}, "
                f"{quoted(list(declared))}. Mend it, declare it, or list it in the option "
                '"missing".'
            )
        return literal(text)

    return Column(column.name, converted(nominal), "category")


def _date_reader(table: Table, attribute: _Attribute, is_checked: bool) -> Callable[[str], str]:
    """Return a function from the attribute's dates to ISO 8601."""
    pattern = " ".join(map(_unquoted, attribute.tokens))
    remedy = f'Mend it, or list {quote(attribute.name)} in the option "drop".'
    try:
        parse = date_parser(pattern)
    except ValueError as cause:
        if not is_checked:
            return str
        raise InputError(
            f"{table.origin}:{attribute.line}: cannot use the date pattern {quote(pattern)}: "
            f"{cause}. {remedy}"
        ) from None

    def read(text: str) -> str:
        try:
            return "1970-01-01T00:00:00" if text == _EPOCH else parse(text).isoformat()
        except ValueError:
            form = quote(pattern or "yyyy-MM-dd'T'HH:mm:ss")
            raise ValueError(f"is not a date of the declared form {form}. {remedy}") from None

    return read

"""What every reader returns: cells as the file has them, and where each row came from."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from rlr.data.spec import DatasetSpec
from rlr.messages.errors import InputError, did_you_mean
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, quote, quoted

_DECIMAL_MARKS = {".": ".", "point": ".", ",": ",", "comma": ","}


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    # Text, or numbers where the format stores them.
    cells: pa.ChunkedArray
    # What the file says that the column holds, if it says. Dates are then ISO 8601 text.
    # "text" is for a DataFrame's strings or mixed objects.
    kind: Literal["number", "category", "date", "text", "other"] | None = None
    # Marks the cells that a workbook stores as numbers. Their decimal mark is always a point.
    stored: NDArray[np.bool_] | None = None
    # Whether a typed source holds text here, so that a "1" is no number.
    is_text: bool = False

    @property
    def label_type(self) -> Literal["text", "number"] | None:
        """The type in which predicted labels are returned, if the source has types."""
        is_number = pa.types.is_integer(self.cells.type) or pa.types.is_floating(self.cells.type)
        return "text" if self.is_text else "number" if is_number else None


@dataclass(frozen=True, eq=False)
class Table:
    origin: str
    columns: tuple[Column, ...]
    # Each row's line in the file, from 1.
    lines: NDArray[np.int64]
    # What goes between the origin and a line number.
    line_prefix: str = ":"
    # Whether the format makes 1.234 a fraction unless the cells say otherwise.
    point_is_usual: bool = True
    notes: tuple[Notice, ...] = ()
    # The rows' weights, where the format has them apart from the columns.
    weights: NDArray[np.float64] | None = None
    # In that format a feature with no column is 0 throughout, and "qid" groups the rows.
    is_libsvm: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def has(self, name: str) -> bool:
        return name.casefold() in map(str.casefold, self.names)

    def place(self, row: int) -> str:
        return f"{self.origin}{self.line_prefix}{self.lines[row]}"

    def readable(self, at: int, remedy: str = "") -> Column:
        """Return a column, unless it holds lists or the like."""
        if (column := self.columns[at]).kind == "other":
            raise InputError(
                f"{self.origin}: column {quote(column.name)} holds {column.cells.type}, not "
                f"numbers or text.{remedy}"
            )
        return column

    def cell_error(
        self,
        column: Column,
        is_faulty: ArrayLike,
        problem: str,
        kind: type[InputError] = InputError,
    ) -> InputError:
        """Return an error that quotes the first faulty cell. `problem` ends its sentence."""
        row = int(np.argmax(is_faulty))
        cell = quote(str(column.cells[row].as_py()).strip())
        return kind(f"{self.place(row)}: column {quote(column.name)}: {cell} {problem}")

    def only(self, keep: NDArray[np.bool_]) -> "Table":
        """Return the table with only the rows that `keep` marks."""
        if keep.all():
            return self
        mask = pa.array(keep)
        columns = tuple(
            replace(
                column,
                cells=column.cells.filter(mask),
                stored=None if column.stored is None else column.stored[keep],
            )
            for column in self.columns
        )
        weights = None if self.weights is None else self.weights[keep]
        return replace(self, columns=columns, lines=self.lines[keep], weights=weights)

    def position(self, option: str, wanted: str | int) -> int:
        """Find the column that an option refers to."""
        return find(self.names, wanted, f'{self.origin}: option "{option}"', "column")

    def listed(self, spec: DatasetSpec, option: str) -> list[int]:
        """Find all the columns that an option refers to, be they none, one or several."""
        given = spec.kept if option == "keep" else getattr(spec, option)
        wanted = given if isinstance(given, list | tuple) else [given] * (given is not None)
        return [self.position(option, column) for column in wanted]

    def is_kept(self, column: Column, spec: DatasetSpec) -> bool:
        """Whether the column's spellings are to be taken as they are."""
        kept = (self.columns[at] for at in self.listed(spec, "keep"))
        return spec.keeps_every_column or column in kept


def tidy(text: str) -> str:
    """Drop what cannot be seen: surrounding spaces, and how accents and spaces are encoded."""
    text = text.replace("\ufeff", "").replace("\u200b", "").replace("\xa0", " ")
    return unicodedata.normalize("NFC", text).strip()


def tidy_name(text: str) -> str:
    return " ".join(tidy(text).split())


def find(names: Sequence[str], wanted: str | int, place: str, noun: str) -> int:
    """Return the position of a column or sheet, given that or its name in any letter case."""
    name = tidy_name(str(wanted))
    named = [position for position, known in enumerate(names) if known == name]
    named = named or [at for at, known in enumerate(names) if known.casefold() == name.casefold()]
    if isinstance(wanted, int) and wanted < len(names):
        if named and wanted not in named:
            raise InputError(
                f"{place}: {wanted} is ambiguous: it is the position of {noun} "
                f"{quote(names[wanted])} and the name of the {noun} at position {named[0]}. "
                f"In a config, give the name in quotes; otherwise rename the {noun}."
            )
        return wanted
    if len(named) == 1:
        return named[0]
    if named:
        raise InputError(
            f"{place}: {counted(len(named), noun)} are named {quote(name)}. "
            f"Rename them, or give a position, such as {named[0]} or {named[1]}."
        )
    if isinstance(wanted, int):
        raise InputError(
            f"{place}: there is no {noun} {wanted}. Positions run from 0 to {len(names) - 1}."
        )
    hint = did_you_mean(name, names) or f" The {noun}s are {quoted(names, most=20)}."
    raise InputError(f"{place}: there is no {noun} {quote(name)}.{hint}")


def refuse_options(spec: DatasetSpec, origin: str, form: str, *options: str) -> None:
    """Refuse those of `options` that are set, since they would have no effect."""
    for option in options:
        if (value := getattr(spec, option)) not in (None, (), []) and value is not False:
            raise InputError(
                f'{origin}: the option "{option}" does not apply to {form}. Remove it.'
            )


def decimal_mark(spec: DatasetSpec, origin: str) -> str | None:
    """Return the mark that the option "decimal" names, if it is set."""
    if spec.decimal is not None and spec.decimal.lower() not in _DECIMAL_MARKS:
        raise InputError(
            f"{origin}: {quote(spec.decimal)} is not a decimal mark. "
            'Set the option "decimal" to "." or ",".'
        )
    return spec.decimal and _DECIMAL_MARKS[spec.decimal.lower()]


def text_columns(rows: Iterator[Sequence[str | None]], width: int) -> list[pa.ChunkedArray]:
    """Turn rows of `width` cells into columns of text."""
    # Enough rows to hide the cost of an array per column, few enough to hold as Python objects.
    blocks = iter(lambda: list(islice(rows, max(200, 200_000 // width))), [])
    parts = [
        [pa.array(cells, pa.string()) for cells in zip(*block, strict=True)] for block in blocks
    ]
    return [pa.chunked_array([part[at] for part in parts], pa.string()) for at in range(width)]

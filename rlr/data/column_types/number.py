"""A column of numbers."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rlr.data.column_types.base import ColumnType, LeftOutError, TrainingTable, with_range
from rlr.data.column_types.new_table import NewTable
from rlr.data.columns.numbers import AmbiguousError, NumberColumn
from rlr.data.columns.spellings import matches
from rlr.data.schema import Feature
from rlr.data.table import Column, decimal_mark
from rlr.messages.wording import quote

# A reading of 1.234 suits the training range if it is within this factor of it. The two readings
# are a thousand times apart, so this still tells them apart.
_LEEWAY = 10
_BOOLEAN = r"^\s*(true|false)\s*$"


class Number(ColumnType[NumberColumn]):
    name, may_be_id = "number", True

    def parse(
        self, column: Column, training: TrainingTable, is_listed: bool
    ) -> NumberColumn | None:
        if column.kind == "category":
            return None
        numbers = NumberColumn.of(training.table, column, training.spec.missing)
        if numbers and not training.names and _is_row_number(numbers):
            raise LeftOutError("Left out the first column, which has no name and numbers the rows.")
        return numbers

    def is_empty(self, parsed: NumberColumn) -> bool:
        return parsed.plain is not None and bool(np.isnan(parsed.plain).all())

    def features(
        self, columns: dict[Feature, NumberColumn], training: TrainingTable
    ) -> Iterator[tuple[Feature, NDArray[np.float64]]]:
        option = decimal_mark(training.spec, training.table.origin)
        proved = {mark for numbers in columns.values() for mark in numbers.proof}
        for feature, numbers in columns.items():
            values = numbers.cleaned(numbers.values(option, proved), training.spec.missing)
            decimal = numbers.mark(option, proved) if numbers.marks else None
            spelt = replace(feature, decimal=decimal, has_thousands=bool(numbers.marks - {decimal}))
            yield with_range(spelt, values[training.is_counted]), values

    def read_again(self, features: list[Feature], new: NewTable) -> Iterator[NDArray[np.float64]]:
        @cache
        def proved_marks() -> set[str]:
            columns = (_parse_again(feature, new) for feature in new.schema.of_type(self.name))
            return {mark for numbers in columns for mark in numbers.proof}

        for feature in features:
            numbers = _parse_again(feature, new)
            if new.decimal or not numbers.marks or numbers.proof:
                values = numbers.values(new.decimal, ())
            else:
                values = numbers.under(_likely_mark(numbers, feature, new, proved_marks()))
            values = numbers.cleaned(values, new.missing)
            new.check_missing(feature, np.isnan(values))
            new.check_range(feature, values, "{:g}".format)
            yield values

    def is_valid(self, feature: Feature) -> bool:
        return feature.decimal in (None, ".", ",") and not (feature.date_part or feature.zone)


def _is_row_number(numbers: NumberColumn) -> bool:
    """Whether this is the index that pandas and R write by default."""
    if numbers.plain is None or numbers.column.name not in ("", "Unnamed: 0"):
        return False
    return bool((numbers.plain % 1 == 0).all() and (np.diff(numbers.plain) > 0).all())


def _parse_again(feature: Feature, new: NewTable) -> NumberColumn:
    column = new.columns[feature.position]
    is_text = pa.types.is_string(column.cells.type)
    if is_text and matches(column.cells[:200], _BOOLEAN).any():  # Training had 1 and 0 for these.
        for word, digit in (("true", "1"), ("false", "0")):
            cells = pc.replace_substring_regex(column.cells, rf"(?i)^\s*{word}\s*$", digit)
            column = replace(column, cells=cells)
    if not is_text or column.kind != "number":
        column = replace(column, kind=None if is_text else "number")
    numbers = NumberColumn.of(new.table, column, new.missing, is_settled=True)
    assert numbers is not None
    return numbers


def _likely_mark(numbers: NumberColumn, feature: Feature, new: NewTable, proved: set[str]) -> str:
    """Choose the decimal mark of new rows whose cells, such as 1.234 or 1,234, do not prove it.

    The marks `proved` by its other columns come first, then the training range, then the mark
    that the training table used.
    """
    trained = {feature.decimal} - {None}
    trained = trained or {other.decimal for other in new.schema.of_type(Number.name)} - {None}
    if new.table.point_is_usual and numbers.marks == {"."} and "," not in trained | proved:
        return "."
    if len(proved) == 1:
        return next(iter(proved))
    try:
        # Told that the table uses both marks, it answers only if no cell can be read in two ways.
        return numbers.mark(None, ".,")
    except AmbiguousError:
        readings = {mark: numbers.under(mark) for mark in ".,"}
        fitting = [mark for mark, values in readings.items() if _suits_range(values, feature)]
        if len(fitting) == 1:
            row = int((np.abs(readings["."] - readings[","]) > 0).argmax())
            new.notes.append(
                f"Read {quote(numbers.cells[row].as_py())} in {quote(feature.column)} as "
                f"{readings[fitting[0]][row]:g}, which suits the training range. "
                'The option "decimal" settles it.'
            )
            return fitting[0]
        if len(trained) == 1 and (numbers.marks == trained or feature.has_thousands):
            return str(next(iter(trained)))
        raise


def _suits_range(values: NDArray[np.float64], feature: Feature) -> bool:
    if feature.low is None or feature.high is None:
        return True
    low = min(feature.low / _LEEWAY, feature.low * _LEEWAY)
    high = max(feature.high / _LEEWAY, feature.high * _LEEWAY)
    return not ((values < low) | (values > high)).any()

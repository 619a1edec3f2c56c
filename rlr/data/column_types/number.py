"""A column of numbers."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rlr.data.column_types.base import ColumnType, IdentifierError, TrainingTable, with_range
from rlr.data.column_types.new_table import NewTable
from rlr.data.columns.categories import holds_codes, is_kept
from rlr.data.columns.numbers import TWO_PARTS, NumberColumn
from rlr.data.columns.spellings import matches
from rlr.data.identifiers import is_written_index, numbers_identify_rows
from rlr.data.schema import Feature
from rlr.data.table import Column, decimal_mark
from rlr.messages.notice import Notice
from rlr.messages.wording import quote, quoted

_BOOLEAN = r"^\s*(true|false)\s*$"


class Number(ColumnType[NumberColumn]):
    name = "number"

    def parse(
        self, column: Column, training: TrainingTable, is_listed: bool
    ) -> NumberColumn | None:
        if holds_codes(column):
            return None
        table, spec = training.table, training.spec
        numbers = NumberColumn.of(table, column, spec.missing)
        if numbers is None or numbers.plain is None or is_kept(table, column, spec):
            return numbers
        is_first, is_alone = column is table.columns[0], len(table.columns) == 2
        if is_first and is_written_index(column.name, numbers.plain):
            raise IdentifierError
        if not spec.keeps_every_column and numbers_identify_rows(
            column.name, numbers.plain, is_first, is_alone
        ):
            raise IdentifierError
        return numbers

    def is_empty(self, parsed: NumberColumn) -> bool:
        return parsed.plain is not None and bool(np.isnan(parsed.plain).all())

    def features(
        self, columns: dict[Feature, NumberColumn], training: TrainingTable
    ) -> Iterator[tuple[Feature, NDArray[np.float64]]]:
        option = decimal_mark(training.spec, training.table.origin)
        proved = {mark for numbers in columns.values() for mark in numbers.proof}
        if names := [feature.name for feature in columns if columns[feature].unit == "seconds"]:
            sentence = f"Read the durations in {quoted(names)} as seconds."
            training.notes.append(Notice("durations_in_seconds", sentence))
        for feature, numbers in columns.items():
            values = numbers.cleaned(numbers.values(option, proved), training.spec.missing)
            decimal = numbers.mark(option, proved) if numbers.marks else None
            has_thousands = bool(numbers.marks - {decimal})
            spelt = replace(
                feature, decimal=decimal, has_thousands=has_thousands, unit=numbers.unit
            )
            yield with_range(spelt, values[training.is_counted]), values

    def read_again(self, features: list[Feature], new: NewTable) -> Iterator[NDArray[np.float64]]:
        @cache
        def proved_marks() -> set[str]:
            columns = (_parse_again(feature, new) for feature in new.schema.of_type(self.name))
            return {mark for numbers in columns for mark in numbers.proof}

        for feature in features:
            numbers = _parse_again(feature, new)
            marks: Collection[str] = ()
            if numbers.marks and not (new.decimal or numbers.proof):
                marks = proved_marks() or _training_marks(numbers, feature, new)
            option = new.decimal or (next(iter(marks)) if len(marks) == 1 else None)
            values = numbers.cleaned(numbers.values(option, marks), new.missing)
            _refuse_another_unit(numbers, values, feature)
            new.check_missing(feature, np.isnan(values))
            new.check_range(feature, values, "{:g}".format)
            yield values

    def is_valid(self, feature: Feature) -> bool:
        return feature.decimal in (None, ".", ",") and not (feature.date_part or feature.zone)


def _parse_again(feature: Feature, new: NewTable) -> NumberColumn:
    column = new.columns[feature.position]
    is_text = pa.types.is_string(column.cells.type)
    if is_text and matches(column.cells[:200], _BOOLEAN).any():  # Training had 1 and 0 for these.
        for word, digit in (("true", "1"), ("false", "0")):
            cells = pc.replace_substring_regex(column.cells, rf"(?i)^\s*{word}\s*$", digit)
            column = replace(column, cells=cells)
    if column.kind != "number":
        column = replace(column, kind=None if is_text else "number")
    numbers = NumberColumn.of(new.table, column, new.missing, is_settled=True)
    assert numbers is not None
    return numbers


def _training_marks(numbers: NumberColumn, feature: Feature, new: NewTable) -> set[str]:
    """Return the decimal mark of cells such as 1,234, if training shows what their mark means."""
    trained = {feature.decimal or other.decimal for other in new.schema.of_type(Number.name)}
    marks = {mark for mark in trained if mark}
    if numbers.marks == marks or feature.has_thousands:
        return marks
    return {".", ","} if "," in marks else set()


def _refuse_another_unit(
    numbers: NumberColumn, values: NDArray[np.float64], feature: Feature
) -> None:
    """A bare number is in the other table's unit, except that 12 may be 12% or 1200%."""
    units = {numbers.unit, feature.unit}
    if len(units) == 1 or feature.unit is None:
        return
    largest = max(1, abs(feature.low or 0), abs(feature.high or 0))
    is_faulty = np.abs(values) > 0
    if units == {"%", ""}:
        is_faulty &= np.abs(values) > largest if feature.unit else largest > 1
    elif "" in units and TWO_PARTS not in units:
        return
    if is_faulty.any():
        unit = quote(feature.unit) if feature.unit else "bare numbers"
        problem = f"is not written as in the training table, which had {unit}. Write it so."
        raise numbers.table.cell_error(numbers.column, is_faulty, problem)

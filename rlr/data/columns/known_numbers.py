"""New cells to numbers and dates, where too few of them may be there to show how they are spelt."""

import contextlib
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rlr.data.columns.categories import as_text
from rlr.data.columns.dates import Dates, holds_dates, read_dates
from rlr.data.columns.features import decimal_option, without_sentinels
from rlr.data.columns.numbers import AmbiguousError, NumberColumn, cell_error, without
from rlr.data.columns.spellings import DATE, MISSING_CATEGORY, marked, matches
from rlr.data.schema import Feature, Schema
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table
from rlr.errors import InputError
from rlr.wording import quote

# The two readings of 1.234 are a thousand times apart, so this much room still tells them apart.
_LEEWAY = 10
_TRUTH = r"^\s*(true|false)\s*$"


class Measurements:
    """Reads a table's numbers and dates. Its own cells outweigh what the training table showed."""

    def __init__(
        self, table: Table, schema: Schema, spec: DatasetSpec, columns: dict[int, Column]
    ) -> None:
        self.table, self.schema, self.spec, self.columns = table, schema, spec, columns
        self.missing = (*schema.missing, *spec.missing)
        self.notes: list[str] = []

    def numbers(self, feature: Feature) -> NDArray[np.float64]:
        numbers = self._number_column(self.columns[feature.position])
        option = decimal_option(self.spec)
        if option or not numbers.marks or numbers.proof:
            values = numbers.values(option, ())
        else:
            values = numbers.under(self._open_mark(numbers, feature))
        return without_sentinels(numbers, values, self.missing)

    def dates(self, feature: Feature) -> Dates:
        """Return the dates on the training table's clock, whose hours and weekdays were learnt."""
        dates, name = self._dates_as_written(feature), quote(feature.column)
        if feature.zone is None:
            if dates.has_zone.any():
                self.notes.append(
                    f"The times in {name} have a zone, and no single one is known for the training "
                    "table's. Their hours and weekdays are taken as written."
                )
            return dates
        moved = dates.on_the_clock_of(feature.zone)
        if (dates.has_zone != dates.local.notna()).any():
            self.notes.append(
                f"Took the times in {name} that give no zone to be in {feature.zone}."
            )
        elif not moved.local.equals(dates.local):
            self.notes.append(f"Moved the times in {name} to the training zone, {feature.zone}.")
        return moved

    def _dates_as_written(self, feature: Feature) -> Dates:
        column = self._date_column(self.columns[feature.position])
        try:
            return read_dates(self.table, column, self.missing, self.spec.dayfirst)
        except AmbiguousError:
            # The training range says nothing here, since new dates are expected to be later.
            trained = {one.dayfirst for one in self.schema.features} - {None}
            for orders in (self._proved_orders, {feature.dayfirst} - {None}, trained):
                if len(orders) == 1:
                    return read_dates(self.table, column, self.missing, next(iter(orders)))
            raise

    def _open_mark(self, numbers: NumberColumn, feature: Feature) -> str:
        """Choose the decimal mark of a column in which every mark is as in 1.234 or 1,234."""
        trained = {feature.decimal} - {None} or {f.decimal for f in self.schema.features} - {None}
        is_usual = self.table.point_is_usual and numbers.marks == {"."}
        if is_usual and "," not in trained and "," not in self._proved_marks:
            return "."
        if len(self._proved_marks) == 1:
            return next(iter(self._proved_marks))
        try:
            # Where this finds an answer without being told of a comma, no cell is open to doubt.
            return numbers.mark(None, ".,")
        except AmbiguousError:
            readings = {mark: numbers.under(mark) for mark in ".,"}
            fitting = [mark for mark, values in readings.items() if _fits(values, feature)]
            if len(fitting) == 1:
                row = int((np.abs(readings["."] - readings[","]) > 0).argmax())
                self.notes.append(
                    f"Read {quote(numbers.cells[row].as_py())} in {quote(feature.column)} as "
                    f"{readings[fitting[0]][row]:g}, which suits the training range. "
                    'The option "decimal" settles it.'
                )
                return fitting[0]
            if len(trained) == 1 and (numbers.marks == trained or feature.has_thousands):
                return str(next(iter(trained)))
            raise

    @cached_property
    def _proved_marks(self) -> set[str]:
        marks: set[str] = set()
        for feature in self.schema.features:
            is_numeric = feature.categories is None and feature.date_part is None
            if is_numeric and feature.position in self.columns:
                marks |= set(self._number_column(self.columns[feature.position]).proof)
        return marks

    @cached_property
    def _proved_orders(self) -> set[bool | None]:
        orders = set()
        for at in {feature.position for feature in self.schema.features if feature.date_part}:
            with contextlib.suppress(InputError):
                column = self._date_column(self.columns[at])
                orders.add(read_dates(self.table, column, self.missing, None).dayfirst)
        return orders - {None}

    def _number_column(self, column: Column) -> NumberColumn:
        is_text = pa.types.is_string(column.cells.type)
        if is_text and matches(column.cells[:200], _TRUTH).any():  # A column of 1 and 0, respelt.
            for word, digit in (("true", "1"), ("false", "0")):
                cells = pc.replace_substring_regex(column.cells, rf"(?i)^\s*{word}\s*$", digit)
                column = replace(column, cells=cells)
        if not is_text or column.kind != "number":
            column = replace(column, kind=None if is_text else "number")
        numbers = NumberColumn.of(self.table, column, self.missing, is_settled=True)
        assert numbers is not None
        return numbers

    def _date_column(self, column: Column) -> Column:
        if column.kind == "date":
            return column
        column = replace(column, cells=as_text(column.cells), kind=None)
        _refuse_other_than_dates(self.table, column, self.missing)
        return column


def _refuse_other_than_dates(table: Table, column: Column, missing: Collection[str]) -> None:
    """The parser of dates would make something of 2024 or of a spreadsheet's 45321."""
    head = replace(column, cells=column.cells[:1000])
    if holds_dates(head, missing):
        return
    cells = without(column.cells, MISSING_CATEGORY | set(map(str.lower, missing)))
    if (is_other := ~matches(cells, DATE) & marked(cells.is_valid())).any():
        problem = (
            "is not a date, unlike the column in the training table. Write it as 2024-01-31, or "
            'list it in the option "missing".'
        )
        raise cell_error(table, column, int(is_other.argmax()), problem)


def _fits(values: NDArray[np.float64], feature: Feature) -> bool:
    if feature.low is None or feature.high is None:
        return True
    low = min(feature.low / _LEEWAY, feature.low * _LEEWAY)
    high = max(feature.high / _LEEWAY, feature.high * _LEEWAY)
    return not ((values < low) | (values > high)).any()

"""A column of dates or times, which gives a numeric feature for each of its parts that varies."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.column_types.base import ColumnType, LeftOutError, TrainingTable, with_range
from rlr.data.column_types.new_table import NewTable
from rlr.data.columns.categories import as_text
from rlr.data.columns.dates import PARTS, Dates, holds_dates, read_dates, without_missing
from rlr.data.columns.numbers import AmbiguousError
from rlr.data.columns.spellings import DATE, marked, matches
from rlr.data.schema import Feature
from rlr.data.table import Column
from rlr.messages.errors import InputError
from rlr.messages.wording import listed, quote


class Date(ColumnType[Dates]):
    name = "date"

    def parse(self, column: Column, training: TrainingTable, is_listed: bool) -> Dates | None:
        spec = training.spec
        if not holds_dates(column, spec.missing):
            return None
        try:
            return read_dates(training.table, column, spec.missing, spec.dayfirst)
        except InputError as error:
            raise LeftOutError(f"Left out the dates in {quote(column.name)}. {error}") from None

    def features(
        self, columns: dict[Feature, Dates], training: TrainingTable
    ) -> Iterator[tuple[Feature, NDArray[np.float64]]]:
        for column, dates in columns.items():
            varying = dates.varying_parts(training.is_counted)
            parts = [part for part in varying if f"{column.name} ({part})" not in training.names]
            training.notes.append(
                f"Turned the dates or times in {quote(column.name)} into features: {listed(parts)}."
                if parts
                else f"Left out {quote(column.name)}, whose dates do not vary."
            )
            spelt = replace(column, dayfirst=dates.dayfirst, zone=dates.zone())
            for part in parts:
                feature = replace(spelt, name=f"{column.name} ({part})", date_part=part)
                values = dates.part(part)
                yield with_range(feature, values[training.is_counted]), values

    def read_again(self, features: list[Feature], new: NewTable) -> Iterator[NDArray[np.float64]]:
        proved_orders = cache(lambda: _proved_orders(features, new))
        by_position: dict[int, Dates] = {}
        for feature in features:
            if feature.position not in by_position:
                as_written = _as_written(feature, new, proved_orders)
                by_position[feature.position] = _in_training_zone(as_written, feature, new)
            values = by_position[feature.position].part(str(feature.date_part))
            new.check_missing(feature, np.isnan(values))
            if feature.date_part == "days":
                new.check_range(feature, values, lambda day: str(np.datetime64(int(day // 1), "D")))
            yield values

    def is_valid(self, feature: Feature) -> bool:
        try:
            pd.Timestamp(0, tz=feature.zone)
        except (KeyError, ValueError, OSError):  # There is no such zone.
            return False
        return feature.date_part in PARTS


def _in_training_zone(dates: Dates, feature: Feature, new: NewTable) -> Dates:
    """The model learnt the hours and weekdays of the training table's time zone."""
    name = quote(feature.column)
    if feature.zone is None:
        if dates.has_zone.any():
            new.notes.append(
                f"The times in {name} have a zone, and no single one is known for the training "
                "table's. Their hours and weekdays are taken as written."
            )
        return dates
    moved = dates.in_zone(feature.zone)
    if (dates.has_zone != dates.local.notna()).any():
        new.notes.append(f"Took the times in {name} that give no zone to be in {feature.zone}.")
    elif not moved.local.equals(dates.local):
        new.notes.append(f"Moved the times in {name} to the training zone, {feature.zone}.")
    return moved


def _as_written(
    feature: Feature, new: NewTable, proved_orders: Callable[[], set[bool | None]]
) -> Dates:
    """If 01/02/2024 is ambiguous, follow the new table's other columns, or else the training table.

    The training range is no guide, since new dates are expected to be later.
    """
    column = _date_column(feature, new)
    try:
        return read_dates(new.table, column, new.missing, new.spec.dayfirst)
    except AmbiguousError:
        trained = {other.dayfirst for other in new.schema.features} - {None}
        for orders in (proved_orders(), {feature.dayfirst} - {None}, trained):
            if len(orders) == 1:
                return read_dates(new.table, column, new.missing, next(iter(orders)))
        raise


def _proved_orders(features: list[Feature], new: NewTable) -> set[bool | None]:
    """Return the values of `dayfirst` that the new table's columns show by themselves."""
    orders = set()
    for feature in {feature.position: feature for feature in features}.values():
        with contextlib.suppress(InputError):
            column = _date_column(feature, new)
            orders.add(read_dates(new.table, column, new.missing, None).dayfirst)
    return orders - {None}


def _date_column(feature: Feature, new: NewTable) -> Column:
    """Refuse what is no date: the parser would make one of 2024, or of a spreadsheet's 45321."""
    column = new.columns[feature.position]
    if column.kind == "date":
        return column
    column = replace(column, cells=as_text(column.cells), kind=None)
    if holds_dates(replace(column, cells=column.cells[:1000]), new.missing):
        return column
    cells = without_missing(column.cells, new.missing)
    if (is_other := ~matches(cells, DATE) & marked(cells.is_valid())).any():
        problem = (
            "is not a date, unlike the column in the training table. Write it as 2024-01-31, or "
            'list it in the option "missing".'
        )
        raise new.table.cell_error(column, is_other, problem)
    return column

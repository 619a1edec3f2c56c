"""A column of dates or times, which gives a numeric feature for each of its parts that varies."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.column_types.base import ColumnType, LeftOutError, TrainingTable, with_range
from rlr.data.column_types.new_table import NewTable
from rlr.data.columns.dates import CYCLE_DAYS, PARTS, Dates, covers, holds_dates, read_dates
from rlr.data.columns.spellings import DATE, matches
from rlr.data.schema import Feature
from rlr.data.table import Column
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import listed, quote


def _holds_months(column: Column) -> bool:
    """Tell whether its dates are all like Mar-2018, which can serve as categories too."""
    return column.kind != "date" and not matches(column.cells, DATE).any()


class Date(ColumnType[Dates]):
    name = "date"

    def parse(self, column: Column, training: TrainingTable, is_listed: bool) -> Dates | None:
        spec = training.spec
        if not holds_dates(column, spec.missing):
            return None
        is_time = training.time is not None and training.table.columns[training.time] is column
        if spec.keeps_every_column and not is_time and _holds_months(column):
            return None
        try:
            return read_dates(training.table, column, spec.missing, spec.dayfirst)
        except InputError:
            if not spec.is_benchmark:
                raise
        # The user cannot mend a benchmark's table.
        raise LeftOutError(f"Left out {quote(column.name)}, whose dates cannot all be read.")

    def features(
        self, columns: dict[Feature, Dates], training: TrainingTable
    ) -> Iterator[tuple[Feature, NDArray[np.float64]]]:
        for column, dates in columns.items():
            varying, name = dates.varying_parts(training.is_counted), quote(column.name)
            parts = [part for part in varying if f"{column.name} ({part})" not in training.names]
            if column.position == training.time:
                # Every tested row is later than the training rows, so only a cycle carries over.
                days = dates.part("days")[training.is_counted]
                parts = [part for part in parts if part in CYCLE_DAYS and covers(days, part)]
                sentence = f"{name} orders the rows, and gives the features {listed(parts)}."
                training.notes.extend([Notice("calendar_kept", sentence, column.name)] * any(parts))
            elif parts:
                sentence = f"Turned the dates or times in {name} into features: {listed(parts)}."
                training.notes.append(Notice("dates_as_features", sentence, column.name))
            else:
                sentence = f"Left out {name}, whose dates do not vary."
                training.notes.append(Notice("constant_dates_left_out", sentence, column.name))
            spelt = dates.stored_in(column)
            for part in parts:
                feature = replace(spelt, name=f"{column.name} ({part})", date_part=part)
                values = dates.part(part)
                yield with_range(feature, values[training.is_counted]), values

    def read_again(self, features: list[Feature], new: NewTable) -> Iterator[NDArray[np.float64]]:
        orders = {feature.dayfirst for feature in features} - {None}
        by_position: dict[int, Dates] = {}
        for feature in features:
            if feature.position not in by_position:
                # A column that never showed its order follows the training table's others.
                trained = replace(feature, dayfirst=True in orders) if len(orders) == 1 else feature
                column = new.columns[feature.position]
                dates = read_dates(new.table, column, new.missing, new.spec.dayfirst, trained)
                by_position[feature.position] = _in_training_zone(dates, feature, new)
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
    name, sentence = quote(feature.column), ""
    moved = dates if feature.zone is None else dates.in_zone(feature.zone)
    if feature.zone is None and dates.has_zone.any():
        sentence = f"Took the hours in {name} as written, since training had no single time zone."
    elif feature.zone and (dates.has_zone != dates.local.notna()).any():
        sentence = f"Took the times in {name} that give no zone to be in {feature.zone}."
    elif not moved.local.equals(dates.local):
        sentence = f"Moved the times in {name} to the training zone, {feature.zone}."
    if sentence:
        new.notices.append(Notice("time_zone", sentence, feature.column))
    return moved

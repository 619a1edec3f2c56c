"""A training table's columns to features.

Each column's reading is chosen here, once, and stored in its `Feature`. `new_rows` applies it.
"""

import math
import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data import identifiers
from rlr.data.columns.categories import Coded, holds_codes, read_categories, read_texts
from rlr.data.columns.dates import Dates, holds_dates, read_dates
from rlr.data.columns.numbers import NumberColumn, find_numbers
from rlr.data.columns.spellings import DATE, MISSING_CATEGORY, NO_VALUE, matches, without
from rlr.data.limits import MAX_CATEGORIES
from rlr.data.schema import Feature
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import listed, quote, quoted

# By its code, the one note on all the columns that were treated in the same way.
_NOTES = {
    "column_left_out": "Left out {}, whose dates cannot all be read.",
    "identifiers_left_out": "Left out {}, whose values only tell the rows apart. To use such a "
    'column, list it in the option "keep", or in "text" if it holds sentences.',
    "empty_columns_left_out": "Left out {}, in which every value is missing.",
    "constant_dates_left_out": "Left out {}, whose dates do not vary.",
    "columns_named": "Columns with no name of their own were named {}.",
    "codes_read_as_categories": "Read {} as categories, since zeros pad its codes.",
    "durations_in_seconds": "Read the durations in {} as seconds.",
    "text_read_as_categories": "Read {} as categories, though the cells look like free text. To "
    'learn from the words, use the option "text".',
    "may_be_identifier": "Used {}, whose whole numbers rise in every row, as ids do. List an id in "
    'the option "drop", and a measurement in "keep".',
}
# A number with a currency before it or a unit after it. The two groups are those.
_AMOUNT = re.compile(r"([A-Z]{3} |[A-Z]{0,2}\$ ?)?-?\d[\d.,]*( ?[^\d\s.,][^\d\s]{0,9})?")
_FEW_VALUES = 50


class FeatureReader:
    """Reads one training table. Only the rows that `is_counted` marks decide what is stored."""

    def __init__(self, table: Table, spec: DatasetSpec, is_counted: NDArray[np.bool_]) -> None:
        self.table, self.spec, self.is_counted = table, spec, is_counted
        self.listed = {
            option: table.listed(spec, option) for option in ("categorical", "text", "keep", "time")
        }
        self.features: dict[Feature, Any] = {}
        self.notes: list[Notice] = []
        self._noted: dict[str, list[str]] = defaultdict(list)

    def read(self, positions: list[int]) -> None:
        """Fill in `features` and `notes`. A column with nothing to learn from is left out."""
        parsed = {at: cells for at in positions if (cells := self._parse(at)) is not None}
        names = self._distinct_names(list(parsed))
        self._write_notes()
        proofs = {cells.proof for cells in parsed.values() if isinstance(cells, NumberColumn)}
        for at, cells in parsed.items():
            feature = Feature(names[at], names[at], at)
            if isinstance(cells, Dates):
                self._add_dates(feature, cells, set(names.values()))
            elif isinstance(cells, NumberColumn):
                self._add_numbers(feature, cells, proofs)
            elif isinstance(cells, Coded):
                self._add_categories(feature, cells)
            else:
                is_complete = all(cells[self.is_counted])
                text = replace(feature, column_type="text", categories=(), is_complete=is_complete)
                self.features[text] = cells
        coded = {names[at]: cells for at, cells in parsed.items() if isinstance(cells, Coded)}
        if spellings := sorted({text for cells in coded.values() for text in cells.absent}):
            where = quoted([name for name, cells in coded.items() if cells.absent])
            sentence = f"Read {quoted(spellings)} as missing, not as a category, in {where}."
            self.notes.append(Notice("read_as_missing", sentence))
        self._write_notes()
        self.notes += [note for name in coded for note in coded[name].merging_notices(name)]
        if not self.features:
            sentences = " ".join(["no feature is left beside the target.", *map(str, self.notes)])
            raise InputError(
                f'{self.table.origin}: {sentences} Check the file and the option "drop".'
            )

    def _parse(self, at: int) -> Any:
        """Return the column as text, dates, numbers or categories: the first of these that fits."""
        table, spec, column = self.table, self.spec, self.table.columns[at]
        if at in self.listed["text"]:
            texts = read_texts(column, spec.missing)
            return texts if any(texts) else self._note("empty_columns_left_out", at)
        if at in self.listed["categorical"]:
            return self._parse_categories(at)
        if holds_dates(column, spec.missing) and not self._keeps_months(at):
            try:
                return read_dates(table, column, spec)
            except InputError:
                if not spec.is_benchmark:
                    raise
                return self._note("column_left_out", at)  # The user cannot mend a benchmark.
        if holds_codes(column):
            coded = self._parse_categories(at)
            if coded and column.kind is None:
                self._note("codes_read_as_categories", at)
            return coded
        if numbers := find_numbers(table, column, spec.missing):
            return self._screened(numbers, at)
        _refuse_units(table, column, spec)
        return self._parse_categories(at)

    def _note(self, code: str, at: int) -> Any:
        """Name a column in the note of this code. Return None, which stands for one left out."""
        name = self.table.columns[at].name
        # A trailing separator makes an empty column that nobody meant as one.
        if name or code != "empty_columns_left_out":
            self._noted[code].append(name or f"column {at}")

    def _write_notes(self) -> None:
        for code, sentence in _NOTES.items():
            if names := self._noted.pop(code, None):
                is_warning = code == "may_be_identifier"
                self.notes.append(Notice(code, sentence.format(quoted(names)), "", is_warning))

    def _keeps_months(self, at: int) -> bool:
        """Months such as Mar-2018 stay categories in a table that is to be taken as it is."""
        column = self.table.columns[at]
        is_plain = column.kind != "date" and at not in self.listed["time"]
        return self.spec.keeps_every_column and is_plain and not matches(column.cells, DATE).any()

    def _screened(self, numbers: NumberColumn, at: int) -> NumberColumn | None:
        """Leave out numbers that are all missing, or that only tell the rows apart."""
        name, values = numbers.column.name, numbers.plain
        if values is not None and np.isnan(values).all():
            return self._note("empty_columns_left_out", at)
        if values is None or at in self.listed["keep"]:
            return numbers
        if at == 0 and identifiers.is_written_index(name, values):
            return self._note("identifiers_left_out", at)
        if not self.spec.keeps_every_column:
            is_alone = len(self.table.columns) == 2
            if identifiers.numbers_identify_rows(name, values, at == 0, is_alone):
                return self._note("identifiers_left_out", at)
            if not is_alone and identifiers.may_identify_rows(name, values):
                self._note("may_be_identifier", at)
        return numbers

    def _parse_categories(self, at: int) -> Coded | None:
        spec, column, is_kept = self.spec, self.table.columns[at], at in self.listed["keep"]
        as_it_is = is_kept or spec.keeps_every_column
        is_wanted = as_it_is or at in self.listed["categorical"]
        if not is_wanted and identifiers.texts_identify_rows(column, spec.missing):
            return self._note("identifiers_left_out", at)
        # Counted before they are coded, which is slow for so many.
        if (count := len(column.cells.unique())) > MAX_CATEGORIES:
            raise InputError(
                f"{self.table.origin}: {quote(column.name)} has {count:,} values, over the limit "
                f'of {MAX_CATEGORIES:,} categories. List it in the option "drop" or "text".'
            )
        usual = NO_VALUE if is_kept else MISSING_CATEGORY
        coded = read_categories(column, spec.missing, usual, as_it_is)
        return coded if coded.values else self._note("empty_columns_left_out", at)

    def _distinct_names(self, positions: list[int]) -> dict[int, str]:
        named: dict[str, int] = {}
        for at in positions:
            name = self.table.columns[at].name or f"column {at}"
            while name in named:
                name = f"{name} (column {at})"
            named[name] = at
            if name != self.table.columns[at].name:
                self._noted["columns_named"].append(name)
        return {at: name for name, at in named.items()}

    def _add_numbers(self, feature: Feature, numbers: NumberColumn, proofs: set[str]) -> None:
        mark = numbers.mark(self.spec, proofs)
        spelt = replace(
            feature,
            decimal=mark if numbers.marks else None,
            has_thousands=bool(numbers.marks - {mark}),
            unit=numbers.unit,
        )
        self._add_with_range(spelt, numbers.values(mark, self.spec.missing))
        if numbers.unit == "seconds":
            self._note("durations_in_seconds", feature.position)

    def _add_dates(self, feature: Feature, dates: Dates, taken: set[str]) -> None:
        """Add a numeric feature for each part that varies, unless the table has that column."""
        name = feature.name
        parts = [p for p in dates.varying_parts(self.is_counted) if f"{name} ({p})" not in taken]
        code, sentence = "dates_as_features", "Turned the dates or times in {} into features: {}."
        if feature.position in self.listed["time"]:
            # Every tested row is later than the training rows, so only a cycle carries over.
            parts = [part for part in parts if dates.covers(part, self.is_counted)]
            code, sentence = "calendar_kept", "{} orders the rows, and gives the features {}."
        elif not parts:
            self._note("constant_dates_left_out", feature.position)
        if parts:
            self.notes.append(Notice(code, sentence.format(quote(name), listed(parts)), name))
        spelt = dates.stored_in(feature)
        for part in parts:
            one = replace(spelt, name=f"{name} ({part})", date_part=part)
            self._add_with_range(one, dates.part(part))

    def _add_with_range(self, feature: Feature, values: NDArray[np.float64]) -> None:
        """The ends are rows' own values, so they are rounded to two digits of the range's width."""
        counted = values[self.is_counted]
        if not (is_missing := np.isnan(counted)).all():
            low, high = float(np.nanmin(counted)), float(np.nanmax(counted))
            digits = 1 - math.floor(math.log10(high / 2 - low / 2 or abs(high) or 1))
            step = 10.0 ** -min(digits, 300)
            ends = math.floor(low / step), math.ceil(high / step)
            low, high = (round(end * step, digits) for end in ends)
            feature = replace(feature, low=low, high=high, is_complete=not is_missing.any())
        self.features[feature] = values

    def _add_categories(self, feature: Feature, coded: Coded) -> None:
        values, is_known = coded.values, coded.codes >= 0
        is_complete = bool(is_known[self.is_counted].all())
        stored = replace(
            feature, column_type="category", categories=values, is_complete=is_complete
        )
        self.features[stored] = pd.Categorical.from_codes(coded.codes, values)
        has_many = len(values) > max(_FEW_VALUES, is_known.sum() / 10)
        if has_many and sum(" " in text for text in values) > len(values) / 2:
            self._note("text_read_as_categories", feature.position)


def _refuse_units(table: Table, column: Column, spec: DatasetSpec) -> None:
    """Cells such as "12 kg" are measurements, which would lose their order as categories."""
    distinct = without(column.cells.unique(), *MISSING_CATEGORY, *spec.missing).unique()
    amounts = [_AMOUNT.fullmatch(text) for text in distinct.drop_null()[:200].to_pylist()]
    units = {amount.groups() for amount in amounts if amount}
    if len(amounts) > 10 and all(amounts) and len(units - {(None, None)}) == 1:
        has_unit = matches(column.cells, r"\d.*[^\d\s.,]|[^-\d\s.,].*\d")
        problem = (
            "is a number with a unit. Remove the unit from the cells, or list the column in the "
            'option "categorical" or "drop".'
        )
        raise table.cell_error(column, has_unit, problem)

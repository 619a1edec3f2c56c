"""A column of categories."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.column_types.base import ColumnType, TrainingTable
from rlr.data.column_types.new_table import NewTable, rows_have
from rlr.data.columns.categories import Coded, Matched, encode, match
from rlr.data.columns.spellings import MISSING_CATEGORY, NO_VALUE, matches
from rlr.data.limits import MAX_CATEGORIES
from rlr.data.schema import Feature
from rlr.data.table import Column, Table
from rlr.messages.errors import InputError
from rlr.messages.wording import counted, quote, quoted

# A number with a currency before it or a unit after it. The two groups are those.
_AMOUNT = re.compile(r"([A-Z]{3} |[A-Z]{0,2}\$ ?)?-?\d[\d.,]*( ?[^\d\s.,][^\d\s]{0,9})?")
_FEW_VALUES = 50


class Category(ColumnType[Coded]):
    name, option, dtype, may_be_id = "category", "categorical", pd.CategoricalDtype, True

    def parse(self, column: Column, training: TrainingTable, is_listed: bool) -> Coded:
        table, missing = training.table, training.spec.missing
        _refuse_too_many(table, column)
        if column.kind == "category":
            return encode(column.cells, {*NO_VALUE, *missing})
        coded = encode(column.cells, {*MISSING_CATEGORY, *missing})
        # Among codes such as EU and AS, NA is North America or Namibia.
        if "NA" in coded.absent and all(re.fullmatch("[A-Z]{2}", text) for text in coded.values):
            coded = encode(column.cells, {*(MISSING_CATEGORY - {"na"}), *missing})
        if not is_listed:
            _refuse_units(table, column, coded)
        return coded

    def is_empty(self, parsed: Coded) -> bool:
        return not parsed.values

    def features(
        self, columns: dict[Feature, Coded], training: TrainingTable
    ) -> Iterator[tuple[Feature, pd.Categorical]]:
        absent = {feature.name: set(coded.absent) - NO_VALUE for feature, coded in columns.items()}
        if names := [name for name in absent if absent[name]]:
            spellings = sorted(set().union(*absent.values()))
            training.notes.append(
                f"Read {quoted(spellings)} as missing, not as a category, in {quoted(names)}."
            )
        if wordy := [feature.name for feature, coded in columns.items() if _is_wordy(coded)]:
            training.notes.append(
                f"Read {quoted(wordy)} as categories, though the cells look like free text. To "
                'learn from the words, use the option "text".'
            )
        for feature, coded in columns.items():
            is_complete = bool((coded.codes[training.is_counted] >= 0).all())
            values = pd.Categorical.from_codes(coded.codes, coded.values)
            yield replace(feature, categories=coded.values, is_complete=is_complete), values

    def read_again(self, features: list[Feature], new: NewTable) -> Iterator[pd.Categorical]:
        """An unseen category becomes a missing value, with a warning."""
        for feature in features:
            column, categories = new.columns[feature.position], feature.categories or ()
            matched = match(column, categories, new.missing, MISSING_CATEGORY)
            new.unseen[feature.name] = np.flatnonzero(matched.is_unseen)
            _warn_of_unseen(feature, matched, new)
            new.check_missing(feature, (matched.codes < 0) & ~matched.is_unseen)
            yield pd.Categorical.from_codes(matched.codes, categories)

    def is_valid(self, feature: Feature) -> bool:
        return feature.categories is not None

    def as_floats(self, values: pd.Series) -> NDArray[np.float64]:
        """Return the positions among the categories."""
        codes = values.array.codes
        return np.where(codes < 0, np.nan, codes.astype(np.float64))

    def from_floats(self, feature: Feature, floats: NDArray[np.float64]) -> pd.Categorical:
        codes = np.nan_to_num(floats, nan=-1).astype(int)
        return pd.Categorical.from_codes(codes, feature.categories)


def _is_wordy(coded: Coded) -> bool:
    """Many different values, most of them of several words."""
    values = coded.values
    has_many = len(values) > max(_FEW_VALUES, (coded.codes >= 0).sum() / 10)
    return has_many and sum(" " in text for text in values) > len(values) / 2


def _refuse_too_many(table: Table, column: Column) -> None:
    """Coding a million ids takes seconds, and no model could use them."""
    if len(table.lines) > MAX_CATEGORIES and (count := len(column.cells.unique())) > MAX_CATEGORIES:
        raise InputError(
            f"{table.origin}: {quote(column.name)} has {count:,} values, over the limit of "
            f'{MAX_CATEGORIES:,} categories. List it in the option "drop" or "text".'
        )


def _refuse_units(table: Table, column: Column, coded: Coded) -> None:
    """Cells such as "12 kg" are measurements, which would lose their order as categories."""
    amounts = [_AMOUNT.fullmatch(text) for text in coded.values[:200]]
    units = {amount.groups() for amount in amounts if amount}
    if len(amounts) > 10 and all(amounts) and len(units - {(None, None)}) == 1:
        has_unit = matches(column.cells, r"\d.*[^\d\s.,]|[^-\d\s.,].*\d")
        problem = (
            "is a number with a unit. Remove the unit from the cells, or list the column in the "
            'option "categorical" or "drop".'
        )
        raise table.cell_error(column, has_unit, problem)


def _warn_of_unseen(feature: Feature, matched: Matched, new: NewTable) -> None:
    name = quote(feature.column)
    if matched.recased:
        text, category = next(iter(matched.recased.items()))
        others = len(matched.recased) - 1
        more = f", and {counted(others, 'more spelling')} likewise" * bool(others)
        new.warnings.append(f"In {name}, read {quote(text)} as {quote(category)}{more}.")
    if count := new.remark(f"unseen category in {feature.column}", matched.is_unseen):
        padded = {text.lstrip("0"): text for text in feature.categories or () if text[0] == "0"}
        lost = next((text for text in matched.unseen if text in padded), None)
        new.warnings.append(
            f"In {name}, {rows_have(count)} a category that the training table lacks, read "
            f"as missing: {quoted(matched.unseen, 5)}."
            + (f" It has {quote(padded[lost])}: were leading zeros lost?" if lost else "")
        )

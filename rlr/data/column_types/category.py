"""A column of categories."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.column_types.base import ColumnType, IdentifierError, TrainingTable
from rlr.data.column_types.new_table import NewTable, rows_have
from rlr.data.columns.categories import (
    Coded,
    as_text,
    categorical,
    holds_codes,
    is_kept,
    match,
    read_categories,
)
from rlr.data.columns.categories import codes_among as codes_among
from rlr.data.columns.spellings import MISSING_CATEGORY, NO_VALUE, matches, without
from rlr.data.identifiers import texts_identify_rows
from rlr.data.limits import MAX_CATEGORIES
from rlr.data.schema import UNSEEN_CATEGORY, Feature
from rlr.data.table import Column, Table
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import quote, quoted

# A number with a currency before it or a unit after it. The two groups are those.
_AMOUNT = re.compile(r"([A-Z]{3} |[A-Z]{0,2}\$ ?)?-?\d[\d.,]*( ?[^\d\s.,][^\d\s]{0,9})?")
_FEW_VALUES = 50


class Category(ColumnType[Coded]):
    name, option, dtype = "category", "categorical", pd.CategoricalDtype

    def parse(self, column: Column, training: TrainingTable, is_listed: bool) -> Coded:
        table, spec = training.table, training.spec
        is_named = is_kept(table, column, spec)
        as_it_is = is_named or spec.keeps_every_column
        cells = without(as_text(column.cells), *MISSING_CATEGORY, *spec.missing)
        distinct = cells.unique().drop_null()
        if not is_listed and not holds_codes(column):
            _refuse_units(table, column, distinct[:200].to_pylist())
        if not (is_listed or as_it_is) and texts_identify_rows(column.name, cells, len(distinct)):
            raise IdentifierError
        if len(distinct) > MAX_CATEGORIES:
            raise InputError(
                f"{table.origin}: {quote(column.name)} has {len(distinct):,} values, over the "
                f'limit of {MAX_CATEGORIES:,} categories. List it in the option "drop" or "text".'
            )
        if not is_listed and column.kind is None and holds_codes(column):
            sentence = f"Read {quote(column.name)} as categories, since zeros pad its codes."
            training.notes.append(Notice("codes_read_as_categories", sentence, column.name))
        usual = NO_VALUE if is_named else MISSING_CATEGORY
        return read_categories(column, spec.missing, usual, as_it_is)

    def is_empty(self, parsed: Coded) -> bool:
        return not parsed.values

    def features(
        self, columns: dict[Feature, Coded], training: TrainingTable
    ) -> Iterator[tuple[Feature, pd.Categorical]]:
        if names := [feature.name for feature, coded in columns.items() if coded.absent]:
            spellings = sorted({text for coded in columns.values() for text in coded.absent})
            sentence = (
                f"Read {quoted(spellings)} as missing, not as a category, in {quoted(names)}."
            )
            training.notes.append(Notice("read_as_missing", sentence))
        if wordy := [feature.name for feature, coded in columns.items() if _is_wordy(coded)]:
            sentence = (
                f"Read {quoted(wordy)} as categories, though the cells look like free text. To "
                'learn from the words, use the option "text".'
            )
            training.notes.append(Notice("text_read_as_categories", sentence))
        for feature, coded in columns.items():
            training.notes.extend(coded.merging_notices(feature.name))
            is_complete = bool((coded.codes[training.is_counted] >= 0).all())
            values = pd.Categorical.from_codes(coded.codes, coded.values)
            yield replace(feature, categories=coded.values, is_complete=is_complete), values

    def read_again(self, features: list[Feature], new: NewTable) -> Iterator[pd.Categorical]:
        for feature in features:
            column, categories = new.columns[feature.position], feature.categories or ()
            matched = match(column, categories, new.missing, MISSING_CATEGORY)
            new.unseen[feature.name] = np.flatnonzero(matched.is_unseen)
            if matched.respelt:
                text, category = next(iter(matched.respelt.items()))
                example = new.example(f", such as {quote(text)} for {quote(category)}")
                sentence = f"In {quote(feature.column)}, matched other spellings{example}."
                new.notices.append(Notice("spellings_merged", sentence, feature.column))
            codes = np.where(matched.is_unseen, len(categories), matched.codes)
            if count := new.remark(f"unseen category in {feature.column}", matched.is_unseen):
                categories = (*categories, UNSEEN_CATEGORY)
                examples = new.example(f": {quoted(matched.unseen, 5)}")
                finding = (
                    f"{rows_have(count)} a category that the training table lacks, so the model "
                    f"gives it no effect of its own{examples}."
                )
                new.warn("unseen_category", feature, finding)
            new.check_missing(feature, codes < 0)
            yield categorical(codes, categories)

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


def _refuse_units(table: Table, column: Column, texts: list[str]) -> None:
    """Cells such as "12 kg" are measurements, which would lose their order as categories."""
    amounts = [_AMOUNT.fullmatch(text) for text in texts]
    units = {amount.groups() for amount in amounts if amount}
    if len(amounts) > 10 and all(amounts) and len(units - {(None, None)}) == 1:
        has_unit = matches(column.cells, r"\d.*[^\d\s.,]|[^-\d\s.,].*\d")
        problem = (
            "is a number with a unit. Remove the unit from the cells, or list the column in the "
            'option "categorical" or "drop".'
        )
        raise table.cell_error(column, has_unit, problem)

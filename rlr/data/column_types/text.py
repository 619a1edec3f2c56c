"""A column of free text, such as titles. Its features are made inside each fold."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.column_types.base import ColumnType, TrainingTable
from rlr.data.column_types.new_table import NewTable
from rlr.data.columns.categories import encode
from rlr.data.columns.spellings import MISSING_CATEGORY
from rlr.data.schema import Feature
from rlr.data.table import Column

Texts = NDArray[np.object_]

_LETTERS = np.array([*"etaoinsrhl  "])


class Text(ColumnType[Texts]):
    """A missing value is "", which text vectorisers take, as they do not take NaN."""

    name, option, dtype = "text", "text", pd.StringDtype

    def parse(self, column: Column, training: TrainingTable, is_listed: bool) -> Texts | None:
        return _texts(column, training.spec.missing) if is_listed else None

    def is_empty(self, parsed: Texts) -> bool:
        return not any(parsed)

    def features(
        self, columns: dict[Feature, Texts], training: TrainingTable
    ) -> Iterator[tuple[Feature, pd.array]]:
        for feature, texts in columns.items():
            is_complete = all(texts[training.is_counted])
            yield replace(feature, categories=(), is_complete=is_complete), _held(texts)

    def read_again(self, features: list[Feature], new: NewTable) -> Iterator[pd.array]:
        for feature in features:
            texts = _texts(new.columns[feature.position], new.missing)
            new.check_missing(feature, texts == "")
            yield _held(texts)

    def as_floats(self, values: pd.Series) -> NDArray[np.float64]:
        texts = values.to_numpy(object)
        # A float holds 53 bits of the hash exactly.
        return np.where(texts == "", np.nan, pd.util.hash_array(texts) >> np.uint64(11))

    def from_floats(self, feature: Feature, floats: NDArray[np.float64]) -> pd.array:
        """Make up words of common letters, so that a model finds some that it knows."""
        seeds = np.nan_to_num(floats).astype(np.int64)[:, None] % 2**31
        places = seeds * (1 + np.arange(40) ** 2) % 1009 % len(_LETTERS)
        return _held(np.array(["".join(row) for row in _LETTERS[places]], dtype=object))


def _texts(column: Column, missing: tuple[str, ...]) -> Texts:
    coded = encode(column.cells, {*MISSING_CATEGORY, *missing}, as_typed=True)
    return np.array([*coded.values, ""], dtype=object)[coded.codes]


def _held(texts: Texts) -> pd.array:
    return pd.array(texts, dtype=pd.StringDtype("python"))

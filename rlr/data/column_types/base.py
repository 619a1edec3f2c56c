"""What a type of column must know."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.column_types.new_table import NewTable
from rlr.data.schema import Feature
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table
from rlr.messages.notice import Notice

# A column's cells, in whatever form its type finds useful.
Parsed = TypeVar("Parsed")


class LeftOutError(Exception):
    """The column gives no feature. The message is a note that says why."""


class IdentifierError(Exception):
    """The column only tells the rows apart, so it gives no feature."""


@dataclass(frozen=True, eq=False)
class TrainingTable:
    table: Table
    spec: DatasetSpec
    # Marks the rows whose weight is not 0. Only they decide what the schema stores.
    is_counted: NDArray[np.bool_]
    # The position of the column that the option "time" names.
    time: int | None = None
    # The columns that are kept so far, by their distinct names.
    names: set[str] = field(default_factory=set)
    notes: list[Notice] = field(default_factory=list)


class ColumnType(ABC, Generic[Parsed]):
    """`features` and `read_again` get all the columns of their type at once, since one column may
    show how another is spelt.
    """

    # Its key in `COLUMN_TYPES`, which saved models store.
    name: ClassVar[str]
    # The field of `DatasetSpec` in which a user lists columns of this type, if there is one.
    option: ClassVar[str | None] = None
    # The class of its features' dtype in `Dataset.X`. A type that is not held as floats needs a
    # pandas dtype that no other type uses, with `as_floats` and `from_floats` to match.
    dtype: ClassVar[type] = np.dtype

    @abstractmethod
    def parse(self, column: Column, training: TrainingTable, is_listed: bool) -> Parsed | None:
        """Return None for a column of another type, unless it `is_listed` in this type's option."""

    def is_empty(self, parsed: Parsed) -> bool:
        return False

    @abstractmethod
    def features(
        self, columns: dict[Feature, Parsed], training: TrainingTable
    ) -> Iterator[tuple[Feature, Any]]:
        """Yield each feature with its values. A key of `columns` has its name, position and type
        filled in: add what `read_again` will need.
        """

    @abstractmethod
    def read_again(self, features: list[Feature], new: NewTable) -> Iterator[Any]:
        """Yield each feature's values in new rows, after telling `new` what is unusual in them."""

    def is_valid(self, feature: Feature) -> bool:
        """Whether `features` could have written this entry of a saved model's schema."""
        return True

    def as_floats(self, values: pd.Series) -> NDArray[np.float64]:
        """Return floats that differ where the values do, with NaN for a missing value.

        The cache's keys and a dataset's checksum are hashes of these.
        """
        return values.to_numpy()

    def from_floats(self, feature: Feature, floats: NDArray[np.float64]) -> Any:
        """Return values for such floats, to test a saved model on. They may be made up."""
        return floats


def with_range(feature: Feature, values: NDArray[np.float64]) -> Feature:
    """Store what `NewTable.check_range` and `check_missing` compare new rows with."""
    if np.isnan(values).all():
        return feature
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    # The ends are some rows' own values, so they are rounded to two digits of the range's width.
    digits = 1 - math.floor(math.log10(high / 2 - low / 2 or abs(high) or 1))
    step = 10.0 ** -min(digits, 300)
    low, high = (
        round(end * step, digits) for end in (math.floor(low / step), math.ceil(high / step))
    )
    return replace(feature, low=low, high=high, is_complete=not np.isnan(values).any())

"""The one form that every source is read into."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.columns.categories import as_number
from rlr.data.columns.target import guess_note
from rlr.data.schema import Schema
from rlr.data.target_types import TargetType, target_type_of

IN_MEMORY = "A table in memory"

Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Split:
    """One fold, as positions in a dataset. With no `train`, every other row trains."""

    repeat: int
    fold: int
    train: Rows | None
    test: Rows

    def training_rows(self, n: int) -> Rows:
        return np.delete(np.arange(n), self.test) if self.train is None else self.train


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Dataset:
    """A table with a target, not yet imputed, encoded or scaled: that happens inside the folds.

    Parameters
    ----------
    frame : DataFrame or array-like of shape (n_rows, n_columns)
        Numbers stay numbers; text, booleans and categories are categories; dates become features.
    target : str, int or array-like of shape (n_rows,)
        The column to predict, by name or position, or its values.
    **options
        The keys of a dataset in a config, such as `drop`, `groups`, `weights`, `time`, `task`
        and `positive`. `groups`, `weights` and `time` may be values too.

    Examples
    --------
    >>> import pandas as pd
    >>> from rlr import Dataset
    >>> frame = pd.DataFrame({"age": [31, 45, None], "left": ["yes", "no", "no"]})
    >>> Dataset(frame, target="left")
    <Dataset "table": 3 rows, 1 feature, binary>
    """

    name: str
    # Columns of float64 and of pandas' categories, with NaN for what is missing.
    X: pd.DataFrame
    # Positions in `classes`, or the numbers to predict.
    y: NDArray[Any]
    schema: Schema
    groups: Rows | None = None
    group_names: tuple[str, ...] = ()
    times: NDArray[np.float64] | None = None
    weights: NDArray[np.float64] | None = None
    weights_are_counts: bool = False
    # The outer folds that the data's publisher fixed.
    official_splits: tuple[Split, ...] = ()
    # So many rows at the end come from a separate test table.
    test_rows: int = 0
    # By column: each row's number or text, for splitting scores.
    subgroups: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    # The columns that were set aside, which may tell rows apart.
    identifiers: tuple[str, ...] = ()
    # Whether the user or the source said that the target holds classes or numbers.
    task_is_stated: bool = False
    # Where it came from, for reports: a file's name, an OpenML id or a bundled table's credit.
    source: str = ""
    unlabelled_rows: int = 0
    # Whole sentences on what the reader set aside or assumed, and on a bundled table's traps.
    notes: tuple[str, ...] = ()

    def __init__(self, frame: Any, target: Any, **options: Any) -> None:
        from rlr.data.sources.load import load_objects  # It imports this class.

        vars(self).update(vars(load_objects(frame, target, options)))

    @classmethod
    def of(cls, **fields: Any) -> "Dataset":
        """Return a dataset of columns that are already typed."""
        dataset = object.__new__(cls)
        vars(dataset).update(fields)
        return dataset

    def changed(self, **fields: Any) -> "Dataset":
        return self.of(**vars(self) | fields)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.schema.classes

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.schema.features)

    @property
    def categories(self) -> tuple[tuple[str, ...] | None, ...]:
        """For each feature its categories, or None where it holds numbers."""
        return tuple(feature.categories for feature in self.schema.features)

    @property
    def target_type(self) -> TargetType:
        return target_type_of(self.schema.task, len(self.classes))

    @property
    def kind(self) -> str:
        return self.target_type.kind

    def weights_at(self, rows: Rows) -> NDArray[np.float64] | None:
        return None if self.weights is None else self.weights[rows]

    def relative_weights(self, rows: Rows, basis: Rows | None = None) -> NDArray[np.float64] | None:
        """Return the weights in the unit that gives the rows of `basis`, or these, a mean of 1."""
        if self.weights is None or self.weights_are_counts:
            return self.weights_at(rows)
        return self.weights[rows] / self.weights[rows if basis is None else basis].mean()

    @property
    def counted(self) -> Rows:
        """The rows whose weight is not 0. No other row is fitted or scored."""
        return np.arange(len(self.y)) if self.weights is None else np.flatnonzero(self.weights)

    def matrix(self) -> NDArray[np.float64]:
        return as_matrix(self.X)

    def __repr__(self) -> str:
        rows, features = self.X.shape
        plural = "s" * (features != 1)
        return f'<Dataset "{self.name}": {rows:,} rows, {features:,} feature{plural}, {self.kind}>'


def with_numbers_for_classes(dataset: Dataset) -> Dataset | None:
    """Return the dataset as a regression, if nothing said otherwise and its labels are numbers."""
    numbers = np.array([as_number(label) for label in dataset.classes])
    if dataset.task_is_stated or len(numbers) < 3 or np.isnan(numbers).any():
        return None
    # 007 is a code, and only the reader of numbers can tell what the mark in 1,234 means.
    if any(re.fullmatch(r"0\d+|-?[1-9]\d?\d?[.,]\d{3}", label) for label in dataset.classes):
        return None
    return dataset.changed(
        y=numbers[dataset.y],
        schema=replace(dataset.schema, classes=()),
        notes=(*dataset.notes, guess_note(dataset.schema.target)),
    )


def as_floats(column: pd.Series) -> NDArray[np.float64]:
    """Return a column's numbers, or its positions among its categories. NaN is missing."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.to_numpy()
    codes = column.array.codes
    return np.where(codes < 0, np.nan, codes.astype(np.float64))


def as_matrix(X: pd.DataFrame) -> NDArray[np.float64]:
    if not any(isinstance(dtype, pd.CategoricalDtype) for dtype in X.dtypes):
        return X.to_numpy()
    return np.array([as_floats(column) for _, column in X.items()]).T

"""The one form that every source is read into."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.blocks import Blocks
from rlr.data.blocks import Rows as Rows
from rlr.data.columns.categories import as_number
from rlr.data.columns.target import guess_note
from rlr.data.schema import Feature, Schema
from rlr.data.spec import DatasetSpec
from rlr.data.table import Table
from rlr.data.target_types import TargetType, target_type_of
from rlr.messages.notice import Notice

IN_MEMORY = "A table in memory"
_COMMON_LETTERS = np.array([*"etaoinsrhl  "])


@dataclass(frozen=True, eq=False)
class Split:
    """One fold, as positions in a dataset. With no `train`, every other row trains."""

    repeat: int
    fold: int
    train: Rows | None
    test: Rows

    def training_rows(self, n: int) -> Rows:
        return np.delete(np.arange(n), self.test) if self.train is None else self.train


@dataclass(frozen=True, eq=False)
class AsRead:
    """The table and the options that a dataset was assembled from."""

    table: Table
    spec: DatasetSpec


@dataclass(frozen=True)
class ShuffledGap:
    """A quick model's loss in shuffled folds, and in folds that are blocked by a column."""

    column: str
    # The option that would name the column: "groups" or "time".
    role: str
    # For a sentence: "Brier score" or "RMSE".
    metric: str
    shuffled: float
    blocked: float


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A table with a target, not yet imputed, encoded or scaled. See `public.UserDataset`."""

    name: str
    # Each feature is float64 with NaN for a missing value, categories, or strings of free text.
    X: pd.DataFrame
    # Positions in `classes`, or the numbers to predict.
    y: NDArray[Any]
    schema: Schema
    groups: Rows | None = None
    group_names: tuple[str, ...] = ()
    times: NDArray[np.float64] | None = None
    # Rows that share a number here were entered more than once. None if chance explains all copies.
    copies: Rows | None = None
    weights: NDArray[np.float64] | None = None
    weights_are_counts: bool = False
    # For counts: how long, or how much, each row was at risk.
    exposure: NDArray[np.float64] | None = None
    # The outer folds that the data's publisher fixed.
    official_splits: tuple[Split, ...] = ()
    # Those folds, in words for a report.
    splitting: str | None = None
    # So many rows at the end come from a separate test table.
    test_rows: int = 0
    # By feature: the test table's rows whose category was unseen, and so read as missing.
    unseen: Mapping[str, Rows] = field(default_factory=dict)
    # By column: each row's number or text, for splitting scores.
    subgroups: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    # The columns that were set aside, which may tell rows apart.
    identifiers: tuple[str, ...] = ()
    # Whether the user or the source chose between classification and regression.
    task_is_stated: bool = False
    # Where it came from, for reports: a file's name, an OpenML id or a bundled table's credit.
    source: str = ""
    unlabelled_rows: int = 0
    # What was set aside, assumed or found, and a bundled table's traps.
    notes: tuple[Notice, ...] = ()
    # Kept until a study has looked among the table's columns for groups and time.
    as_read: AsRead | None = None
    # Set if that search found the groups or the times.
    shuffled_gap: ShuffledGap | None = None

    def changed(self, **fields: Any) -> "Dataset":
        return Dataset(**vars(self) | fields)

    @property
    def blocks(self) -> Blocks:
        groups = self.groups
        if groups is not None and self.test_rows:
            # A test table numbers its groups apart, so they are matched by name.
            groups = pd.factorize(np.array(self.group_names))[0][groups]
        return Blocks(groups, self.times, self.copies)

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

    @property
    def class_counts(self) -> dict[str, int]:
        counts = self.target_type.class_counts(self.y, len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def strata(self, rows: Rows) -> NDArray[Any] | None:
        """Return what folds of these rows keep in proportion, if anything."""
        return self.target_type.strata(self.y[rows])

    def weights_at(self, rows: Rows) -> NDArray[np.float64] | None:
        return None if self.weights is None else self.weights[rows]

    def relative_weights(self, rows: Rows, basis: Rows | None = None) -> NDArray[np.float64] | None:
        """Return these rows' weights, scaled to a mean of 1 over `basis`, by default `rows`."""
        if self.weights is None or self.weights_are_counts:
            return self.weights_at(rows)
        return self.weights[rows] / self.weights[rows if basis is None else basis].mean()

    def exposure_at(self, rows: Rows, unit: float = 1) -> NDArray[np.float64] | None:
        return None if self.exposure is None else self.exposure[rows] / unit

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
    """Return floats that differ where a feature's values do, with NaN for a missing value.

    The cache's keys and a dataset's checksum are hashes of these.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.array.codes
        return np.where(codes < 0, np.nan, codes.astype(np.float64))
    if isinstance(column.dtype, pd.StringDtype):
        texts = column.to_numpy(object)
        # A float holds 53 bits of the hash exactly.
        return np.where(texts == "", np.nan, pd.util.hash_array(texts) >> np.uint64(11))
    return column.to_numpy()


def as_matrix(X: pd.DataFrame) -> NDArray[np.float64]:
    if all(isinstance(dtype, np.dtype) for dtype in X.dtypes):
        return X.to_numpy()
    return np.array([as_floats(column) for _, column in X.items()]).T


def from_floats(feature: Feature, floats: NDArray[np.float64]) -> Any:
    """Undo `as_floats`. Text is made up, of common letters, so that a model knows some of it."""
    if feature.column_type == "text":
        seeds = np.nan_to_num(floats).astype(np.int64)[:, None] % 2**31
        places = seeds * (1 + np.arange(40) ** 2) % 1009 % len(_COMMON_LETTERS)
        return pd.array(["".join(row) for row in _COMMON_LETTERS[places]], "string[python]")
    if feature.column_type == "category":
        codes = np.nan_to_num(floats, nan=-1).astype(int)
        return pd.Categorical.from_codes(codes, feature.categories)
    return floats


def from_matrix(matrix: NDArray[np.float64], schema: Schema) -> pd.DataFrame:
    """Return rows that a model can predict, from floats such as `as_matrix` gives."""
    columns = zip(schema.features, matrix.T, strict=True)
    return pd.DataFrame({feature.name: from_floats(feature, floats) for feature, floats in columns})

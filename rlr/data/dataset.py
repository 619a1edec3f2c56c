"""The one form that every source is read into."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class OfficialSplit:
    """One outer fold that the data's publisher fixed. Rows are positions in ``Dataset.X``."""

    repeat: int
    fold: int
    train: NDArray[np.intp]
    test: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Dataset:
    """A labelled table, not yet imputed, encoded or scaled: that happens inside the folds."""

    name: str
    # Rows × features. A categorical cell is its position in `categories`; NaN is missing.
    X: NDArray[np.float64]
    # Positions in `classes`. With two classes, 1 is the positive one.
    y: NDArray[np.intp]
    classes: tuple[str, ...]
    feature_names: tuple[str, ...]
    # For each feature its categories, or None where it holds numbers.
    categories: tuple[tuple[str, ...] | None, ...]
    groups: NDArray[np.intp] | None = None
    official_splits: tuple[OfficialSplit, ...] = ()
    # Where it came from, for reports: a file's name, an OpenML id or a bundled table's credit.
    source: str = ""
    unlabelled_rows: int = 0
    # Whole sentences on what the reader set aside or assumed, and on a bundled table's traps.
    notes: tuple[str, ...] = ()

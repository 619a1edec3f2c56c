"""Converting a DataFrame or an array of mixed types to one matrix of floats and category codes."""

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array

from rlr.models.gaussians import Array

Cells: TypeAlias = pd.DataFrame | NDArray
UNSEEN = -1.0
# Text is taken for spoilt numbers if more than this share of its distinct cells read as numbers.
MOSTLY = 0.5


@dataclass(frozen=True)
class Columns:
    """Each column's name, and its levels as text if it is a category, or else None."""

    names: list[str]
    levels: list[list[str] | None]

    def matrix(self, cells: Cells) -> Array:
        """Return numbers as they are, and each level's position or UNSEEN. Missing is NaN."""
        if _all_numbers(cells) and all(levels is None for levels in self.levels):
            values = np.asarray(cells, dtype=np.float64)
        else:
            values = np.empty(cells.shape, order="F")
            for j, (name, levels) in enumerate(zip(self.names, self.levels, strict=True)):
                column = _column(cells, j)
                values[:, j] = _read(column, name) if levels is None else _codes(column, levels)
        infinite = np.isinf(values).any(axis=0)
        if infinite.any():
            raise ValueError(
                f'Column "{self.names[infinite.argmax()]}" of X contains infinity. '
                "Replace it with a number, or with NaN for a missing value."
            )
        return values


def as_cells(X: Any, estimator: Any) -> Cells:
    """Return X as a DataFrame or a dense array with two axes, its types untouched."""
    if isinstance(X, pd.DataFrame) and X.size:
        return X
    cells = check_array(X, dtype=None, ensure_all_finite=False, estimator=estimator, input_name="X")
    # NumPy turns the numbers and missing values of a mixed list into text.
    return np.array(X, dtype=object) if cells.dtype.kind in "US" else cells


def find_columns(cells: Cells) -> Columns:
    """Take a Categorical, and text that does not all read as numbers, as a category."""
    d = cells.shape[1]
    labels = list(getattr(cells, "columns", [None]))
    named = all(isinstance(label, str) for label in labels) and len(set(labels)) == d
    names = [str(label) for label in labels] if named else [f"x{j}" for j in range(d)]
    if _all_numbers(cells):
        return Columns(names, [None] * d)
    return Columns(names, [_levels(_column(cells, j), names[j]) for j in range(d)])


def _all_numbers(cells: Cells) -> bool:
    dtypes = cells.dtypes if isinstance(cells, pd.DataFrame) else [cells.dtype]
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)


def _column(cells: Cells, j: int) -> pd.Series:
    return cells.iloc[:, j] if isinstance(cells, pd.DataFrame) else pd.Series(cells[:, j])


def _levels(column: pd.Series, name: str) -> list[str] | None:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        try:
            _numbers(column)
        except ValueError:
            _warn_of_spoilt_numbers(column, name)
        else:
            return None
    return sorted({_text(value) for value in column.dropna().unique()})


def _warn_of_spoilt_numbers(column: pd.Series, name: str) -> None:
    cells = pd.Series(column.dropna().unique()).astype(str)
    words = cells[pd.to_numeric(cells, errors="coerce").isna()]
    if len(words) < (1 - MOSTLY) * len(cells):
        shown = ", ".join(f'"{word}"' for word in words[:3]) + ", …" * (len(words) > 3)
        warnings.warn(
            f'Column "{name}" of X holds numbers and also {shown}, so it is read as a category '
            "and its order is lost. Replace such cells by numbers or NaN, or make the column a "
            "Categorical.",
            stacklevel=2,
        )


def _numbers(column: pd.Series) -> Array:
    """Return the column as floats, with dates and durations in seconds."""
    if column.dtype.kind == "c":
        raise TypeError(f'Column "{column.name}" of X holds complex numbers. Give it real ones.')
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M" or pd.api.types.infer_dtype(column) in ("date", "datetime"):
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    return np.where(column.isna(), np.nan, column.to_numpy(object)).astype(np.float64)


def _read(column: pd.Series, name: str) -> Array:
    try:
        return _numbers(column)
    except ValueError as error:
        raise ValueError(
            f'Column "{name}" of X held numbers in fit, but now does not: {error}.'
        ) from None


def _codes(column: pd.Series, levels: list[str]) -> Array:
    codes, values = pd.factorize(column)
    known = {level: float(position) for position, level in enumerate(levels)}
    # A missing value's code is −1, which picks the last entry.
    return np.array([*(known.get(_text(value), UNSEEN) for value in values), np.nan])[codes]


def _text(value: Any) -> str:
    """Name a level so that 1 and 1.0 agree: a missing value turns an integer column to floats."""
    whole = isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer()
    return str(int(value)) if whole else str(value)

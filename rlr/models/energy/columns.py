"""Converting a DataFrame or an array of mixed types to one matrix of floats and category codes."""

import warnings
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array

from rlr.models.energy import constants as const
from rlr.models.gaussians import Array

Cells: TypeAlias = pd.DataFrame | NDArray
# The value of a level, or of a word among numbers, that fit never saw. It is not a missing value.
UNSEEN = np.inf


@dataclass(frozen=True)
class Columns:
    """Each column's name, and its levels as text if it is a category, or else None.

    `words` has the columns that were text, or empty, and are read as numbers. It gives the words
    that they held, which count as missing.
    """

    names: list[str]
    levels: list[list[str] | None]
    words: dict[int, list[str]]

    def matrix(self, cells: Cells) -> Array:
        """Return numbers as they are, and each level's position or UNSEEN. Missing is NaN."""
        if _all_numbers(cells) and all(levels is None for levels in self.levels):
            values = np.asarray(cells, dtype=np.float64)
            if (is_infinite := np.isinf(values).any(axis=0)).any():
                _refuse_infinity(self.names[is_infinite.argmax()])
            return values
        values = np.empty(cells.shape, order="F")
        for j, levels in enumerate(self.levels):
            column = _column(cells, j)
            values[:, j] = self._numbers(column, j) if levels is None else _codes(column, levels)
        return values

    def ordered_by_rows(self, values: Array, y: Array, weights: Array) -> "Columns":
        """Renumber the levels in the values, so that no fit depends on what they are called.

        They are sorted by their rows' weight, target and first few numbers, and those of equal
        weight are then shuffled. Such ties decide which levels count as common, so left in order
        they would tell the target.
        """
        levels = list(self.levels)
        numbers = [values[:, j] for j, names in enumerate(levels) if names is None][:3]
        for j, names in enumerate(self.levels):
            if names:
                rows = np.flatnonzero(np.isfinite(values[:, j]))
                codes, keys = values[rows, j].astype(np.intp), []
                for column in (np.ones(len(y)), y, *numbers):
                    cells = np.nan_to_num(column[rows], posinf=0.0)
                    amounts = (
                        weights[rows] / weights.max() * cells / (np.abs(cells).max(initial=0) or 1)
                    )
                    keys.append(np.bincount(codes, amounts, len(names)).round(9))
                order = np.random.RandomState(0).permutation(np.lexsort(keys[::-1]))
                order = order[np.argsort(keys[0][order], kind="stable")]
                values[rows, j], levels[j] = np.argsort(order)[codes], [names[i] for i in order]
        return replace(self, levels=levels)

    def _numbers(self, column: pd.Series, j: int) -> Array:
        try:
            numbers, is_word = _numbers(column), np.False_
        except ValueError as error:
            if j not in self.words:
                raise ValueError(
                    f'Column "{self.names[j]}" of X held numbers in fit, but now does not: {error}.'
                ) from None
            numbers = _numbers(pd.to_numeric(column.astype(object), errors="coerce"))
            is_known = column.isna() | column.astype(str).isin(self.words[j])
            is_word = np.isnan(numbers) & ~is_known.to_numpy()
        if np.isinf(numbers).any():
            _refuse_infinity(self.names[j])
        return np.where(is_word, UNSEEN, numbers)


def as_cells(X: Any, estimator: Any) -> Cells:
    """Return X as a DataFrame or a dense array with two axes, its types untouched."""
    if isinstance(X, pd.DataFrame) and X.size:
        return X
    cells = check_array(X, dtype=None, ensure_all_finite=False, estimator=estimator, input_name="X")
    # NumPy turns the numbers and missing values of a mixed list into text.
    return np.array(X, dtype=object) if cells.dtype.kind in "US" else cells


def find_columns(cells: Cells, fewest_rows: int) -> Columns:
    """Take a Categorical, and text that does not mostly read as numbers, as a category.

    A level or a word that fewer rows hold is not kept, and so is read as unseen.
    """
    d = cells.shape[1]
    labels = list(getattr(cells, "columns", [None]))
    named = all(isinstance(label, str) for label in labels) and len(set(labels)) == d
    names = [str(label) for label in labels] if named else [f"x{j}" for j in range(d)]
    levels: list[list[str] | None] = [None] * d
    words: dict[int, list[str]] = {}
    for j, name in enumerate(names):
        column = _column(cells, j)
        if column.dtype.kind != "O" and column.notna().any():
            continue
        found = _words_among_numbers(column)
        if found is None:
            counts = column.value_counts()
            levels[j] = sorted({_text(value) for value in counts.index[counts >= fewest_rows]})
            continue
        words[j] = []
        if found:
            counts = column.astype(str).value_counts()
            words[j] = [word for word in found if counts[word] >= fewest_rows]
            shown = ", ".join(f'"{word}"' for word in found[:3]) + ", …" * (len(found) > 3)
            warnings.warn(
                f'Column "{name}" of X is read as numbers, with {shown} as missing. '
                "If they are all codes, make the column a Categorical.",
                stacklevel=2,
            )
    return Columns(names, levels, words)


def _all_numbers(cells: Cells) -> bool:
    dtypes = cells.dtypes if isinstance(cells, pd.DataFrame) else [cells.dtype]
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)


def _column(cells: Cells, j: int) -> pd.Series:
    return cells.iloc[:, j] if isinstance(cells, pd.DataFrame) else pd.Series(cells[:, j])


def _words_among_numbers(column: pd.Series) -> list[str] | None:
    """Return the cells that are no numbers, or None if the column is a category."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None
    try:
        _numbers(column)
    except ValueError:
        cells = pd.Series(column.dropna().unique()).astype(str)
        is_number = pd.to_numeric(cells, errors="coerce").notna()
        return sorted(cells[~is_number]) if is_number.mean() >= const.MOSTLY_NUMBERS else None
    return []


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


def _refuse_infinity(name: str) -> NoReturn:
    raise ValueError(
        f'Column "{name}" of X contains infinity. '
        "Replace it with a number, or with NaN for a missing value."
    )


def _codes(column: pd.Series, levels: list[str]) -> Array:
    codes, values = pd.factorize(column)
    known = {level: float(position) for position, level in enumerate(levels)}
    # A missing value's code is −1, which picks the last entry.
    return np.array([*(known.get(_text(value), UNSEEN) for value in values), np.nan])[codes]


def _text(value: Any) -> str:
    """Name a level so that 1 and 1.0 agree: a missing value turns an integer column to floats."""
    whole = isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer()
    return str(int(value)) if whole else str(value)

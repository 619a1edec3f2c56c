"""Tables whose columns have types: DataFrames, arrays, lists of dicts, and Arrow's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rlr.data.limits import check_shape
from rlr.data.table import Column, Table, tidy_name
from rlr.messages.errors import InputError

_TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def frame_table(frame: Any, origin: str) -> Table:
    if np.ndim(frame) != 2 and not hasattr(frame, "toarray"):
        raise InputError(
            f"{origin}: expected a DataFrame or an array of rows × columns, "
            f"not {'nothing' if frame is None else f'this {type(frame).__name__}'}."
        )
    check_shape(origin, *np.shape(frame))
    if not isinstance(frame, pd.DataFrame):
        names = getattr(frame, "columns", [f"x{at}" for at in range(np.shape(frame)[1])])
        cells = frame.toarray() if hasattr(frame, "toarray") else frame
        frame = pd.DataFrame(cells if isinstance(cells, list) else np.asarray(cells), columns=names)
    columns = tuple(frame_column(str(name), values) for name, values in frame.items())
    return Table(origin, columns, np.arange(len(frame)), line_prefix=", row ")


def is_records(rows: Any) -> bool:
    """Tell whether these are rows that each map names to cells."""
    return isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows)


def cells_by_name(rows: Sequence[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    """A name that a row lacks is a missing cell, as in a DataFrame of the same rows."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def records_table(rows: Sequence[Mapping[Any, Any]], origin: str) -> Table:
    columns = tuple(frame_column(str(name), cells) for name, cells in cells_by_name(rows).items())
    return Table(origin, columns, np.arange(len(rows)), line_prefix=", row ")


def frame_column(name: str, values: pd.Series | list[Any]) -> Column:
    if isinstance(values, pd.Series):
        values = _in_plain_types(values)
    try:
        cells = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Objects of several types, or a very long code.
        texts = pd.Series(values, dtype=object).map(str, na_action="ignore")
        cells = pa.array(texts, pa.string(), from_pandas=True)
    cells = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    column = typed_column(tidy_name(name), cells, cells.type)
    return replace(column, kind="text") if column.kind is None else column


def _in_plain_types(values: pd.Series) -> pd.Series:
    """Replace the types that only pandas knows, such as the intervals of `pd.cut`."""
    dtype = values.dtype
    if isinstance(dtype, pd.SparseDtype):
        return values.sparse.to_dense()
    if isinstance(dtype, pd.PeriodDtype):
        return values.dt.to_timestamp()
    categories = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
    if isinstance(categories, pd.IntervalDtype):
        return values.astype("category").cat.rename_categories(str)
    return values


def is_text(stored: pa.DataType) -> bool:
    return stored in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def typed_column(name: str, cells: pa.ChunkedArray, stored: pa.DataType) -> Column:
    if pa.types.is_dictionary(stored):
        values = stored.value_type
        return replace(typed_column(name, cells.cast(values), values), kind="category")
    if pa.types.is_boolean(stored):
        return Column(name, pc.if_else(cells, "True", "False"), "category")
    if pa.types.is_integer(stored) or pa.types.is_float64(stored):
        return Column(name, cells, "number")
    if pa.types.is_duration(stored):
        ticks = cells.cast(pa.int64()).cast(pa.float64(), safe=False)
        return Column(name, pc.divide(ticks, _TICKS_PER_SECOND[stored.unit]), "number")
    if pa.types.is_floating(stored) or pa.types.is_decimal(stored):
        return Column(name, cells.cast(pa.float64()), "number")
    if pa.types.is_string(cells.type):
        return Column(name, cells, is_text=True)
    try:
        return Column(name, cells.cast(pa.string()), is_text=is_text(stored))
    except pa.ArrowException:  # Lists and the like are refused only if they are not dropped.
        return Column(name, cells, "other")

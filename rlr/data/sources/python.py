"""DataFrames, arrays and lists of dicts, given directly or returned by a function."""

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import ValidationError

from rlr.data.assemble import assemble
from rlr.data.dataset import IN_MEMORY, Dataset
from rlr.data.formats.parquet import typed_column
from rlr.data.limits import check_shape
from rlr.data.spec import FILE_OPTIONS, ROLES, SOURCES, DatasetSpec
from rlr.data.table import Column, Table, refuse_options, tidy_name
from rlr.messages.errors import InputError, did_you_mean

# A finished Dataset has settled what its columns mean, so it refuses every other option.
_STILL_OPEN = (*SOURCES, *FILE_OPTIONS, "name", "args", "test", "header", "decimal", "dayfirst")
_OF_COLUMNS = [option for option in DatasetSpec.model_fields if option not in _STILL_OPEN]


def load_call(spec: DatasetSpec) -> Dataset:
    """Call a function that returns a Dataset, a DataFrame, (X, y) or one of scikit-learn's sets."""
    if isinstance(spec.call, Dataset):
        return _as_it_is(spec.call, spec, spec.name or spec.call.name)
    is_path = isinstance(spec.call, str)
    origin = spec.call if is_path else getattr(spec.call, "__name__", "the function")
    refuse_options(spec, origin, "a function's result", *FILE_OPTIONS)
    try:
        function = pkgutil.resolve_name(spec.call) if is_path else spec.call
        result = function(**spec.args) if isinstance(spec.args, dict) else function(*spec.args)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(
            f"calling {origin} failed: {type(error).__name__}: {str(error).rstrip('.')}. "
            'Check "call" and "args", and that its module is installed or beside the config.'
        ) from error
    name = spec.name or origin.replace(":", ".").rpartition(".")[2]
    if isinstance(result, Dataset):
        return _as_it_is(result, spec, name)
    if isinstance(result, dict) and {"data", "target"} <= set(result):
        data, names = result["data"], result.get("feature_names")
        is_bare = isinstance(data, np.ndarray) and names is not None
        result = (pd.DataFrame(data, columns=names) if is_bare else data, result["target"])
    values = {}
    if isinstance(result, tuple) and len(result) == 2:
        refuse_options(spec, origin, "a pair (X, y)", "target")
        result, values["target"] = result
    # The arguments are left out of the source, since they may hold a password or a path.
    return _assemble(result, values, spec, origin).changed(name=name)


def _as_it_is(dataset: Dataset, spec: DatasetSpec, name: str) -> Dataset:
    plain = spec.model_copy(update={"keep": tuple(spec.kept)})  # It keeps every column anyway.
    refuse_options(plain, name, "a finished Dataset", *_OF_COLUMNS)
    return dataset.changed(name=name)


def read_objects(frame: Any, target: Any, options: dict[str, Any]) -> tuple[Dataset, DatasetSpec]:
    """Read the arguments of `rlr.Dataset`. A role may be given as values in place of a name."""
    options = options | {"target": target}
    values = {role: options.pop(role) for role in ROLES if np.ndim(options.get(role, 0))}
    known = [
        key for key in DatasetSpec.model_fields if key not in (*SOURCES, *FILE_OPTIONS, "folder")
    ]
    for key in options.keys() - known:
        raise InputError(f'Dataset: there is no option "{key}".{did_you_mean(key, known)}')
    if options.get("positive") is not None:
        options["positive"] = str(options["positive"])
    options["missing"] = [str(text) for text in np.ravel(options.get("missing", [])).tolist()]
    try:
        spec = DatasetSpec(**options)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f'Dataset: option "{fault["loc"][0]}": {fault["msg"]}.') from None
    return _assemble(frame, values, spec, spec.name or "table").changed(source=IN_MEMORY), spec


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
    columns = tuple(_column(str(name), values) for name, values in frame.items())
    return Table(origin, columns, np.arange(len(frame)), line_prefix=", row ")


def is_records(rows: Any) -> bool:
    """Tell whether these are rows that each map names to cells."""
    return isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows)


def cells_by_name(rows: Sequence[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    """A name that a row lacks is a missing cell, as in a DataFrame of the same rows."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def records_table(rows: Sequence[Mapping[Any, Any]], origin: str) -> Table:
    columns = tuple(_column(str(name), cells) for name, cells in cells_by_name(rows).items())
    return Table(origin, columns, np.arange(len(rows)), line_prefix=", row ")


def _assemble(frame: Any, values: dict[str, Any], spec: DatasetSpec, origin: str) -> Dataset:
    table = frame_table(frame, origin)
    for role, given in values.items():
        cells = given.iloc[:, 0] if isinstance(given, pd.DataFrame) else given
        if np.shape(given) not in ((len(table.lines),), (len(table.lines), 1)):
            raise InputError(
                f"{origin}: {role} has shape {np.shape(given)}. Give one value for each of the "
                f"{len(table.lines):,} rows."
            )
        name = str(getattr(cells, "name", None) or role)
        cells = pd.Series(cells if np.ndim(cells) == 1 else np.ravel(cells))
        at = len(table.columns)
        # New rows cannot have a column of times that was given apart, so it gives no features.
        dropped = (*spec.drop, at) if role == "time" else spec.drop
        spec = spec.model_copy(update={role: at, "drop": dropped})
        table = replace(table, columns=(*table.columns, _column(name, cells)))
    return assemble(table, spec, origin, origin)


def _column(name: str, values: pd.Series | list[Any]) -> Column:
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

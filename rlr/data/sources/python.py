"""DataFrames, arrays and lists of dicts, given directly or returned by a function."""

import pkgutil
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rlr.data.assemble import assemble
from rlr.data.dataset import Dataset
from rlr.data.formats.typed import frame_column, frame_table
from rlr.data.spec import FILE_OPTIONS, SOURCES, DatasetSpec
from rlr.data.table import refuse_options
from rlr.messages.errors import InputError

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
    return assemble_objects(result, values, spec, origin).changed(name=name)


def _as_it_is(dataset: Dataset, spec: DatasetSpec, name: str) -> Dataset:
    plain = spec.model_copy(update={"keep": tuple(spec.kept)})  # It keeps every column anyway.
    refuse_options(plain, name, "a finished Dataset", *_OF_COLUMNS)
    return dataset.changed(name=name)


def assemble_objects(frame: Any, values: dict[str, Any], spec: DatasetSpec, origin: str) -> Dataset:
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
        table = replace(table, columns=(*table.columns, frame_column(name, cells)))
    return assemble(table, spec, origin, origin)

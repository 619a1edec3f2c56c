"""Python's objects as the plain values of a config, where such values can stand for them."""

import contextlib
import inspect
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from rlr.core.fitting.estimators import is_estimator, path_of
from rlr.core.spec import MAX_AXIS
from rlr.data.dataset import Dataset
from rlr.execution.fingerprints import digest, is_importable
from rlr.results.manifest import PYTHON_OBJECT
from rlr.results.tags import with_aliases

_SCALARS = str | int | float | None


def as_values(value: Any, key: Any = "") -> Any:
    """Describe an estimator or splitter by its parameters, and name any other object.

    An object's own `repr` is never used, since it may show a table or a password.
    """
    if isinstance(value, np.generic | os.PathLike):
        return as_values(value.item() if isinstance(value, np.generic) else os.fspath(value))
    if isinstance(value, _SCALARS):
        return with_aliases(value)
    if isinstance(value, Mapping):
        return {as_values(name): as_values(item, name) for name, item in value.items()}
    is_axis = isinstance(value, np.ndarray) and value.ndim == 1 and len(value) <= MAX_AXIS
    is_folds = key in ("outer", "inner")
    if (is_axis or isinstance(value, list | tuple | range)) and not is_folds:
        items = list(map(as_values, value))
        # Some parameters, such as ngram_range, take no list.
        is_tuple = isinstance(value, tuple) and all(isinstance(i, _SCALARS) for i in items)
        return tuple(items) if is_tuple else items
    if inspect.isclass(value) or inspect.isfunction(value):
        if key in ("model", "regressor", "call") and is_importable(value):
            return with_aliases(path_of(value))
        return f"{PYTHON_OBJECT}{value.__name__}>"
    if (params := _parameters(value)) is not None:
        return {"model": as_values(type(value), "model"), "params": params}
    name = type(value).__name__
    # The digest tells two of one type apart. A table has a checksum of its own.
    with contextlib.suppress(Exception):
        name += "" if isinstance(value, Dataset) or is_folds else f" {digest(value)[:8]}"
    return f"{PYTHON_OBJECT}{name}>"


def _parameters(value: Any) -> dict[str, Any] | None:
    """Return the arguments of an estimator or splitter that differ from their defaults."""
    if not (is_estimator(value) or hasattr(value, "get_n_splits")):
        return None
    defaults = {name: p.default for name, p in inspect.signature(type(value)).parameters.items()}
    if is_estimator(value):
        params = value.get_params(deep=False)
    else:  # A repeated splitter keeps some under `cvargs`.
        held = vars(value) | getattr(value, "cvargs", {})
        if not defaults.keys() <= held.keys():
            return None
        params = {name: held[name] for name in defaults}
    values = as_values(params)
    return {k: v for k, v in values.items() if repr(v) != repr(as_values(defaults.get(k), k))}

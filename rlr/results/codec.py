"""Fitted objects to the members of a saved model's file, and back.

rlr's own objects become a tag, a version and plain state, so that their code can move. Other
libraries' go to skops or, where it cannot hold them, to a pickle. Either kind may hold the other.
The few that the usual models need become plain state too, since importing skops takes a second.
"""

import dataclasses
import functools
import io
import json
import os
import pickle
import pkgutil
import re
import types
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any

import cloudpickle
import numpy as np

from rlr.core.fitting.estimators import path_of
from rlr.messages.errors import InputError
from rlr.results.model_migrations import State, migrated_state, version_of
from rlr.results.native_structures import parts_of
from rlr.results.tags import TAGS, is_retired, tag_of, tag_of_object
from rlr.results.trusted import load_skops

# The zip file's members, by name.
Payload = Mapping[str, bytes]

_OBJECTS, _SAFE, _CODE = "objects.json", "others.skops", "others.pickle"
# The key of the dict that stands for one of our objects inside another library's.
_STAND_IN = "rlr_object"
# Other libraries' classes that are stored as plain state. Restoring one runs no code from the file.
_PLAIN = {
    *("sklearn.compose.ColumnTransformer", "sklearn.pipeline.Pipeline"),
    *("sklearn.impute.SimpleImputer", "sklearn.preprocessing.StandardScaler"),
    *("sklearn.preprocessing.OneHotEncoder", "sklearn.preprocessing.LabelEncoder"),
    *("sklearn.linear_model.LogisticRegression", "sklearn.linear_model.Ridge"),
    *("lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor", "lightgbm.Booster"),
}


def holds_code(payload: Payload) -> bool:
    return _CODE in payload


def encode(root: Any, hide: Callable[[str], str] = str) -> Payload:
    """`hide` is applied to each string in a user's own objects."""
    with warnings.catch_warnings(action="ignore"):
        return _Encoder(root, hide).members


def decode(payload: Payload, trust: bool) -> Any:
    """Without `trust`, skops loads known classes only. The caller must check `holds_code` first."""
    if _OBJECTS not in payload:
        return _decode_whole(payload, trust)
    records = json.loads(payload[_OBJECTS])
    # All exist before any is filled in, since they refer to one another.
    objects = [object.__new__(_class_of(record["tag"])) for record in records]
    others = []

    def by_key(key: int | str | tuple[str]) -> Any:
        if isinstance(key, tuple):
            return re.sub(r"\$\{(\w+)\}", lambda name: os.environ.get(name[1], name[0]), key[0])
        return objects[key] if isinstance(key, int) else _class_of(key)

    if _CODE in payload:
        others = _unpickled(payload[_CODE], by_key)
    elif _SAFE in payload:
        others = [_with_ours(other, objects) for other in load_skops(payload[_SAFE], trust)]

    def array(at: int) -> Any:
        return np.load(io.BytesIO(payload[f"arrays/{at}.npy"]), allow_pickle=False)

    def value(stored: Any) -> Any:
        if not isinstance(stored, dict):
            return list(map(value, stored)) if isinstance(stored, list) else stored
        [(kind, content)] = stored.items()
        return readers[kind](content)

    @functools.cache
    def filled(at: int) -> Any:
        record = records[at]
        state = {name: value(stored) for name, stored in record["state"].items()}
        _fill(objects[at], record["tag"], record["version"], state)
        return objects[at]

    readers: dict[str, Callable[[Any], Any]] = {
        "object": filled,
        "other": others.__getitem__,
        "array": array,
        "scalar": lambda at: array(at)[()],
        "cells": lambda cells: np.fromiter(value(cells), dtype=object),
        "tuple": lambda items: tuple(value(items)),
        "dict": lambda pairs: dict(value(pairs)),
        "slice": lambda ends: slice(*value(ends)),
        "float64": lambda is_dtype: np.dtype(float) if is_dtype else np.float64,
        "plain": lambda pair: _restored(*value(pair)),
    }
    # Last to first, so that a migration finds the objects within its state migrated.
    for at in reversed(range(len(records))):
        filled(at)
    return objects[0]


def _decode_whole(payload: Payload, trust: bool) -> Any:
    """Format 1 has no records: our objects lie among the others, each in its version 1."""
    pickled = payload.get(_CODE)
    root = _unpickled(pickled, _class_of) if pickled else load_skops(payload[_SAFE], trust)
    for part in reversed(list(parts_of(root))):
        if tag := tag_of_object(part):
            _fill(part, tag, 1, dict(vars(part)))
    return root


class _Encoder:
    def __init__(self, root: Any, hide: Callable[[str], str]) -> None:
        self._hide = hide
        self.members: dict[str, bytes] = {}
        self._records: list[dict[str, Any]] = []
        self._others: list[Any] = []
        # By id: the position of each of our objects.
        self._positions: dict[int, int] = {}
        self._object(root)
        # Pickling may come upon more of our objects, and they may hold more of the others.
        pickled, count = b"", 0
        while count < len(self._others):
            count = len(self._others)
            pickled = _pickled(self._others[:], self._key)
        self.members[_OBJECTS] = json.dumps(self._records).encode()
        if safe := pickled and _as_skops(pickled):
            self.members[_SAFE] = safe
        elif pickled:
            self.members[_CODE] = _pickled(self._others, self._key_or_hidden)

    def _key_or_hidden(self, value: Any) -> int | str | tuple[str] | None:
        if type(value) is str and (hidden := self._hide(value)) != value:
            return (hidden,)
        return self._key(value)

    def _key(self, value: Any) -> int | str | None:
        if isinstance(value, type):  # Such as the base of a user's own class.
            return tag_of(path_of(value))
        return self._object(value) if tag_of_object(value) else None

    def _object(self, instance: Any) -> int:
        if id(instance) not in self._positions:
            self._positions[id(instance)] = len(self._records)
            tag = str(tag_of_object(instance))
            self._records.append(record := {"tag": tag, "version": version_of(tag)})
            record["state"] = {name: self._value(value) for name, value in vars(instance).items()}
        return self._positions[id(instance)]

    def _value(self, value: Any, is_lightgbm: bool = False) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if kind is list:
            return list(map(self._value, value))
        if kind is tuple:
            return {"tuple": self._value(list(value))}
        # LightGBM keeps its record of the fit in the other two, and only reads it afterwards.
        if kind is dict or (is_lightgbm and kind in (OrderedDict, defaultdict)):
            return {
                "dict": [[self._value(k), self._value(v, is_lightgbm)] for k, v in value.items()]
            }
        if kind is slice:
            return {"slice": self._value([value.start, value.stop, value.step])}
        if value is np.float64 or value is np.dtype(float):
            return {"float64": value is not np.float64}
        if (kind is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
            buffer, at = io.BytesIO(), len(self.members)
            np.save(buffer, value, allow_pickle=False)
            self.members[f"arrays/{at}.npy"] = buffer.getvalue()
            return {"array" if kind is np.ndarray else "scalar": at}
        if kind is np.ndarray and value.ndim == 1:
            return {"cells": self._value(value.tolist())}
        if tag_of_object(value):
            return {"object": self._object(value)}
        if path := _plain_path(kind):
            state = dict(value.__getstate__())
            state.pop("_metadata_request", None)  # It is needed only for fitting.
            return {"plain": [path, self._value(state, path.startswith("lightgbm"))]}
        self._others.append(value)
        return {"other": len(self._others) - 1}


def _plain_path(kind: type) -> str | None:
    """Return the public path of a class, if it is one of `_PLAIN`."""
    for path in _PLAIN:
        package, _, name = path.rpartition(".")
        if kind.__name__ == name and f"{kind.__module__}.".startswith(f"{package}."):
            return path if pkgutil.resolve_name(path) is kind else None
    return None


def _restored(path: str, state: State) -> Any:
    if path not in _PLAIN:
        raise _unknown(path)
    instance = object.__new__(pkgutil.resolve_name(path))
    instance.__setstate__(state)
    return instance


def _as_skops(pickled: bytes) -> bytes | None:
    """Store the other libraries' objects with skops, if it can load them back."""
    import skops.io

    try:
        # A class's tag is no number, and so raises: only a pickle can hold a class.
        others = _unpickled(pickled, lambda key: {_STAND_IN: int(key)})
        for part in parts_of(others):
            # Metadata routing is needed only for fitting, and skops refuses to store it.
            if hasattr(part, "get_metadata_routing"):
                vars(part).pop("_metadata_request", None)
        load_skops(content := skops.io.dumps(others), trust=False)
        return content
    except Exception:  # skops refuses in many ways what it cannot hold.
        return None


def _with_ours(other: Any, objects: list[Any]) -> Any:
    """Put our objects back in place of their stand-ins, at any depth, by a pickle round trip."""

    def position(part: Any) -> int | None:
        return part.get(_STAND_IN) if type(part) is dict else None

    if all(position(part) is None for part in parts_of(other)):
        return other
    return _unpickled(_pickled(other, position), objects.__getitem__)


def _pickled(value: Any, key_of: Callable[[Any], Any]) -> bytes:
    """Pickle a value, storing only the key of each object that `key_of` gives one."""

    class Pickler(cloudpickle.Pickler):
        persistent_id = staticmethod(key_of)

        def reducer_override(self, part: Any) -> Any:
            # Code that no module holds is pickled by value, with the path of its script.
            if isinstance(part, types.CodeType):
                code = part.replace(co_filename=PurePath(part.co_filename).name)
                return cloudpickle.Pickler.dispatch_table[types.CodeType](code)
            reduced = super().reducer_override(part)
            if isinstance(part, types.FunctionType) and reduced is not NotImplemented:
                self.globals_ref[id(part.__globals__)].pop("__file__", None)
            return reduced

    Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


def _unpickled(content: bytes, by_key: Callable[[Any], Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        persistent_load = staticmethod(by_key)  # type: ignore[assignment]

        def find_class(self, module: str, name: str) -> Any:
            tag = tag_of(f"{module}.{name}")
            return _class_of(tag) if tag else super().find_class(module, name)

    return Unpickler(io.BytesIO(content)).load()


def _class_of(tag: str) -> Any:
    if not (path := TAGS.get("energy.retired" if is_retired(tag) else tag)):
        raise _unknown(tag)
    return pkgutil.resolve_name(path)


def _unknown(name: str) -> InputError:
    return InputError(f'it holds a "{name}", which this rlr does not know. Upgrade rlr.')


def _fill(instance: Any, tag: str, version: int, state: State) -> None:
    """Migrate a stored state to the current version, and make it the instance's attributes."""
    state = migrated_state(tag, version, state)
    if dataclasses.is_dataclass(instance):
        # A field that was renamed with no migration would otherwise take its default in silence.
        for name in state.keys() - {field.name for field in dataclasses.fields(instance)}:
            if not hasattr(type(instance), name):  # It is no cached property either.
                raise ValueError(f'"{tag}" has no "{name}"')
    vars(instance).clear()
    vars(instance).update(state)

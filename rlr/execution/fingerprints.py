"""SHA-256 digests of everything that can change a prediction."""

import contextlib
import functools
import hashlib
import importlib.metadata
import json
import platform
import re
import sys
import types
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rlr.data.dataset import Dataset, as_floats
from rlr.execution.loaded import is_tracked, locate, source_digest
from rlr.execution.packages import versions_of

CORE_LIBRARIES = ("numpy", "pandas", "scipy", "sklearn")
# Among the `versions`, the key of rlr's own models.
OUR_MODELS = "rlr models"
_DISTRIBUTIONS = {"sklearn": "scikit-learn"}
_PACKAGE = Path(__file__).resolve().parents[1]
# All that a code object does, without its file or line numbers.
_CODE_PARTS = ("co_code", "co_consts", "co_names", "co_varnames", "co_exceptiontable")
# CPython's flag for a class that was made at run time.
_HEAP_TYPE = 1 << 9
# What Python and scikit-learn keep on a class, which says nothing of what it does.
_BOOKKEEPING = re.compile(
    r"__(dict|weakref|doc|module|firstlineno|static_attributes|slotnames|annotat\w+)__"
    r"|__abstractmethods__|_abc_impl"
)


def digest(value: Any) -> str:
    """Hash any value. A class or function that cannot be imported counts by its code."""
    return hashlib.sha256(json.dumps(_Canonical().of(value)).encode()).hexdigest()


def walk(value: Any) -> tuple[set[str], list[Any]]:
    """Return the import paths in an object, and its user's classes and functions that have none."""
    canonical = _Canonical()
    canonical.of(value)
    return canonical.imported, list(filter(_is_own, canonical.unimportable.values()))


def _is_own(value: Any) -> bool:
    name = str(value.__module__)
    file = getattr(sys.modules.get(name), "__file__", None)
    is_tracked_file = file is not None and is_tracked(name, file)
    return name == "__main__" or (is_tracked_file and name.partition(".")[0] != "rlr")


class _Canonical:
    """Turns objects into JSON that is the same in every process, which a pickle is not."""

    def __init__(self) -> None:
        self.imported: set[str] = set()
        self.unimportable: dict[int, Any] = {}
        # The objects being walked, to find cycles. Holding them keeps their ids from being reused.
        self._open: dict[int, Any] = {}

    def of(self, value: Any) -> Any:
        if value is None or type(value) in (str, int, float, bool):
            return value
        if isinstance(value, bytes):
            return ["bytes", hashlib.sha256(value).hexdigest()]
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OT":
            return [value.dtype.str, value.shape, self.of(value.tobytes())]
        if id(value) in self._open:
            return ["again", list(self._open).index(id(value))]
        self._open[id(value)] = value
        try:
            return [type(value).__name__, *map(self.of, self._parts(value))]
        finally:
            del self._open[id(value)]

    def _parts(self, value: Any) -> Iterable[Any]:
        if type(value) in (list, tuple):
            return value
        if type(value) in (dict, types.MappingProxyType):
            return sorted(value.items(), key=lambda item: repr(item[0]))
        if type(value) in (set, frozenset):
            return sorted(json.dumps(self.of(item)) for item in value)
        if isinstance(value, types.ModuleType):
            self.imported.add(value.__name__)
            return [value.__name__]
        if isinstance(value, types.CodeType):
            return [getattr(value, name) for name in _CODE_PARTS]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, functools.cached_property):
            return [value.func]
        if is_importable(value):
            self.imported.add(f"{value.__module__}.{value.__qualname__}")
            return value.__module__, value.__qualname__
        if isinstance(value, type | types.FunctionType):
            self.unimportable[id(value)] = value
        if isinstance(value, type):
            body = {k: v for k, v in vars(value).items() if not _BOOKKEEPING.fullmatch(k)}
            return value.__name__, value.__bases__, body
        if isinstance(value, types.FunctionType):
            return _function_parts(value)
        if hasattr(value, "__wrapped__"):  # Such as a cached function.
            return [value.__wrapped__]
        try:
            reduced = value.__reduce_ex__(4)
        except TypeError:  # A descriptor, a lock: it has no state to go by.
            return [type(value).__qualname__]
        if isinstance(reduced, str):
            return [reduced]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def is_importable(value: Any) -> bool:
    """Tell whether a worker gets this class or function by importing it, as cloudpickle decides."""
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if not (isinstance(module, str) and isinstance(name, str)) or module == "__main__":
        return False
    found = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    is_static_type = isinstance(value, type) and not value.__flags__ & _HEAP_TYPE
    return found is value or (module == "builtins" and is_static_type)


def _function_parts(function: types.FunctionType) -> list[Any]:
    """Return its code, with every value that the code can read."""
    cells = []
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # It is empty.
            cells.append(cell.cell_contents)
    defaults = function.__defaults__, function.__kwdefaults__
    return [function.__code__, *defaults, cells, globals_of(function), vars(function)]


def globals_of(function: types.FunctionType) -> dict[str, Any]:
    """Return the global values that a function names."""
    names, codes = set(), [function.__code__]
    while codes:
        names |= set((code := codes.pop()).co_names)
        codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
    return {
        name: function.__globals__[name] for name in sorted(names & function.__globals__.keys())
    }


def data_digest(dataset: Dataset) -> str:
    """A model may go by the names of columns, categories and classes, so they count too."""
    columns = [digest(as_floats(column)) for _, column in dataset.X.items()]
    names = [dataset.feature_names, dataset.categories, dataset.classes, dataset.unseen]
    roles = [dataset.test_rows, vars(dataset.blocks), dataset.exposure, dataset.kind]
    return digest([columns, names, roles, dataset.y, dataset.weights, dataset.weights_are_counts])


def versions(libraries: Iterable[str]) -> dict[str, str]:
    """Return the versions of Python, of rlr's fitting code, and of these importable libraries."""
    found = {
        "python": ".".join(platform.python_version_tuple()[:2]),
        "rlr fitting code": own_code("core", "data/dataset.py"),
    }
    for name in sorted({*CORE_LIBRARIES, *libraries}):
        if name == "rlr":
            found[OUR_MODELS] = own_code("models", "learners")
        else:
            found[_DISTRIBUTIONS.get(name, name)] = _version(name)
    return found


def installed_files(library: str) -> list[Any]:
    """Return what tells apart two installs of a library under one version number."""
    file = locate(library)
    if file is None or is_tracked(library, file) or not Path(file).is_file():
        return []
    root = Path(file)
    files = sorted(root.parent.rglob("*.py")) if root.stem == "__init__" else [root]
    return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]


def own_code(*parts: str) -> str:
    """Hash rlr's source in these folders and files."""
    total = hashlib.sha256()
    for path in (_PACKAGE / part for part in parts):
        for file in sorted([*path.rglob("*.py"), *path.rglob("*.jinja")]) or [path]:
            total.update(source_digest(file.read_bytes()).encode())
    return total.hexdigest()[:12]


def _version(library: str) -> str:
    try:
        return importlib.metadata.version(_DISTRIBUTIONS.get(library, library))
    except importlib.metadata.PackageNotFoundError:
        # The import name differs from the distribution's, or there is no distribution.
        return ", ".join(sorted(set(versions_of([library]).values()))) or "none"

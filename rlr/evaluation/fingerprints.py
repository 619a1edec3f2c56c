"""SHA-256 digests of everything that can change a task's outcome."""

import hashlib
import importlib.metadata
import importlib.util
import json
import platform
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from rlr.config.user_code import UserCode, collect
from rlr.data.dataset import Dataset

CORE_LIBRARIES = ("numpy", "scipy", "sklearn")
_DISTRIBUTIONS = {"sklearn": "scikit-learn"}
_PACKAGE = Path(__file__).resolve().parents[1]
# The code between a dataset and an outcome. Executors and reports stay out.
_FITTING_CODE = (
    "config/estimators.py",
    *(
        f"evaluation/{name}.py"
        for name in (
            "evaluate",
            "fitting",
            "mesh",
            "preprocessing",
            "scoring",
            "selection",
            "splits",
            "task",
        )
    ),
)


def digest(value: Any) -> str:
    """Hash plain values, arrays and bytes. The order of a mapping's keys does not count."""
    return hashlib.sha256(json.dumps(_canonical(value)).encode()).hexdigest()


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        return {repr(key): _canonical(value[key]) for key in sorted(value, key=repr)}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, np.ndarray):
        content = hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
        return [value.dtype.str, value.shape, content]
    return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else value


def data_digest(dataset: Dataset) -> str:
    is_number = [known is None for known in dataset.categories]
    return digest([dataset.X, dataset.y, dataset.groups, is_number])


def code_digest(code: UserCode, import_paths: Iterable[str]) -> str:
    """Hash the user's modules, with those that are on Python's path but were never installed."""
    paths = sorted(set(import_paths))
    sources = {name: module.source for name, module in code.modules.items()}
    for library in sorted(code.libraries - {"rlr", *CORE_LIBRARIES}):
        spec = importlib.util.find_spec(library)
        if (
            spec
            and spec.origin
            and not {"site-packages", "dist-packages"} & {*Path(spec.origin).parts}
        ):
            root = Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]
            found = collect(root, [library, *paths]).modules
            sources |= {name: module.source for name, module in found.items()}
    return digest(sources)


def versions(libraries: Iterable[str]) -> dict[str, str]:
    """Return the versions of Python, of rlr's fitting code, and of these importable libraries."""
    found = {
        "python": ".".join(platform.python_version_tuple()[:2]),
        "rlr fitting code": _files_digest(_PACKAGE / name for name in _FITTING_CODE),
    }
    for name in sorted({*CORE_LIBRARIES, *libraries}):
        if name == "rlr":
            found["rlr models"] = _files_digest(sorted(_PACKAGE.glob("models/**/*.py")))
        else:
            found[_DISTRIBUTIONS.get(name, name)] = _version(name)
    return found


def _files_digest(files: Iterable[Path]) -> str:
    return digest([file.read_text(encoding="utf-8") for file in files])[:12]


def _version(library: str) -> str:
    try:
        return importlib.metadata.version(_DISTRIBUTIONS.get(library, library))
    except importlib.metadata.PackageNotFoundError:
        # The import name differs from the distribution's, or there is no distribution.
        names = importlib.metadata.packages_distributions().get(library, [])
        return ", ".join(sorted(set(map(importlib.metadata.version, names)))) or "none"

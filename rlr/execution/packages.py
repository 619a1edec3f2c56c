"""Installed packages: which provide an import name, their versions, and a requirements file."""

import functools
import importlib.metadata
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple


class _Package(NamedTuple):
    version: str
    requires: list[str]
    # If not, its name on an index may be a stranger's package.
    is_from_an_index: bool


def loaded_libraries() -> frozenset[str]:
    """Return the top-level names of what this process has imported."""
    names = frozenset(name for name in list(sys.modules) if "." not in name and name[:1] != "_")
    return names - sys.stdlib_module_names


def versions_of(libraries: Iterable[str]) -> dict[str, str]:
    """Return the version of each package that provides one of these top-level names."""
    providers, _ = _environment()
    names = {_normal(name) for library in libraries for name in providers.get(library, ())}
    return installed(sorted(names))


def installed(names: Iterable[str]) -> dict[str, str]:
    _, read = _environment()
    return {name: package.version for name in names if (package := read(name))}


def with_dependencies(names: Iterable[str]) -> dict[str, str]:
    """Return the versions of these packages and of all that they need, as far as installed."""
    found, pending, (_, read) = {}, list(names), _environment()
    while pending:
        if (name := pending.pop()) not in found and (package := read(name)):
            found[name] = package.version
            pending += package.requires
    return dict(sorted(found.items()))


def requirements(versions: Mapping[str, str]) -> list[str]:
    """Return the lines of a requirements file. They name no path and no index."""
    lines, (_, read) = [], _environment()
    for name, version in versions.items():
        if name != "rlr" and (package := read(name)) and package.is_from_an_index:
            lines.append(f"{name}=={version}")
        else:
            lines.insert(0, f"# Install {name} {version} from its source: it came from no index.")
    return lines


def _environment() -> tuple[Mapping[str, list[str]], Callable[[str], _Package | None]]:
    """Metadata are slow to read, so they are kept until something is installed or removed."""
    folders = (Path(folder) for folder in sys.path if folder.endswith("-packages"))
    return _as_of(tuple(folder.stat().st_mtime_ns for folder in folders if folder.is_dir()))


@functools.lru_cache(maxsize=1)
def _as_of(times: tuple[int, ...]) -> Any:
    return importlib.metadata.packages_distributions(), functools.cache(_package)


def _package(name: str) -> _Package | None:
    try:
        found = importlib.metadata.distribution(name)
    except (importlib.metadata.PackageNotFoundError, ValueError):
        return None
    needed = (line for line in found.requires or () if not re.search(r"extra\s*==", line))
    # conda's packages record the folder in which they were built.
    is_conda = "conda" in (found.read_text("INSTALLER") or "")
    return _Package(
        found.version,
        [_normal(re.split(r"[^\w.-]", line)[0]) for line in needed],
        is_conda or found.read_text("direct_url.json") is None,
    )


def _normal(name: str | None) -> str:
    return re.sub(r"[-_.]+", "-", name or "").lower()

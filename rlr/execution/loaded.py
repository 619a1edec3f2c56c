"""The modules that a fit really loaded, which decide whether its stored result still holds.

Installed libraries are left out: their versions are in the cache's key.
"""

import hashlib
import importlib.abc
import importlib.util
import sys
import sysconfig
from collections.abc import Mapping
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

# By module name: its file, and the digest of the source that was run.
Modules = Mapping[str, tuple[str, str]]

_STANDARD = Path(sysconfig.get_path("stdlib"))


def source_digest(source: bytes) -> str:
    return hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()


def is_tracked(name: str, file: str) -> bool:
    """Tell whether a module is a model's code that may be edited, as opposed to a library."""
    if name.partition(".")[0] == "rlr":
        return name.startswith(("rlr.models", "rlr.learners"))
    path = Path(file)
    is_installed = {"site-packages", "dist-packages"} & {*path.parts}
    return not (is_installed or path.is_relative_to(_STANDARD))


def locate(name: str, folder: str = "") -> str | None:
    """Return the file that importing this name would run, without importing anything."""
    top, *rest = name.split(".")
    spec = PathFinder.find_spec(top, [folder]) if folder else None
    if spec is None or spec.origin is None:
        spec = _find(top, None) or spec
    for part in rest:
        places = list(spec.submodule_search_locations or ()) if spec else []
        spec = PathFinder.find_spec(part, places)
    return spec.origin if spec else None


def _find(name: str, path: Any) -> ModuleSpec | None:
    finders = (finder for finder in sys.meta_path if not isinstance(finder, SourceImporter))
    specs = (finder.find_spec(name, path) for finder in finders if hasattr(finder, "find_spec"))
    return next(filter(None, specs), None)


class SourceLoader(SourceFileLoader):
    """Runs exactly these bytes. Stored bytecode can miss an edit made within the same second."""

    def __init__(self, name: str, file: str, source: bytes) -> None:
        super().__init__(name, file)
        self.source = source

    def get_code(self, fullname: str) -> Any:
        return self.source_to_code(self.source, self.path)

    def get_data(self, path: str) -> bytes:
        return self.source if path == self.path else super().get_data(path)


class SourceImporter(importlib.abc.MetaPathFinder):
    """Serves given modules from memory and, if `tracks`, reads the other tracked ones afresh."""

    def __init__(self, given: Mapping[str, tuple[str, bytes]], tracks: bool) -> None:
        self.given, self._tracks = given, tracks

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname in self.given:
            file, source = self.given[fullname]
            loader = SourceLoader(fullname, file, source)
            return importlib.util.spec_from_file_location(fullname, file, loader=loader)
        spec = _find(fullname, path) if self._tracks else None
        origin = spec.origin if spec and type(spec.loader) is SourceFileLoader else None
        if spec and origin and is_tracked(fullname, origin):
            spec.loader = SourceLoader(fullname, origin, Path(origin).read_bytes())
        return spec


class ModuleTracker:
    """Gives each learner its own copy of the tracked modules, so that it is seen to load them."""

    def __init__(self) -> None:
        self._owner = ""
        self._shelved: dict[str, dict[str, ModuleType]] = {}
        self._seen: dict[str, tuple[ModuleType, tuple[str, str] | None]] = {}

    def switch_to(self, owner: str) -> None:
        if owner == self._owner:
            return
        # Compiled modules cannot be loaded twice. Their packages stay, and count for everyone.
        tracked = self.modules()
        fixed = {name.partition(".")[0] for name in tracked if not _is_source(sys.modules[name])}
        tops = {name.partition(".")[0] for name in tracked} - fixed
        leaving = [
            name
            for name, module in sys.modules.items()
            if name.partition(".")[0] in tops and (name in tracked or _is_namespace(module))
        ]
        self._shelved[self._owner] = {name: sys.modules.pop(name) for name in leaving}
        sys.modules.update(self._shelved.pop(owner, {}))
        self._owner = owner

    def modules(self) -> Modules:
        found = {}
        for name, module in list(sys.modules.items()):
            if name not in self._seen or self._seen[name][0] is not module:
                self._seen[name] = module, _describe(name, module)
            if described := self._seen[name][1]:
                found[name] = described
        return found


def _attributes(module: ModuleType) -> dict[str, Any]:
    """Return a module's `__dict__` without making a lazy module load itself."""
    try:
        return object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}


def _is_source(module: ModuleType) -> bool:
    return isinstance(_attributes(module).get("__loader__"), SourceLoader)


def _is_namespace(module: ModuleType) -> bool:
    return "__path__" in _attributes(module) and not _attributes(module).get("__file__")


def _describe(name: str, module: ModuleType) -> tuple[str, str] | None:
    file = _attributes(module).get("__file__")
    if not isinstance(file, str) or name.startswith("__") or not is_tracked(name, file):
        return None
    if _is_source(module):
        return file, source_digest(_attributes(module)["__loader__"].source)
    return (file, source_digest(Path(file).read_bytes())) if Path(file).is_file() else None

"""The modules beside a config, read once, so that what is fitted is what was fingerprinted."""

import ast
import contextlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Module:
    file: str
    source: bytes
    is_package: bool


@dataclass(frozen=True)
class UserCode:
    """Modules by dotted name, and the top-level names of the libraries that they import."""

    folder: str = ""
    modules: Mapping[str, Module] = field(default_factory=dict)
    libraries: frozenset[str] = frozenset()

    @contextlib.contextmanager
    def importable(self) -> Iterator[None]:
        """Serve these modules from memory: no disk is needed, and no stale bytecode is used."""
        importer = _Importer(self.modules)
        shadowed = {name: sys.modules.pop(name) for name in self.modules if name in sys.modules}
        # The folder is for what a scan cannot see, such as imports by a computed name.
        folders = [self.folder] if self.modules else []
        sys.meta_path.insert(0, importer)
        sys.path.extend(folders)
        try:
            yield
        finally:
            sys.meta_path.remove(importer)
            for folder in folders:
                sys.path.remove(folder)
            for name in self.modules:
                sys.modules.pop(name, None)
            sys.modules.update(shadowed)


def collect(folder: Path, import_paths: Iterable[str]) -> UserCode:
    """Follow these import paths, and the imports in them, through the modules under `folder`."""
    folder = folder.resolve()
    modules: dict[str, Module] = {}
    libraries = set()
    pending = [path.replace(":", ".") for path in import_paths]
    while pending:
        parts = pending.pop().split(".")
        if parts[0] in sys.stdlib_module_names or not all(map(str.isidentifier, parts)):
            continue
        chain = {} if parts[0] == "rlr" else _modules_along(folder, parts)
        if not chain:
            libraries.add(parts[0])
        for name, module in chain.items():
            if name not in modules:
                modules[name] = module
                pending += _imports(name, module)
    return UserCode(str(folder), modules, frozenset(libraries))


def _modules_along(folder: Path, parts: list[str]) -> dict[str, Module]:
    """Return the packages and the module that importing this dotted name would run."""
    chain = {}
    for depth in range(1, len(parts) + 1):
        name, stem = ".".join(parts[:depth]), folder.joinpath(*parts[:depth])
        init, single = stem / "__init__.py", stem.with_suffix(".py")
        if init.is_file():
            chain[name] = Module(str(init), init.read_bytes(), is_package=True)
        elif single.is_file():
            return chain | {name: Module(str(single), single.read_bytes(), is_package=False)}
        elif stem.is_dir():
            chain[name] = Module(str(init), b"", is_package=True)
    # A folder that merely shares a library's name is not the user's code.
    return chain if any(module.source for module in chain.values()) else {}


def _imports(name: str, module: Module) -> Iterator[str]:
    try:
        tree = ast.parse(module.source)
    except (SyntaxError, ValueError):
        return  # Importing it reports the fault, with its line.
    package = name.split(".") if module.is_package else name.split(".")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parts = package[: len(package) + 1 - node.level] if node.level else []
            parts += [node.module] if node.module else []
            yield ".".join(parts)
            yield from (".".join([*parts, alias.name]) for alias in node.names)


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    def __init__(self, modules: Mapping[str, Module]) -> None:
        self._modules = modules

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        known = fullname in self._modules
        return importlib.util.spec_from_loader(fullname, self) if known else None

    def get_filename(self, name: str | None = None) -> str:
        return self._modules[name or ""].file

    def get_data(self, path: str) -> bytes:
        sources = {module.file: module.source for module in self._modules.values()}
        return sources[path] if path in sources else Path(path).read_bytes()

"""The modules beside a config, read once, so that every worker runs the same code with no disk."""

import ast
import contextlib
import importlib
import inspect
import linecache
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rlr.core.fitting.estimators import import_paths
from rlr.execution.fingerprints import walk
from rlr.execution.loaded import SourceImporter, is_tracked, locate, source_digest
from rlr.learners.aliases import wrapped_libraries


class Module(NamedTuple):
    file: str
    source: bytes


@dataclass(frozen=True)
class UserCode:
    """Modules by dotted name, and the top-level names of the libraries that they import."""

    folder: str = ""
    modules: Mapping[str, Module] = field(default_factory=dict)
    libraries: frozenset[str] = frozenset()
    # The classes and functions that no module holds, such as a notebook's or a script's.
    unimportable: Sequence[Any] = ()

    @contextlib.contextmanager
    def importable(self, tracks: bool = False) -> Iterator[None]:
        """Serve these modules from memory, and restore the process's own afterwards."""
        if any(getattr(finder, "given", None) is self.modules for finder in sys.meta_path):
            yield  # They are served already, and must not be loaded a second time.
            return
        importer = SourceImporter(self.modules, tracks)
        tops = {name.partition(".")[0] for name in self.modules}

        def take_out() -> dict[str, Any]:
            names = [name for name in sys.modules if name.partition(".")[0] in tops]
            return {name: sys.modules.pop(name) for name in names}

        shadowed = take_out()
        # The folder is for what `collect` cannot find, such as imports by a computed name.
        folders = [self.folder] if self.modules and self.folder not in sys.path else []
        sys.meta_path.insert(0, importer)
        sys.path.extend(folders)
        try:
            yield
        finally:
            sys.meta_path.remove(importer)
            for folder in folders:
                sys.path.remove(folder)
            take_out()
            sys.modules.update(shadowed)

    def still_has(self, name: str, file: str, digest: str) -> bool:
        """Tell whether a module that an earlier fit loaded is as it was."""
        if name in self.modules:
            return source_digest(self.modules[name].source) == digest
        importlib.invalidate_caches()
        # Where it was, and where it would be found now, since either may be the one that counts.
        paths = map(Path, filter(None, (file, locate(name, self.folder))))
        return {source_digest(path.read_bytes()) for path in paths if path.is_file()} == {digest}


def collect(home: str | Path, import_paths: Iterable[str], anywhere: bool = False) -> UserCode:
    """Follow these import paths, and the imports in them, through the modules under `home`.

    With `anywhere`, also through those elsewhere that are not installed libraries.
    """
    folder = Path(home).resolve()
    modules: dict[str, Module] = {}
    libraries = set()
    pending = [path.replace(":", ".") for path in import_paths]
    while pending:
        parts = pending.pop().split(".")
        if parts[0] in sys.stdlib_module_names or not all(map(str.isidentifier, parts)):
            continue
        chain = {} if parts[0] == "rlr" else _modules_along(folder, parts)
        if not chain and anywhere and parts[0] != "rlr":
            chain = _modules_elsewhere(parts)
        if not chain:
            libraries.add(parts[0])
        for name, module in chain.items():
            if name not in modules:
                modules[name] = module
                pending += imports_of(name, module)
    return UserCode(str(folder), modules, frozenset(libraries))


def _modules_along(folder: Path, parts: list[str]) -> dict[str, Module]:
    """Return the packages and the module that importing this dotted name would run."""
    chain = {}
    for depth in range(1, len(parts) + 1):
        name, stem = ".".join(parts[:depth]), folder.joinpath(*parts[:depth])
        init, single = stem / "__init__.py", stem.with_suffix(".py")
        if init.is_file():
            chain[name] = Module(str(init), init.read_bytes())
        elif single.is_file():
            return chain | {name: Module(str(single), single.read_bytes())}
        elif stem.is_dir():
            chain[name] = Module(str(init), b"")
    # A folder that merely shares a library's name is not the user's code.
    return chain if any(module.source for module in chain.values()) else {}


def _modules_elsewhere(parts: list[str]) -> dict[str, Module]:
    # A package without an __init__.py has no file of its own, so go by the first that has one.
    for depth in range(1, len(parts) + 1):
        if (file := locate(".".join(parts[:depth]))) and file.endswith(".py"):
            root = Path(file).parents[depth - (Path(file).stem != "__init__")]
            return _modules_along(root, parts) if is_tracked(parts[0], file) else {}
    return {}


def imports_of(name: str, module: Module) -> Iterator[str]:
    try:
        tree = ast.parse(module.source)
    except (SyntaxError, ValueError):
        return  # Importing it reports the fault, with its line.
    package = name.split(".") if module.file.endswith("__init__.py") else name.split(".")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parts = package[: len(package) + 1 - node.level] if node.level else []
            parts += [node.module] if node.module else []
            yield ".".join(parts)
            yield from (".".join([*parts, alias.name]) for alias in node.names)
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            # What `from package import *` loads.
            items = (item for item in ast.walk(node.value) if isinstance(item, ast.Constant))
            yield from (f"{name}.{item.value!s}" for item in items)


def code_behind(value: Any, beside: UserCode) -> UserCode:
    """Return the whole files and the libraries behind a value's import paths and objects.

    A module that is among those `beside` the config is taken as it was read then.
    """
    paths, unimportable = list(import_paths(value)), list[Any]()
    with contextlib.suppress(Exception):  # A metric may refer to anything, such as a connection.
        imported, unimportable = walk(value)
        paths += imported
    # Every study has rlr's core, so "rlr" among the libraries stands for its models.
    paths = [path for path in paths if not path.startswith("rlr.core.")]
    found = collect(beside.folder, paths, anywhere=True)
    modules = {name: beside.modules.get(name, module) for name, module in found.modules.items()}
    return UserCode(found.folder, modules, found.libraries | wrapped_libraries(paths), unimportable)


def notebook_source(code: Iterable[UserCode]) -> bytes:
    """Return the text of the unimportable classes and functions, for people to read."""
    values = [value for each in code for value in each.unimportable]
    names, texts = {value.__qualname__ for value in values}, []
    for value in values:
        if value.__qualname__.rpartition(".")[0] not in names:  # A method is in its class's text.
            text = f"# Python kept no source for {value.__qualname__}.\n"
            with contextlib.suppress(OSError, TypeError, SyntaxError, StopIteration):
                text = _class_source(value) if inspect.isclass(value) else inspect.getsource(value)
            texts.append(textwrap.dedent(text))
    return "\n\n".join(dict.fromkeys(texts)).encode()


def _class_source(cls: type) -> str:
    """A notebook's class has no file, but its methods know their cell."""
    for method in (getattr(value, "__func__", value) for value in vars(cls).values()):
        if inspect.isfunction(method) and method.__qualname__.startswith(f"{cls.__qualname__}."):
            code = inspect.unwrap(method).__code__
            lines = linecache.getlines(code.co_filename)
            for node in ast.walk(ast.parse("".join(lines))):
                if isinstance(node, ast.ClassDef) and node.name == cls.__name__:
                    first = min([node.lineno, *(part.lineno for part in node.decorator_list)])
                    if first <= code.co_firstlineno <= (node.end_lineno or 0):
                        return "".join(lines[first - 1 : node.end_lineno])
    return inspect.getsource(cls)

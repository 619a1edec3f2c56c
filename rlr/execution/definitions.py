"""The user's code behind a model, metric, splitter or dataset: whole files, or a notebook's."""

import ast
import contextlib
import inspect
import linecache
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rlr.execution.fingerprints import walk
from rlr.execution.user_code import Module, UserCode, collect


@dataclass(frozen=True)
class Definition:
    modules: dict[str, Module]
    # The classes and functions that no module holds, such as a notebook's or a script's.
    unimportable: list[Any]
    # The top-level names of the installed libraries that it names itself.
    libraries: set[str]
    builds_on_rlr_models: bool


def definition_of(value: Any, paths: Iterable[str], code: UserCode) -> Definition:
    """Follow import paths, and the objects in `value`, through the code that is not installed."""
    imported, unimportable = set[str](), list[Any]()
    with contextlib.suppress(Exception):  # A metric may refer to anything, such as a connection.
        imported, unimportable = walk(value)
    named = [path.replace(":", ".") for path in (*paths, *imported)]
    found = collect(code.folder, named, anywhere=True)
    modules = {name: code.modules.get(name, module) for name, module in found.modules.items()}
    ours = (path for path in named if path.startswith("rlr.") and not path.startswith("rlr.core."))
    builds_on_ours = any(ours) or (bool(modules) and "rlr" in found.libraries)
    libraries = {path.partition(".")[0] for path in named} - modules.keys()
    return Definition(modules, unimportable, libraries, builds_on_ours)


def source_of(definitions: Iterable[Definition]) -> bytes:
    """Return the text of the unimportable classes and functions, for people to read."""
    values = [value for definition in definitions for value in definition.unimportable]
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

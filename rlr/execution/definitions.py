"""The user's code that a model, metric or function rests on, as source and as digests."""

import ast
import contextlib
import inspect
import linecache
import textwrap
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from rlr.execution.fingerprints import digest, globals_of, walk
from rlr.execution.loaded import source_digest
from rlr.execution.user_code import Module, UserCode, collect, imports_of

# In place of a module's name, for the classes and functions that no module holds.
_NOTEBOOK = "code from a notebook or script"


class Definition(NamedTuple):
    modules: dict[str, Module]
    # By module. Where a name is taken from one, the digest leaves out what that name does not use.
    digests: dict[str, str]
    # The classes and functions that cannot be imported, such as a notebook's.
    unimportable: list[Any]
    # The top-level names of the installed libraries that it names itself.
    libraries: set[str]
    builds_on_rlr_models: bool


def definition_of(value: Any, paths: Iterable[str], code: UserCode) -> Definition:
    """Follow import paths, and the objects in `value`, through the code that is not installed."""
    imported, unimportable = walk(value)
    named = [path.replace(":", ".") for path in (*paths, *imported)]
    found = collect(code.folder, named, anywhere=True).modules
    modules = {name: code.modules.get(name, module) for name, module in found.items()}
    digests, needed = {}, list[str]()
    for name, module in modules.items():
        inner = (path.removeprefix(f"{name}.") for path in named if path.startswith(f"{name}."))
        if name in named or (names := {path.partition(".")[0] for path in inner}):
            used = module._replace(source=_used(module.source, None if name in named else names))
            digests[name] = source_digest(used.source)
            needed += imports_of(name, used)
    # What those import counts whole, be it one of themselves.
    for name in collect(code.folder, needed, anywhere=True).modules.keys() & modules:
        digests[name] = source_digest(_used(modules[name].source, None))
    if unimportable:
        digests[_NOTEBOOK] = digest(unimportable)
    libraries = {path.partition(".")[0] for path in named} - modules.keys()
    ours = (path for path in (*named, *needed) if path.partition(".")[0] == "rlr")
    builds_on_ours = any(not path.startswith("rlr.core.") for path in ours)
    return Definition(modules, digests, unimportable, libraries, builds_on_ours)


def _used(source: bytes, names: Collection[str] | None) -> bytes:
    """Drop comments and, given `names`, the definitions and imports that those never refer to."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return source
    wanted, unused = {"__getattr__", *(names or ())}, [] if names is None else list(tree.body)
    while used := [node for node in unused if not (bound := _bound(node)) or bound & wanted]:
        unused = [node for node in unused if node not in used]
        for part in (part for node in used for part in ast.walk(node)):
            # Text counts too, since `getattr` may take it for a name.
            fields = (getattr(part, field, None) for field in ("id", "attr", "value"))
            wanted |= {text for text in fields if isinstance(text, str)}
    # These reach a definition without naming it.
    if not wanted & {"globals", "vars", "eval", "exec", "modules", "__subclasses__"}:
        tree.body = [node for node in tree.body if node not in unused]
    return ast.unparse(tree).encode()


def _bound(node: ast.stmt) -> set[str]:
    """Return the names that a statement defines, or none if it may do more than that."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.decorator_list:
        return {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom) and node.names[0].name != "*":
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
        return {"__main__"}
    return set()


def source_of(unimportable: Collection[Any]) -> str:
    """Return the text of classes and functions, and the values they use, for people to read."""
    used = (globals_of(value) for value in unimportable if inspect.isfunction(value))
    lines = (
        _assignment(*pair)
        for names in used
        for pair in names.items()
        if not any(pair[1] is v for v in unimportable)
    )
    texts = ["".join(sorted(set(lines)))]
    for value in unimportable:
        text = f"# Python kept no source for {value.__qualname__}.\n"
        with contextlib.suppress(OSError, TypeError, SyntaxError, StopIteration):
            text = _class_source(value) if inspect.isclass(value) else inspect.getsource(value)
        is_method = value.__qualname__.rpartition(".")[0] in (v.__qualname__ for v in unimportable)
        texts += [] if is_method else [textwrap.dedent(text)]
    return "\n\n".join(filter(None, dict.fromkeys(texts)))


def _assignment(name: str, value: Any) -> str:
    """Numbers are shown. Anything else may be long, or private."""
    if value is None or isinstance(value, int | float):
        return f"{name} = {value!r}\n"
    if inspect.ismodule(value):
        return f"import {value.__name__} as {name}\n"
    if inspect.isclass(value) or inspect.isfunction(value):
        return f"from {value.__module__} import {value.__qualname__} as {name}\n"
    return f"# {name} is a {type(value).__name__}, whose value is pickled.\n"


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

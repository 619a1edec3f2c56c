"""Telling a module that only gained definitions from one that was changed."""

import ast
from collections.abc import Iterator


def differ_only_by_additions(first: bytes, second: bytes) -> bool:
    """Tell whether all that two versions of a file both define does the same in each.

    It does if they differ only in comments, and in imports, functions, classes and constants that
    one version has and the other never mentions. So a new model may join a metric in its file.
    """
    try:
        mine, theirs = (list(_statements(ast.parse(source))) for source in (first, second))
    except (SyntaxError, ValueError):
        return False
    shared = {*map(ast.dump, mine)} & {*map(ast.dump, theirs)}
    orders = [[text for text in map(ast.dump, each) if text in shared] for each in (mine, theirs)]
    return orders[0] == orders[1] and all(
        _defined(statement) not in {None, "*", *_mentioned(other)}
        for own, other in ((mine, theirs), (theirs, mine))
        for statement in own
        if ast.dump(statement) not in shared
    )


def _statements(module: ast.Module) -> Iterator[ast.stmt]:
    """Yield the top-level statements, with an import of its own for each name."""
    for node in module.body:
        if isinstance(node, ast.Import):
            yield from (ast.Import([alias]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (ast.ImportFrom(node.module, [alias], node.level) for alias in node.names)
        else:
            yield node


def _defined(statement: ast.AST) -> str | None:
    match statement:
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return alias.asname or alias.name
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return None


def _mentioned(statements: list[ast.stmt]) -> set[str | None]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {node.id if isinstance(node, ast.Name) else _defined(node) for node in nodes}

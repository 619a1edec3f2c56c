"""YAML text to plain values that remember their lines, without YAML 1.1's surprises."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import yaml

from rlr.config.problems import Place, Problem
from rlr.messages.errors import InputError

MAX_BYTES = 500_000
MAX_VALUES = 200_000
MAX_DEPTH = 30

_PLAIN = "plain"
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False, ".inf": float("inf")}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}(_[0-9]{3})*")
_FLOAT = re.compile(r"[-+]?([0-9]{1,100}\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_TEXT_KEYS = ("name", "anchor", "control", "contenders", "show", "published", "baselines")
_DATASET_TEXT_KEYS = (
    "bundled",
    "path",
    "call",
    "name",
    "test",
    "positive",
    "missing",
    "sep",
    "encoding",
    "tabarena",
    "folder",
)


def parse(path: Path) -> tuple[Any, dict[Place, int], list[Problem]]:
    """Return a file's values, their lines, and its slips. A name stays exactly as it was typed."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: a config may hold at most {MAX_BYTES:,} bytes. Split the study.")
    walker = _Walker()
    try:
        root = yaml.compose(content, _Loader)
        value = None if root is None else walker.value(root, ())
    except yaml.MarkedYAMLError as error:
        raise InputError(_explain(path, error)) from None
    except RecursionError:
        raise InputError(f"{path}: {_TOO_DEEP}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"{path}: position {error.position} is not UTF-8 text. Save the config as UTF-8."
        ) from None
    return value, walker.lines, walker.problems


def _explain(path: Path, error: yaml.MarkedYAMLError) -> str:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if isinstance(error, _Refusal):
        return f"{path}:{line}: {error.problem}"
    context = error.context or ""
    if context and error.context_mark:
        context += f" from line {error.context_mark.line + 1}"
    cause = ", ".join(filter(None, [context, error.problem]))
    return (
        f"{path}:{line}: not valid YAML: {cause}. Check the indentation, brackets and quotes, and "
        "retype any tab or no-break space."
    )


class _Refusal(yaml.MarkedYAMLError):
    def __init__(self, problem: str, mark: Any) -> None:
        super().__init__(problem=problem, problem_mark=mark)


_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep, or an alias contains itself."
_DECIMAL_COMMA = (
    "a comma between digits may be a decimal comma. "
    "Write decimals with a point, and put a space after every comma."
)


class _Loader(yaml.SafeLoader):
    """Leaves unquoted scalars for `_Walker` to interpret."""

    yaml_implicit_resolvers: ClassVar = {None: [(_PLAIN, re.compile(""))]}  # type: ignore[misc]


class _Walker:
    def __init__(self) -> None:
        self.lines: dict[Place, int] = {}
        self.problems: list[Problem] = []
        self._count = 0

    def value(self, node: yaml.Node, place: Place, depth: int = 0) -> Any:
        self._count += 1
        if self._count > MAX_VALUES:
            raise _Refusal(
                f"with its aliases expanded, the config holds more than {MAX_VALUES:,} values. "
                "Use fewer aliases, and ranges for long grids.",
                node.start_mark,
            )
        if depth > MAX_DEPTH:
            raise _Refusal(_TOO_DEEP, node.start_mark)
        if node.tag.removeprefix("tag:yaml.org,2002:") not in (_PLAIN, "str", "seq", "map"):
            raise _Refusal(f"the tag {node.tag} is not supported. Remove it.", node.start_mark)
        self.lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            if _may_hold_decimal_commas(node):
                self.problems.append(Problem(place, _DECIMAL_COMMA))
            return [self.value(item, (*place, i), depth + 1) for i, item in enumerate(node.value)]
        if node.tag != _PLAIN or (node.value and _is_text(place, node.value)):
            return node.value
        return _scalar(node.value)

    def _mapping(self, node: yaml.MappingNode, place: Place, depth: int) -> dict[Any, Any]:
        written: dict[Any, Any] = {}
        merged: dict[Any, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise _Refusal("a key must be a single word or number.", key_node.start_mark)
            key = key_node.value
            if key == "<<":
                many = isinstance(value_node, yaml.SequenceNode)
                for source in value_node.value if many else [value_node]:
                    if not isinstance(source, yaml.MappingNode):
                        raise _Refusal("<< must be followed by a mapping.", source.start_mark)
                    merged = self.value(source, place, depth) | merged
                continue
            # Only a parameter's value, such as class weights, has keys that are numbers.
            if len(place) > 3 and key_node.tag == _PLAIN and _INTEGER.fullmatch(key):
                key = int(key)
            if node.flow_style and key_node.value.isdigit() and value_node.value == "":
                raise _Refusal(
                    f"{key} has no value. If it is part of a number, write decimals with a point.",
                    key_node.start_mark,
                )
            here, line = (*place, key), key_node.start_mark.line + 1
            if key in written:
                first = self.lines[here]
                message = f"this key is already set on line {first}. Remove or rename one."
                self.problems.append(Problem(here, message, line))
                continue
            self.lines[here] = line
            written[key] = self.value(value_node, here, depth)
        return merged | written


def _is_text(place: Place, typed: str) -> bool:
    """Tell where a scalar is a name, so that 007 or 1e3 must not become a number."""
    if place[:1] == ("datasets",):
        if place[2:3] == ("args",):
            # Elsewhere 0.5 may name a column, but as a function's argument it is a number.
            return typed.startswith("0") and typed[1:2].isdigit()
        has_leading_zero = len(typed) > 1 and typed.startswith("0")
        return len(place) < 3 or place[2] in _DATASET_TEXT_KEYS or has_leading_zero
    return bool(place) and place[0] in _TEXT_KEYS and typed != "null"


def _scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text


def _may_hold_decimal_commas(node: yaml.SequenceNode) -> bool:
    """Tell [0,5, 1,5] from [0, 5, 1, 5] and [0,5,1,5]: only some of its commas are spaced."""
    items = node.value
    if not node.flow_style or not all(isinstance(item, yaml.ScalarNode) for item in items):
        return False
    distances = [(a, b, b.start_mark.index - a.end_mark.index) for a, b in pairwise(items)]
    return any(distance > 1 for _, _, distance in distances) and any(
        distance == 1 and _INTEGER.fullmatch(before.value) and after.value.isdigit()
        for before, after, distance in distances
    )

"""What is wrong in a config, and where."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from rlr.core.spec import (
    CrossValidation,
    EnsembleSpec,
    MetricSpec,
    ModelSpec,
    PerturbSpec,
    Range,
    Spec,
)
from rlr.data.spec import DatasetSpec
from rlr.messages.errors import InputError, did_you_mean

# The keys and list positions that lead to a value.
Place = tuple[str | int, ...]

_MOST_SHOWN = 40


@dataclass(frozen=True)
class Problem:
    place: Place
    message: str
    line: int | None = None
    # As in a `Notice`, for those that do not stop a study.
    code: str = ""


@dataclass(frozen=True)
class Origin:
    """The file that a study came from; `file` is empty for one from Python or from flags."""

    file: str = ""
    lines: Mapping[Place, int] = field(default_factory=dict)
    from_flags: bool = False

    def error(self, problems: Iterable[Problem]) -> InputError:
        """Return one error that lists the problems in the order of the file."""
        messages = list(dict.fromkeys(map(self.describe, sorted(problems, key=self._line))))
        if len(messages) > _MOST_SHOWN:
            messages[_MOST_SHOWN:] = [f"… and {len(messages) - _MOST_SHOWN} more."]
        return InputError("\n".join(messages))

    @contextlib.contextmanager
    def blaming(self, key: str) -> Iterator[None]:
        """Report an `InputError` at this key of the config."""
        try:
            yield
        except InputError as error:
            raise self.error([Problem((key,), str(error))]) from None

    def _line(self, problem: Problem) -> int:
        place = problem.place
        while place and place not in self.lines:
            place = place[:-1]
        return problem.line or self.lines.get(place, 1)

    def describe(self, problem: Problem) -> str:
        if self.from_flags:
            return _flag_of(problem.place) + problem.message
        path = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem.place)
        line = f"{self.file}:{self._line(problem)}" if self.file else ""
        return ": ".join(filter(None, [line, path.removeprefix("."), problem.message]))


def _flag_of(place: Place) -> str:
    """Name the flag of `rlr run --data` that a value came from."""
    if "threshold" in place:
        return "--threshold: "
    if place[0] in ("metrics", "select_by", "rank_by"):
        return "--metric: "
    key = place[2] if len(place) > 2 else place[0]
    return "" if key in ("datasets", "models") else f"--{key}: "


def explain(error: ValidationError, root: Place = ()) -> Iterator[Problem]:
    """Reword pydantic's errors, one for each place."""
    seen = set()
    for detail in error.errors():
        place, kind = (*root, *detail["loc"]), detail["type"]
        if kind != "extra_forbidden" and detail["loc"] and _UNION_MEMBER.fullmatch(str(place[-1])):
            place = place[:-1]
        # pydantic drops a list's bad items and then finds it too short.
        knock_on = kind == "too_short" and bool(detail["input"])
        if place not in seen and not knock_on:
            seen.add(place)
            yield Problem(place, _message(detail, place))


def _message(detail: Any, place: Place) -> str:
    kind, given = detail["type"], detail["input"]
    shown = "nothing" if given is None else repr(given)[:60]
    if kind == "extra_forbidden":
        keys = _keys_beside(place)
        return "unknown key." + (
            did_you_mean(place[-1], keys, cutoff=0.7) or f" Use: {', '.join(keys)}."
        )
    if kind == "value_error":
        return str(detail["ctx"]["error"])
    if kind == "literal_error":
        words = re.findall("'(.*?)'", detail["ctx"]["expected"])
        return f"must be {detail['ctx']['expected']}, not {shown}.{did_you_mean(given, words)}"
    if kind in _EXPECTED:
        return f"must be {_EXPECTED[kind]}, not {shown}."
    if kind == "missing":
        return "this key is required. Add it."
    if kind in ("too_short", "string_pattern_mismatch"):
        return "must not be empty."
    return f"{detail['msg'].replace('Input should', 'must')}, not {shown}."


# pydantic ends an error's location with the member of a union that it tried.
_UNION_MEMBER = re.compile(r"str|float|(constrained-|literal\[|\[key]|dict\[|function-).*")
_EXPECTED = {
    "int_type": "a whole number",
    "float_type": "a number, written like 0.5 or 1e-3",
    "string_type": "a word",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "tuple_type": 'a list, with "- " before each item',
    "dict_type": 'a mapping of "key: value" pairs',
    "model_type": 'a mapping of "key: value" pairs',
}


def _keys_beside(place: Place) -> list[str]:
    """Return the keys that are allowed where an unknown one stands."""
    sections: dict[Any, Any] = {
        "cv": CrossValidation,
        "datasets": DatasetSpec,
        "metrics": MetricSpec,
        "ensemble": EnsembleSpec,
        "perturb": PerturbSpec,
    }
    section = sections.get(place[0], ModelSpec if len(place) == 3 else Range)
    return list((section if len(place) > 1 else Spec).model_fields)

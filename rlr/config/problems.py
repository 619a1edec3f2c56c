"""What is wrong in a config, and where."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from rlr.core import spec
from rlr.messages.errors import InputError, did_you_mean

# The keys and list positions that lead to a value.
Place = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    place: Place
    message: str
    line: int | None = None
    # As in a `Notice`. A problem that has one is a warning, and does not stop the study.
    code: str = ""


@contextlib.contextmanager
def noted(problems: list[Problem], *place: str | int) -> Iterator[None]:
    """Add an error in the input to the problems, so that the checks can go on."""
    try:
        yield
    except InputError as error:
        problems.append(Problem(place, str(error)))
    except ValidationError as error:
        problems += explain(error, place)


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
        section = _SECTIONS.get(place[0], spec.ModelSpec if len(place) == 3 else spec.Range)
        keys = (section if len(place) > 1 else spec.Spec).model_fields
        hint = did_you_mean(place[-1], keys, cutoff=0.7) or f" Use: {', '.join(keys)}."
        return f"unknown key.{hint}"
    if kind == "value_error":
        return str(detail["ctx"]["error"])
    if kind == "missing":
        return "this key is required. Add it."
    if kind in ("too_short", "string_pattern_mismatch"):
        return "must not be empty."
    if kind in _EXPECTED:
        return f"must be {_EXPECTED[kind]}, not {shown}."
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
_SECTIONS: dict[Any, Any] = {
    "cv": spec.CrossValidation,
    "datasets": spec.DatasetSpec,
    "metrics": spec.MetricSpec,
    "ensemble": spec.EnsembleSpec,
    "perturb": spec.PerturbSpec,
}

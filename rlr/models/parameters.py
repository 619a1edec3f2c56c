"""The values that an estimator's parameters may take.

An estimator lists them in the class attribute `parameter_rules`, such as
`{"c": POSITIVE | one_of("auto")}`, and its `fit` calls `check_parameters(self)`.
"""

import difflib
import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np


class InvalidParameterError(ValueError, TypeError):
    """A parameter has a wrong type or value. As in scikit-learn, either base class catches it."""


@dataclass(frozen=True)
class Rule:
    """A set of values, and the phrases that describe it. `a | b` accepts what either does."""

    phrases: tuple[str, ...]
    accepts: Callable[[Any], bool]
    words: tuple[str, ...] = ()

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            self.phrases + other.phrases,
            lambda value: self.accepts(value) or other.accepts(value),
            self.words + other.words,
        )


def integer(low: int, high: float = math.inf) -> Rule:
    """Whole numbers from low to high, both included."""
    return Rule(
        (f"an int in the range [{low}, {high}{')' if high == math.inf else ']'}",),
        lambda value: isinstance(value, Integral) and low <= int(value) <= high,
    )


def one_of(*words: str) -> Rule:
    return Rule(
        (f"a str among {{{', '.join(map(repr, words))}}}",),
        lambda value: isinstance(value, str) and value in words,
        words,
    )


def instance_of(kind: type) -> Rule:
    return Rule((f"an instance of {kind.__name__!r}",), lambda value: isinstance(value, kind))


NONE = Rule(("None",), lambda value: value is None)
BOOLEAN = Rule(("a bool",), lambda value: isinstance(value, bool | np.bool_))
POSITIVE = Rule(
    ("a float in the range (0.0, inf)",),
    lambda value: isinstance(value, Real) and 0 < float(value) < math.inf,
)
NON_NEGATIVE = Rule(
    ("a float in the range [0.0, inf)",),
    lambda value: isinstance(value, Real) and 0 <= float(value) < math.inf,
)
COUNT = integer(1)
CLASS_WEIGHT = instance_of(dict) | one_of("balanced") | NONE
RANDOM_STATE = integer(0, 2**32 - 1) | instance_of(np.random.RandomState) | NONE


def parameter_fault(estimator: Any, name: str, value: Any) -> str | None:
    """Say why the estimator would refuse this value. None if it would not, or has no rule."""
    rule = getattr(estimator, "parameter_rules", {}).get(name)
    if rule is None or rule.accepts(value):
        return None
    close = isinstance(value, str) and difflib.get_close_matches(value.lower(), rule.words, n=1)
    return _refusal(estimator, name, value) + (f' Did you mean "{close[0]}"?' if close else "")


def check_parameters(estimator: Any) -> None:
    """Raise InvalidParameterError for the first parameter that breaks its rule."""
    # A subclass may have fixed some of the parameters, and so lack them.
    for name, value in estimator.get_params(deep=False).items():
        if parameter_fault(estimator, name, value):
            raise InvalidParameterError(_refusal(estimator, name, value))


def _refusal(estimator: Any, name: str, value: Any) -> str:
    *others, last = estimator.parameter_rules[name].phrases
    allowed = f"{', '.join(others)} or {last}" if others else last
    owner = type(estimator).__name__
    return f"The {name!r} parameter of {owner} must be {allowed}. Got {value!r} instead."

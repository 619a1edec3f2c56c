"""The values that an estimator's parameters may take, checked by scikit-learn's own validation.

An estimator lists them in the class attribute `parameter_rules`, such as
`{"c": POSITIVE | one_of("auto")}`, and its `fit` calls `check_parameters(self)`. scikit-learn has
not made this validation public, so only this file names it.
"""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from sklearn.utils import _param_validation as validation

from rlr.messages.errors import did_you_mean


class Allowed(tuple):
    """scikit-learn's constraints, of which a value must meet one. `a | b` joins them."""

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(self + other)


def one_of(*words: str) -> Allowed:
    return Allowed([validation.StrOptions(set(words))])


NONE = Allowed([None])
BOOLEAN = Allowed(["boolean"])
POSITIVE = Allowed([validation.Interval(Real, 0, None, closed="neither")])
NON_NEGATIVE = Allowed([validation.Interval(Real, 0, None, closed="left")])
COUNT = Allowed([validation.Interval(Integral, 1, None, closed="left")])
CLASS_WEIGHT = Allowed([dict]) | one_of("balanced") | NONE
RANDOM_STATE = Allowed(["random_state"])


def rules_of(estimator: Any) -> Mapping[str, Any]:
    """Return the rules that one of our estimators declares, or one of scikit-learn's."""
    if hasattr(estimator, "parameter_rules"):
        return estimator.parameter_rules
    # Another library's subclass may take values that scikit-learn's class does not.
    fit = getattr(estimator, "fit", None)
    is_checked = getattr(fit, "__module__", "").startswith(("sklearn.", "rlr."))
    return getattr(estimator, "_parameter_constraints", {}) if is_checked else {}


def parameter_fault(estimator: Any, name: str, value: Any) -> str | None:
    """Say why the estimator would refuse this value. None if it would not, or has no rule."""
    rules = rules_of(estimator)
    try:
        validation.validate_parameter_constraints(rules, {name: value}, type(estimator).__name__)
    except validation.InvalidParameterError as error:
        options = (rule for rule in rules[name] if isinstance(rule, validation.StrOptions))
        words = sorted(word for rule in options for word in rule.options)
        return str(error) + (did_you_mean(value, words) if isinstance(value, str) else "")
    return None


def check_parameters(estimator: Any) -> None:
    """Raise an error that is both a ValueError and a TypeError, if a parameter breaks its rule."""
    validation.validate_parameter_constraints(
        estimator.parameter_rules, estimator.get_params(deep=False), type(estimator).__name__
    )

"""Whether a described classifier exists and accepts its parameters, without fitting it."""

import inspect
import pkgutil
from collections.abc import Iterator
from typing import Any

from sklearn.base import is_regressor
from sklearn.utils._param_validation import InvalidParameterError, validate_parameter_constraints

from rlr.config.aliases import ALIASES
from rlr.config.estimators import build, is_description
from rlr.config.problems import Place, Problem
from rlr.errors import did_you_mean


def construct(description: dict[str, Any], place: Place, problems: list[Problem]) -> Any:
    """Build a resolved description from the parameters that pass, and list those that don't.

    Returns None if nothing can be built.
    """
    path = description["model"]
    if path.startswith("__main__"):
        message = (
            "workers cannot import from a script or notebook. Move the class to a module beside "
            "the config."
        )
        problems.append(Problem((*place, "model"), message))
        return None
    try:
        factory = pkgutil.resolve_name(path)
        signature = inspect.signature(factory)
    except (Exception, SystemExit) as error:
        problems.append(Problem((*place, "model"), _cannot_import(path, error)))
        return None

    parameters = signature.parameters.values()
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    own = {}
    for name, value in description["params"].items():
        here = (*place, "params", name)
        if "__" in name:
            continue
        if name not in signature.parameters and not takes_any:
            problems.append(Problem(here, _unknown(name, path, list(signature.parameters))))
        elif faults := list(nested_problems(value, here)):
            problems += faults
        else:
            own[name] = value
    try:
        built = build({"model": path, "params": own})
    except Exception as error:
        problems.append(Problem(place, f"cannot construct {path}: {error}"))
        return None

    for name, value in description["params"].items():
        if name in own or "__" in name:
            fault = unknown_parameter(built, name) if "__" in name else None
            if fault := fault or impossible_value(built, name, value):
                problems.append(Problem((*place, "params", name), fault))
    return built


def nested_problems(value: Any, place: Place) -> Iterator[Problem]:
    """Check the objects that a parameter's value describes."""
    if is_description(value):
        problems: list[Problem] = []
        construct(value, place, problems)
        yield from problems
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from nested_problems(item, (*place, position))


def not_a_classifier(estimator: Any) -> str | None:
    name = type(estimator).__name__
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        return f"{name} is not a classifier: it needs the methods fit and predict."
    if hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator):
        return f"{name} is a regressor. Name a classifier."
    return None


def unknown_parameter(estimator: Any, name: str) -> str | None:
    signature = inspect.signature(type(estimator)).parameters
    if "__" not in name and any(p.kind is p.VAR_KEYWORD for p in signature.values()):
        return None
    known = [*signature, *_parameters(estimator)]
    return None if name in known else _unknown(name, type(estimator).__name__, known)


def impossible_value(estimator: Any, name: str, value: Any) -> str | None:
    """Say why the estimator, or the one nested in it, would refuse or misread this value."""
    prefix, _, leaf = name.rpartition("__")
    owner = _parameters(estimator).get(prefix) if prefix else estimator
    if isinstance(value, str) and value == "None":
        return 'YAML reads None as a word. Write null, or "none" if the word is meant.'
    if constraints := getattr(owner, "_parameter_constraints", {}):
        try:
            validate_parameter_constraints(constraints, {leaf: build(value)}, type(owner).__name__)
        except InvalidParameterError as error:
            rules = constraints[leaf]
            words = [str(word) for rule in rules for word in getattr(rule, "options", ())]
            return f"{error}{did_you_mean(value, words) if isinstance(value, str) else ''}"
    elif isinstance(value, str):
        # Without declared constraints, the default's type is all there is to go by.
        parameter = inspect.signature(type(owner)).parameters.get(leaf) if owner else None
        default = parameter and parameter.default
        if isinstance(default, bool) and value.lower() in ("yes", "no", "on", "off"):
            return f'"{value}" would be passed as a word. Write true or false.'
        if isinstance(default, int | float) and value.replace(",", "").isdigit():
            return f'"{value}" would be passed as a word. Write a number such as 0.5, unquoted.'
    return None


def _parameters(estimator: Any) -> dict[str, Any]:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def _unknown(name: str, owner: str, known: list[str]) -> str:
    known = list(dict.fromkeys(known))
    hint = did_you_mean(name, known) or f" It has: {', '.join(known[:30]) or 'none'}."
    return f'{owner.rpartition(".")[2]} has no parameter "{name}".{hint}'


def _cannot_import(path: str, error: BaseException) -> str:
    module, _, name = path.replace(":", ".").rpartition(".")
    if not module:
        hint = did_you_mean(path, ALIASES) or f" The aliases are: {', '.join(ALIASES)}."
        return f'"{path}" is neither an alias nor an import path such as module.Class.{hint}'
    if isinstance(error, AttributeError) and error.name == name:
        return f'{module} has no "{name}".{did_you_mean(name, dir(error.obj))}'
    remedy = ""
    if isinstance(error, ModuleNotFoundError):
        remedy = " Install it, or put its file beside the config."
    return f"cannot import {path}: {type(error).__name__}: {error}.{remedy}"

"""Whether a model exists and accepts its parameters, without fitting it."""

import importlib
import inspect
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from sklearn.base import clone

from rlr.config.problems import Place, Problem
from rlr.core.fitting.estimators import (
    build,
    factory_of,
    instantiate,
    is_description,
    parameters,
    path_of,
)
from rlr.errors import did_you_mean
from rlr.learners.aliases import ALIASES
from rlr.learners.wrapper import Wrapper
from rlr.models.parameters import parameter_fault


def construct(model: Any, params: Mapping[str, Any], place: Place, problems: list[Problem]) -> Any:
    """Build a model from the parameters that pass, and list those that don't.

    Returns None if nothing can be built.
    """
    path = path_of(model)
    if isinstance(model, str) and path.startswith("__main__"):
        message = (
            "workers cannot import from a script or notebook. Move the class to a module beside "
            "the config, or pass the object to rlr.benchmark."
        )
        problems.append(Problem((*place, "model"), message))
        return None
    try:
        factory = factory_of(model)
        signature = inspect.signature(factory)
    except (Exception, SystemExit) as error:
        problems.append(Problem((*place, "model"), cannot_import(path, error)))
        return None

    is_object = not isinstance(model, str) and factory is not model
    if is_object and params and not hasattr(model, "set_params"):
        problems.append(
            Problem((*place, "model"), "it has no set_params. Pass its class, not an object.")
        )
        return None
    own = {}
    for name, value in params.items():
        here = (*place, "params", name)
        if "__" in name:
            continue
        if (
            name not in signature.parameters
            and not _takes_any(factory)
            and name not in parameters(model)
        ):
            problems.append(Problem(here, _unknown(name, path, list(signature.parameters))))
        elif faults := list(nested_problems(value, here)):
            problems += faults
        else:
            own[name] = value
    try:
        built = instantiate(model, own)
    except Exception as error:
        problems.append(Problem(place, f"cannot construct {path}: {error}"))
        return None

    for name, value in params.items():
        if name in own or "__" in name:
            unknown = (
                isinstance(built, factory) if inspect.isclass(factory) else "__" in name
            ) and unknown_parameter(built, name)
            if fault := unknown or impossible_value(built, name, value):
                problems.append(Problem((*place, "params", name), fault))
    return built


def nested_problems(value: Any, place: Place) -> Iterator[Problem]:
    """Check the objects that a parameter's value describes."""
    if is_description(value):
        problems: list[Problem] = []
        construct(value["model"], value.get("params", {}), place, problems)
        yield from problems
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from nested_problems(item, (*place, position))


def unknown_parameter(estimator: Any, name: str) -> str | None:
    owner = _engine(estimator)
    if ("__" not in name and _takes_any(owner)) or name in _own_names(estimator):
        return None
    known = [
        *_declared(owner),
        *(parameters(estimator) if owner is type(estimator) else ["random_state"]),
    ]
    return None if name in known else _unknown(name, owner.__name__, known)


def misspelt_parameter(estimator: Any, name: str) -> str | None:
    """Catch a name that a class would swallow: any unknown one, or else a near miss."""
    owner = _engine(estimator)
    known = [*_declared(owner), *_own_names(estimator)]
    if name in known or not _takes_any(owner):
        return None
    hint = did_you_mean(name, known, cutoff=0.85)
    if hint or getattr(estimator, "knows_every_name", False):
        return f'{owner.__name__} does not list "{name}", and may ignore it.{hint}'
    return None


def main_name(model: Any, name: str) -> str:
    """Return the one name under which an alias passes on a parameter that has several."""
    try:
        factory = factory_of(model)
    except (Exception, SystemExit):  # `construct` reports it.
        return name
    is_wrapper = inspect.isclass(factory) and issubclass(factory, Wrapper)
    return factory.synonyms.get(name, name) if is_wrapper else name


def _own_names(estimator: Any) -> list[str]:
    """Return the parameters that an alias takes beside those that its library's class lists."""
    if not isinstance(estimator, Wrapper):
        return []
    return [*estimator.synonyms, *getattr(estimator, "parameter_rules", ())]


def _engine(estimator: Any) -> Any:
    """Return the class that gets the parameters."""
    return estimator.engine if isinstance(estimator, Wrapper) else type(estimator)


def _takes_any(factory: Any) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(factory).parameters.values())


def _declared(owner: Any) -> list[str]:
    """Return a class's parameters, and those of the bases that it hands its **kwargs to."""
    names = []
    for base in owner.__mro__[:-1]:
        if "__init__" in vars(base):
            found = list(inspect.signature(base.__init__).parameters.values())[1:]
            names += [p.name for p in found if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
            if not _takes_any(base.__init__):
                break
    return names


def impossible_value(estimator: Any, name: str, value: Any) -> str | None:
    """Say why the estimator, or the one nested in it, would refuse or misread this value."""
    prefix, _, leaf = name.rpartition("__")
    owner = parameters(estimator).get(prefix) if prefix else estimator
    if isinstance(value, str) and value == "None":
        return 'YAML reads None as a word. Write null, or "none" if the word is meant.'
    if leaf in getattr(owner, "parameter_rules", ()):
        return parameter_fault(owner, leaf, build(value))
    if getattr(getattr(owner, "fit", None), "__module__", "").startswith("sklearn."):
        return _scikit_learns_refusal(owner, leaf, value)
    if isinstance(value, str):
        # Without declared constraints, the default's type is all there is to go by.
        parameter = inspect.signature(type(owner)).parameters.get(leaf) if owner else None
        default = parameter and parameter.default
        if isinstance(default, bool) and value.lower() in ("yes", "no", "on", "off"):
            return f'"{value}" would be passed as a word. Write true or false.'
        if isinstance(default, int | float) and value.replace(",", "").isdigit():
            return f'"{value}" would be passed as a word. Write a number such as 0.5, unquoted.'
    return None


def _scikit_learns_refusal(estimator: Any, name: str, value: Any) -> str | None:
    """Its `fit` checks the parameters before it looks at the data, so it is given none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            clone(estimator).set_params(**{name: build(value)}).fit(None, None)
    except Exception as error:
        if str(error).startswith(f"The '{name}' parameter"):
            words = re.findall(r"'([^']*)'", "".join(re.findall(r"\{.*?\}", str(error))))
            return f"{error}{did_you_mean(value, words) if isinstance(value, str) else ''}"
    return None


def _unknown(name: str, owner: str, known: list[str]) -> str:
    known = list(dict.fromkeys(known))
    hint = did_you_mean(name, known) or f" It has: {', '.join(known[:30]) or 'none'}."
    return f'{owner.rpartition(".")[2]} has no parameter "{name}".{hint}'


def cannot_import(path: str, error: BaseException) -> str:
    if isinstance(error, AttributeError) and hasattr(error.obj, "__path__"):
        # Resolving a path hides why a package's module could not be imported.
        try:
            importlib.import_module(inner := f"{error.obj.__name__}.{error.name}")  # type: ignore[attr-defined]
        except ImportError as cause:
            error = error if cause.name == inner else cause
    for name, alias in ALIASES.items():
        if (
            isinstance(error, ModuleNotFoundError)
            and error.name == alias.library
            and path.startswith("rlr.")
        ):
            return f'{name} is an extra. In the checkout, run: pip install ".[{name}]"'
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

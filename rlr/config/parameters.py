"""Whether a model exists and accepts its parameters, without fitting it."""

import contextlib
import importlib
import inspect
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from rlr.config.problems import Place, Problem
from rlr.core.fitting.estimators import build, instantiate, is_description, parameters, path_of
from rlr.core.learner import factory_of
from rlr.data.target_types import LOG_LINK_LOSSES
from rlr.learners.aliases import ALIASES
from rlr.learners.wrapper import Wrapper
from rlr.messages.errors import did_you_mean
from rlr.models.capabilities import capabilities_of
from rlr.models.parameters import parameter_fault, rules_of

# The code of the warning that a model takes a parameter whose name looks like a slip.
MISSPELT = "parameter_misspelt"
_NEAR_MISS = 0.85


def construct(model: Any, params: Mapping[str, Any], place: Place, problems: list[Problem]) -> Any:
    """Build a model from its valid parameters, and list the others. None if it cannot be built."""
    if (path := path_of(model)).startswith("__main__") and isinstance(model, str):
        message = (
            "workers cannot import from a script or notebook. Move the class to a module beside "
            "the config, or pass the object to rlr.benchmark."
        )
        problems.append(Problem((*place, "model"), message))
        return None
    try:
        declared = list(inspect.signature(factory := factory_of(model)).parameters)
    except (Exception, SystemExit) as error:
        problems.append(Problem((*place, "model"), cannot_import(path, error)))
        return None
    accepted = {}
    # A name with "__" is for a nested estimator, which exists only once this one is built.
    for name in (name for name in params if "__" not in name):
        here = (*place, "params", name)
        if not (name in declared or _takes_any(factory) or name in parameters(model)):
            problems.append(Problem(here, _unknown(name, path, declared)))
        elif faults := list(nested_problems(params[name], here)):
            problems += faults
        else:
            accepted[name] = params[name]
    try:
        built = instantiate(model, accepted)
    except Exception as error:
        problems.append(Problem(place, f"cannot construct {path}: {error}"))
        return None
    nested = [name for name in params if "__" in name]
    problems += name_problems(built, [*parameters(built), *nested], (*place, "params"))
    for name in (*accepted, *nested):
        if fault := impossible_value(built, name, params[name]):
            problems.append(Problem((*place, "params", name), fault))
    return built


def nested_problems(value: Any, place: Place) -> Iterator[Problem]:
    """Check the objects that a parameter's value describes."""
    if is_description(value):
        problems: list[Problem] = []
        construct(value["model"], value.get("params", {}), place, problems)
        yield from (problem for problem in problems if not problem.code)
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from nested_problems(item, (*place, position))


def name_problems(estimator: Any, names: Collection[str], place: Place) -> Iterator[Problem]:
    """Refuse unknown parameters. Where a class takes any name, go by how near a miss it is."""
    if not names:
        return
    is_alias = isinstance(estimator, Wrapper)
    owner = estimator.engine if is_alias else type(estimator)
    known, takes_any = _declared(owner), _takes_any(owner)
    if is_alias:
        known += [*estimator.synonyms, *estimator.parameter_rules, "random_state"]
        takes_any &= not estimator.knows_every_name
    else:
        known += (name for name in parameters(estimator) if "__" in name or not takes_any)
    for name in names:
        if is_alias and name in estimator.ignored:
            message = "this would have no effect, since rlr chooses the rows to stop on. Remove it."
            yield Problem((*place, name), message)
        elif name not in known:
            near = did_you_mean(name, known, cutoff=_NEAR_MISS)
            if "__" in name or not takes_any or (near and is_alias):
                yield Problem((*place, name), _unknown(name, owner.__name__, known))
            elif near:
                message = f'{owner.__name__} does not list "{name}", and may ignore it.{near}'
                yield Problem((*place, name), message, code=MISSPELT)


def main_name(model: Any, name: str) -> str:
    """Return the one name under which an alias passes on a parameter that has several."""
    with contextlib.suppress(Exception, SystemExit):  # `construct` reports a failed import.
        if issubclass(factory := factory_of(model), Wrapper):
            return factory.synonyms.get(name, name)
    return name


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
    # Only rlr's own models declare their losses.
    is_ours = leaf == "loss" and type(owner).__module__.startswith("rlr.")
    if is_ours and value in LOG_LINK_LOSSES and value not in (has := capabilities_of(owner).losses):
        return f"of the losses {', '.join(LOG_LINK_LOSSES)}, it has: {', '.join(has) or 'none'}."
    if leaf in rules_of(owner):
        return parameter_fault(owner, leaf, build(value))
    if isinstance(value, str) and owner is not None:
        # Without declared constraints, the default's type is all there is to go by.
        parameter = inspect.signature(type(owner)).parameters.get(leaf)
        default = parameter and parameter.default
        if isinstance(default, bool) and value.lower() in ("yes", "no", "on", "off"):
            return f'"{value}" would be passed as a word. Write true or false.'
        if isinstance(default, int | float) and value.replace(",", "").isdigit():
            return f'"{value}" would be passed as a word. Write a number such as 0.5, unquoted.'
    return None


def _unknown(name: str, owner: str, known: list[str]) -> str:
    known = list(dict.fromkeys(known))
    hint = did_you_mean(name, known) or f" It has: {', '.join(known[:30]) or 'none'}."
    return f'{owner.rpartition(".")[2]} has no parameter "{name}".{hint}'


def cannot_import(path: str, error: BaseException) -> str:
    if isinstance(error, AttributeError) and hasattr(error.obj, "__path__"):
        # `pkgutil.resolve_name` hides why a package's module could not be imported.
        try:
            importlib.import_module(inner := f"{error.obj.__name__}.{error.name}")  # type: ignore[attr-defined]
        except ImportError as cause:
            error = error if cause.name == inner else cause
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    for name, alias in ALIASES.items():
        if missing and missing == alias.library and path.startswith("rlr."):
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

"""Checking a config's learners without fitting them, and expanding their ranges."""

import importlib.util
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral, Real
from statistics import mode
from typing import Any

from sklearn.base import is_classifier, is_regressor

from rlr.config.parameters import (
    construct,
    impossible_value,
    main_name,
    name_problems,
    nested_problems,
)
from rlr.config.problems import Place, Problem, noted
from rlr.core.fitting.estimators import instantiate, is_description
from rlr.core.learner import Learner
from rlr.core.search import SCALES, SEARCHES
from rlr.core.spec import LOG_OF_ZERO, MAX_CANDIDATES, Range, Spec
from rlr.data.target_types import TARGET_TYPES
from rlr.messages.errors import InputError, did_you_mean

# By name, then by kind of dataset.
Learners = dict[str, dict[str, Learner]]

MAX_SAMPLED_GRID = 10**18
_ROLES = ("classifier", "regressor")


def read_models(
    spec: Spec, variants: dict[str, list[Learner]], problems: list[Problem]
) -> tuple[Learners, dict[Learner, list[Problem]]]:
    """Return the checked learners for every kind of dataset, and each one's own problems.

    `variants` are each model's learner, or its classifier and its regressor. If only one of those
    two is at fault, the data decide if that matters.
    """
    learners: Learners = {name: {} for name in variants}
    problems_of: dict[Learner, list[Problem]] = {}
    for name, entry in (spec.models or {}).items():
        for role, given in zip(_ROLES, variants[name], strict=False):
            own: list[Problem] = []
            learner, estimator = _check(given, ("models", name), entry.params, own)
            problems_of[learner] = own
            roles = [role] if len(variants[name]) == 2 else _roles(estimator)
            learners[name] |= {k: learner for k, t in TARGET_TYPES.items() if t.estimator in roles}
        found = [problems_of[learner] for learner in learners[name].values()]
        if all(any(not problem.code for problem in own) for own in found):
            problems += found[0]
    return learners, problems_of


def estimator_of(learner: Learner) -> Any:
    """Return a checked learner's estimator, unfitted and at its fixed parameters."""
    return instantiate(learner.model, {k: v for k, v in _fixed(learner).items() if "__" not in k})


def _fixed(learner: Learner) -> dict[str, Any]:
    """An estimator that another requires may be given in the grid alone. Take the first."""
    lists = {name: axis for name, axis in learner.grid.items() if isinstance(axis, list) and axis}
    return {k: axis[0] for k, axis in lists.items() if is_description(axis[0])} | {**learner.params}


def _check(
    learner: Learner, place: Place, typed: Any, problems: list[Problem]
) -> tuple[Learner, Any]:
    """Return it with its ranges expanded, and its estimator if that can be built."""
    if (estimator := construct(learner.model, _fixed(learner), place, problems)) is None:
        return replace(learner, grid={}), None
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        message = "is not a classifier or regressor: it needs the methods fit and predict."
        problems.append(Problem((*place, "model"), f"{type(estimator).__name__} {message}"))
    is_object = isinstance(learner.model, type(estimator))
    if is_object and (learner.grid or learner.space) and not hasattr(estimator, "set_params"):
        message = "it has no set_params. Pass its class, not an object."
        problems.append(Problem((*place, "model"), message))
    grid = {}
    for key, axes in (("grid", learner.grid), ("space", learner.space)):
        problems += name_problems(estimator, axes, (*place, key))
        for name, axis in axes.items():
            with noted(problems, *(here := (*place, key, name))):
                if key == "grid":
                    grid[name] = _grid_values(estimator, name, axis)
                values = grid[name] if key == "grid" else _space_values(axis)
                problems += _value_problems(estimator, name, values, here, isinstance(axis, list))
    learner = replace(learner, grid=grid)
    # Only the parameters that the user typed can clash with a grid, not an alias's defaults.
    problems += _repeated_parameters(learner, place, typed)
    problems += [Problem((*place, key), fault) for key, fault in _search_faults(learner)]
    problems += _preprocessing_problems(learner.preprocess, (*place, "preprocess"))
    return learner, estimator


def _roles(estimator: Any) -> Sequence[str]:
    try:
        classifies, regresses = is_classifier(estimator), is_regressor(estimator)
    except AttributeError:  # It has no tags.
        classifies = regresses = False
    has_scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    if regresses:
        return ["regressor"]
    return ["classifier"] if classifies or has_scores else _ROLES


def _repeated_parameters(learner: Learner, place: Place, fixed: Any) -> Iterator[Problem]:
    taken: dict[str, tuple[str, str]] = {}
    for key, names in (("params", fixed), ("grid", learner.grid), ("space", learner.space)):
        for name in names:
            first_key, first = taken.setdefault(main_name(learner.model, name), (key, name))
            if first != name:
                message = f'this is another name for "{first}" under {first_key}. Remove one.'
                yield Problem((*place, key, name), message)
            elif first_key == "params" != key:
                yield Problem((*place, key, name), "this is also fixed under params. Remove one.")


def _search_faults(learner: Learner) -> Iterator[tuple[str, str]]:
    """Yield a key, and why it does not suit the entry's other keys."""
    known = [name for name in SEARCHES if name != "grid"]
    if not learner.space:
        if learner.trials or learner.search not in (None, "grid"):
            example = "Add one, as in {alpha: {log: [1e-4, 1]}}."
            remedy = 'With a grid, set "sample".' if learner.grid else example
            yield "trials" if learner.trials else "search", f'this needs a "space". {remedy}'
    elif learner.grid:
        yield "space", 'give a "grid" or a "space", not both. A space takes lists too.'
    elif learner.sample:
        yield "sample", 'this is for a grid. With a space, set "trials".'
    elif learner.search not in known:
        yield "search", f"must be one of: {', '.join(known)}.{did_you_mean(learner.search, known)}"
    elif learner.search == "tpe" and not importlib.util.find_spec("optuna"):
        yield "search", 'tpe is an extra. In the checkout, run: pip install ".[tpe]"'
    elif learner.search == "tpe" and any(hasattr(axis, "rvs") for axis in learner.space.values()):
        yield "space", "tpe takes no distributions. Give bounds, as in {log: [0.01, 1]}."
    if (size := learner.grid_size) > (MAX_SAMPLED_GRID if learner.sample else MAX_CANDIDATES):
        remedy = "" if learner.sample else ', or add "sample: 100" to try 100 points at random'
        limit = f"At most {MAX_CANDIDATES:,} can be tried, sampled from at most 10^18"
        yield "grid", f"the grid has {size:,} points. {limit}. Shorten its lists{remedy}."


def _preprocessing_problems(preprocess: Any, place: Place) -> list[Problem]:
    problems: list[Problem] = []
    if isinstance(preprocess, str) and preprocess in ("default", "none"):
        return problems
    if is_description(preprocess):
        preprocess = construct(preprocess["model"], preprocess["params"], place, problems)
    if not problems and not (
        hasattr(preprocess, "fit_transform") and hasattr(preprocess, "transform")
    ):
        message = (
            "must be default, none, or a transformer, written {model: …, params: …}. "
            "A sampler goes in the model's pipeline."
        )
        problems.append(Problem(place, message))
    return problems


def _grid_values(estimator: Any, name: str, axis: Any) -> list[Any]:
    if isinstance(axis, dict) and not is_description(axis):
        values = Range.model_validate(axis).values()
        # A range that is given in integers yields integers, rounded if only those are allowed.
        if all(isinstance(axis.get(key, 0), int) for key in ("start", "stop", "step")):
            rounded = list(dict.fromkeys(map(round, values)))
            if rounded == values or impossible_value(estimator, name, values[-1]):
                return rounded
        return values
    values = axis if isinstance(axis, list) else [axis]
    if axis is None or not values:
        raise InputError("has no values. Give a list such as [0.1, 1, 10].")
    if len(set(shown := list(map(repr, values)))) < len(values):
        raise InputError(f"{mode(shown)} is listed twice. Remove one.")
    return values


def _space_values(axis: Any) -> list[Any]:
    """Return a list's choices, or the ends of a range. A distribution's values are not known."""
    if hasattr(axis, "rvs") or (isinstance(axis, list) and axis):
        return axis if isinstance(axis, list) else []
    if not (isinstance(axis, dict) and len(axis) == 1 and set(axis) <= set(SCALES)):
        hint = did_you_mean(next(iter(axis), ""), SCALES) if isinstance(axis, dict) else ""
        raise InputError(
            f"give a list, or one of {', '.join(SCALES)}, as in {{log: [0.01, 1]}}.{hint}"
        )
    [(scale, bounds)] = axis.items()
    kind, noun = (Integral, "whole numbers") if scale.endswith("int") else (Real, "numbers")
    if not (isinstance(bounds, list | tuple) and len(bounds) == 2) or not all(
        isinstance(x, kind) and not isinstance(x, bool) and math.isfinite(x) for x in bounds
    ):
        raise InputError(f"{scale} needs two {noun}: the lowest and the highest.")
    low, high = bounds
    if low >= high:
        raise InputError("the range is empty. Put the lower number first.")
    if scale.startswith("log") and low <= 0:
        raise InputError(LOG_OF_ZERO)
    # Draws from a range of floats never hit its ends.
    return [low, high] if kind is Integral else [low + (high - low) * t for t in (1e-6, 1 - 1e-6)]


def _value_problems(
    estimator: Any, name: str, values: list[Any], place: Place, is_listed: bool
) -> Iterator[Problem]:
    """Blame each listed value by its position. Of a range, the ends stand for the rest."""
    for at, value in enumerate(values if is_listed else [*values[:1], *values[-1:]]):
        here = (*place, at) if is_listed else place
        if faults := list(nested_problems(value, here)):
            yield from faults
        elif fault := impossible_value(estimator, name, value):
            yield Problem(here, fault)

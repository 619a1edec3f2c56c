"""Checking a config's learners without fitting them, and expanding their ranges."""

import importlib.util
import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from pydantic import ValidationError
from sklearn.base import is_classifier, is_regressor

from rlr.config.parameters import (
    construct,
    impossible_value,
    main_name,
    misspelt_parameter,
    nested_problems,
    unknown_parameter,
)
from rlr.config.problems import Place, Problem, explain
from rlr.core.fitting.estimators import is_description, parameters, plain
from rlr.core.learner import Learner
from rlr.core.search import SCALES, SEARCHES, grid_size
from rlr.core.spec import LOG_OF_ZERO, MAX_CANDIDATES, Range
from rlr.messages.errors import did_you_mean

MAX_SAMPLED_GRID = 10**18
# The code of the warning that a model takes a parameter whose name looks like a slip.
MISSPELT = "parameter_misspelt"
# Of a longer range, only the ends and this many values between them are checked.
_MOST_CHECKED = 20


@dataclass(frozen=True, eq=False)
class CheckedLearner:
    """A checked learner: an entry's classifier, its regressor, or a model that may be either."""

    learner: Learner
    # Of "classifier" and "regressor", those that it can be.
    roles: set[str]
    problems: list[Problem]
    warnings: list[Problem]
    # Unfitted, at the fixed parameters. None if it cannot be built.
    estimator: Any


def check_entry(name: str, entry: Any, learners: list[Learner]) -> list[CheckedLearner]:
    """Check an entry's learner or, if it has a classifier and a regressor, both in that order."""
    # Only the parameters that the user fixed can clash with a grid, not an alias's defaults.
    params = entry.get("params") if isinstance(entry, dict) else None
    fixed = params if isinstance(params, dict) else {}
    variants = [_check(learner, ("models", name), fixed) for learner in learners]
    if len(variants) == 2:
        return [
            replace(variants[0], roles={"classifier"}),
            replace(variants[1], roles={"regressor"}),
        ]
    return variants


def _check(learner: Learner, place: Place, fixed: Any) -> CheckedLearner:
    problems: list[Problem] = []
    # A required parameter may be given in the grid alone.
    firsts = {
        k: v[0]
        for k, v in learner.grid.items()
        if isinstance(v, list) and v and is_description(v[0])
    }
    is_tuned = bool(learner.grid or learner.space)
    estimator = construct(learner.model, firsts | dict(learner.params), place, problems, is_tuned)
    if estimator is not None and not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        message = (
            f"{type(estimator).__name__} is not a classifier or regressor: "
            "it needs the methods fit and predict."
        )
        problems.append(Problem((*place, "model"), message))
    grid = {
        name: _axis(estimator, name, axis, (*place, "grid", name), problems)
        for name, axis in learner.grid.items()
    }
    for name, axis in learner.space.items():
        problems += _space_problems(estimator, name, axis, (*place, "space", name))
    learner = replace(learner, grid=grid)
    problems += _repeated_parameters(learner, place, fixed)
    problems += [Problem((*place, key), fault) for key, fault in _search_faults(learner)]
    if learner.threshold is not None and (fault := threshold_fault(learner.threshold)):
        problems.append(Problem((*place, "threshold"), fault))
    problems += _preprocessing_problems(learner.preprocess, (*place, "preprocess"))

    named = {"params": parameters(estimator), "grid": grid, "space": learner.space}
    warnings = [
        Problem((*place, key, name), doubt, code=MISSPELT)
        for key in named
        for name in named[key]
        if estimator is not None and (doubt := misspelt_parameter(estimator, name))
    ]
    return CheckedLearner(learner, _roles(estimator), problems, warnings, estimator)


def _roles(estimator: Any) -> set[str]:
    try:
        classifies, regresses = is_classifier(estimator), is_regressor(estimator)
    except AttributeError:  # It has no tags.
        classifies = regresses = False
    has_scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    if regresses:
        return {"regressor"}
    return {"classifier"} if classifies or has_scores else {"classifier", "regressor"}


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
    if (size := grid_size(learner.grid)) > (MAX_SAMPLED_GRID if learner.sample else MAX_CANDIDATES):
        remedy = "" if learner.sample else ', or add "sample: 100" to try 100 points at random'
        limit = f"At most {MAX_CANDIDATES:,} can be tried, sampled from at most 10^18"
        yield "grid", f"the grid has {size:,} points. {limit}. Shorten its lists{remedy}."


def threshold_fault(threshold: dict[str, Any]) -> str | None:
    """A metric's name is checked once the study's metrics are known."""
    rules = {"probability": 1, "sensitivity": 1, "cost": np.inf, "metric": None}
    goal: Any
    rule, goal = next(iter(threshold.items()), ("", None))
    if len(threshold) != 1 or rule not in rules:
        return (
            f"give a probability, a metric's name, {{cost: 5}} or "
            f"{{sensitivity: 0.9}}.{did_you_mean(rule, rules)}"
        )
    if (most := rules[rule]) is None:
        return None if isinstance(goal, str) else "name a metric, such as f1."
    is_number = isinstance(goal, int | float) and not isinstance(goal, bool)
    if not (is_number and 0 < goal <= most and goal != np.inf):
        return f"the {rule} must be a number above 0{' and at most 1, such as 0.9' * (most == 1)}."
    return None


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


def _space_fault(axis: Any) -> str | None:
    """Say what is wrong with one parameter of a space."""
    if hasattr(axis, "rvs") or (isinstance(axis, list) and axis):
        return None
    if not (isinstance(axis, dict) and len(axis) == 1 and set(axis) <= set(SCALES)):
        hint = did_you_mean(next(iter(axis), ""), SCALES) if isinstance(axis, dict) else ""
        scales = ", ".join(SCALES)
        return f"give a list to choose from, or one of {scales}, as in {{log: [0.01, 1]}}.{hint}"
    [(scale, bounds)] = axis.items()
    kind, noun = (Integral, "whole numbers") if scale.endswith("int") else (Real, "numbers")
    if not (isinstance(bounds, list | tuple) and len(bounds) == 2) or not all(
        isinstance(x, kind) and not isinstance(x, bool) and math.isfinite(x) for x in bounds
    ):
        return f"{scale} needs two {noun}: the lowest and the highest."
    if bounds[0] >= bounds[1]:
        return "the range is empty. Put the lower number first."
    if scale.startswith("log") and bounds[0] <= 0:
        return LOG_OF_ZERO
    return None


def _space_problems(estimator: Any, name: str, axis: Any, place: Place) -> Iterator[Problem]:
    if fault := _space_fault(axis) or unknown_parameter(estimator, name):
        yield Problem(place, fault)
    elif isinstance(axis, list):
        yield from _value_problems(estimator, name, axis, place, by_position=True)
    elif isinstance(axis, dict):
        [(scale, (low, high))] = axis.items()
        if not scale.endswith("int"):  # Draws from a range of floats never hit its ends.
            low, high = [low + (high - low) * t for t in (1e-6, 1 - 1e-6)]
        yield from _value_problems(estimator, name, [low, high], place, by_position=False)


def _axis(estimator: Any, name: str, axis: Any, place: Place, problems: list[Problem]) -> list[Any]:
    """Return one parameter's values in a grid, and add their problems."""
    if unknown := unknown_parameter(estimator, name):
        problems.append(Problem(place, unknown))
    if isinstance(axis, dict) and not is_description(axis):
        try:
            values = _range_values(estimator, name, axis)
        except ValidationError as error:
            problems += explain(error, place)
            return []
    else:
        values = axis if isinstance(axis, list) else [axis]

    if axis is None or not values:
        problems.append(Problem(place, "has no values. Give a list such as [0.1, 1, 10]."))
    elif len(set(map(repr, values))) < len(values):
        repeated = Counter(json.dumps(plain(value)) for value in values).most_common(1)[0][0]
        problems.append(Problem(place, f"{repeated} is listed twice. Remove one."))
    if values and not unknown:
        is_listed, stride = isinstance(axis, list), 1 + len(values) // _MOST_CHECKED
        checked = values if is_listed else [*values[::stride], values[-1]]
        problems += _value_problems(estimator, name, checked, place, by_position=is_listed)
    return values


def _value_problems(
    estimator: Any, name: str, values: list[Any], place: Place, by_position: bool
) -> Iterator[Problem]:
    """Blame each listed value by its position, or else a whole range for its first bad value."""
    for position, value in enumerate(values if estimator is not None else ()):
        faults = list(nested_problems(value, (*place, position)))
        if not faults and (fault := impossible_value(estimator, name, value)):
            faults = [Problem((*place, position) if by_position else place, fault)]
        yield from faults
        if faults and not by_position:
            return


def _range_values(estimator: Any, name: str, axis: dict[str, Any]) -> list[Any]:
    """Expand a range. One given in integers yields integers, rounded if only those are allowed."""
    values = Range.model_validate(axis).values()
    if not all(isinstance(axis.get(key, 0), int) for key in ("start", "stop", "step")):
        return values
    rounded = list(dict.fromkeys(map(round, values)))
    only_integers = impossible_value(estimator, name, values[-1])
    return rounded if rounded == values or only_integers else values

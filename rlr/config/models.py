"""One entry of a config's ``models`` to learners, checked and with its ranges expanded."""

import importlib.util
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import ValidationError
from sklearn.base import is_classifier, is_regressor

from rlr.config.axes import MAX_CANDIDATES, MAX_SAMPLED_GRID, Range, space_fault
from rlr.config.parameters import (
    construct,
    impossible_value,
    main_name,
    misspelt_parameter,
    nested_problems,
    unknown_parameter,
)
from rlr.config.problems import Place, Problem
from rlr.config.schema import ModelSpec, explain
from rlr.core.fitting.estimators import is_description, parameters, path_of, plain
from rlr.core.learner import BuiltInLearner, Learner
from rlr.core.search import SEARCHES, grid_size
from rlr.errors import did_you_mean
from rlr.learners.aliases import ALIASES, usual_preprocessing

DEFAULT_TRIALS = 25
# Of a longer range, only the ends and this many values between them are checked.
_MOST_CHECKED = 20


@dataclass(frozen=True, eq=False)
class Variant:
    """An entry as it would be fitted on classes, on numbers, or on either."""

    learner: Learner
    # Of "classifier" and "regressor", those that it can be.
    roles: set[str]
    problems: list[Problem]
    warnings: list[Problem]
    # Unfitted, at the fixed parameters. None if it cannot be built.
    estimator: Any


def unchecked_learners(entry: Any) -> list[Learner]:
    """Return the entry's learner or, if it has a classifier and a regressor, its two.

    Faults of shape are the schema's to report, and are passed over here so that the rest can be
    reported with them.
    """
    entry = {"model": entry} if isinstance(entry, str) else entry
    if not isinstance(entry, dict):
        return []
    given: dict[str, Any] = {}
    for key in set(entry) & set(ModelSpec.model_fields):
        try:
            given[key] = getattr(ModelSpec.model_validate({"model": "", key: entry[key]}), key)
        except ValidationError:
            continue
    if "model" not in given:
        return []
    model = given["model"].strip() if isinstance(given["model"], str) else given["model"]
    alias = ALIASES.get(model.lower()) if isinstance(model, str) else None
    params, grid, space = (given.get(key, {}) for key in ("params", "grid", "space"))
    if alias and not (space or grid) and (given.get("trials") or given.get("search")):
        fixed = {main_name(alias.classifier, name) for name in params}
        space = {name: axis for name, axis in alias.space.items() if name not in fixed}
    preprocess = given.get("preprocess")
    preprocess = preprocess.strip().lower() if isinstance(preprocess, str) else preprocess
    learners = []
    own = (alias.classifier, alias.regressor) if alias else (model, None)
    regressor = given.pop("regressor", None)
    for path in [
        one for one in (own[0], own[1] if regressor is None else regressor) if one is not None
    ]:
        fixed_c = [] if parameters(path).get("c", "auto") == "auto" else ["c"]
        usual = (alias and alias.preprocess) or usual_preprocessing(
            path_of(path), [*params, *grid, *space, *fixed_c]
        )
        # Ours is the default, unless the model would otherwise take the table as it is.
        is_usual = preprocess is None or (preprocess == "default" and usual != "none")
        own_params = alias.params | params if alias else params
        if alias and is_usual and is_description(usual) and "max_categories" in params:
            # Where an alias has its categories encoded, the limit is the encoder's.
            usual = usual | {
                "params": usual["params"] | {"max_categories": own_params.pop("max_categories")}
            }
        settings: dict[str, Any] = given | {
            "model": path,
            "params": _resolved(own_params, each=True),
            "grid": _resolved({name: _as_list(axis) for name, axis in grid.items()}, each=True),
            "space": _resolved({name: _as_list(axis) for name, axis in space.items()}, each=True),
            "preprocess": _resolved(usual if is_usual else preprocess),
        }
        if (threshold := given.get("threshold")) is not None and not isinstance(threshold, dict):
            is_name = isinstance(threshold, str)
            settings["threshold"] = (
                {"metric": threshold.lower()} if is_name else {"probability": threshold}
            )
        if space:
            settings |= {
                "search": given.get("search") or "random",
                "trials": given.get("trials") or DEFAULT_TRIALS,
            }
        learners.append((BuiltInLearner if alias and path in own else Learner)(**settings))
    return learners


def check_learner(learner: Learner, place: Place, fixed: Any) -> Variant:
    """`fixed` holds the parameters that the user set, which an alias's defaults are not."""
    problems: list[Problem] = []
    # A required parameter may be given in the grid alone.
    firsts = {
        k: v[0]
        for k, v in learner.grid.items()
        if isinstance(v, list) and v and is_description(v[0])
    }
    estimator = construct(learner.model, firsts | dict(learner.params), place, problems)
    if estimator is not None and not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        message = (
            f"{type(estimator).__name__} is not a classifier or regressor: "
            "it needs the methods fit and predict."
        )
        problems.append(Problem((*place, "model"), message))
    if estimator is not None and (learner.grid or learner.space):
        problems += _cannot_be_set(learner, place)
    grid = {
        name: _axis(estimator, name, axis, (*place, "grid", name), problems)
        for name, axis in learner.grid.items()
    }
    for name, axis in learner.space.items():
        problems += _space_problems(estimator, name, axis, (*place, "space", name))
    learner = replace(learner, grid=grid)
    problems += _search_problems(learner, place, fixed)
    if learner.threshold is not None and (fault := _threshold_fault(learner.threshold)):
        problems.append(Problem((*place, "threshold"), fault))
    problems += _preprocessing_problems(learner.preprocess, (*place, "preprocess"))

    warnings = [
        Problem((*place, key, name), doubt)
        for key, names in (
            ("params", parameters(estimator)),
            ("grid", grid),
            ("space", learner.space),
        )
        for name in names
        if estimator is not None and (doubt := misspelt_parameter(estimator, name))
    ]
    return Variant(learner, _roles(estimator), problems, warnings, estimator)


def _roles(estimator: Any) -> set[str]:
    try:
        classifies, regresses = is_classifier(estimator), is_regressor(estimator)
    except AttributeError:  # It has no tags.
        classifies = regresses = False
    has_scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    if regresses:
        return {"regressor"}
    return {"classifier"} if classifies or has_scores else {"classifier", "regressor"}


def _as_list(axis: Any) -> Any:
    return (
        axis.tolist()
        if isinstance(axis, np.ndarray)
        else list(axis)
        if isinstance(axis, tuple | range)
        else axis
    )


def _resolved(value: Any, each: bool = False) -> Any:
    """Replace the aliases in a value, or in `each` of a mapping's, at any depth."""
    if each:
        return {name: _resolved(item) for name, item in value.items()}
    if is_description(value):
        path, params = value["model"].strip(), _resolved(value.get("params", {}), each=True)
        if alias := ALIASES.get(path.lower()):
            path, params = alias.classifier or alias.regressor, alias.params | params
        return {"model": path, "params": params}
    return [_resolved(item) for item in value] if isinstance(value, list) else value


def _cannot_be_set(learner: Learner, place: Place) -> Iterator[Problem]:
    model = learner.model
    if not (isinstance(model, str) or callable(model) or hasattr(model, "set_params")):
        yield Problem((*place, "model"), "it has no set_params. Pass its class, not an object.")


def _search_problems(learner: Learner, place: Place, fixed: Any) -> Iterator[Problem]:
    taken: dict[str, tuple[str, str]] = {}
    for key, names in (("params", fixed), ("grid", learner.grid), ("space", learner.space)):
        for name in names:
            first_key, first = taken.setdefault(main_name(learner.model, name), (key, name))
            if first != name:
                message = f'this is another name for "{first}" under {first_key}. Remove one.'
                yield Problem((*place, key, name), message)
            elif first_key == "params" != key:
                yield Problem((*place, key, name), "this is also fixed under params. Remove one.")
    if learner.grid and learner.space:
        yield Problem(
            (*place, "space"), 'give a "grid" or a "space", not both. A space takes lists too.'
        )
    elif learner.space and learner.sample:
        yield Problem((*place, "sample"), 'this is for a grid. With a space, set "trials".')
    elif not learner.space and (learner.trials or learner.search not in (None, "grid")):
        remedy = (
            'With a grid, set "sample".'
            if learner.grid
            else "Add one, as in {alpha: {log: [1e-4, 1]}}."
        )
        yield Problem(
            (*place, "trials" if learner.trials else "search"), f'this needs a "space". {remedy}'
        )
    elif learner.space and (learner.search not in SEARCHES or learner.search == "grid"):
        known = [name for name in SEARCHES if name != "grid"]
        yield Problem(
            (*place, "search"),
            f"must be one of: {', '.join(known)}.{did_you_mean(learner.search, known)}",
        )
    elif learner.search == "tpe" and not importlib.util.find_spec("optuna"):
        yield Problem(
            (*place, "search"), 'tpe is an extra. In the checkout, run: pip install ".[tpe]"'
        )
    elif learner.search == "tpe" and any(hasattr(axis, "rvs") for axis in learner.space.values()):
        yield Problem(
            (*place, "space"), "tpe takes no distributions. Give bounds, as in {log: [0.01, 1]}."
        )
    if (size := grid_size(learner.grid)) > (MAX_SAMPLED_GRID if learner.sample else MAX_CANDIDATES):
        remedy = "" if learner.sample else ', or add "sample: 100" to try 100 points at random'
        message = (
            f"the grid has {size:,} points. At most {MAX_CANDIDATES:,} can be tried, "
            f"sampled from at most 10^18. Shorten its lists{remedy}."
        )
        yield Problem((*place, "grid"), message)


def _threshold_fault(threshold: dict[str, Any]) -> str | None:
    """A metric's name is checked once the study's metrics are known."""
    rules = {"probability": 1, "sensitivity": 1, "cost": np.inf, "metric": None}
    rule, goal = next(iter(threshold.items()), ("", None))
    if len(threshold) != 1 or rule not in rules:
        return (
            f"give a probability, a metric's name, {{cost: 5}} or "
            f"{{sensitivity: 0.9}}.{did_you_mean(rule, rules)}"
        )
    if (most := rules[rule]) is None:
        return None if isinstance(goal, str) else "name a metric, such as f1."
    if (
        isinstance(goal, bool)
        or not isinstance(goal, int | float)
        or not 0 < goal <= most
        or goal == np.inf
    ):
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


def _space_problems(estimator: Any, name: str, axis: Any, place: Place) -> Iterator[Problem]:
    if fault := space_fault(axis) or (estimator is not None and unknown_parameter(estimator, name)):
        yield Problem(place, fault)
    elif estimator is not None and isinstance(axis, list):
        yield from _value_problems(estimator, name, axis, place, by_position=True)
    elif estimator is not None and isinstance(axis, dict):
        [(scale, (low, high))] = axis.items()
        # Draws from a range of floats never hit its ends.
        inside = (
            [low, high]
            if scale.endswith("int")
            else [low + (high - low) * t for t in (1e-6, 1 - 1e-6)]
        )
        yield from _value_problems(estimator, name, inside, place, by_position=False)


def _axis(estimator: Any, name: str, axis: Any, place: Place, problems: list[Problem]) -> list[Any]:
    unknown = estimator is not None and unknown_parameter(estimator, name)
    if unknown:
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
    if estimator is not None and not unknown and values:
        is_typed = isinstance(axis, list)
        checked = values if is_typed else [*values[:: 1 + len(values) // _MOST_CHECKED], values[-1]]
        problems += _value_problems(estimator, name, checked, place, by_position=is_typed)
    return values


def _value_problems(
    estimator: Any, name: str, values: list[Any], place: Place, by_position: bool
) -> Iterator[Problem]:
    for position, value in enumerate(values):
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
    only_integers = estimator is not None and impossible_value(estimator, name, values[-1])
    return rounded if rounded == values or only_integers else values

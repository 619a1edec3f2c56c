"""An entry of a config's ``models`` to learners, with its aliases and shorthands spelt out.

None of the user's code is imported here, since the learners tell which modules that will be.
"""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import ValidationError

from rlr.config.parameters import main_name
from rlr.core.fitting.estimators import is_description, parameters, path_of
from rlr.core.learner import BuiltInLearner, Learner
from rlr.core.spec import ModelSpec
from rlr.data.spec import lower
from rlr.learners.aliases import ALIASES, usual_preprocessing

DEFAULT_TRIALS = 25


def unchecked_learners(entry: Any) -> list[Learner]:
    """Return the entry's learner or, if it has a classifier and a regressor, both."""
    given = _valid_keys({"model": entry} if isinstance(entry, str) else entry)
    if "model" not in given:
        return []
    model = given["model"].strip() if isinstance(given["model"], str) else given["model"]
    alias = ALIASES.get(model.lower()) if isinstance(model, str) else None
    params, grid, space = (given.get(key, {}) for key in ("params", "grid", "space"))
    for name, own in alias.synonyms.items() if alias else ():
        if name in params and own not in params:
            params = {own if key == name else key: value for key, value in params.items()}
    if alias and not (space or grid) and (given.get("trials") or given.get("search")):
        fixed = {main_name(alias.classifier, name) for name in params}
        space = {name: axis for name, axis in alias.space.items() if name not in fixed}
    given |= {"grid": _axes(grid), "space": _axes(space)}
    if space:
        given["search"] = given.get("search") or "random"
        given["trials"] = given.get("trials") or DEFAULT_TRIALS
    given["threshold"] = threshold_rule(given.get("threshold"))

    preprocess, regressor = lower(given.get("preprocess")), given.pop("regressor", None)
    paths = (alias.classifier, alias.regressor) if alias else (model, None)
    learners = []
    for path in (paths[0], paths[1] if regressor is None else regressor):
        if path is None:
            continue
        on_object: dict[str, Any] = {}
        if is_description(path):  # An estimator object, as a run folder stores it.
            path, on_object = _resolved(path).values()
        fixed_c = [] if (on_object or parameters(path)).get("c", "auto") == "auto" else ["c"]
        named = [*params, *grid, *space, *fixed_c]
        usual = (alias and alias.preprocess) or usual_preprocessing(path_of(path), named)
        # "default" means the model's usual encoding, unless it usually gets none.
        is_usual = preprocess is None or (preprocess == "default" and usual != "none")
        all_params = (alias.params if alias else {}) | params
        all_params = {k: v for k, v in on_object.items() if k not in {*grid, *space}} | all_params
        if alias and is_usual and is_description(usual) and "max_categories" in params:
            # This parameter is for the alias's encoder, not for its estimator.
            limit = {"max_categories": all_params.pop("max_categories")}
            usual = usual | {"params": usual["params"] | limit}
        given |= {"model": path, "params": _resolved_values(all_params)}
        given["preprocess"] = _resolved(usual if is_usual else preprocess)
        learners.append((BuiltInLearner if alias and path in paths else Learner)(**given))
    return learners


def threshold_rule(threshold: Any) -> dict[str, Any] | None:
    if isinstance(threshold, dict | None):
        return threshold
    return (
        {"metric": threshold.lower()} if isinstance(threshold, str) else {"probability": threshold}
    )


def _valid_keys(entry: Any) -> dict[str, Any]:
    """Leave out what the schema will refuse, so that the other keys' faults are reported too."""
    valid = {}
    for key in entry.keys() & ModelSpec.model_fields if isinstance(entry, dict) else ():
        with contextlib.suppress(ValidationError):
            valid[key] = getattr(ModelSpec.model_validate({"model": "", key: entry[key]}), key)
    return valid


def _axes(axes: Mapping[str, Any]) -> dict[str, Any]:
    lists = {name: list(axis) for name, axis in axes.items() if isinstance(axis, tuple | range)}
    lists |= {name: axis.tolist() for name, axis in axes.items() if isinstance(axis, np.ndarray)}
    return _resolved_values({**axes, **lists})


def _resolved_values(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _resolved(value) for name, value in values.items()}


def _resolved(value: Any) -> Any:
    """Replace the aliases in a value by import paths, at any depth."""
    if is_description(value):
        path, params = value["model"].strip(), _resolved_values(value.get("params", {}))
        if alias := ALIASES.get(path.lower()):
            path, params = alias.classifier or alias.regressor, alias.params | params
        return {"model": path, "params": params}
    return [_resolved(item) for item in value] if isinstance(value, list) else value

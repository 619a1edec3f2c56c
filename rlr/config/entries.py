"""A spec's models as learners, with aliases and shorthands spelt out, and its other code.

None of the user's code is imported here, since this tells which modules that will be.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rlr.config.parameters import main_name
from rlr.core.fitting.estimators import is_description, parameters, path_of
from rlr.core.learner import BuiltInLearner, Learner
from rlr.core.spec import ModelSpec, Spec, threshold_rule
from rlr.data.dataset import Dataset
from rlr.data.spec import lower
from rlr.learners.aliases import ALIASES, usual_preprocessing
from rlr.results.evidence import SPLITTER, subject

DEFAULT_TRIALS = 25


def unchecked_learners(entry: ModelSpec) -> list[Learner]:
    """Return the entry's learner or, if it has a classifier and a regressor, both."""
    model = entry.model.strip() if isinstance(entry.model, str) else entry.model
    alias = ALIASES.get(model.lower()) if isinstance(model, str) else None
    params, grid, space = entry.params, entry.grid, entry.space
    for name, own in alias.synonyms.items() if alias else ():
        if name in params and own not in params:
            params = {own if key == name else key: value for key, value in params.items()}
    if alias and not (space or grid) and (entry.trials or entry.search):
        fixed = {main_name(alias.classifier, name) for name in params}
        space = {name: axis for name, axis in alias.space.items() if name not in fixed}
    given: dict[str, Any] = dict(entry, grid=_axes(grid), space=_axes(space), regressor=None)
    if space:
        given |= {"search": entry.search or "random", "trials": entry.trials or DEFAULT_TRIALS}
    given["threshold"] = threshold_rule(entry.threshold)

    preprocess = lower(entry.preprocess)
    paths = (alias.classifier, alias.regressor) if alias else (model, None)
    learners = []
    for path in (paths[0], paths[1] if entry.regressor is None else entry.regressor):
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


def other_code(spec: Spec) -> Iterator[tuple[str, Any]]:
    """Yield the metrics, dataset functions and splitters that may be code, by their `subject`.

    Each is an object, or is described as {model: import path}.
    """

    def described(value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value

    for metric in (entry for entry in spec.metrics or () if isinstance(entry, dict)):
        # A `call` with no dot is a built-in metric, renamed.
        if not isinstance(call := metric.get("call"), str) or {*".:"} & {*call}:
            yield subject("metric", str(metric.get("name"))), described(call)
    for entry in spec.datasets:
        if not isinstance(entry.call, Dataset | None):
            yield subject("dataset", entry.name or path_of(entry.call)), described(entry.call)
    splitters = map(described, (spec.cv.outer, spec.cv.inner))
    yield SPLITTER, [s for s in splitters if is_description(s) or hasattr(s, "get_n_splits")]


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

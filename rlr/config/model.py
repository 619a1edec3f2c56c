"""One entry of a config's ``models``, checked and with its grid expanded."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rlr.config import grid as grids
from rlr.config.estimators import import_paths, is_description, resolve
from rlr.config.parameters import (
    construct,
    impossible_value,
    nested_problems,
    not_a_classifier,
    unknown_parameter,
)
from rlr.config.problems import Place, Problem
from rlr.config.schema import explain
from rlr.config.user_code import UserCode, collect


@dataclass(frozen=True)
class Model:
    name: str
    # As the config names it: an alias or an import path.
    kind: str
    # {model: import path, params: fixed parameters}
    description: dict[str, Any]
    axes: dict[str, list[Any]]
    candidates: tuple[dict[str, Any], ...]
    code: UserCode


def check_model(
    name: str, entry: Any, folder: Path, seed: int, problems: list[Problem]
) -> Model | None:
    """Return the model, or None after adding its faults to `problems`.

    `entry` is as it was typed. Faults of shape are the schema's to report, and are passed over
    here so that the rest can be reported with them.
    """
    entry = {"model": entry} if isinstance(entry, str) else entry
    if not isinstance(entry, dict) or not isinstance(entry.get("model"), str):
        return None
    params = entry["params"] if isinstance(entry.get("params"), dict) else {}
    grid = entry["grid"] if isinstance(entry.get("grid"), dict) else {}
    sample = entry["sample"] if isinstance(entry.get("sample"), int) else None
    place, faults_before = ("models", name), len(problems)

    description = resolve({"model": entry["model"], "params": params})
    grid = {parameter: resolve(axis) for parameter, axis in grid.items()}
    code = collect(folder, import_paths([description, *grid.values()]))
    with code.importable():
        # A required parameter may be given in the grid alone.
        firsts = {k: v[0] for k, v in grid.items() if v and isinstance(v, list)}
        objects = {k: v for k, v in firsts.items() if is_description(v)}
        trial = {**description, "params": objects | description["params"]}
        estimator = construct(trial, place, problems)
        if estimator is not None and (fault := not_a_classifier(estimator)):
            problems.append(Problem((*place, "model"), fault))
        axes = {
            parameter: _axis(estimator, parameter, axis, (*place, "grid", parameter), problems)
            for parameter, axis in grid.items()
        }
    problems += [
        Problem((*place, "grid", parameter), "this is also fixed under params. Remove one.")
        for parameter in grid
        if parameter in params
    ]
    size = grids.grid_size(axes)
    if size > (grids.MAX_SAMPLED_GRID if sample else grids.MAX_CANDIDATES):
        remedy = "" if sample else ', or add "sample: 100" to try 100 points at random'
        message = (
            f"the grid has {size:,} points. At most {grids.MAX_CANDIDATES:,} can be tried, "
            f"sampled from at most 10^18. Shorten its lists{remedy}."
        )
        problems.append(Problem((*place, "grid"), message))
    if len(problems) > faults_before or (
        sample is not None and not 0 < sample <= grids.MAX_CANDIDATES
    ):
        return None
    # A grid overrides an alias's default.
    description["params"] = {k: v for k, v in description["params"].items() if k not in axes}
    return Model(
        name, entry["model"], description, axes, grids.candidates(axes, sample, seed), code
    )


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
        repeated = Counter(map(json.dumps, values)).most_common(1)[0][0]
        problems.append(Problem(place, f"{repeated} is listed twice. Remove one."))
    if estimator is not None and not unknown:
        for position, value in enumerate(values):
            faults = list(nested_problems(value, (*place, position)))
            if not faults and (fault := impossible_value(estimator, name, value)):
                faults = [Problem((*place, position) if isinstance(axis, list) else place, fault)]
            problems += faults
            if faults and not isinstance(axis, list):
                break
    return values


def _range_values(estimator: Any, name: str, axis: dict[str, Any]) -> list[Any]:
    """Expand a range. One given in integers yields integers, rounded if only those are allowed."""
    values = grids.Range.model_validate(axis).values()
    if not all(isinstance(axis.get(key, 0), int) for key in ("start", "stop", "step")):
        return values
    rounded = list(dict.fromkeys(map(round, values)))
    only_integers = estimator is not None and impossible_value(estimator, name, values[-1])
    return rounded if rounded == values or only_integers else values

"""Import paths and plain values to estimators."""

import pkgutil
from collections.abc import Iterator, Mapping
from typing import Any

from rlr.config.aliases import ALIASES


def is_description(value: Any) -> bool:
    """Tell whether a parameter's value describes an object, as {model: …, params: …}."""
    return (
        isinstance(value, dict)
        and isinstance(value.get("model"), str)
        and set(value) <= {"model", "params"}
        and isinstance(value.get("params", {}), dict)
    )


def resolve(value: Any) -> Any:
    """Replace the aliases in a value, at any depth, by their import paths and parameters."""
    if is_description(value):
        path, preset = ALIASES.get(value["model"].strip().lower(), (value["model"].strip(), {}))
        params = {name: resolve(item) for name, item in value.get("params", {}).items()}
        return {"model": path, "params": preset | params}
    return [resolve(item) for item in value] if isinstance(value, list) else value


def import_paths(value: Any) -> Iterator[str]:
    """Yield the import path of every object that a resolved value describes."""
    if is_description(value):
        yield value["model"]
        yield from import_paths(list(value["params"].values()))
    elif isinstance(value, list):
        for item in value:
            yield from import_paths(item)


def build(value: Any) -> Any:
    """Return a resolved value with every described object constructed afresh."""
    if is_description(value):
        params = value["params"]
        own = {name: build(item) for name, item in params.items() if "__" not in name}
        built = pkgutil.resolve_name(value["model"])(**own)
        return configure(built, {name: params[name] for name in params if "__" in name})
    if isinstance(value, list):
        items = [build(item) for item in value]
        # YAML has no tuples, which a pipeline's (name, estimator) pairs should be.
        is_step = len(value) > 1 and isinstance(value[0], str) and is_description(value[1])
        return tuple(items) if is_step else items
    return value


def configure(estimator: Any, params: Mapping[str, Any]) -> Any:
    if params:
        estimator.set_params(**{name: build(value) for name, value in params.items()})
    return estimator


def make_estimator(description: Mapping[str, Any], candidate: Mapping[str, Any], seed: int) -> Any:
    """Return the estimator at one grid point, with every unset `random_state` seeded."""
    estimator = build({**description, "params": {**description["params"], **candidate}})
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    unseeded = [
        name
        for name, value in params.items()
        if value is None and name.rpartition("__")[2] == "random_state"
    ]
    return configure(estimator, dict.fromkeys(unseeded, seed))

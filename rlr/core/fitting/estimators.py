"""Import paths, classes and objects to fresh estimators, and back to plain values."""

import functools
import inspect
import pkgutil
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from rlr.core.learner import Candidate, Learner

_SEEDS = ("random_state", "random_seed")
_THREADS = ("n_jobs", "thread_count", "num_threads", "nthread")


def is_description(value: Any) -> bool:
    """Tell whether a value describes an object, as {model: import path, params: …}."""
    return (
        isinstance(value, dict)
        and isinstance(value.get("model"), str)
        and set(value) <= {"model", "params"}
        and isinstance(value.get("params", {}), dict)
    )


def import_paths(value: Any) -> Iterator[str]:
    """Yield the import path of every object that a learner or value describes."""
    if isinstance(value, Learner):
        yield from [value.model] if isinstance(value.model, str) else []
        parts = (value.params, value.grid, value.space)
        yield from import_paths([value.preprocess, *(v for part in parts for v in part.values())])
    elif is_description(value):
        yield value["model"]
        yield from import_paths(list(value.get("params", {}).values()))
    elif isinstance(value, list):
        for item in value:
            yield from import_paths(item)


def factory_of(model: Any) -> Any:
    """Return the class or function that makes such a model."""
    if isinstance(model, str):
        return pkgutil.resolve_name(model)
    return model if inspect.isclass(model) or inspect.isfunction(model) else type(model)


def instantiate(model: Any, params: Mapping[str, Any]) -> Any:
    """Return a new object with these parameters. `__` reaches inside it."""
    if isinstance(model, str) or factory_of(model) is model:
        own = {name: build(value) for name, value in params.items() if "__" not in name}
        built, params = factory_of(model)(**own), {k: params[k] for k in params if k not in own}
    else:
        built = clone(model, safe=False)
    if params:
        built.set_params(**{name: build(value) for name, value in params.items()})
    return built


def build(value: Any) -> Any:
    """Return a parameter's value with every estimator in it made afresh."""
    if is_description(value):
        return instantiate(value["model"], value.get("params", {}))
    if type(value) in (list, tuple):
        items = [build(item) for item in value]
        # YAML has no tuples, which a pipeline's (name, estimator) pairs should be.
        is_step = len(value) > 1 and isinstance(value[0], str) and is_description(value[1])
        return tuple(items) if is_step else type(value)(items)
    return clone(value) if is_estimator(value) else value


def parameters(estimator: Any) -> dict[str, Any]:
    return estimator.get_params() if is_estimator(estimator) else {}


def make_estimator(learner: Learner, candidate: Candidate, seed: int, reseed: bool = False) -> Any:
    """Return the learner's estimator at one candidate, seeded and kept to one thread."""
    given = {**learner.params, **candidate}
    return seeded(instantiate(learner.model, given), seed, reseed, given)


def seeded(estimator: Any, seed: int, reseed: bool = False, given: Any = ()) -> Any:
    """Seed what is left at None or, with `reseed`, at its default. Keep default threads to one."""
    inner = {
        f"{name}__": part for name, part in parameters(estimator).items() if is_estimator(part)
    }
    for prefix, owner in ({"": estimator} | inner).items():
        if not (is_estimator(owner) and hasattr(owner, "set_params")):
            if not prefix and getattr(owner, "random_state", 0) is None:
                owner.random_state = seed
            continue
        # Some libraries list only the parameters that were set, and some take the rest as **kwargs.
        defaults = _defaults(type(owner))
        values = defaults | owner.get_params(deep=False)
        changes: dict[str, Any] = {}
        if seeds := [name for name in _SEEDS if name in values]:
            unset = all(values[name] is None for name in seeds) and values.get("seed") is None
            at_default = prefix + seeds[0] not in given and values[seeds[0]] == defaults.get(
                seeds[0]
            )
            changes |= {seeds[0]: seed} if unset or (reseed and at_default) else {}
        threads = [name for name in _THREADS if name in values]
        # To scikit-learn, None already means one.
        is_foreign = not type(owner).__module__.startswith(("sklearn.", "rlr."))
        if (
            threads
            and is_foreign
            and not _inherits_threads(owner)
            and all(
                values[name] == defaults.get(name) and prefix + name not in given
                for name in threads
            )
        ):
            changes[threads[0]] = 1
        if changes:
            owner.set_params(**changes)
    return estimator


def _inherits_threads(estimator: Any) -> bool:
    return type(estimator).__init__.__module__.startswith("sklearn.")


def stops_early(learner: Learner) -> bool:
    """Tell whether the model's `fit` asks for validation rows."""
    fit = getattr(factory_of(learner.model), "fit", None)
    return fit is not None and "validation" in inspect.signature(fit).parameters


def solves_grids(learner: Learner) -> bool:
    # A subclass may have changed `fit`, so an inherited shortcut is not taken.
    return "_predict_grid" in vars(factory_of(learner.model))


def path_of(model: Any) -> str:
    factory = None if isinstance(model, str) else factory_of(model)
    return model if factory is None else f"{factory.__module__}.{factory.__qualname__}"


def plain(value: Any) -> Any:
    """Return any value as JSON can hold it, and the same on every run."""
    if isinstance(value, np.generic | np.ndarray):
        return plain(value.tolist())
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {
            k if isinstance(k := plain(key), str | int) else str(k): plain(value[key])
            for key in value
        }
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if is_estimator(value):
        defaults = _defaults(type(value))
        own = plain(value.get_params(deep=False))
        changed = {k: v for k, v in own.items() if repr(v) != repr(plain(defaults.get(k)))}
        return {"model": path_of(value), "params": changed}
    if inspect.isclass(value) or inspect.isfunction(value):
        return path_of(value)
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _read_defaults(factory: Any) -> dict[str, Any]:
    return {name: one.default for name, one in inspect.signature(factory).parameters.items()}


# A signature takes as long to read as a small model takes to fit.
_defaults: Any = functools.lru_cache(maxsize=256)(_read_defaults)

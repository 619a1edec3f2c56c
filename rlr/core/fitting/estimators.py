"""Import paths, classes and objects to fresh estimators, seeded and kept to one thread."""

import contextlib
import functools
import inspect
import random
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from rlr.core.learner import BuiltInLearner, Candidate, Learner, factory_of
from rlr.models.monotone import LOSS_PARAMETERS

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


def instantiate(model: Any, params: Mapping[str, Any]) -> Any:
    """Return a new object with these parameters. `a__b` sets `b` on its part `a`."""
    if isinstance(model, str) or factory_of(model) is model:
        built = factory_of(model)(**{k: build(v) for k, v in params.items() if "__" not in k})
        params = {k: v for k, v in params.items() if "__" in k}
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


def parts_of(value: Any) -> Iterator[Any]:
    """Yield an estimator and every one inside it, those of a search's grid too."""
    if is_estimator(value):
        yield value
        value = value.get_params(deep=False)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts_of(item)


def make_estimator(learner: Learner, candidate: Candidate, seed: int, reseed: bool = False) -> Any:
    """Return the learner's estimator at one candidate, seeded and kept to one thread."""
    given = {**learner.params, **candidate}
    return seeded(instantiate(learner.model, given), seed, reseed, given)


def seeded(estimator: Any, seed: int, reseed: bool = False, given: Any = ()) -> Any:
    """Give an estimator and its parts the seed and one thread, unless the user chose otherwise.

    A seed is set where it is None or, with `reseed`, also where it is at its default.
    """
    parts = {f"{name}__": v for name, v in parameters(estimator).items() if is_estimator(v)}
    for prefix, part in ({"": estimator} | parts).items():
        if not (is_estimator(part) and hasattr(part, "set_params")):
            if not prefix and getattr(part, "random_state", 0) is None:
                part.random_state = seed
            continue
        # Some libraries list only the parameters that were set, and some take the rest as **kwargs.
        defaults = _defaults(part.__class__)
        values = defaults | part.get_params(deep=False)
        seeds = [name for name in _SEEDS if name in values]
        threads = [name for name in _THREADS if name in values]
        untouched = {
            name
            for name in seeds + threads
            if values[name] == defaults.get(name) and prefix + name not in given
        }
        is_unseeded = all(values.get(name) is None for name in (*seeds, "seed"))
        if seeds and (is_unseeded or (reseed and seeds[0] in untouched)):
            part.set_params(**{seeds[0]: seed})
        if threads and untouched.issuperset(threads) and not _defaults_to_one_thread(type(part)):
            part.set_params(**{threads[0]: 1})
    return estimator


@contextlib.contextmanager
def globally_seeded(seed: int) -> Iterator[None]:
    """Seed the global generators for a model that uses them, and then give the user's back."""
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002


def _defaults_to_one_thread(factory: Any) -> bool:
    """To scikit-learn, and so to a subclass that keeps its `__init__`, n_jobs=None means one."""
    inherits = factory.__init__.__module__.startswith("sklearn.")
    return inherits or factory.__module__.startswith(("sklearn.", "rlr."))


def fit_takes(estimator: Any, argument: str) -> bool:
    return hasattr(estimator, "fit") and argument in inspect.signature(estimator.fit).parameters


def fit_keyword(estimator: Any, argument: str) -> str | None:
    """Return the keyword under which `fit` takes this argument, looking into a pipeline's end."""
    if fit_takes(estimator, argument):
        return argument
    steps = getattr(estimator, "steps", None)
    # After a sampler, the rows are no longer those that the argument describes.
    if not isinstance(steps, list) or any(hasattr(step, "fit_resample") for _, step in steps):
        return None
    inner = fit_keyword(steps[-1][1], argument)
    return inner and f"{steps[-1][0]}__{inner}"


def takes_default_loss(learner: Learner, candidate: Candidate, loss: str) -> bool:
    """Tell whether an alias's estimator lists this among its losses, and was given none."""
    has_it = loss in learner.capabilities.losses
    is_given = {*learner.params, *candidate} & set(LOSS_PARAMETERS)
    return isinstance(learner, BuiltInLearner) and has_it and not is_given


def path_of(model: Any) -> str:
    factory = None if isinstance(model, str) else factory_of(model)
    return model if factory is None else f"{factory.__module__}.{factory.__qualname__}"


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


# A signature takes as long to read as a small model takes to fit.
@functools.lru_cache(maxsize=256)
def _defaults(factory: Any) -> dict[str, Any]:
    return {name: p.default for name, p in inspect.signature(factory).parameters.items()}

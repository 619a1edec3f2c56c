"""Python's objects to the values that a config file would hold."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from rlr.core.fitting.estimators import path_of
from rlr.core.learner import Learner
from rlr.data import public
from rlr.data.dataset import Dataset
from rlr.errors import InputError


def config_values(datasets: Any, models: Any, settings: dict[str, Any]) -> dict[str, Any]:
    values = {key: _as_in_yaml(value) for key, value in settings.items() if value is not None}
    if datasets is not None:
        is_names = isinstance(datasets, tuple) and isinstance(datasets[0], str | Dataset)
        is_bunch = isinstance(datasets, Mapping) and hasattr(datasets, "target")
        datasets = [datasets] if is_bunch else datasets
        is_several = is_names or isinstance(datasets, list | Mapping)
        named = (
            datasets.items()
            if isinstance(datasets, Mapping)
            else [(None, one) for one in (datasets if is_several else [datasets])]
        )
        values["datasets"] = [_dataset(name, one) for name, one in named]
    if models is not None:
        values["models"] = {name: _model(one) for name, one in _by_name(models).items()}
    metrics = values.get("metrics")
    if isinstance(metrics, Mapping) and "call" not in metrics:
        values["metrics"] = [_metric(name, one) for name, one in metrics.items()]
    return values


def _as_in_yaml(value: Any) -> Any:
    if isinstance(value, list) and any(isinstance(item, os.PathLike) for item in value):
        return list(map(_as_in_yaml, value))
    if isinstance(value, np.generic):
        return value.item()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _dataset(name: Any, source: Any) -> Any:
    entry: dict[str, Any]
    if isinstance(source, str):
        entry = {"bundled": source}
    elif isinstance(source, Mapping) and "data" not in source:
        entry = {key: _as_in_yaml(value) for key, value in source.items()}
    elif isinstance(source, Dataset):
        entry = {"call": source}
    elif isinstance(source, tuple | list) and len(source) == 2:
        entry = {"call": public.Dataset(*source, name=str(name or "table"))}
    elif isinstance(source, Mapping):
        entry = {"name": "table", "call": lambda: source}
    else:
        raise InputError(
            f"datasets: {name or 'an entry'} is a {type(source).__name__}. Give a bundled name, a "
            "pair (X, y), or rlr.Dataset(frame, target=…)."
        )
    return entry if name is None else entry | {"name": str(name)}


def _by_name(models: Any) -> Mapping[str, Any]:
    if isinstance(models, Mapping):
        return models
    named = {}
    for one in models if isinstance(models, list | tuple) else [models]:
        name = path_of(one.model if isinstance(one, Learner) else one).rpartition(".")[2]
        if name in named:
            raise InputError(f'models: two would be named "{name}". Give a dict of them by name.')
        named[name] = one
    return named


def _model(model: Any) -> Any:
    if isinstance(model, Learner):
        return {key: value for key, value in vars(model).items() if value is not None}
    return model if isinstance(model, str | dict) else {"model": model}


def _metric(name: str, metric: Any) -> dict[str, Any]:
    return {"name": name, **(metric if isinstance(metric, Mapping) else {"call": metric})}

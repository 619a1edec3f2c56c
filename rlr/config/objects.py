"""Python's objects to the values that a config file would hold."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rlr.core.fitting.estimators import path_of
from rlr.core.learner import Learner
from rlr.data import public
from rlr.data.dataset import Dataset
from rlr.messages.errors import InputError


def config_values(datasets: Any, models: Any, settings: dict[str, Any]) -> dict[str, Any]:
    values = {key: _as_in_yaml(value) for key, value in settings.items() if value is not None}
    if datasets is not None:
        values["datasets"] = [_dataset(name, source) for name, source in _named_sources(datasets)]
    if models is not None:
        values["models"] = {name: _model(model) for name, model in _by_name(models).items()}
    metrics = values.get("metrics")
    if isinstance(metrics, Mapping) and "call" not in metrics:
        values["metrics"] = [_metric(name, metric) for name, metric in metrics.items()]
    elif metrics is not None:
        entries = metrics if isinstance(metrics, list | tuple) else [metrics]
        values["metrics"] = [_metric(_name_of(m), m) if callable(m) else m for m in entries]
    return values


def _as_in_yaml(value: Any) -> Any:
    if isinstance(value, list) and any(isinstance(item, os.PathLike) for item in value):
        return list(map(_as_in_yaml, value))
    if isinstance(value, np.generic):
        return value.item()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _named_sources(datasets: Any) -> Iterable[tuple[Any, Any]]:
    # A scikit-learn Bunch is a mapping, and (X, y) is a tuple, yet each is one dataset.
    if isinstance(datasets, Mapping) and not hasattr(datasets, "target"):
        return datasets.items()
    is_names = isinstance(datasets, tuple) and (
        not datasets or isinstance(datasets[0], str | Dataset)
    )
    sources = datasets if is_names or isinstance(datasets, list) else [datasets]
    return [(None, source) for source in sources]


def _dataset(name: Any, source: Any) -> Any:
    entry: dict[str, Any]
    if isinstance(source, str):
        if name is None:
            return source
        entry = {"bundled": source}
    elif isinstance(source, Mapping) and "data" not in source:
        entry = {key: _as_in_yaml(value) for key, value in source.items()}
    elif isinstance(source, Dataset):
        entry = {"name": source.name, "call": source}
    elif isinstance(source, tuple | list) and len(source) == 2:
        entry = {"name": "table", "call": public.Dataset(*source, name=str(name or "table"))}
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
    for model in models if isinstance(models, list | tuple) else [models]:
        name = path_of(model.model if isinstance(model, Learner) else model).rpartition(".")[2]
        if name in named:
            raise InputError(f'models: two would be named "{name}". Give a dict of them by name.')
        named[name] = model
    return named


def _model(model: Any) -> Any:
    if isinstance(model, Learner):
        return {key: value for key, value in vars(model).items() if value is not None}
    return model if isinstance(model, str | dict) else {"model": model}


def _name_of(function: Any) -> str:
    scorer = re.match(r"make_scorer\((\w+)", repr(function))
    return scorer[1] if scorer else getattr(function, "__name__", "score").strip("<>")


def _metric(name: str, metric: Any) -> dict[str, Any]:
    return {"name": name, **(metric if isinstance(metric, Mapping) else {"call": metric})}

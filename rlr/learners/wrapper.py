"""The base class of estimators that wrap a library's, with other defaults and any parameter."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier

from rlr.data.target_types import LOG_LINK_LOSSES
from rlr.learners.target_scale import TargetScale
from rlr.messages.errors import did_you_mean
from rlr.models.capabilities import Capabilities
from rlr.models.monotone import MONOTONE, broken_by_loss, monotone_fault
from rlr.models.parameters import NONE, Allowed


class Wrapper(TargetScale, BaseEstimator):
    """`engines` are the library's classifier and regressor."""

    engines: ClassVar[tuple[Any, Any]]
    capabilities = Capabilities()
    defaults: ClassVar[dict[str, Any]] = {}
    predict_params: ClassVar[dict[str, Any]] = {}
    parameter_rules: ClassVar[dict[str, Allowed]] = {}
    # From the library's other names for a parameter to the name that defaults and spaces use.
    synonyms: ClassVar[dict[str, str]] = {}
    # Whether `synonyms` holds every name that the library knows, so that any other does nothing.
    knows_every_name: ClassVar[bool] = False
    # The library's parameters that would have no effect here.
    ignored: ClassVar[tuple[str, ...]] = ()
    # Parameters whose values may name columns. The library is given positions in their place.
    of_columns: ClassVar[tuple[str, ...]] = ()
    # Every alias takes `loss` and `monotone`. These are the library's names for the two, and for
    # the losses that it has, by scikit-learn's names.
    loss_parameter: ClassVar[str | None] = None
    monotone_parameter: ClassVar[str | None] = None
    loss_names: ClassVar[dict[str, str | None]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        shared = {"loss": cls.loss_parameter, "monotone": cls.monotone_parameter}
        cls.synonyms = cls.synonyms | {name: own for name, own in shared.items() if own}
        rules = {"monotone": MONOTONE | NONE} if cls.monotone_parameter else {}
        cls.parameter_rules = cls.parameter_rules | rules
        losses = tuple(loss for loss in cls.loss_names if loss in LOG_LINK_LOSSES)
        cls.capabilities = replace(cls.capabilities, losses=losses)

    def __init__(self, random_state: int | None = None, **params: Any) -> None:
        self.random_state = random_state
        self.params = params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"random_state": self.random_state, **self.params}

    def set_params(self, **params: Any) -> Self:
        self.random_state = params.pop("random_state", self.random_state)
        self.params = self.params | params
        return self

    @property
    def engine(self) -> Any:
        return self.engines[not is_classifier(self)]

    def named_columns(self) -> list[str]:
        """Return the columns that the parameters name."""
        given = self._given()
        return [name for key in self.of_columns for name in _names_in(given.get(key))]

    def _given(self) -> dict[str, Any]:
        """Return the parameters that were set, with synonyms replaced by their main names."""
        given = {self.synonyms.get(name, name): value for name, value in self.get_params().items()}
        if (key := self.loss_parameter) and isinstance(loss := given.get(key), str):
            given[key] = self.loss_names.get(loss, loss)
            if given[key] is None:  # It is the library's default.
                del given[key]
        return given

    def _settings(self, columns: Any = ()) -> dict[str, Any]:
        """Return the engine's parameters, for a table with these columns."""
        settings, names = self.defaults | self._given(), list(map(str, columns))
        for name in self.named_columns():
            if name not in names:
                raise ValueError(f'there is no feature "{name}".{did_you_mean(name, names)}')
        for key in settings.keys() & self.of_columns:
            settings[key] = value = _by_position(settings[key], names)
            if key.startswith("monoton") and isinstance(value, dict):
                settings[key] = [value.get(at, 0) for at in range(len(names))]
        return settings

    def _check_monotone(self, X: pd.DataFrame, y: Any) -> None:
        classes = len(np.unique(y)) if is_classifier(self) else 0
        signs = self.params.get("monotone")
        if fault := monotone_fault(signs, categorical_names(X), classes) or broken_by_loss(self):
            raise ValueError(fault)

    def _target(self, y: Any) -> Any:
        """Return the training target as the engine is to get it."""
        if not is_classifier(self):
            self._learn_scale(y, self._given(), self.params.get("loss") in LOG_LINK_LOSSES)
        return self._scaled(y)

    def _columns(self, X: Any) -> Any:
        """Return the table as the library takes it."""
        return X

    def predict(self, X: Any) -> np.ndarray:
        predicted = np.ravel(self.model_.predict(self._columns(X), **self.predict_params))
        return predicted if is_classifier(self) else self._unscaled(predicted)


class Classifying(ClassifierMixin):
    model_: Any
    _columns: Any
    predict_params: ClassVar[dict[str, Any]]

    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self.model_.classes_)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.model_.predict_proba(self._columns(X), **self.predict_params)


def synonyms_of(*groups: str) -> dict[str, str]:
    """Map each name in a group, given with spaces between, to the group's first."""
    return {name: group.split()[0] for group in groups for name in group.split()}


def categorical_names(X: pd.DataFrame) -> list[str]:
    return list(X.select_dtypes("category").columns)


def _names_in(value: Any) -> Iterator[str]:
    """Yield the strings in a list or dict. A bare string is the library's own notation."""
    for item in value if isinstance(value, dict | list | tuple) else ():
        yield from [item] if isinstance(item, str) else _names_in(item)


def _by_position(value: Any, names: list[str]) -> Any:
    def position(item: Any) -> Any:
        return names.index(item) if isinstance(item, str) else _by_position(item, names)

    if isinstance(value, dict):
        return {position(key): item for key, item in value.items()}
    return type(value)(map(position, value)) if isinstance(value, list | tuple) else value

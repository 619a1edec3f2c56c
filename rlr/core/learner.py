"""An estimator, its preprocessing, and how to tune it."""

import inspect
import math
import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Integral
from typing import Any

from rlr.data.target_types import TARGET_TYPES
from rlr.models.capabilities import Capabilities, capabilities_of

# Values for the parameters that are tuned.
Candidate = dict[str, Any]


def factory_of(model: Any) -> Any:
    """Return the class or function that makes such a model."""
    if isinstance(model, str):
        module, _, name = model.rpartition(".")
        # Quicker than `resolve_name`, which would first try to import the class as a module.
        return getattr(sys.modules.get(module), name, None) or pkgutil.resolve_name(model)
    return model if inspect.isclass(model) or inspect.isfunction(model) else type(model)


@dataclass(frozen=True, eq=False)
class Learner:
    """A model as it enters a study. The parameters are the keys of a model in a config.

    Parameters
    ----------
    model : estimator, class or str
        An object with `fit` and `predict`, its class, its import path, or an alias.
    regressor : estimator, class or str, optional
        The model for regression datasets, if `model` is for classification only.
    params : dict, optional
        Parameters to fix.
    grid : dict of lists, optional
        Parameters to tune, by trying every combination.
    sample : int, optional
        Try only this many points of the grid.
    space : dict, optional
        Parameters to tune by `trials` draws, such as ``{"alpha": {"log": [1e-4, 1]}}``.
    trials : int, optional
        How many settings to try, the default one first. An alias brings its own space.
    search : {"random", "tpe"}, optional
        How the trials are drawn.
    budget : float, optional
        Seconds after which a task's search ends with its best so far.
    preprocess : "default", "none" or transformer, optional
        What is fitted on each split's training rows before the model sees them.
    bagging : bool or int, optional
        Whether to predict with the mean of the inner folds' models, whatever the study does. A
        number also sets this model's inner folds.
    calibrate : bool, default=False
        Turn the model's scores into probabilities by a sigmoid fitted in the inner folds.
    threshold : float, str or dict, optional
        The decision threshold of binary classification: a probability, a metric to tune it for,
        ``{"cost": 5}`` or ``{"sensitivity": 0.9}``.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from rlr import Learner
    >>> Learner(SVC(), grid={"C": [1, 10]}).grid
    {'C': [1, 10]}
    """

    model: Any
    _: KW_ONLY
    regressor: Any = None
    params: Mapping[str, Any] = field(default_factory=dict)
    grid: Mapping[str, Any] = field(default_factory=dict)
    sample: int | None = None
    space: Mapping[str, Any] = field(default_factory=dict)
    trials: int | None = None
    search: str | None = None
    budget: float | None = None
    preprocess: Any = None
    bagging: bool | int | None = None
    calibrate: bool = False
    threshold: Any = None

    @property
    def capabilities(self) -> Capabilities:
        """What the model's class declares. Its preprocessing may hold training rows too."""
        declared, step = capabilities_of(factory_of(self.model)), self.preprocess
        if declared.compact_with and self._is_whole_number(declared.compact_with):
            declared = replace(declared, holds_rows=False)
        step = step["model"] if isinstance(step, dict) else step
        if step in (None, "default"):
            return declared
        if step == "none":  # No graph refuses a missing value as a model of numbers alone does.
            return replace(declared, exports=declared.exports and declared.categories)
        in_step = capabilities_of(factory_of(step))
        declared = replace(declared, exports=declared.exports and in_step.exports)
        if declared.holds_rows or in_step.holds_rows is False:
            return declared
        return replace(declared, holds_rows=in_step.holds_rows)

    def _is_whole_number(self, name: str) -> bool:
        """Tell whether this parameter is one in every candidate."""
        fixed = self.params.get(name, getattr(self.model, name, None))
        # A search over a space tries the default setting too.
        values = self.grid.get(name, [fixed, None] if name in self.space else [fixed])
        return isinstance(values, list) and all(isinstance(value, Integral) for value in values)

    @property
    def grid_size(self) -> int:
        return math.prod(map(len, self.grid.values()))

    @property
    def n_candidates(self) -> int:
        """The most settings that its search tries."""
        if self.search in (None, "grid"):
            return min(self.grid_size, self.sample or self.grid_size)
        return self.trials or 1

    def is_bagged(self, by_default: bool) -> bool:
        return by_default if self.bagging is None else bool(self.bagging)

    def adjusts(self, kind: str) -> bool:
        """Tell whether it asks for a calibration or a threshold on this kind of dataset."""
        return (self.calibrate and TARGET_TYPES[kind].has_classes) or self.cuts(kind)

    def cuts(self, kind: str) -> bool:
        return self.threshold is not None and TARGET_TYPES[kind].has_positive_class


@dataclass(frozen=True, eq=False)
class BuiltInLearner(Learner):
    """A model that was named by an alias. It gets only the categories of its training rows."""

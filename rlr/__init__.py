"""Reproducible benchmarks for models on tables, and Regularized Logistic Regression.

The names in ``__all__`` are the whole public API. They load on first use, so that the
command line starts without importing a numerical library.
"""

import importlib as _importlib
import typing as _typing

from rlr.system.importing import uncollected as _uncollected

if _typing.TYPE_CHECKING:
    from rlr.api import benchmark, fit, load, predict, run
    from rlr.core.learner import Learner
    from rlr.data.public import Dataset
    from rlr.messages.errors import InputError
    from rlr.models.capabilities import Capabilities
    from rlr.models.energy.classifier import EnergyRLRClassifier
    from rlr.models.energy.regressor import EnergyRLRRegressor
    from rlr.models.paper.classifier import RLRClassifier
    from rlr.workflow.model import Model
    from rlr.workflow.presentation import Results

__all__ = [
    "Capabilities",
    "Dataset",
    "EnergyRLRClassifier",
    "EnergyRLRRegressor",
    "InputError",
    "Learner",
    "Model",
    "RLRClassifier",
    "Results",
    "benchmark",
    "fit",
    "load",
    "predict",
    "run",
]

_HOMES = {
    "Capabilities": "rlr.models.capabilities",
    "EnergyRLRClassifier": "rlr.models.energy.classifier",
    "EnergyRLRRegressor": "rlr.models.energy.regressor",
    "InputError": "rlr.messages.errors",
    "RLRClassifier": "rlr.models.paper.classifier",
    "Results": "rlr.workflow.presentation",
    "benchmark": "rlr.api",
    "fit": "rlr.api",
    "predict": "rlr.api",
    "Model": "rlr.workflow.model",
    "load": "rlr.api",
    "run": "rlr.api",
    "Dataset": "rlr.data.public",
    "Learner": "rlr.core.learner",
}


def __getattr__(name: str) -> _typing.Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rlr' has no attribute {name!r}")
    with _uncollected():
        globals()[name] = getattr(_importlib.import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__

"""Each fitted estimator's outputs, by the names that a `Prediction` gives them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from rlr.core.fitting.outputs import Member
from rlr.data.dataset import as_matrix
from rlr.export import energy, libraries
from rlr.export.graph import (
    NotExportableError,
    Tensor,
    expit,
    hstack,
    softmax,
    squared_distances,
    where,
)
from rlr.export.table import InputTable
from rlr.learners.booster import Booster
from rlr.models.capabilities import capabilities_of
from rlr.models.energy.estimator import EnergyEstimator

Outputs = dict[str, Tensor]


def member_outputs(member: Member, table: InputTable) -> Outputs:
    estimator, name = member.estimator, type(member.estimator).__name__
    if not capabilities_of(estimator).exports or name not in _WRITERS:
        raise NotExportableError(f"there is no graph for {name}")
    outputs = _WRITERS[name](estimator, table.matrix(member.preprocessor, _reader(estimator)))
    if table.exposure is None:
        return outputs
    return {"number": table.exposure / member.exposure_unit * outputs["number"]}


def _reader(estimator: Any) -> Callable[[pd.DataFrame], Any]:
    """Return how an estimator turns a frame into numbers."""
    if isinstance(estimator, EnergyEstimator):
        return estimator._values
    if isinstance(estimator, Booster):
        return lambda frame: as_matrix(estimator._columns(frame))
    return as_matrix


def by_class(decisions: Tensor, classes: int) -> Tensor:
    return hstack([-decisions, decisions]) if classes == 2 else decisions


def _from_logits(logits: Tensor, classes: int) -> Outputs:
    every = by_class(logits, classes)
    if classes == 2:
        return {"label": every.argmax(), "probability": expit(every), "decision": logits}
    return {"label": every.argmax(), "probability": softmax(every)}


def _gaussians(x: Tensor, centres: Any, c: float) -> Tensor:
    return (-0.5 * c * squared_distances(x, centres)).exp()


def _paper(model: Any, x: Tensor) -> Outputs:
    u, classes = _gaussians(x, model.centers_, model.c) @ model.weights_.T, len(model.classes_)
    outputs = {"label": by_class(u, classes).argmax(), "decision": u}
    if model.calibration_ is not None:
        below, above, power = model.calibration_
        logits = where(u > 0, above, -below) * u.apply("Abs") ** power
        outputs["probability"] = _from_logits(logits, classes)["probability"]
    return outputs


def _energy(model: Any, x: Tensor) -> Outputs:
    u = energy.average(model._model, x)
    if is_classifier(model):
        return _from_logits(u, len(model.classes_))
    return {"number": u.exp() if model.loss in model.capabilities.losses else u}


def _linear(model: Any, x: Tensor) -> Tensor:
    """Return the scores of one linear model, or of one for each class against the rest."""
    parts = getattr(model, "estimators_", [model])
    intercepts = np.hstack([part.intercept_ for part in parts])
    return x @ np.vstack([part.coef_ for part in parts]).T + intercepts


def _ridge(model: Any, x: Tensor) -> Outputs:
    scores = _linear(model.model_, x)
    return {"number": scores.exp() if model.loss in model.capabilities.losses else scores}


def _softmax(model: Any, x: Tensor) -> Outputs:
    return _from_logits(_linear(model, x), len(model.classes_))


def _one_against_rest(model: Any, x: Tensor) -> Outputs:
    if len(model.classes_) == 2:
        return _softmax(model, x)
    scores = _linear(model, x)
    return {"label": scores.argmax(), "probability": expit(scores) / expit(scores).across("Sum")}


def _sgd(model: Any, x: Tensor) -> Outputs:
    if model.loss != "log_loss":
        raise NotExportableError(f'there is no graph for SGDClassifier\'s loss "{model.loss}"')
    return _one_against_rest(model, x)


def _polynomial(model: Any, x: Tensor) -> Outputs:
    products, logistic = model.model_
    return _softmax(logistic, libraries.scikit_learn(products, x))


def _gaussian(model: Any, x: Tensor) -> Outputs:
    basis, logistic = model.model_
    return _softmax(logistic, _gaussians(x, basis.kw_args["Y"], model.c))


def _boosting(model: Any, x: Tensor) -> Outputs:
    scores, classes = libraries.histogram_boosting(model, x), len(model.classes_)
    return _from_logits(scores.columns([-1]) if classes == 2 else scores, classes)


def _converted(convert: Callable[[Any, Tensor], Tensor]) -> Callable[[Any, Tensor], Outputs]:
    """Return a writer for a library's estimator, or for a wrapper around one."""

    def write(model: Any, x: Tensor) -> Outputs:
        found = convert(getattr(model, "model_", model), x)
        if is_classifier(model):
            return {"label": found.argmax(), "probability": found}
        return {"number": model.centre_ + model.spread_ * found}

    return write


# By the name of each class that declares `exports`. Some classes need an extra to be imported.
_WRITERS: dict[str, Callable[[Any, Tensor], Outputs]] = {
    name: write
    for names, write in {
        "RLRClassifier": _paper,
        "EnergyRLRClassifier EnergyRLRRegressor": _energy,
        "RidgeRegression": _ridge,
        "SoftmaxRegression": lambda model, x: _softmax(model.model_, x),
        "CoordinateDescentLogistic": lambda model, x: _one_against_rest(model.model_, x),
        "SGDClassifier": _sgd,
        "PolynomialLogistic": _polynomial,
        "GaussianLogistic": _gaussian,
        "MLPClassifier ScaledMLP GradientDescentLogistic": _converted(libraries.scikit_learn),
        "HistGradientBoostingClassifier": _boosting,
        "ScaledBoosting": _converted(libraries.histogram_boosting),
        "LightGBMClassifier LightGBMRegressor": _converted(libraries.lightgbm),
    }.items()
    for name in names.split()
}

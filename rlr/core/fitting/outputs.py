"""A fitted estimator's outputs, checked and put in the order of the classes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from rlr.core.fitting.preprocessing import for_model
from rlr.core.outputs import output_methods
from rlr.core.prediction import Array, Failure, Prediction
from rlr.models.capabilities import capabilities_of

# With a column for each class, the largest names the predicted one in at least this share of rows.
_LEAST_AGREEMENT = 0.6


@dataclass(frozen=True)
class Member:
    """A fitted estimator with its preprocessing, and its weight in a bag or an ensemble."""

    preprocessor: Any
    estimator: Any
    weight: float
    # The exposure for which the estimator predicts.
    exposure_unit: float = 1.0

    def predict(self, X: Any, classes: int, exposure: Array | None = None) -> Prediction:
        rows = for_model(self.preprocessor, X)
        main = main_output(self.estimator, rows, classes)
        prediction = with_other_outputs(self.estimator, rows, main, classes)
        return prediction.times(None if exposure is None else exposure / self.exposure_unit)


def main_output(estimator: Any, rows: Any, classes: int) -> Prediction:
    """Return what `predict` gives, and the other outputs where the same call gives them."""
    labels_from = capabilities_of(estimator).labels_from if classes else None
    if labels_from == "decision_function":
        width = 1 if classes == 2 else classes
        return of_logits(_columns(estimator, labels_from, rows, classes, width))
    if labels_from == "predict_proba":
        return of_probabilities(_probabilities(estimator, rows, classes))
    return Prediction({"label" if classes else "number": predicted(estimator, rows, classes)})


def of_logits(decisions: Array) -> Prediction:
    """They have a column for each class or, with two classes, the positive one's alone."""
    is_binary = decisions.shape[1] == 1
    logits = np.hstack([-decisions, decisions]) if is_binary else decisions
    return Prediction.of(
        label=logits.argmax(axis=1),
        decision=decisions if is_binary else None,
        probability=expit(logits) if is_binary else softmax(logits, axis=1),
    )


def of_probabilities(probabilities: Array) -> Prediction:
    return Prediction.of(label=probabilities.argmax(axis=1), probability=probabilities)


def predicted(estimator: Any, rows: Any, classes: int) -> NDArray[Any]:
    """Return positions among the classes or, in regression, numbers."""
    values = np.ravel(estimator.predict(rows.copy()))
    if classes:
        if len(values) != rows.shape[0] or not np.isin(values, np.arange(classes)).all():
            raise ValueError("predict must return, for each row, a label that fit was given")
        return values.astype(np.intp)
    if len(values) != rows.shape[0] or not np.isfinite(values := values.astype(np.float64)).all():
        raise ValueError("predict must return one finite number for each row")
    return values


def with_other_outputs(estimator: Any, rows: Any, main: Prediction, classes: int) -> Prediction:
    """Add the model's other outputs. Its decision values are kept only if they rank the rows."""
    for name, method in output_methods(next(iter(main.outputs))).items():
        if hasattr(estimator, method):
            main = main.having(**{name: _columns(estimator, method, rows, 1, 1)[:, 0]})
    if not classes or main.probabilities is not None:
        return main
    labels, probabilities, decisions, faults = main.predicted, None, None, {}
    has_probabilities = hasattr(estimator, "predict_proba")
    # As in scikit-learn's AUC scorers. But `predict_grid` always gives them, and `fit` must agree.
    decides = hasattr(estimator, "decision_function") and (
        classes == 2 or not has_probabilities or capabilities_of(estimator).solves_grids
    )
    try:
        probabilities = _probabilities(estimator, rows, classes) if has_probabilities else None
    except Exception as error:
        needs = ["probabilities"] if decides else ["probabilities", "scores"]
        faults = dict.fromkeys(needs, Failure.of(error))
    try:
        decisions = _decisions(estimator, rows, labels, classes) if decides else None
    except Exception as error:
        faults["scores"] = Failure.of(error)
    return replace(main.having(decision=decisions, probability=probabilities), faults=faults)


def _probabilities(estimator: Any, rows: Any, classes: int) -> Array:
    values = _columns(estimator, "predict_proba", rows, classes, classes)
    if values.min() < -1e-6 or not np.allclose(values.sum(axis=1), 1, rtol=0, atol=1e-4):
        raise ValueError("predict_proba must return rows that are not negative and sum to one")
    return values


def _decisions(estimator: Any, rows: Any, labels: NDArray[Any], classes: int) -> Array:
    if classes == 2:
        return _columns(estimator, "decision_function", rows, classes, 1)
    # "ovo" changes only the shape of this output, to a column for each pair of classes.
    last = estimator
    while hasattr(last, "steps") or hasattr(last, "best_estimator_"):
        last = last.steps[-1][1] if hasattr(last, "steps") else last.best_estimator_
    if getattr(last, "decision_function_shape", None) == "ovo":
        last.decision_function_shape = "ovr"
    values = _columns(estimator, "decision_function", rows, classes, classes)
    agrees = values[np.arange(len(labels)), labels] == values.max(axis=1)
    if classes == 3 and len(labels) >= 10 and agrees.mean() < _LEAST_AGREEMENT:
        raise ValueError(
            "decision_function must return a column for each class, largest for the predicted "
            'one. Three classes also make three pairs: use decision_function_shape="ovr"'
        )
    return values


def _columns(estimator: Any, method: str, rows: Any, classes: int, width: int) -> Array:
    values = np.asarray(getattr(estimator, method)(rows.copy()), dtype=np.float64)
    if values.size != rows.shape[0] * width or len(values) != rows.shape[0]:
        raise ValueError(f"{method} returned shape {values.shape} for {classes} classes")
    if not np.isfinite(values).all():
        raise ValueError(f"{method} returned NaN or infinity")
    return in_class_order(estimator, values, classes, width)


def in_class_order(estimator: Any, values: Array, classes: int, width: int) -> Array:
    """Return `width` columns, in the order of the dataset's classes and not the estimator's."""
    order = np.argsort(getattr(estimator, "classes_", np.arange(classes)))
    if width == 1:
        return values.reshape(-1, 1) * (-1 if classes == 2 and order[0] else 1)
    return values[:, order]

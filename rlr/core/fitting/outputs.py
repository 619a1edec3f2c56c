"""A fitted estimator's outputs, checked and put in the order of the classes."""

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from rlr.core.fitting.preprocessing import for_model
from rlr.core.prediction import Array, Prediction, one_line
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
    # Set on a model of an earlier release, which gave its labels even if its scores failed.
    needs_scores: ClassVar[bool] = True

    def predict(self, X: Any, classes: int, exposure: Array | None = None) -> Prediction:
        rows = for_model(self.preprocessor, X)
        main = main_output(self.estimator, rows, classes)
        prediction = with_scores(self.estimator, rows, main, classes, self.needs_scores)
        return prediction.times(None if exposure is None else exposure / self.exposure_unit)


def main_output(estimator: Any, rows: Any, classes: int) -> Prediction:
    """Return what `predict` gives, and the other outputs where the same call gives them."""
    if classes and (method := capabilities_of(estimator).labels_from):
        return following_from(method, _ask(estimator, method, rows, classes))
    values = np.ravel(estimator.predict(rows.copy()))
    if classes:
        if len(values) != rows.shape[0] or not np.isin(values, np.arange(classes)).all():
            raise ValueError("predict must return, for each row, a label that fit was given")
        return Prediction.of(label=values.astype(np.intp))
    if len(values) != rows.shape[0] or not np.isfinite(values := values.astype(np.float64)).all():
        raise ValueError("predict must return one finite number for each row")
    return Prediction.of(number=values)


def following_from(method: str, values: Array) -> Prediction:
    """Return every output that follows from the columns that this method gave."""
    if method == "predict":
        return Prediction.of(number=values[:, 0])
    if method == "predict_proba":
        return Prediction.of(label=values.argmax(axis=1), probability=values)
    if values.shape[1] > 1:
        return Prediction.of(label=values.argmax(axis=1), probability=softmax(values, axis=1))
    logits = np.hstack([-values, values])
    return Prediction.of(label=logits.argmax(axis=1), decision=values, probability=expit(logits))


def with_scores(
    estimator: Any, rows: Any, main: Prediction, classes: int, are_needed: bool = True
) -> Prediction:
    """Add a classifier's probabilities, and its decision values if they rank the rows."""
    if not classes or main.probabilities is not None:
        return main
    if has_probabilities := hasattr(estimator, "predict_proba"):
        with _asking_for("probabilities", are_needed):
            main = main.having(probability=_ask(estimator, "predict_proba", rows, classes))
    # As in scikit-learn's AUC scorers. But `predict_grid` always gives them, and `fit` must agree.
    if hasattr(estimator, "decision_function") and (
        classes == 2 or not has_probabilities or capabilities_of(estimator).solves_grids
    ):
        with _asking_for("decision values", are_needed):
            main = main.having(decision=_decisions(estimator, rows, main.predicted, classes))
    return main


@contextlib.contextmanager
def _asking_for(what: str, are_needed: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if are_needed:
            raise
        warnings.warn(f"The model gives no {what} for these rows: {one_line(error)}", stacklevel=1)


def _decisions(estimator: Any, rows: Any, labels: NDArray[Any], classes: int) -> Array:
    # "ovo" changes only the shape of this output, to a column for each pair of classes.
    last = estimator
    while hasattr(last, "steps") or hasattr(last, "best_estimator_"):
        last = last.steps[-1][1] if hasattr(last, "steps") else last.best_estimator_
    if getattr(last, "decision_function_shape", None) == "ovo":
        last.decision_function_shape = "ovr"
    values = _ask(estimator, "decision_function", rows, classes)
    if classes == 3 and len(labels) >= 10:
        agrees = values[np.arange(len(labels)), labels] == values.max(axis=1)
        if agrees.mean() < _LEAST_AGREEMENT:
            raise ValueError(
                "decision_function must return a column for each class, largest for the predicted "
                'one. Three classes also make three pairs: use decision_function_shape="ovr"'
            )
    return values


def _ask(estimator: Any, method: str, rows: Any, classes: int) -> Array:
    answer = getattr(estimator, method)(rows.copy())
    values = in_class_order(estimator, method, answer, rows.shape[0], classes)
    if not np.isfinite(values).all():
        raise ValueError(f"{method} returned NaN or infinity")
    if method == "predict_proba" and (
        values.min() < -1e-6 or not np.allclose(values.sum(axis=1), 1, rtol=0, atol=1e-4)
    ):
        raise ValueError("predict_proba must return rows that are not negative and sum to one")
    return values


def in_class_order(estimator: Any, method: str, answer: Any, rows: int, classes: int) -> Array:
    """Return a column for each of the dataset's classes, which the estimator may order otherwise.

    Numbers have one column. So have the decision values of two classes: the positive one's.
    """
    values = np.asarray(answer, dtype=np.float64)
    width = 1 if not classes or (classes == 2 and method == "decision_function") else classes
    if len(values) != rows or values.size != rows * width:
        raise ValueError(f"it returned shape {values.shape}, where {method} has {(rows, width)}")
    order = np.argsort(getattr(estimator, "classes_", np.arange(classes)))
    if width == 1:
        return values.reshape(-1, 1) * (-1 if classes == 2 and order[0] else 1)
    return values[:, order]

"""Candidates fitted on one split's training rows, and their predictions for its test rows."""

import pkgutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlr.config.estimators import make_estimator
from rlr.evaluation.scoring import Array, Labels, Prediction
from rlr.evaluation.task import Job


@dataclass(frozen=True, eq=False)
class Fold:
    """Preprocessed rows. The test labels are left out on purpose."""

    train: Array
    y: Labels
    classes: int
    test: Array
    mesh: Array | None
    # Some of "scores" and "probabilities".
    needs: frozenset[str]


@dataclass(frozen=True, eq=False)
class Fitted:
    prediction: Prediction
    mesh: Labels | None
    fit_seconds: float
    predict_seconds: float


Attempts = Iterator[tuple[int, Fitted | BaseException]]


def fit_each(job: Job, fold: Fold, positions: Sequence[int]) -> Attempts:
    """Fit these candidates one by one. One that raises yields its error."""
    for position in positions:
        try:
            yield position, _fit(job, fold, job.candidates[position])
        except (Exception, SystemExit) as error:
            yield position, error


def fit_grid(job: Job, fold: Fold) -> Attempts:
    """Fit every candidate, in one call if the model's class offers `_predict_grid`."""
    # A subclass may have changed `fit`, so an inherited shortcut is not taken.
    if "_predict_grid" not in vars(pkgutil.resolve_name(job.description["model"])):
        yield from fit_each(job, fold, range(len(job.candidates)))
        return
    estimator = make_estimator(job.description, {}, job.procedure.seed)
    rows = fold.test if fold.mesh is None else np.vstack([fold.test, fold.mesh])
    started = time.perf_counter()
    outputs = estimator._predict_grid(fold.train, fold.y, rows, job.candidates)
    share = (time.perf_counter() - started) / len(outputs)
    for position, output in enumerate(outputs):
        if isinstance(output, Exception):
            yield position, output
            continue
        labels, decisions, probabilities = (array[: len(fold.test)] for array in output)
        prediction = Prediction(labels, decisions.reshape(len(labels), -1), probabilities)
        mesh = None if fold.mesh is None else output[0][len(labels) :]
        yield position, Fitted(prediction, mesh, share, np.nan)


def _fit(job: Job, fold: Fold, candidate: dict[str, Any]) -> Fitted:
    estimator = make_estimator(job.description, candidate, job.procedure.seed)
    # Copies, since an estimator may work in place and the next one needs the same rows.
    train, y, test = fold.train.copy(), fold.y.copy(), fold.test.copy()
    started = time.perf_counter()
    estimator.fit(train, y)
    fitted = time.perf_counter()
    prediction = Prediction(_labels(estimator, test, fold.classes))
    predicted = time.perf_counter()

    if "probabilities" in fold.needs:
        prediction = replace(prediction, probabilities=_probabilities(estimator, fold))
    if "scores" in fold.needs:
        prediction = replace(prediction, scores=_scores(estimator, fold, prediction.probabilities))
    mesh = None if fold.mesh is None else _labels(estimator, fold.mesh.copy(), fold.classes)
    return Fitted(prediction, mesh, fitted - started, predicted - fitted)


def _labels(estimator: Any, rows: Array, classes: int) -> Labels:
    labels = np.ravel(estimator.predict(rows))
    if len(labels) != len(rows) or not np.isin(labels, np.arange(classes)).all():
        raise ValueError("predict must return, for each row, one of the labels that fit was given")
    return labels.astype(np.intp)


def _probabilities(estimator: Any, fold: Fold) -> Array | None:
    if not hasattr(estimator, "predict_proba"):
        return None
    return _columns(estimator, "predict_proba", fold, fold.classes)


def _scores(estimator: Any, fold: Fold, probabilities: Array | None) -> Array | None:
    """Return what ranks the rows: as in scikit-learn, decision values only for two classes."""
    binary = fold.classes == 2
    decides = hasattr(estimator, "decision_function") and (
        binary or getattr(estimator, "decision_function_shape", None) != "ovo"
    )
    # A model with a grid shortcut is ranked by its decision values on both routes.
    prefers_decisions = binary or hasattr(estimator, "_predict_grid")
    if decides and (prefers_decisions or not hasattr(estimator, "predict_proba")):
        return _columns(estimator, "decision_function", fold, 1 if binary else fold.classes)
    if probabilities is None:
        probabilities = _probabilities(estimator, fold)
    return probabilities[:, 1:] if binary and probabilities is not None else probabilities


def _columns(estimator: Any, method: str, fold: Fold, width: int) -> Array:
    """Call a method, check what it returns, and put its columns in the order of the classes."""
    values = np.asarray(getattr(estimator, method)(fold.test.copy()), dtype=np.float64)
    if values.size != len(fold.test) * width or len(values) != len(fold.test):
        raise ValueError(f"{method} returned shape {values.shape} for {fold.classes} classes")
    if not np.isfinite(values).all():
        raise ValueError(f"{method} returned NaN or infinity")
    order = np.argsort(getattr(estimator, "classes_", np.arange(fold.classes)))
    if width == 1:
        return values.reshape(-1, 1) * (1 if order[0] == 0 else -1)
    return values[:, order]

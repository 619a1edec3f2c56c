"""One prediction to every metric.

scikit-learn's metric functions spend milliseconds checking their input, which over a large grid
costs more than fitting. These repeat its arithmetic, so that even near-ties select alike.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlr.core.metrics import Metric

Array = NDArray[np.float64]
Labels = NDArray[np.intp]

_NEED_EVERY_CLASS = ("balanced_accuracy", "auc", "f1", "mcc")
_LACKS = {
    "scores": "the model gives no scores",
    "probabilities": "the model gives no probabilities",
}


@dataclass(frozen=True, eq=False)
class Prediction:
    """`scores` has a column per class, or with two classes one for the positive."""

    labels: Labels
    scores: Array | None = None
    probabilities: Array | None = None


def score(
    y: Labels, classes: int, prediction: Prediction, metrics: Sequence[Metric]
) -> tuple[list[float], list[str]]:
    """Return each metric's value and, where that is NaN, the reason."""
    confusion = np.bincount(y * classes + prediction.labels, minlength=classes**2)
    confusion = confusion.reshape(classes, classes)
    values, reasons = [], []
    for metric in metrics:
        output = getattr(prediction, metric.needs)
        value, reason = np.nan, ""
        if output is None:
            reason = _LACKS[metric.needs]
        elif metric.formula in _NEED_EVERY_CLASS and not confusion.any(axis=1).all():
            reason = "a class is absent from the fold"
        elif metric.needs == "labels":
            value = _FROM_CONFUSION[metric.formula](confusion)
        else:
            value = _FROM_OUTPUT[metric.formula](y, output)
        values.append(float(value))
        reasons.append(reason)
    return values, reasons


def _f1(confusion: Labels) -> float:
    per_class = 2 * confusion.diagonal() / (confusion.sum(axis=0) + confusion.sum(axis=1))
    return per_class[1] if len(confusion) == 2 else per_class.mean()


def _mcc(confusion: Labels) -> float:
    true, predicted = confusion.sum(axis=1, dtype=float), confusion.sum(axis=0, dtype=float)
    n = true.sum()
    spread = (n * n - true @ true) * (n * n - predicted @ predicted)
    return (confusion.trace() * n - true @ predicted) / np.sqrt(spread) if spread else 0.0


def _binary_auc(positive: NDArray[np.bool_], scores: Array) -> float:
    order = np.argsort(scores, kind="stable")[::-1]
    last_of_ties = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    hits = np.cumsum(positive[order])[last_of_ties]
    misses = 1 + last_of_ties - hits
    if len(hits) > 2:
        corners = np.concatenate([[True], np.diff(hits, 2) | np.diff(misses, 2), [True]]) != 0
        hits, misses = hits[corners], misses[corners]
    return float(np.trapezoid(np.append(0, hits) / hits[-1], np.append(0, misses) / misses[-1]))


def _auc(y: Labels, scores: Array) -> float:
    if scores.shape[1] == 1:
        return _binary_auc(y == 1, scores[:, 0])
    return float(np.mean([_binary_auc(y == k, column) for k, column in enumerate(scores.T)]))


def _log_loss(y: Labels, probabilities: Array) -> float:
    eps = np.finfo(probabilities.dtype).eps
    return -np.log(np.clip(probabilities[np.arange(len(y)), y], eps, 1 - eps)).mean()


def _brier(y: Labels, probabilities: Array) -> float:
    classes = probabilities.shape[1]
    total = ((np.eye(classes)[y] - probabilities) ** 2).sum(axis=1).mean()
    return total / 2 if classes == 2 else total


_FROM_CONFUSION: dict[str, Callable[[Labels], float]] = {
    "accuracy": lambda confusion: confusion.trace() / confusion.sum(),
    "balanced_accuracy": lambda confusion: (confusion.diagonal() / confusion.sum(axis=1)).mean(),
    "f1": _f1,
    "mcc": _mcc,
}
_FROM_OUTPUT: dict[str, Callable[[Labels, Array], float]] = {
    "auc": _auc,
    "log_loss": _log_loss,
    "brier": _brier,
}

"""What a metric is, and the built-in ones.

scikit-learn's metric functions spend milliseconds checking their input, which over a large grid
costs more than fitting. These repeat its arithmetic, so that even near-ties select alike.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rlr.core.prediction import Array, Prediction
from rlr.data.target_types import TARGET_TYPES

# What a metric reads of a prediction. "predictions" are labels or numbers, whichever it has.
Needs = Literal["labels", "scores", "probabilities", "numbers", "counts", "predictions"]
Labels = NDArray[np.intp]


class Undefined(Exception):
    """A metric has no value here. The message says why."""


@dataclass(frozen=True)
class Metric:
    """`name` names its tables, `formula` what is computed, and `label` is for sentences."""

    name: str
    formula: str
    label: str
    needs: Needs = "labels"
    lower_is_better: bool = False
    in_percent: bool = False
    in_target_units: bool = False
    # (y, prediction, weights or None, number of classes) to a value. A stored run has none.
    function: Any = field(default=None, compare=False, repr=False)

    @property
    def sign(self) -> int:
        """Multiply by this to make higher better."""
        return -1 if self.lower_is_better else 1

    def applies_to(self, kind: str) -> bool:
        return self.needs in TARGET_TYPES[kind].metric_inputs

    def for_labels(self, labels: tuple[str, ...]) -> "Metric":
        """Return the metric for a dataset's classes, which a user's `pos_label` may name."""
        bind = getattr(self.function, "for_labels", None)
        return self if bind is None else replace(self, function=bind(labels))

    def measure(
        self, y: NDArray[Any], prediction: Prediction, weights: Array | None, classes: int
    ) -> tuple[float, str]:
        """Return the value and, where that is NaN, the reason."""
        if self.needs in ("scores", "probabilities") and getattr(prediction, self.needs) is None:
            return np.nan, f"the model gives no {self.needs}"
        if weights is not None and not weights.any():
            return np.nan, "every row of the fold has a weight of 0"
        try:
            value = float(self.function(y, prediction, weights, classes))
        except Undefined as reason:
            return np.nan, str(reason)
        return (value, "") if np.isfinite(value) else (np.nan, f"{self.label} came out as {value}")


def first_best(merit: Array, is_weighted: bool) -> int:
    """Return the position of the highest value. A tie goes to the first, and NaN never wins.

    Scaling all weights changes how their sums round, which must not break a tie.
    """
    best = np.nanmax(merit)
    return int(np.argmax(merit >= best - (1e-12 * abs(best) if is_weighted else 0)))


def _require_every_class(y: Labels, weights: Array | None, classes: int) -> None:
    if not np.bincount(y, weights, minlength=classes).all():
        raise Undefined("a class is absent from the fold")


def _from_confusion(formula: Callable[[NDArray[Any]], float]) -> Callable[..., float]:
    def function(y: Labels, prediction: Prediction, weights: Array | None, classes: int) -> float:
        _require_every_class(y, weights, classes)
        counts = np.bincount(y * classes + prediction.predicted, weights, minlength=classes**2)
        return formula(counts.reshape(classes, classes))

    return function


def _mean_of(per_row: Callable[[Any, Any], NDArray[Any]], power: float = 1) -> Callable[..., float]:
    return lambda y, prediction, weights, _: (
        np.average(per_row(y, prediction), weights=weights) ** power
    )


def _f1(confusion: Labels) -> float:
    per_class = 2 * confusion.diagonal() / (confusion.sum(axis=0) + confusion.sum(axis=1))
    return per_class[1] if len(confusion) == 2 else per_class.mean()


def _mcc(confusion: Labels) -> float:
    true, predicted = confusion.sum(axis=1, dtype=float), confusion.sum(axis=0, dtype=float)
    n = true.sum()
    spread = (n * n - true @ true) * (n * n - predicted @ predicted)
    return (confusion.trace() * n - true @ predicted) / np.sqrt(spread) if spread > 0 else 0.0


def roc_curve(
    positive: NDArray[np.bool_], scores: Array, weights: Array | None
) -> tuple[Array, Array]:
    """Return the false and true positive rates at the corners of the ROC curve."""
    order = np.argsort(scores, kind="stable")[::-1]
    last_of_ties = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    hits, alarms = (
        np.cumsum(side[order] if weights is None else (side * weights)[order])[last_of_ties]
        for side in (positive, ~positive)
    )
    if len(hits) > 2:
        bends = (np.diff(hits, 2) != 0) | (np.diff(alarms, 2) != 0)
        hits, alarms = (
            counts[np.concatenate([[True], bends, [True]])] for counts in (hits, alarms)
        )
    return np.append(0, alarms) / alarms[-1], np.append(0, hits) / hits[-1]


def area_under(x: Array, y: Array) -> Any:
    """Return the area under a curve, or under each row of curves."""
    return (np.diff(x) * (y[..., 1:] + y[..., :-1]) / 2).sum(axis=-1)


def _auc(y: Labels, prediction: Any, weights: Array | None, classes: int) -> float:
    _require_every_class(y, weights, classes)
    columns = enumerate(prediction.scores.T, start=classes == 2)
    return float(np.mean([area_under(*roc_curve(y == k, s, weights)) for k, s in columns]))


def _log_loss(y: Labels, prediction: Any) -> Array:
    eps = np.finfo(float).eps
    return -np.log(np.clip(prediction.probabilities[np.arange(len(y)), y], eps, 1 - eps))


def _brier_loss(y: Labels, prediction: Any) -> Array:
    classes = prediction.probabilities.shape[1]
    total = ((np.eye(classes)[y] - prediction.probabilities) ** 2).sum(axis=1)
    return total / 2 if classes == 2 else total


def _poisson_deviance(y: Array, prediction: Any) -> Array:
    # As in the log loss, a prediction of 0 or less for an event costs a lot, but not infinitely.
    mean = np.maximum(prediction.predicted, np.finfo(float).eps)
    return 2 * (y * np.log(np.where(y > 0, y, mean) / mean) - y + mean)


def _r2(y: Array, prediction: Prediction, weights: Array | None, _: int) -> float:
    if np.ptp(y if weights is None else y[weights > 0]) == 0:
        raise Undefined("the target does not vary in the fold")
    variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    return 1 - np.average((y - prediction.predicted) ** 2, weights=weights) / variance


def _built_in(name: str, label: str, needs: Needs, function: Any, **traits: bool) -> Metric:
    return Metric(name, name, label, needs, function=function, **traits)


# These have a value even on rows that lack a class.
MEANS_OVER_ROWS = ("accuracy", "log_loss", "brier")
_ERROR = {"lower_is_better": True, "in_target_units": True}
METRICS = {
    metric.name: metric
    for metric in [
        _built_in(
            "accuracy",
            "accuracy",
            "labels",
            _mean_of(lambda y, p: y == p.predicted),
            in_percent=True,
        ),
        _built_in(
            "balanced_accuracy",
            "balanced accuracy",
            "labels",
            _from_confusion(lambda counts: (counts.diagonal() / counts.sum(axis=1)).mean()),
            in_percent=True,
        ),
        _built_in("auc", "AUC", "scores", _auc),
        _built_in("f1", "F1", "labels", _from_confusion(_f1)),
        _built_in("mcc", "MCC", "labels", _from_confusion(_mcc)),
        _built_in(
            "log_loss", "log loss", "probabilities", _mean_of(_log_loss), lower_is_better=True
        ),
        _built_in(
            "brier", "Brier score", "probabilities", _mean_of(_brier_loss), lower_is_better=True
        ),
        _built_in(
            "rmse", "RMSE", "numbers", _mean_of(lambda y, p: (y - p.predicted) ** 2, 0.5), **_ERROR
        ),
        _built_in("mae", "MAE", "numbers", _mean_of(lambda y, p: abs(y - p.predicted)), **_ERROR),
        _built_in("deviance", "deviance", "counts", _mean_of(_poisson_deviance), **_ERROR),
        _built_in("r2", "R²", "numbers", _r2),
    ]
}


def metrics_by_name(own: Iterable[Metric]) -> dict[str, Metric]:
    """Return the built-in metrics and a study's own, by their names in lower case."""
    return METRICS | {metric.name.lower(): metric for metric in own}


# The metrics that are likelihoods: each one's value once the fit is worse by so many nats a row.
PENALISED_METRICS: dict[str, Callable[[float, float], float]] = {
    "log_loss": lambda value, nats: value + nats,
    "rmse": lambda value, nats: value * np.exp(nats),
    "deviance": lambda value, nats: value * np.exp(2 * nats),
    "r2": lambda value, nats: value - (1 - value) * np.expm1(2 * nats),
}

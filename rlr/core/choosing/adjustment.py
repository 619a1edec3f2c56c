"""The one path from fitted models' predictions to an answer: average, calibrate, cut, bound.

Inner folds, test folds, the selection of an ensemble and saved models all take it.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from rlr.core.choosing.interval import Interval
from rlr.core.learner import Learner
from rlr.core.metrics import Metric, first_best, metrics_by_name
from rlr.core.prediction import Array, Prediction, are_tied, averaged
from rlr.data.dataset import Rows
from rlr.messages.errors import InputError

if TYPE_CHECKING:  # A saved model loads this file, and needs no study.
    from rlr.core.study import Task

# A threshold for a metric is sought among so many quantiles.
_MOST_THRESHOLDS = 500


@dataclass(frozen=True)
class Adjustment:
    """A calibration and a threshold, or an interval."""

    calibrator: Any = None
    # Decision values are divided by this, since the calibrator's optimiser expects them near 1.
    unit: float = 1.0
    threshold: float | None = None
    # Whether the threshold applies to decision values in place of probabilities.
    cuts_decisions: bool = False
    # Whether it was fitted on decision values, which an average must then keep.
    reads_decisions: bool = False
    # Whether the sigmoid falls, as it does for a model that is worse than chance.
    reverses: bool = False
    interval: Interval | None = None

    def answer(
        self, members: Sequence[Prediction], weights: Sequence[float], classes: int
    ) -> Prediction:
        """Return the final answer of one model, a bag, or an ensemble of either."""
        prediction = self.calibrated(averaged(members, weights, classes, self.reads_decisions))
        if self.threshold is not None and (values := self.cut_values(prediction)) is not None:
            labels = (values >= self.threshold).astype(np.intp)
            prediction = replace(prediction.having(label=labels), threshold=self.threshold)
        return prediction if self.interval is None else self.interval.around(prediction)

    def calibrated(self, prediction: Prediction) -> Prediction:
        if self.calibrator is None or (scores := prediction.scores) is None:
            return prediction
        probabilities = self.calibrator.predict_proba(scores / self.unit)
        # A rising sigmoid keeps the rows' order, and decision values rank them with fewer ties.
        keeps_order = scores.shape[1] == 1 and not self.reverses
        return prediction.having(
            label=probabilities.argmax(axis=1),
            decision=prediction.decisions if keeps_order else None,
            probability=probabilities,
        )

    def cut_values(self, prediction: Prediction) -> Array | None:
        values = prediction.decisions if self.cuts_decisions else prediction.probabilities
        return None if values is None else values[:, -1]


def unmet_need(learner: Learner, kind: str, has_probabilities: bool, has_scores: bool) -> str:
    """Say why a model with these outputs cannot be calibrated or thresholded, if it cannot."""
    if learner.adjusts(kind) and not has_scores:
        return 'the model gives no scores to calibrate or cut. Remove "calibrate" and "threshold".'
    cuts_probability = learner.cuts(kind) and "probability" in learner.threshold
    if cuts_probability and not (has_probabilities or learner.calibrate):
        return (
            'the threshold is a probability, and the model gives none. Add "calibrate: true", or '
            "give a metric's name or {sensitivity: 0.9}."
        )
    return ""


def fit_adjustment(
    task: "Task",
    rows: Rows,
    members: Sequence[Prediction],
    weights: Sequence[float],
    with_threshold: bool = True,
) -> Adjustment:
    """Fit what the learner asks for, to predictions of rows that their models had not seen."""
    learner, dataset, adjustment = task.learner, task.dataset, Adjustment()
    if not learner.adjusts(dataset.kind):
        return adjustment
    y, row_weights = dataset.y[rows], dataset.relative_weights(rows)
    validation = averaged(members, weights, len(dataset.classes), keeps_decisions=True)
    threshold: Any = learner.threshold if learner.cuts(dataset.kind) else {"": None}
    [(rule, goal)] = threshold.items()
    if (learner.calibrate or rule != "probability") and len(np.unique(y)) < len(dataset.classes):
        raise InputError(
            "the inner folds' validation rows lack a class, so no calibration or threshold can "
            'be fitted. Change "cv", or give more rows.'
        )
    if learner.calibrate:
        adjustment = _calibration(validation, y, row_weights)
        validation = adjustment.calibrated(validation)
    if not (rule and with_threshold):
        return adjustment
    if rule == "probability":
        return replace(adjustment, threshold=goal)
    probabilities, decisions = validation.probabilities, validation.decisions
    if probabilities is None or (decisions is not None and are_tied(probabilities, decisions)):
        adjustment = replace(adjustment, cuts_decisions=True, reads_decisions=True)
    values = adjustment.cut_values(validation)
    assert values is not None
    if rule == "metric":
        metric = metrics_by_name(task.metrics)[goal.lower()]
        return replace(adjustment, threshold=_best_for(metric, values, y, row_weights))
    return replace(adjustment, threshold=_meeting(rule, goal, values, y, row_weights))


class Scores(ClassifierMixin, BaseEstimator):
    """A stand-in model for CalibratedClassifierCV, whose X is the scores that it returns."""

    def __init__(self, are_decisions: bool = True) -> None:
        self.are_decisions = are_decisions

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Scores":
        self.classes_ = np.unique(y)
        return self

    def predict(self, X: Any) -> Any:
        raise NotImplementedError

    def predict_proba(self, X: Any) -> Any:
        return np.column_stack([1 - X, X]) if X.shape[1] == 1 else X

    @available_if(lambda self: self.are_decisions)
    def decision_function(self, X: Any) -> Any:
        return X[:, 0] if X.shape[1] == 1 else X


def _calibration(validation: Prediction, y: Any, weights: Array | None) -> Adjustment:
    """Platt's sigmoid, for each class against the rest."""
    from sklearn.calibration import CalibratedClassifierCV

    scores, are_decisions = validation.scores, validation.decisions is not None
    assert scores is not None
    unit = float(scores.std()) if are_decisions and scores.std() > 0 else 1.0
    rows = np.arange(len(y))
    calibrator = CalibratedClassifierCV(Scores(are_decisions), cv=[(rows, rows)], ensemble=True)
    with warnings.catch_warnings(action="ignore"):
        calibrator.fit(scores / unit, y, sample_weight=weights)
    ends = calibrator.predict_proba(np.array([scores.min(axis=0), scores.max(axis=0)]) / unit)
    # The rows' positions are of no use to a saved model.
    calibrator.set_params(cv=None)
    reverses = bool(ends[0, -1] > ends[1, -1])
    return Adjustment(calibrator, unit, reads_decisions=are_decisions, reverses=reverses)


def _best_for(metric: Metric, values: Array, y: Any, weights: Array | None) -> float:
    cuts = np.unique(values)
    if len(cuts) > _MOST_THRESHOLDS:
        # The positive rows' own quantiles keep a rare class from being stepped over.
        shares = np.linspace(0, 1, _MOST_THRESHOLDS // 2)
        groups = [group for group in (values, values[y == 1]) if len(group)]
        cuts = np.unique([np.quantile(group, shares, method="lower") for group in groups])
    scores = [
        metric.measure(y, Prediction.of(label=(values >= cut).astype(np.intp)), weights, 2)[0]
        for cut in cuts
    ]
    if np.isnan(scores).all():
        reason = metric.measure(y, Prediction.of(label=y), weights, 2)[1] or "it has no value"
        raise InputError(f"no threshold can be tuned for {metric.label}: {reason}.")
    return float(cuts[first_best(metric.sign * np.array(scores), weights is not None)])


def _meeting(rule: str, goal: float, values: Array, y: Any, weights: Array | None) -> float:
    """Return the highest threshold with this sensitivity, or the cheapest at this cost."""
    cuts, position = np.unique(-values, return_inverse=True)
    true_positives, false_positives = (
        np.cumsum(np.bincount(position, (y == label) * (1 if weights is None else weights)))
        for label in (1, 0)
    )
    positives = true_positives[-1]
    if rule == "sensitivity":
        return float(-cuts[np.argmax(true_positives >= goal * positives * (1 - 1e-12))])
    costs = goal * (positives - true_positives) + false_positives
    # The last choice is to call no row positive.
    cheapest = first_best(-np.append(costs, goal * positives), weights is not None)
    return float(np.append(-cuts, np.inf)[cheapest])

"""A calibration and a threshold, fitted on validation predictions and applied to others."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from rlr.core.metrics import METRICS, Metric
from rlr.core.prediction import Array, Prediction, are_tied
from rlr.core.study import Task
from rlr.data.dataset import Rows

# A threshold for a metric is sought among so many quantiles.
_MOST_THRESHOLDS = 500


@dataclass(frozen=True)
class Adjustment:
    calibrator: Any = None
    # What decision values are divided by first, since the optimiser expects them near 1.
    unit: float = 1.0
    threshold: float | None = None
    cuts_decisions: bool = False

    def apply(self, prediction: Prediction) -> Prediction:
        if self.calibrator is not None and (scores := prediction.scores) is not None:
            probabilities = self.calibrator.predict_proba(scores / self.unit)
            # Of two classes the order of the rows is as before, and finer in the decision values.
            decisions = prediction.decisions if scores.shape[1] == 1 else None
            prediction = replace(
                prediction,
                predicted=probabilities.argmax(axis=1),
                decisions=decisions,
                probabilities=probabilities,
            )
        if self.threshold is not None and (values := self.cut_values(prediction)) is not None:
            predicted = (values >= self.threshold).astype(np.intp)
            prediction = replace(prediction, predicted=predicted, threshold=self.threshold)
        return prediction

    def cut_values(self, prediction: Prediction) -> Array | None:
        values = prediction.decisions if self.cuts_decisions else prediction.probabilities
        return None if values is None else values[:, -1]


def fit_adjustment(task: Task, rows: Rows, validation: Prediction) -> Adjustment:
    """Fit what the learner asks for, to predictions of rows that their models had not seen."""
    learner, y, weights = task.learner, task.dataset.y[rows], task.dataset.weights_at(rows)
    adjustment = Adjustment()
    if validation.scores is None:
        return adjustment
    if learner.calibrate:
        adjustment = _calibration(validation, y, weights)
        validation = adjustment.apply(validation)
    if learner.threshold is None or task.dataset.kind != "binary":
        return adjustment
    [(rule, goal)] = learner.threshold.items()
    probabilities, decisions = validation.probabilities, validation.decisions
    if rule == "probability":
        return replace(adjustment, threshold=goal)
    cuts_decisions = probabilities is None or (
        decisions is not None and are_tied(probabilities, decisions)
    )
    adjustment = replace(adjustment, cuts_decisions=cuts_decisions)
    values = adjustment.cut_values(validation)
    assert values is not None
    if rule == "metric":
        metric = {**METRICS, **{own.name: own for own in task.metrics}}[goal]
        return replace(adjustment, threshold=_best_for(metric, values, y, weights))
    return replace(adjustment, threshold=_meeting(rule, goal, values, y, weights))


class Scores(ClassifierMixin, BaseEstimator):
    """Hands a calibrator stored scores as if they were a model's."""

    def __init__(self, are_decisions: bool = True) -> None:
        self.are_decisions = are_decisions

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Scores":
        self.classes_ = np.unique(y)
        return self

    def predict(self, X: Any) -> Any:
        raise NotImplementedError

    def predict_proba(self, X: Any) -> Any:
        return np.column_stack([1 - X, X]) if X.shape[1] == 1 else X

    @property
    def decision_function(self) -> Any:
        if not self.are_decisions:
            raise AttributeError("decision_function")
        return self._decisions

    def _decisions(self, X: Any) -> Any:
        return X[:, 0] if X.shape[1] == 1 else X

    _decisions.__name__ = "decision_function"


def _calibration(validation: Prediction, y: Any, weights: Array | None) -> Adjustment:
    """Platt's sigmoid, for each class against the rest."""
    from sklearn.calibration import CalibratedClassifierCV

    scores, are_decisions = validation.scores, validation.decisions is not None
    assert scores is not None
    unit = float(scores.std()) if are_decisions and scores.std() > 0 else 1.0
    everything = np.arange(len(y))
    calibrator = CalibratedClassifierCV(
        Scores(are_decisions), cv=[(everything, everything)], ensemble=True
    )
    with warnings.catch_warnings(action="ignore"):
        calibrator.fit(scores / unit, y, sample_weight=weights)
    # The rows' positions are of no use to a saved model.
    return Adjustment(calibrator.set_params(cv=None), unit)


def _best_for(metric: Metric, values: Array, y: Any, weights: Array | None) -> float:
    cuts = np.unique(values)
    if len(cuts) > _MOST_THRESHOLDS:
        # The positive rows' own quantiles keep a rare class from being stepped over.
        shares = np.linspace(0, 1, _MOST_THRESHOLDS // 2)
        cuts = np.unique(
            [
                np.quantile(own, shares, method="lower")
                for own in (values, values[y == 1])
                if len(own)
            ]
        )
    scores = [
        metric.measure(y, Prediction((values >= cut).astype(np.intp)), weights, 2)[0]
        for cut in cuts
    ]
    return float(cuts[np.nan_to_num(metric.sign * np.array(scores), nan=-np.inf).argmax()])


def _meeting(rule: str, goal: float, values: Array, y: Any, weights: Array | None) -> float:
    """Return the highest threshold with this sensitivity, or the cheapest at this cost."""
    cuts, position = np.unique(-values, return_inverse=True)
    hits, alarms = (
        np.cumsum(np.bincount(position, (y == label) * (1 if weights is None else weights)))
        for label in (1, 0)
    )
    if rule == "sensitivity":
        return float(-cuts[np.argmax(hits >= goal * hits[-1] * (1 - 1e-12))])
    costs = goal * (hits[-1] - hits) + alarms
    return float(-cuts[costs.argmin()]) if costs.min() <= goal * hits[-1] else np.inf

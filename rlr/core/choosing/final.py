"""A tuned learner fitted on all rows, ready for new ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from rlr.core.choosing.adjustment import Adjustment
from rlr.core.choosing.ensemble import as_member
from rlr.core.choosing.selection import adjustment_for
from rlr.core.fitting.batch import Batch, Fold, refit_rows
from rlr.core.fitting.outputs import Member
from rlr.core.outcome import Choice, Outcome
from rlr.core.prediction import Array, Prediction
from rlr.core.study import Task


@dataclass(frozen=True)
class Submodel:
    """One of a study's models, with its own bag and calibration, as a member of its ensemble."""

    predictor: "Predictor"
    weight: float

    def predict(self, X: pd.DataFrame, classes: int, exposure: Array | None = None) -> Prediction:
        return as_member(self.predictor.predict(X, exposure))


@dataclass(frozen=True)
class Predictor:
    """One model, or the mean of a bag's or an ensemble's, then its calibration and threshold."""

    members: Sequence[Member | Submodel]
    adjustment: Adjustment
    classes: int

    @property
    def mixes_scales(self) -> bool:
        """Whether its adjustment was fitted on decision values but is given mean probabilities.

        That can be so only in a saved model that lacks `Adjustment.reads_decisions`.
        """
        adjustment = self.adjustment
        on_decisions = adjustment.cuts_decisions or (
            adjustment.calibrator is not None and adjustment.calibrator.estimator.are_decisions
        )
        averages_probabilities = len(self.members) > 1 and all(
            isinstance(member, Member) and hasattr(member.estimator, "predict_proba")
            for member in self.members
        )
        return on_decisions and averages_probabilities and not adjustment.reads_decisions

    def predict(self, X: pd.DataFrame, exposure: Array | None = None) -> Prediction:
        parts = [member.predict(X, self.classes, exposure) for member in self.members]
        adjustment = self.adjustment
        if adjustment.calibrator is not None or adjustment.threshold is not None:
            for fault in (fault for part in parts for fault in part.faults.values()):
                raise ValueError(fault.error)
        return adjustment.answer(parts, [m.weight for m in self.members], self.classes)


def fit_predictor(task: Task, outcome: Outcome, choice: Choice) -> Predictor:
    """Fit the chosen candidates on the task's training rows, as a test fold's were."""
    dataset, members = task.dataset, []
    for train, validation in task.inner_splits if task.bagging else [refit_rows(task)]:
        # A fold needs some rows to predict, and none is ever asked for here.
        fold = Fold(dataset, Batch.of(task, train, validation, test=train[:1]))
        for at, weight in choice.items():
            estimator = fold.fit(outcome.candidates[at])
            members.append(Member(fold.preprocessor, estimator, weight, fold.exposure_unit))
    return Predictor(members, adjustment_for(task, outcome, choice), len(dataset.classes))

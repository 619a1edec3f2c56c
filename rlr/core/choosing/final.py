"""A tuned learner fitted on all rows, ready for new ones."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from rlr.core.choosing.adjustment import Adjustment
from rlr.core.choosing.selection import adjustment_for
from rlr.core.fitting.batch import Batch, Fold
from rlr.core.fitting.estimators import stops_early
from rlr.core.fitting.outputs import predict_rows
from rlr.core.outcome import Choice, Outcome
from rlr.core.prediction import Prediction
from rlr.core.study import Task


@dataclass(frozen=True)
class Member:
    preprocessor: Any
    estimator: Any
    weight: float


@dataclass(frozen=True)
class Predictor:
    """One model, or the mean of a bag's or an ensemble's, then its calibration and threshold."""

    members: list[Member]
    adjustment: Adjustment
    classes: int

    @property
    def mixes_scales(self) -> bool:
        """Whether it was fitted on decision values and is applied to mean probabilities.

        Only a model that was saved before `Adjustment.reads_decisions` existed can be.
        """
        adjustment = self.adjustment
        on_decisions = adjustment.cuts_decisions or (
            adjustment.calibrator is not None and adjustment.calibrator.estimator.are_decisions
        )
        averages_probabilities = len(self.members) > 1 and all(
            hasattr(member.estimator, "predict_proba") for member in self.members
        )
        return on_decisions and averages_probabilities and not adjustment.reads_decisions

    def predict(self, X: pd.DataFrame) -> Prediction:
        parts = [
            predict_rows(one.preprocessor, one.estimator, X, self.classes) for one in self.members
        ]
        adjustment = self.adjustment
        if adjustment.calibrator is not None or adjustment.threshold is not None:
            for fault in (fault for part in parts for fault in part.faults.values()):
                raise ValueError(fault.error)
        return adjustment.answer(parts, [one.weight for one in self.members], self.classes)


def fit_predictor(task: Task, outcome: Outcome, choice: Choice) -> Predictor:
    """Fit the chosen candidates on the task's training rows, as a test fold's were."""
    dataset, resampling, stops = task.dataset, task.study.resampling, stops_early(task.learner)
    splits: list[tuple[Any, Any]] = [(task.train, None)]
    if task.study.bagging:
        splits = resampling.inner_splits(dataset, task.train)
    elif stops:
        splits = [resampling.stopping_split(dataset, task.train)]
    members = []
    for train, validation in splits:
        seed = resampling.model_seed(task.split)
        stopping = validation if stops else None
        batch = Batch(task.learner, (), train, train[:1], stopping, seed, resampling.vary_seeds)
        fold = Fold(dataset, batch)
        members += [
            Member(fold.preprocessor, fold.fit(outcome.candidates[at]), w)
            for at, w in choice.items()
        ]
    return Predictor(members, adjustment_for(task, outcome, choice), len(dataset.classes))

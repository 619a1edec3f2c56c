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
from rlr.core.prediction import Prediction, averaged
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

    def predict(self, X: pd.DataFrame) -> Prediction:
        parts = [
            predict_rows(one.preprocessor, one.estimator, X, self.classes) for one in self.members
        ]
        mean = averaged(parts, [one.weight for one in self.members], self.classes)
        return self.adjustment.apply(mean)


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
        batch = Batch(
            task.learner,
            (),
            train,
            train[:1],
            validation if stops else None,
            seed,
            resampling.vary_seeds,
        )
        fold = Fold(dataset, batch)
        members += [
            Member(fold.preprocessor, fold.fit(outcome.candidates[at]), w)
            for at, w in choice.items()
        ]
    return Predictor(members, adjustment_for(task, outcome, choice), len(dataset.classes))

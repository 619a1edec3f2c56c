"""A tuned learner fitted on all rows, ready for new ones.

What only fitting needs is imported late, so that loading a saved model does not wait for it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rlr.core.choosing.adjustment import Adjustment
from rlr.core.fitting.estimators import globally_seeded
from rlr.core.fitting.outputs import Member
from rlr.core.learner import Candidate
from rlr.core.prediction import Array, Prediction
from rlr.data.dataset import Rows

if TYPE_CHECKING:
    from rlr.core.outcome import Choice, Outcome
    from rlr.core.study import Task


def as_member(prediction: Prediction) -> Prediction:
    """Keep what different models share a scale on: probabilities, or numbers."""
    if (probabilities := prediction.probabilities) is None:
        outputs = {"number": prediction.predicted}
    else:
        outputs = {"label": probabilities.argmax(axis=1), "probability": probabilities}
    return replace(prediction, outputs=outputs, threshold=np.nan, explanation=())


@dataclass(frozen=True)
class Submodel:
    """One of a study's models, with its own bag and calibration, as a member of its ensemble."""

    predictor: Predictor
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
    def own_members(self) -> list[Member]:
        """Those that are fitted estimators. An ensemble of a study's models has none."""
        return [member for member in self.members if isinstance(member, Member)]

    def predict(self, X: pd.DataFrame, exposure: Array | None = None) -> Prediction:
        parts = [member.predict(X, self.classes, exposure) for member in self.members]
        return self.adjustment.answer(parts, [m.weight for m in self.members], self.classes)


def fit_predictor(task: Task, outcome: Outcome, choice: Choice) -> Predictor:
    """Fit the chosen candidates on the task's training rows, as a test fold's were."""
    from rlr.core.choosing.selection import adjustment_for
    from rlr.core.fitting.batch import refit_rows

    splits = task.inner_splits if task.bagging else [refit_rows(task)]
    chosen = [(outcome.candidates[at], weight) for at, weight in choice.items()]
    members = [member for rows in splits for member in fit_members(task, rows, chosen)]
    return Predictor(members, adjustment_for(task, outcome, choice), len(task.dataset.classes))


def fit_members(
    task: Task, rows: tuple[Rows, Rows | None], chosen: Sequence[tuple[Candidate, float]]
) -> Iterator[Member]:
    """Fit candidates, each given with its weight. `rows` are those to train and to stop on."""
    from rlr.core.fitting.batch import Batch, Fold

    # A fold needs some rows to predict, and none is ever asked for here.
    batch = Batch.of(task, *rows, test=rows[0][:1])
    fold = Fold(task.dataset, batch)
    for candidate, weight in chosen:
        with globally_seeded(batch.seed):
            estimator = fold.fit(candidate)
        yield Member(fold.preprocessor, estimator, weight, fold.exposure_unit)

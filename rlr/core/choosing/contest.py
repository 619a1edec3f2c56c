"""The score of picking the best of several models, which the best one's own score overstates."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rlr.core.choosing.selection import final_prediction, validation_prediction
from rlr.core.outcome import Outcome
from rlr.core.prediction import Prediction
from rlr.core.study import Task
from rlr.data.dataset import Rows


@dataclass(frozen=True)
class FoldScores:
    """One reported model on one outer fold, at the one setting that would be saved."""

    task: Task
    column: str
    # Its validation rows, and its answer for them. None if it has none.
    validation: tuple[Rows, Prediction] | None
    # By metric, on the test rows.
    scores: dict[str, float]

    def merit(self, rows: Rows) -> float:
        """Return the leading metric on some of the validation rows. Higher is better."""
        if self.validation is None:
            return -np.inf
        (own_rows, answer), metric = self.validation, self.task.leading_metric
        _, places, _ = np.intersect1d(own_rows, rows, return_indices=True)
        value, _ = self.task.measure(rows, answer.rows(places), metric)
        return np.nan_to_num(metric.sign * value, nan=-np.inf)


def fold_scores(pairs: Iterable[tuple[Task, Outcome]]) -> Iterator[FoldScores]:
    for task, outcome in pairs:
        for regime, column in task.study.columns(task.name).items():
            validation, scores = None, {metric.name: np.nan for metric in task.metrics}
            choice = (
                {} if outcome.failure else outcome.choices.get((regime, task.leading_metric.name))
            )
            if choice:
                test = final_prediction(task, outcome, choice)
                scores = {m.name: task.measure(task.split.test, test, m)[0] for m in task.metrics}
            if choice and outcome.validation:
                rows = np.concatenate(outcome.validation_rows)
                validation = rows, validation_prediction(task, outcome, choice)
            yield FoldScores(task, column, validation, scores)


def own_scores(folds: Sequence[FoldScores]) -> pd.DataFrame:
    """Return models × metrics. A missing fold makes the mean missing."""
    table = pd.DataFrame([each.scores for each in folds], [each.column for each in folds])
    by_model = table.groupby(level=0, sort=False)
    return by_model.mean().where(by_model.count().eq(by_model.size(), axis=0))


def scores_of_choosing(folds: Sequence[FoldScores]) -> pd.Series:
    """In each fold, take the model that was best in validation. Average their test scores."""
    rivals = defaultdict(list)
    for each in folds:
        rivals[each.task.split.repeat, each.task.split.fold].append(each)
    return pd.DataFrame([_best(models).scores for models in rivals.values()]).mean(skipna=False)


def _best(models: Sequence[FoldScores]) -> FoldScores:
    """Models may have been validated on different rows, so compare them on those they share."""
    row_sets = [np.unique(each.validation[0]) for each in models if each.validation]
    if not row_sets:
        return models[0]
    shared = functools.reduce(np.intersect1d, row_sets)
    return max(models, key=lambda each: each.merit(shared))

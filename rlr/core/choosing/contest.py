"""The score of picking the best of several models, which the best one's own score overstates."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rlr.core.choosing.selection import (
    Answered,
    final_prediction,
    on_shared_rows,
    validation_answer,
)
from rlr.core.outcome import Outcome
from rlr.core.study import Task


@dataclass(frozen=True)
class FoldScores:
    """One reported model on one outer fold, at the one setting that would be saved."""

    task: Task
    column: str
    validation: Answered | None
    # By metric, on the test rows.
    scores: dict[str, float]


def fold_scores(pairs: Iterable[tuple[Task, Outcome]]) -> Iterator[FoldScores]:
    for task, outcome in pairs:
        for regime, column in task.study.columns(task.name).items():
            choice = outcome.choices.get((regime, task.leading_metric.name))
            if outcome.failure or not choice:
                yield FoldScores(task, column, None, {m.name: np.nan for m in task.metrics})
                continue
            test = final_prediction(task, outcome, choice)
            scores = {m.name: task.measure(task.split.test, test, m)[0] for m in task.metrics}
            validation = validation_answer(task, outcome, choice) if outcome.validation else None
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
    validated = {at: each.validation for at, each in enumerate(models) if each.validation}
    if not validated:
        return models[0]
    task, metric = models[0].task, models[0].task.leading_metric
    rows, answers = on_shared_rows(list(validated.values()))
    merit = pd.Series([metric.sign * task.measure(rows, a, metric)[0] for a in answers], validated)
    return models[merit.fillna(-np.inf).idxmax()]

"""The score of picking the best of several models, which the best one's own score overstates."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rlr.core.choosing.selection import final_prediction, validation_prediction
from rlr.core.outcome import Outcome
from rlr.core.study import Task


@dataclass(frozen=True)
class FoldScores:
    """One reported model on one outer fold, at the one setting that would be saved."""

    column: str
    fold: tuple[int, int]
    # The leading metric on the inner folds' validation rows. Higher is better.
    merit: float
    # By metric, on the test rows.
    scores: dict[str, float]


def fold_scores(pairs: Iterable[tuple[Task, Outcome]]) -> Iterator[FoldScores]:
    for task, outcome in pairs:
        fold = task.split.repeat, task.split.fold
        leading = next(m for m in task.metrics if m.name == task.study.ranked_by[task.dataset.kind])
        for regime, column in task.study.columns(task.name).items():
            merit, scores = np.nan, {metric.name: np.nan for metric in task.metrics}
            choice = {} if outcome.failure else outcome.choices.get((regime, leading.name))
            if choice:
                test = final_prediction(task, outcome, choice)
                scores = {m.name: task.measure(task.split.test, test, m)[0] for m in task.metrics}
            if choice and outcome.validation:
                rows = np.concatenate(outcome.validation_rows)
                merit = task.measure(rows, validation_prediction(task, outcome, choice), leading)[0]
            yield FoldScores(column, fold, np.nan_to_num(leading.sign * merit, nan=-np.inf), scores)


def own_scores(folds: Sequence[FoldScores]) -> pd.DataFrame:
    """Return models × metrics. A missing fold makes the mean missing."""
    table = pd.DataFrame([each.scores for each in folds], [each.column for each in folds])
    by_model = table.groupby(level=0, sort=False)
    return by_model.mean().where(by_model.count().eq(by_model.size(), axis=0))


def scores_of_choosing(folds: Sequence[FoldScores]) -> pd.Series:
    """In each fold, take the model that was best in the inner folds. Average their test scores."""
    rivals = defaultdict(list)
    for each in folds:
        rivals[each.fold].append(each)
    chosen = [max(models, key=lambda each: each.merit).scores for models in rivals.values()]
    return pd.DataFrame(chosen).mean(skipna=False)

"""Scores and validation predictions to the candidates that each metric reports."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rlr.core.choosing.adjustment import Adjustment, fit_adjustment
from rlr.core.metrics import Metric
from rlr.core.outcome import Choice, Outcome
from rlr.core.prediction import Array, Prediction, averaged, concatenated
from rlr.core.study import Task

REGIMES = ("default", "tuned", "ensembled")
ENSEMBLE_ROUNDS = 25


def choose(task: Task, outcome: Outcome, scores: Array) -> dict[tuple[str, str], Choice]:
    """Return a choice for each regime and metric, from scores of shape candidates × metrics."""
    choices = {}
    for regime in task.study.columns(task.name):
        by_decider: dict[int, Choice] = {}
        for metric in task.metrics:
            at = task.deciding(metric)
            if at not in by_decider:
                merit = task.metrics[at].sign * scores[: outcome.searched, at]
                by_decider[at] = _choice(task, outcome, regime, task.metrics[at], merit)
            choices[regime, metric.name] = by_decider[at]
    return choices


def choose_on_test_folds(tasks: Sequence[Task], outcomes: Sequence[Outcome]) -> None:
    """Give every fold the candidates whose mean over all the test folds is best."""
    task = tasks[0]
    if not any(outcome.failure for outcome in outcomes):
        tables = [outcome.table(outcome.test_scores, len(task.metrics)) for outcome in outcomes]
        choices = choose(task, outcomes[0], mean_over_folds(tables))
        for outcome in outcomes:
            outcome.choices = choices


def mean_over_folds(scores: Sequence[Array]) -> Array:
    """A missing fold makes the mean missing."""
    return np.stack(scores, axis=-1).mean(axis=-1)


def final_prediction(task: Task, outcome: Outcome, choice: Choice) -> Prediction:
    """Return what the task reports for its test rows."""
    mean = averaged(
        [outcome.test[at] for at in choice], list(choice.values()), len(task.dataset.classes)
    )
    return adjustment_for(task, outcome, choice).apply(mean)


def adjustment_for(task: Task, outcome: Outcome, choice: Choice) -> Adjustment:
    if not task.learner.adjusts(task.dataset.kind):
        return Adjustment()
    parts = [concatenated(outcome.validation[at]) for at in choice]
    mean = averaged(parts, list(choice.values()), len(task.dataset.classes))
    return fit_adjustment(task, np.concatenate(outcome.validation_rows), mean)


def _choice(task: Task, outcome: Outcome, regime: str, metric: Metric, merit: Array) -> Choice:
    if len(outcome.candidates) == 1:
        return {0: 1.0}
    if regime == "default":
        position = outcome.candidates.index({})
        return {} if position in outcome.errors else {position: 1.0}
    if np.isnan(merit).all():
        return {}
    # A tie goes to the first.
    best = int(np.nanargmax(merit))
    return _ensemble(task, outcome, metric, merit, best) if regime == "ensembled" else {best: 1.0}


def _ensemble(task: Task, outcome: Outcome, metric: Metric, merit: Array, best: int) -> Choice:
    """Add, again and again, the candidate that most improves the average on the validation rows.

    This is the selection with replacement of Caruana, Niculescu-Mizil, Crew and Ksikes (2004).
    """
    rows, classes = np.concatenate(outcome.validation_rows), len(task.dataset.classes)
    pooled = {
        at: concatenated(outcome.validation[at])
        for at, own in enumerate(merit)
        if not np.isnan(own)
    }
    if task.learner.calibrate:
        pooled = {
            at: adjustment_for(task, outcome, {at: 1.0}).apply(own) for at, own in pooled.items()
        }

    def merit_of(prediction: Prediction) -> float:
        return np.nan_to_num(metric.sign * task.measure(rows, prediction, metric)[0], nan=-np.inf)

    members, mean = [best], pooled[best]
    steps = [merit_of(mean)]
    for size in range(1, ENSEMBLE_ROUNDS):
        if mean.scores is None and classes:  # Votes cannot be added to one at a time.
            trials = {
                at: averaged([*map(pooled.__getitem__, members), own], [1] * (size + 1), classes)
                for at, own in pooled.items()
            }
        else:
            trials = {at: averaged([mean, own], [size, 1], classes) for at, own in pooled.items()}
        merits = {at: merit_of(trial) for at, trial in trials.items()}
        members.append(max(merits, key=merits.__getitem__))
        mean = trials[members[-1]]
        steps.append(merits[members[-1]])
    # Rounding must not pass for a gain.
    kept = members[: 1 + int(np.argmax(np.array(steps) >= max(steps) - 1e-12 * abs(max(steps))))]
    return {at: count / len(kept) for at, count in sorted(Counter(kept).items())}

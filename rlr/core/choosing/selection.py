"""Scores and validation predictions to the candidates that each metric reports."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rlr.core.choosing.adjustment import Adjustment, fit_adjustment
from rlr.core.metrics import Metric, first_best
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
    # Fold by fold, as a saved model holds them, so that the two round alike.
    by_fold = list(zip(*(outcome.test[at] for at in choice), strict=True))
    members = [member for fold in by_fold for member in fold]
    weights = list(choice.values()) * len(by_fold)
    return adjustment_for(task, outcome, choice).answer(members, weights, len(task.dataset.classes))


def adjustment_for(task: Task, outcome: Outcome, choice: Choice) -> Adjustment:
    if not task.learner.adjusts(task.dataset.kind):
        return Adjustment()
    members = [concatenated(outcome.validation[at]) for at in choice]
    rows = np.concatenate(outcome.validation_rows)
    return fit_adjustment(task, rows, members, list(choice.values()))


def _choice(task: Task, outcome: Outcome, regime: str, metric: Metric, merit: Array) -> Choice:
    if len(outcome.candidates) == 1:
        return {0: 1.0}
    if regime == "default":
        position = outcome.candidates.index({})
        return {} if position in outcome.errors else {position: 1.0}
    if np.isnan(merit).all():
        return {}
    best = first_best(merit, task.dataset.weights is not None)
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
    is_weighted = task.dataset.weights is not None

    def merit_of(parts: Sequence[Prediction], weights: Sequence[float]) -> float:
        cuts = metric.needs not in ("scores", "probabilities")
        answer = fit_adjustment(task, rows, parts, weights, cuts).answer(parts, weights, classes)
        return np.nan_to_num(metric.sign * task.measure(rows, answer, metric)[0], nan=-np.inf)

    members, parts, weights = [best], [pooled[best]], [1.0]
    steps = [merit_of(parts, weights)]
    for size in range(2, ENSEMBLE_ROUNDS + 1):
        merits = [merit_of([*parts, own], [*weights, 1]) for own in pooled.values()]
        members.append(list(pooled)[first_best(np.array(merits), is_weighted)])
        steps.append(max(merits))
        parts, weights = [*parts, pooled[members[-1]]], [*weights, 1]
        if parts[0].scores is not None or not classes:  # Votes have no running mean.
            parts, weights = [averaged(parts, weights, classes, keeps_decisions=True)], [size]
    # Rounding must not pass for a gain.
    kept = members[: 1 + int(np.argmax(np.array(steps) >= max(steps) - 1e-12 * abs(max(steps))))]
    return {at: count / len(kept) for at, count in sorted(Counter(kept).items())}

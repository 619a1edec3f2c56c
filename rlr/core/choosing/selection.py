"""Scores and validation predictions to the candidates that each metric reports."""

import functools
import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from rlr.core.choosing.adjustment import Adjustment, fit_adjustment
from rlr.core.choosing.interval import fit_interval
from rlr.core.choosing.validation_rows import ValidationRows
from rlr.core.metrics import PENALISED_METRICS, Metric, first_best
from rlr.core.outcome import Choice, Outcome
from rlr.core.prediction import Array, Prediction, averaged, concatenated
from rlr.core.study import Task
from rlr.data.dataset import Rows
from rlr.messages.notice import Notice

REGIMES = ("default", "tuned", "ensembled")
ENSEMBLE_ROUNDS = 25
# Some rows, and a model's answer for them.
Answered = tuple[Rows, Prediction]


def choose(task: Task, outcome: Outcome, scores: Array) -> dict[tuple[str, str], Choice]:
    """Return a choice for each regime and metric, from scores of shape candidates × metrics."""

    @functools.cache  # Several metrics may be tuned by the same one.
    def choice(regime: str, deciding: int) -> Choice:
        if len(outcome.candidates) == 1:
            return {0: 1.0}
        if regime == "default":
            default = outcome.candidates.index({})
            return {} if default in outcome.errors else {default: 1.0}
        metric = task.metrics[deciding]
        merit = metric.sign * scores[: outcome.searched, deciding]
        if np.isnan(merit).all():
            return {}
        best = first_best(merit, task.dataset.weights is not None)
        if regime == "ensembled":
            return _ensemble(task, outcome, metric, merit, best)
        return {best: 1.0}

    return {
        (regime, metric.name): choice(regime, task.deciding(metric))
        for regime in task.study.columns(task.name)
        for metric in task.metrics
    }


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
    # In the order of a saved model's members, so that both sums have the same rounding error.
    by_fold = list(zip(*(outcome.test[at] for at in choice), strict=True))
    members = [member for fold in by_fold for member in fold]
    weights = list(choice.values()) * len(by_fold)
    return adjustment_for(task, outcome, choice).answer(members, weights, len(task.dataset.classes))


def validation_answer(task: Task, outcome: Outcome, choice: Choice) -> Answered:
    """Return the validation rows of all the inner folds, and the same answer for them."""
    members, classes = [concatenated(outcome.validation[at]) for at in choice], task.dataset.classes
    answer = adjustment_for(task, outcome, choice).answer(members, [*choice.values()], len(classes))
    return np.concatenate(outcome.validation_rows), answer


def on_shared_rows(models: Sequence[Answered]) -> tuple[Rows, list[Prediction]]:
    """Models may have been validated on different rows. Keep those that all of them were."""
    shared = functools.reduce(np.intersect1d, (np.unique(rows) for rows, _ in models))
    return shared, [
        answer.rows(np.intersect1d(rows, shared, return_indices=True)[1]) for rows, answer in models
    ]


def adjustment_for(task: Task, outcome: Outcome, choice: Choice) -> Adjustment:
    if not task.adjusts:
        return Adjustment()
    members = [concatenated(outcome.validation[at]) for at in choice]
    rows, weights = np.concatenate(outcome.validation_rows), list(choice.values())
    if task.interval is None:
        return fit_adjustment(task, rows, members, weights)
    data, predicted = task.dataset, averaged(members, weights, classes=0).predicted
    sample, least = ValidationRows.of(data, rows), data.target_type.least
    interval = fit_interval(data.y[rows], predicted, sample, task.interval, least)
    if not interval.is_bounded:
        outcome.warnings[unbounded_notice(task)] = 1
    return Adjustment(interval=interval)


def unbounded_notice(task: Task) -> Notice:
    assert task.interval
    needed, unit = math.ceil(1 / (1 - task.interval) - 1 - 1e-9), task.dataset.blocks.unit
    equal = " of equal weight" * (task.dataset.weights is not None)
    return Notice(
        "interval_unbounded",
        f"Its {100 * task.interval:g}% intervals are infinite: finite ones take {needed} "
        f'validation {unit}s{equal}. Lower "interval", or give more {unit}s.',
        is_warning=True,
    )


def _ensemble(task: Task, outcome: Outcome, metric: Metric, merit: Array, best: int) -> Choice:
    """Add, again and again, the candidate that most improves the average on the validation rows.

    This is the selection with replacement of Caruana, Niculescu-Mizil, Crew and Ksikes (2004).
    Early stopping makes a model look a little better on the validation rows. Under a likelihood
    its `optimism` is charged against it, shared among as many rows as these are worth.
    """
    rows, classes = np.concatenate(outcome.validation_rows), len(task.dataset.classes)
    scored = np.flatnonzero(~np.isnan(merit)).tolist()
    pooled = {at: concatenated(outcome.validation[at]) for at in scored}
    is_weighted = task.dataset.weights is not None
    penalised = PENALISED_METRICS.get(metric.formula) if any(outcome.optimism.values()) else None
    if penalised:
        errors = _errors(task.dataset.y[rows], pooled[best])
        effective_rows = ValidationRows.of(task.dataset, rows).effective_size(errors)

    def merit_of(parts: Sequence[Prediction], weights: list[float], members: list[int]) -> float:
        cuts = metric.needs not in ("scores", "probabilities")
        answer = fit_adjustment(task, rows, parts, weights, cuts).answer(parts, weights, classes)
        value = task.measure(rows, answer, metric)[0]
        if penalised:
            value = penalised(value, fmean(outcome.optimism[at] for at in members) / effective_rows)
        return np.nan_to_num(metric.sign * value, nan=-np.inf)

    if penalised:
        alone = [merit_of([pooled[at]], [1.0], [at]) for at in scored]
        best = scored[first_best(np.array(alone), is_weighted)]
    members, parts, weights = [best], [pooled[best]], [1.0]
    steps = [merit_of(parts, weights, members)]
    for size in range(2, ENSEMBLE_ROUNDS + 1):
        merits = [merit_of([*parts, pooled[at]], [*weights, 1], [*members, at]) for at in scored]
        members.append(scored[first_best(np.array(merits), is_weighted)])
        steps.append(max(merits))
        parts, weights = [*parts, pooled[members[-1]]], [*weights, 1]
        # A running mean saves averaging every member again. Votes have none.
        if parts[0].scores is not None or not classes:
            parts, weights = [averaged(parts, weights, classes, keeps_decisions=True)], [size]
    # Keep the smallest ensemble whose score is the best to within rounding error.
    kept = members[: 1 + int(np.argmax(np.array(steps) >= max(steps) - 1e-12 * abs(max(steps))))]
    return {at: count / len(kept) for at, count in sorted(Counter(kept).items())}


def _errors(y: Array, prediction: Prediction) -> Array:
    """Return the residuals. For classes they are those of the last class's probability."""
    if (probabilities := prediction.probabilities) is None:
        return y - prediction.predicted
    return (y == probabilities.shape[1] - 1) - probabilities[:, -1]

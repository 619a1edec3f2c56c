"""The ensemble of all of a study's models, from the predictions that their tasks have made.

Its outcome is like any learner's, with the models as its candidates. So it is selected, adjusted,
scored and stored by the same code.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from rlr.core.choosing.final import as_member
from rlr.core.choosing.selection import (
    Answered,
    adjustment_for,
    choose,
    final_prediction,
    on_shared_rows,
    validation_answer,
)
from rlr.core.outcome import Choice, Outcome
from rlr.core.prediction import Failure, Prediction
from rlr.core.study import Task
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice

NO_MEMBERS = "no model is left to make an ensemble of"
# A model's own held-out predictions come from more rows than an inner fold has, and it was tuned on
# them. With a charge of so many nats, Energy RLR gets about the weight that inner fits give it.
_OWN_OPTIMISM = 12.0


@dataclass(frozen=True, eq=False)
class Entrant:
    """One reported model on one outer fold."""

    task: Task
    column: str
    choice: Choice
    validation: Answered
    # None where a model is tuned to be saved.
    test: Prediction | None
    cpu_seconds: float
    # The nats by which `validation` flatters it beside the others.
    optimism: float


def entrants_of(task: Task, outcome: Outcome) -> list[Entrant]:
    """Return a learner's distinct choices. It has none if it failed or gives no probabilities."""
    columns, classes = task.study.columns(task.name), len(task.dataset.classes)
    refits = () if task.bagging else outcome.test.values()
    cpu = sum(outcome.inner_cpu.values()) + sum(fits[0].seconds.fit_cpu for fits in refits)
    entrants: list[Entrant] = []
    for (regime, _), choice in {} if outcome.failure else outcome.choices.items():
        if not choice or any(choice == entrant.choice for entrant in entrants):
            continue
        rows, answer = validation_answer(task, outcome, choice)
        if classes and answer.probabilities is None:
            continue
        test = as_member(final_prediction(task, outcome, choice)) if outcome.test else None
        validation, seconds = (rows, as_member(answer)), 0 if entrants else cpu
        optimism = _optimism(task, outcome)
        entrants.append(Entrant(task, columns[regime], choice, validation, test, seconds, optimism))
    return entrants


def _optimism(task: Task, outcome: Outcome) -> float:
    if outcome.validates_itself:
        return _OWN_OPTIMISM
    # Each fit that stopped early tuned one number on these rows. By Akaike's information
    # criterion, that raises their log-likelihood by about 1.
    return len(task.inner_splits) if task.learner.capabilities.stops_early else 0


def ensemble_outcome(task: Task, entrants: Sequence[Entrant]) -> Outcome:
    if not entrants:
        return Outcome(failure=Failure("error", NO_MEMBERS))
    rows, answers = on_shared_rows([entrant.validation for entrant in entrants])
    outcome = Outcome(searched=len(entrants), validation_rows=[rows])
    for at, (entrant, validation) in enumerate(zip(entrants, answers, strict=True)):
        outcome.candidates.append({"model": entrant.column})
        outcome.validation[at], outcome.inner_cpu[at] = [validation], entrant.cpu_seconds
        outcome.optimism[at] = entrant.optimism
        scores = [task.measure(rows, validation, metric)[0] for metric in task.metrics]
        outcome.inner_scores[at] = np.array(scores)
        if entrant.test is not None:
            outcome.test[at] = [entrant.test]
    try:
        outcome.choices = choose(task, outcome, outcome.table(outcome.inner_scores, len(scores)))
        adjustment_for(task, outcome, {0: 1.0})
    except InputError as error:  # Its threshold cannot be fitted.
        outcome.failure = Failure("error", str(error))
    return outcome


def with_ensembles(
    pairs: Iterable[tuple[Task, Outcome]], may_join: Callable[[Task], bool] = lambda task: True
) -> Iterator[tuple[Task, Outcome]]:
    """After each dataset's tasks, add its ensemble's. Only models with every fold take part."""
    for _, of_dataset in groupby(pairs, key=lambda pair: pair[0].dataset.name):
        by_fold: dict[Hashable, list[Entrant]] = defaultdict(list)
        tasks: dict[Hashable, Task] = {}
        left_out: dict[tuple[str, Hashable], Notice] = {}
        is_reused = True
        for task, outcome in of_dataset:
            yield task, outcome
            if task.study.ensemble is None or not may_join(task):
                continue
            fold: Hashable = (task.variant, task.split.repeat, task.split.fold)
            entrants = entrants_of(task, outcome)
            tasks.setdefault(fold, task.study.ensemble_task(task))
            by_fold[fold] += entrants
            is_reused &= outcome.reused
            if not entrants:
                cause = "lacks a fold" if outcome.failure else "gives no probabilities"
                left_out[task.name, task.variant] = Notice(
                    "left_out_of_ensemble", f"The ensemble leaves out {task.name}, which {cause}."
                )
        for fold, task in tasks.items():
            entrants = [e for e in by_fold.pop(fold) if (e.task.name, task.variant) not in left_out]
            outcome = ensemble_outcome(task, entrants)
            outcome.warnings.update(left_out[key] for key in left_out if key[1] == task.variant)
            outcome.reused = is_reused
            yield task, outcome

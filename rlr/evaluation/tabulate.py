"""Outcomes to a run's results."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from rlr.data.dataset import Dataset
from rlr.evaluation.execute import Execution
from rlr.evaluation.manifest import make_manifest
from rlr.evaluation.mesh import SIDE, extent
from rlr.evaluation.plan import Plan
from rlr.evaluation.selection import mean_over_folds, select
from rlr.evaluation.task import Failure, Outcome, Procedure, Task, Tested
from rlr.results.run import Run, assemble
from rlr.results.schema import TABLES, frame

# Each value is an array, or one value for all of a block's rows.
Block = dict[str, Any]
_MOST_POINTS = 1000


def tabulate(plan: Plan, execution: Execution) -> Run:
    blocks: dict[str, list[Block]] = defaultdict(list)
    for planned in plan.datasets:
        name = planned.dataset.name
        blocks["splits"] += [
            {"dataset": name, "repeat": split.repeat, "fold": split.fold, "row": split.test}
            for split in planned.splits
        ]
        blocks["points"] += _points(planned.dataset)
    for _, cell in groupby(plan.workload.tasks, key=lambda task: (task.dataset, task.model)):
        tasks = list(cell)
        outcomes = [execution.outcomes[task.key] for task in tasks]
        params = [json.dumps(point, ensure_ascii=False) for point in tasks[0].job.candidates]
        for task, outcome, choices in zip(
            tasks, outcomes, _choices(outcomes, plan.procedure), strict=True
        ):
            split = task.job.split
            place: Block = {"dataset": task.dataset.name, "model": task.model}
            place |= {"repeat": split.repeat, "fold": split.fold}
            blocks["tasks"].append(
                place | _status(outcome) | {"reused": task.key in execution.reused}
            )
            for table, block in _task_blocks(task, outcome, choices, params):
                blocks[table].append(place | block)
    return assemble({table: frame(table, blocks[table]) for table in TABLES}, make_manifest(plan))


def _choices(outcomes: Sequence[Outcome | Failure], procedure: Procedure) -> list[list[int | None]]:
    """Return, for each fold of one dataset and model, the candidate that each metric reports."""
    metrics, select_by = procedure.metrics, procedure.select_by
    nothing: list[int | None] = [None] * len(metrics)
    if procedure.nested:
        return [
            select(outcome.inner, metrics, select_by) if isinstance(outcome, Outcome) else nothing
            for outcome in outcomes
        ]
    scores = [outcome.outer for outcome in outcomes if isinstance(outcome, Outcome)]
    complete = len(scores) == len(outcomes)
    return [select(mean_over_folds(scores), metrics, select_by) if complete else nothing] * len(
        outcomes
    )


def _status(outcome: Outcome | Failure) -> Block:
    status: str
    if isinstance(outcome, Failure):
        status, error = outcome.status, outcome.error
    else:
        status, error = (
            "partial" if outcome.errors else "ok",
            next(iter(outcome.errors.values()), ""),
        )
    warnings = json.dumps(outcome.warnings, ensure_ascii=False)
    return {"status": status, "error": error, "warnings": warnings, "seconds": outcome.seconds}


def _task_blocks(
    task: Task, outcome: Outcome | Failure, choices: list[int | None], params: list[str]
) -> Iterator[tuple[str, Block]]:
    dataset, split, procedure = task.dataset, task.job.split, task.job.procedure
    n_test = len(split.test)
    n_train = len(dataset.y) - n_test if split.train is None else len(split.train)
    drawn = False
    for column, (metric, choice) in enumerate(zip(procedure.metrics, choices, strict=True)):
        fold: Block = {"metric": metric.name, "n_train": n_train, "n_test": n_test}
        if isinstance(outcome, Failure):
            yield "folds", fold | {"reason": outcome.error}
            continue
        yield (
            "candidates",
            {
                "candidate": np.arange(len(params)),
                "params": params,
                "metric": metric.name,
                "inner_score": outcome.inner[:, column],
                "test_score": outcome.outer[:, column],
                "error": [outcome.errors.get(position, "") for position in range(len(params))],
            },
        )
        if choice is None:
            yield "folds", fold | {"reason": _why_nothing_was_chosen(outcome, column, procedure)}
            continue
        tested, value = outcome.tested[choice], outcome.outer[choice, column]
        yield (
            "folds",
            fold
            | {
                "value": value,
                "reason": outcome.reasons[column] if np.isnan(value) else "",
                "params": params[choice],
                "fit_seconds": tested.fit_seconds,
                "predict_seconds": tested.predict_seconds,
            },
        )
        yield "predictions", {"metric": metric.name} | _predictions(dataset, split.test, tested)
        if tested.mesh is not None and not drawn:
            drawn = True
            lines = [" ".join(map(str, line)) for line in tested.mesh.reshape(SIDE, SIDE)]
            yield "boundaries", {"line": np.arange(SIDE), "classes": lines}


def _why_nothing_was_chosen(outcome: Outcome, column: int, procedure: Procedure) -> str:
    names = [metric.name for metric in procedure.metrics]
    deciding = names.index(procedure.select_by or names[column])
    reason = outcome.reasons[deciding] or "no grid point has a score in every fold"
    return reason if deciding == column else f"cannot be tuned by {names[deciding]}: {reason}"


def _predictions(dataset: Dataset, rows: np.ndarray, tested: Tested) -> Block:
    classes = np.array(dataset.classes, dtype=object)
    block = {"row": rows, "label": classes[dataset.y[rows]], "predicted": classes[tested.labels]}
    if tested.scores is not None:
        names = ["score"] if len(classes) == 2 else [f"score_{k}" for k in range(len(classes))]
        block |= dict(zip(names, tested.scores.T, strict=True))
    return block


def _points(dataset: Dataset) -> Iterator[Block]:
    if extent(dataset) is not None:
        rows = np.sort(np.random.default_rng(0).permutation(len(dataset.y))[:_MOST_POINTS])
        x, y = dataset.X[rows].T
        yield {"dataset": dataset.name, "x": x, "y": y, "class": dataset.y[rows]}

"""Stored tasks fitted again with no cache, to the rows that a run would write for them."""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from rlr.config.building import CheckedStudy
from rlr.core.choosing.ensemble import with_ensembles
from rlr.core.choosing.selection import choose, mean_over_folds
from rlr.core.outcome import Outcome
from rlr.core.search import Batches, Search
from rlr.core.study import Task
from rlr.results.manifest import Manifest
from rlr.results.run import Run
from rlr.results.writing.tabulate import write_task
from rlr.results.writing.writer import HeldTables
from rlr.workflow.fitting import Options, outcomes, progress_bar

TASK = ["dataset", "model", "repeat", "fold"]
# A dataset, a learner, a repeat and a fold.
TaskKey = tuple[str, str, int, int]


@dataclass(frozen=True)
class _FirstCandidates(Search):
    whole: Search
    count: int

    @property
    def size(self) -> int:
        return self.whole.size

    def batches(self) -> Batches:
        batches, left = self.whole.batches(), self.count
        merit: Any = None
        with contextlib.suppress(StopIteration):
            while left > 0:
                proposed = batches.send(merit)
                merit = yield proposed[:left]
                left -= len(proposed)


@dataclass(frozen=True, eq=False)
class _CutShort(Task):
    """A task whose search ran out of time after so many candidates."""

    tried: int = 1

    @property
    def search(self) -> Search:
        whole = super().search
        return _FirstCandidates(whole.learner, whole.seed, whole, self.tried)


def keys_of(rows: pd.DataFrame, manifest: Manifest) -> list[TaskKey]:
    """Return each row's task. Some tables name a learner by its regimes."""
    learners = {name: record.learner for name, record in manifest.models.items()}
    columns = zip(*(rows[name].tolist() for name in TASK), strict=True)
    return [
        (data, learners.get(model, model), repeat, fold) for data, model, repeat, fold in columns
    ]


def replay(
    run: Run, study: CheckedStudy, keys: Collection[TaskKey], options: Options
) -> HeldTables:
    cut_short, tasks = set(keys_of(run.tasks[run.tasks["out_of_budget"]], run.manifest)), []
    of_ensembles = [key for key in keys if key[1] not in study.learners]
    members = {dataset: run.ensemble_members(dataset) for dataset, *_ in of_ensembles}
    needed = {*keys, *((d, name, *fold) for d, _, *fold in of_ensembles for name in members[d])}
    for task in study.tasks():
        if _key(task) in needed and (
            task.variant is None or has_repeatable_curves(study, task.name)
        ):
            tasks.append(_cut_short(run, task) if _key(task) in cut_short else task)
    tables = HeldTables(study.manifest, study.redactor)
    pairs = with_ensembles(
        zip(tasks, outcomes(study, tasks, options), strict=True),
        may_join=lambda task: task.name in members.get(task.dataset.name, ()),
    )
    with progress_bar("Refitting", len(keys), options) as bar:
        for _, folds in groupby(pairs, key=lambda pair: (pair[0].dataset.name, pair[0].name)):
            is_paper = study.resampling.tunes_on_test
            for task, outcome in _chosen_on_test_folds(run, list(folds)) if is_paper else folds:
                if _key(task) in keys:
                    write_task(tables, task, outcome)
                    bar.update(task.variant is None)
    return tables


def _key(task: Task) -> TaskKey:
    return task.dataset.name, task.name, task.split.repeat, task.split.fold


def has_repeatable_curves(study: CheckedStudy, learner: str) -> bool:
    """A learning curve's candidates are not stored, and these two would need them."""
    has_budget = any(variant.budget for variant in study.learners[learner].values())
    return not (has_budget or study.resampling.tunes_on_test)


def _of_its_model(rows: pd.DataFrame, task: Task) -> pd.DataFrame:
    return rows[(rows["dataset"] == task.dataset.name) & (rows["model"] == task.name)]


def _cut_short(run: Run, task: Task) -> Task:
    rows = _of_its_model(run.candidates, task)
    rows = rows[(rows["repeat"] == task.split.repeat) & (rows["fold"] == task.split.fold)]
    params = list(rows.drop_duplicates("candidate")["params"])
    # The default setting follows a grid that lacks it, and is no part of the search.
    tried = max(1, len(params) - (params[-1:] == ["{}"]))
    return _CutShort(task.study, task.dataset, task.name, task.learner, task.split, tried=tried)


def _chosen_on_test_folds(
    run: Run, folds: list[tuple[Task, Outcome]]
) -> list[tuple[Task, Outcome]]:
    """The paper's protocol picks by all the test folds. The others' scores are taken as stored."""
    task, first = folds[0]
    if len(_of_its_model(run.failures, task)) or any(outcome.failure for _, outcome in folds):
        return folds
    names = [metric.name for metric in task.metrics]
    rows = _of_its_model(run.candidates, task).set_index(["repeat", "fold", "candidate", "metric"])
    stored, candidates = rows["test_score"].to_dict(), range(len(first.candidates))
    by_split = {
        split: np.array(
            [
                [stored.get((split.repeat, split.fold, at, name), np.nan) for name in names]
                for at in candidates
            ]
        )
        for split in task.study.splits[task.dataset.name]
    }
    by_split |= {
        refit.split: outcome.table(outcome.test_scores, len(names)) for refit, outcome in folds
    }
    choices = choose(task, first, mean_over_folds(list(by_split.values())))
    for _, outcome in folds:
        outcome.choices = choices
    return folds

"""Stored tasks fitted again with no cache, to the rows that a run would write for them."""

import contextlib
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from rlr.config.building import CheckedStudy
from rlr.core.choosing.ensemble import with_ensembles
from rlr.core.search import Batches, Search
from rlr.core.study import Task
from rlr.results.manifest import Manifest
from rlr.results.run import Run
from rlr.results.schema import TABLES, TASK
from rlr.results.writing.tabulate import write_datasets, write_task
from rlr.results.writing.writer import RunWriter
from rlr.workflow.fitting import Options, outcomes, progress_bar, with_choices

Tables = dict[str, pd.DataFrame]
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


def replay(run: Run, study: CheckedStudy, keys: Collection[TaskKey], options: Options) -> Tables:
    cut_short, tasks = set(keys_of(run.tasks[run.tasks["out_of_budget"]], run.manifest)), []
    of_ensembles = [key for key in keys if key[1] not in study.learners]
    members = {dataset: run.ensemble_members(dataset) for dataset, *_ in of_ensembles}
    needed = {*keys, *((d, name, *fold) for d, _, *fold in of_ensembles for name in members[d])}
    for task in study.tasks():
        if _key(task) in needed and not (task.variant and has_budget(study, task.name)):
            tasks.append(_cut_short(run, task) if _key(task) in cut_short else task)
    pairs = with_ensembles(
        with_choices(study, tasks, outcomes(study, tasks, options)),
        may_join=lambda task: task.name in members.get(task.dataset.name, ()),
    )
    with (
        tempfile.TemporaryDirectory(prefix="rlr-") as scratch,
        RunWriter(Path(scratch), study.manifest, study.redactor) as writer,
        progress_bar("Refitting", len(keys), options) as bar,
    ):
        for task, outcome in (pair for pair in pairs if _key(pair[0]) in keys):
            write_task(writer, task, outcome)
            bar.update(task.variant is None)
        write_datasets(writer, study)
        return {name: run.manifest.with_its_metrics(writer.table(name)) for name in TABLES}


def _key(task: Task) -> TaskKey:
    return task.dataset.name, task.name, task.split.repeat, task.split.fold


def has_budget(study: CheckedStudy, learner: str) -> bool:
    """Such a search cannot be repeated for a point on a curve, whose candidates are not stored."""
    return any(variant.budget for variant in study.learners[learner].values())


def _cut_short(run: Run, task: Task) -> Task:
    rows = run.candidates[(run.candidates[TASK] == list(_key(task))).all(axis=1)]
    params = list(rows.drop_duplicates("candidate")["params"])
    # The default setting follows a grid that lacks it, and is no part of the search.
    tried = max(1, len(params) - (params[-1:] == ["{}"]))
    return _CutShort(task.study, task.dataset, task.name, task.learner, task.split, tried=tried)

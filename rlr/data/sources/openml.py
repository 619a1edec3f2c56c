"""OpenML datasets, tasks and suites. Their files are read like any other."""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np

from rlr.data.assemble import assemble
from rlr.data.column_types.registry import type_options
from rlr.data.dataset import Dataset, Split
from rlr.data.formats.files import read_file
from rlr.data.sources.openml_downloads import (
    UnavailableError,
    fetch_dataset,
    fetch_suite,
    fetch_task,
)
from rlr.data.spec import FILE_OPTIONS, DatasetSpec
from rlr.data.table import refuse_options, tidy_name
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, listed, quoted

_FILE_OPTIONS = (*FILE_OPTIONS, "decimal")
_FIXED_BY_TASKS = ("target", "task", "groups", "time", "fold", "exposure")


def load_dataset(dataset_id: int, spec: DatasetSpec) -> Dataset:
    source = f"OpenML dataset {dataset_id}"
    refuse_options(spec, source, "an OpenML dataset", *_FILE_OPTIONS)
    return _load(dataset_id, spec, source)


def load_task(task_id: int, spec: DatasetSpec) -> Dataset:
    source = f"OpenML task {task_id}"
    refuse_options(spec, source, "an OpenML task", *_FILE_OPTIONS)
    refuse_options(spec, source, "a task, which fixes the target and the splits", *_FIXED_BY_TASKS)
    task = fetch_task(task_id)
    spec = spec.model_copy(update={"target": task.target, "task": task.kind})
    return _load(task.dataset_id, spec, source, task.splits)


def load_suite(suite_id: int, spec: DatasetSpec) -> list[Dataset]:
    """Load every task that can be. A `name` becomes a prefix, and equal names get their ids."""
    source = f"OpenML suite {suite_id}"
    column_options = (*_FIXED_BY_TASKS, "drop", *type_options(), "positive", "weights")
    refuse_options(spec, source, "a suite", *_FILE_OPTIONS, *column_options)
    task_ids = fetch_suite(suite_id)
    for unknown in (task_id for task_id in spec.skip if task_id not in task_ids):
        raise InputError(
            f'{source}: it has no task {unknown}, which the option "skip" names. '
            f"Its tasks are {listed(map(str, task_ids))}."
        )

    loaded, notes = {}, []
    for task_id in (task_id for task_id in task_ids if task_id not in spec.skip):
        try:
            loaded[task_id] = load_task(task_id, spec.model_copy(update={"name": None, "skip": ()}))
        except UnavailableError as error:
            # The next run might get it, and would then be a different study.
            raise InputError(
                f'{error} To run {source} without it, list {task_id} in the option "skip".'
            ) from None
        except InputError as error:
            sentence = f"{source} is run without its task {task_id}. {error}"
            notes.append(Notice("task_left_out", sentence))
            print(notes[-1], file=sys.stderr)
    if not loaded:
        raise InputError(
            f"{source}: none of its {counted(len(task_ids), 'task')} is left. Choose another "
            'suite, or check the option "skip".'
        )
    if spec.skip:
        skipped = listed(map(str, spec.skip), most=len(spec.skip))
        sentence = f'{source} is run without the tasks that "skip" names: {skipped}.'
        notes.append(Notice("task_left_out", sentence))

    uses = Counter(dataset.name for dataset in loaded.values())
    prefix = f"{spec.name}-" if spec.name else ""
    first, *others = (
        dataset.changed(name=prefix + dataset.name + f"-{task_id}" * (uses[dataset.name] > 1))
        for task_id, dataset in loaded.items()
    )
    return [first.changed(notes=(*notes, *first.notes)), *others]


def _load(
    dataset_id: int, spec: DatasetSpec, source: str, splits: tuple[Split, ...] = ()
) -> Dataset:
    remote = fetch_dataset(dataset_id)
    if spec.target is None and len(remote.targets) != 1:
        found = f"several targets, {quoted(remote.targets)}" if remote.targets else "no target"
        raise InputError(f'{source}: it declares {found}. Choose one with the option "target".')
    target = remote.targets[0] if spec.target is None else spec.target
    table = read_file(remote.path, f"{source}, {remote.path.name}", spec)
    for split in splits:
        if fault := _fault_of(split, len(table.lines)):
            raise InputError(
                f"{source}: its splits {fault}. "
                f"Use openml: {dataset_id}, which makes splits of its own."
            )

    # The other declared targets would give the chosen one away.
    names = set(table.names) - {table.names[table.position("target", target)]}
    others = remote.targets if len(remote.targets) > 1 else ()
    ignored = [name for name in map(tidy_name, (*remote.ignored, *others)) if name in names]
    notes = []
    if ignored:
        sentence = f"Left out {quoted(ignored)}, which OpenML marks as not features."
        notes.append(Notice("openml_ignored_columns", sentence))
    if remote.status != "active":
        sentence = f'OpenML marks this dataset as "{remote.status}", so it may be faulty.'
        notes.append(Notice("openml_inactive", sentence, is_warning=True))
    spec = spec.model_copy(update={"target": target, "drop": (*spec.drop, *ignored)})
    return assemble(replace(table, notes=(*notes, *table.notes)), spec, remote.name, source, splits)


def _fault_of(split: Split, rows: int) -> str:
    train = split.training_rows(rows)
    if not (len(train) and len(split.test)):
        return "have a fold with no training rows or no test rows"
    if min(train.min(), split.test.min()) < 0 or max(train.max(), split.test.max()) >= rows:
        return "name rows that its dataset does not have"
    return "test on training rows" if np.isin(split.test, train).any() else ""

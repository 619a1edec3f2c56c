"""OpenML datasets, tasks and suites. Their files are read like any other."""

import codecs
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from rlr.data.assemble import assemble
from rlr.data.column_types.registry import type_options
from rlr.data.dataset import Dataset
from rlr.data.formats.files import read_file
from rlr.data.sources.openml_cache import UnavailableError
from rlr.data.sources.openml_server import (
    RemoteTask,
    fetch_dataset,
    fetch_splits,
    fetch_suite,
    fetch_task,
)
from rlr.data.spec import FILE_OPTIONS, DatasetSpec
from rlr.data.table import refuse_options, tidy_name
from rlr.messages.errors import InputError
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
    return _load(task.dataset_id, spec, source, task)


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
            notes.append(f"{source} is run without its task {task_id}. {error}")
            print(notes[-1], file=sys.stderr)
    if not loaded:
        raise InputError(
            f"{source}: none of its {counted(len(task_ids), 'task')} is left. Choose another "
            'suite, or check the option "skip".'
        )
    if spec.skip:
        skipped = listed(map(str, spec.skip), most=len(spec.skip))
        notes.append(f'{source} is run without the tasks that "skip" names: {skipped}.')

    uses = Counter(dataset.name for dataset in loaded.values())
    prefix = f"{spec.name}-" if spec.name else ""
    first, *others = (
        dataset.changed(name=prefix + dataset.name + f"-{task_id}" * (uses[dataset.name] > 1))
        for task_id, dataset in loaded.items()
    )
    return [first.changed(notes=(*notes, *first.notes)), *others]


def _load(
    dataset_id: int, spec: DatasetSpec, source: str, task: RemoteTask | None = None
) -> Dataset:
    remote = fetch_dataset(dataset_id)
    if spec.target is None and len(remote.targets) != 1:
        found = f"several targets, {quoted(remote.targets)}" if remote.targets else "no target"
        raise InputError(f'{source}: it declares {found}. Choose one with the option "target".')
    target = remote.targets[0] if spec.target is None else spec.target
    notes = []
    if remote.path.suffix == ".arff" and not _is_utf8(remote.path):
        # OpenML serves what was uploaded, and names no encoding.
        spec = spec.model_copy(update={"encoding": "latin-1"})
        notes.append("The file is not UTF-8 and was read as Latin-1, so accents may be wrong.")
    table = read_file(remote.path, f"{source}, {remote.path.name}", spec)
    splits = fetch_splits(task, len(table.lines)) if task else ()

    # The other declared targets would give the chosen one away.
    names = set(table.names) - {table.names[table.position("target", target)]}
    others = remote.targets if len(remote.targets) > 1 else ()
    ignored = [name for name in map(tidy_name, (*remote.ignored, *others)) if name in names]
    if ignored:
        notes.append(f"Left out {quoted(ignored)}, which OpenML marks as not features.")
    if remote.status != "active":
        notes.append(f'OpenML marks this dataset as "{remote.status}", so it may be faulty.')
    spec = spec.model_copy(update={"target": target, "drop": (*spec.drop, *ignored)})
    return assemble(replace(table, notes=(*notes, *table.notes)), spec, remote.name, source, splits)


def _is_utf8(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            return all(codecs.iterdecode(iter(lambda: file.read(2**20), b""), "utf-8"))
        except UnicodeDecodeError:
            return False

"""OpenML datasets, tasks and suites. The `openml` package fetches files, and rlr reads them."""

import contextlib
import hashlib
import json
import os
import shutil
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from rlr.data.assemble import assemble
from rlr.data.dataset import Dataset, Split
from rlr.data.formats.files import read_file
from rlr.data.sources.openml_requests import UNSUPPORTED, UnavailableError, ask
from rlr.data.spec import FILE_OPTIONS, DatasetSpec
from rlr.data.table import refuse_options, tidy_name
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, listed, quoted

_FILE_OPTIONS = (*FILE_OPTIONS, "decimal")
_FIXED_BY_TASKS = ("target", "task", "groups", "time", "fold", "exposure")
_TASK_KINDS = {1: "classification", 2: "regression"}
_DAMAGED = "its cached file is damaged, and was removed. Run again to download it anew."


def load_dataset(
    dataset_id: int, spec: DatasetSpec, source: str = "", splits: tuple[Split, ...] = ()
) -> Dataset:
    what = f"OpenML dataset {dataset_id}"
    source = source or what
    refuse_options(spec, source, "an OpenML dataset", *_FILE_OPTIONS)
    found = ask(what, lambda openml: openml.datasets.get_dataset(dataset_id))
    targets = _names(found.default_target_attribute)
    if spec.target is None and len(targets) != 1:
        declared = f"several targets, {quoted(targets)}" if targets else "no target"
        raise InputError(f'{source}: it declares {declared}. Choose one with the option "target".')
    target = targets[0] if spec.target is None else spec.target
    path = _data_file(what, dataset_id, found.md5_checksum)
    table = read_file(path, f"{source}, {path.name}", spec)
    for fault in filter(None, (_fault_of(split, len(table.lines)) for split in splits)):
        raise InputError(
            f"{source}: its splits {fault}. Use openml: {dataset_id}, which makes its own."
        )

    notes = []
    # The other declared targets would give the chosen one away.
    others = targets if len(targets) > 1 else ()
    marked = _names(found.row_id_attribute, *(found.ignore_attribute or ()), *others)
    names = set(table.names) - {table.names[table.position("target", target)]}
    if ignored := [name for name in map(tidy_name, marked) if name in names]:
        sentence = f"Left out {quoted(ignored)}, which OpenML marks as not features."
        notes.append(Notice("openml_ignored_columns", sentence))
    # The package does not pass the status on.
    status = ElementTree.parse(path.with_name("description.xml")).findtext("{*}status", "active")
    if status != "active":
        sentence = f'OpenML marks this dataset as "{status}", so it may be faulty.'
        notes.append(Notice("openml_inactive", sentence, is_warning=True))
    spec = spec.model_copy(update={"target": target, "drop": (*spec.drop, *ignored)})
    return assemble(replace(table, notes=(*notes, *table.notes)), spec, found.name, source, splits)


def load_task(task_id: int, spec: DatasetSpec) -> Dataset:
    what = f"OpenML task {task_id}"
    refuse_options(spec, what, "a task, which fixes the target and the splits", *_FIXED_BY_TASKS)
    task = ask(what, lambda openml: openml.tasks.get_task(task_id))
    if (kind := _TASK_KINDS.get(task.task_type_id.value)) is None:
        raise InputError(f"{what}: {UNSUPPORTED}")
    # Asked so, the package removes splits that it cannot read, and the next run fetches them anew.
    ask(what, lambda openml: openml.tasks.get_task(task_id, download_splits=True), is_file=True)
    splits = tuple(
        Split(repeat, fold, *(np.sort(rows).astype(np.intp) for rows in samples[0]))
        for repeat, folds in sorted(task.download_split().split.items())
        for fold, samples in sorted(folds.items())
    )
    # OpenML has no checksum for splits. A file that was cut short lacks folds, or rows of some.
    sizes = {len(split.training_rows(0)) + len(split.test) for split in splits}
    stated = task.estimation_procedure["parameters"]
    count = int(stated.get("number_repeats") or 1) * int(stated.get("number_folds") or 1)
    if len(sizes) != 1 or len(splits) < count:
        shutil.rmtree(_cache_folder() / "tasks" / str(task_id))
        raise UnavailableError(f"{what}: {_DAMAGED}")
    spec = spec.model_copy(update={"target": task.target_name, "task": kind})
    return load_dataset(task.dataset_id, spec, what, splits)


def load_suite(suite_id: int, spec: DatasetSpec) -> list[Dataset]:
    """Load every task that can be. A `name` becomes a prefix, and equal names get their ids."""
    source = f"OpenML suite {suite_id}"
    column_options = (*_FIXED_BY_TASKS, "drop", "categorical", "text", "positive", "weights")
    refuse_options(spec, source, "a suite", *_FILE_OPTIONS, *column_options)
    task_ids = _tasks_of(source, suite_id)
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


def _cache_folder() -> Path:
    return Path(ask("OpenML's cache", lambda openml: openml.config.get_cache_directory()))


def _tasks_of(what: str, suite_id: int) -> list[int]:
    """The package never caches a suite, so that is done here."""
    path = _cache_folder() / "rlr_suites" / f"{suite_id}.json"
    with contextlib.suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    suite = ask(what, lambda openml: openml.study.get_suite(suite_id))
    task_ids = list(dict.fromkeys(suite.tasks or ()))
    with contextlib.suppress(OSError):  # Its tasks will report a cache that cannot be written.
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(task_ids), encoding="ascii")
    return task_ids


def _data_file(what: str, dataset_id: int, md5: str | None) -> Path:
    """The package checks only a download, so what it finds in its cache is checked here."""
    path = _cache_folder() / "datasets" / str(dataset_id) / f"dataset_{dataset_id}.pq"
    if not path.exists():
        got = ask(what, lambda openml: openml.datasets.get_dataset(dataset_id, True), is_file=True)
        path = Path(got.parquet_file or got.data_file)
    if path.suffix == ".arff":
        content = path.read_bytes().replace(os.linesep.encode(), b"\n")  # It was written as text.
        is_whole = not md5 or hashlib.md5(content, usedforsecurity=False).hexdigest() == md5.lower()
    else:
        is_whole = path.read_bytes().endswith(b"PAR1")  # It has no checksum, but a closing mark.
    if not is_whole:
        path.unlink()
        raise UnavailableError(f"{what}: {_DAMAGED}")
    return path


def _names(*texts: str | None) -> tuple[str, ...]:
    """OpenML joins several names with commas, sometimes in quotes."""
    names = ",".join(filter(None, texts)).split(",")
    return tuple(filter(None, (name.strip().strip(" \"'") for name in names)))


def _fault_of(split: Split, rows: int) -> str:
    train = split.training_rows(rows)
    if not (len(train) and len(split.test)):
        return "have a fold with no training rows or no test rows"
    if min(train.min(), split.test.min()) < 0 or max(train.max(), split.test.max()) >= rows:
        return "name rows that its dataset does not have"
    return "test on training rows" if np.isin(split.test, train).any() else ""

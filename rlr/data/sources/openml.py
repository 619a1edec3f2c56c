"""OpenML datasets, tasks and suites. Their ARFF files are read like any other."""

from collections import Counter
from dataclasses import replace

from rlr.data.assemble import assemble
from rlr.data.dataset import Dataset, Split
from rlr.data.formats.files import read_file
from rlr.data.sources.openml_server import fetch_dataset, fetch_suite, fetch_task
from rlr.data.spec import DatasetSpec
from rlr.data.table import refuse_options, tidy_name
from rlr.errors import InputError
from rlr.wording import quoted

_FILE_OPTIONS = ("sep", "decimal", "encoding", "sheet")


def load_dataset(dataset_id: int, spec: DatasetSpec) -> Dataset:
    source = f"OpenML dataset {dataset_id}"
    refuse_options(spec, source, "OpenML data", *_FILE_OPTIONS)
    return _load(dataset_id, spec, source)


def load_task(task_id: int, spec: DatasetSpec) -> Dataset:
    source = f"OpenML task {task_id}"
    form = "a task, which fixes the target and the splits"
    refuse_options(spec, source, "OpenML data", *_FILE_OPTIONS)
    refuse_options(spec, source, form, "target", "groups")
    task = fetch_task(task_id)
    return _load(
        task.dataset_id, spec.model_copy(update={"target": task.target}), source, task.splits
    )


def load_suite(suite_id: int, spec: DatasetSpec) -> list[Dataset]:
    """Load every task. A `name` becomes a prefix, and the task's id tells namesakes apart."""
    column_options = ("target", "groups", "drop", "categorical", "positive")
    refuse_options(spec, f"OpenML suite {suite_id}", "a suite", *_FILE_OPTIONS, *column_options)
    task_ids = fetch_suite(suite_id)
    datasets = [load_task(task_id, spec.model_copy(update={"name": None})) for task_id in task_ids]
    uses = Counter(dataset.name for dataset in datasets)
    prefix = f"{spec.name}-" if spec.name else ""
    return [
        one.changed(name=prefix + one.name + (f"-{task_id}" if uses[one.name] > 1 else ""))
        for task_id, one in zip(task_ids, datasets, strict=True)
    ]


def _load(
    dataset_id: int, spec: DatasetSpec, source: str, splits: tuple[Split, ...] = ()
) -> Dataset:
    remote = fetch_dataset(dataset_id)
    table = read_file(remote.path, str(remote.path), spec)
    if spec.target is None and len(remote.targets) != 1:
        found = f"several targets, {quoted(remote.targets)}" if remote.targets else "no target"
        raise InputError(f'{source}: it declares {found}. Choose one with the option "target".')
    target = remote.targets[0] if spec.target is None else spec.target
    rows = len(table.lines)
    if any(
        ((part < 0) | (part >= rows)).any()
        for one in splits
        for part in (one.training_rows(rows), one.test)
    ):
        raise InputError(
            f"{source}: its splits name rows that its dataset does not have. "
            f"Use openml: {dataset_id}, which makes splits of its own."
        )

    # The other declared targets would give the chosen one away.
    names = {column.name for column in table.columns}
    named = replace(table, origin=source)
    names.discard(table.columns[named.position("target", target)].name)
    others = remote.targets if len(remote.targets) > 1 else ()
    ignored = [name for name in map(tidy_name, (*remote.ignored, *others)) if name in names]
    notes = []
    if ignored:
        notes.append(f"Left out {quoted(ignored)}, which OpenML marks as not features.")
    if remote.status != "active":
        notes.append(f'OpenML marks this dataset as "{remote.status}", so it may be faulty.')
    spec = spec.model_copy(update={"target": target, "drop": (*spec.drop, *ignored)})
    table = replace(named, line_prefix=f", {remote.path}:", notes=tuple(notes))
    return assemble(table, spec, remote.name, source, splits)

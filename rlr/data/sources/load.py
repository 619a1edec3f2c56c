"""Any source to datasets."""

import hashlib
from dataclasses import replace
from pathlib import Path

from rlr.data.assemble import assemble
from rlr.data.dataset import Dataset
from rlr.data.folds import with_first_splits
from rlr.data.formats.files import read_file
from rlr.data.sources.catalogue import catalogue
from rlr.data.sources.openml import load_dataset, load_suite, load_task
from rlr.data.sources.python import load_call
from rlr.data.sources.tabarena import load_tables
from rlr.data.sources.test_table import with_test_table
from rlr.data.spec import FILE_OPTIONS, ROLES, SOURCES, DatasetSpec
from rlr.data.table import Table, refuse_options
from rlr.messages.errors import InputError, did_you_mean
from rlr.messages.notice import Notice
from rlr.messages.wording import quote
from rlr.system.bundled import bundled
from rlr.system.files import user_path

_COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst")


def load(spec: DatasetSpec, base: Path) -> list[Dataset]:
    """Read what `spec` names: one dataset, or a suite's several. Relative paths start at `base`."""
    origin = spec.name or spec.path or spec.bundled or "this dataset"
    if spec.openml_suite is None:
        refuse_options(spec, origin, "anything but a suite", "skip")
    if spec.call is None:
        refuse_options(spec, origin, 'anything but "call"', "args")
    if spec.tabarena is None:
        refuse_options(spec, origin, 'anything but "tabarena"', "folder")
    datasets = (with_first_splits(dataset, spec.splits) for dataset in _load(spec, base))
    return [with_test_table(dataset, spec, base) for dataset in datasets]


def _load(spec: DatasetSpec, base: Path) -> list[Dataset]:
    if spec.call is not None:
        return [load_call(spec)]
    if spec.bundled is not None:
        return [_load_bundled(spec.bundled, spec)]
    if spec.path is not None:
        return [_load_file(base / user_path(spec.path), spec)]
    if spec.openml is not None:
        return [load_dataset(spec.openml, spec)]
    if spec.openml_task is not None:
        return [load_task(spec.openml_task, spec)]
    if spec.openml_suite is not None:
        return load_suite(spec.openml_suite, spec)
    if spec.tabarena is not None:
        return load_tables(spec.tabarena, spec, base)
    raise InputError(f"A dataset needs one of: {', '.join(SOURCES)}.")


def _load_file(path: Path, spec: DatasetSpec) -> Dataset:
    table = read_file(path, path.name, spec)
    if table.is_libsvm and table.has("qid"):
        table, spec = _with_queries_as_groups(table, spec)
    unpacked = Path(path.stem) if path.suffix.lower() in _COMPRESSED else path
    return assemble(table, spec, unpacked.stem, path.name)


def _with_queries_as_groups(table: Table, spec: DatasetSpec) -> tuple[Table, DatasetSpec]:
    """Keep each query in one fold, unless the options say how to split or give it another role."""
    options = (*ROLES, "categorical", "keep", "fold", "drop")
    if any(table.names[at] == "qid" for key in options for at in table.listed(spec, key)):
        return table, spec
    is_split = spec.fold or any(given is not None for given in (spec.groups, spec.time, spec.test))
    if is_split or spec.independent or spec.keeps_every_column:
        spec = spec.model_copy(update={"drop": (*spec.drop, "qid")})
        note = Notice("qid_left_out", 'Left out "qid", which only marks groups.', "qid")
    else:
        spec = spec.model_copy(update={"groups": "qid"})
        note = Notice("qid_groups", 'Rows with one "qid" stay in one fold.', "qid")
    return replace(table, notes=(*table.notes, note)), spec


def _load_bundled(name: str, spec: DatasetSpec) -> Dataset:
    entries = catalogue()
    if name not in entries:
        hint = did_you_mean(name, entries) or ' "rlr datasets" lists them; a file needs "path".'
        raise InputError(f"There is no bundled dataset {quote(name)}.{hint}")
    entry = entries[name]
    refuse_options(spec, name, "a bundled dataset", "target", *FILE_OPTIONS, "decimal")
    path = bundled("datasets") / f"{name}.csv"
    if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != entry.sha256:
        raise InputError(
            f"{path}: the file is missing or differs from its checksum in the catalogue. "
            'Restore it or install rlr again; read a changed copy with "path".'
        )
    positive = entry.positive if spec.positive is None else spec.positive
    known = {"target": "class", "header": True, "sep": ",", "positive": positive}
    spec = spec.model_copy(update=known)
    dataset = assemble(read_file(path, name, spec), spec, name, entry.credit)
    traps = (Notice("known_trap", sentence) for sentence in entry.traps)
    return dataset.changed(notes=(*traps, *dataset.notes))

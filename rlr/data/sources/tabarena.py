"""TabArena's tables and splits, from OpenML or an offline copy, and its published errors."""

import os
import tomllib
from pathlib import Path

import pandas as pd

from rlr.data.assemble import assemble
from rlr.data.dataset import Dataset
from rlr.data.folds import read_folds
from rlr.data.formats.files import read_file
from rlr.data.scores import read_score_table, texts_of
from rlr.data.sources.openml import load_task
from rlr.data.sources.openml_requests import UnavailableError
from rlr.data.spec import DatasetSpec
from rlr.data.table import refuse_options
from rlr.messages.errors import InputError, did_you_mean
from rlr.messages.wording import counted, quote
from rlr.system.bundled import bundled
from rlr.system.files import user_path

FOLDER_VARIABLE = "RLR_TABARENA"
_FOLDS = 3
# Any other would make the table or its splits something else than TabArena's.
_OPTIONS = ("tabarena", "folder", "splits", "subgroups")


def tasks() -> dict[str, dict[str, int]]:
    """Return each table's OpenML `task`, and the `repeats` that TabArena uses."""
    return tomllib.loads((bundled("datasets") / "tabarena.toml").read_text(encoding="utf-8"))


def is_offline_copy(folder: Path) -> bool:
    return (folder / "index.csv").is_file() and (folder / "tables").is_dir()


def offline_folder(given: str | None, base: Path) -> Path | None:
    """The variable stands in for a folder that is not here, as in a study made by someone else."""
    folders = [] if given is None else [base / user_path(given)]
    if named := os.environ.get(FOLDER_VARIABLE):
        folders.append(user_path(named))
    if folders and not any(map(is_offline_copy, folders)):
        raise InputError(
            f"{named or given}: this is no copy of TabArena, which holds index.csv and tables/. "
            f"Mend the path, or set the environment variable {FOLDER_VARIABLE} to such a copy."
        )
    return next(filter(is_offline_copy, folders), None)


def load_tables(wanted: str, spec: DatasetSpec, base: Path) -> list[Dataset]:
    others = [key for key in DatasetSpec.model_fields if key not in _OPTIONS]
    refuse_options(spec, wanted, "TabArena's tables", *others)
    known, folder = tasks(), offline_folder(spec.folder, base)
    index = None if folder is None else _index(folder)
    available = list(known if index is None else index)
    names = available if wanted.strip().lower() == "all" else [_table_named(wanted)]
    datasets = []
    for name in names:
        task, repeats = known[name]["task"], known[name]["repeats"]
        plain = DatasetSpec(name=name, tabarena=name, subgroups=spec.subgroups)
        if folder is None or index is None:
            dataset = _download(task, plain)
        elif name in index:
            dataset = _from_folder(folder, name, *index[name], plain)
        else:
            raise InputError(f"{folder}: it has no copy of {quote(name)}. Leave that table out.")
        splits = tuple(split for split in dataset.official_splits if split.repeat < repeats)
        if [split.fold for split in splits] != [*range(_FOLDS)] * repeats:
            raise InputError(
                f"{name}: TabArena has {repeats} repeats of {_FOLDS} folds here, but "
                f"{folder or 'OpenML'} gives other splits. Use a faithful copy."
            )
        datasets.append(dataset.changed(official_splits=splits, splitting="TabArena's folds"))
    return datasets


def _table_named(wanted: str) -> str:
    for name in (known := tasks()):
        if name.casefold() == wanted.strip().casefold():
            return name
    hint = did_you_mean(wanted, known) or " datasets/tabarena.toml lists them."
    raise InputError(f"TabArena has no table {quote(wanted)}.{hint}")


def _download(task: int, spec: DatasetSpec) -> Dataset:
    try:
        return load_task(task, spec)
    except UnavailableError as error:
        raise InputError(
            f"{error} To work offline, set the environment variable {FOLDER_VARIABLE} to a folder "
            "with a copy of TabArena: see docs/tabarena.md."
        ) from None


def _index(folder: Path) -> dict[str, tuple[str, str]]:
    """Return the target and the task of each table in the folder."""
    table = read_score_table(folder / "index.csv")
    keys = ("name", "target", "kind")
    columns = (texts_of(table.columns[table.position("folder", key)]) for key in keys)
    return {
        _table_named(name): (target, kind if kind == "regression" else "classification")
        for name, target, kind in zip(*columns, strict=True)
    }


def _from_folder(folder: Path, name: str, target: str, task: str, spec: DatasetSpec) -> Dataset:
    paths = (folder / "tables" / f"{name}{part}.parquet" for part in ("", ".folds"))
    table, folds = (read_file(path, path.name, DatasetSpec()) for path in paths)
    if len(folds.lines) != len(table.lines):
        raise InputError(
            f"{folds.origin}: it has {counted(len(folds.lines), 'row')}, and its table "
            f"{len(table.lines):,}. Use a faithful copy."
        )
    spec = spec.model_copy(update={"target": target, "task": task})
    source = f"An offline copy of OpenML task {tasks()[name]['task']}"
    return assemble(table, spec, name, source, read_folds(folds, folds.columns))


def published_errors() -> pd.DataFrame:
    """Return TabArena's errors and times on its first split. Their NOTICE gives the source."""
    return pd.read_csv(bundled("datasets") / "tabarena_results" / "first_split.csv.gz")

"""TabArena's tables, splits and published errors: downloaded, or from an offline folder."""

import contextlib
import hashlib
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from rlr.data.assemble import assemble
from rlr.data.dataset import Dataset
from rlr.data.folds import read_folds
from rlr.data.formats.files import read_file
from rlr.data.scores import read_score_table, texts_of
from rlr.data.sources.openml import load_task
from rlr.data.sources.openml_cache import RefusedError, Resource, UnavailableError
from rlr.data.spec import DatasetSpec
from rlr.data.table import refuse_options
from rlr.messages.errors import InputError, did_you_mean
from rlr.messages.wording import counted, quote
from rlr.system.bundled import bundled
from rlr.system.files import user_path

FOLDER_VARIABLE = "RLR_TABARENA"
RESULTS = "results_per_split.csv"
RESULTS_URL = (
    "https://raw.githubusercontent.com/autogluon/tabarena/29bdbf9c16e8d7363a365ab619c5ba0311691dc7/"
    "packages/tabflow_slurm/experiments/eval_output/example_tabarena_v0pt1_local/subsets/lite/"
    + RESULTS
)
RESULTS_SHA256 = "1f6c9a570c74d1b216cc83c1361edb28165f37d0c5e75afabfee5c4f2107e301"
_FOLDS = 3
# Any other would make the table or its splits something else than TabArena's.
_OPTIONS = ("tabarena", "folder", "splits", "subgroups")


def tasks() -> dict[str, dict[str, int]]:
    """Return each table's OpenML `task`, and the `repeats` that TabArena uses."""
    return tomllib.loads((bundled("datasets") / "tabarena.toml").read_text(encoding="utf-8"))


def offline_folder(given: str | None, base: Path) -> Path | None:
    if given is not None:
        return base / user_path(given)
    return user_path(named) if (named := os.environ.get(FOLDER_VARIABLE)) else None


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
        plain = DatasetSpec(name=name, subgroups=spec.subgroups)
        if folder is None or index is None:
            with _naming_the_offline_way():
                dataset = load_task(task, plain)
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
    table, folds = (read_file(path, str(path), DatasetSpec()) for path in paths)
    if len(folds.lines) != len(table.lines):
        raise InputError(
            f"{folds.origin}: it has {counted(len(folds.lines), 'row')}, and its table "
            f"{len(table.lines):,}. Use a faithful copy."
        )
    spec = spec.model_copy(update={"target": target, "task": task})
    source = f"An offline copy of OpenML task {tasks()[name]['task']}"
    return assemble(table, spec, name, source, read_folds(folds, folds.columns))


def published_errors(folder: Path | None) -> pd.DataFrame:
    """Return the rows of TabArena's own file, which must be the pinned one."""
    if folder is None:
        place = f"rlr_tabarena/{RESULTS}"
        with _naming_the_offline_way():
            return Resource("TabArena's results", RESULTS_URL, place, _read, needs_key=False).get()
    try:
        return _read(folder / RESULTS)
    except (ValueError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{folder / RESULTS}: {cause}. Copy it from {RESULTS_URL}") from None


def _read(path: Path, _: bool = True) -> pd.DataFrame:
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != RESULTS_SHA256:
            raise ValueError("its SHA-256 is not that of the published file")
    return pd.read_csv(path)


@contextlib.contextmanager
def _naming_the_offline_way() -> Iterator[None]:
    try:
        yield
    except (UnavailableError, RefusedError) as error:
        raise InputError(
            f"{error} To work offline, set the environment variable {FOLDER_VARIABLE} to a folder "
            "with a copy of TabArena: see docs/tabarena.md."
        ) from None

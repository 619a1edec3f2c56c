"""What OpenML says of its datasets, tasks and suites, and their files."""

import contextlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rlr.data.dataset import Split
from rlr.data.sources.openml_cache import RefusedError, Resource, UnavailableError, cache_folder
from rlr.messages.errors import InputError
from rlr.messages.wording import counted, quote

_TASK_TYPES = {"1": "classification", "2": "regression"}


@dataclass(frozen=True)
class RemoteDataset:
    name: str
    path: Path
    targets: tuple[str, ...]
    ignored: tuple[str, ...]
    status: str


@dataclass(frozen=True)
class RemoteTask:
    id: int
    kind: str
    dataset_id: int
    target: str
    splits_url: str
    # Over all repeats, or 0 where the task does not say.
    folds: int


def fetch_dataset(dataset_id: int) -> RemoteDataset:
    what, folder = f"OpenML dataset {dataset_id}", f"datasets/{dataset_id}"
    found = _describe(
        what, f"data/{dataset_id}", f"{folder}/description.xml", "data_set_description"
    )
    files = []
    skips_parquet = os.environ.get("OPENML_SKIP_PARQUET", "").lower() == "true"
    if (url := _text(found, "parquet_url")) and not skips_parquet:
        place = f"{folder}/dataset_{dataset_id}.pq"
        files.append(Resource(what, url, place, _check_parquet, needs_key=False))
    if url := _text(found, "url"):
        md5 = _text(found, "md5_checksum") or None
        files.append(Resource(what, url, f"{folder}/dataset.arff", _check_arff, md5))
    return RemoteDataset(
        name=_text(found, "name") or str(dataset_id),
        path=_first_available(what, files).path,
        targets=_names(found, "default_target_attribute"),
        ignored=_names(found, "row_id_attribute") + _names(found, "ignore_attribute"),
        status=_text(found, "status") or "active",
    )


def fetch_task(task_id: int) -> RemoteTask:
    what = f"OpenML task {task_id}"
    found = _describe(what, f"task/{task_id}", f"tasks/{task_id}/task.xml", "task")
    if _text(found, "task_type_id") not in _TASK_TYPES:
        raise InputError(
            f"{what}: its type is {quote(_text(found, 'task_type'))}. "
            "Choose a task of supervised classification or regression."
        )
    dataset, target, url = (
        _text(found, tag) for tag in ("data_set_id", "target_feature", "data_splits_url")
    )
    if not (dataset.isdecimal() and target and url):
        raise InputError(f"{what}: it lacks its dataset, target or splits. Choose another task.")
    counts = {
        parameter.get("name"): int(text)
        for parameter in found.iterfind(".//{*}parameter")
        if (text := (parameter.text or "").strip()).isdecimal()
    }
    folds = counts.get("number_repeats", 1) * counts.get("number_folds", 0)
    kind = _TASK_TYPES[_text(found, "task_type_id")]
    return RemoteTask(task_id, kind, int(dataset), target, url, folds)


def fetch_splits(task: RemoteTask, rows: int) -> tuple[Split, ...]:
    """Return the splits of a task whose dataset has this many rows."""

    def parse(path: Path, is_verified: bool) -> tuple[Split, ...]:
        splits = _read_splits(path)
        sizes = {len(split.training_rows(rows)) + len(split.test) for split in splits}
        if not splits or len(splits) < task.folds:
            raise ValueError(f"it has {counted(len(splits), 'fold')} of {task.folds or 'any'}")
        if len(sizes) > 1 or not (is_verified or sizes == {rows}):
            raise ValueError("some of its folds lack rows")
        return splits

    what = f"OpenML task {task.id}"
    splits = Resource(what, task.splits_url, f"tasks/{task.id}/datasplits.arff", parse).get()
    for split in splits:
        train = split.training_rows(rows)
        listed = np.concatenate([train, split.test])
        if listed.min() < 0 or listed.max() >= rows:
            fault = "name rows that its dataset does not have"
        elif not (len(train) and len(split.test)):
            fault = "have a fold with no training rows or no test rows"
        elif np.isin(split.test, train).any():
            fault = "test on training rows"
        else:
            continue
        raise InputError(
            f"{what}: its splits {fault}. "
            f"Use openml: {task.dataset_id}, which makes splits of its own."
        )
    return splits


def fetch_suite(suite_id: int) -> list[int]:
    """Return the suite's task ids."""
    what, place = f"OpenML suite {suite_id}", f"rlr_suites/{suite_id}"
    # A cache may hold the ids alone, as JSON, from an earlier release.
    with contextlib.suppress(OSError, ValueError):
        return json.loads((cache_folder() / f"{place}.json").read_bytes())
    found = _describe(what, f"study/{suite_id}", f"{place}.xml", "study")
    tasks = [int(task.text or 0) for task in found.iterfind("{*}tasks/{*}task_id")]
    if not tasks or _text(found, "main_entity_type") == "run":
        raise InputError(f"{what}: it is not a collection of tasks. Check the id.")
    return list(dict.fromkeys(tasks))


def _describe(what: str, call: str, place: str, root: str) -> ElementTree.Element:
    def parse(path: Path, is_verified: bool) -> ElementTree.Element:
        try:
            found = ElementTree.parse(path).getroot()
        except ElementTree.ParseError as error:
            raise ValueError(error) from None
        if found.tag.rpartition("}")[2] != root:
            raise ValueError("it is some other page")
        return found

    return Resource(what, call, place, parse).get()


def _text(found: ElementTree.Element, tag: str) -> str:
    return found.findtext(f".//{{*}}{tag}", "").strip()


def _names(found: ElementTree.Element, tag: str) -> tuple[str, ...]:
    """OpenML repeats the tag, or joins several names with commas, sometimes in quotes."""
    joined = ",".join(element.text or "" for element in found.iterfind(f"{{*}}{tag}"))
    return tuple(filter(None, (name.strip().strip(" \"'") for name in joined.split(","))))


def _first_available(what: str, files: list[Resource[bool]]) -> Resource[bool]:
    """Any cached form spares a download. OpenML names a Parquet file even where there is none."""
    for file in files:
        if file.cached():
            return file
    failure: InputError = RefusedError(f"{what}: it has no data file. Choose another dataset.")
    for file in files:
        try:
            file.download()
            return file
        except (RefusedError, UnavailableError) as error:
            # An outage outranks a refusal, since a later run may get that form of the file.
            if isinstance(error, UnavailableError) or isinstance(failure, RefusedError):
                failure = error
    raise failure


def _check_parquet(path: Path, is_verified: bool) -> bool:
    """The footer comes last, so a file cut short has none."""
    try:
        with path.open("rb") as file:
            return pq.read_metadata(file).num_columns > 0
    except (pa.ArrowException, OSError):
        raise ValueError("it is not a whole Parquet file") from None


def _check_arff(path: Path, is_verified: bool) -> bool:
    with path.open("rb") as file:
        if not (is_verified and any(line.strip().lower().startswith(b"@data") for line in file)):
            raise ValueError("it is not a whole ARFF file")
    return True


def _read_splits(path: Path) -> tuple[Split, ...]:
    """These files are plain and have millions of rows, so pandas reads what follows the header."""
    names = []
    with path.open("rb") as file:
        while (line := file.readline().lower()) and line.strip() != b"@data":
            names += line.decode().split()[1:2] if line.startswith(b"@attribute") else []
        names = [name.strip("'\"") for name in names]
        types = {"type": "category", "rowid": np.intp, "repeat": int, "fold": int}
        if not types.keys() <= set(names):
            raise ValueError("it is not a table of splits")
        frame = pd.read_csv(file, names=names, dtype=types, comment="%", skipinitialspace=True)
    if not frame["type"].isin(["TRAIN", "TEST"]).all():
        raise ValueError("a row is neither TRAIN nor TEST")
    return tuple(
        Split(
            int(repeat),
            int(fold),
            *(np.sort(rows["rowid"][rows["type"] == part]) for part in ("TRAIN", "TEST")),
        )
        for (repeat, fold), rows in frame.groupby(["repeat", "fold"])
    )

"""Downloads by the `openml` package, with what it lacks: a deadline and checks of its cache."""

import contextlib
import hashlib
import json
import math
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree

import numpy as np

from rlr.data.columns.categories import as_number
from rlr.data.dataset import Split
from rlr.messages.errors import InputError
from rlr.messages.wording import quote

_TIMEOUT_VARIABLE = "RLR_OPENML_TIMEOUT"
_SKIP_PARQUET = "OPENML_SKIP_PARQUET"
_DESCRIPTION_SECONDS = 30
_FILE_FACTOR = 10  # A file gets this many times as long as a description.
_TASK_KINDS = {1: "classification", 2: "regression"}
# The codes of OpenML's errors.
_OVERLOADED, _BAD_KEY, _PRIVATE, _UNKNOWN = 107, 103, 602, (111, 151, 601)
_T = TypeVar("_T")


class UnavailableError(InputError):
    """The fault is in the network, the server or this machine, and not in what was asked for."""


@dataclass(frozen=True)
class RemoteDataset:
    name: str
    path: Path
    targets: tuple[str, ...]
    ignored: tuple[str, ...]
    status: str


@dataclass(frozen=True)
class RemoteTask:
    kind: str
    dataset_id: int
    target: str
    splits: tuple[Split, ...]


def fetch_dataset(dataset_id: int) -> RemoteDataset:
    what = f"OpenML dataset {dataset_id}"
    found = _ask(what, lambda openml: openml.datasets.get_dataset(dataset_id))
    folder = _cache_folder() / "datasets" / str(dataset_id)

    def download(openml: Any) -> Path:
        dataset = openml.datasets.get_dataset(dataset_id, download_data=True)
        return Path(dataset.parquet_file or dataset.data_file)

    if not (path := folder / f"dataset_{dataset_id}.pq").exists():
        path = _ask(what, download, _FILE_FACTOR)
    if not _is_whole(path, found.md5_checksum):
        path.unlink()
        raise _damaged(what)
    # The package does not pass the status on.
    status = ElementTree.parse(folder / "description.xml").findtext("{*}status", "active")
    ignored = _names(found.row_id_attribute, *(found.ignore_attribute or ()))
    return RemoteDataset(found.name, path, _names(found.default_target_attribute), ignored, status)


def fetch_task(task_id: int) -> RemoteTask:
    what = f"OpenML task {task_id}"
    task = _ask(what, lambda openml: openml.tasks.get_task(task_id))
    if (kind := _TASK_KINDS.get(task.task_type_id.value)) is None:
        raise _unsupported(what)
    # Asked so, the package removes splits that it cannot read, and the next run fetches them anew.
    _ask(what, lambda openml: openml.tasks.get_task(task_id, download_splits=True), _FILE_FACTOR)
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
        raise _damaged(what)
    return RemoteTask(kind, task.dataset_id, task.target_name, splits)


def fetch_suite(suite_id: int) -> list[int]:
    """Return the suite's task ids. The package never caches these, so that is done here."""
    path = _cache_folder() / "rlr_suites" / f"{suite_id}.json"
    with contextlib.suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    suite = _ask(f"OpenML suite {suite_id}", lambda openml: openml.study.get_suite(suite_id))
    task_ids = list(dict.fromkeys(suite.tasks or ()))
    with contextlib.suppress(OSError):  # Its tasks will report a cache that cannot be written.
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(task_ids), encoding="ascii")
    return task_ids


def _is_whole(path: Path, md5: str | None) -> bool:
    """The package checks only a download, and never what it finds in its cache."""
    content = path.read_bytes()
    if path.suffix != ".arff":
        return content.endswith(b"PAR1")  # Parquet has no checksum, but it has a closing mark.
    content = content.replace(os.linesep.encode(), b"\n")  # The package wrote it as text.
    return not md5 or hashlib.md5(content, usedforsecurity=False).hexdigest() == md5.lower()


def _names(*texts: str | None) -> tuple[str, ...]:
    """OpenML joins several names with commas, sometimes in quotes."""
    names = ",".join(filter(None, texts)).split(",")
    return tuple(filter(None, (name.strip().strip(" \"'") for name in names)))


@contextlib.contextmanager
def _preferring_arff() -> Iterator[None]:
    """Only ARFF has a checksum. The package takes this choice from the environment alone."""
    is_chosen = _SKIP_PARQUET in os.environ
    os.environ.setdefault(_SKIP_PARQUET, "true")
    try:
        yield
    finally:
        if not is_chosen:
            del os.environ[_SKIP_PARQUET]


def _package() -> Any:
    try:
        import openml  # Takes seconds, and creates folders.
    except OSError as error:
        raise _unusable_cache(error) from None
    return openml


def _cache_folder() -> Path:
    return Path(_package().config.get_cache_directory())


def _ask(what: str, request: Callable[[Any], _T], patience: int = 1) -> _T:
    """Call the package in a thread, since its requests would wait for ever on a stalled server."""
    seconds = as_number(os.environ.get(_TIMEOUT_VARIABLE, str(_DESCRIPTION_SECONDS))) * patience
    if not 0 < seconds < math.inf:
        raise UnavailableError(f"{_TIMEOUT_VARIABLE} must be a number of seconds above 0.")
    openml = _package()
    outcome: Future[_T] = Future()

    def run() -> None:
        try:
            outcome.set_result(request(openml))
        except Exception as error:
            outcome.set_exception(_explained(what, error))

    try:
        with _preferring_arff():
            threading.Thread(target=run, daemon=True).start()
            return outcome.result(min(seconds, threading.TIMEOUT_MAX))
    except TimeoutError:
        raise UnavailableError(
            f"{what}: the server did not answer in full within {seconds:g} seconds. Try again "
            f"later, or raise the environment variable {_TIMEOUT_VARIABLE}."
        ) from None


def _explained(what: str, error: Exception) -> InputError:
    """The package's own messages are not repeated: their addresses may hold the user's key."""
    from openml import exceptions
    from requests import RequestException

    key = "the apikey in the openml package's configuration"
    code = error.code if isinstance(error, exceptions.OpenMLServerException) else None
    if isinstance(error, exceptions.OpenMLPrivateDatasetError) or code == _PRIVATE:
        return InputError(f"{what}: it is private. Set {key} to that of someone with access.")
    if code == _BAD_KEY:
        return UnavailableError(f"{what}: the server refuses the key. Mend or remove {key}.")
    if isinstance(error, exceptions.OpenMLServerException) and code != _OVERLOADED:
        remedy = "Check the id." if code in _UNKNOWN else "Choose another, or tell OpenML."
        return InputError(f"{what}: the server answered {quote(error.message)}. {remedy}")
    if isinstance(error, NotImplementedError):
        return _unsupported(what)
    if isinstance(error, exceptions.OpenMLHashException):
        return UnavailableError(
            f"{what}: the download does not match its checksum. Try again later. If that fails "
            f"too, set {_SKIP_PARQUET}=false to take its Parquet file, which has no checksum."
        )
    if isinstance(error, RequestException):
        return UnavailableError(
            f"{what}: it is not cached, and the server cannot be reached or broke off. "
            "Check the network, and try again."
        )
    if isinstance(error, OSError):
        return _unusable_cache(error)
    return UnavailableError(
        f"{what}: the server's reply cannot be used, as when it is overloaded or a proxy answers "
        "for it. Check the id and the network, and try again later."
    )


def _unsupported(what: str) -> InputError:
    return InputError(f"{what}: it is no task of supervised classification or regression.")


def _damaged(what: str) -> UnavailableError:
    return UnavailableError(
        f"{what}: its cached file is damaged, and was removed. Run again to download it anew."
    )


def _unusable_cache(error: OSError) -> UnavailableError:
    return UnavailableError(
        f"OpenML's cache cannot be used ({error}). "
        "Set OPENML_CACHE_DIR to a folder that you can write to."
    )

"""Downloads through the openml package, with deadlines and plain messages."""

import json
import math
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree

import numpy as np

from rlr.data.columns.categories import as_number
from rlr.data.dataset import Split
from rlr.errors import InputError

_TIMEOUT_VARIABLE = "RLR_OPENML_TIMEOUT"
_DESCRIPTION_SECONDS = 30
_FILE_FACTOR = 10  # A file gets this many times as long as a description.
_T = TypeVar("_T")


@dataclass(frozen=True)
class RemoteDataset:
    name: str
    path: Path
    targets: tuple[str, ...]
    ignored: tuple[str, ...]
    status: str


@dataclass(frozen=True)
class RemoteTask:
    dataset_id: int
    target: str
    splits: tuple[Split, ...]


def fetch_dataset(dataset_id: int) -> RemoteDataset:
    what = f"OpenML dataset {dataset_id}"
    with _client(what) as openml:
        # Asking for the description alone first finds a stalled server sooner.
        _within_deadline(what, lambda: openml.datasets.get_dataset(dataset_id))
        found = _within_deadline(
            what, lambda: openml.datasets.get_dataset(dataset_id, download_data=True), _FILE_FACTOR
        )
        path = Path(found.data_file)
        # The package drops the status, but keeps the description that holds it.
        status = ElementTree.parse(path.with_name("description.xml")).findtext("{*}status")
    return RemoteDataset(
        name=found.name,
        path=path,
        targets=_names([found.default_target_attribute]),
        ignored=_names([found.row_id_attribute, *(found.ignore_attribute or ())]),
        status=status or "active",
    )


def fetch_task(task_id: int) -> RemoteTask:
    what = f"OpenML task {task_id}"
    with _client(what) as openml:
        task = _within_deadline(what, lambda: openml.tasks.get_task(task_id))
        if task.task_type_id != openml.tasks.TaskType.SUPERVISED_CLASSIFICATION:
            raise InputError(
                f'{what}: its type is "{task.task_type}". Choose a supervised classification task.'
            )
        split = _within_deadline(what, task.download_split, _FILE_FACTOR)
        splits = tuple(
            Split(repeat, fold, *(np.sort(rows).astype(np.intp) for rows in samples[0]))
            for repeat, folds in sorted(split.split.items())
            for fold, samples in sorted(folds.items())
        )
    return RemoteTask(task.dataset_id, task.target_name, splits)


def fetch_suite(suite_id: int) -> list[int]:
    """Return the suite's task ids. The package caches everything but these."""
    what = f"OpenML suite {suite_id}"
    with _client(what) as openml:
        cached = Path(openml.config.get_cache_directory(), "rlr_suites", f"{suite_id}.json")
        if not cached.exists():
            tasks = _within_deadline(what, lambda: openml.study.get_suite(suite_id)).tasks
            if not tasks:
                raise InputError(f"{what}: it has no tasks. Check the id.")
            cached.parent.mkdir(parents=True, exist_ok=True)
            partial = cached.with_suffix(f".{os.getpid()}")
            partial.write_text(json.dumps(tasks), encoding="utf-8")
            partial.replace(cached)
        return json.loads(cached.read_text(encoding="utf-8"))


def _names(listed: list[str | None]) -> tuple[str, ...]:
    """OpenML joins several names with commas, sometimes in quotes."""
    names = (name.strip(" \"'") for joined in listed for name in (joined or "").split(","))
    return tuple(filter(None, names))


@contextmanager
def _client(what: str) -> Iterator[Any]:
    """Lend the openml module, set to fail early, and turn its failures into messages."""
    try:
        import openml  # Takes seconds, and creates folders.
    except OSError as error:
        raise _failure(what, error) from None

    policy = openml.config.retry_policy, openml.config.connection_n_retries
    skip_parquet = os.environ.get("OPENML_SKIP_PARQUET")
    openml.config.set_retry_policy("human", 2)
    os.environ["OPENML_SKIP_PARQUET"] = "true"  # Only the ARFF file comes with a checksum.
    try:
        with warnings.catch_warnings(action="ignore"):
            yield openml
    except InputError:
        raise
    except openml.exceptions.OpenMLServerException as error:
        raise InputError(f'{what}: the server answered "{error.message}". Check the id.') from None
    except openml.exceptions.OpenMLHashException:
        raise InputError(
            f"{what}: the download does not match its checksum. Try again later."
        ) from None
    except Exception as error:  # A bad reply surfaces as anything from KeyError to ExpatError.
        raise _failure(what, error) from None
    finally:
        openml.config.set_retry_policy(*policy)
        del os.environ["OPENML_SKIP_PARQUET"]
        if skip_parquet is not None:
            os.environ["OPENML_SKIP_PARQUET"] = skip_parquet


def _failure(what: str, error: Exception) -> InputError:
    if type(error).__module__.startswith("requests"):
        return InputError(
            f"{what}: it is not cached, and the server cannot be reached. "
            "Check the network, and try again."
        )
    cause = f"{type(error).__name__}: {' '.join(str(error).split())[:120]}"
    if isinstance(error, OSError):
        return InputError(
            f"{what}: the cache cannot be used ({cause}). "
            "Set OPENML_CACHE_DIR to a folder that you can write to."
        )
    return InputError(
        f"{what}: the server's reply cannot be used ({cause}). Check the id, or try again later."
    )


def _within_deadline(what: str, request: Callable[[], _T], factor: int = 1) -> _T:
    """The package sets no timeout, so it runs in a thread that can be left behind."""
    seconds = factor * as_number(os.environ.get(_TIMEOUT_VARIABLE, str(_DESCRIPTION_SECONDS)))
    if not 0 < seconds < math.inf:
        raise InputError(f"{_TIMEOUT_VARIABLE} must be a number of seconds above 0.")
    outcome: Future[_T] = Future()

    def run() -> None:
        try:
            outcome.set_result(request())
        except Exception as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(min(seconds, threading.TIMEOUT_MAX))
    if not outcome.done():
        raise InputError(
            f"{what}: the server did not answer in full within {seconds:g} seconds. Try again "
            f"later, or raise the environment variable {_TIMEOUT_VARIABLE}."
        )
    return outcome.result()

"""Tasks run on a dask.distributed cluster: a Dask worker's side.

Dask cannot stop a running task, so each runs in a process of its own, as it does locally.
"""

import contextlib
import multiprocessing
import pickle
import threading
from collections.abc import Iterable
from concurrent.futures import CancelledError
from typing import Any

from distributed import get_worker

from rlr.errors import InputError
from rlr.execution.fingerprints import versions
from rlr.execution.user_code import UserCode
from rlr.execution.workers.worker import Worker

# A client that was killed cannot ask for its processes to be closed.
_IDLE_SECONDS = 10


def mismatch(expected: dict[str, str], libraries: Iterable[str]) -> str:
    """Say how this machine's libraries differ from the client's, if they do."""
    found = versions(libraries)
    differences = [
        f"{name} is {found.get(name)} there and {version} here"
        for name, version in expected.items()
        if found.get(name) != version
    ]
    return f"{'; '.join(differences)}. Install the same versions on both." if differences else ""


def run_order(run: str, setting: bytes, dataset: bytes, order: bytes) -> bytes:
    """Fit a pickled order and return its pickled reply. Bytes keep Dask from looking inside."""
    host = get_worker()
    key = host.get_current_task()
    idle = _idle(host, run)
    try:
        worker, timer = idle.popitem()
        timer.cancel()
    except KeyError:
        worker = _new_worker(host.address, *pickle.loads(setting))

    def abandoned() -> bool:
        task = host.state.tasks.get(key)
        return task is None or task.state == "cancelled"

    def retire() -> None:
        if idle.pop(worker, None):
            worker.close()

    try:
        reply = worker.run(lambda: pickle.loads(dataset), pickle.loads(order), abandoned)
    except CancelledError:
        return b""
    timer = threading.Timer(_IDLE_SECONDS, retire)
    timer.daemon = True
    idle[worker] = timer
    timer.start()
    return pickle.dumps(reply)


def close_idle(run: str, dask_worker: Any) -> None:
    idle = _idle(dask_worker, run)
    with contextlib.suppress(KeyError):
        while True:
            worker, timer = idle.popitem()
            timer.cancel()
            worker.close()


def _idle(host: Any, run: str) -> dict[Worker, threading.Timer]:
    return vars(host).setdefault("rlr_idle_workers", {}).setdefault(run, {})


def _new_worker(address: str, code: UserCode, expected: dict[str, str]) -> Worker:
    # Checked again here, for a Dask worker that joined after the run began.
    if fault := mismatch(expected, code.libraries):
        raise InputError(f"the worker at {address}: {fault}")
    # Dask marks its workers as daemons, which Python forbids to have children.
    multiprocessing.current_process().daemon = False
    return Worker(code)

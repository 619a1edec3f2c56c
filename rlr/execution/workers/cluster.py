"""Batches fitted on a dask.distributed cluster: the client's pool, then what its workers run.

Dask cannot stop a running task, so each batch is fitted in a child process, as it is locally.
"""

import contextlib
import importlib.util
import itertools
import multiprocessing
import pickle
import sys
import threading
import time
import uuid
import warnings
from concurrent.futures import CancelledError, Future, InvalidStateError
from typing import Any

import cloudpickle
import psutil

from rlr.core.fitting.batch import Batch
from rlr.core.prediction import Failure
from rlr.data.dataset import Dataset
from rlr.execution.fingerprints import versions
from rlr.execution.user_code import UserCode
from rlr.execution.workers.orders import Order, Reply
from rlr.execution.workers.worker import MemoryLimitError, Worker
from rlr.messages.errors import InputError

_CONNECT_SECONDS = 15
# How often to look whether the cluster has grown.
_RECOUNT_SECONDS = 5
# An idle child process ends after so long, whether its client has finished or was killed.
_IDLE_SECONDS = 10


class ClusterPool:
    def __init__(self, code: UserCode, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError(
                "--scheduler needs the cluster extra. "
                'In the checkout, run: pip install ".[cluster]"'
            ) from None
        self._address, self._run, self._numbers = address, uuid.uuid4().hex, itertools.count()
        self._datasets: dict[str, Any] = {}
        # Dask cancels a task that nobody holds.
        self._pending: set[Any] = set()
        self._counted = (-float("inf"), 1)
        with contextlib.ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            # Each worker checks the versions that matter, and datasets are large on purpose.
            warnings.filterwarnings("ignore", "Mismatched versions|Sending large graph")
            try:
                client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"cannot reach a Dask scheduler at {address}: {error}. "
                    "Check the address, and that the scheduler is running."
                ) from None
            self._client = client
            stack.callback(client.close)
            _await_workers(client)
            self._setting = self._send((code, versions(code.libraries)))
            self._stack = stack.pop_all()

    @property
    def slots(self) -> int:
        if time.monotonic() > self._counted[0] + _RECOUNT_SECONDS:
            self._counted = time.monotonic(), max(1, sum(self._client.nthreads().values()))
        return self._counted[1]

    def submit(
        self, dataset: Dataset, batch: Batch, names: tuple[str, str], timeout: float | None
    ) -> Future[Reply]:
        if names[0] not in self._datasets:
            self._datasets[names[0]] = self._send(dataset)
        order = pickle.dumps(Order(*names, cloudpickle.dumps(batch), timeout))
        remote = self._submit(_run_order, self._run, self._setting, self._datasets[names[0]], order)
        self._pending.add(remote)
        future: Future[Reply] = Future()
        remote.add_done_callback(lambda _: self._settle(remote, future))
        return future

    def close(self) -> None:
        with contextlib.suppress(OSError, CancelledError):
            self._stack.close()

    def _settle(self, remote: Any, future: Future[Reply]) -> None:
        from distributed import KilledWorker

        self._pending.discard(remote)
        with contextlib.suppress(InvalidStateError):  # Its task has failed meanwhile.
            try:
                future.set_result(pickle.loads(remote.result()))
            except KilledWorker:
                failure = Failure("crashed", "every cluster worker that tried it died")
                future.set_result(Reply(failure))
            except (CancelledError, OSError) as error:
                cause = f"lost the Dask scheduler at {self._address}: {error}."
                remedy = "Finished tasks are kept: run the same command again."
                future.set_exception(InputError(f"{cause} {remedy}"))
            except Exception as error:
                future.set_exception(error)

    def _send(self, value: Any) -> Any:
        # Unlike scattered data, the scheduler can restore this when the worker holding it dies.
        return self._submit(bytes, pickle.dumps(value))

    def _submit(self, function: Any, *args: Any) -> Any:
        return self._client.submit(function, *args, key=f"rlr-{self._run}-{next(self._numbers)}")


def _await_workers(client: Any) -> None:
    if not client.nthreads():
        print("Waiting for the cluster's first worker.", file=sys.stderr)
        client.wait_for_workers(1)
    for address, found in client.run(importlib.util.find_spec, "rlr").items():
        if found is None:
            raise InputError(f"the worker at {address} has no rlr. Install the same version there.")


def _run_order(run: str, setting: bytes, dataset: bytes, order: bytes) -> bytes:
    """Fit a pickled order and return its pickled reply. Bytes keep Dask from looking inside."""
    from distributed import get_worker

    host = get_worker()
    key = host.get_current_task()
    idle = vars(host).setdefault("rlr_idle_workers", {}).setdefault(run, {})
    try:
        worker, timer = idle.popitem()
        timer.cancel()
    except KeyError:
        worker = _new_worker(host.address, *pickle.loads(setting))

    def abandoned() -> bool:
        _enforce_memory_limit(host, worker)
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


def _enforce_memory_limit(host: Any, worker: Worker) -> None:
    """Dask counts its own process alone. Count its children too, and stop the largest of them."""
    limit = host.memory_manager.memory_limit
    if not limit or _resident_bytes(this := psutil.Process()) <= limit:
        return
    if max(this.children(), key=_resident_bytes, default=this).pid == worker.pid:
        raise MemoryLimitError(
            f"it was stopped at its Dask worker's memory limit of {limit / 1e6:,.0f} MB. Raise "
            "the limit, or give each worker fewer threads"
        )


def _resident_bytes(process: psutil.Process) -> int:
    """Of the process and all that it has started."""
    total = 0
    with contextlib.suppress(psutil.Error):  # One has ended meanwhile. The next count will do.
        for member in (process, *process.children(recursive=True)):
            total += member.memory_info().rss
    return total


def _new_worker(address: str, code: UserCode, expected: dict[str, str]) -> Worker:
    found = versions(code.libraries)
    if differences := [
        f"{name} is {found.get(name)} there and {version} here"
        for name, version in expected.items()
        if found.get(name) != version
    ]:
        raise InputError(
            f"the worker at {address}: {'; '.join(differences)}. Install the same versions on both."
        )
    # Dask marks its workers as daemons, which Python forbids to have children.
    multiprocessing.current_process().daemon = False
    return Worker(code)

"""Batches fitted on a dask.distributed cluster: the client's side."""

import contextlib
import importlib.util
import itertools
import pickle
import sys
import time
import uuid
import warnings
from concurrent.futures import CancelledError, Future, InvalidStateError
from typing import Any

import cloudpickle

from rlr.core.fitting.batch import Batch
from rlr.core.prediction import Failure
from rlr.data.dataset import Dataset
from rlr.errors import InputError
from rlr.execution.fingerprints import versions
from rlr.execution.user_code import UserCode
from rlr.execution.workers.orders import Order, Reply

_CONNECT_SECONDS = 15
# How often to look whether the cluster has grown.
_RECOUNT_SECONDS = 5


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
        self._pending: set[Any] = set()
        self._counted = (-float("inf"), 1)
        with contextlib.ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            # The versions that matter are checked below, and datasets are large on purpose.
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
            expected = versions(code.libraries)
            _check_workers(client, expected, code)
            self._setting = self._send((code, expected))
            self._stack = stack.pop_all()

    @property
    def slots(self) -> int:
        if time.monotonic() > self._counted[0] + _RECOUNT_SECONDS:
            self._counted = time.monotonic(), max(1, sum(self._client.nthreads().values()))
        return self._counted[1]

    def submit(
        self, dataset: Dataset, batch: Batch, names: tuple[str, str], timeout: float | None
    ) -> Future[Reply]:
        from rlr.execution.workers.cluster_worker import run_order

        if names[0] not in self._datasets:
            self._datasets[names[0]] = self._send(dataset)
        order = pickle.dumps(Order(*names, cloudpickle.dumps(batch), timeout))
        remote = self._client.submit(
            run_order, self._run, self._setting, self._datasets[names[0]], order, key=self._key()
        )
        self._pending.add(remote)
        future: Future[Reply] = Future()
        remote.add_done_callback(lambda _: self._settle(remote, future))
        return future

    def close(self) -> None:
        from rlr.execution.workers.cluster_worker import close_idle

        with self._stack, contextlib.suppress(OSError, CancelledError):
            if not self._pending:
                self._client.run(close_idle, self._run, on_error="ignore")

    def _settle(self, remote: Any, future: Future[Reply]) -> None:
        from distributed import KilledWorker

        self._pending.discard(remote)
        with contextlib.suppress(InvalidStateError):  # Its task has failed meanwhile.
            try:
                future.set_result(pickle.loads(remote.result()))
            except KilledWorker:
                future.set_result(
                    Reply(Failure("crashed", "every cluster worker that tried it died"))
                )
            except (CancelledError, OSError) as error:
                future.set_exception(
                    InputError(
                        f"lost the Dask scheduler at {self._address}: {error}. "
                        "Finished tasks are kept: run the same command again."
                    )
                )
            except Exception as error:
                future.set_exception(error)

    def _send(self, value: Any) -> Any:
        # Unlike scattered data, the scheduler can restore this when the worker holding it dies.
        return self._client.submit(bytes, pickle.dumps(value), key=self._key())

    def _key(self) -> str:
        return f"rlr-{self._run}-{next(self._numbers)}"


def _check_workers(client: Any, expected: dict[str, str], code: UserCode) -> None:
    from rlr.execution.workers.cluster_worker import mismatch

    if not client.nthreads():
        print("Waiting for the cluster's first worker.", file=sys.stderr)
        client.wait_for_workers(1)
    for address, found in client.run(importlib.util.find_spec, "rlr").items():
        if found is None:
            raise InputError(f"the worker at {address} has no rlr. Install the same version there.")
    for address, fault in client.run(mismatch, expected, code.libraries, on_error="return").items():
        if fault:
            raise InputError(f"the worker at {address}: {fault}")

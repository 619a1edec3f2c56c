"""Batches fitted on this machine: on its cores, or in this very process."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor

import cloudpickle
from threadpoolctl import threadpool_limits

from rlr.core.fitting.batch import Batch, fit_batch
from rlr.data.dataset import Dataset
from rlr.execution.user_code import UserCode
from rlr.execution.workers.orders import Order, Reply
from rlr.execution.workers.worker import Worker


class LocalPool:
    def __init__(self, code: UserCode, jobs: int) -> None:
        self.slots = jobs
        # One for each thread. Last in, first out: no process starts while a running one is idle.
        self._idle = [Worker(code) for _ in range(jobs)]
        self._stopping = threading.Event()
        self._threads = ThreadPoolExecutor(jobs)

    def submit(
        self, dataset: Dataset, batch: Batch, names: tuple[str, str], timeout: float | None
    ) -> Future[Reply]:
        order = Order(*names, cloudpickle.dumps(batch), timeout)
        return self._threads.submit(self._run, dataset, order)

    def _run(self, dataset: Dataset, order: Order) -> Reply:
        worker = self._idle.pop()
        try:
            return worker.run(lambda: dataset, order, self._stopping.is_set)
        finally:
            self._idle.append(worker)

    def close(self) -> None:
        self._stopping.set()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._idle:
            worker.close()


class ThisProcess:
    """Fits where a debugger can follow. A module here may be stale, so nothing is stored."""

    slots = 0

    def __init__(self, catch: bool) -> None:
        self._catch = catch
        self._limits = threadpool_limits(1)

    def submit(
        self, dataset: Dataset, batch: Batch, names: tuple[str, str], timeout: float | None
    ) -> Future[Reply]:
        future: Future[Reply] = Future()
        future.set_result(Reply(fit_batch(dataset, batch, catch=self._catch)))
        return future

    def close(self) -> None:
        self._limits.restore_original_limits()

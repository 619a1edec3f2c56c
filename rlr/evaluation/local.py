"""Tasks run on this machine's cores."""

import queue
import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, as_completed

from rlr.evaluation.task import Failure, Outcome, Task, Workload
from rlr.evaluation.worker import Worker


def run_locally(workload: Workload, jobs: int) -> Generator[tuple[Task, Outcome | Failure]]:
    """Yield each task's outcome as it ends. Closing the generator stops every worker."""
    workers = [Worker(workload.code, workload.timeout) for _ in workload.tasks[:jobs]]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)
    stopping = threading.Event()

    def attempt(task: Task) -> tuple[Task, Outcome | Failure]:
        worker = idle.get()
        try:
            return task, worker.run(task.dataset, task.job, stopping.is_set)
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(len(workers))
    try:
        for future in as_completed([threads.submit(attempt, task) for task in workload.tasks]):
            yield future.result()
    finally:
        stopping.set()
        threads.shutdown(cancel_futures=True)
        for worker in workers:
            worker.close()

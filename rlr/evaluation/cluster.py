"""Tasks run on a dask.distributed cluster: the client's side."""

import importlib.util
import pickle
import sys
import uuid
import warnings
from collections.abc import Generator
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any

from rlr.errors import InputError
from rlr.evaluation.task import Failure, Outcome, Task, Workload

_CONNECT_SECONDS = 15


def run_on_cluster(workload: Workload, address: str) -> Generator[tuple[Task, Outcome | Failure]]:
    """Yield each task's outcome as it ends. Closing the generator cancels the rest."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            '--scheduler needs the cluster extra. In the checkout, run: pip install ".[cluster]"'
        ) from None
    from rlr.evaluation import cluster_worker

    with warnings.catch_warnings():
        # The versions that matter are checked below, and datasets are large on purpose.
        warnings.filterwarnings("ignore", "Mismatched versions|Sending large graph")
        try:
            client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at {address}: {error}. "
                "Check the address, and that the scheduler is running."
            ) from None
        with client:
            _check_workers(client, workload)
            run = uuid.uuid4().hex
            tasks = _submit(client, workload, run)
            for future in distributed.as_completed(tasks, loop=client.loop):
                task = tasks.pop(future)
                try:
                    yield task, pickle.loads(future.result())
                except distributed.KilledWorker:
                    yield task, Failure("crashed", "every cluster worker that tried it died")
                except (CancelledError, OSError) as error:
                    raise InputError(
                        f"lost the Dask scheduler at {address}: {error}. "
                        "Finished tasks are kept: run the same command again."
                    ) from None
            client.run(cluster_worker.close_idle, run, on_error="ignore")


def _check_workers(client: Any, workload: Workload) -> None:
    from rlr.evaluation.cluster_worker import mismatch

    if not client.nthreads():
        print("Waiting for the cluster's first worker.", file=sys.stderr)
        client.wait_for_workers(1)
    for address, found in client.run(importlib.util.find_spec, "rlr").items():
        if found is None:
            raise InputError(f"the worker at {address} has no rlr. Install the same version there.")
    faults = client.run(mismatch, workload.versions, workload.code.libraries, on_error="return")
    for address, fault in faults.items():
        if fault:
            raise InputError(f"the worker at {address}: {fault}")


def _submit(client: Any, workload: Workload, run: str) -> dict[Any, Task]:
    from rlr.evaluation.cluster_worker import run_task

    def send(name: str, value: Any) -> Any:
        # Unlike scattered data, the scheduler can restore this when the worker holding it dies.
        return client.submit(bytes, pickle.dumps(value), key=f"rlr-{name}-{run}")

    setting = send("setting", replace(workload, tasks=[]))
    distinct = dict.fromkeys(task.dataset for task in workload.tasks)
    datasets = {dataset: send(f"dataset-{i}", dataset) for i, dataset in enumerate(distinct)}
    futures = client.map(
        run_task,
        [run] * len(workload.tasks),
        [setting] * len(workload.tasks),
        [datasets[task.dataset] for task in workload.tasks],
        [pickle.dumps(task.job) for task in workload.tasks],
        key=[f"rlr-task-{run}-{i}" for i in range(len(workload.tasks))],
    )
    return dict(zip(futures, workload.tasks, strict=True))

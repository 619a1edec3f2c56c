"""One process that runs tasks, so that a crash or a hang costs a single task."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, wait
from dataclasses import replace
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from rlr.config.estimators import import_paths
from rlr.config.user_code import UserCode
from rlr.data.dataset import Dataset
from rlr.evaluation import in_worker
from rlr.evaluation.evaluate import describe
from rlr.evaluation.task import Failure, Job, Outcome

# One thread each, so that the number of workers changes no result.
_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
) | {
    # loky would otherwise replace a worker that has grown, and its dataset with it.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
    # A crash is reported with its task, not as a dump on the terminal.
    "PYTHONFAULTHANDLER": "",
}
# Kills a worker and its children once its own input closes, which even SIGKILL of the parent
# brings about. A thread in the worker would not do: compiled code can hold the interpreter.
_GUARD = (
    "import os, sys; sys.stdin.read()\n"
    "for kill in getattr(os, 'killpg', os.kill), os.kill:\n"
    "    try: kill(int(sys.argv[1]), 9); break\n"
    "    except OSError: pass"
)
_POLL_SECONDS = 0.2


class Worker:
    """Starts its process on first use, and again after a crash or a timeout."""

    def __init__(self, code: UserCode, timeout: float | None) -> None:
        self._code, self._timeout = code, timeout
        self._pool: ProcessPoolExecutor | None = None
        self._guard: subprocess.Popen[bytes] | None = None
        self._dataset_name: str | None = None

    def run(self, dataset: Dataset, job: Job, abandoned: Callable[[], bool]) -> Outcome | Failure:
        """Run one task. Raises CancelledError, with the process stopped, once it is `abandoned`."""
        started = time.perf_counter()
        try:
            self._start(abandoned)
            # Receiving the data and importing the model do not count towards the timeout.
            new = None if dataset.name == self._dataset_name else dataset
            paths = {*import_paths([job.description, *job.candidates[0].values()])}
            self._call(abandoned, None, in_worker.prepare, new, paths)
            self._dataset_name = dataset.name
            started = time.perf_counter()
            return self._call(abandoned, self._timeout, in_worker.run, job)
        except TimeoutError:
            failure = Failure("timeout", f"passed the timeout of {self._timeout:g} s")
        except BrokenProcessPool as error:
            failure = Failure("crashed", _crash(error))
        except CancelledError:
            self.close()
            raise
        except Exception as error:
            failure = Failure("error", describe(error))
        self.close()
        return replace(failure, seconds=time.perf_counter() - started)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
        if self._guard:
            self._guard.communicate()
        self._pool = self._guard = self._dataset_name = None

    def _start(self, abandoned: Callable[[], bool]) -> None:
        if self._pool is None:
            self._pool = ProcessPoolExecutor(max_workers=1, env=_ENVIRONMENT)
            # In a session of its own, Ctrl-C misses it and one signal reaches all its children.
            leader = self._pool.submit(getattr(os, "setsid", os.getpid))
            [process] = self._pool._processes
            self._guard = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _GUARD, str(process)],
                stdin=subprocess.PIPE,
                start_new_session=True,
            )
            leader.result()
            self._call(abandoned, None, in_worker.install, self._code)

    def _call(
        self, abandoned: Callable[[], bool], timeout: float | None, function: Any, *args: Any
    ) -> Any:
        assert self._pool is not None
        future = self._pool.submit(function, *args)
        started = time.perf_counter()
        while not wait([future], _POLL_SECONDS).done:
            if abandoned():
                raise CancelledError
            if timeout is not None and time.perf_counter() - started > timeout:
                raise TimeoutError
        return future.result()


def _crash(error: BaseException) -> str:
    ending = re.search(r"exit codes of the workers are \{(\w+)\((-?\d+)\)", str(error))
    if ending is None:
        return "its process died"
    if ending[1] == "SIGKILL":
        return "its process was killed (SIGKILL), as happens when memory runs out"
    return f"its process died ({ending[1] if ending[1].startswith('SIG') else 'exit ' + ending[2]})"

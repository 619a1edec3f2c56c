"""One process that fits batches, so that a crash or a hang costs a single task."""

import contextlib
import multiprocessing
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, wait
from pathlib import Path
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from rlr.core.prediction import Failure
from rlr.data.dataset import Dataset
from rlr.execution.user_code import UserCode
from rlr.execution.workers import in_worker
from rlr.execution.workers.orders import Order, Reply
from rlr.execution.workers.system import detach, start_guard
from rlr.system.importing import preload

# One thread each, so that the number of workers changes no result.
_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
) | {
    # So that n_jobs=-1 means one.
    "LOKY_MAX_CPU_COUNT": "1",
    # So that what a model printed just before a crash is not lost.
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
    # loky would otherwise replace a worker that has grown, and its dataset with it.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
    # A crash is reported with its task, not as a dump on the terminal.
    "PYTHONFAULTHANDLER": "",
}
_POLL_SECONDS = 0.2
# Of what one batch printed, the log keeps the end.
_MOST_PRINTED = 200_000


class MemoryLimitError(Exception):
    """Raised by a caller's `abandoned`, to stop the process and fail its task."""


class Worker:
    """Starts its process on first use, and again after a crash or a timeout."""

    def __init__(self, code: UserCode) -> None:
        self.pid = 0
        self._code = code
        self._pool: ProcessPoolExecutor | None = None
        self._guard: subprocess.Popen[bytes] | None = None
        self._printed: Path | None = None
        self._dataset = self._learner = ""
        # The learners that this process has fitted before.
        self._warm: set[str] = set()

    def run(
        self, dataset: Callable[[], Dataset], order: Order, abandoned: Callable[[], bool]
    ) -> Reply:
        """Raises CancelledError, with the process stopped, once the order is `abandoned`."""
        started = time.perf_counter()
        try:
            self._start(abandoned)
            # Receiving the data and importing the model do not count towards the timeout.
            if (order.dataset, order.learner) != (self._dataset, self._learner):
                new = None if order.dataset == self._dataset else dataset()
                if failure := self._call(abandoned, None, in_worker.prepare, new, order):
                    self._dataset = self._learner = ""
                    return Reply(failure, self._take_printed())
                self._dataset, self._learner = order.dataset, order.learner
            if order.learner not in self._warm:
                self._call(abandoned, order.timeout, in_worker.warm_up, order)
                self._warm.add(order.learner)
                self._take_printed()
            started = time.perf_counter()
            results, modules, libraries = self._call(abandoned, order.timeout, in_worker.run, order)
            seconds = time.perf_counter() - started
            return Reply(results, self._take_printed(), modules, seconds, libraries)
        except TimeoutError:
            failure = Failure("timeout", "")
        except BrokenProcessPool as error:
            failure = Failure("crashed", _crash(error))
        except MemoryLimitError as error:
            failure = Failure("crashed", str(error))
        except CancelledError:
            self.close()
            raise
        except Exception as error:
            failure = Failure.of(error)
        reply = Reply(failure, self._take_printed(), seconds=time.perf_counter() - started)
        self.close()
        return reply

    def close(self) -> None:
        # The guard goes first: on Windows it finds the children through their living parent.
        if self._guard:
            self._guard.communicate()
        if self._pool:
            self._pool.shutdown(kill_workers=True)
        if self._printed:
            self._printed.unlink(missing_ok=True)
        self._pool = self._guard = self._printed = None
        self._dataset = self._learner = ""
        self._warm.clear()

    def _start(self, abandoned: Callable[[], bool]) -> None:
        if self._pool is None:
            ours, theirs = multiprocessing.Pipe()
            self._pool = ProcessPoolExecutor(
                max_workers=1, initializer=detach, initargs=(theirs,), env=_ENVIRONMENT
            )
            self._pool.submit(preload, in_worker.__name__)
            theirs.close()
            # If the process dies here, the next call reports it as a crash.
            with ours, contextlib.suppress(EOFError, ConnectionError):
                self.pid = ours.recv()
                self._guard = start_guard(self.pid)
                ours.send("guarded")
            with tempfile.NamedTemporaryFile(prefix="rlr-", suffix=".log", delete=False) as file:
                self._printed = Path(file.name)
            self._call(abandoned, None, in_worker.install, self._code, self._printed)

    def _take_printed(self) -> str:
        if self._printed is None or not (size := self._printed.stat().st_size):
            return ""
        with self._printed.open("r+b") as file:
            file.seek(max(0, size - _MOST_PRINTED))
            text = file.read().decode(errors="replace")
            file.truncate(0)
        return "…" * (size > _MOST_PRINTED) + text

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

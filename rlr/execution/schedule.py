"""Tasks to outcomes: settle what the cache holds, and keep every worker busy with the rest."""

import math
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import monotonic
from typing import Any

import cloudpickle

from rlr.core.fitting.batch import Batch
from rlr.core.outcome import Outcome
from rlr.core.predict import Steps, predict
from rlr.core.prediction import Failure
from rlr.core.study import Task
from rlr.execution.cache import Cache, LoadedCode
from rlr.execution.fingerprints import digest
from rlr.execution.keys import Keys
from rlr.execution.workers.orders import Pool, Reply

# Of a study's budget. The rest is for storing the results and drawing the report.
_SHARE_FOR_FITS = 0.9


@dataclass(eq=False)
class _Active:
    """A task that waits for the batches of one round."""

    position: int
    task: Task
    steps: Steps
    # For each batch, each candidate's result, or None while it is awaited.
    results: list[list[Any]] = field(default_factory=list)
    # Spent in this run's fits, which is what the timeout limits.
    seconds: float = 0.0
    has_failed: bool = False


@dataclass(frozen=True, eq=False)
class _Request:
    """The candidates of a batch that are still to be fitted, and where their results go."""

    active: _Active
    batch: Batch
    key: str
    results: list[Any]
    positions: list[int]


@dataclass(eq=False)
class Scheduler:
    keys: Keys
    cache: Cache
    pool: Pool
    timeout: float | None
    log: Callable[[Task, str], None]
    # Seconds for the whole study. Once they are spent, what the cache holds is still used.
    budget: float | None = None

    def __post_init__(self) -> None:
        self._deadline = monotonic() + _SHARE_FOR_FITS * (self.budget or math.inf)
        self._ready: list[_Request] = []
        self._running: dict[Future[Reply], _Request] = {}
        self._finished: list[tuple[int, Outcome]] = []

    def outcomes(self, tasks: Iterable[Task]) -> Iterator[tuple[int, Outcome]]:
        """Yield each task's position and outcome as it ends."""
        upcoming = enumerate(tasks)
        while True:
            # A second batch waits for each worker, which then never idles while we score.
            window = max(1, 2 * self.pool.slots)
            while len(self._ready) + len(self._running) < window and (new := next(upcoming, None)):
                self._advance(_Active(*new, predict(new[1])), None)
                yield from self._take_finished()
            if (left := self._deadline - monotonic()) <= 0 and (self._ready or self._running):
                self._give_up()
                yield from self._take_finished()
                continue
            self._spread()
            while self._ready and len(self._running) < window:
                # Earlier tasks go first, so that few are open at a time.
                self._submit(min(self._ready, key=lambda request: request.active.position))
            if not self._running:
                return
            for future in wait(self._running, left if self.budget else None, FIRST_COMPLETED).done:
                self._receive(self._running.pop(future), future.result())
            yield from self._take_finished()

    def _give_up(self) -> None:
        """End every open task, and stop the workers so that the report has the machine."""
        failure = Failure("timeout", f"the study's budget of {self.budget:g} s ran out")
        for active in dict.fromkeys(r.active for r in [*self._ready, *self._running.values()]):
            if not active.has_failed:
                self._fail(active, failure, out_of_budget=True)
        if self._running:
            self._running.clear()
            self.pool.close()

    def _take_finished(self) -> Iterator[tuple[int, Outcome]]:
        while self._finished:
            yield self._finished.pop(0)

    def _advance(self, active: _Active, results: Any) -> None:
        """Run a task on until it needs a fit that is not stored."""
        while True:
            try:
                batches = active.steps.send(results)
            except StopIteration as stop:
                self._finished.append((active.position, stop.value))
                return
            results = active.results = []
            for batch in batches:
                key = self.keys.of(active.task.dataset, batch)
                stored = self.cache.load(key, active.task.name)
                fits = [stored.get(digest(c)) if stored else None for c in batch.candidates]
                results.append(fits)
                missing = [at for at, fit in enumerate(fits) if fit is None]
                self._queue(_Request(active, batch, key, fits, missing))
            if not all(map(all, results)):
                return

    def _queue(self, request: _Request) -> None:
        if request.positions:
            self._ready.append(request)

    def _spread(self) -> None:
        """Halve the waiting batches until there is one for every worker."""
        while len(self._ready) + len(self._running) < self.pool.slots:
            divisible = [r for r in self._ready if len(r.positions) > 1 and not r.batch.at_once]
            if not divisible:
                return
            largest = max(divisible, key=lambda request: len(request.positions))
            self._ready.remove(largest)
            self._ready += [replace(largest, positions=largest.positions[at::2]) for at in (0, 1)]

    def _submit(self, request: _Request) -> None:
        self._ready.remove(request)
        dataset, batch = request.active.task.dataset, request.batch
        part = replace(batch, candidates=tuple(batch.candidates[at] for at in request.positions))
        left = None if self.timeout is None else self.timeout - request.active.seconds
        future = self.pool.submit(dataset, part, self.keys.names(dataset, batch), left)
        self._running[future] = request

    def _receive(self, request: _Request, reply: Reply) -> None:
        active, results = request.active, reply.results
        if reply.printed:
            self.log(active.task, reply.printed)
        if active.has_failed:
            return
        active.seconds += reply.seconds
        if isinstance(results, Failure):
            self._fail(active, results)
            return
        for at, result in zip(request.positions, results, strict=False):
            request.results[at] = result
        if reply.modules is not None:
            digests = (digest(request.batch.candidates[at]) for at in request.positions)
            fits = dict(zip(digests, results, strict=False))
            code = LoadedCode(reply.modules, reply.libraries)
            self.cache.store(request.key, fits, code, active.task.name)
        if self.timeout is not None and active.seconds > self.timeout:
            self._fail(active, Failure("timeout", ""))
            return
        # A worker replies after a slice of time, and may have left some candidates.
        self._queue(replace(request, positions=request.positions[len(results) :]))
        if all(map(all, active.results)):
            self._advance(active, active.results)

    def _fail(self, active: _Active, failure: Failure, out_of_budget: bool = False) -> None:
        if failure.status == "timeout" and not out_of_budget:
            failure = replace(failure, error=f"passed the timeout of {self.timeout:g} s")
        active.has_failed = True
        self._ready = [request for request in self._ready if request.active is not active]
        for future, request in list(self._running.items()):
            if request.active is active and future.cancel():
                del self._running[future]
        outcome = Outcome(failure=failure, seconds=active.seconds, reused=False)
        outcome.out_of_budget = out_of_budget
        self._finished.append((active.position, outcome))


def in_order(outcomes: Iterable[tuple[int, Outcome]], most_held: int = 8) -> Iterator[Outcome]:
    """Yield outcomes by position. Behind a slow task, the later ones wait on disk."""
    held: dict[int, Outcome | Path] = {}
    due = 0
    with tempfile.TemporaryDirectory(prefix="rlr-") as folder:
        for position, outcome in outcomes:
            held[position] = outcome
            if position != due and len(held) > most_held:
                held[position] = path = Path(folder, str(position))
                # Not pickle, since candidates may hold classes from a notebook.
                path.write_bytes(cloudpickle.dumps(outcome))
            while due in held:
                if isinstance(found := held.pop(due), Path):
                    path, found = found, pickle.loads(found.read_bytes())
                    path.unlink()
                yield found
                due += 1

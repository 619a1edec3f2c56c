"""Tasks to outcomes: settle what the cache holds, and keep every worker busy with the rest."""

import heapq
import itertools
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cloudpickle

from rlr.core.fitting.batch import Batch
from rlr.core.outcome import Outcome
from rlr.core.predict import Steps, predict
from rlr.core.prediction import Failure, Prediction
from rlr.core.study import Task
from rlr.execution.cache import Cache
from rlr.execution.fingerprints import digest
from rlr.execution.keys import Keys
from rlr.execution.workers.orders import Pool, Reply


@dataclass(eq=False)
class _Active:
    """A task that waits for the batches of one round."""

    position: int
    task: Task
    steps: Steps
    results: list[list[Any]] = field(default_factory=list)
    # In this run, towards the timeout.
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


class Scheduler:
    def __init__(
        self,
        keys: Keys,
        cache: Cache,
        pool: Pool,
        timeout: float | None,
        log: Callable[[Task, str], None],
    ) -> None:
        self._keys, self._cache, self._pool, self._timeout, self._log = (
            keys,
            cache,
            pool,
            timeout,
            log,
        )
        # Earlier tasks go first, so that few are open at a time.
        self._ready: list[tuple[int, int, _Request]] = []
        self._turns = itertools.count()
        self._running: dict[Future[Reply], _Request] = {}
        self._finished: list[tuple[int, Outcome]] = []

    def outcomes(
        self, tasks: Iterable[Task], steps: Callable[[Task], Steps] = predict
    ) -> Iterator[tuple[int, Outcome]]:
        """Yield each task's position and outcome as it ends."""
        upcoming = enumerate(tasks)
        while True:
            # A second batch waits for each worker, which then never idles while we score.
            window = max(1, 2 * self._pool.slots)
            while len(self._ready) + len(self._running) < window and (new := next(upcoming, None)):
                self._advance(_Active(*new, steps(new[1])), None)
                yield from self._take_finished()
            self._spread()
            while self._ready and len(self._running) < window:
                self._submit(heapq.heappop(self._ready)[2])
            if not self._running:
                return
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                if request := self._running.pop(future, None):
                    self._receive(request, future.result())
            yield from self._take_finished()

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
                key = self._keys.of(active.task.dataset.name, batch)
                stored = self._cache.load(key)
                own = [stored.get(digest(one)) if stored else None for one in batch.candidates]
                results.append(own)
                self._queue(
                    _Request(
                        active, batch, key, own, [i for i, one in enumerate(own) if one is None]
                    )
                )
            if not all(map(all, results)):
                return

    def _queue(self, request: _Request) -> None:
        if request.positions:
            heapq.heappush(self._ready, (request.active.position, next(self._turns), request))

    def _spread(self) -> None:
        """Halve the waiting batches until there is one for every worker."""
        while len(self._ready) + len(self._running) < self._pool.slots:
            divisible = [
                e for e in self._ready if len(e[2].positions) > 1 and not e[2].batch.at_once
            ]
            if not divisible:
                return
            self._ready.remove(entry := max(divisible, key=lambda e: len(e[2].positions)))
            heapq.heapify(self._ready)
            for start in (0, 1):
                self._queue(replace(entry[2], positions=entry[2].positions[start::2]))

    def _submit(self, request: _Request) -> None:
        dataset, batch = request.active.task.dataset, request.batch
        part = replace(batch, candidates=tuple(batch.candidates[at] for at in request.positions))
        left = None if self._timeout is None else self._timeout - request.active.seconds
        future = self._pool.submit(dataset, part, self._keys.names(dataset.name, batch), left)
        self._running[future] = request

    def _receive(self, request: _Request, reply: Reply) -> None:
        active, results = request.active, reply.results
        if reply.printed:
            self._log(active.task, reply.printed)
        if active.has_failed:
            return
        active.seconds += reply.seconds
        if isinstance(results, Failure):
            self._fail(active, results)
            return
        fitted = dict(zip(request.positions, results, strict=False))
        if reply.modules is not None:
            good = {
                digest(request.batch.candidates[at]): one
                for at, one in fitted.items()
                if isinstance(one, Prediction)
            }
            self._cache.store(request.key, good, reply.modules)
        if self._timeout is not None and active.seconds > self._timeout:
            self._fail(active, Failure("timeout", ""))
            return
        for at, result in fitted.items():
            request.results[at] = result
        self._queue(replace(request, positions=request.positions[len(results) :]))
        if all(map(all, active.results)):
            self._advance(active, active.results)

    def _fail(self, active: _Active, failure: Failure) -> None:
        if failure.status == "timeout":
            failure = replace(failure, error=f"passed the timeout of {self._timeout:g} s")
        active.has_failed = True
        self._ready = sorted(entry for entry in self._ready if entry[2].active is not active)
        for future, request in list(self._running.items()):
            if request.active is active and future.cancel():
                del self._running[future]
        self._finished.append(
            (active.position, Outcome(failure=failure, seconds=active.seconds, reused=False))
        )


def in_order(outcomes: Iterable[tuple[int, Outcome]], most_held: int = 8) -> Iterator[Outcome]:
    """Yield outcomes by position. Behind a slow task, the later ones wait on disk."""
    held: dict[int, Outcome | Path] = {}
    due = 0
    with tempfile.TemporaryDirectory(prefix="rlr-") as folder:
        for position, outcome in outcomes:
            held[position] = outcome
            if position != due and len(held) > most_held:
                held[position] = path = Path(folder, str(position))
                # Candidates may hold classes from a notebook.
                path.write_bytes(cloudpickle.dumps(outcome))
            while due in held:
                if isinstance(found := held.pop(due), Path):
                    path, found = found, pickle.loads(found.read_bytes())
                    path.unlink()
                yield found
                due += 1

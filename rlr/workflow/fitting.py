"""A study's tasks, fitted by a pool of workers or answered from the cache."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter

from rlr.config.building import CheckedStudy
from rlr.core.choosing.selection import choose_on_test_folds
from rlr.core.outcome import Outcome
from rlr.core.study import Task
from rlr.execution.cache import Cache
from rlr.execution.schedule import Scheduler, in_order
from rlr.execution.workers.orders import Pool
from rlr.messages.errors import InputError

Fitted = Iterator[tuple[Task, Outcome]]


@dataclass(frozen=True)
class Options:
    """Where and how tasks run. None of it changes a result."""

    jobs: int | None = None
    scheduler: str | None = None
    fresh: bool = False
    debug: bool = False
    # In place of the workers that the other options would start.
    pool: Pool | None = None
    # Whether to write the report too.
    renders: bool = True

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(
                f"jobs must be 1 or more, not {self.jobs}. Leave it out to use every core."
            )


def make_pool(study: CheckedStudy, options: Options) -> Pool:
    # Imported late, so that an unchanged rerun does not wait for them.
    from loky import cpu_count

    from rlr.execution.workers.cluster import ClusterPool
    from rlr.execution.workers.local import LocalPool, ThisProcess

    code = replace(study.code, libraries=frozenset(study.keys.libraries))
    if options.pool:
        return options.pool
    if options.debug:
        return ThisProcess(catch=False)
    if options.scheduler:
        return ClusterPool(code, options.scheduler)
    return LocalPool(code, options.jobs or cpu_count())


@contextlib.contextmanager
def fitting(
    study: CheckedStudy,
    label: str,
    options: Options,
    cache: Cache,
    tasks: list[Task] | None = None,
    log: Callable[[Task, str], None] = lambda *_: None,
) -> Iterator[Fitted]:
    """Give each task with its outcome, in order.

    Without `tasks`, these are all of the study's, and only then do its timeout and budget apply.
    """
    from tqdm import tqdm

    # The study's are made anew for each use, since a perturbed task holds a copy of its table.
    each = study.tasks if tasks is None else lambda: iter(tasks)
    timeout, budget = (study.spec.timeout, study.spec.budget) if tasks is None else (None, None)
    bar = tqdm(
        total=sum(1 for _ in each()),
        desc=label,
        unit="task",
        smoothing=0,
        delay=1,
        disable=options.debug,
        # A log file gets a line now and then in place of a moving bar.
        mininterval=0.2 if sys.stderr.isatty() else 30,
    )
    with study.code.importable(), contextlib.closing(make_pool(study, options)) as pool, bar:
        scheduler = Scheduler(study.keys, cache, pool, timeout, log, budget)
        # The bar moves as tasks end, which is not the order in which they are given.
        ended = (pair for pair in scheduler.outcomes(each()) if bar.update() or True)
        pairs = zip(each(), in_order(ended), strict=True)
        yield _chosen_on_test_folds(pairs) if study.resampling.tunes_on_test else pairs


def _chosen_on_test_folds(pairs: Iterable[tuple[Task, Outcome]]) -> Fitted:
    """The paper's protocol picks a model's parameters once all its folds are in."""
    identify = attrgetter("dataset.name", "name", "variant")
    for _, folds in groupby(pairs, key=lambda pair: identify(pair[0])):
        cell = list(folds)
        choose_on_test_folds(*zip(*cell, strict=True))
        yield from cell

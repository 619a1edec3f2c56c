"""Settle what the cache holds, run the rest, and keep each task as it ends."""

import contextlib
import sys
from dataclasses import dataclass, replace

from loky import cpu_count
from tqdm import tqdm

from rlr.evaluation.cache import Cache
from rlr.evaluation.cluster import run_on_cluster
from rlr.evaluation.local import run_locally
from rlr.evaluation.task import Failure, Outcome, Workload


@dataclass(frozen=True, eq=False)
class Execution:
    """Outcomes by task key, and the keys that came from the cache."""

    outcomes: dict[str, Outcome | Failure]
    reused: frozenset[str]


def execute(
    workload: Workload, cache: Cache, fresh: bool, jobs: int | None, scheduler: str | None
) -> Execution:
    distinct = {task.key: task for task in workload.tasks}
    outcomes: dict[str, Outcome | Failure] = {
        key: stored for key in distinct if not fresh and (stored := cache.load(key))
    }
    reused = frozenset(outcomes)
    count = sum(task.key in reused for task in workload.tasks)
    print(f"Reusing {count:,} of {len(workload.tasks):,} tasks.", file=sys.stderr)

    # The largest datasets go first, so that no core waits for one long task at the end.
    pending = [task for key, task in distinct.items() if key not in reused]
    pending.sort(key=lambda task: -len(task.dataset.y))
    if pending:
        rest = replace(workload, tasks=pending)
        finished = (
            run_on_cluster(rest, scheduler) if scheduler else run_locally(rest, jobs or cpu_count())
        )
        # A log file gets a line now and then in place of a moving bar.
        interval = 0.2 if sys.stderr.isatty() else 30
        bar = tqdm(
            total=len(pending), desc="Fitting", unit="task", mininterval=interval, smoothing=0
        )
        with contextlib.closing(finished), bar:
            for task, outcome in finished:
                if isinstance(outcome, Outcome):
                    cache.store(task.key, outcome)
                outcomes[task.key] = outcome
                bar.update()
    return Execution(outcomes, reused)

"""A plan carried out: every task fitted or reused, and its results stored as it ends."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from rlr.config.plan import Plan
from rlr.core.choosing.ensemble import with_ensembles
from rlr.core.choosing.selection import choose_on_test_folds
from rlr.core.outcome import Outcome
from rlr.core.study import Task
from rlr.execution.cache import Cache
from rlr.execution.schedule import Scheduler, in_order
from rlr.execution.workers.orders import Pool
from rlr.messages.errors import InputError
from rlr.results.folder import OutputFolder
from rlr.results.writing.same_code import check_same_code
from rlr.results.writing.tabulate import write_datasets, write_task
from rlr.results.writing.writer import RunWriter
from rlr.workflow.witness import Witness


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


class TaskFailed(Exception):
    """Under `debug`, a task failed although no model raised."""


def make_pool(plan: Plan, options: Options) -> Pool:
    # Imported late, so that an unchanged rerun does not wait for them.
    from loky import cpu_count

    from rlr.execution.workers.cluster import ClusterPool
    from rlr.execution.workers.local import LocalPool, ThisProcess

    code = replace(plan.config.code, libraries=frozenset(plan.keys.libraries))
    if options.pool:
        return options.pool
    if options.debug:
        return ThisProcess(catch=False)
    if options.scheduler:
        return ClusterPool(code, options.scheduler)
    return LocalPool(code, options.jobs or cpu_count())


def progress_bar(label: str, tasks: int, options: Options) -> Any:
    from tqdm import tqdm

    return tqdm(
        total=tasks,
        desc=label,
        unit="task",
        smoothing=0,
        delay=1,
        disable=options.debug,
        # A log file gets a line now and then in place of a moving bar.
        mininterval=0.2 if sys.stderr.isatty() else 30,
    )


def carry_out(
    plan: Plan, folder: OutputFolder, cache: Cache, target: Path, options: Options
) -> None:
    """Write the run's data files to `target`."""
    study, code, reused = plan.study, plan.config.code, 0

    def log(task: Task, text: str) -> None:
        fold = f"repeat {task.split.repeat}, fold {task.split.fold}"
        folder.log(f"--- {task.name} on {task.dataset.name}, {fold}\n{text.rstrip()}\n")

    with (
        code.importable(),
        contextlib.closing(make_pool(plan, options)) as pool,
        RunWriter(target, plan.manifest) as writer,
        progress_bar("Fitting", plan.task_count, options) as bar,
    ):
        witness = Witness(plan, target)
        _check_code_of_baselines(plan, witness)
        settings = plan.config.settings
        scheduler = Scheduler(plan.keys, cache, pool, settings.timeout, log, settings.budget)
        # The bar moves as tasks end, which is not the order in which they are written.
        ended = (pair for pair in scheduler.outcomes(study.tasks()) if bar.update() or True)
        logged = set()
        for task, outcome in with_ensembles(_with_choices(plan, in_order(ended))):
            for failure in filter(None, [outcome.failure, *outcome.errors.values()]):
                cause = failure.traceback or failure.error
                if options.debug and not outcome.out_of_budget:
                    raise TaskFailed(f"{task.name} on {task.dataset.name}: {cause}")
                if (task.name, failure.error) not in logged:
                    logged.add((task.name, failure.error))
                    log(task, cause)
            if task.name in study.learners:
                outcome.warnings.update(problem.message for problem in plan.warnings[task.name])
                reused += outcome.reused
            write_task(writer, task, outcome)
        write_datasets(writer, study)
        for rows in plan.published_folds:
            writer.add_rows("folds", rows)
        writer.add_files(witness.files(cache))
        writer.commit()
    say_reused(reused, plan.task_count)


def _check_code_of_baselines(plan: Plan, witness: Witness) -> None:
    for name, run in plan.config.baselines.items():
        with plan.config.origin.blaming("baselines"):
            check_same_code(plan.manifest, [witness.evidence()], "this study", run, name)


def say_reused(reused: int, total: int) -> None:
    print(f"Reusing {reused:,} of {total:,} tasks.", file=sys.stderr)


def _with_choices(plan: Plan, outcomes: Iterator[Outcome]) -> Iterator[tuple[Task, Outcome]]:
    """Pair tasks with outcomes. The paper's protocol picks parameters once all folds are in."""
    pairs = zip(plan.study.tasks(), outcomes, strict=True)
    if not plan.study.resampling.tunes_on_test:
        yield from pairs
        return
    identify = attrgetter("dataset.name", "name", "variant")
    for _, folds in groupby(pairs, key=lambda pair: identify(pair[0])):
        cell = list(folds)
        choose_on_test_folds(*zip(*cell, strict=True))
        yield from cell

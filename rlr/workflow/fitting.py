"""A study carried out: every task fitted or reused, and its results stored as it ends."""

import contextlib
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from rlr.config.building import CheckedStudy
from rlr.config.models import MISSPELT
from rlr.core.choosing.ensemble import with_ensembles
from rlr.core.choosing.selection import choose_on_test_folds
from rlr.core.outcome import Outcome
from rlr.core.study import Study, Task
from rlr.execution.cache import Cache
from rlr.execution.loaded import source_digest
from rlr.execution.schedule import Scheduler, in_order
from rlr.execution.workers.orders import Pool
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.results.evidence import sources_in
from rlr.results.folder import OutputFolder
from rlr.results.run import Run
from rlr.results.writing.joinable import check_runs, check_same_code
from rlr.results.writing.merge import commit, merge
from rlr.results.writing.tabulate import write_datasets, write_task
from rlr.results.writing.writer import RunWriter
from rlr.workflow.provenance import provenance_of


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


def outcomes(
    study: CheckedStudy, tasks: Iterable[Task], options: Options, cache: Cache | None = None
) -> Iterator[Outcome]:
    """Yield the tasks' outcomes in order, with no timeout and no budget."""
    with contextlib.closing(make_pool(study, options)) as pool:
        cache = cache or Cache(None, study.code)
        yield from in_order(
            Scheduler(study.keys, cache, pool, None, lambda *_: None).outcomes(tasks)
        )


def fit_and_store(
    study: CheckedStudy, folder: OutputFolder, cache: Cache, options: Options
) -> Path | None:
    """Write the run's data files, joined to its baselines'. Return where replaced scores went."""
    if not study.baselines:
        return _fit_into(folder.path, study, folder, cache, options)
    with study.origin.blaming("baselines"), study.code.importable():
        check_runs(study.baselines)
        provenance, evidence = provenance_of(study, folder.path, cache)
        manifest = study.manifest.model_copy(update={"provenance": [provenance]})
        sources = {source_digest(content): content for content in evidence.values()}
        sources |= sources_in(study.baselines.values())
        for name, run in study.baselines.items():
            check_same_code({"this study": manifest, name: run.manifest}, sources)
    with tempfile.TemporaryDirectory(prefix="rlr-") as scratch:
        _fit_into(Path(scratch), study, folder, cache, options)
        own = Run(Path(scratch))
        return merge([*study.baselines.values(), own], folder.path, lead=own)


def _fit_into(
    target: Path, study: CheckedStudy, folder: OutputFolder, cache: Cache, options: Options
) -> Path | None:
    def log(task: Task, text: str) -> None:
        fold = f"repeat {task.split.repeat}, fold {task.split.fold}"
        text = study.redactor.text(text.rstrip())
        folder.log(f"--- {task.name} on {task.dataset.name}, {fold}\n{text}\n")

    reused, total, logged = 0, task_count(study), set()
    misspelt = [problem for problem in study.warnings if problem.code == MISSPELT]
    with (
        study.code.importable(),
        contextlib.closing(make_pool(study, options)) as pool,
        RunWriter(target, study.manifest, study.redactor) as writer,
        progress_bar("Fitting", total, options) as bar,
    ):
        scheduler = Scheduler(study.keys, cache, pool, study.spec.timeout, log, study.spec.budget)
        # The bar moves as tasks end, which is not the order in which they are written.
        ended = (pair for pair in scheduler.outcomes(study.tasks()) if bar.update() or True)
        for task, outcome in with_ensembles(with_choices(study, study.tasks(), in_order(ended))):
            for failure in filter(None, [outcome.failure, *outcome.errors.values()]):
                cause = failure.traceback or failure.error
                if options.debug and not outcome.out_of_budget:
                    raise TaskFailed(f"{task.name} on {task.dataset.name}: {cause}")
                if (task.name, failure.error) not in logged:
                    logged.add((task.name, failure.error))
                    log(task, cause)
            outcome.warnings.update(
                Notice(p.code, p.message) for p in misspelt if p.place[1] == task.name
            )
            reused += outcome.reused and task.name in study.learners
            write_task(writer, task, outcome)
        write_datasets(writer, study)
        for rows in study.published_folds:
            writer.add_rows("folds", rows)
        provenance, evidence = provenance_of(study, target, cache)
        writer.add_files(evidence)
        kept = commit(writer, [provenance])
    say_reused(reused, total)
    return kept


def task_count(study: Study) -> int:
    """Count the tasks that fit something, which an ensemble's do not."""
    return sum(1 for _ in study.tasks())


def say_reused(reused: int, total: int) -> None:
    print(f"Reusing {reused:,} of {total:,} tasks.", file=sys.stderr)


def with_choices(
    study: Study, tasks: Iterable[Task], ended: Iterator[Outcome]
) -> Iterator[tuple[Task, Outcome]]:
    """Pair tasks with outcomes. The paper's protocol picks parameters once all folds are in."""
    pairs = zip(tasks, ended, strict=True)
    if not study.resampling.tunes_on_test:
        yield from pairs
        return
    identify = attrgetter("dataset.name", "name", "variant")
    for _, folds in groupby(pairs, key=lambda pair: identify(pair[0])):
        cell = list(folds)
        choose_on_test_folds(*zip(*cell, strict=True))
        yield from cell

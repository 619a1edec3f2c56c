"""A study's results, written to its folder as each task ends."""

import sys
import tempfile
from pathlib import Path

from rlr.config.building import CheckedStudy
from rlr.config.parameters import MISSPELT
from rlr.core.choosing.ensemble import with_ensembles
from rlr.core.study import Study, Task
from rlr.execution.cache import Cache
from rlr.execution.loaded import source_digest
from rlr.messages.notice import Notice
from rlr.results.evidence import sources_in
from rlr.results.folder import OutputFolder
from rlr.results.run import Run
from rlr.results.writing.joinable import check_runs, check_same_code
from rlr.results.writing.merge import commit, merge
from rlr.results.writing.tabulate import write_datasets, write_task
from rlr.results.writing.writer import RunWriter
from rlr.workflow.fitting import Options, fitting
from rlr.workflow.provenance import provenance_of


class TaskFailed(Exception):
    """Under `debug`, a task failed although no model raised."""


def fit_and_store(
    study: CheckedStudy, folder: OutputFolder, cache: Cache, options: Options
) -> Path | None:
    """Write the run's data files, joined to its baselines'. Return where replaced scores went."""
    if not study.baselines:
        return _fit_into(folder.path, study, folder, cache, options)
    with study.config.blaming("baselines"), study.code.importable():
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

    reused, logged = 0, set()
    misspelt = [problem for problem in study.warnings if problem.code == MISSPELT]
    with (
        fitting(study, "Fitting", options, cache, log=log) as pairs,
        RunWriter(target, study.manifest, study.redactor) as writer,
    ):
        for task, outcome in with_ensembles(pairs):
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
    say_reused(study, reused)
    return kept


def say_reused(study: Study, reused: int | None = None) -> None:
    """Count the tasks that fit something, which an ensemble's do not."""
    total = sum(1 for _ in study.tasks())
    print(f"Reusing {total if reused is None else reused:,} of {total:,} tasks.", file=sys.stderr)

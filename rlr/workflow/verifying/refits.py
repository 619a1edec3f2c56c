"""A sample of a stored study's tasks, fitted again with no cache and compared with its tables."""

import math
import random
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from rlr.config.building import CheckedStudy
from rlr.config.stored import Cell
from rlr.core.choosing.ensemble import NO_MEMBERS, with_ensembles
from rlr.core.study import Task
from rlr.execution.cache import Cache
from rlr.results.evidence import REQUIREMENTS
from rlr.results.publishing.redaction import HIDDEN
from rlr.results.run import Run
from rlr.results.schema import SCORES, TABLES, TASK
from rlr.results.writing.tabulate import write_datasets, write_task
from rlr.results.writing.writer import RunWriter
from rlr.workflow.fitting import Options, fitting
from rlr.workflow.verifying.comparison import differences
from rlr.workflow.verifying.verdict import Verdict

# A dataset, a learner, a repeat and a fold.
TaskKey = tuple[str, str, int, int]


def sample(
    run: Run, study: CheckedStudy, cells: list[Cell], refits_all: bool, verdict: Verdict
) -> Iterator[TaskKey]:
    """Yield every task, or one fold of each learner on each dataset."""
    # Seeded by the predictions, so that whoever edits them cannot know the sample beforehand.
    seed = run.manifest.files.get("predictions.csv", "")
    scored = set(_keys_of(run.folds[run.folds["value"].notna()], run))
    # Whatever its status says, a task that has a score must give it again.
    is_stopped = (run.failures["status"] != "error") | (run.failures["error"] == NO_MEMBERS)
    stopped = set(_keys_of(run.failures[is_stopped], run)) - scored
    for dataset, learner in cells:
        every = [(dataset, learner, s.repeat, s.fold) for s in study.splits[dataset]]
        if len(keys := [key for key in every if key not in stopped]) < len(every):
            reason = "Tasks that crashed or timed out are not tried again."
            verdict.skip(f"{learner} on {dataset}", reason, is_needed=False)
        # The paper's protocol picks by all the folds, so none can be checked alone.
        if keys and not (refits_all or study.resampling.tunes_on_test):
            # An ensemble needs its models on one fold, so there they all draw the same.
            draw = random.Random(repr([seed, dataset, None if study.ensemble else learner]))
            keys = [draw.choice([key for key in keys if key in scored] or keys)]
        yield from keys


def refit_differences(
    run: Run,
    study: CheckedStudy,
    keys: set[TaskKey],
    is_elsewhere: bool,
    options: Options,
    verdict: Verdict,
) -> Iterator[str]:
    # A search under a budget cannot be repeated for a point on a curve: its length is not stored.
    budgeted = [name for name, entry in (study.spec.models or {}).items() if entry.budget]
    for name in budgeted if study.sizes or study.perturbations else ():
        verdict.skip(f"the curves of {name}", "Their candidates are not stored.", is_needed=False)
    found = _tables(run, study, keys, budgeted, options)
    verdict.counts["refitted"] += len(found["tasks"])

    has_secret = any(HIDDEN.encode() in module.source for module in study.code.modules.values())
    failed_then = set(_keys_of(run.tasks[run.tasks["error"] != ""], run))
    for key, error in zip(_keys_of(found["tasks"], run), found["tasks"]["error"], strict=True):
        if not error or key in failed_then:
            continue
        if has_secret or error.startswith(("ModuleNotFoundError", "ImportError")):
            reason = f"It needs a package of {REQUIREMENTS}, or a secret that was hidden ({error})."
            verdict.skip(f"{key[1]} on {key[0]}", reason)
            keys = keys - {key}
        else:
            verdict.notes.append(f"{key[1]} now fails on {key[0]}: {error}")

    def sampled(rows: pd.DataFrame, table: str) -> pd.DataFrame:
        if "model" not in rows:
            return rows[rows["dataset"].isin({key[0] for key in keys})]
        is_variant = table in SCORES and table != "folds"
        return rows[_keys_of(rows, run).isin(keys) & ~(rows["model"].isin(budgeted) & is_variant)]

    is_older = any(provenance.is_migrated for provenance in run.manifest.provenance)
    is_this_older = any(run.manifest.provenance_of(*key[:2]).is_migrated for key in keys)
    tables = ["tasks", "predictions", *SCORES, "splits", "trivial"]
    # On another machine a losing candidate may be unstable. The other tables hold the results.
    tables += ["candidates"] * (not is_elsewhere)
    # A joined run has its first study's subgroups, and an older release named them otherwise.
    tables += ["subgroups"] * (not (run.manifest.joined or is_older))
    for table in tables:
        stored = pd.concat(sampled(chunk, table) for chunk in run.chunks(table))
        # An older release left some tables and columns blank. That excuses no other study's tasks.
        if is_older and ("model" not in stored or is_this_older):
            stored = stored.loc[:, ~(stored.isna() | stored.isin(["", -1])).all()]
        if len(stored.columns):
            yield from differences(table, stored, sampled(found[table], table))


def _tables(
    run: Run, study: CheckedStudy, keys: set[TaskKey], budgeted: list[str], options: Options
) -> dict[str, pd.DataFrame]:
    """Return the rows that a run would write for these tasks."""
    of_ensembles = [key for key in keys if key[1] not in study.learners]
    members = {dataset: run.ensemble_members(dataset) for dataset, *_ in of_ensembles}
    needed = {*keys, *((d, name, *fold) for d, _, *fold in of_ensembles for name in members[d])}
    tasks = [
        replace(task, most_candidates=_tried(run, task)) if task.name in budgeted else task
        for task in study.tasks()
        if _key(task) in needed and not (task.variant and task.name in budgeted)
    ]
    with (
        tempfile.TemporaryDirectory(prefix="rlr-") as scratch,
        RunWriter(Path(scratch), study.manifest, study.redactor) as writer,
        fitting(study, "Refitting", options, Cache(None, study.code), tasks) as pairs,
    ):
        joined = with_ensembles(pairs, lambda task: task.name in members.get(task.dataset.name, ()))
        for task, outcome in (pair for pair in joined if _key(pair[0]) in keys):
            write_task(writer, task, outcome)
        write_datasets(writer, study)
        return {name: run.manifest.with_its_metrics(writer.table(name)) for name in TABLES}


def _tried(run: Run, task: Task) -> float:
    """Return how many candidates a task's search had time for."""
    tasks, rows = (
        t[(t[TASK] == list(_key(task))).all(axis=1)] for t in (run.tasks, run.candidates)
    )
    if not tasks["out_of_budget"].any():
        return math.inf
    params = list(rows.drop_duplicates("candidate")["params"])
    # The default setting follows a grid that lacks it, and is no part of the search.
    return max(1, len(params) - (params[-1:] == ["{}"]))


def _key(task: Task) -> TaskKey:
    return task.dataset.name, task.name, task.split.repeat, task.split.fold


def _keys_of(rows: pd.DataFrame, run: Run) -> pd.MultiIndex:
    """Return each row's task. Some tables name a learner by its regimes."""
    learners = {name: record.learner for name, record in run.manifest.models.items()}
    names = rows["model"].map(learners).fillna(rows["model"])
    return pd.MultiIndex.from_frame(rows[TASK].assign(model=names))

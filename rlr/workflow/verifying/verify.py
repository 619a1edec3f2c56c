"""The steps of verifying a run folder in order: checksums, scores, refits, report."""

import random
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from rlr.config.plan import Plan
from rlr.core.choosing.ensemble import NO_MEMBERS
from rlr.core.prediction import one_line
from rlr.messages.errors import InputError
from rlr.results.evidence import FOLDER, RECORD, evidence_of
from rlr.results.run import Run, file_digest
from rlr.workflow.fitting import Options
from rlr.workflow.verifying.parts import Cell, Part
from rlr.workflow.verifying.refits import Refits
from rlr.workflow.verifying.replay import TaskKey, keys_of
from rlr.workflow.verifying.report import report_files
from rlr.workflow.verifying.rescore import Rescorer
from rlr.workflow.verifying.verdict import EDITED, EDITED_SOURCE, LACKING, Verdict


def verify_folder(folder: Path, refits_all: bool, trust: bool, options: Options) -> Verdict:
    run, verdict = Run(folder), Verdict()
    _check_files(run, verdict)
    try:
        verdict.counts.update(scores=int(run.folds["value"].count()), tasks=len(run.tasks))
        parts, rescorer = _parts(run, trust, verdict), Rescorer(run, verdict)
        for part in parts:
            with (code := part.stored_code()).importable():
                plans = part.plans(code)
                keys = set(_chosen_tasks(run, plans, refits_all, verdict))
                kept = list(_rescore(run, part, plans, keys, rescorer))
                Refits(part, keys, kept).compare(plans, options)
        rescorer.account_for_the_rest({cell for part in parts for cell in part.cells})
        if EDITED not in verdict.differences:
            _check_report(run, parts, verdict)
    # An edit may leave anything in a table, such as a model that the manifest does not know.
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        verdict.differences[EDITED].append(f"its files do not fit together ({one_line(error)})")
    return verdict


def _check_files(run: Run, verdict: Verdict) -> None:
    """Then take the files as they are, so that the later steps can say what was edited."""
    for name in list(run.manifest.files):
        path, cause = run.folder / name, EDITED_SOURCE if name.endswith(".py") else EDITED
        if not (path.is_file() and path.resolve().is_relative_to(run.folder.resolve())):
            # No check reads the candidates' predictions, which are often too large to pass on.
            left = verdict.uncheckable if name.endswith(".parquet") else verdict.unchecked
            left[LACKING].append(name)
            if name.endswith(".csv") or path.name == RECORD:
                raise InputError(f"{path}: missing. Verify a copy of the whole folder.")
            del run.manifest.files[name]
            continue
        verdict.counts["files"] += 1
        try:
            run.checked(name)
        except InputError:
            verdict.differences[cause].append(f"{name} does not match its checksum")
            run.manifest.files[name] = file_digest(path)


def _parts(run: Run, trust: bool, verdict: Verdict) -> list[Part]:
    """Group the datasets and learners that were fitted by the run that fitted them."""
    manifest, parts = run.manifest, []
    for evidence in evidence_of(run):
        cells = [(dataset, name) for dataset, names in evidence.learners.items() for name in names]
        parts.append(Part(run, manifest.as_run_for(*cells[0]), evidence, cells, trust, verdict))
    covered, older = {cell for part in parts for cell in part.cells}, dict[str, Part]()
    if not covered >= {key[:2] for key in keys_of(run.tasks, manifest)}:
        predicted = ((d, manifest.models[model].learner) for d, model, _ in run.held_out())
        for cell in (cell for cell in dict.fromkeys(predicted) if cell not in covered):
            part = Part(run, made := manifest.as_run_for(*cell), None, [], trust, verdict)
            older.setdefault(repr([made.home, made.config, made.recipe]), part).cells.append(cell)
    if older:
        verdict.notes.append(
            f"Results of an older release have no {FOLDER}/, so the source and the packages that "
            "made them cannot be checked."
        )
    return [*parts, *older.values()]


def _chosen_tasks(
    run: Run, plans: dict[Cell, Plan], refits_all: bool, verdict: Verdict
) -> Iterator[TaskKey]:
    """Yield every task, or one fold of each learner on each dataset."""
    # Seeded by the predictions, so that whoever edits them cannot know the sample beforehand.
    seed = run.manifest.files.get("predictions.csv", "")
    scored = set(keys_of(run.folds[run.folds["value"].notna()], run.manifest))
    # Whatever its status says, a task that has a score must give it again.
    is_stopped = (run.failures["status"] != "error") | (run.failures["error"] == NO_MEMBERS)
    stopped = set(keys_of(run.failures[is_stopped], run.manifest)) - scored
    for (dataset, learner), plan in plans.items():
        every = [(dataset, learner, s.repeat, s.fold) for s in plan.study.splits[dataset]]
        if len(keys := [key for key in every if key not in stopped]) < len(every):
            reason = "Tasks that crashed or timed out are not tried again."
            verdict.uncheckable[reason].append(f"{learner} on {dataset}")
        if keys and not refits_all:
            verdict.counts["skipped"] += len(keys) - 1
            # An ensemble needs its models on one fold, so there they all draw the same.
            draw = random.Random(repr([seed, dataset, None if plan.study.ensemble else learner]))
            keys = [draw.choice([key for key in keys if key in scored] or keys)]
        yield from keys


def _rescore(
    run: Run, part: Part, plans: dict[Cell, Plan], keys: set[TaskKey], rescorer: Rescorer
) -> Iterator[pd.DataFrame]:
    """Also yield the predictions of the tasks to refit. All of them may not fit in memory."""
    cells = set(part.cells)
    for dataset, model, rows in run.held_out():
        if (cell := (dataset, run.manifest.models[model].learner)) in cells:
            rescorer.rescore(dataset, model, rows, plans.get(cell))
            if folds := [key[2:] for key in keys if key[:2] == cell]:
                yield rows[pd.MultiIndex.from_frame(rows[["repeat", "fold"]]).isin(folds)]


def _check_report(run: Run, parts: list[Part], verdict: Verdict) -> None:
    drawn_with = ("rlr ", "numpy ", "scipy ", "pandas ")
    is_drawn_alike = any(
        part.evidence and not any(text.startswith(drawn_with) for text in part.version_changes)
        for part in parts
    )
    for name, agrees in report_files(run, is_drawn_alike):
        verdict.counts["report"] += 1
        if not agrees:
            cause = "an edited report, which `rlr report` would draw again"
            verdict.differences[cause].append(f"{name} is not what the scores give")
    if verdict.counts["report"] and not is_drawn_alike:
        verdict.notes.append("Other versions drew the report, so only its scores were compared.")

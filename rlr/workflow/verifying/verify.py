"""Verifying a run folder: check its checksums and scores, run its spec again, and compare."""

import random
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import yaml

from rlr.config.building import CheckedStudy
from rlr.core.choosing.ensemble import NO_MEMBERS
from rlr.core.prediction import one_line
from rlr.execution.loaded import source_digest
from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.results.evidence import CONFIG, FOLDER, read_evidence, source_name, to_yaml
from rlr.results.manifest import FORMAT_VERSION, Provenance
from rlr.results.run import Run, file_digest
from rlr.workflow.fitting import Options
from rlr.workflow.verifying.refits import Refits, other_versions
from rlr.workflow.verifying.replay import TaskKey, keys_of
from rlr.workflow.verifying.report import report_files
from rlr.workflow.verifying.rescore import Rescorer
from rlr.workflow.verifying.setup import Cell, StoredStudy
from rlr.workflow.verifying.verdict import EDITED, EDITED_SOURCE, Verdict


def verify_folder(folder: Path, refits_all: bool, trust: bool, options: Options) -> Verdict:
    run, verdict = Run(folder), Verdict()
    _check_files(run, verdict)
    try:
        verdict.counts.update(scores=int(run.folds["value"].count()), tasks=len(run.tasks))
        rescorer, fitted = Rescorer(run, verdict), list[Cell]()
        for provenance in run.manifest.provenance:
            if cells := _fitted_cells(run, provenance):
                _check_record(run, provenance, verdict)
                _check_study(
                    StoredStudy(run, provenance, trust), cells, rescorer, refits_all, options
                )
                fitted += cells
        rescorer.account_for_the_rest(set(fitted))
        if EDITED not in verdict.differences:
            _check_report(run, verdict)
    # An edit may leave anything in a table, such as a model that the manifest does not know.
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        verdict.differences[EDITED].append(f"its files do not fit together ({one_line(error)})")
    return verdict


def _check_files(run: Run, verdict: Verdict) -> None:
    """Then take the files as they are, so that the later steps can say what was edited."""
    for name in list(run.manifest.files):
        path, cause = run.folder / name, EDITED_SOURCE if name.endswith(".py") else EDITED
        if not (path.is_file() and path.resolve().is_relative_to(run.folder.resolve())):
            if name.endswith(".csv"):
                raise InputError(f"{path}: missing. Verify a copy of the whole folder.")
            # No check reads the candidates' predictions, which are often too large to pass on.
            left = verdict.uncheckable if name.endswith(".parquet") else verdict.unchecked
            left["Missing from the folder."].append(name)
            del run.manifest.files[name]
            continue
        verdict.counts["files"] += 1
        try:
            run.checked(name)
        except InputError:
            verdict.differences[cause].append(f"{name} does not match its checksum")
            run.manifest.files[name] = file_digest(path)


def _fitted_cells(run: Run, provenance: Provenance) -> list[Cell]:
    """Leave out the baselines that are scores alone, which have no evidence and no predictions."""
    if provenance.evidence:
        return provenance.cells
    predicted = {
        (dataset, run.manifest.models[model].learner) for dataset, model, _ in run.held_out()
    }
    return [cell for cell in provenance.cells if cell in predicted]


def _check_record(run: Run, provenance: Provenance, verdict: Verdict) -> None:
    """What a reader is shown of the study must be what is run."""
    shown = read_evidence(run, provenance, CONFIG)
    is_ours = shown is not None and run.manifest.format_version == FORMAT_VERSION
    try:
        differs = is_ours and yaml.safe_load(shown or "") != yaml.safe_load(
            to_yaml(provenance.spec)
        )
    except yaml.YAMLError:
        differs = True
    if differs:
        verdict.differences[EDITED].append(
            f"{provenance.evidence}/{CONFIG} and the manifest differ"
        )
    ran = {
        module: digest for pieces in provenance.code.values() for module, digest in pieces.items()
    }
    for module in ran.keys() & provenance.modules.keys():
        source = read_evidence(
            run, provenance, name := source_name(module, provenance.modules[module])
        )
        if source is not None and source_digest(source) != ran[module]:
            text = f"{provenance.evidence}/{name} is not the source that the study ran"
            verdict.differences[EDITED_SOURCE].append(text)
    if not provenance.evidence:
        verdict.notes.append(
            f"Results of an older release have no {FOLDER}/, so the source and the packages that "
            "made them cannot be checked."
        )
    if changes := other_versions(provenance):
        verdict.notes.append(f"The versions here differ: {listed(changes, most=8)}.")


def _check_study(
    stored: StoredStudy, cells: list[Cell], rescorer: Rescorer, refits_all: bool, options: Options
) -> None:
    run, verdict = stored.run, rescorer.verdict
    with (code := stored.code()).importable():
        studies: dict[Cell, CheckedStudy | None] = dict.fromkeys(cells)
        sampled: dict[Refits, set[TaskKey]] = {}
        for study, part in stored.parts(cells, code):
            if isinstance(study, str):
                verdict.unchecked[study] += [f"{name} on {dataset}" for dataset, name in part]
                continue
            refits = Refits(run, stored.provenance, study, verdict)
            unchanged = set(filter(refits.has_the_data, dict(part)))
            part = [cell for cell in part if cell[0] in unchanged]
            studies |= dict.fromkeys(part, study)
            sampled[refits] = set(_sample(run, study, part, refits_all, verdict))
        predictions = list(_rescore(run, studies, set().union(*sampled.values()), rescorer))
        for refits, keys in sampled.items():
            if keys:
                refits.compare(keys, predictions, options)


def _sample(
    run: Run, study: CheckedStudy, cells: list[Cell], refits_all: bool, verdict: Verdict
) -> Iterator[TaskKey]:
    """Yield every task, or one fold of each learner on each dataset."""
    # Seeded by the predictions, so that whoever edits them cannot know the sample beforehand.
    seed = run.manifest.files.get("predictions.csv", "")
    scored = set(keys_of(run.folds[run.folds["value"].notna()], run.manifest))
    # Whatever its status says, a task that has a score must give it again.
    is_stopped = (run.failures["status"] != "error") | (run.failures["error"] == NO_MEMBERS)
    stopped = set(keys_of(run.failures[is_stopped], run.manifest)) - scored
    for dataset, learner in cells:
        every = [(dataset, learner, s.repeat, s.fold) for s in study.splits[dataset]]
        if len(keys := [key for key in every if key not in stopped]) < len(every):
            reason = "Tasks that crashed or timed out are not tried again."
            verdict.uncheckable[reason].append(f"{learner} on {dataset}")
        # The paper's protocol picks by all the folds, so none can be checked alone.
        if keys and not (refits_all or study.resampling.tunes_on_test):
            verdict.counts["skipped"] += len(keys) - 1
            # An ensemble needs its models on one fold, so there they all draw the same.
            draw = random.Random(repr([seed, dataset, None if study.ensemble else learner]))
            keys = [draw.choice([key for key in keys if key in scored] or keys)]
        yield from keys


def _rescore(
    run: Run, studies: dict[Cell, CheckedStudy | None], keys: set[TaskKey], rescorer: Rescorer
) -> Iterator[pd.DataFrame]:
    """Also yield the predictions of the tasks to refit."""
    for dataset, model, rows in run.held_out():
        if (cell := (dataset, run.manifest.models[model].learner)) in studies:
            rescorer.rescore(dataset, model, rows, studies[cell])
            if folds := [key[2:] for key in keys if key[:2] == cell]:
                yield rows[pd.MultiIndex.from_frame(rows[["repeat", "fold"]]).isin(folds)]


def _check_report(run: Run, verdict: Verdict) -> None:
    drawn_with = ("rlr ", "numpy ", "scipy ", "pandas ")
    is_drawn_alike = any(
        study.evidence and not any(text.startswith(drawn_with) for text in other_versions(study))
        for study in run.manifest.provenance
    )
    for name, agrees in report_files(run, is_drawn_alike):
        verdict.counts["report"] += 1
        if not agrees:
            cause = "an edited report, which `rlr report` would draw again"
            verdict.differences[cause].append(f"{name} is not what the scores give")
    if verdict.counts["report"] and not is_drawn_alike:
        verdict.notes.append("Other versions drew the report, so only its scores were compared.")

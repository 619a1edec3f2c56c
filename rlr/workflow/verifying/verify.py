"""Verifying a run folder: check its files, make its tables again, and compare."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import yaml

from rlr.config.building import CheckedStudy
from rlr.config.stored import Cell
from rlr.core.prediction import one_line
from rlr.execution.fingerprints import versions
from rlr.execution.loaded import source_digest
from rlr.execution.packages import installed
from rlr.messages.errors import InputError
from rlr.messages.wording import listed
from rlr.render.latex import to_latex
from rlr.render.markdown import to_markdown
from rlr.render.text import to_text
from rlr.results.csv import to_csv
from rlr.results.evidence import CONFIG, read_evidence, source_name, to_yaml, version_changes
from rlr.results.manifest import FORMAT_VERSION, Provenance
from rlr.results.run import Run, file_digest
from rlr.results.writing.describe import hardware
from rlr.results.writing.joinable import data_change, may_be_read_otherwise
from rlr.workflow.again import studies_again
from rlr.workflow.fitting import Options
from rlr.workflow.presentation import compose
from rlr.workflow.provenance import environment
from rlr.workflow.verifying.refits import refit_differences, sample
from rlr.workflow.verifying.rescore import rescore
from rlr.workflow.verifying.trust import stored_code, vetted
from rlr.workflow.verifying.verdict import EDITED, EDITED_SOURCE, Verdict


def verify_folder(folder: Path, refits_all: bool, trust: bool, options: Options) -> Verdict:
    run, verdict = Run(folder), Verdict()
    _check_files(run, verdict)
    try:
        verdict.counts.update(scores=int(run.folds["value"].count()), tasks=len(run.tasks))
        fitted = _fitted_cells(run, verdict)
        for provenance in run.manifest.provenance:
            if cells := [cell for cell in provenance.cells if cell in fitted]:
                _check_evidence(run, provenance, verdict)
                _check_study(run, provenance, cells, refits_all, trust, options, verdict)
        if EDITED not in verdict.differences:
            cause = "an edited report, which `rlr report` would draw again"
            verdict.differ(cause, _report_differences(run, verdict))
    # An edit may leave anything in a file, such as a model that the manifest does not know.
    except (ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError) as error:
        verdict.differ(EDITED, [f"its files do not fit together ({one_line(error)})"])
    return verdict


def _check_files(run: Run, verdict: Verdict) -> None:
    """Then take the files as they are, so that the later steps can say what was edited."""
    for name in list(run.manifest.files):
        path, cause = run.folder / name, EDITED_SOURCE if name.endswith(".py") else EDITED
        if not (path.is_file() and path.resolve().is_relative_to(run.folder.resolve())):
            if name.endswith(".csv"):
                raise InputError(f"{path}: missing. Verify a copy of the whole folder.")
            # No check reads the candidates' predictions, which are often too large to pass on.
            verdict.skip(name, "Missing from the folder.", is_needed=not name.endswith(".parquet"))
            del run.manifest.files[name]
            continue
        verdict.counts["files"] += 1
        try:
            run.checked(name)
        except InputError:
            verdict.differ(cause, [f"{name} does not match its checksum"])
            run.manifest.files[name] = file_digest(path)


def _fitted_cells(run: Run, verdict: Verdict) -> set[Cell]:
    """Leave out the models that are scores alone, which have no evidence and no predictions."""
    models, studies = run.manifest.models, run.manifest.provenance
    fitted = {cell for study in studies if study.evidence for cell in study.cells}
    if others := {cell for study in studies for cell in study.cells} - fitted:
        fitted |= others & {(data, models[model].learner) for data, model, _ in run.held_out()}
    for dataset, model in run.folds.dropna(subset="value").groupby(["dataset", "model"]).groups:
        if (dataset, models[model].learner) not in fitted:
            is_own = model in (run.manifest.own or [model]) and not models[model].is_published
            verdict.skip(model, "The folder has their scores alone, with no predictions.", is_own)
    return fitted


def _check_evidence(run: Run, provenance: Provenance, verdict: Verdict) -> None:
    """What a reader is shown of the study must be what is run."""
    shown, place = read_evidence(run, provenance, CONFIG), provenance.evidence
    is_ours = shown is not None and run.manifest.format_version == FORMAT_VERSION
    if is_ours and yaml.safe_load(shown or "") != yaml.safe_load(to_yaml(provenance.spec)):
        verdict.differ(EDITED, [f"{place}/{CONFIG} and the manifest differ"])
    ran = {module: digest for of in provenance.code.values() for module, digest in of.items()}
    for module in ran.keys() & provenance.modules.keys():
        name = source_name(module, provenance.modules[module])
        source = read_evidence(run, provenance, name)
        if source is not None and source_digest(source) != ran[module]:
            verdict.differ(EDITED_SOURCE, [f"{place}/{name} is not the source that the study ran"])
    if not place:
        verdict.notes.append(
            "Results of an older release have no evidence, so the source and the packages that "
            "made them cannot be checked."
        )


def _check_study(
    run: Run,
    provenance: Provenance,
    cells: list[Cell],
    refits_all: bool,
    trust: bool,
    options: Options,
    verdict: Verdict,
) -> None:
    changes = listed(_other_versions(provenance), most=8)
    verdict.notes += [f"The versions here differ: {changes}."] * bool(changes)
    is_other_machine = provenance.hardware != hardware()
    cause = f"{EDITED} or code, or a model that is unseeded or reads other files"
    if EDITED_SOURCE in verdict.differences:
        cause = EDITED_SOURCE
    elif changes:
        cause = f"a version: {changes}"
    elif is_other_machine and provenance.hardware:
        cause = f"the arithmetic of another machine ({provenance.hardware}), or {EDITED}"

    code = stored_code(run, provenance, trust)
    vet = partial(vetted, run=run, provenance=provenance, code=code, trust=trust)
    studies: dict[Cell, CheckedStudy | None] = dict.fromkeys(cells)
    with code.importable():
        for study, part in studies_again(run, provenance, cells, vet):
            if isinstance(study, InputError):
                for dataset, name in part:
                    verdict.skip(f"{name} on {dataset}", str(study))
                continue
            same = [
                d for d in dict(part) if _has_the_data(run, provenance, study, d, cause, verdict)
            ]
            part = [cell for cell in part if cell[0] in same]
            studies |= dict.fromkeys(part, study)
            if keys := set(sample(run, study, part, refits_all, verdict)):
                is_elsewhere = is_other_machine or bool(changes)
                found = refit_differences(run, study, keys, is_elsewhere, options, verdict)
                verdict.differ(cause, found)
        rescore(run, studies, verdict)


def _has_the_data(
    run: Run, provenance: Provenance, study: CheckedStudy, name: str, cause: str, verdict: Verdict
) -> bool:
    then, now = run.manifest.datasets[name], study.manifest.datasets[name]
    if now.sha256 != then.sha256 and may_be_read_otherwise(provenance, then, now):
        reason = "Either it has changed, or the release that ran it read the table otherwise."
        verdict.skip(f'"{name}"', f"{reason} Run the study again to have it refitted.")
    elif (now.sha256, now.classes) != (then.sha256, then.classes):
        paths = [entry.path for entry in study.spec.entries_of(name) if entry.path]
        text = f'"{name}" {data_change(then, now)}, as read from {listed(paths) or now.source}'
        verdict.differ("the data have changed", [text])
    elif then.splits_sha256 != now.splits_sha256:
        verdict.differ(cause, [f'"{name}" has other splits'])
    else:
        return True
    return False


def _other_versions(provenance: Provenance) -> list[str]:
    """List the packages whose versions here are not those that a study ran on."""
    ours = environment() if provenance.evidence else versions(["rlr"])
    return version_changes(provenance.versions, installed(provenance.versions) | ours)


def _report_differences(run: Run, verdict: Verdict) -> Iterator[str]:
    """Another release words and tests differently, so then only the tables of scores count."""
    if not (run.folder / "tables").is_dir() and not (run.folder / "report.md").is_file():
        return
    drawn_with = ("rlr ", "numpy ", "scipy ", "pandas ")
    is_drawn_alike = any(
        study.evidence and not any(text.startswith(drawn_with) for text in _other_versions(study))
        for study in run.manifest.provenance
    )
    report, metrics = compose(run), [metric.name for metric in run.manifest.metrics]
    tables = {name: t for name, t in report.tables.items() if is_drawn_alike or name in metrics}
    files = {f"tables/{name}.csv": to_csv(table).decode() for name, table in tables.items()}
    if is_drawn_alike:
        files |= to_markdown(report.document, "report.md")
        files |= {f"latex/{k}": v for k, v in to_latex(report.document, "results.tex").items()}
        files["summary.txt"] = to_text(report.document)
    else:
        verdict.notes.append("Other versions drew the report, so only its scores were compared.")
    for name in (name for name in files if (run.folder / name).is_file()):
        verdict.counts["report"] += 1
        stored, drawn = (run.folder / name).read_bytes(), files[name].encode()
        is_same = stored.splitlines() == drawn.splitlines()
        if not (is_same or (name.endswith(".csv") and _is_close(stored, drawn))):
            yield f"{name} is not what the scores give"


def _is_close(*tables: bytes) -> bool:
    try:
        stored, drawn = (pd.read_csv(io.BytesIO(content)) for content in tables)
        pd.testing.assert_frame_equal(stored, drawn, check_dtype=False, rtol=1e-6, atol=1e-12)
    except (AssertionError, ValueError):
        return False
    return True

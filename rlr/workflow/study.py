"""A study from its spec to its report, and the merge of studies that were run apart."""

import contextlib
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlr.config.building import CheckedStudy, build_study
from rlr.config.config import Config
from rlr.core.budget import CUT_FOR_BUDGET
from rlr.execution.cache import Cache
from rlr.messages.errors import InputError
from rlr.results.folder import claim, default_folder
from rlr.results.run import Run
from rlr.results.tracebacks import tracebacks
from rlr.results.writing.joinable import check_runs
from rlr.results.writing.merge import merge
from rlr.workflow import finished
from rlr.workflow.diff import replaced
from rlr.workflow.fitting import Options
from rlr.workflow.presentation import Results, render
from rlr.workflow.storing import fit_and_store, say_reused


def run_study(study: CheckedStudy, out: Path, options: Options) -> Results:
    """Fit what the folder lacks, store the results, and only then write their report."""
    _say(_remarks(study, options))
    _refuse_if_among(out, study.baselines.values(), "the baselines")
    with claim(out, "run", study.config.source) as folder:
        # Debugging stores no fits, so with `fresh` it must not clear the cache either.
        stored_in = None if options.debug and options.fresh else folder.cache
        cache = Cache(stored_in, study.code, options.fresh, study.redactor.text)
        key = None if options.debug else finished.key_of(study)
        if key and finished.reuse(out, cache, key):
            say_reused(study)
            return Results(out)
        folder.redact_older_files(study.redactor.text)
        _say(replaced(fit_and_store(study, folder, cache, options), out))
        if options.renders:
            folder.replace_report(report := render(run := Run(out)))
            if key:
                finished.remember(run, cache, key, report)
    _say(tracebacks(results := Results(out)))
    return results


def run_config(config: Config, out: Path | None, options: Options) -> tuple[Results, Path]:
    """Run the study of a config or data file. Also return its folder as typed, for messages."""
    assert config.source
    study = build_study(config)
    out = out or default_folder(config.source)
    return run_study(study, out, options), out


def run_objects(values: dict[str, Any], out: Path | None, options: Options) -> Results:
    """Without `out`, the folder has no report, and lasts for as long as the results do."""
    study = build_study(Config(values))
    with contextlib.ExitStack() as cleanup:
        if out is None:
            out, options = Path(tempfile.mkdtemp(prefix="rlr-")), replace(options, renders=False)
            cleanup.callback(shutil.rmtree, out, ignore_errors=True)
        results = run_study(study, out, options)
        weakref.finalize(results, cleanup.pop_all().close)
    # No folder keeps its objects, so `rlr.fit` takes them from here.
    results.study = study
    return results


def merge_folders(paths: Sequence[Path], out: Path, renders: bool = True) -> None:
    if len(paths) < 2:
        raise InputError("rlr merge: name two run folders or more.")
    runs = {str(path): Run(path) for path in paths}
    _refuse_if_among(out, runs.values(), "the runs to join")
    for run in runs.values():
        run.check()
    check_runs(runs)
    with claim(out, "merge") as folder:
        _say(replaced(merge(list(runs.values()), out), out))
        if renders:
            folder.replace_report(render(Run(out)))


def _remarks(study: CheckedStudy, options: Options) -> Iterable[str]:
    """Yield what a user should hear before the wait: doubts, and splits that rlr chose."""
    yield from (f"warning: {study.config.describe(problem)}" for problem in study.warnings)
    if options.debug and study.spec.timeout:
        yield 'warning: "timeout" does not apply while debugging.'
    for name, record in study.manifest.datasets.items():
        codes = ("blocks_found", "copies_kept_together", CUT_FOR_BUDGET)
        chosen = (notice for notice in record.notices if notice.code in codes)
        yield from (f"{name}: {notice}" for notice in chosen)


def _refuse_if_among(out: Path, runs: Iterable[Run], what: str) -> None:
    if out.resolve() in [run.folder.resolve() for run in runs]:
        raise InputError(f"{out}: this is one of {what}. Give --out another folder.")


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, file=sys.stderr)

"""The steps of a study, in order: load, plan, run, store, render. Also joining finished ones."""

import contextlib
import shutil
import sys
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from rlr.config.plan import Plan, make_plan
from rlr.config.problems import Origin
from rlr.config.reading import Config, make_config
from rlr.core.metrics import METRICS
from rlr.errors import InputError
from rlr.execution.cache import Cache
from rlr.execution.fingerprints import digest, own_code
from rlr.files import write_atomically
from rlr.results.csv import to_csv
from rlr.results.folder import OutputFolder, claim, default_folder
from rlr.results.run import MANIFEST, Run, file_digest
from rlr.results.tracebacks import tracebacks
from rlr.results.writing.merge import check_joinable, merge, with_splits
from rlr.workflow.fitting import Options, carry_out, say_reused
from rlr.workflow.presentation import Results, render

# The studies that were given as objects, which `fit` could not read again from their folders.
PLANS: weakref.WeakKeyDictionary[Run, Plan] = weakref.WeakKeyDictionary()


def run_config(config: Config, out: Path | None, options: Options) -> tuple[Results, Path]:
    """Run a config or data file's study, and return it with its folder as that was named."""
    plan = make_plan(config)
    assert config.source
    out = out or default_folder(config.source)
    return conduct(plan, out, options), out


def run_objects(values: dict[str, Any], out: Path | None, options: Options) -> Results:
    """Without `out`, the folder has no report, and lasts for as long as the results do."""
    plan = make_plan(make_config(values, "Study", Path(), Origin()))
    with contextlib.ExitStack() as cleanup:
        if out is None:
            out, options = Path(tempfile.mkdtemp(prefix="rlr-")), replace(options, renders=False)
            cleanup.callback(shutil.rmtree, out, ignore_errors=True)
        results = conduct(plan, out, options)
        weakref.finalize(results, cleanup.pop_all().close)
    PLANS[results] = plan
    return results


def conduct(plan: Plan, out: Path, options: Options) -> Results:
    """Fit what the folder lacks, store the results, and only then write their report."""
    for warning in plan.described_warnings():
        print(warning, file=sys.stderr)
    if options.debug and plan.config.settings.timeout:
        print('warning: "timeout" does not apply while debugging.', file=sys.stderr)
    baselines = list(plan.config.baselines.values())
    if out.resolve() in [run.folder.resolve() for run in baselines]:
        raise InputError(f"{out}: this is one of the baselines. Give --out another folder.")
    with claim(out, "run", plan.config.source) as folder:
        # Fits in this process are not stored, so they must not discard what is.
        stores = not (options.debug and options.fresh)
        cache = Cache(folder.cache if stores else None, plan.config.code, options.fresh)
        key = None if options.debug else _key(plan)
        if key and _reuse_finished(out, cache, key):
            total = sum(1 for _ in plan.study.tasks())
            say_reused(total, total)
            return Results(out)
        if baselines:
            with tempfile.TemporaryDirectory(prefix="rlr-") as scratch:
                carry_out(plan, folder, cache, Path(scratch), options)
                runs = [*baselines, Run(Path(scratch))]
                merge(runs, out, lead=runs[-1].manifest)
        else:
            carry_out(plan, folder, cache, out, options)
        if options.renders:
            report = _write_report(run := Run(out), folder)
            if key and (run.tasks["status"] == "ok").all() and run.curves["value"].notna().all():
                _note_finished(out, cache, key, [MANIFEST, *run.manifest.files, *report])
    results = Results(out)
    for text in tracebacks(results):
        print(text, file=sys.stderr)
    return results


def report_again(path: Path) -> None:
    run = Run(path)
    run.check()
    with claim(path, "report") as folder:
        _write_report(run, folder)


def merge_folders(paths: Sequence[Path], out: Path, renders: bool = True) -> None:
    runs = [Run(path) for path in paths]
    if len(runs) < 2:
        raise InputError("rlr merge: name two run folders or more.")
    if out.resolve() in [run.folder.resolve() for run in runs]:
        raise InputError(f"{out}: this is one of the runs to join. Give --out another folder.")
    for at, run in enumerate(runs):
        run.check()
        datasets = {name: with_splits(run, name) for name in run.manifest.datasets}
        manifest = run.manifest.model_copy(update={"datasets": datasets})
        for other, path in zip(runs[at + 1 :], paths[at + 1 :], strict=True):
            check_joinable(manifest, str(paths[at]), other, str(path))
    with claim(out, "merge") as folder:
        merge(runs, out)
        if renders:
            _write_report(Run(out), folder)


def _write_report(run: Run, folder: OutputFolder) -> Sequence[str]:
    """Return the names of the files that it wrote."""
    folder.replace_report(files := render(run))
    return list(files)


def _note_finished(out: Path, cache: Cache, key: str, names: Sequence[str]) -> None:
    """Cache the whole study as the checksums of its files, so that a rerun can be instant."""
    cache.put(key, {name: file_digest(out / name) for name in names}, cache.modules)


def _reuse_finished(out: Path, cache: Cache, key: str) -> bool:
    """If the folder holds this very study and its report, mark its tasks as reused."""
    for files, _ in cache.entries(key):
        if all((out / name).is_file() and file_digest(out / name) == files[name] for name in files):
            if not (run := Run(out)).tasks["reused"].all():
                write_atomically(out / "tasks.csv", to_csv(run.tasks.assign(reused=True)))
                run.manifest.files["tasks.csv"] = file_digest(out / "tasks.csv")
                write_atomically(out / MANIFEST, run.manifest.to_json())
                _note_finished(out, cache, key, list(files))
            return True
    return False


def _key(plan: Plan) -> str | None:
    """Hash all that the folder's files depend on, unless a metric's or splitter's code is part."""
    study = plan.study
    built_in = [metric.function for metric in METRICS.values()]
    if study.resampling.inner is not None or any(m.function not in built_in for m in study.metrics):
        return None
    learners = [
        [plan.keys.learners[learner], learner.grid, learner.sample, learner.space, learner.trials]
        for by_kind in study.learners.values()
        for learner in by_kind.values()
    ]
    trains = [split.train for splits in study.splits.values() for split in splits]
    subgroups = [
        [pd.util.hash_array(own) for own in one.subgroups.values()] for one in study.datasets
    ]
    baselines = [run.manifest.to_json() for run in plan.config.baselines.values()]
    return digest(
        [
            plan.manifest.to_json(),
            plan.keys.datasets,
            learners,
            trains,
            subgroups,
            baselines,
            own_code("."),
        ]
    )

"""The steps of a study in order (load, plan, run, store, render), and of a merge."""

import contextlib
import shutil
import sys
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from rlr.config.plan import Plan, make_plan
from rlr.config.problems import Origin
from rlr.config.reading import Config, make_config
from rlr.execution.cache import Cache
from rlr.messages.errors import InputError
from rlr.results.folder import claim, default_folder
from rlr.results.run import MANIFEST, Run
from rlr.results.tracebacks import tracebacks
from rlr.results.writing.joinable import check_joinable, with_splits
from rlr.results.writing.merge import merge
from rlr.results.writing.same_code import check_parts
from rlr.workflow import finished
from rlr.workflow.diff import replaced, snapshot_of
from rlr.workflow.fitting import Options, carry_out, say_reused
from rlr.workflow.presentation import Results, render

# The studies that were given as objects, which `fit` could not read again from their folders.
PLANS: weakref.WeakKeyDictionary[Run, Plan] = weakref.WeakKeyDictionary()


def run_config(config: Config, out: Path | None, options: Options) -> tuple[Results, Path]:
    """Run the study of a config or data file. Also return its folder as typed, for messages."""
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
        # Debugging stores no fits, so with `fresh` it must not clear the cache either.
        stores = not (options.debug and options.fresh)
        cache = Cache(folder.cache if stores else None, plan.config.code, options.fresh)
        key = None if options.debug else finished.key_of(plan)
        if key and finished.reuse(out, cache, key):
            say_reused(plan.task_count, plan.task_count)
            return Results(out)
        with plan.config.origin.blaming("baselines"):
            check_parts(plan.config.baselines.items())
        earlier = snapshot_of(out)
        if baselines:
            with tempfile.TemporaryDirectory(prefix="rlr-") as scratch:
                carry_out(plan, folder, cache, Path(scratch), options)
                runs = [*baselines, Run(Path(scratch))]
                merge(runs, out, lead=runs[-1].manifest)
        else:
            carry_out(plan, folder, cache, out, options)
        for line in replaced(earlier, out):
            print(line, file=sys.stderr)
        if options.renders:
            folder.replace_report(report := render(run := Run(out)))
            has_variants = all(rows["value"].notna().all() for rows in (run.curves, run.perturbed))
            if key and (run.tasks["status"] == "ok").all() and has_variants:
                finished.remember(out, cache, key, [MANIFEST, *run.manifest.files, *report])
    results = Results(out)
    for text in tracebacks(results):
        print(text, file=sys.stderr)
    return results


def merge_folders(paths: Sequence[Path], out: Path, renders: bool = True) -> None:
    runs = [Run(path) for path in paths]
    if len(runs) < 2:
        raise InputError("rlr merge: name two run folders or more.")
    if out.resolve() in [run.folder.resolve() for run in runs]:
        raise InputError(f"{out}: this is one of the runs to join. Give --out another folder.")
    for run in runs:
        run.check()
    for first, second in combinations(zip(map(with_splits, runs), map(str, paths), strict=True), 2):
        check_joinable(*first, *second)
    check_parts(zip(map(str, paths), runs, strict=True))
    with claim(out, "merge") as folder:
        earlier = snapshot_of(out)
        merge(runs, out)
        for line in replaced(earlier, out):
            print(line, file=sys.stderr)
        if renders:
            folder.replace_report(render(Run(out)))

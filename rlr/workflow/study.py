"""The steps of a study, in order: load, plan, run, store, render."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from rlr.config.plan import Plan
from rlr.core.metrics import METRICS
from rlr.errors import InputError
from rlr.execution.fingerprints import digest, own_code
from rlr.results.folder import OutputFolder, claim
from rlr.results.run import Run
from rlr.results.writing.finished import note_finished, reuse_finished
from rlr.results.writing.merge import merge
from rlr.workflow.fitting import Options, carry_out, say_reused


def conduct(plan: Plan, out: Path, options: Options, renders: bool = True) -> None:
    """Fit what the folder lacks, store the results, and only then write their report."""
    for warning in plan.described_warnings():
        print(warning, file=sys.stderr)
    if options.debug and plan.config.settings.timeout:
        print('warning: "timeout" does not apply while debugging.', file=sys.stderr)
    if out.resolve() in [run.folder.resolve() for run in plan.config.baselines.values()]:
        raise InputError(f"{out}: this is one of the baselines. Give --out another folder.")
    with claim(out, "run", plan.config.source) as folder:
        key = None if options.debug else _key(plan)
        if key and not options.fresh and reuse_finished(out, key, plan.config.code.is_current):
            total = sum(1 for _ in plan.study.tasks())
            say_reused(total, total)
            return
        if baselines := list(plan.config.baselines.values()):
            with tempfile.TemporaryDirectory(prefix="rlr-") as own:
                modules = carry_out(plan, folder, Path(own), options)
                runs = [*baselines, Run(Path(own))]
                merge(runs, out, lead=runs[-1].manifest)
        else:
            modules = carry_out(plan, folder, out, options)
        if renders:
            report = write_report(run := Run(out), folder)
            if key and (run.tasks["status"] == "ok").all() and run.curves["value"].notna().all():
                note_finished(out, key, modules, report)


def write_report(run: Run, folder: OutputFolder) -> Sequence[str]:
    """Return the names of the files that it wrote."""
    from rlr.workflow.presentation import render  # An unchanged study needs no matplotlib.

    folder.replace_report(files := render(run))
    return list(files)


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

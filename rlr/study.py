"""The steps of a study, in order: load, plan, run, analyse, render."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from rlr.analysis.findings import analyse
from rlr.config.study import Study, load_study
from rlr.errors import InputError
from rlr.evaluation.cache import Cache
from rlr.evaluation.execute import execute
from rlr.evaluation.inputs import load_datasets, load_published, without_slow_defaults
from rlr.evaluation.plan import Plan, make_plan
from rlr.evaluation.tabulate import tabulate
from rlr.report.render import render_run
from rlr.results.folder import claim, default_folder
from rlr.results.run import Run as Results
from rlr.results.run import read_run, to_files

__all__ = ["run"]


def run(
    config: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
) -> Results:
    """Run a study and write its report, as `rlr run` does.

    Parameters
    ----------
    config : path
        A YAML file, or the name of a bundled study.
    out : path, optional
        The run folder. The default is ``reports/`` and the config's file name.
    jobs : int, optional
        Worker processes. The default is one per core.
    scheduler : str, optional
        The address of a Dask scheduler to run on instead.
    fresh : bool, default=False
        Refit the tasks that the folder already holds.

    Returns
    -------
    Results
        Failed tasks do not raise: they are in its `failures`.

    Raises
    ------
    InputError
        If the config, a data file or the folder cannot be used. Nothing has been fitted then.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be 1 or more, not {jobs}. Leave it out to use every core.")
    folder = default_folder(Path(config)) if out is None else Path(out)
    return _carry_out(_plan(load_study(Path(config))), folder, jobs, scheduler, fresh)[0]


def _plan(study: Study) -> Plan:
    datasets = load_datasets(study)
    study = without_slow_defaults(study, datasets)
    return make_plan(study, datasets, load_published(study, datasets))


def _carry_out(
    plan: Plan, out: Path, jobs: int | None, scheduler: str | None, fresh: bool
) -> tuple[Results, Sequence[str]]:
    """Return the results, and the sentences that open their report."""
    with claim(out, "run") as folder:
        execution = execute(plan.workload, Cache(folder.cache), fresh, jobs, scheduler)
        results = tabulate(plan, execution)
        report = render_run(analyse(results))
        folder.write(to_files(results))
        folder.replace_report(report.files)
    return results, report.summary


def _render_again(out: Path) -> Sequence[str]:
    results = read_run(out)
    with claim(out, "run") as folder:
        report = render_run(analyse(results))
        folder.replace_report(report.files)
    return report.summary

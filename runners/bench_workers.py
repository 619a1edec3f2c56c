"""Two workers against one, the cost of a cached rerun, and the overhead of a task."""

import contextlib
import io
import tempfile
from pathlib import Path
from typing import Any

from distributed import LocalCluster
from measuring import begin, rlr_command, timed, verdict
from rlr.config.study import load_study, make_study
from rlr.evaluation.cache import Cache
from rlr.evaluation.execute import execute
from rlr.evaluation.inputs import load_datasets
from rlr.evaluation.plan import Plan
from rlr.evaluation.tabulate import tabulate

from rlr.config.problems import Origin
from rlr.study import _plan


def fit(plan: Plan, cache: Path, workers: int, on_cluster: bool) -> float:
    """Return the seconds to fit and tabulate every task, the start of its processes included."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        address = None
        if on_cluster:
            options: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": None}
            cluster = LocalCluster(n_workers=workers, threads_per_worker=1, **options)
            address = stack.enter_context(cluster).scheduler_address
        return timed(
            lambda: tabulate(plan, execute(plan.workload, Cache(cache), True, workers, address))
        )[1]


def trivial_plan(tasks: int) -> Plan:
    study = {
        "cv": {"repeats": tasks // 5},
        "metrics": ["accuracy"],
        "datasets": ["haberman"],
        "models": {"Majority": "sklearn.dummy.DummyClassifier"},
    }
    return _plan(make_study(study, "overhead", Path(), Origin()))


def main() -> None:
    quick = begin()
    name = "starter" if quick else "paper"
    study = load_study(Path(name))
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        for on_cluster in (False,) if quick else (False, True):
            where = "Dask" if on_cluster else "Local"
            one, two = (fit(_plan(study), Path(folder, "fits"), n, on_cluster) for n in (1, 2))
            print(f"{where}: one worker {one:.1f} s, two {two:.1f} s")
            verdict("times as fast with two", one / two, at_least=1.6)
            for tasks in (50, 200) if quick else (500, 5000):
                taken = fit(trivial_plan(tasks), Path(folder, "trivial"), 2, on_cluster)
                print(f"  {tasks:,} trivial tasks, {1000 * taken / tasks:.1f} ms each")

        whole, _ = rlr_command("run", name, "--out", out)
        rerun, _ = rlr_command("run", name, "--out", out)
        report, _ = rlr_command("report", out)
        _, loading = timed(lambda: load_datasets(study))
    print(f"rlr run {name}: {whole:.1f} s; again, all cached: {rerun:.1f} s")
    print(f"rlr report: {report:.1f} s; loading the data: {loading:.2f} s")
    verdict("cached rerun over report and loading", rerun / (report + loading), at_most=1.5)


if __name__ == "__main__":
    main()

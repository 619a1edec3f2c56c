"""Two workers against one, the overhead of a task, and memory as tasks are added."""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from distributed import LocalCluster
from measuring import begin, rlr_command, timed, verdict

import rlr
from rlr.system.bundled import bundled


def fit(study: dict[str, Any], workers: int, on_cluster: bool) -> float:
    """Return the seconds to fit and store every task, the start of its processes included."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        address = None
        if on_cluster:
            options: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": None}
            cluster = LocalCluster(n_workers=workers, threads_per_worker=1, **options)
            address = stack.enter_context(cluster).scheduler_address
        return timed(partial(rlr.benchmark, **study, jobs=workers, scheduler=address))[1]


def peak_memory(repeats: int, rows: int) -> float:
    """Return the command's own megabytes, on a synthetic table with five candidates a task."""
    table = {
        "call": "sklearn.datasets.make_classification",
        "args": {"n_samples": rows, "random_state": 0},
    }
    grid = {"var_smoothing": [1e-9, 1e-6, 1e-3, 0.1, 1]}
    models = {
        f"Bayes {at}": {"model": "sklearn.naive_bayes.GaussianNB", "grid": grid} for at in range(2)
    }
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "study.yaml")
        config.write_text(
            yaml.safe_dump({"cv": {"repeats": repeats}, "datasets": [table], "models": models})
        )
        return rlr_command("run", config, "--out", Path(folder, "out")).own_memory


def main() -> None:
    quick = begin()
    study = yaml.safe_load(
        (bundled("configs") / f"{'starter' if quick else 'paper'}.yaml").read_bytes()
    )
    study.pop("published", None)
    trivial = {
        "metrics": "accuracy",
        "datasets": "haberman",
        "models": "sklearn.dummy.DummyClassifier",
    }
    for on_cluster in (False,) if quick else (False, True):
        one, two = (fit(study, workers, on_cluster) for workers in (1, 2))
        print(f"{'Dask' if on_cluster else 'Local'}: one worker {one:.1f} s, two {two:.1f} s")
        verdict("times as fast with two", one / two, at_least=1.6)
        tasks = 100 if quick else 1000
        taken = fit(trivial | {"cv": {"repeats": tasks // 5}}, 2, on_cluster)
        print(f"  {tasks:,} trivial tasks, {1000 * taken / tasks:.1f} ms each")

    repeats, rows = ((1, 2), 2000) if quick else ((4, 24), 10_000)
    few, many = (peak_memory(count, rows) for count in repeats)
    print(
        f"Peak of rlr run: {few:.0f} MB for {10 * repeats[0]} tasks, {many:.0f} MB for "
        f"{10 * repeats[1]}"
    )
    verdict("memory for many tasks over that for few", many / few, at_most=1.1)


if __name__ == "__main__":
    main()

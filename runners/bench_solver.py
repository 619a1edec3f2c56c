"""The paper's RLR grid by the fast and the direct solver, and the whole command beside them."""

import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from measuring import begin, rlr_command, timed, verdict
from rlr.config.study import load_study
from rlr.evaluation.preprocessing import Preprocessing
from rlr.evaluation.task import Task
from threadpoolctl import threadpool_limits

from rlr import RLRClassifier
from rlr.study import _plan


def solve(task: Task, solver: str) -> tuple[float, np.ndarray]:
    """Return the seconds that one fold's grid takes, kernels included, and its decision values."""
    dataset, split = task.dataset, task.job.split
    train = split.training_rows(len(dataset.y))
    steps = Preprocessing(dataset, train, scale_on_all_rows=True)
    arguments = steps.train, dataset.y[train], steps.transform(dataset.X[split.test])
    model = RLRClassifier(solver=solver, **task.job.description["params"])
    outputs, taken = timed(partial(model._predict_grid, *arguments, task.job.candidates))
    values = []
    for output in outputs:
        if isinstance(output, Exception):
            raise output
        values.append(output[1])
    return taken, np.array(values)


def main() -> None:
    quick = begin()
    tasks = [
        task for task in _plan(load_study(Path("paper"))).workload.tasks if task.model == "RLR"
    ]
    if quick:
        # One fold of a small and of a large dataset, since the gain grows with the rows.
        tasks = [task for task in tasks if task.dataset.name in ("heart", "australian")][::5]

    fast: defaultdict[str, float] = defaultdict(float)
    direct: defaultdict[str, float] = defaultdict(float)
    worst, changed, total = 0.0, 0, 0
    with threadpool_limits(1):
        # Fold by fold in turn, so that both meet the same load on the machine.
        for task in tasks:
            (fast_seconds, u), (direct_seconds, exact) = solve(task, "auto"), solve(task, "direct")
            fast[task.dataset.name] += fast_seconds
            direct[task.dataset.name] += direct_seconds
            worst = max(worst, (np.abs(u - exact).max(axis=1) / np.abs(exact).max(axis=1)).max())
            changed, total = changed + ((u > 0) != (exact > 0)).sum(), total + u.size

    print(f"{'dataset':20}{'direct s':>10}{'fast s':>10}{'ratio':>8}")
    for name in fast:
        print(f"{name:20}{direct[name]:10.1f}{fast[name]:10.2f}{direct[name] / fast[name]:8.1f}")
    all_direct, all_fast = sum(direct.values()), sum(fast.values())
    print(f"{'all':20}{all_direct:10.1f}{all_fast:10.2f}{all_direct / all_fast:8.1f}")
    print(f"Changed predictions: {changed} of {total:,}")
    verdict("times as fast as the direct solver", all_direct / all_fast, at_least=25)
    verdict("largest error in u, % of the largest value", 100 * worst, at_most=0.5)
    if not quick:
        with tempfile.TemporaryDirectory() as out:
            whole, megabytes = rlr_command("run", "paper", "--jobs", "1", "--out", out)
        verdict("seconds for rlr run paper --jobs 1", whole, at_most=all_direct / 10)
        verdict("its worker's peak memory, MB", megabytes, at_most=500)


if __name__ == "__main__":
    main()

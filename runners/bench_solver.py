"""The paper's RLR grid by the fast and the direct solver, and the whole command beside them."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import begin, rlr_command, verdict
from sklearn.model_selection import KFold
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from rlr import RLRClassifier
from rlr.models.gaussians import squared_distances
from rlr.models.paper.weights import training_kernels

DATASETS = (
    "australian",
    "blood_transfusion",
    "breast_cancer",
    "bupa",
    "german",
    "haberman",
    "heart",
    "sonar",
    "vertebral_column",
)
WIDTHS = np.arange(0.1, 5, np.log(2))
GRID = [{"c": c, "lam": 0.1 + step} for c in WIDTHS for step in range(10)]
# The direct solver's work does not depend on λ, so it is timed at every fifth: 0.1 and 5.1.
EVERY = 5

Fold = tuple[np.ndarray, np.ndarray, np.ndarray]


def folds(name: str) -> Iterator[Fold]:
    """Yield the paper's training rows, their labels and its test rows."""
    table = pd.read_csv(Path(__file__).parents[1] / "datasets" / f"{name}.csv")
    y = pd.factorize(table.pop("class"))[0]
    X = scale(table.to_numpy(float))
    for train, test in KFold(5, shuffle=True, random_state=42).split(X):
        yield X[train], y[train], X[test]


def solve(fold: Fold, grid: list[dict], solver: str) -> tuple[float, np.ndarray]:
    """Return the CPU seconds that the grid takes, kernels included, and its decision values."""
    started = time.process_time()
    outputs = RLRClassifier(solver=solver).predict_grid(*fold, grid)
    taken = time.process_time() - started
    values = []
    for output in outputs:
        if isinstance(output, Exception):
            raise output
        values.append(output[1])
    return taken, np.array(values)


def kernel_seconds(X: np.ndarray) -> float:
    started, r2 = time.process_time(), squared_distances(X, X)
    for c in WIDTHS:
        training_kernels(r2, c, X.shape[1])
    return time.process_time() - started


def main() -> None:
    quick = begin()
    print("CPU seconds for 80 points on five folds. The direct solver's are scaled up from the")
    print("first fold at every c and two values of λ; the fast solver's are measured in full.")
    print(f"{'dataset':20}{'direct':>10}{'fast':>10}{'ratio':>8}")
    seconds = []
    worst, changed, total = 0.0, 0, 0
    with threadpool_limits(1):
        for name in ("heart", "vertebral_column") if quick else DATASETS:
            splits = list(folds(name))
            times, values = zip(*(solve(fold, GRID, "auto") for fold in splits), strict=True)
            part, exact = solve(splits[0], GRID[::EVERY], "direct")
            # One kernel serves every λ, so its time must not be scaled with them.
            kernels = kernel_seconds(splits[0][0])
            direct, fast = len(splits) * (kernels + EVERY * (part - kernels)), sum(times)
            seconds.append((direct, fast))
            print(f"{name:20}{direct:10.1f}{fast:10.2f}{direct / fast:8.1f}", flush=True)
            u = values[0][::EVERY]
            worst = max(worst, (np.abs(u - exact).max(axis=1) / np.abs(exact).max(axis=1)).max())
            changed, total = changed + ((u > 0) != (exact > 0)).sum(), total + u.size

    all_direct, all_fast = np.sum(seconds, axis=0)
    print(f"{'all':20}{all_direct:10.1f}{all_fast:10.2f}{all_direct / all_fast:8.1f}")
    print(f"Changed predictions where both ran: {changed} of {total:,}")
    median = float(np.median([direct / fast for direct, fast in seconds]))
    verdict("times as fast as the direct solver, ratio of sums", all_direct / all_fast, at_least=50)
    verdict("the same, on the median dataset", median, at_least=20)
    verdict("largest error in u, % of the largest value", 100 * worst, at_most=0.5)
    if not quick:
        with tempfile.TemporaryDirectory() as out:
            whole, _, _, megabytes = rlr_command("run", "paper", "--jobs", "1", "--out", out)
        verdict("seconds for rlr run paper --jobs 1", whole, at_most=all_direct / 10)
        verdict("its worker's peak memory, MB", megabytes, at_most=500)


if __name__ == "__main__":
    main()

"""Time the reading of a large CSV against pandas.read_csv, and check that it scales linearly.

Each reading runs in a fresh process on one thread. Memory is the peak above that after imports.
"""

import multiprocessing
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from measuring import begin, own_peak_bytes, timed, verdict

from rlr.data.sources.load import load
from rlr.data.spec import DatasetSpec

COLUMNS = 20
REPEATS = 3
MOST_GROWTH = 12  # For ten times the rows: linear, with a fifth to spare for noise.


def write_table(path: Path, rows: int) -> None:
    """Write 17 number columns, one with missing values, two text columns and a label."""
    rng = np.random.default_rng(0)
    with path.open("w", encoding="utf-8", newline="") as file:
        for start in range(0, rows, 10_000):
            size = min(10_000, rows - start)
            part = pd.DataFrame(rng.normal(size=(size, COLUMNS - 4)).round(6)).add_prefix("x")
            part["age"] = np.where(rng.random(size) < 0.05, np.nan, rng.integers(18, 90, size))
            part["plan"] = rng.choice(["basic", "plus", "family"], size)
            part["region"] = rng.choice(["north", "south", "east", "west"], size)
            part["label"] = rng.choice(["no", "yes"], size)
            part.to_csv(file, index=False, header=start == 0)


def read_with_rlr(path: Path) -> object:
    return load(DatasetSpec.model_validate({"path": path.name, "target": "label"}), path.parent)


def read_once(reader: Callable[[Path], object], path: Path) -> tuple[float, float]:
    before = psutil.Process().memory_info().rss
    _, seconds = timed(lambda: reader(path))
    return seconds, (own_peak_bytes() - before) / 1e6


def measure(reader: Callable[[Path], object], path: Path) -> tuple[float, float]:
    """Print and return the least seconds and megabytes of several runs."""
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        runs = pool.starmap(read_once, [(reader, path)] * REPEATS, chunksize=1)
    seconds, megabytes = np.min(runs, axis=0)
    print(f"{reader.__name__:<16}{path.stem:>10} × {COLUMNS}{seconds:>8.2f} s{megabytes:>8.0f} MB")
    return seconds, megabytes


def main() -> None:
    rows = 100_000 if begin() else 1_000_000
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        small_file, large_file = Path(folder, f"{rows // 10}.csv"), Path(folder, f"{rows}.csv")
        write_table(small_file, rows // 10)
        write_table(large_file, rows)
        small = measure(read_with_rlr, small_file)
        large = measure(read_with_rlr, large_file)
        baseline = measure(pd.read_csv, large_file)
    verdict("time over pandas.read_csv's", large[0] / baseline[0], at_most=3)
    verdict("time for ten times the rows", large[0] / small[0], at_most=MOST_GROWTH)
    verdict("memory for ten times the rows", large[1] / small[1], at_most=MOST_GROWTH)


if __name__ == "__main__":
    main()

"""Time the reading of a large CSV against pandas.read_csv, and check that it scales linearly.

Each reading runs in a fresh process on one thread. Memory is the peak above that after imports.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from rlr.config._dataset_spec import DatasetSpec
from rlr.data._load import load

COLUMNS = 20
MOST_TIMES_PANDAS = 3
MOST_GROWTH = 12  # For ten times the rows: linear, with a fifth to spare for noise.


def write_table(path: Path, rows: int) -> None:
    """Write 17 number columns, one with gaps, two text columns and a label."""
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


def read_once(reader: str, path: Path) -> tuple[float, float]:
    before = psutil.Process().memory_info().rss
    start = time.perf_counter()
    if reader == "pandas":
        pd.read_csv(path)
    else:
        load(DatasetSpec.model_validate({"path": path.name, "target": "label"}), path.parent)
    seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return seconds, (peak - before) / 1e6


def measure(reader: str, path: Path, repeats: int) -> tuple[float, float]:
    """Return the least seconds and megabytes of several runs."""
    command = [sys.executable, __file__, "--read", reader, str(path)]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    runs = [json.loads(subprocess.check_output(command, env=environment)) for _ in range(repeats)]
    return min(run[0] for run in runs), min(run[1] for run in runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="a tenth of the size, not judged")
    parser.add_argument("--read", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.read:
        print(json.dumps(read_once(arguments.read[0], Path(arguments.read[1]))))
        return 0

    rows, repeats = (100_000, 1) if arguments.quick else (1_000_000, 3)
    with tempfile.TemporaryDirectory() as folder:
        small_file, large_file = Path(folder, "small.csv"), Path(folder, "large.csv")
        write_table(small_file, rows // 10)
        write_table(large_file, rows)
        small = measure("rlr", small_file, repeats)
        large = measure("rlr", large_file, repeats)
        baseline = measure("pandas", large_file, repeats)

    for reader, size, (seconds, megabytes) in (
        ("rlr", rows // 10, small),
        ("rlr", rows, large),
        ("pandas.read_csv", rows, baseline),
    ):
        print(f"{reader:<16}{size:>10,} × {COLUMNS}{seconds:>8.2f} s{megabytes:>8.0f} MB")
    checks = (
        ("time against pandas.read_csv", large[0] / baseline[0], MOST_TIMES_PANDAS),
        ("time for ten times the rows", large[0] / small[0], MOST_GROWTH),
        ("memory for ten times the rows", large[1] / small[1], MOST_GROWTH),
    )
    for name, ratio, most in checks:
        verdict = "judged at full size" if arguments.quick else "met" if ratio <= most else "MISSED"
        print(f"{name:<31}{ratio:>6.2f}×  target at most {most}×: {verdict}")
    return int(not arguments.quick and any(ratio > most for _, ratio, most in checks))


if __name__ == "__main__":
    sys.exit(main())

"""Energy RLR beside the last release: quality, time on real and long tables, and two threads.

The part on TabArena's tables needs their folder in RLR_TABARENA.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from energy_tables import CLASSIFICATION, REGRESSION
from measuring import RELEASE, ROOT, begin, unpack_release, verdict

# A mean over the tables moves by about this much between splits.
NOISE = 0.002


def fits(checkout: Path, source: str, names: Iterable[str], threads: int = 1) -> pd.DataFrame:
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
    command = [sys.executable, str(ROOT / "runners" / "energy_fits.py"), source, *names]
    environment = os.environ | limits | {"PYTHONPATH": str(checkout)}
    output = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
    return pd.DataFrame(json.loads(output)).set_index("table")


def beside(release: Path, source: str, names: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    before, now = (fits(checkout, source, names) for checkout in (release, ROOT))
    both = pd.concat({RELEASE: before, "now": now}, axis=1).drop(columns="wall", level=1)
    print("", both.round(4).to_string(), sep="\n", flush=True)
    return before, now


def quality(release: Path, tables: list[str]) -> None:
    before, now = beside(release, "real", tables)
    verdict("mean AUC", now["auc"].mean(), at_least=before["auc"].mean() - NOISE)
    verdict("mean log loss", now["log loss"].mean(), at_most=before["log loss"].mean() + NOISE)
    ratio = np.exp(np.log(now["rmse"] / before["rmse"]).mean())
    verdict(f"RMSE over {RELEASE}'s, geometric mean", ratio, at_most=1 + NOISE)


def long_table(release: Path, name: str) -> None:
    before, now = (table.iloc[0] for table in beside(release, "synthetic", [name]))
    verdict(f"CPU time over {RELEASE}'s", now["cpu"] / before["cpu"], at_most=1)
    verdict("peak memory with the data, GB", now["GB"], at_most=2)


def tabarena(release: Path, folder: Path) -> None:
    before, now = beside(release, "tabarena", list(pd.read_csv(folder / "index.csv")["name"]))
    verdict(
        f"CPU time over {RELEASE}'s, in sum", now["cpu"].sum() / before["cpu"].sum(), at_most=0.5
    )


def two_threads(names: list[str]) -> None:
    one, two = (fits(ROOT, "synthetic", names, threads)["wall"] for threads in (1, 2))
    print(f"\nTwo threads, under a load of {os.getloadavg()[0]:.1f}")
    for name in names:
        verdict(f"times as fast as one, on {name}", one[name] / two[name], at_least=1.5)


def benchmark(release: Path, quick: bool) -> None:
    print("A synthetic table is named by its rows, share of changed labels, and classes.")
    quality(release, ["vote92", "cpu"] if quick else list(CLASSIFICATION | REGRESSION))
    for name in ["500,0.1,2"] if quick else ["1000000,0.1,2", "1000000,0,2", "1000000,0.1,5"]:
        long_table(release, name)
    if not quick and "RLR_TABARENA" in os.environ:
        tabarena(release, Path(os.environ["RLR_TABARENA"]))
    two_threads(["500,0.1,2"] if quick else ["5500,0.1,2", "20000,0.1,2"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(unpack_release(Path(scratch)), begin())

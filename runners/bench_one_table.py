"""`rlr run --data`: beside the last release on 5,000 rows, and under a budget on 200,000."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import RELEASE, ROOT, begin, python_command, rlr_command, unpack_release, verdict
from sklearn.datasets import make_classification

import rlr

# The command line, as it runs where no boosting library is installed.
WITHOUT_BOOSTERS = """
import sys
sys.modules.update(dict.fromkeys(["lightgbm", "xgboost", "catboost"]))
from rlr.cli.main import console
sys.exit(console())
"""


def write_table(path: Path, rows: int, levels: int) -> None:
    X, y = make_classification(rows, 12, n_informative=6, weights=[0.93], random_state=0)
    shops = np.random.default_rng(0).integers(0, levels, rows)
    table = pd.DataFrame(X.round(4)).add_prefix("x")
    table.assign(shop=[f"s{shop}" for shop in shops], y=y).to_csv(path, index=False)


def main(scratch: Path) -> None:
    quick = begin()
    write_table(table := scratch / "table.csv", 300 if quick else 5000, levels=10)
    run = ("run", "--data", table, "--target", "y", "--out")
    before, now = (
        python_command("-c", WITHOUT_BOOSTERS, *run, scratch / name, source=source)
        for name, source in (("before", unpack_release(scratch)), ("now", ROOT))
    )
    for when, cost in ((f"at {RELEASE}", before), ("now", now)):
        print(
            f"With no boosting library, {when}: {cost.seconds:.1f} s, {cost.cpu_seconds:.0f} of CPU"
        )
    verdict(f"times as fast as {RELEASE}", before.seconds / now.seconds, at_least=2)

    rows, budget = (5000, 20) if quick else (200_000, 120)
    write_table(table, rows, levels=200)
    cost = rlr_command(*run, scratch / "long", "--budget", str(budget))
    finished = rlr.load(scratch / "long").scores("auc").dropna(axis=1).columns
    print(f"{rows:,} rows with --budget {budget}: {', '.join(finished)} finished")
    verdict("seconds to the report", cost.seconds, at_most=150)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))

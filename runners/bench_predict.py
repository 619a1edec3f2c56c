"""A saved model's speed: one row and the start beside a release, and a million rows from a file."""

import compileall
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import RELEASE, ROOT, begin, python_command, rlr_command, unpack_release, verdict
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import rlr

PLAIN_SCRIPT = """
import pickle, sys
import pandas as pd
model, table = pickle.load(open(sys.argv[1], "rb")), pd.read_csv(sys.argv[2])
p = model.predict_proba(table)
columns = {"id": table["id"], "prediction": model.classes_[p.argmax(axis=1)]}
pd.DataFrame(columns | {"no": p[:, 0], "yes": p[:, 1]}).to_csv(sys.argv[3], index=False)
"""


MODELS = ("linear", "lightgbm", "Ensemble")
FIT_SCRIPT = """
import sys, rlr
table, folder, *names = sys.argv[1:]
models = {"linear": "linear", "lightgbm": {"model": "lightgbm", "params": {"n_estimators": 100}}}
results = rlr.benchmark([{"path": table, "target": "y"}], models, cv=2, ensemble=True, debug=True)
for name in names:
    model = rlr.fit(results, name, out=f"{folder}/{name}.rlr", jobs=1)
assert len(model.params) == 2, "the ensemble must hold both models"
"""
# It prints CPU seconds: until the first answer, then the median for a row in each form.
ROW_SCRIPT = """
import statistics, sys, time, rlr
model = rlr.Model.load(sys.argv[1])
import pandas as pd
frame = pd.read_csv(sys.argv[2], nrows=1).drop(columns="y")
model.predict(frame)
print(time.process_time())
for row in [frame, *frame.to_dict("records") * hasattr(model, "score")]:
    clock = [(model.predict(row), time.process_time())[1] for _ in range(25)]
    print(statistics.median(b - a for a, b in zip(clock, clock[1:])))
"""


def printed(source: Path, script: str, *arguments: str | Path) -> list[str]:
    command = [sys.executable, "-c", script, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(source), "OPENBLAS_NUM_THREADS": "1"}
    ended = subprocess.run(command, cwd=source, env=environment, check=True, capture_output=True)
    return ended.stdout.decode().split()


def single_rows(scratch: Path, turns: int) -> None:
    """Each version serves the models that it saved itself, and its best turn counts."""
    rng, rows = np.random.default_rng(0), 1500
    table = pd.DataFrame(rng.normal(size=(rows, 10)).round(3)).add_prefix("x")
    table = table.assign(
        **{f"c{at}": rng.choice(["red", "green", "blue"], rows) for at in range(7)}
    )
    score = table["x0"] + table["x1"] + table["x2"].abs() - (table["c0"] == "red")
    table["y"] = np.where(score + rng.normal(size=rows) > 0.5, "yes", "no")
    table.to_csv(path := scratch / "train.csv", index=False)
    folders = {unpack_release(scratch): scratch / "before", ROOT: scratch / "now"}
    for source, folder in folders.items():
        folder.mkdir()
        compileall.compile_dir(source / "rlr", quiet=1)  # As an installed package is.
        printed(source, FIT_SCRIPT, path, folder, *MODELS)
    for name in MODELS:
        found = [
            [printed(source, ROW_SCRIPT, f / f"{name}.rlr", path) for source, f in folders.items()]
            for _ in range(turns)
        ]
        (old_start, old_row), (start, frame, row) = (
            np.array(each, dtype=float).min(axis=0) for each in zip(*found, strict=True)
        )
        print(
            f"{name}, CPU time: start {start:.2f} s, a dict {1e3 * row:.1f} ms, a DataFrame "
            f"{1e3 * frame:.1f} ms; {RELEASE}: {old_start:.2f} s, {1e3 * old_row:.1f} ms"
        )
        verdict("one row, times as fast", old_row / row, at_least=5)
        verdict("start, times as fast", old_start / start, at_least=2)


def long_file(scratch: Path, rows: int) -> None:
    """Compare `rlr predict` with read_csv, the bare model and to_csv."""
    rng = np.random.default_rng(0)
    numbers, words = [f"x{at}" for at in range(17)], ["town", "plan"]
    table = pd.DataFrame(rng.normal(size=(rows, 17)).round(4), columns=numbers)
    table = table.assign(
        id=range(rows), town=rng.choice([*"abcdefgh"], rows), plan=rng.choice([*"uvw"], rows)
    )
    table.to_csv(new := scratch / "new.csv", index=False)
    train = table[:2000]
    y = np.where(train["x0"] + rng.normal(size=2000) > 0, "yes", "no")
    # The quickest model there is, so that the ratio is that of reading and writing.
    rlr.fit(
        rlr.benchmark(rlr.Dataset(train, y, drop="id"), "logistic_l2"), out=scratch / "model.rlr"
    )
    steps = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(), words))
    (scratch / "model.pickle").write_bytes(
        pickle.dumps(make_pipeline(steps, LogisticRegression()).fit(train, y))
    )
    turns = [
        (
            rlr_command(
                "predict", scratch / "model.rlr", new, "--out", scratch / "ours.csv"
            ).seconds,
            python_command(
                "-c", PLAIN_SCRIPT, scratch / "model.pickle", new, scratch / "plain.csv"
            ).seconds,
        )
        for _ in range(2)
    ]
    ours, plain = map(min, zip(*turns, strict=True))
    gap = (
        pd.read_csv(scratch / "ours.csv")["probability_yes"]
        - pd.read_csv(scratch / "plain.csv")["yes"]
    )
    print(f"{rows:,} rows: rlr predict {ours:.1f} s, plain script {plain:.1f} s")
    print(f"Largest difference in probability: {gap.abs().max():.1e}")
    verdict("time over the plain script's", ours / plain, at_most=2)


if __name__ == "__main__":
    is_quick = begin()
    with tempfile.TemporaryDirectory() as temporary:
        single_rows(Path(temporary), 1 if is_quick else 3)
        long_file(Path(temporary), 50_000 if is_quick else 1_000_000)

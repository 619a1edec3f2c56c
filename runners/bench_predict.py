"""`rlr predict` on a million synthetic rows, against read_csv, the bare model and to_csv."""

import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import begin, python_command, rlr_command, verdict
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


def main(scratch: Path) -> None:
    rows, rng = 50_000 if begin() else 1_000_000, np.random.default_rng(0)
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
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))

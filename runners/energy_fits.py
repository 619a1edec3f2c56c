"""Fit Energy RLR on the named tables, with whichever rlr is importable, and print a line of JSON.

`bench_energy_release.py` runs it once for each version. TabArena's tables are only timed.
"""

import json
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from energy_tables import real_table, scores, split, synthetic

from rlr import EnergyRLRClassifier, EnergyRLRRegressor


def tabarena_rows(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the training rows of the first split, with numeric targets only for regression."""
    folder = Path(os.environ["RLR_TABARENA"])
    task = pd.read_csv(folder / "index.csv", index_col="name").loc[name]
    folds = pd.read_parquet(folder / "tables" / f"{name}.folds.parquet").iloc[:, 0].to_numpy()
    X = pd.read_parquet(folder / "tables" / f"{name}.parquet")[folds != 0]
    y = X.pop(task.target)
    return X, y.to_numpy(float) if task.kind == "regression" else pd.factorize(y, sort=True)[0]


def measure(source: str, name: str) -> dict[str, object]:
    new = truth = None
    if source == "real":
        X, new, y, truth = split(*real_table(name))
    elif source == "tabarena":
        X, y = tabarena_rows(name)
    else:
        n_rows, flipped, n_classes = map(json.loads, name.split(","))
        X, y = synthetic(n_rows, flipped=flipped, seed=0, n_classes=n_classes)
        new, truth = synthetic(20_000, flipped=flipped, seed=1, n_classes=n_classes)
    model = EnergyRLRRegressor() if y.dtype.kind == "f" else EnergyRLRClassifier()
    wall, cpu = time.perf_counter(), time.process_time()
    model.fit(X, y)
    record = {"table": name, "wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    record["GB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    if new is not None and truth is not None:
        record |= scores(truth, getattr(model, "predict_proba", model.predict)(new))
    return record


if __name__ == "__main__":
    print(json.dumps([measure(sys.argv[1], name) for name in sys.argv[2:]]))

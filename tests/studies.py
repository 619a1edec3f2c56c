"""Small studies for the tests."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import pandas as pd
import psutil
import yaml
from sklearn.datasets import make_classification

import rlr
from rlr.config.plan import make_plan
from rlr.config.reading import read_config
from rlr.execution.local import ThisProcess
from rlr.running import Options
from rlr.study import conduct

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
BAYES = "sklearn.naive_bayes.GaussianNB"


def write_table(path, rows=90, classes=2, seed=0, features=5):
    X, y = make_classification(
        rows,
        features,
        n_informative=3,
        n_redundant=0,
        n_classes=classes,
        flip_y=0.15,
        random_state=seed,
    )
    table = pd.DataFrame(X.round(6), columns=[f"x{i}" for i in range(features)]).assign(y=y)
    table.to_csv(path, index=False)
    return table


def write_config(folder, **values):
    """Write study.yaml, with the test models beside it. The default dataset is table.csv."""
    if "datasets" not in values:
        values["datasets"] = [{"path": "table.csv", "target": "y"}]
        if not (folder / "table.csv").exists():
            write_table(folder / "table.csv")
    if not (folder / "odd_models.py").exists():
        shutil.copy(ROOT / "tests" / "odd_models.py", folder)
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump(values, sort_keys=False), encoding="utf-8")
    return path


def plan_study(folder, **values):
    return make_plan(read_config(write_config(folder, **values)))


def fit_here(folder, **values):
    return fit_config(write_config(folder, **values))


def fit_config(path):
    """Return a study's results without workers, cache or report."""
    out = Path(tempfile.mkdtemp(dir=path.parent, prefix="run-"))
    with mock.patch("rlr.running.make_pool", return_value=ThisProcess(catch=True)):
        conduct(make_plan(read_config(path)), out, Options(), renders=False)
    return rlr.load(out)


def tables(folder):
    found = {path.name: path.read_bytes() for path in (folder / "tables").iterdir()}
    assert "ranks.csv" in found
    return found


def start_rlr(*arguments):
    command = [sys.executable, "-m", "rlr", *map(str, arguments)]
    return psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.02)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True

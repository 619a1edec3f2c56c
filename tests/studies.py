"""Small studies for the tests."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil
import yaml
from sklearn.datasets import make_classification

import rlr
from rlr.config.plan import make_plan
from rlr.config.reading import read_config
from rlr.execution.workers.local import ThisProcess
from rlr.workflow.study import conduct

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
BAYES = "sklearn.naive_bayes.GaussianNB"


def write_table(path, rows=90, classes=2, seed=0, features=5):
    X, y = classes_table(rows, classes, seed, features)
    table = X.assign(y=y)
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


class _Here(ThisProcess):
    """Fits without workers, yet fills the cache, and lists the candidates that it fitted."""

    def __init__(self):
        super().__init__(catch=True)
        self.fitted = []

    def submit(self, dataset, batch, names, timeout):
        self.fitted += [(dataset.name, candidate) for candidate in batch.candidates]
        future = Future()
        future.set_result(
            replace(super().submit(dataset, batch, names, timeout).result(), modules={})
        )
        return future


@contextlib.contextmanager
def in_this_process():
    """Run studies with no workers and no report. Yields the list of what gets fitted."""
    pool = _Here()
    with (
        mock.patch("rlr.workflow.fitting.make_pool", return_value=pool),
        mock.patch("rlr.workflow.refit.make_pool", return_value=pool),
        mock.patch("rlr.api.conduct", lambda *given, **_: conduct(*given, renders=False)),
    ):
        yield pool.fitted


def fit_config(path):
    with in_this_process():
        return rlr.run(path, tempfile.mkdtemp(dir=path.parent, prefix="run-"))


def benchmark(*arguments, **settings):
    with in_this_process():
        return rlr.benchmark(*arguments, **settings)


def values(results, metric, model=None):
    rows = results.folds[results.folds["metric"] == metric]
    return (rows if model is None else rows[rows["model"] == model])["value"].to_numpy()


def classes_table(rows=90, classes=2, seed=0, features=5, **options):
    X, y = make_classification(
        rows,
        features,
        n_informative=3,
        n_redundant=0,
        n_classes=classes,
        flip_y=0.15,
        random_state=seed,
        **options,
    )
    return pd.DataFrame(X.round(6), columns=[f"x{i}" for i in range(features)]), y


def numbers_table(rows=90, seed=0):
    X, _ = classes_table(rows, seed=seed)
    noise = np.random.default_rng(seed).normal(size=rows)
    return X, (3 * X["x0"] + X["x1"] ** 2 + noise).round(6).to_numpy()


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

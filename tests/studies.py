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

import numpy as np
import pandas as pd
import psutil
import yaml
from sklearn.datasets import make_classification

import rlr
from rlr.config.building import build_study
from rlr.config.config import read_config
from rlr.config.objects import config_values
from rlr.execution.workers.local import ThisProcess
from rlr.workflow.fitting import Options
from rlr.workflow.refit import refit
from rlr.workflow.study import merge_folders, run_config, run_objects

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
    return build_study(read_config(write_config(folder, **values)))


def fit_here(folder, **values):
    return fit_config(write_config(folder, **values))


class Here(ThisProcess):
    """A pool with no workers, which fills the cache and lists the candidates that it fitted.

    Its methods are the public functions of those names, on this pool and with no report.
    """

    def __init__(self):
        super().__init__(catch=True)
        self.fitted = []
        self._options = Options(pool=self, renders=False)

    def submit(self, dataset, batch, names, timeout):
        self.fitted += [(dataset.name, candidate) for candidate in batch.candidates]
        future = Future()
        future.set_result(
            replace(super().submit(dataset, batch, names, timeout).result(), modules={})
        )
        return future

    def run(self, config, out):
        with contextlib.closing(self):
            return run_without_report(config, out, pool=self)

    def benchmark(self, datasets=None, models=None, out=None, **settings):
        with contextlib.closing(self):
            values = config_values(datasets, models, settings)
            return run_objects(values, out and Path(out), self._options)

    def fit(self, results, model=None, dataset=None, out=None):
        stored = results if isinstance(results, rlr.Results) else rlr.load(results)
        with contextlib.closing(self):
            fitted = refit(stored, model, dataset, self._options)
        if out is not None:
            fitted.save(out)
        return fitted


def run_without_report(config, out, **options):
    results, _ = run_config(read_config(config), Path(out), Options(renders=False, **options))
    results.load_whole()
    return results


def fit_config(path):
    return Here().run(path, tempfile.mkdtemp(dir=path.parent, prefix="run-"))


def benchmark(*arguments, **settings):
    return Here().benchmark(*arguments, **settings)


def fit(*arguments, **options):
    return Here().fit(*arguments, **options)


def merge(runs, out):
    merge_folders([run.folder for run in runs], out, renders=False)
    return rlr.load(out)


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

import sys

import pytest

from tests.studies import BAYES, run_without_report, write_config

MODELS = """
import time

import numpy as np
from sklearn.naive_bayes import GaussianNB

compiled = []


class Compiles(GaussianNB):
    def fit(self, X, y):
        # Work that only a process's first fit does, counted by a clock of our own.
        if not compiled:
            compiled.append(time.process_time)
            time.process_time = lambda: compiled[0]() + 1000
        return super().fit(X, y)


class Hungry(GaussianNB):
    def fit(self, X, y):
        np.ones(100_000_000, dtype=np.uint8)
        return super().fit(X, y)
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("costs")
    (folder / "costly.py").write_text(MODELS)
    models = {"Compiles": "costly.Compiles", "Hungry": "costly.Hungry", "Frugal": BAYES}
    return run_without_report(write_config(folder, models=models, cv=2), folder / "run", jobs=1)


@pytest.mark.slow
def test_no_fit_pays_for_what_a_library_does_once(results):
    assert results.failures.empty
    assert results.folds["fit_cpu_seconds"].max() < 1000


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a peak that can be reset")
def test_a_model_has_its_own_peak_of_memory_and_not_an_earlier_one(results):
    peaks = results.tasks.groupby("model")["peak_megabytes"].max()
    assert peaks["Hungry"] == pytest.approx(100, abs=10)
    assert peaks["Frugal"] < 10

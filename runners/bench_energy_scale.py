"""EnergyRLRClassifier's defaults on long tables, beside LightGBM stopped early.

Both sides use the threads that OMP_NUM_THREADS allows.
"""

import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from energy_tables import synthetic
from lightgbm import LGBMClassifier, early_stopping
from measuring import begin, own_peak_bytes, verdict
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.metrics import log_loss

from rlr import EnergyRLRClassifier
from rlr.models.energy.solver.threads import own_threads

Trainer = Callable[[NDArray, NDArray], BaseEstimator]


def energy(X: NDArray, y: NDArray) -> BaseEstimator:
    return EnergyRLRClassifier().fit(X, y)


def lightgbm(X: NDArray, y: NDArray) -> BaseEstimator:
    """Add up to 1,000 rounds, until ten in a row gain nothing on a tenth of the rows."""
    n = len(y) // 10
    with own_threads() as threads:
        model = LGBMClassifier(n_estimators=1000, n_jobs=threads.count, verbose=-1)
    stop = early_stopping(10, verbose=False)
    return model.fit(X[n:], y[n:], eval_X=X[:n], eval_y=y[:n], callbacks=[stop])


def cpu_timed(train: Trainer, X: NDArray, y: NDArray) -> tuple[BaseEstimator, float]:
    started = time.process_time()
    return train(X, y), time.process_time() - started


def measure(train: Trainer, n_rows: int, flipped: float, n_classes: int) -> list[float]:
    """Return the CPU seconds, the peak GB with the data, and the log loss on new rows."""
    model, seconds = cpu_timed(
        train, *synthetic(n_rows, flipped=flipped, seed=0, n_classes=n_classes)
    )
    peak = own_peak_bytes() / 1e9
    X, y = synthetic(50_000, flipped=flipped, seed=1, n_classes=n_classes)
    return [seconds, peak, log_loss(y, model.predict_proba(X))]


def apart(train: Trainer, n_rows: int, flipped: float, n_classes: int) -> list[float]:
    """Measure in a new process, whose peak memory is this fit's alone, and print the figures."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        figures = pool.submit(measure, train, n_rows, flipped, n_classes).result()
    print(
        "  {:<9}{:>11,} rows {:7.1f} s {:5.2f} GB, log loss {:.4f}".format(
            train.__name__, n_rows, *figures
        ),
        flush=True,
    )
    return figures


def beside_lightgbm(n_rows: int, flipped: float, n_classes: int) -> None:
    print(f"\n{n_classes} classes, {flipped:.0%} of the labels changed")
    seconds, peak, _ = apart(energy, n_rows, flipped, n_classes)
    verdict("peak memory with the data, GB", peak, at_most=2)
    rival = apart(lightgbm, n_rows, flipped, n_classes)[0]
    verdict("CPU time, as a multiple of LightGBM's", seconds / rival, at_most=3)


def growth(sizes: list[int]) -> None:
    print("\nGrowth, with two noisy classes")
    seconds = [apart(energy, n_rows, 0.1, 2)[0] for n_rows in sizes]
    exponent = np.polyfit(np.log(sizes), np.log(seconds), 1)[0]
    verdict("exponent of time in rows; 1 is linear", exponent, at_most=1.1)


def benchmark(quick: bool) -> None:
    cases = [(0.1, 2)] if quick else [(0.1, 2), (0, 2), (0.1, 5), (0, 5)]
    for flipped, n_classes in cases:
        beside_lightgbm(20_000 if quick else 1_000_000, flipped, n_classes)
    growth([1000, 2000] if quick else [1_000_000, 10_000_000])


if __name__ == "__main__":
    benchmark(begin())

"""EnergyRLRClassifier on a million rows of x₀x₁ + x₂² > 1, with a tenth of the labels flipped."""

from functools import partial

import numpy as np
from energy_tables import synthetic
from measuring import begin, own_peak_bytes, timed, verdict
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from rlr import EnergyRLRClassifier


def fit_with_defaults(n_rows: int, quick: bool) -> None:
    X, y = synthetic(n_rows, flipped=0.1, seed=0)
    model = EnergyRLRClassifier(n_centers=100 if quick else "auto")
    _, seconds = timed(lambda: model.fit(X, y))
    print(
        f"\n{n_rows:,} rows: chose c={model.c_:.3g}, lam={model.lam_:.2g} and "
        f"{model.n_centers_} centres; {model.n_iter_} steps"
    )
    accuracy = model.score(*synthetic(100_000, flipped=0, seed=1))
    verdict("peak memory with the data, GB", own_peak_bytes() / 1e9, at_most=2)
    verdict("accuracy on clean labels", accuracy, at_least=0.95)
    svc_rows = n_rows // 20
    _, svc_seconds = timed(lambda: SVC(C=1).fit(*synthetic(svc_rows, flipped=0.1, seed=0)))
    verdict(f"seconds to fit, against SVC on {svc_rows:,} rows", seconds, at_most=svc_seconds)


def growth(sizes: list[int], n_centres: int) -> None:
    print(f"\nAt {n_centres} centres, c=0.05 and lam=1e-6:")
    seconds = []
    for n_rows in sizes:
        model = EnergyRLRClassifier(0.05, 1e-6, n_centres)
        seconds.append(timed(partial(model.fit, *synthetic(n_rows, flipped=0.1, seed=0)))[1])
        print(f"  {n_rows:>9,} rows {seconds[-1]:7.2f} s, {model.n_iter_} steps", flush=True)
    exponent = np.polyfit(np.log(sizes), np.log(seconds), 1)[0]
    verdict("exponent of time in rows; 1 is linear", exponent, at_most=1.1)


def benchmark(quick: bool) -> None:
    n_rows = 100_000 if quick else 1_000_000
    fit_with_defaults(n_rows, quick)
    growth([n_rows // 10, n_rows // 5, n_rows // 2, n_rows], 100 if quick else 500)


if __name__ == "__main__":
    with threadpool_limits(1):
        benchmark(begin())

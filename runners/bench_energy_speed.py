"""Energy RLR beside SVC and LightGBM, each at its defaults; and its kernel beside Nystroem's."""

import time
from dataclasses import dataclass

import numpy as np
from energy_tables import Table, magic, synthetic
from lightgbm import LGBMClassifier
from measuring import begin, verdict
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from rlr import EnergyRLRClassifier
from rlr.models.linear import logistic_regression


@dataclass(frozen=True)
class Outcome:
    fit_seconds: float
    predict_seconds: float
    auc: float
    accuracy: float
    log_loss: float


@dataclass(frozen=True)
class Contest:
    """One split, and the number of centres that every approximation gets."""

    train: Table
    test: Table
    n_centres: int
    quick: bool

    def run(self, name: str, model: BaseEstimator) -> Outcome:
        """Fit, score and print one model. Seconds are CPU time."""
        (X, y), started = self.test, time.process_time()
        model.fit(*self.train)
        fitted = time.process_time()
        is_booster = isinstance(model, LGBMClassifier)
        u = model.predict(X, raw_score=True) if is_booster else model.decision_function(X)
        fit_seconds, predict_seconds = fitted - started, time.process_time() - fitted
        # SVC's decision values are not log odds.
        loss = float("nan") if isinstance(model, SVC) else log_loss(y, expit(u))
        auc, accuracy = roc_auc_score(y, u), accuracy_score(y, u > 0)
        print(
            f"  {name:<36}fit {fit_seconds:7.2f} s  predict {predict_seconds:6.3f} s  "
            f"AUC {auc:.4f}  accuracy {accuracy:.4f}  log loss {loss:.4f}",
            flush=True,
        )
        return Outcome(fit_seconds, predict_seconds, auc, accuracy, loss)

    def at_defaults(self) -> None:
        """None is tuned from outside. Energy RLR's time includes its own tuning."""
        self.run("Energy RLR", EnergyRLRClassifier())
        self.run("SVC", SVC())
        self.run("LightGBM", LGBMClassifier(n_jobs=1, verbose=-1))

    def energy(self, c: float, lam: float) -> Outcome:
        return self.run(
            f"one kernel, c={c:.3g}, lam={lam:.2g}", EnergyRLRClassifier(c, lam, self.n_centres)
        )

    def width(self) -> float:
        """Choose the c that both kernels get, by leave-one-out. This is not timed."""
        X, y = self.train

        def held_out_loss(c: float) -> float:
            u = EnergyRLRClassifier(c, n_centers=self.n_centres).fit(X, y).held_out_predictions()
            return log_loss(y[~np.isnan(u)], expit(u[~np.isnan(u)]))

        return min(
            (c / X.shape[1] for c in ((1,) if self.quick else (0.5, 1, 2, 4))), key=held_out_loss
        )

    def against_nystroem(self, c: float) -> None:
        """Sweep each side's penalty, and time both to the best log loss that both reach."""
        penalties = (100,) if self.quick else (1, 10, 100, 1000)
        ours = [self.energy(c, 1e-4 / C) for C in penalties]
        theirs = [
            self.run(
                f"Nystroem, {solver}, C={C}",
                make_pipeline(
                    Nystroem(gamma=c / 2, n_components=self.n_centres, random_state=0),
                    logistic_regression(C, solver=solver, max_iter=1000),
                ),
            )
            for solver in ("lbfgs", "newton-cholesky")
            for C in penalties
        ]
        goal = 0.001 + max(min(result.log_loss for result in side) for side in (ours, theirs))
        our_seconds, their_seconds = (
            min(result.fit_seconds for result in side if result.log_loss <= goal)
            for side in (ours, theirs)
        )
        verdict(
            f"seconds to log loss {goal:.4f}, against Nystroem", our_seconds, at_most=their_seconds
        )


def on_magic(quick: bool) -> None:
    X, y = magic()
    X, X_test, y, y_test = train_test_split(
        X, y, train_size=6000 if quick else 0.8, test_size=0.2, random_state=0, stratify=y
    )
    scaler = StandardScaler().fit(X)
    train, test = (scaler.transform(X), y), (scaler.transform(X_test), y_test)
    contest = Contest(train, test, 200 if quick else 500, quick)
    print(f"\nMAGIC: {len(X):,} training rows, {contest.n_centres} centres")
    contest.at_defaults()
    contest.against_nystroem(contest.width())


def on_synthetic(quick: bool) -> None:
    n_rows = 6000 if quick else 50_000
    train = synthetic(n_rows, flipped=0.1, seed=0)
    test = synthetic(2000 if quick else 20_000, flipped=0, seed=1)
    contest = Contest(train, test, 200 if quick else 500, quick)
    print(
        f"\nSynthetic, x₀x₁ + x₂² > 1: {n_rows:,} noisy training rows, {contest.n_centres} centres"
    )
    contest.at_defaults()
    contest.against_nystroem(contest.width())


def benchmark(quick: bool) -> None:
    on_magic(quick)
    on_synthetic(quick)


if __name__ == "__main__":
    with threadpool_limits(1):
        benchmark(begin())

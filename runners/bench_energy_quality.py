"""EnergyRLRClassifier's defaults against tuned baselines on fifteen public tables."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from energy_tables import TUNING_TABLES, tuning_table
from measuring import begin, timed, verdict
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from rlr import EnergyRLRClassifier

# A trainer returns a fitted model and the seconds that its tuning took.
Trainer = Callable[[NDArray, NDArray], tuple[BaseEstimator, float]]
FOLDS = 3
QUICK_TABLES = ("appendicitis", "hepatitis")


def auc(y: NDArray, scores: NDArray) -> float:
    """Return the AUC, as a macro average of one class against the rest if there are several."""
    if scores.ndim == 1:
        return roc_auc_score(y, scores)
    return roc_auc_score(np.eye(scores.shape[1])[y], scores)


def timed_fit(model: BaseEstimator, X: NDArray, y: NDArray) -> tuple[BaseEstimator, float]:
    return timed(lambda: model.fit(X, y))


def shuffled(n_folds: int) -> StratifiedKFold:
    return StratifiedKFold(n_folds, shuffle=True, random_state=0)


def train_energy(X: NDArray, y: NDArray) -> tuple[BaseEstimator, float]:
    return timed_fit(EnergyRLRClassifier(), X, y)


def train_svc(X: NDArray, y: NDArray) -> tuple[BaseEstimator, float]:
    """Search 48 points by 5-fold AUC, then calibrate the winner. Only the search is timed."""
    grid = {
        "C": [0.1, 0.3, 1, 3, 10, 30, 100, 300],
        "gamma": np.array([0.01, 0.03, 0.1, 0.3, 1, 3]) / X.shape[1],
    }
    search = GridSearchCV(
        SVC(),
        grid,
        scoring=lambda model, X, y: auc(y, model.decision_function(X)),
        cv=shuffled(5),
        refit=False,
    )
    search, seconds = timed_fit(search, StandardScaler().fit_transform(X), y)
    calibrated = CalibratedClassifierCV(SVC(**search.best_params_), cv=shuffled(5))
    return make_pipeline(StandardScaler(), calibrated).fit(X, y), seconds


def train_boosting(X: NDArray, y: NDArray) -> tuple[BaseEstimator, float]:
    """Search 12 points by 3-fold AUC."""
    grid = {"learning_rate": [0.03, 0.1], "max_depth": [2, 4, 8], "min_samples_leaf": [5, 20]}
    model = HistGradientBoostingClassifier(max_features=0.5, random_state=0)
    return timed_fit(GridSearchCV(model, grid, scoring="roc_auc_ovr", cv=shuffled(3)), X, y)


def train_forest(X: NDArray, y: NDArray) -> tuple[BaseEstimator, float]:
    return timed_fit(RandomForestClassifier(500, random_state=0), X, y)


TRAINERS: dict[str, Trainer] = {
    "energy": train_energy,
    "svc": train_svc,
    "boosting": train_boosting,
    "forest": train_forest,
}


def measure(table: str, model_name: str, n_folds: int = FOLDS) -> Iterator[dict[str, object]]:
    """Yield one record for each of the first n_folds outer folds."""
    X, y = tuning_table(table)
    for train, test in list(shuffled(FOLDS).split(X, y))[:n_folds]:
        model, seconds = TRAINERS[model_name](X[train], y[train])
        probabilities = model.predict_proba(X[test])
        yield {
            "table": table,
            "model": model_name,
            "auc": auc(y[test], probabilities),
            "log loss": log_loss(y[test], probabilities),
            "seconds": seconds,
        }


def report(records: pd.DataFrame) -> None:
    """Print each measure by table and model, then the targets."""
    means = {}
    for name, digits in (("auc", 4), ("log loss", 4), ("seconds", 2)):
        table = records.pivot_table(name, "table", "model", sort=False)
        table.loc["mean"] = means[name] = table.mean()
        print(f"\n{name}, mean over the outer folds", table.round(digits).to_string(), sep="\n")
    print("\nsvc's seconds are those of its 48-point, 5-fold search alone.")
    for rival in ("svc", "boosting", "forest"):
        verdict(f"mean AUC, against {rival}", means["auc"].energy, at_least=means["auc"][rival])
    loss, seconds = means["log loss"], means["seconds"] * records["table"].nunique()
    verdict("mean log loss, against calibrated svc", loss.energy, at_most=loss.svc)
    verdict("seconds to tune on every table, against svc", seconds.energy, at_most=seconds.svc)


def benchmark(quick: bool) -> None:
    tables, n_folds = (QUICK_TABLES, 1) if quick else (TUNING_TABLES, FOLDS)
    print(f"{n_folds} of {FOLDS} stratified outer folds; each model is tuned on the training rows.")
    pairs = [(table, model) for table in tables for model in TRAINERS]
    report(pd.DataFrame(record for pair in pairs for record in measure(*pair, n_folds)))


if __name__ == "__main__":
    with threadpool_limits(1):
        benchmark(begin())

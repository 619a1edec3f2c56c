"""Energy RLR's defaults against CatBoost, EBM and its own compact form, on sixteen real tables."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from energy_tables import CLASSIFICATION, MOST_TRAINING_ROWS, REGRESSION, real_table, scores, split
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from measuring import begin, verdict
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

from rlr import EnergyRLRClassifier, EnergyRLRRegressor

# From training rows, their targets and new rows, to the new rows' probabilities or numbers.
Method = Callable[[pd.DataFrame, NDArray, pd.DataFrame], NDArray]
QUICK_TABLES, QUICK_ROWS = ("vote92", "VietNamH"), 100


def is_numeric(y: NDArray) -> bool:
    return y.dtype.kind == "f"


def answers(model: BaseEstimator, X: pd.DataFrame) -> NDArray:
    return getattr(model, "predict_proba", model.predict)(X)


def energy(X: pd.DataFrame, y: NDArray, new: pd.DataFrame) -> NDArray:
    model = EnergyRLRRegressor() if is_numeric(y) else EnergyRLRClassifier()
    return answers(model.fit(X, y), new)


def catboost(X: pd.DataFrame, y: NDArray, new: pd.DataFrame) -> NDArray:
    """Average five default models, each stopped early on the fifth of the rows that it left out."""
    categories = list(X.select_dtypes("category"))
    X, new = (rows.assign(**{c: rows[c].cat.codes for c in categories}) for rows in (X, new))
    folds = (KFold if is_numeric(y) else StratifiedKFold)(5, shuffle=True, random_state=0)
    found = []
    for train, check in folds.split(X, y):
        model = (CatBoostRegressor if is_numeric(y) else CatBoostClassifier)(
            cat_features=categories,
            early_stopping_rounds=50,
            thread_count=1,
            verbose=False,
            allow_writing_files=False,
        )
        model.fit(X.iloc[train], y[train], eval_set=(X.iloc[check], y[check]))
        found.append(answers(model, new))
    return np.mean(found, axis=0)


def ebm(X: pd.DataFrame, y: NDArray, new: pd.DataFrame) -> NDArray:
    kind = ExplainableBoostingRegressor if is_numeric(y) else ExplainableBoostingClassifier
    return answers(kind(n_jobs=1).fit(X, y), new)


def compact(X: pd.DataFrame, y: NDArray, new: pd.DataFrame) -> NDArray:
    kind = EnergyRLRRegressor if is_numeric(y) else EnergyRLRClassifier
    return answers(kind(n_centers=300).fit(X, y), new)


METHODS: dict[str, Method] = {
    "energy": energy,
    "catboost": catboost,
    "ebm": ebm,
    "compact": compact,
}


def measure(table: str, method: str, most_rows: int = MOST_TRAINING_ROWS) -> dict[str, object]:
    X, new, y, truth = split(*real_table(table), most_rows)
    started = time.process_time()
    found = METHODS[method](X, y, new)
    record = {"table": table, "method": method, "seconds": time.process_time() - started}
    return record | scores(truth, found)


def report(records: pd.DataFrame) -> None:
    """Print each measure by table and method, then the targets."""
    means = {}
    for name in ("auc", "log loss", "rmse", "seconds"):
        table = records.dropna(subset=name).pivot_table(name, "table", "method", sort=False)
        if name == "rmse":
            table = table.div(table["catboost"], axis=0)
        summary = {"rmse": np.exp(np.log(table).mean()), "seconds": table.sum()}
        table.loc["all"] = means[name] = summary.get(name, table.mean())
        print(f"\n{name}", table.round(4).to_string(), sep="\n")
    print("\nRMSE is relative to CatBoost's, with a geometric mean. Seconds are CPU time, summed.")
    for name in ("auc", "log loss", "rmse"):
        for rival, value in means[name].drop("energy").items():
            bound = {"at_least" if name == "auc" else "at_most": value}
            verdict(f"mean {name}, against {rival}", means[name].energy, **bound)
    share = means["seconds"].energy / means["seconds"].catboost
    verdict("share of CatBoost's CPU time", share, at_most=1 / 3)


def benchmark(quick: bool) -> None:
    tables = list(QUICK_TABLES if quick else CLASSIFICATION | REGRESSION)
    most_rows = QUICK_ROWS if quick else MOST_TRAINING_ROWS
    print(f"One split of each table: two thirds to train on, or {most_rows:,} rows if fewer.")
    report(
        pd.DataFrame(measure(table, method, most_rows) for table in tables for method in METHODS)
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        benchmark(begin())

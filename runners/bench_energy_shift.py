"""Energy RLR on new groups and later times, beside a bag of five LightGBMs on blocked folds."""

import time

import lightgbm
import numpy as np
import pandas as pd
from energy_shift_tables import MOST_ROWS, RECIPES, ShiftTable, shift_table
from measuring import begin, verdict
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from threadpoolctl import threadpool_limits

from rlr import EnergyRLRClassifier, EnergyRLRRegressor

QUICK_TABLES, QUICK_ROWS = ("cigarette_sales", "liver_stage"), 400
BAG = 5


def energy(table: ShiftTable) -> NDArray:
    (keyword, blocks), train = table.blocks, ~table.is_test
    model = EnergyRLRRegressor() if table.y.dtype.kind == "f" else EnergyRLRClassifier()
    model.fit(table.X[train], table.y[train], **{keyword: blocks[train]})
    return getattr(model, "predict_proba", model.predict)(table.X[table.is_test])


def trivial(table: ShiftTable) -> NDArray:
    model = DummyRegressor() if table.y.dtype.kind == "f" else DummyClassifier()
    model.fit(table.X[~table.is_test], table.y[~table.is_test])
    return getattr(model, "predict_proba", model.predict)(table.X[table.is_test])


def blocked_folds(keyword: str, blocks: NDArray) -> list[tuple[NDArray, NDArray]]:
    if keyword == "groups":
        return list(GroupKFold(BAG, shuffle=True, random_state=0).split(blocks, groups=blocks))
    times = np.unique(blocks)
    return [
        (
            np.flatnonzero(np.isin(blocks, times[past])),
            np.flatnonzero(np.isin(blocks, times[next_up])),
        )
        for past, next_up in TimeSeriesSplit(BAG).split(times)
    ]


def boosted(table: ShiftTable) -> NDArray:
    """Stop each member early on its fold.

    A fold in time trains on little and old data, so its member is fitted again on all training
    rows for as many rounds.
    """
    (keyword, blocks), train = table.blocks, ~table.is_test
    X, y, n_classes = table.X[train], table.y[train], table.y.max() + 1
    settings: dict[str, object] = {"learning_rate": 0.05, "num_threads": 1, "verbose": -1}
    if y.dtype.kind != "f":
        settings |= (
            {"objective": "multiclass", "num_class": n_classes}
            if n_classes > 2
            else {"objective": "binary"}
        )
    found = []
    for rows, check in blocked_folds(keyword, blocks[train]):
        data, validation = (lightgbm.Dataset(X.iloc[part], y[part]) for part in (rows, check))
        stop = lightgbm.early_stopping(50, verbose=False)
        model = lightgbm.train(settings, data, 2000, [validation], callbacks=[stop])
        if keyword == "time":
            model = lightgbm.train(settings, lightgbm.Dataset(X, y), model.best_iteration)
        found.append(model.predict(table.X[table.is_test]))
    mean = np.mean(found, axis=0)
    return np.column_stack([1 - mean, mean]) if y.dtype.kind != "f" and mean.ndim == 1 else mean


def loss(table: ShiftTable, found: NDArray) -> float:
    """Return the RMSE or the log loss on the test part."""
    truth = table.y[table.is_test]
    if found.ndim == 1:
        return float(np.sqrt(np.mean((found - truth) ** 2)))
    return float(-np.log(found[np.arange(len(truth)), truth]).mean())


def measure(name: str, most_rows: int) -> dict[str, object]:
    table, started = shift_table(name, most_rows), time.process_time()
    record = {"table": name, "energy": loss(table, energy(table))}
    record["seconds"] = time.process_time() - started
    return record | {
        "lightgbm": loss(table, boosted(table)),
        "trivial": loss(table, trivial(table)),
    }


def benchmark(quick: bool) -> None:
    names, most_rows = (QUICK_TABLES, QUICK_ROWS) if quick else (RECIPES, MOST_ROWS)
    records = pd.DataFrame(measure(name, most_rows) for name in names).set_index("table")
    records["ratio"] = ratios = records["energy"] / records["lightgbm"]
    print("Log loss or RMSE on the test part. Energy RLR was tuned on these tables.")
    print(
        records.round(4).to_string(),
        f"Geometric mean: {np.exp(np.log(ratios).mean()):.3f}",
        sep="\n",
    )
    verdict("share of tables better than LightGBM", (ratios < 1).mean(), at_least=17 / 20)
    verdict("tables over 5% worse", (ratios > 1.05).sum(), at_most=2)
    worst = (records["energy"] / records["trivial"]).max()
    verdict("worst loss over the trivial baseline's", worst, at_most=1.02)


if __name__ == "__main__":
    with threadpool_limits(1):
        benchmark(begin())

"""Whether Energy RLR's own held-out predictions flatter it, against real outer folds.

Each table is halved, by rows or by groups, and a model is fitted to each half. So every row has two
predictions: one held out by the model of its own half, and one from the model of the other half.
In time, the model is fitted again to the past of each stretch that it tested.
"""

import numpy as np
import pandas as pd
from energy_shift_tables import RECIPES, ShiftTable, shift_table
from measuring import begin, verdict
from numpy.typing import NDArray
from scipy.special import log_softmax
from threadpoolctl import threadpool_limits

from rlr import EnergyRLRClassifier, EnergyRLRRegressor
from rlr.models.energy.constants import TIME_CUTS

ROWS, QUICK_ROWS, QUICK_TABLES = 1500, 300, ("cigarette_sales", "union_member")


def row_losses(y: NDArray, found: NDArray, classes: NDArray | None) -> NDArray:
    """Return squared errors, or log losses from decision values. An unknown class gets NaN."""
    if classes is None:
        return (found - y) ** 2
    logs = log_softmax(np.column_stack([0 * found, found]) if found.ndim == 1 else found, axis=1)
    is_true = y[:, None] == classes
    return np.where(is_true.any(axis=1), -np.sum(logs * is_true, axis=1), np.nan)


def losses(
    table: ShiftTable, train: NDArray, test: NDArray, is_told: bool
) -> tuple[NDArray, NDArray]:
    """Return the losses of the training rows, held out, and those of the test rows."""
    (keyword, blocks), X, y = table.blocks, table.X, table.y
    model = EnergyRLRRegressor() if y.dtype.kind == "f" else EnergyRLRClassifier()
    model.fit(X[train], y[train], **({keyword: blocks[train]} if is_told else {}))
    found, classes = (
        getattr(model, "decision_function", model.predict)(X[test]),
        getattr(model, "classes_", None),
    )
    return row_losses(y[train], model.held_out_predictions(), classes), row_losses(
        y[test], found, classes
    )


def ratio(table: ShiftTable, split: str) -> float:
    """Return the held-out log loss or RMSE over the outer one. Under 1 it flatters."""
    blocks, everything = table.blocks[1], np.ones(len(table.y), bool)
    if split == "time":
        own = losses(table, everything, everything, is_told=True)[0]
        starts = np.unique(np.quantile(blocks, TIME_CUTS, method="lower"))
        stretches = zip(starts, [*starts[1:], np.inf], strict=True)
        outer = np.concatenate(
            [
                losses(table, blocks < start, (start <= blocks) & (blocks < end), is_told=True)[1]
                for start, end in stretches
            ]
        )
    else:
        units = blocks if split == "groups" else np.arange(len(blocks))
        half = np.random.default_rng(0).permutation(units.max() + 1)[units] % 2 == 0
        both = [losses(table, part, ~part, is_told=split == "groups") for part in (half, ~half)]
        own, outer = map(np.concatenate, zip(*both, strict=True))
    return float(np.nanmean(own) / np.nanmean(outer)) ** (0.5 if table.y.dtype.kind == "f" else 1)


def benchmark(quick: bool) -> None:
    records = {}
    for name in QUICK_TABLES if quick else RECIPES:
        table = shift_table(name, QUICK_ROWS if quick else ROWS)
        records[name] = {split: ratio(table, split) for split in ("rows", table.blocks[0])}
    ratios = pd.DataFrame(records).T
    print("Held-out loss over outer loss", ratios.round(3).to_string(), sep="\n")
    for split, column in ratios.items():
        verdict(f"median, split by {split}", column.median(), at_least=0.98)


if __name__ == "__main__":
    with threadpool_limits(1):
        benchmark(begin())

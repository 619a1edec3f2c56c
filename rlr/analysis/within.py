"""What the folds of each dataset say: an interval for each model, and tests between models."""

from dataclasses import asdict
from itertools import combinations

import pandas as pd

from rlr.analysis.comparison import Rules
from rlr.analysis.paired import corrected_t, holm
from rlr.analysis.ranks import TIE_DIGITS
from rlr.core.metrics import Metric

_INTERVALS = ["dataset", "model", "mean", "low", "high"]
_DIFFERENCES = ["dataset", "first", "second", "mean", "low", "high", "p", "p_holm"]


def within_datasets(
    folds: pd.DataFrame, metric: Metric, rules: Rules
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the models' intervals, and the differences from the control or the dataset's best.

    The best model is picked after seeing the scores, so its tests are adjusted as if every pair
    had been tested.
    """
    intervals, differences = [], []
    for dataset, rows in folds[folds["metric"] == metric.name].groupby("dataset", sort=False):
        ratio = rows["n_test"].sum() / rows["n_train"].sum()
        values = {
            model: own["value"].to_numpy()
            for model, own in rows.groupby("model", sort=False)
            if own["value"].notna().all()
        }
        intervals += [
            {"dataset": dataset, "model": model, **asdict(corrected_t(own, ratio, rules.alpha))}
            for model, own in values.items()
        ]
        order = sorted(
            values, key=lambda model: -metric.sign * round(values[model].mean(), TIE_DIGITS)
        )
        first = rules.control or next(iter(order), None)
        if first not in values or len(values) < 2 or len(values[first]) < 2:
            continue
        order.sort(key=lambda model: model != first)
        pairs = [pair for pair in combinations(order, 2) if not rules.control or pair[0] == first]
        tests = [corrected_t(values[a] - values[b], ratio, rules.alpha) for a, b in pairs]
        differences += [
            {"dataset": dataset, "first": a, "second": b, **asdict(test), "p_holm": adjusted}
            for (a, b), test, adjusted in zip(pairs, tests, holm([t.p for t in tests]), strict=True)
            if a == first
        ]
    return pd.DataFrame(intervals, columns=_INTERVALS), pd.DataFrame(
        differences, columns=_DIFFERENCES
    )

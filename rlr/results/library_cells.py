"""Single cells that libraries copy into a fitted model: minima, maxima, medians and splits.

They are removed or rounded in place, and no training row's prediction changes.
"""

import json
import re
from typing import Any

import numpy as np
import pandas as pd

from rlr.core.fitting.outputs import Member
from rlr.core.prediction import Array
from rlr.data.dataset import as_matrix
from rlr.results.library_trees import histogram_trees, xgboost_trees
from rlr.results.native_structures import parts_by_class
from rlr.results.privacy import encoded_matrix, rare_cells


def remove_cells(member: Member, X: pd.DataFrame) -> None:
    for part, remove in list(parts_by_class(member, _REMOVERS)):
        remove(part, member.preprocessor, X)


def _step(column: Array) -> float:
    """Return the power of ten to round to: a hundredth of the column's spread, or a little less."""
    return 10 ** np.floor(np.log10(np.nanstd(column) / 100 or 1))


def _lowered(splits: Array, column: Array) -> Array:
    """Round down each split that is a rare cell, but keep it above the next lower cell."""
    cells, step = np.append(-np.inf, np.unique(column)), _step(column)
    below = cells[(np.searchsorted(cells, splits) - 1).clip(0)]
    rounded = (np.floor(splits / step) * step).astype(column.dtype)
    lowered = np.where(rounded > below, rounded, ((below + splits) / 2).astype(column.dtype))
    return np.where(np.isin(splits, rare_cells(column)) & (lowered > below), lowered, splits)


def _imputer(imputer: Any, _: Any, X: pd.DataFrame) -> None:
    """Where a column had missing cells, the model was fitted to its exact median, which stays."""
    medians, columns = getattr(imputer, "statistics_", np.empty(0)), as_matrix(X).T
    if medians.dtype.kind != "f":
        return
    is_complete = ~np.isnan(columns).any(axis=1)
    is_needed = np.isin(medians, columns[~is_complete])
    for column in columns[is_complete]:
        is_cell, step = np.isin(medians, rare_cells(column)) & ~is_needed, _step(column)
        medians[is_cell] = np.round(medians[is_cell] / step) * step


def _histogram_boosting(model: Any, preprocessor: Any, X: pd.DataFrame) -> None:
    if not (trees := [tree.nodes for tree in histogram_trees(model)]):
        return
    # Predictions need the bins of categories alone. They have no public form.
    bins = model._bin_mapper
    for at in np.flatnonzero(~bins.is_categorical_.astype(bool)).tolist():
        bins.bin_thresholds_[at] = np.empty(0)
    if (rows := encoded_matrix(preprocessor, X)).shape[1] != model.n_features_in_:
        return
    if model.is_categorical_ is not None:  # Its trees number the categorical features first.
        rows = rows[:, np.argsort(~model.is_categorical_, kind="stable")]
    features = [np.where(tree["is_leaf"], -1, tree["feature_idx"]) for tree in trees]
    # A row that equals the split goes left, so here the split is raised.
    lowered = _all_lowered([-tree["num_threshold"] for tree in trees], features, -rows)
    for tree, splits in zip(trees, lowered, strict=True):
        tree["num_threshold"] = -splits


def _xgboost(booster: Any, preprocessor: Any, X: pd.DataFrame) -> None:
    (stored, trees), rows = xgboost_trees(booster), encoded_matrix(preprocessor, X)
    if not trees or rows.shape[1] != booster.num_features():
        return
    features = [np.where(np.equal(t["left_children"], -1), -1, t["split_indices"]) for t in trees]
    lowered = _all_lowered([t["split_conditions"] for t in trees], features, rows.astype("f4"))
    for tree, splits in zip(trees, lowered, strict=True):
        tree["split_conditions"] = splits.tolist()
    booster.load_model(bytearray(json.dumps(stored).encode()))


def _all_lowered(by_tree: list[Any], features: list[Any], rows: Any) -> list[Array]:
    """Lower each tree's splits, given with their features. A leaf's feature is -1."""
    splits, feature = np.concatenate(by_tree, dtype=rows.dtype), np.concatenate(features)
    for at, column in enumerate(rows.T):
        splits[feature == at] = _lowered(splits[feature == at], column)
    return np.split(splits, np.cumsum(list(map(len, by_tree)))[:-1])


def _lightgbm(booster: Any, *_: Any) -> None:
    head, line, rest = re.split(r"(?m)^(feature_infos=.*)$", booster.model_to_string(-1))
    booster.model_from_string(head + re.sub(r"\[.*?\]", "[-inf:inf]", line) + rest)


def _ebm(model: Any, *_: Any) -> None:
    for name in ("feature_bounds_", "histogram_edges_", "histogram_weights_"):
        vars(model).pop(name, None)


_REMOVERS = {
    ("sklearn", "SimpleImputer"): _imputer,
    ("sklearn", "BaseHistGradientBoosting"): _histogram_boosting,
    ("xgboost", "Booster"): _xgboost,
    ("lightgbm", "Booster"): _lightgbm,
    ("interpret", "ExplainableBoostingClassifier"): _ebm,
    ("interpret", "ExplainableBoostingRegressor"): _ebm,
}

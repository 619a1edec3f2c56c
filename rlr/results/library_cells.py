"""Single cells that libraries copy into a fitted model: minima, maxima, medians and splits.

They are removed or rounded in place, and no training row's prediction changes.
"""

import json
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rlr.core.fitting.outputs import Member
from rlr.core.prediction import Array
from rlr.data.dataset import as_matrix
from rlr.results.native_structures import parts_by_class
from rlr.results.privacy import encoded_matrix, rare_cells


class _TrainingRows:
    def __init__(self, member: Member, X: pd.DataFrame) -> None:
        self._preprocessor, self.X = member.preprocessor, X

    @cached_property
    def encoded(self) -> Array:
        """The rows as the estimator got them."""
        return encoded_matrix(self._preprocessor, self.X)


def remove_cells(member: Member, X: pd.DataFrame) -> None:
    rows = _TrainingRows(member, X)
    for part, remove in list(parts_by_class(member, _REMOVERS)):
        remove(part, rows)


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


def _imputer(imputer: Any, rows: _TrainingRows) -> None:
    """Where a column had missing cells, the model was fitted to its exact median, which stays."""
    medians, columns = getattr(imputer, "statistics_", np.empty(0)), as_matrix(rows.X).T
    if medians.dtype.kind != "f":
        return
    is_complete = ~np.isnan(columns).any(axis=1)
    is_needed = np.isin(medians, columns[~is_complete])
    for column in columns[is_complete]:
        is_cell, step = np.isin(medians, rare_cells(column)) & ~is_needed, _step(column)
        medians[is_cell] = np.round(medians[is_cell] / step) * step


def _histogram_boosting(model: Any, rows: _TrainingRows) -> None:
    if not hasattr(model, "_predictors"):
        return
    # Predictions need the bins of categories alone.
    bins = model._bin_mapper
    for at in np.flatnonzero(~bins.is_categorical_.astype(bool)).tolist():
        bins.bin_thresholds_[at] = np.empty(0)
    if rows.encoded.shape[1] != model.n_features_in_:
        return
    # Its trees number the categorical features first.
    is_category = model.is_categorical_
    order = slice(None) if is_category is None else np.argsort(~is_category, kind="stable")
    trees = [tree.nodes for trees in model._predictors for tree in trees]
    nodes = np.concatenate(trees)
    for at, column in enumerate(rows.encoded[:, order].T):
        # A row that equals the split goes left, so here the split is raised.
        uses = (nodes["feature_idx"] == at) & (nodes["is_leaf"] == 0)
        nodes["num_threshold"][uses] = -_lowered(-nodes["num_threshold"][uses], -column)
    for tree, part in zip(trees, _split_like(nodes, trees), strict=True):
        tree[:] = part


def _xgboost(booster: Any, rows: _TrainingRows) -> None:
    stored = json.loads(booster.save_raw("json"))
    model = stored["learner"]["gradient_booster"]
    trees = model.get("gbtree", model)["model"].get("trees")
    if not trees or rows.encoded.shape[1] != booster.num_features():
        return
    splits, features, left = (
        np.concatenate([tree[key] for tree in trees], dtype=np.float32)
        for key in ("split_conditions", "split_indices", "left_children")
    )
    for at, column in enumerate(rows.encoded.T.astype(np.float32)):
        uses = (features == at) & (left != -1)
        splits[uses] = _lowered(splits[uses], column)
    parts = _split_like(splits, [tree["split_conditions"] for tree in trees])
    for tree, part in zip(trees, parts, strict=True):
        tree["split_conditions"] = part.tolist()
    booster.load_model(bytearray(json.dumps(stored).encode()))


def _split_like(values: Any, parts: list[Any]) -> list[Any]:
    return np.split(values, np.cumsum(list(map(len, parts)))[:-1])


def _lightgbm(booster: Any, rows: _TrainingRows) -> None:
    head, line, rest = re.split(
        r"(?m)^(feature_infos=.*)$", booster.model_to_string(-1), maxsplit=1
    )
    booster.model_from_string(head + re.sub(r"\[.*?\]", "[-inf:inf]", line) + rest)


def _ebm(model: Any, rows: _TrainingRows) -> None:
    for name in ("feature_bounds_", "histogram_edges_", "histogram_weights_"):
        vars(model).pop(name, None)


_REMOVERS: dict[tuple[str, str], Callable[[Any, _TrainingRows], None]] = {
    ("sklearn", "SimpleImputer"): _imputer,
    ("sklearn", "BaseHistGradientBoosting"): _histogram_boosting,
    ("xgboost", "Booster"): _xgboost,
    ("lightgbm", "Booster"): _lightgbm,
    ("interpret", "ExplainableBoostingClassifier"): _ebm,
    ("interpret", "ExplainableBoostingRegressor"): _ebm,
}

"""Whether a loaded model's arrays are safe for the compiled code that walks them.

That code does not check the bounds of stored indices, so one out of range crashes the process, and
a child that points back up a tree hangs it. The arrays that it walks are checked, even where
they are private: the public ones are copies.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from rlr.results.library_trees import histogram_trees, lightgbm_field, xgboost_trees


def is_sound(model: Any) -> bool:
    return all(check(part) for part, check in parts_by_class(model, _CHECKS))


def parts_by_class(model: Any, table: Mapping[tuple[str, str], Any]) -> Iterator[tuple[Any, Any]]:
    """Yield the parts whose library and class, or base class, are in the table, with its entry."""
    for part in parts_of(model):
        for base in type(part).__mro__:
            if entry := table.get((base.__module__.partition(".")[0], base.__name__)):
                yield part, entry


def parts_of(value: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """Yield an object and all that it holds, each once."""
    seen = set() if seen is None else seen
    if id(value) in seen or isinstance(value, type | str | int | float):
        return
    seen.add(id(value))
    yield value
    inside: Any = getattr(value, "__dict__", {}).values()
    if isinstance(value, dict | list | tuple):
        inside = value.values() if isinstance(value, dict) else value
    elif isinstance(value, np.ndarray) and value.dtype == object:
        inside = value.flat
    for part in inside:
        yield from parts_of(part, seen)


def _within(values: Any, low: Any, high: Any) -> bool:
    return bool(np.all((low <= np.asarray(values)) & (np.asarray(values) < high)))


def _is_tree(nodes: int, children: Any, features: Any, width: int) -> bool:
    """Every split has a real feature, and children that exist and that no other split has."""
    exist = nodes > 0 and _within(children, 1, nodes) and _within(features, 0, width)
    return exist and len(np.unique(children)) == np.size(children)


def _decision_tree(model: Any) -> bool:
    if (tree := getattr(model, "tree_", None)) is None:  # A forest's unfitted template.
        return True
    if not 0 < tree.node_count <= tree.capacity:
        return False
    nodes = np.array([tree.children_left, tree.children_right, tree.feature])
    *children, features = nodes[:, tree.children_left != -1]
    return _is_tree(tree.node_count, children, features, model.n_features_in_)


def _forest(model: Any) -> bool:
    """Only the forest checks the number of features, so its trees must expect the same number."""
    trees = np.ravel(np.array(getattr(model, "estimators_", []), dtype=object))
    return all(
        hasattr(tree, "tree_") and tree.n_features_in_ == model.n_features_in_ for tree in trees
    )


def _histogram_boosting(model: Any) -> bool:
    for tree in histogram_trees(model):
        splits = tree.nodes[tree.nodes["is_leaf"] == 0]
        children = [splits["left"], splits["right"]]
        by_category = splits[splits["is_categorical"] != 0]
        if not (
            _is_tree(len(tree.nodes), children, splits["feature_idx"], model.n_features_in_)
            and _within(by_category["bitset_idx"], 0, len(tree.raw_left_cat_bitsets))
            and model._bin_mapper.is_categorical_[by_category["feature_idx"]].all()
        ):
            return False
    return True


def _neighbours_tree(tree: Any) -> bool:
    rows, order, nodes, bounds = map(np.asarray, tree.get_arrays())
    ends = nodes["idx_end"]
    return (
        len(order) == len(rows)
        and bounds.shape[1:] == (len(nodes), rows.shape[1])
        and _within(order, 0, len(rows))
        and _within(ends, 0, len(rows) + 1)
        and _within(nodes["idx_start"], 0, ends + 1)
        and _within(2 * np.flatnonzero(nodes["is_leaf"] == 0) + 2, 0, len(nodes))
    )


def _support_vectors(model: Any) -> bool:
    if not hasattr(model, "support_"):
        return True
    count, groups = len(model.support_), len(model._n_support)
    is_precomputed = model.kernel == "precomputed"
    return (
        model._dual_coef_.shape == (groups - 1, count)
        and len(model._intercept_) == groups * (groups - 1) // 2
        and (not hasattr(model, "classes_") or sum(model._n_support) == count)
        and _within(model._n_support, 0, count + 1)
        and _within(model.support_, 0, model.shape_fit_[0])
        and (is_precomputed or model.support_vectors_.shape == (count, model.shape_fit_[1]))
    )


def _lightgbm(booster: Any) -> bool:
    text, keys = booster.model_to_string(-1), ("left_child", "right_child", "split_feature")
    for *sides, features in zip(*(lightgbm_field(text, key) for key in keys), strict=True):
        # LightGBM numbers leaves -1, -2 and so on. Renumber them as nodes after the splits.
        children = [np.where(side < 0, len(features) - 1 - side, side) for side in sides]
        if not _is_tree(2 * len(features) + 1, children, features, booster.num_feature()):
            return False
    return True


def _xgboost(booster: Any) -> bool:
    for tree in xgboost_trees(booster)[1]:
        nodes = np.array([tree[k] for k in ("left_children", "right_children", "split_indices")])
        *children, features = nodes[:, nodes[0] != -1]
        if not _is_tree(nodes.shape[1], children, features, booster.num_features()):
            return False
    return True


_CHECKS: dict[tuple[str, str], Callable[[Any], bool]] = {
    ("sklearn", "BaseDecisionTree"): _decision_tree,
    ("sklearn", "BaseForest"): _forest,
    ("sklearn", "BaseGradientBoosting"): _forest,
    ("sklearn", "BaseHistGradientBoosting"): _histogram_boosting,
    ("sklearn", "KDTree"): _neighbours_tree,
    ("sklearn", "BallTree"): _neighbours_tree,
    ("sklearn", "BaseLibSVM"): _support_vectors,
    ("lightgbm", "Booster"): _lightgbm,
    ("xgboost", "Booster"): _xgboost,
}

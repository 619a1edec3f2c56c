"""Whether a loaded model's arrays are safe for the compiled code that walks them.

That code does not check the bounds of stored indices, so one out of range crashes the process, and
a child that points back up a tree hangs it.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np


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


def _is_tree(left: Any, right: Any, is_split: Any, features: Any, width: int) -> bool:
    """Every split has a real feature, and children that exist and that no other split has."""
    children = np.concatenate([np.asarray(side)[is_split] for side in (left, right)])
    return (
        len(left) > 0
        and _within(children, 1, len(left))
        and len(np.unique(children)) == len(children)
        and _within(np.asarray(features)[is_split], 0, width)
    )


def _decision_tree(model: Any) -> bool:
    if (tree := getattr(model, "tree_", None)) is None:  # A forest's unfitted template.
        return True
    if not 0 < tree.node_count <= tree.capacity:
        return False
    left = tree.children_left
    return _is_tree(left, tree.children_right, left != -1, tree.feature, model.n_features_in_)


def _forest(model: Any) -> bool:
    """Only the forest checks the number of features, so its trees must expect the same number."""
    trees = np.ravel(np.array(getattr(model, "estimators_", []), dtype=object))
    return all(
        hasattr(tree, "tree_") and tree.n_features_in_ == model.n_features_in_ for tree in trees
    )


def _histogram_boosting(model: Any) -> bool:
    for tree in (tree for trees in getattr(model, "_predictors", ()) for tree in trees):
        nodes, is_split = tree.nodes, tree.nodes["is_leaf"] == 0
        by_category = nodes[is_split & (nodes["is_categorical"] != 0)]
        if not (
            _is_tree(
                nodes["left"], nodes["right"], is_split, nodes["feature_idx"], model.n_features_in_
            )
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
    for text in booster.model_to_string(-1).partition("end of trees")[0].split("\nTree=")[1:]:
        tree = dict(line.partition("=")[::2] for line in text.splitlines())
        left, right, features = (
            np.array(tree[key].split(), dtype=int)
            for key in ("left_child", "right_child", "split_feature")
        )
        # LightGBM numbers leaves -1, -2 and so on. Renumber them as nodes after the splits.
        splits = len(left)
        left, right = (np.where(side < 0, splits - 1 - side, side) for side in (left, right))
        left, right, features = (
            np.pad(array, (0, splits + 1)) for array in (left, right, features)
        )
        is_split = np.arange(2 * splits + 1) < splits
        if not _is_tree(left, right, is_split, features, booster.num_feature()):
            return False
    return True


def _xgboost(booster: Any) -> bool:
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    for tree in model.get("gbtree", model)["model"].get("trees", ()):
        left, right, features = (
            tree[k] for k in ("left_children", "right_children", "split_indices")
        )
        if not _is_tree(left, right, np.array(left) != -1, features, booster.num_features()):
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

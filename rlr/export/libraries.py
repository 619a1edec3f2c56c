"""The libraries' models, through their converters: skl2onnx and onnxmltools.

Their trees compare in float32, where LightGBM and scikit-learn's boosting compare doubles. So each
threshold and each value is replaced by its rank among the thresholds, which float32 holds exactly.
Each function returns probabilities, or the one column of a regression, unless it says otherwise.

XGBoost is left out: its conversion does not end in any useful time on a column of many categories.
"""

import copy
import re
from typing import Any

import numpy as np
import onnxmltools
import skl2onnx
from onnx import TensorProto
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.base import is_classifier

from rlr.export.graph import OPSETS, NotExportableError, Tensor, count_below, where
from rlr.results.library_trees import histogram_trees, lightgbm_field


def scikit_learn(model: Any, x: Tensor, dtype: Any = np.float64, **options: bool) -> Tensor:
    """A subclass of ours, which only scales the target, is converted as its base."""
    plain = copy.copy(model)
    plain.__class__ = next(c for c in type(model).__mro__ if c.__module__.startswith("sklearn."))
    asked = {"zipmap": False, **options} if is_classifier(plain) else None
    example = np.zeros((1, model.n_features_in_), dtype)
    converted = skl2onnx.to_onnx(plain, example, options=asked, target_opset=dict(OPSETS))
    return x.graph.include(converted, x)


def histogram_boosting(model: Any, x: Tensor) -> Tensor:
    """A classifier gives its decision values, in the last column if there are two classes."""
    if model.is_categorical_ is not None:
        raise NotExportableError("skl2onnx cannot convert boosting that splits on categories")
    model = copy.deepcopy(model)
    trees = [tree.nodes for tree in histogram_trees(model)]
    nodes = np.concatenate(trees)
    splits = nodes[nodes["is_leaf"] == 0]
    ranks = _Ranks(splits["feature_idx"], splits["num_threshold"], model.n_features_in_)
    for tree in trees:
        tree["num_threshold"] = ranks.of_thresholds(tree["feature_idx"], tree["num_threshold"])
    ranked = ranks.of_values(x).cast(TensorProto.FLOAT)
    found = scikit_learn(model, ranked, np.float32, raw_scores=True)
    # The converter leaves out the link.
    return found.exp() if model.loss in ("poisson", "gamma") else found


def lightgbm(model: Any, x: Tensor) -> Tensor:
    text, width = model.booster_.model_to_string(), model.n_features_in_
    for setting in re.findall(r"\[(zero_as_missing|linear_tree): 1\]", text):
        raise NotExportableError(f'onnxmltools cannot convert LightGBM\'s "{setting}"')
    features = lightgbm_field(text, "split_feature")
    thresholds = lightgbm_field(text, "threshold", float)
    # In a split on categories, which has the lowest bit set, the threshold points to their list.
    on_categories = [kinds % 2 == 1 for kinds in lightgbm_field(text, "decision_type")]
    categorical = np.concatenate(features)[np.concatenate(on_categories)]
    ranks = _Ranks(np.concatenate(features), np.concatenate(thresholds), width)
    ranked = (
        np.where(is_list, old, ranks.of_thresholds(of_tree, old))
        for of_tree, old, is_list in zip(features, thresholds, on_categories, strict=True)
    )
    text = re.sub("(?<=\nthreshold=).*", lambda _: " ".join(map(str, next(ranked))), text)
    booster = type(model.booster_)(model_str=re.sub("\ntree_sizes=.*", "", text))
    converted = onnxmltools.convert_lightgbm(
        booster, initial_types=[("x", FloatTensorType([None, width]))], zipmap=False
    )
    is_code = x.graph.constant(np.isin(np.arange(width), categorical), bool)
    return x.graph.include(converted, where(is_code, x, ranks.of_values(x)).cast(TensorProto.FLOAT))


class _Ranks:
    """How many of a feature's thresholds are below a value, less those below 0.

    So 0 keeps its place, which LightGBM gives to a missing value where training had none.
    """

    def __init__(self, features: Any, thresholds: Any, width: int) -> None:
        self._edges = [np.unique(thresholds[features == at]) for at in range(width)]
        self._zeros = np.array([np.searchsorted(edges, 0) for edges in self._edges])

    def of_thresholds(self, features: Any, thresholds: Any) -> Any:
        pairs = zip(features, thresholds, strict=True)
        counts = [self._edges[at].searchsorted(threshold) for at, threshold in pairs]
        return counts - self._zeros[features] + 0.5

    def of_values(self, x: Tensor) -> Tensor:
        return where(x.is_nan(), np.nan, count_below(self._edges, x) - self._zeros)

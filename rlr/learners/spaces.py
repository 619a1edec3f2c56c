"""The search space that each baseline ships.

Those of the boosting libraries are adapted from TabArena's and TabRepo's (github.com/autogluon):
the same main parameters, with faster learning rates so that a trial suits a laptop. The others
are our own.
"""

from typing import Any

Space = dict[str, Any]

LIGHTGBM: Space = {
    "learning_rate": {"log": [0.02, 0.1]},
    "num_leaves": {"logint": [2, 200]},
    "min_child_samples": {"logint": [1, 64]},
    "colsample_bytree": {"linear": [0.4, 1]},
    "subsample": {"linear": [0.7, 1]},
    "extra_trees": [False, True],
    "reg_alpha": {"log": [1e-4, 1]},
    "reg_lambda": {"log": [1e-4, 2]},
    "min_data_per_group": {"logint": [2, 100]},
    "cat_smooth": {"log": [1e-3, 100]},
}
XGBOOST: Space = {
    "learning_rate": {"log": [0.02, 0.1]},
    "max_depth": {"logint": [3, 10]},
    "min_child_weight": {"log": [1e-3, 5]},
    "subsample": {"linear": [0.6, 1]},
    "colsample_bylevel": {"linear": [0.6, 1]},
    "colsample_bynode": {"linear": [0.6, 1]},
    "reg_alpha": {"log": [1e-4, 5]},
    "reg_lambda": {"log": [1e-4, 5]},
    "max_cat_to_onehot": {"logint": [8, 100]},
}
CATBOOST: Space = {
    "learning_rate": {"log": [0.03, 0.15]},
    "depth": {"int": [4, 8]},
    "l2_leaf_reg": {"log": [1e-2, 10]},
    "colsample_bylevel": {"linear": [0.85, 1]},
    "one_hot_max_size": {"logint": [8, 100]},
    "max_ctr_complexity": {"int": [1, 4]},
}
EBM: Space = {
    "learning_rate": {"log": [0.01, 0.2]},
    "max_leaves": {"int": [2, 3]},
    "smoothing_rounds": [0, 25, 75, 200],
    "min_hessian": {"log": [1e-6, 1e-2]},
    "min_samples_leaf": {"int": [2, 20]},
    "interactions": [0, 10, 20],
}
FOREST: Space = {
    "max_features": {"linear": [0.15, 1]},
    "max_samples": {"linear": [0.5, 1]},
    "min_samples_leaf": {"logint": [1, 16]},
}
KNN: Space = {
    "n_neighbors": {"logint": [3, 200]},
    "weights": ["uniform", "distance"],
    "p": [1, 2],
}
LINEAR: Space = {"C": {"log": [1e-3, 1e3]}}

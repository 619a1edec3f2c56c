"""CatBoost, stopped early."""

from typing import Any, ClassVar

import catboost
import pandas as pd
from sklearn.base import RegressorMixin

from rlr.learners.booster import Booster, Subset
from rlr.learners.wrapper import Classifying, synonyms_of


class _CatBoost(Booster):
    engines = catboost.CatBoostClassifier, catboost.CatBoostRegressor
    # TabArena's setting. Its encoding of categories is the library's default.
    defaults: ClassVar = {
        "iterations": 10_000,
        "early_stopping_rounds": 300,
        "learning_rate": 0.05,
        "thread_count": 1,
        "allow_writing_files": False,
    }
    predict_params: ClassVar = {"thread_count": 1}
    synonyms = synonyms_of(
        *("iterations n_estimators num_boost_round num_trees", "early_stopping_rounds od_wait"),
        *("learning_rate eta", "depth max_depth", "l2_leaf_reg reg_lambda"),
        *("border_count max_bin", "max_leaves num_leaves", "min_data_in_leaf min_child_samples"),
        *("colsample_bylevel rsm", "loss_function objective", "random_state random_seed"),
    )
    loss_parameter = "loss_function"
    of_columns = (
        *("monotone_constraints", "ignored_features", "feature_weights"),
        *("first_feature_use_penalties", "per_object_feature_penalties"),
    )

    def _boost(self, settings: dict[str, Any], train: Subset, stop: Subset) -> Any:
        categories = list(train.X.select_dtypes("integer").columns)
        to_train, to_stop = (
            catboost.Pool(X, y, categories, weight=weights) for X, y, weights in (train, stop)
        )
        return self.engine(**settings).fit(to_train, eval_set=to_stop, verbose=False)

    def _columns(self, X: Any) -> Any:
        # CatBoost refuses a missing category, so it gets the codes, in which missing is -1.
        columns = self._numbered(X).items()
        return pd.DataFrame(
            {name: c.codes if name in self.categories_ else c.astype(float) for name, c in columns}
        )


class CatBoostClassifier(Classifying, _CatBoost):
    loss_names: ClassVar = {"log_loss": None}


class CatBoostRegressor(RegressorMixin, _CatBoost):
    loss_names: ClassVar = {
        "squared_error": "RMSE",
        "absolute_error": "MAE",
        "poisson": "Poisson",
        "tweedie": "Tweedie:variance_power=1.5",
    }

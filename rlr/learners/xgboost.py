"""XGBoost, stopped early."""

from typing import Any, ClassVar

import xgboost
from sklearn.base import RegressorMixin

from rlr.learners.wrapper import MAX_ROUNDS, PATIENCE, Booster, Classifying


class _XGBoost(Booster):
    most_categories = 32
    engines = xgboost.XGBClassifier, xgboost.XGBRegressor
    defaults: ClassVar = {
        "n_estimators": MAX_ROUNDS,
        "early_stopping_rounds": PATIENCE,
        "learning_rate": 0.1,
        "enable_categorical": True,
        "n_jobs": 1,
    }

    def _boost(self, X: Any, y: Any, weights: Any, X_stop: Any, y_stop: Any) -> Any:
        return self._make().fit(
            X, y, sample_weight=weights, eval_set=[(X_stop, y_stop)], verbose=False
        )


class XGBoostClassifier(Classifying, _XGBoost):
    pass


class XGBoostRegressor(RegressorMixin, _XGBoost):
    pass

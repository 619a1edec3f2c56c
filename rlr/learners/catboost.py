"""CatBoost, stopped early."""

from typing import Any, ClassVar

import catboost
from sklearn.base import RegressorMixin

from rlr.learners.wrapper import MAX_ROUNDS, PATIENCE, Booster, Classifying, categorical_names

# It refuses a parameter under two names, so a default gives way to each of them.
_SYNONYMS = {
    "iterations": ("n_estimators", "num_boost_round", "num_trees"),
    "learning_rate": ("eta",),
}


class _CatBoost(Booster):
    engines = catboost.CatBoostClassifier, catboost.CatBoostRegressor
    defaults: ClassVar = {
        "early_stopping_rounds": PATIENCE,
        "thread_count": 1,
        "allow_writing_files": False,
    }

    def _boost(self, X: Any, y: Any, weights: Any, X_stop: Any, y_stop: Any) -> Any:
        ours = {"iterations": MAX_ROUNDS, "learning_rate": 0.08}
        model = self._make(
            **{k: v for k, v in ours.items() if not {*_SYNONYMS[k]} & {*self.params}}
        )
        categories = list(X.select_dtypes("integer").columns)
        return model.fit(
            X, y, categories, sample_weight=weights, eval_set=(X_stop, y_stop), verbose=False
        )

    def _columns(self, X: Any) -> Any:
        # It takes no gap among categories, so they go by number, and a gap is -1.
        frame = super()._columns(X)
        codes = {name: frame[name].cat.codes for name in categorical_names(frame)}
        return frame.astype({name: float for name in frame if name not in codes}).assign(**codes)

    def predict(self, X: Any) -> Any:
        return self.model_.predict(self._columns(X), thread_count=1).ravel()


class CatBoostClassifier(Classifying, _CatBoost):
    def predict_proba(self, X: Any) -> Any:
        return self.model_.predict_proba(self._columns(X), thread_count=1)


class CatBoostRegressor(RegressorMixin, _CatBoost):
    pass

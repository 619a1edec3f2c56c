"""LightGBM, stopped early."""

import inspect
from typing import Any, ClassVar

import lightgbm
from sklearn.base import RegressorMixin

from rlr.learners.wrapper import MAX_ROUNDS, PATIENCE, Booster, Classifying


class _LightGBM(Booster):
    engines = lightgbm.LGBMClassifier, lightgbm.LGBMRegressor
    defaults: ClassVar = {
        "n_estimators": MAX_ROUNDS,
        "learning_rate": 0.05,
        "subsample_freq": 1,
        "n_jobs": 1,
        "verbose": -1,
    }
    unlisted = (
        "extra_trees",
        "min_data_per_group",
        "cat_smooth",
        "cat_l2",
        "max_bin",
        "verbose",
        "verbosity",
    )

    def _boost(self, X: Any, y: Any, weights: Any, X_stop: Any, y_stop: Any) -> Any:
        model = self._make()
        # Version 4.7 renamed the argument.
        is_new = "eval_X" in inspect.signature(model.fit).parameters
        rows = {"eval_X": X_stop, "eval_y": y_stop} if is_new else {"eval_set": [(X_stop, y_stop)]}
        stopping = lightgbm.early_stopping(PATIENCE, verbose=False)
        return model.fit(X, y, sample_weight=weights, callbacks=[stopping], **rows)


class LightGBMClassifier(Classifying, _LightGBM):
    pass


class LightGBMRegressor(RegressorMixin, _LightGBM):
    pass

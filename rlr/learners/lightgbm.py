"""LightGBM, stopped early."""

import inspect
from dataclasses import replace
from typing import Any, ClassVar

import lightgbm
import numpy as np
from sklearn.base import RegressorMixin

from rlr.learners.booster import MAX_ROUNDS, PATIENCE, Booster, Subset, stopping_weights
from rlr.learners.wrapper import Classifying

# A split on categories needs `min_data_per_group` rows on each side. LightGBM's own 100 rules out
# every such split on a short table, so there it is this share of the rows.
_GROUP_SHARE, _MOST_PER_GROUP = 0.05, 100


def _synonyms() -> dict[str, str]:
    """Ask the library for its names, and prefer those of its scikit-learn classes."""
    usual = set(inspect.signature(lightgbm.LGBMModel).parameters)
    groups = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    return {
        name: min(usual.intersection(names), default=main)
        for main, names in groups.items()
        for name in names
    }


class _LightGBM(Booster):
    engines = lightgbm.LGBMClassifier, lightgbm.LGBMRegressor
    capabilities = replace(Booster.capabilities, exports=True)
    defaults: ClassVar = {
        "n_estimators": MAX_ROUNDS,
        "early_stopping_round": PATIENCE,
        "learning_rate": 0.05,
        "subsample_freq": 1,
        "n_jobs": 1,
        "verbosity": -1,
    }
    synonyms = _synonyms()
    knows_every_name = True
    loss_parameter = "objective"
    of_columns = ("monotone_constraints", "interaction_constraints")

    def _boost(self, settings: dict[str, Any], train: Subset, stop: Subset) -> Any:
        per_group = min(max(1, int(_GROUP_SHARE * len(train.y))), _MOST_PER_GROUP)
        model = self.engine(**{"min_data_per_group": per_group} | settings)
        # Version 4.7 renamed the argument.
        is_new = "eval_X" in inspect.signature(model.fit).parameters
        rows = {"eval_X": stop.X, "eval_y": stop.y} if is_new else {"eval_set": [stop[:2]]}
        return model.fit(
            train.X,
            train.y,
            sample_weight=train.weights,
            eval_sample_weight=stopping_weights(settings, stop),
            **rows,
        )

    def _answers(self, X: Any) -> np.ndarray:
        """Give the booster a matrix, since it takes milliseconds to convert even one row."""
        booster, columns = self.model_.booster_, self._numbered(X)
        for name in self.categories_:
            columns[name] = np.where(columns[name].codes < 0, np.nan, columns[name].codes)
        names = ("pred", "num_threads")
        params = {name: value for name, value in booster.params.items() if name.startswith(names)}
        return booster.predict(np.array(list(columns.values()), dtype=float).T, **params)


class LightGBMClassifier(Classifying, _LightGBM):
    loss_names: ClassVar = {"log_loss": None}

    def predict_proba(self, X: Any) -> np.ndarray:
        if callable(self.model_.objective):  # Its answers are then no probabilities.
            return super().predict_proba(X)
        found = self._answers(X)
        return np.column_stack([1 - found, found]) if found.ndim == 1 else found


class LightGBMRegressor(RegressorMixin, _LightGBM):
    capabilities = replace(
        _LightGBM.capabilities,
        losses_without_monotone=(
            "absolute",
            "mean_absolute",
            "regression_l1",
            "l1",
            "mae",
            "mape",
            "quantile",
        ),
    )
    loss_names: ClassVar = {
        "squared_error": "l2",
        "absolute_error": "l1",
        **{loss: loss for loss in ("poisson", "gamma", "tweedie")},
    }

    def predict(self, X: Any) -> np.ndarray:
        return self._unscaled(self._answers(X))

"""XGBoost, stopped early."""

import json
from typing import Any, ClassVar

import xgboost
from sklearn.base import RegressorMixin

from rlr.learners.booster import MAX_ROUNDS, PATIENCE, Booster, Part, stopping_weights
from rlr.learners.wrapper import Classifying, synonyms_of


class _XGBoost(Booster):
    engines = xgboost.XGBClassifier, xgboost.XGBRegressor
    defaults: ClassVar = {
        "n_estimators": MAX_ROUNDS,
        "early_stopping_rounds": PATIENCE,
        "learning_rate": 0.1,
        "enable_categorical": True,
        "max_categories": "auto",
        "n_jobs": 1,
    }
    synonyms = synonyms_of(
        *("learning_rate eta", "gamma min_split_loss", "reg_alpha alpha", "reg_lambda lambda"),
        *("n_estimators num_boost_round num_round", "n_jobs nthread", "random_state seed"),
    )
    loss_parameter = "objective"
    of_columns = ("monotone_constraints", "interaction_constraints")

    def _boost(self, settings: dict[str, Any], train: Part, stop: Part) -> Any:
        # By position, XGBoost takes the first only as a tuple and the second only as JSON.
        if isinstance(signs := settings.get("monotone_constraints"), list):
            settings["monotone_constraints"] = tuple(signs)
        if isinstance(groups := settings.get("interaction_constraints"), list | tuple):
            settings["interaction_constraints"] = json.dumps(groups)
        return self.engine(**settings).fit(
            train.X,
            train.y,
            sample_weight=train.weights,
            eval_set=[stop[:2]],
            sample_weight_eval_set=stopping_weights(settings, stop),
            verbose=False,
        )


class XGBoostClassifier(Classifying, _XGBoost):
    pass


class XGBoostRegressor(RegressorMixin, _XGBoost):
    _losses: ClassVar = {"poisson": "count:poisson", "gamma": "reg:gamma", "tweedie": "reg:tweedie"}

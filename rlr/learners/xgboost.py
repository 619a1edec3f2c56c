"""XGBoost, stopped early."""

import json
from dataclasses import replace
from typing import Any, ClassVar

import xgboost
from sklearn.base import RegressorMixin

from rlr.learners.booster import MAX_ROUNDS, PATIENCE, Booster, Subset, stopping_weights
from rlr.learners.wrapper import Classifying, synonyms_of
from rlr.messages.wording import quoted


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

    def _boost(self, settings: dict[str, Any], train: Subset, stop: Subset) -> Any:
        # By position, XGBoost takes the first only as a tuple and the second only as JSON.
        if isinstance(signs := settings.get("monotone_constraints"), list):
            settings["monotone_constraints"] = tuple(signs)
        if isinstance(groups := settings.get("interaction_constraints"), list | tuple):
            settings["interaction_constraints"] = json.dumps(groups)
        model = self.engine(**settings).fit(
            train.X,
            train.y,
            sample_weight=train.weights,
            eval_set=[stop[:2]],
            sample_weight_eval_set=stopping_weights(settings, stop),
            verbose=False,
        )
        # It takes any keyword, and its configuration lists those that it used.
        used = model.get_booster().save_config()
        if unused := [name for name in getattr(model, "kwargs", ()) if f'"{name}"' not in used]:
            raise ValueError(f"XGBoost makes no use of {quoted(unused)}. Check the spelling.")
        return model


class XGBoostClassifier(Classifying, _XGBoost):
    loss_names: ClassVar = {"log_loss": None}


class XGBoostRegressor(RegressorMixin, _XGBoost):
    capabilities = replace(
        Booster.capabilities,
        losses_without_monotone=("absolute_error", "reg:absoluteerror", "reg:quantileerror"),
    )
    loss_names: ClassVar = {
        "squared_error": "reg:squarederror",
        "absolute_error": "reg:absoluteerror",
        "poisson": "count:poisson",
        "gamma": "reg:gamma",
        "tweedie": "reg:tweedie",
    }

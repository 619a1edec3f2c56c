"""The Explainable Boosting Machine, as one bag that stops early."""

import warnings
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from interpret import glassbox
from sklearn.base import RegressorMixin

from rlr.learners.booster import Booster, Subset
from rlr.learners.wrapper import Classifying


class _EBM(Booster):
    engines = glassbox.ExplainableBoostingClassifier, glassbox.ExplainableBoostingRegressor
    # The library's 14 bags would repeat the harness's bagging, and its default of five
    # interactions for each feature takes minutes.
    defaults: ClassVar = {
        "outer_bags": 1,
        "interactions": 10,
        "max_categories": "auto",
        "n_jobs": 1,
    }
    # The rows to stop on are given, so it has no share to set aside.
    ignored = ("validation_size",)
    loss_parameter = "objective"
    of_columns = ("monotone_constraints", "interactions", "exclude")

    def _boost(self, settings: dict[str, Any], train: Subset, stop: Subset) -> Any:
        if self.params.get("monotone"):
            # Its pairs ignore the constraints, so a constrained column takes part in none.
            signs = settings["monotone_constraints"]
            pairs = combinations(range(len(signs)), 2)
            excluded = [pair for pair in pairs if signs[pair[0]] or signs[pair[1]]]
            settings["exclude"] = [*(settings.get("exclude") or ()), *excluded]
        model = self.engine(**settings)
        # It takes all rows at once, marked 1 to train and -1 to stop on.
        marks = np.repeat(np.array([1, -1], dtype=np.int8), [len(train.y), len(stop.y)])
        weights = None
        if train.weights is not None:
            even = np.full(len(stop.y), np.mean(train.weights))
            weights = np.append(train.weights, even if stop.weights is None else stop.weights)
            weights = np.maximum(weights, 1e-12 * weights.max())  # It refuses a weight of 0.
        bags = np.tile(marks[:, None], model.outer_bags)
        X, y = pd.concat([train.X, stop.X]), np.append(train.y, stop.y)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Missing values detected|(Detected|For) multiclass")
            return model.fit(X, y, weights, bags=bags)


class EBMClassifier(Classifying, _EBM):
    loss_names: ClassVar = {"log_loss": None}


class EBMRegressor(RegressorMixin, _EBM):
    loss_names: ClassVar = {
        "squared_error": "rmse",
        "poisson": "poisson_deviance",
        "gamma": "gamma_deviance",
        "tweedie": "tweedie_deviance:variance_power=1.5",
    }

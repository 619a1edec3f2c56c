"""The Explainable Boosting Machine, as one bag that stops early."""

import warnings
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from interpret import glassbox
from sklearn.base import RegressorMixin

from rlr.learners.wrapper import Booster, Classifying


class _EBM(Booster):
    most_categories = 32
    engines = glassbox.ExplainableBoostingClassifier, glassbox.ExplainableBoostingRegressor
    # Its own 14 bags would repeat the harness's bagging, and five pairs a feature take minutes.
    defaults: ClassVar = {"outer_bags": 1, "interactions": 10, "n_jobs": 1}

    def _boost(self, X: Any, y: Any, weights: Any, X_stop: Any, y_stop: Any) -> Any:
        model = self._make()
        # It takes all rows at once, marked 1 to train and -1 to stop on.
        marks = np.repeat(np.array([1, -1], dtype=np.int8), [len(y), len(y_stop)])
        if weights is not None:
            weights = np.append(
                np.maximum(weights, 1e-12 * weights.max()), np.full(len(y_stop), weights.mean())
            )
        bags = np.tile(marks[:, None], model.outer_bags)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Missing values detected|(Detected|For) multiclass")
            return model.fit(pd.concat([X, X_stop]), np.append(y, y_stop), weights, bags=bags)


class EBMClassifier(Classifying, _EBM):
    pass


class EBMRegressor(RegressorMixin, _EBM):
    pass

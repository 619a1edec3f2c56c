"""scikit-learn's forests, neighbours and regressors, adapted to any table and unit of target."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import Ridge, TweedieRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from rlr.core.fitting.estimators import fit_takes
from rlr.learners.target_scale import TargetScale
from rlr.learners.wrapper import Classifying, Wrapper, categorical_names
from rlr.models.capabilities import Capabilities
from rlr.models.monotone import broken_by_loss
from rlr.models.parameters import one_of


class _Forest(Wrapper):
    """The trees handle missing values themselves. Categories are numbered from the commonest."""

    engines = RandomForestClassifier, RandomForestRegressor
    # Its trees are grown until a leaf is one row.
    capabilities = Capabilities(
        categories=True, monotone=True, holds_rows=True, labels_from="predict_proba"
    )
    defaults: ClassVar = {"n_estimators": 200}
    of_columns = ("monotonic_cst",)
    loss_parameter, monotone_parameter = "criterion", "monotonic_cst"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        frame = pd.DataFrame(X)
        self._check_monotone(frame, y)
        self.orders_ = {
            name: frame[name].value_counts().index.tolist() for name in categorical_names(frame)
        }
        model = self.engine(**self._settings(frame.columns))
        self.model_ = model.fit(self._columns(frame), self._target(y), sample_weight=sample_weight)
        return self

    def _columns(self, X: Any) -> Any:
        frame = pd.DataFrame(X).copy()
        for name, order in self.orders_.items():
            frame[name] = frame[name].cat.set_categories(order).cat.codes
        return frame.to_numpy(dtype=np.float64)


class _Neighbours(Wrapper):
    engines = KNeighborsClassifier, KNeighborsRegressor
    capabilities = Capabilities(holds_rows=True, labels_from="predict_proba")
    defaults: ClassVar = {"n_neighbors": 20, "weights": "distance"}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        params = self.defaults | self.params
        if self.params.get("n_neighbors", 0) > len(y):
            message = '"n_neighbors" is above the number of training rows, so all were used.'
            warnings.warn(message, stacklevel=1)
        params["n_neighbors"] = min(params["n_neighbors"], len(y))
        self.model_, self.weighted_ = self.engine(**params).fit(X, y), None
        if sample_weight is not None:
            # A weighted mean over the neighbours is their mean of weight × target over their mean
            # weight, and the library gives both. A class's target is its indicator.
            targets = pd.get_dummies(np.asarray(y)) if is_classifier(self) else y
            products = np.column_stack([targets, np.ones(len(y))]) * np.c_[sample_weight]
            self.weighted_ = KNeighborsRegressor(**params).fit(X, products)
        return self

    def _weighted_means(self, X: Any) -> np.ndarray:
        assert self.weighted_ is not None
        means = self.weighted_.predict(X)
        return means[:, :-1] / means[:, -1:]


class RidgeRegression(RegressorMixin, BaseEstimator):
    """Least squares with an L2 penalty of 1/C, as logistic regression has it.

    Under the other losses it is a generalised linear model with a log link.
    """

    # Each loss's variance grows as this power of the mean.
    _powers: ClassVar = {"poisson": 1, "gamma": 2, "tweedie": 1.5}
    capabilities = Capabilities(losses=tuple(_powers), holds_rows=False, exports=True)
    parameter_rules: ClassVar = {"loss": one_of("squared_error", *_powers)}

    def __init__(self, C: float = 1.0, loss: str = "squared_error") -> None:
        self.C = C
        self.loss = loss

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.loss not in self._powers:
            self.model_ = Ridge(alpha=1 / self.C).fit(X, y, sample_weight=sample_weight)
            return self
        # Fitted at a mean of 1, so that the target's unit does not move the penalty.
        mean = np.average(y, weights=sample_weight)
        alpha = 1 / (self.C * (len(y) if sample_weight is None else np.sum(sample_weight)))
        settings = {"power": self._powers[self.loss], "alpha": alpha, "tol": 1e-8}
        self.model_ = TweedieRegressor(link="log", solver="newton-cholesky", **settings)
        self.model_.fit(X, np.asarray(y) / mean, sample_weight=sample_weight)
        self.model_.intercept_ += np.log(mean)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.model_.predict(X)


class _OnScaledTarget:
    """For a regressor whose defaults expect a target of unit variance."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.centre_, self.spread_ = float(np.mean(y)), float(np.std(y)) or 1.0
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return super().fit(X, (y - self.centre_) / self.spread_, **weights)  # type: ignore[misc]

    def predict(self, X: Any) -> np.ndarray:
        return self.centre_ + self.spread_ * super().predict(X)  # type: ignore[misc]


class ScaledSVR(_OnScaledTarget, SVR):
    capabilities = Capabilities(holds_rows=True)

    @property
    def coef_(self) -> np.ndarray:
        """A linear kernel's coefficients, in the target's units."""
        return self.spread_ * super().coef_


class ScaledMLP(_OnScaledTarget, MLPRegressor):
    capabilities = Capabilities(holds_rows=False, splits_rows_for="early_stopping", exports=True)

    if not fit_takes(MLPRegressor, "sample_weight"):
        # Before scikit-learn 1.7 it takes no weights, and callers read that from the signature.
        def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
            return super().fit(X, y)


class ScaledBoosting(TargetScale, HistGradientBoostingRegressor):
    capabilities = Capabilities(
        categories=True,
        losses=("poisson", "gamma"),
        monotone=True,
        losses_without_monotone=("absolute_error", "quantile"),
        holds_rows=False,
        splits_rows_for="early_stopping",
        exports=True,
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if fault := broken_by_loss(self):
            raise ValueError(fault)
        defaults, names = HistGradientBoostingRegressor().get_params(), ("loss", "scoring", "tol")
        given = {name: getattr(self, name) for name in names}
        self._learn_scale(y, {k: v for k, v in given.items() if v != defaults[k]})
        return super().fit(X, self._scaled(y), sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        return self._unscaled(super().predict(X))


class ForestClassifier(Classifying, _Forest):
    pass


class ForestRegressor(RegressorMixin, _Forest):
    loss_names: ClassVar = {"poisson": "poisson"}


class NeighboursClassifier(Classifying, _Neighbours):
    def predict_proba(self, X: Any) -> np.ndarray:
        return super().predict_proba(X) if self.weighted_ is None else self._weighted_means(X)

    def predict(self, X: Any) -> np.ndarray:
        if self.weighted_ is None:
            return super().predict(X)
        return self.classes_[self._weighted_means(X).argmax(axis=1)]


class NeighboursRegressor(RegressorMixin, _Neighbours):
    def predict(self, X: Any) -> np.ndarray:
        return super().predict(X) if self.weighted_ is None else self._weighted_means(X)[:, 0]

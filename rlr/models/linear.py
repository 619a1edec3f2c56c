"""The linear models that RLR grew from, assembled from scikit-learn's parts."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import sklearn
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures
from sklearn.utils import resample
from sklearn.utils.validation import check_is_fitted, validate_data

from rlr.models.capabilities import Capabilities
from rlr.models.gaussians import Array
from rlr.models.parameters import (
    CLASS_WEIGHT,
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    RANDOM_STATE,
    check_parameters,
    one_of,
)

_SKLEARN = tuple(int(part) for part in sklearn.__version__.split(".")[:2])


def logistic_regression(C: float, penalty: str = "l2", **params: Any) -> LogisticRegression:
    """Return the same model in every scikit-learn: 1.8 renames `penalty`, and 1.10 inverts C."""
    params |= {"l1_ratio": float(penalty == "l1")} if _SKLEARN >= (1, 8) else {"penalty": penalty}
    params |= {"alpha": 1 / C} if _SKLEARN >= (1, 10) else {"C": C}
    return LogisticRegression(**params)


def _fit_weighted(model: Any, X: Array, y: np.ndarray, weights: ArrayLike) -> Any:
    """Fit with the weights routed to the classifier inside a pipeline or one-vs-rest wrapper."""
    inner = model[-1] if isinstance(model, Pipeline) else getattr(model, "estimator", model)
    with sklearn.config_context(enable_metadata_routing=True):
        inner.set_fit_request(sample_weight=True)
        return model.fit(X, y, sample_weight=weights)


class _Assembled(ClassifierMixin, BaseEstimator, ABC):
    """A classifier whose few parameters configure scikit-learn's own estimators."""

    capabilities = Capabilities(holds_rows=False, exports=True)

    @abstractmethod
    def _assemble(self, X: Array, y: np.ndarray) -> Any:
        """Return the unfitted estimator for these training rows."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        check_parameters(self)
        rows, labels = validate_data(self, X, y)
        model = self._assemble(rows, labels)
        if sample_weight is None:
            self.model_ = model.fit(rows, labels)
        else:
            self.model_ = _fit_weighted(model, rows, labels, np.asarray(sample_weight))
        self.classes_ = self.model_.classes_
        return self

    def _rows(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False)

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows = self._rows(X)
        return self.model_.predict(rows)

    def predict_proba(self, X: ArrayLike) -> Array:
        rows = self._rows(X)
        return self.model_.predict_proba(rows)


class _Discriminant(_Assembled):
    def decision_function(self, X: ArrayLike) -> Array:
        rows = self._rows(X)
        return self.model_.decision_function(rows)


class SoftmaxRegression(_Discriminant):
    """Cross-entropy with an L2 penalty, by L-BFGS. With two classes it is logistic regression."""

    capabilities = Capabilities(holds_rows=False, labels_from="decision_function", exports=True)
    parameter_rules: ClassVar = {
        "C": POSITIVE,
        "class_weight": CLASS_WEIGHT,
        "max_iter": COUNT,
    }

    def __init__(self, C: float = 1.0, class_weight: Any = None, max_iter: int = 1000) -> None:
        self.C = C
        self.class_weight = class_weight
        self.max_iter = max_iter

    def _assemble(self, X: Array, y: np.ndarray) -> Any:
        return logistic_regression(self.C, class_weight=self.class_weight, max_iter=self.max_iter)


class CoordinateDescentLogistic(_Discriminant):
    """Penalised cross-entropy by coordinate descent; more than two classes are one-vs-rest."""

    parameter_rules: ClassVar = {
        "C": POSITIVE,
        "penalty": one_of("l1", "l2"),
        "max_iter": COUNT,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self, C: float = 1.0, penalty: str = "l1", max_iter: int = 1000, random_state: Any = None
    ) -> None:
        self.C = C
        self.penalty = penalty
        self.max_iter = max_iter
        self.random_state = random_state

    def _assemble(self, X: Array, y: np.ndarray) -> Any:
        model = logistic_regression(
            self.C, self.penalty, max_iter=self.max_iter, random_state=self.random_state
        )
        if _SKLEARN >= (1, 10):  # which deprecates liblinear
            model.set_params(solver="newton-cd")
        else:
            # With an L2 penalty, only liblinear's dual solver is coordinate descent.
            model.set_params(solver="liblinear", dual=self.penalty == "l2")
        return OneVsRestClassifier(model) if len(np.unique(y)) > 2 else model


class GradientDescentLogistic(_Assembled):
    """Cross-entropy by plain gradient descent: a network with no hidden layer and one batch."""

    parameter_rules: ClassVar = {
        "learning_rate": POSITIVE,
        "alpha": NON_NEGATIVE,
        "max_iter": COUNT,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        learning_rate: float = 0.5,
        alpha: float = 1.0,
        max_iter: int = 1000,
        random_state: Any = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.alpha = alpha
        self.max_iter = max_iter
        self.random_state = random_state

    if _SKLEARN < (1, 7):
        # MLPClassifier takes no sample_weight before 1.7, and callers look for it in the signature.
        def fit(self, X: ArrayLike, y: ArrayLike) -> Self:  # type: ignore[override]
            return super().fit(X, y)

    def _assemble(self, X: Array, y: np.ndarray) -> Any:
        return MLPClassifier(
            hidden_layer_sizes=(),
            solver="sgd",
            momentum=0,
            batch_size=len(y),
            shuffle=False,
            tol=1e-5,
            learning_rate_init=self.learning_rate,
            alpha=self.alpha,
            max_iter=self.max_iter,
            random_state=self.random_state,
        )


class PolynomialLogistic(_Discriminant):
    """Softmax regression on every product of the features up to `degree`."""

    parameter_rules: ClassVar = {"degree": COUNT, "C": POSITIVE}

    def __init__(self, degree: int = 2, C: float = 1.0) -> None:
        self.degree = degree
        self.C = C

    def _assemble(self, X: Array, y: np.ndarray) -> Any:
        return make_pipeline(
            PolynomialFeatures(self.degree, include_bias=False),
            logistic_regression(self.C, max_iter=1000),
        )


class GaussianLogistic(_Discriminant):
    """Softmax regression on Gaussians exp(−c r²/2) centred on training rows."""

    capabilities = Capabilities(holds_rows=True, exports=True)
    parameter_rules: ClassVar = {
        "c": POSITIVE,
        "C": POSITIVE,
        "n_centers": COUNT,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self, c: float = 1.0, C: float = 1.0, n_centers: int = 500, random_state: Any = None
    ) -> None:
        self.c = c
        self.C = C
        self.n_centers = n_centers
        self.random_state = random_state

    def _assemble(self, X: Array, y: np.ndarray) -> Any:
        centres = resample(
            X, replace=False, n_samples=min(self.n_centers, len(X)), random_state=self.random_state
        )
        return make_pipeline(
            FunctionTransformer(rbf_kernel, kw_args={"Y": centres, "gamma": self.c / 2}),
            logistic_regression(self.C, max_iter=1000),
        )

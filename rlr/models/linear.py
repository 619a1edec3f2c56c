"""The linear models that RLR grew from, assembled from scikit-learn's parts."""

from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures
from sklearn.utils import resample
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from rlr.models.gaussians import Array

# scikit-learn 1.10 brings newton-cd and deprecates liblinear.
_HAS_NEWTON_CD = "newton-cd" in LogisticRegression._parameter_constraints["solver"][0].options
# It also deprecates C for alpha = 1/C. The aliases keep C, so a config means the same in both.
_HAS_ALPHA = "alpha" in LogisticRegression._parameter_constraints
_CLASS_WEIGHT = [dict, StrOptions({"balanced"}), None]
_POSITIVE = [Interval(Real, 0, None, closed="neither")]
_COUNT = [Interval(Integral, 1, None, closed="left")]


def logistic_regression(C: float, **params: Any) -> LogisticRegression:
    return LogisticRegression(**{"alpha": 1 / C} if _HAS_ALPHA else {"C": C}, **params)


class _Assembled(ClassifierMixin, BaseEstimator, ABC):
    """A classifier whose few parameters configure scikit-learn's own estimators."""

    @abstractmethod
    def _assemble(self, X: Array, y: np.ndarray) -> Any:
        """Return the unfitted estimator for these training rows."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._validate_params()
        rows, labels = validate_data(self, X, y)
        self.model_ = self._assemble(rows, labels).fit(rows, labels)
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

    _parameter_constraints: ClassVar = {
        "C": _POSITIVE,
        "class_weight": _CLASS_WEIGHT,
        "max_iter": _COUNT,
    }

    def __init__(self, C: float = 1.0, class_weight: Any = None, max_iter: int = 1000) -> None:
        self.C = C
        self.class_weight = class_weight
        self.max_iter = max_iter

    def _assemble(self, X: Array, y: np.ndarray) -> Any:
        return logistic_regression(self.C, class_weight=self.class_weight, max_iter=self.max_iter)


class CoordinateDescentLogistic(_Discriminant):
    """Penalised cross-entropy by coordinate descent; more classes go one against the rest."""

    _parameter_constraints: ClassVar = {
        "C": _POSITIVE,
        "penalty": [StrOptions({"l1", "l2"})],
        "max_iter": _COUNT,
        "random_state": ["random_state"],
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
            self.C,
            l1_ratio=float(self.penalty == "l1"),
            max_iter=self.max_iter,
            random_state=self.random_state,
        )
        if _HAS_NEWTON_CD:
            model.set_params(solver="newton-cd")
        else:
            # With an L2 penalty, only liblinear's dual solver is coordinate descent.
            model.set_params(solver="liblinear", dual=self.penalty == "l2")
        return OneVsRestClassifier(model) if len(np.unique(y)) > 2 else model


class GradientDescentLogistic(_Assembled):
    """Cross-entropy by plain gradient descent: a network with no hidden layer and one batch."""

    _parameter_constraints: ClassVar = {
        "learning_rate": _POSITIVE,
        "alpha": [Interval(Real, 0, None, closed="left")],
        "max_iter": _COUNT,
        "random_state": ["random_state"],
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

    _parameter_constraints: ClassVar = {"degree": _COUNT, "C": _POSITIVE}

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

    _parameter_constraints: ClassVar = {
        "c": _POSITIVE,
        "C": _POSITIVE,
        "n_centers": _COUNT,
        "random_state": ["random_state"],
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

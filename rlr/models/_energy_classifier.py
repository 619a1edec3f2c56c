"""The estimator that minimises RLR's energy directly."""

from numbers import Integral, Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, compute_sample_weight
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from rlr.models._energy_basis import whiten
from rlr.models._energy_newton import constant_start, cross_entropy, leave_one_out, minimise
from rlr.models._gaussians import Array


class EnergyRLRClassifier(ClassifierMixin, BaseEstimator):
    """Regularized Logistic Regression by direct minimisation of its energy."""

    _parameter_constraints: ClassVar[dict] = {
        "c": [StrOptions({"auto"}), Interval(Real, 0, None, closed="neither")],
        "lam": [StrOptions({"auto"}), Interval(Real, 0, None, closed="neither")],
        "n_centers": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        c: float | str = "auto",
        lam: float | str = "auto",
        n_centers: int | str = "auto",
        *,
        class_weight: dict | str | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.c = c
        self.lam = lam
        self.n_centers = n_centers
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose c and λ by approximate leave-one-out, and keep the best fit."""
        self._validate_params()
        rows, y = validate_data(self, X, y, dtype=np.float64)
        self.classes_, labels = np.unique(y, return_inverse=True)
        a = _check_sample_weight(sample_weight, rows) * compute_sample_weight(self.class_weight, y)
        a /= a.sum()
        targets = np.eye(len(self.classes_))[labels].T[int(len(self.classes_) == 2) :]
        self._origin, spread = rows.mean(axis=0), rows.std(axis=0)
        self._spread = np.where(spread > 0, spread, 1) if self.c == "auto" else 1
        rows = (rows - self._origin) / self._spread
        m = 200 if isinstance(self.n_centers, str) else self.n_centers
        centres = rows[check_random_state(self.random_state).permutation(len(rows))[:m]]
        widths = 4.0 ** np.arange(-2, 3) / rows.shape[1] if isinstance(self.c, str) else [self.c]
        lams = 10.0 ** -np.arange(2, 7) if isinstance(self.lam, str) else [self.lam]
        best = np.inf
        for c in widths:
            basis, Z = whiten(rows, a, centres, c)
            starts = [constant_start(t, a, Z.shape[1]) for t in targets]
            for lam in lams:
                pairs = zip(targets, starts, strict=True)
                fits = [(t, minimise(Z, t, a, lam, v, 1e-5, 100)) for t, v in pairs]
                starts = [fit.v for _, fit in fits]
                held_out = [leave_one_out(Z, t, a, np.ones(len(a)), fit) for t, fit in fits]
                loss = (cross_entropy(targets, np.array(held_out)) @ a).sum()
                if loss < best:
                    best, self.c_, self.lam_, self._gaussians = loss, c, lam, basis.gaussians
                    self._w, self._b = basis.coefficients(np.transpose(starts))
        self.n_centers_ = len(self._w)
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Return u: one value a row for two classes, else one for each class."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        u = self._gaussians.combine((rows - self._origin) / self._spread, self._w) + self._b
        return u[:, 0] if u.shape[1] == 1 else u

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return each class's probability, in the order of ``classes_``."""
        u = self.decision_function(X)
        return expit(np.column_stack([-u, u])) if u.ndim == 1 else softmax(log_expit(u), axis=1)

    def predict(self, X: ArrayLike) -> NDArray:
        """Return the most probable class."""
        u = self.decision_function(X)
        return self.classes_[(u > 0).astype(int) if u.ndim == 1 else u.argmax(axis=1)]

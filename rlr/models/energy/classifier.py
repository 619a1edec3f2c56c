"""The estimator that minimises RLR's energy directly."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, compute_class_weight
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from rlr.models.decisions import class_positions, squeeze
from rlr.models.energy.fit import Blend, fit_energy
from rlr.models.energy.newton import Stopping
from rlr.models.energy.sample import Table
from rlr.models.gaussians import Array


class EnergyRLRClassifier(ClassifierMixin, BaseEstimator):
    """Regularized Logistic Regression that tunes itself and gives calibrated probabilities.

    It minimises the convex energy ``Σ cross_entropy(y, σ(u)) + λ/2 ∫|∇u|²`` over
    ``u = b + Σⱼ wⱼ exp(−c |x − xⱼ|²/2)``, where the centres ``xⱼ`` are training rows. Whatever
    is left as ``"auto"`` is chosen by approximate leave-one-out log loss. Tables of more than
    5,000 rows are tuned on a sample and then fitted whole, a block of rows at a time.

    Parameters
    ----------
    c : float or "auto", default="auto"
        How narrow the Gaussians are. A number applies to ``X`` as given, with no scaling, and
        gives one minimiser of the energy. ``"auto"`` also chooses a scale for each feature, and
        on up to 5,000 rows averages the best few models.
    lam : float or "auto", default="auto"
        The strength of the penalty, relative to the total weight of the rows and to the total
        variance of the whitened basis. Useful values run from 1e-8 to 1e-1.
    n_centers : int or "auto", default="auto"
        The most centres to use; those that add nothing are dropped. ``"auto"`` starts from 200
        and goes up to 1,000. The limit is 5,000 for two classes, and 5,000/√K for K > 2.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, which multiplies ``sample_weight``.
    tol : float, default=1e-5
        Stop once a Newton step promises to lower the energy by less than this share of it.
    max_iter : int, default=100
        The most Newton steps in a final fit. Stopping short raises a ``ConvergenceWarning``.
    random_state : int, RandomState or None, default=0
        Seeds the choice of centres and, on long tables, of sampled rows.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    c_ : float
        ``c`` of the leading model, the one in the average with the least leave-one-out loss. It
        applies to ``X * feature_scales_``.
    lam_ : float
        ``lam`` of the leading model.
    n_centers_ : int
        The number of centres that the leading model kept.
    feature_scales_ : ndarray of shape (n_features,)
        What the leading model multiplies each feature by: 0 for a constant feature, and 1 for
        every other if ``c`` is a number.
    search_results_ : dict of ndarray
        One entry for each model compared, ready for ``pandas.DataFrame``: ``c``, ``lam``,
        ``n_centers``, ``loo_loss`` and its ``share`` in the average.
    n_iter_ : int
        The most Newton steps that any model in the average took in its final fit.
    n_features_in_ : int
        The number of features seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had names that are all strings.

    See Also
    --------
    RLRClassifier : The paper's solver, which fits the residual of the energy's PDE.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from rlr import EnergyRLRClassifier
    >>> X, y = make_moons(300, noise=0.2, random_state=0)
    >>> model = EnergyRLRClassifier().fit(X[:200], y[:200])
    >>> model.score(X[200:], y[200:]) > 0.9
    True
    >>> model.predict([[0.0, 1.0], [1.0, -0.5]])
    array([0, 1])
    """

    _parameter_constraints: ClassVar[dict] = {
        "c": [StrOptions({"auto"}), Interval(Real, 0, None, closed="neither")],
        "lam": [StrOptions({"auto"}), Interval(Real, 0, None, closed="neither")],
        "n_centers": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        c: float | str = "auto",
        lam: float | str = "auto",
        n_centers: int | str = "auto",
        *,
        class_weight: dict | str | None = None,
        tol: float = 1e-5,
        max_iter: int = 100,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.c = c
        self.lam = lam
        self.n_centers = n_centers
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose whatever is ``"auto"``, and minimise the energy.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Dense, finite training rows.
        y : array-like of shape (n_samples,)
            Their classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A weight of k counts as k copies of the row.

        Returns
        -------
        self : EnergyRLRClassifier
            The fitted estimator.
        """
        self._validate_params()
        table = self._validated_table(X, y, sample_weight)
        # NumPy and SciPy each bring a BLAS, whose threads fight when small calls alternate.
        with threadpool_limits(1, user_api="blas"):
            blend = fit_energy(
                table,
                c=_unless_auto(self.c),
                lam=_unless_auto(self.lam),
                n_centres=_unless_auto(self.n_centers),
                stopping=Stopping(self.tol, self.max_iter),
                rng=check_random_state(self.random_state),
            )
        self._keep(blend)
        if not all(member.converged for member, _ in blend.members()):
            warnings.warn(
                f"Newton's method did not reach tol={self.tol} in {self.n_iter_} steps. "
                "Raise max_iter, tol or lam.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Return u, from which the probabilities and the predicted class follow.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        u : ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, the log odds of ``classes_[1]``. With more, values whose softmax
            is ``predict_proba``.
        """
        check_is_fitted(self, "_terms")
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        u = self._terms[0](rows)
        for term in self._terms[1:]:
            u += term(rows)
        return squeeze(u)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return each class's probability.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        u = self.decision_function(X)
        return expit(np.column_stack([-u, u])) if u.ndim == 1 else softmax(u, axis=1)

    def predict(self, X: ArrayLike) -> NDArray:
        """Return the most probable class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        u = self.decision_function(X)
        return self.classes_[class_positions(u)]

    def _validated_table(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> Table:
        rows, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        weights = _check_sample_weight(sample_weight, rows, ensure_non_negative=True)
        self.classes_, labels = np.unique(y, return_inverse=True)
        totals = np.bincount(labels, weights)
        # "balanced" divides by each class's total, which may be zero.
        with np.errstate(divide="ignore"):
            class_weights = compute_class_weight(
                self.class_weight, classes=self.classes_, y=y, sample_weight=weights
            )
        class_weights = np.where(totals > 0, class_weights, 0)
        if not np.all(np.isfinite(class_weights) & (class_weights >= 0)):
            raise ValueError(f"class_weight must be finite and not negative: {self.class_weight}")
        if np.count_nonzero(class_weights) < 2:
            raise ValueError(
                "Fitting needs two classes or more of nonzero weight, "
                "but y has no more than one class with any."
            )
        return Table(rows, labels, weights, class_weights)

    def _keep(self, blend: Blend) -> None:
        members = [member for member, _ in blend.members()]
        leader = members[0].basis.gaussians
        self._terms = blend.terms()
        self.c_ = float(leader.c)
        self.lam_ = float(members[0].lam)
        self.n_centers_ = len(leader.centres)
        self.feature_scales_ = leader.scales.copy()
        self.n_iter_ = max(member.n_iter for member in members)
        self.search_results_ = {
            "c": np.array([each.basis.gaussians.c for each in blend.candidates]),
            "lam": np.array([each.lam for each in blend.candidates]),
            "n_centers": np.array([len(each.basis.root) for each in blend.candidates]),
            "loo_loss": np.array([each.loss for each in blend.candidates]),
            "share": blend.shares,
        }


def _unless_auto(value: float | str) -> Any:
    return None if isinstance(value, str) else value

"""The estimator that minimises RLR's energy for classification."""

import warnings
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data
from threadpoolctl import threadpool_limits

from rlr.models.capabilities import Capabilities
from rlr.models.decisions import class_positions, modelled_classes, squeeze
from rlr.models.energy.estimator import (
    IMPORTANCE_ROWS,
    REST,
    EnergyEstimator,
    as_shares,
    checked_weights,
    training_data,
    unless_auto,
)
from rlr.models.energy.kernel.basis import Expansion
from rlr.models.energy.kernel.fit import fit_kernel_alone
from rlr.models.energy.solver.losses import Logistic
from rlr.models.energy.solver.rows import TrainingData
from rlr.models.gaussians import Array
from rlr.models.monotone import MONOTONE
from rlr.models.parameters import (
    BOOLEAN,
    CLASS_WEIGHT,
    COUNT,
    NONE,
    POSITIVE,
    RANDOM_STATE,
    check_parameters,
    one_of,
)


class EnergyRLRClassifier(ClassifierMixin, EnergyEstimator):
    """Regularized Logistic Regression that tunes itself, and explains its probabilities.

    It minimises the convex energy ``Σ cross_entropy(y, σ(u)) + Σₜ λₜ/2 ∫|∇fₜ|²``, where u is a
    sum of terms fₜ: a curve for each feature, a few pairs, and Gaussians over all features. Each
    λₜ is found from the data, and the result is averaged with a kernel centred on every row. It
    takes categories and missing values as they are.

    With ``terms=False``, or a number for ``c`` or ``lam``, it fits the kernel alone:
    ``u = b + Σⱼ wⱼ exp(−c |x − xⱼ|²/2)``, where the centres ``xⱼ`` are training rows. That takes
    finite numbers only, and chooses whatever is ``"auto"`` by approximate leave-one-out.

    Parameters
    ----------
    c : float or "auto", default="auto"
        How narrow the kernel alone is. A number applies to ``X`` as given, with no scaling, and
        gives one minimiser of the energy. ``"auto"`` also chooses a scale for each feature.
    lam : float or "auto", default="auto"
        The penalty of the kernel alone, relative to the total weight of the rows and to the total
        variance of the whitened basis. Useful values run from 1e-8 to 1e-1.
    n_centers : int or "auto", default="auto"
        With terms, ``"auto"`` adds the full kernel, with a centre on every row. A number is the
        most centres in any kernel, and gives a smaller and faster model. The limit is 5,000, or
        5,000/√K for the kernel alone on K > 2 classes.
    terms : bool, default=True
        Whether to fit curves and pairs too. It has no effect if ``c`` or ``lam`` is a number.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, which multiplies ``sample_weight``.
    tol : float, default=1e-5
        The kernel alone stops once a step promises to lower the energy by less than this share.
    max_iter : int, default=100
        The most Newton steps in a final fit. If the kernel alone stops short, it raises a
        ``ConvergenceWarning``. The terms need ten at most in each stage.
    monotone : dict or None, default=None
        By column name or position, 1 if the prediction may only rise with it, or -1 if it may only
        fall. Such a column has its curve, and takes part in no pair or kernel.
    weights_are_counts : bool, default=False
        Whether a ``sample_weight`` of k stands for k equal rows. Otherwise weights say only how
        much each row matters, and their unit has no effect.
    random_state : int, RandomState or None, default=0
        Seeds the choice of centres and, on long tables, of sampled rows.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    term_importances_ : dict of str to float
        Each term's share of the mean absolute effect: the features in order, then pairs such
        as ``"age × dose"``, then ``"all features"``.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share: its own term, half of its pairs, and its part of the kernels.
    c_ : float
        ``c`` of the kernel in the leading model, the one in the average with the least
        leave-one-out loss. It applies to ``X * feature_scales_``.
    lam_ : float
        ``lam`` of that kernel.
    n_centers_ : int
        The number of centres that it kept.
    feature_scales_ : ndarray of shape (n_features,)
        What it multiplies each feature by: 0 for a constant feature, and 1 for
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
    EnergyRLRRegressor : The same terms for regression.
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
    >>> list(model.curve("x1").columns)
    ['value', 'effect', 'low', 'high']
    """

    capabilities = Capabilities(
        categories=True, monotone=True, holds_rows=True, labels_from="decision_function"
    )
    parameter_rules: ClassVar[dict] = {
        "c": one_of("auto") | POSITIVE,
        "lam": one_of("auto") | POSITIVE,
        "n_centers": one_of("auto") | COUNT,
        "terms": BOOLEAN,
        "class_weight": CLASS_WEIGHT,
        "tol": POSITIVE,
        "max_iter": COUNT,
        "monotone": MONOTONE | NONE,
        "weights_are_counts": BOOLEAN,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        c: float | str = "auto",
        lam: float | str = "auto",
        n_centers: int | str = "auto",
        *,
        terms: bool = True,
        class_weight: dict | str | None = None,
        tol: float = 1e-5,
        max_iter: int = 100,
        random_state: int | np.random.RandomState | None = 0,
        monotone: dict[str | int, int] | None = None,
        weights_are_counts: bool = False,
    ) -> None:
        self.c = c
        self.lam = lam
        self.n_centers = n_centers
        self.terms = terms
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.monotone = monotone
        self.weights_are_counts = weights_are_counts

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose whatever is ``"auto"``, and minimise the energy.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training rows of numbers, booleans, categories or text, which may be missing.
        y : array-like of shape (n_samples,)
            Their classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. See ``weights_are_counts``.

        Returns
        -------
        self : EnergyRLRClassifier
            The fitted estimator.
        """
        check_parameters(self)
        if self._uses_terms():
            y = column_or_1d(y, warn=True)
            values = self._learn_columns(X, y)
            assert_all_finite(y, input_name="y")
            self._fit_terms(self._table(values, y, sample_weight), Logistic())
        else:
            values, y = validate_data(self, X, y, dtype=np.float64)
            self._fit_kernel_alone(self._table(values, y, sample_weight))
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Return u, from which the probabilities and the predicted class follow.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        u : ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, the log odds of ``classes_[1]``. With more, values whose softmax
            is ``predict_proba``.
        """
        return squeeze(self._u(self._values(X)))

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return each class's probability.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        return _probabilities(self.decision_function(X))

    def predict(self, X: ArrayLike) -> NDArray:
        """Return the most probable class.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        u = self.decision_function(X)
        return self.classes_[class_positions(u)]

    def _uses_terms(self) -> bool:
        return bool(self.terms) and isinstance(self.c, str) and isinstance(self.lam, str)

    def _table(self, rows: Array, y: ArrayLike, sample_weight: ArrayLike | None) -> TrainingData:
        check_classification_targets(y)
        weights = checked_weights(sample_weight, len(rows))
        self.classes_, labels = np.unique(y, return_inverse=True)
        totals = np.bincount(labels, weights)
        if self.class_weight == "balanced":
            # scikit-learn's "balanced" uses sample weights only from 1.7. A total may be zero.
            with np.errstate(divide="ignore"):
                class_weights = totals.sum() / (len(totals) * totals)
        else:
            class_weights = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        class_weights = np.where(totals > 0, class_weights, 0)
        if not np.all(np.isfinite(class_weights) & (class_weights >= 0)):
            raise ValueError(f"class_weight must be finite and not negative: {self.class_weight}")
        if np.count_nonzero(class_weights) < 2:
            raise ValueError(
                "Fitting needs two classes or more of nonzero weight, "
                "but y has no more than one class with any."
            )
        indicators = labels[:, None] == modelled_classes(len(self.classes_))
        return training_data(
            rows, indicators, labels, weights, class_weights, self.weights_are_counts
        )

    def _fit_kernel_alone(self, data: TrainingData) -> None:
        c, lam, options = unless_auto(self.c), unless_auto(self.lam), self._options()
        with threadpool_limits(1, user_api="blas"):
            self._expansions, fits, shares = fit_kernel_alone(
                data, Logistic(), c, lam, self.tol, options
            )
            kernels = [(fit.gaussians.c, fit.lam, fit.basis.width) for fit in fits]
            losses = np.array([fit.loss for fit in fits])
            self._model, leader = None, fits[self._keep_search_results(kernels, losses, shares)]
            self._keep_kernel_importances(leader.expansion(), data)
        self.feature_scales_ = leader.gaussians.scales.copy()
        solutions = [fits[i].solution for i in np.flatnonzero(shares)]
        self.n_iter_ = max(solution.n_iter for solution in solutions)
        if not all(solution.converged for solution in solutions):
            warnings.warn(
                f"Newton's method did not reach tol={self.tol} in {self.n_iter_} steps. "
                "Raise max_iter, tol or lam.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _keep_kernel_importances(self, leader: Expansion, data: TrainingData) -> None:
        """Set each feature's importance to u's root mean square slope along it times its spread."""
        sampled = slice(None, None, 1 + 4 * len(data.y) // IMPORTANCE_ROWS)
        weights = data.sample_weights[sampled] * data.class_weights[data.classes[sampled]]
        rows, weights = data.values[sampled], as_shares(weights / weights.max())
        slopes = np.sqrt(leader.mean_squared_gradient(rows, weights))
        self._intercept = weights @ self._u(rows)
        self.term_importances_ = {REST: 1.0}
        self.feature_importances_ = as_shares(slopes * leader.gaussians.coordinates(rows).std(0))


def _probabilities(u: Array) -> Array:
    return expit(np.column_stack([-u, u])) if u.ndim == 1 else softmax(u, axis=1)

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

from rlr.models.capabilities import Capabilities
from rlr.models.decisions import class_positions, modelled_classes, squeeze
from rlr.models.energy import constants as const
from rlr.models.energy.estimator import EnergyEstimator, checked_weights, unless_auto
from rlr.models.energy.fit import fit_average
from rlr.models.energy.functions import Index
from rlr.models.energy.given_kernel import fit_given_kernel
from rlr.models.energy.solver.losses import Logistic
from rlr.models.energy.solver.threads import own_threads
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

    It averages a few models in the shares of least held-out loss. Most minimise the convex energy
    ``Σ cross_entropy(y, σ(u)) + Σₜ λₜ/2 ∫|∇fₜ|²``, where u is a sum of terms fₜ: a curve for each
    feature, a few pairs, and Gaussians over all features. Each λₜ is found from the data. One more
    model is a Gaussian process. It takes categories and missing values as they are.

    With a number for ``c`` or ``lam``, it minimises the paper's energy for one kernel,
    ``u = b + Σⱼ wⱼ exp(−c |x − xⱼ|²/2)``. That takes finite numbers only.

    Parameters
    ----------
    c : float or "auto", default="auto"
        How narrow that kernel is, on ``X`` as given. If only ``lam`` is a number, the d features
        are standardised and c is 1/d.
    lam : float or "auto", default="auto"
        Its penalty, relative to the total weight of the rows and to the total variance of the
        whitened basis. Useful values run from 1e-8 to 1e-1. If only ``c`` is a number, the
        marginal likelihood sets it.
    n_centers : int or "auto", default="auto"
        ``"auto"`` adds a Gaussian process, which keeps the training rows. A number, up to 5,000,
        gives the compact form, which keeps none. It is the most centres in a kernel.
    terms : bool, default=True
        Whether to fit curves and pairs, or kernels alone.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, which multiplies ``sample_weight``.
    tol : float, default=1e-5
        For a number as ``c`` or ``lam``: the fit stops once a step promises to lower the energy by
        less than this share.
    max_iter : int, default=100
        The most Newton steps in such a fit, which raises a ``ConvergenceWarning`` if it stops
        short. Other fits need ten at most in each stage.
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
    n_iter_ : int
        The most Newton steps that any model in the average took.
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
        categories=True,
        monotone=True,
        holds_rows=True,
        compact_with="n_centers",
        exports=True,
        labels_from="decision_function",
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

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        time: ArrayLike | None = None,
    ) -> Self:
        """Choose whatever is ``"auto"``, and minimise the energy.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training rows of numbers, booleans, categories or text, which may be missing.
        y : array-like of shape (n_samples,)
            Their classes.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. See ``weights_are_counts``.
        groups : array-like of shape (n_samples,), default=None
            Each row's subject, site or the like, if the model is meant for new ones. Whatever is
            chosen by held-out loss is then chosen on whole groups.
        time : array-like of shape (n_samples,), default=None
            Each row's date or number, if the model is meant for later rows. Those choices are then
            made forward in time. Neither ``groups`` nor ``time`` becomes a feature.

        Returns
        -------
        self : EnergyRLRClassifier
            The fitted estimator.
        """
        check_parameters(self)
        y = np.asarray(column_or_1d(y, warn=True))
        values = self._learn_columns(X, y)
        assert_all_finite(y, input_name="y")
        weights = checked_weights(sample_weight, len(y))
        labels, class_weights = self._learn_classes(y, weights)
        indicators = labels[:, None] == modelled_classes(len(self.classes_))
        data, kept = self._table(
            values, indicators, labels, (weights, class_weights, 1.0), (groups, time)
        )
        with own_threads() as threads:
            options, converged = self._options(threads), True
            if self._has_given_kernel():
                c, lam = unless_auto(self.c), unless_auto(self.lam)
                fitted, converged = fit_given_kernel(data, c, lam, self.tol, options)
            else:
                fitted = fit_average(data, Logistic(), options)
            self._keep(fitted, data, kept)
        if not converged:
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
        X : DataFrame or array-like of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        u : ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, the log odds of ``classes_[1]``. With more, values whose softmax
            is ``predict_proba``.
        """
        values = self._values(X)
        return squeeze(self._model(values))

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

    def held_out_predictions(self) -> Array:
        """Return ``decision_function`` at each training row, had that row been left out.

        They come from the one fit. Each row is left out alone or, if ``fit`` was given ``groups``
        or ``time``, with its fold. A row that has none gets NaN: one of no weight, one of the
        earliest times, or one outside a long table's sample. They are not saved with the model.

        Returns
        -------
        u : ndarray of shape (n_samples,) or (n_samples, n_classes)
            In the order of the rows given to ``fit``.
        """
        return squeeze(self._held_out_u())

    def _has_given_kernel(self) -> bool:
        return not (isinstance(self.c, str) and isinstance(self.lam, str))

    def _has_terms(self) -> bool:
        return bool(self.terms) and not self._has_given_kernel()

    def _learn_classes(self, y: NDArray, weights: Array) -> tuple[Index, Array]:
        """Return each row's class, and each class's weight."""
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) > const.MOST_CLASSES:
            raise ValueError(
                f"y has {len(self.classes_):,} classes, over the limit of {const.MOST_CLASSES:,}. "
                "Merge the rare ones or, if y is a quantity, use EnergyRLRRegressor."
            )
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
        return labels, class_weights


def _probabilities(u: Array) -> Array:
    return expit(np.column_stack([-u, u])) if u.ndim == 1 else softmax(u, axis=1)

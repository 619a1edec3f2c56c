"""The estimator that minimises RLR's energy for regression."""

import warnings
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array, column_or_1d

from rlr.models.energy.estimator import EnergyEstimator, checked_weights, training_data
from rlr.models.energy.solver.losses import Squared
from rlr.models.energy.solver.rows import TrainingData
from rlr.models.gaussians import Array
from rlr.models.parameters import COUNT, RANDOM_STATE, check_parameters, one_of

# A warning is given if one of this many rows or more holds this share of y's variance.
FEWEST_ROWS, DOMINANT = 50, 0.9


class EnergyRLRRegressor(RegressorMixin, EnergyEstimator):
    """Regression by RLR's gradient penalty, term by term, which tunes and explains itself.

    It fits a curve for each feature, a few pairs, and a kernel on every row, and finds
    each term's λ from the data. It takes categories and missing values as they are. It estimates
    the mean of y from every row, so a wrong target pulls it. A skewed target is also fitted on a
    logarithmic scale.

    Parameters
    ----------
    n_centers : int or "auto", default="auto"
        ``"auto"`` adds the full kernel, with a centre on every row. A number, up to 5,000, is the
        most centres in any kernel, and gives a smaller and faster model.
    max_iter : int, default=100
        The most updates of λ in each stage of the fit. No stage takes more than ten.
    random_state : int, RandomState or None, default=0
        Seeds the choice of centres and, on long tables, of sampled rows.

    Attributes
    ----------
    term_importances_ : dict of str to float
        Each term's share of the mean absolute effect: the features in order, then pairs such
        as ``"age × dose"``, then ``"all features"``.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share: its own term, half of its pairs, and its part of the kernels.
    c_, lam_, n_centers_, feature_scales_, search_results_, n_iter_
        As in :class:`EnergyRLRClassifier`. ``loo_loss`` is the mean squared error as a share of
        y's variance.
    n_features_in_ : int
        The number of features seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had names that are all strings.

    See Also
    --------
    EnergyRLRClassifier : The same terms for classification.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from rlr import EnergyRLRRegressor
    >>> X, y = make_friedman1(400, noise=1.0, random_state=0)
    >>> model = EnergyRLRRegressor().fit(X[:300], y[:300])
    >>> model.score(X[300:], y[300:]) > 0.9
    True
    >>> "x0 × x1" in model.term_importances_
    True
    """

    parameter_rules: ClassVar[dict] = {
        "n_centers": one_of("auto") | COUNT,
        "max_iter": COUNT,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        *,
        n_centers: int | str = "auto",
        max_iter: int = 100,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_centers = n_centers
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the terms and their penalties, and minimise the energy.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training rows of numbers, booleans, categories or text, which may be missing.
        y : array-like of shape (n_samples,)
            Their finite targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A weight of k counts as k copies of the row.

        Returns
        -------
        self : EnergyRLRRegressor
            The fitted estimator.
        """
        check_parameters(self)
        targets = column_or_1d(y, warn=True)
        values = self._learn_columns(X, targets)
        targets = check_array(targets, dtype=np.float64, ensure_2d=False, input_name="y")
        weights, classes = checked_weights(sample_weight, len(targets)), np.zeros(len(targets), int)
        data = training_data(values, targets[:, None], classes, weights, np.ones(1))
        self._fit_terms(data, Squared())
        # The loss is half the squared error.
        self.search_results_["loo_loss"] *= 2
        _warn_of_dominant_target(data)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the expected target.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The rows to predict.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            The predictions.
        """
        return self._u(self._values(X))[:, 0]


def _warn_of_dominant_target(data: TrainingData) -> None:
    y = data.y[:, 0]
    deviations = y - np.median(y)
    squares = (deviations / (np.abs(deviations).max() or 1.0)) ** 2
    if len(y) >= FEWEST_ROWS and squares.max() > DOMINANT * squares.sum():
        warnings.warn(
            f"One target, {y[squares.argmax()]:g}, holds over {DOMINANT:.0%} of y's variance, "
            "and so decides the fit. If it is a mistake, mend it or leave its row out.",
            stacklevel=3,
        )

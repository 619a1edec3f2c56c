"""The estimator that minimises RLR's energy for regression."""

import warnings
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from rlr.models.capabilities import Capabilities
from rlr.models.energy.estimator import EnergyEstimator, checked_weights, training_data
from rlr.models.energy.solver.losses import Squared, Tweedie
from rlr.models.energy.solver.rows import TrainingData
from rlr.models.gaussians import Array
from rlr.models.monotone import MONOTONE
from rlr.models.parameters import BOOLEAN, COUNT, NONE, RANDOM_STATE, check_parameters, one_of

_LEVEL_ROWS = 10_000
# No prediction lies further beyond the targets than this share of their range.
OVERSHOOT = 0.5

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
    loss : {"squared_error", "poisson", "gamma", "tweedie"}, default="squared_error"
        The last three model the logarithm of the mean: of counts, of costs above 0, and of costs
        that may be 0, with a variance power of 1.5.
    n_centers : int or "auto", default="auto"
        ``"auto"`` adds the full kernel, with a centre on every row. A number, up to 5,000, is the
        most centres in any kernel, and gives a smaller and faster model.
    max_iter : int, default=100
        The most updates of λ in each stage of the fit. No stage takes more than ten.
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

    # Each loss's variance grows as this power of the mean.
    _losses: ClassVar = {"poisson": 1.0, "gamma": 2.0, "tweedie": 1.5}
    # The defaults are for saved models that predate them.
    loss = "squared_error"
    _log_mean = 0.0
    _limits = (-np.inf, np.inf)
    _has_exposure = False
    capabilities = Capabilities(
        categories=True, losses=tuple(_losses), monotone=True, holds_rows=True
    )
    parameter_rules: ClassVar[dict] = {
        "loss": one_of("squared_error", *_losses),
        "n_centers": one_of("auto") | COUNT,
        "max_iter": COUNT,
        "monotone": MONOTONE | NONE,
        "weights_are_counts": BOOLEAN,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        n_centers: int | str = "auto",
        max_iter: int = 100,
        random_state: int | np.random.RandomState | None = 0,
        monotone: dict[str | int, int] | None = None,
        weights_are_counts: bool = False,
    ) -> None:
        self.loss = loss
        self.n_centers = n_centers
        self.max_iter = max_iter
        self.random_state = random_state
        self.monotone = monotone
        self.weights_are_counts = weights_are_counts

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> Self:
        """Choose the terms and their penalties, and minimise the energy.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training rows of numbers, booleans, categories or text, which may be missing.
        y : array-like of shape (n_samples,)
            Their finite targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. See ``weights_are_counts``.
        exposure : array-like of shape (n_samples,), default=None
            How long, or how much, each row was at risk. The model is then of the rate, y over this.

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
        at_risk = None if exposure is None else _checked_exposure(exposure, targets)
        rates = (targets if at_risk is None else targets / at_risk)[:, None]
        are_counts = self.weights_are_counts
        data = training_data(values, rates, classes, weights, np.ones(1), are_counts, at_risk)
        self._log_mean, self._has_exposure = 0.0, exposure is not None
        low, high = float(data.y.min()), float(data.y.max())
        self._limits = low - OVERSHOOT * (high - low), high + OVERSHOOT * (high - low)
        if self.loss in self._losses:
            with np.errstate(divide="ignore", invalid="ignore"):
                self._limits = tuple(np.log([low / (1 + OVERSHOOT), self._limits[1]]).tolist())
        if self.loss in self._losses:
            self._fit_log_link(data)
        else:
            self._fit_terms(data, Squared())
        # The loss is half the squared error, or half the deviance.
        self.search_results_["loo_loss"] *= 2
        _warn_of_dominant_target(data)
        return self

    def _fit_log_link(self, data: TrainingData) -> None:
        y, needs_positive = data.y[:, 0], self.loss == "gamma"
        if y.min() < 0 or not (y.all() if needs_positive else y.any()):
            allowed = "above 0" if needs_positive else "of 0 or more, and some above 0"
            raise ValueError(
                f'loss="{self.loss}" needs targets {allowed}. The least is {y.min():g}.'
            )
        mean = np.average(y, weights=data.sample_weights)
        self._log_mean = float(np.log(mean))
        # The constant's dispersion starts the fit, as a variance of 1 does under the squared loss.
        relative, weights = data.y / mean, data.sample_weights / data.sample_weights.mean()
        loss = Tweedie(self._losses[self.loss]).updated(relative, 0 * relative, weights, 0)
        self._fit_terms(replace(data, y=relative), loss)
        # A mean of logarithms lies below the logarithm of the mean, so the level is set anew.
        # The rows are sorted first, so that the table's order does not choose the sample.
        rows = np.lexsort([*data.values.T, y])[:: max(1, len(y) // _LEVEL_ROWS)]
        shift = np.log(
            mean / np.average(np.exp(self._u(data.values[rows]))[:, 0], weights=weights[rows])
        )
        self._log_mean, self._intercept = self._log_mean + float(shift), self._intercept + shift

    def _u(self, values: Array) -> Array:
        return np.clip(super()._u(values) + self._log_mean, *self._limits)

    def predict(self, X: ArrayLike, exposure: ArrayLike | None = None) -> Array:
        """Return the expected target.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The rows to predict.
        exposure : array-like of shape (n_samples,), default=None
            Each row's exposure. Without it, a model that was fitted with one gives the rate.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            The predictions.
        """
        u = self._u(self._values(X))[:, 0]
        rates = np.exp(u) if self.loss in self._losses else u
        return rates if exposure is None else rates * _checked_exposure(exposure, rates)

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> float:
        """Return R² of ``predict(X, exposure)``. A model fitted with an exposure needs one."""
        if self._has_exposure and exposure is None:
            raise ValueError(
                "This model was fitted with an exposure, so it predicts rates. "
                "Call score(X, y, exposure=...), with exposures of 1 if y holds rates."
            )
        return float(r2_score(y, self.predict(X, exposure), sample_weight=sample_weight))


def _checked_exposure(exposure: ArrayLike, like: Array) -> Array:
    values = column_or_1d(
        check_array(exposure, dtype=np.float64, ensure_2d=False, input_name="exposure")
    )
    check_consistent_length(like, values)
    if values.min() <= 0:
        raise ValueError(f"Every exposure must be above 0. The least is {values.min():g}.")
    return values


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

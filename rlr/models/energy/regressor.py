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
from rlr.models.energy import constants as const
from rlr.models.energy.estimator import EnergyEstimator, checked_weights
from rlr.models.energy.fit import Fitted, fit_average
from rlr.models.energy.options import FitOptions
from rlr.models.energy.scale import extremes
from rlr.models.energy.solver.losses import Squared, Tweedie
from rlr.models.energy.solver.rows import TrainingData
from rlr.models.energy.solver.threads import own_threads
from rlr.models.gaussians import Array
from rlr.models.monotone import MONOTONE
from rlr.models.parameters import BOOLEAN, COUNT, NONE, RANDOM_STATE, check_parameters, one_of

# Each loss's variance grows as this power of the mean.
_POWERS = {"poisson": 1.0, "gamma": 2.0, "tweedie": 1.5}


class EnergyRLRRegressor(RegressorMixin, EnergyEstimator):
    """Regression by RLR's gradient penalty, term by term, which tunes and explains itself.

    It averages a few models in the shares of least held-out loss: curves for the features with
    pairs and small kernels, and a Gaussian process. It takes categories and missing values as they
    are. It estimates the mean of y from every row, so a wrong target pulls it. A skewed target is
    also fitted on a logarithmic scale.

    Parameters
    ----------
    loss : {"squared_error", "poisson", "gamma", "tweedie"}, default="squared_error"
        The last three model the logarithm of the mean: of counts, of costs above 0, and of costs
        that may be 0, with a variance power of 1.5.
    n_centers : int or "auto", default="auto"
        ``"auto"`` adds a Gaussian process, which keeps the training rows. A number, up to 5,000,
        gives the compact form, which keeps none. It is the most centres in a kernel.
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
    n_iter_ : int
        The most Newton steps that any model in the average took.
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

    capabilities = Capabilities(
        categories=True,
        losses=tuple(_POWERS),
        monotone=True,
        holds_rows=True,
        compact_with="n_centers",
        exports=True,
    )
    parameter_rules: ClassVar[dict] = {
        "loss": one_of("squared_error", *_POWERS),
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
        *,
        groups: ArrayLike | None = None,
        time: ArrayLike | None = None,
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
        groups : array-like of shape (n_samples,), default=None
            Each row's subject, site or the like, if the model is meant for new ones. Whatever is
            chosen by held-out loss is then chosen on whole groups.
        time : array-like of shape (n_samples,), default=None
            Each row's date or number, if the model is meant for later rows. Those choices are then
            made forward in time. Neither ``groups`` nor ``time`` becomes a feature.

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
        at_risk = 1.0 if exposure is None else _checked_exposure(exposure, targets)
        rates = (targets / at_risk)[:, None]
        data, kept = self._table(
            values, rates, classes, (weights, np.ones(1), at_risk), (groups, time)
        )
        self._has_exposure = exposure is not None
        with own_threads() as threads:
            options = self._options(threads)
            if self.loss in _POWERS:
                fitted = _fit_log_link(data, self.loss, options)
            else:
                fitted = fit_average(data, Squared(), options)
            limits = _limits(data.y, options.fewest_rows, self.loss in _POWERS)
            self._keep(replace(fitted, model=replace(fitted.model, limits=limits)), data, kept)
        _warn_of_dominant_target(data)
        return self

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
        values = self._values(X)
        u = self._model(values)[:, 0]
        rates = np.exp(u) if self.loss in _POWERS else u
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

    def held_out_predictions(self) -> Array:
        """Return ``predict``, with no exposure, at each training row, had that row been left out.

        They come from the one fit. Each row is left out alone or, if ``fit`` was given ``groups``
        or ``time``, with its fold. A row that has none gets NaN: one of no weight, one of the
        earliest times, or one outside a long table's sample. They are not saved with the model.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            In the order of the rows given to ``fit``.
        """
        u = self._held_out_u()[:, 0]
        return np.exp(u) if self.loss in _POWERS else u


def _fit_log_link(data: TrainingData, name: str, options: FitOptions) -> Fitted:
    y, needs_positive = data.y[:, 0], name == "gamma"
    if y.min() < 0 or not (y.all() if needs_positive else y.any()):
        allowed = "above 0" if needs_positive else "of 0 or more, and some above 0"
        raise ValueError(f'loss="{name}" needs targets {allowed}. The least is {y.min():g}.')
    mean = np.average(y, weights=data.sample_weights)
    # The constant's dispersion starts the fit, as a variance of 1 does under the squared loss.
    relative, weights = data.y / mean, data.sample_weights / data.sample_weights.mean()
    loss = Tweedie(_POWERS[name]).updated(relative, 0 * relative, weights, 0)
    fitted = fit_average(replace(data, y=relative), loss, options)
    # A mean of logarithms lies below the logarithm of the mean, so the level is set anew.
    rows = fitted.rows.index[: fitted.rows.n_sampled]
    found = np.average(np.exp(fitted.model(data.values[rows]))[:, 0], 0, fitted.rows.sample_weights)
    shift = float(np.log(mean / found))
    return replace(fitted, model=fitted.model.shifted(shift), held_out=fitted.held_out + shift)


def _limits(y: Array, fewest_rows: int, are_logarithms: bool) -> tuple[float, float]:
    """Return limits on u. Many features' effects would otherwise add up far beyond any target."""
    if len(y) < 2 * fewest_rows:
        return -np.inf, np.inf
    low, high = extremes(y, fewest_rows)
    margin = const.OVERSHOOT * (high - low)
    if not are_logarithms:
        return low - margin, high + margin
    return float(np.log(low / (1 + const.OVERSHOOT))) if low else -np.inf, float(
        np.log(high + margin)
    )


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
    if len(y) >= const.DOMINANT_AMONG and squares.max() > const.DOMINANT * squares.sum():
        warnings.warn(
            f"One target, {y[squares.argmax()]:g}, holds over {const.DOMINANT:.0%} of y's "
            "variance, and so decides the fit. If it is a mistake, mend it or leave its row out.",
            stacklevel=3,
        )

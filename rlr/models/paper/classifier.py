"""The paper's model as a scikit-learn estimator."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import gen_batches
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rlr.models.capabilities import Capabilities
from rlr.models.decisions import class_positions, modelled_classes, squeeze
from rlr.models.gaussians import Array, gaussian, squared_distances
from rlr.models.paper.calibration import fit_calibration, probabilities
from rlr.models.paper.kernel_products import CUTOFF
from rlr.models.paper.weights import fit_weights
from rlr.models.parameters import COUNT, NON_NEGATIVE, POSITIVE, check_parameters, one_of

MAX_ROWS = 10_000
_BLOCK_CELLS = 2**22
# Enough rows to tell whether most have a neighbour.
_NEIGHBOUR_ROWS = 200

# A number of folds, or each fold's rows to train on and rows to hold out.
Folds = int | Sequence[tuple[np.ndarray, np.ndarray]]


class RLRClassifier(ClassifierMixin, BaseEstimator):
    """Regularized Logistic Regression, as its paper fits it.

    The decision function is u = Σⱼ wⱼ exp(−c r²/2), with one Gaussian per training row. A fixed
    number of Levenberg-Marquardt steps fits the weights to σ(u) − λΔu = y. X is used as given,
    so standardise it first: `fit` warns if the Gaussians do not reach from one row to the next.
    Memory grows with the square of the rows, and more than 10,000 are refused. More than two
    classes are fitted one-vs-rest. Probabilities are calibrated on held-out rows.

    Parameters
    ----------
    c : float, default=0.1
        Inverse squared width of the Gaussians.
    lam : float, default=1.1
        Weight λ of the gradient penalty.
    eta : float, default=1.0
        Damping η of each step.
    max_iter : int, default=40
        Number of steps. They do not converge, so the count is part of the model.
    damping : {"fixed", "adaptive"}, default="fixed"
        "adaptive" keeps a step that lowers the residual and divides η by 10; otherwise it
        undoes the step and multiplies η by 10.
    solver : {"auto", "direct"}, default="auto"
        "direct" factorises every step's system. "auto" follows the same iterates by conjugate
        gradients, and turns to "direct" where those would be inexact.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    centers_ : ndarray of shape (n_samples, n_features)
        The training rows.
    weights_ : ndarray of shape (1, n_samples) or (n_classes, n_samples)
        The Gaussians' weights.
    calibration_ : ndarray of shape (3,) or None
        The slopes below and above 0, and the power, that take u to a logit.
    n_iter_ : int
        Steps taken.
    n_features_in_ : int
        Number of features seen in `fit`.

    Examples
    --------
    >>> from rlr import RLRClassifier
    >>> X = [[0, 0], [1, 1], [0, 1], [1, 0]]
    >>> model = RLRClassifier(c=2).fit(X, ["same", "same", "differ", "differ"])
    >>> model.predict([[0.9, 0.9], [0.1, 0.9]]).tolist()
    ['same', 'differ']
    """

    parameter_rules: ClassVar = {
        "c": POSITIVE,
        "lam": NON_NEGATIVE,
        "eta": POSITIVE,
        "max_iter": COUNT,
        "damping": one_of("fixed", "adaptive"),
        "solver": one_of("auto", "direct"),
    }
    capabilities = Capabilities(
        holds_rows=True, most_rows=MAX_ROWS, solves_grids=True, exports=True
    )

    def __init__(
        self,
        c: float = 0.1,
        lam: float = 1.1,
        eta: float = 1.0,
        max_iter: int = 40,
        *,
        damping: str = "fixed",
        solver: str = "auto",
    ) -> None:
        self.c = c
        self.lam = lam
        self.eta = eta
        self.max_iter = max_iter
        self.damping = damping
        self.solver = solver

    def fit(self, X: ArrayLike, y: ArrayLike, calibration_folds: Folds = 3) -> Self:
        """Fit the weights to rows X and labels y.

        `calibration_folds` are fitted too, for the probabilities: a number of them, or pairs of
        rows to train on and to hold out. With 0 the fit is quicker, and has no `predict_proba`.
        """
        check_parameters(self)
        rows, labels = validate_data(self, X, y, dtype=np.float64, copy=True)
        classes, targets = _one_against_rest(labels)
        [weights] = _fit(rows, targets, [self.get_params()])
        if not np.isfinite(weights).all():
            raise _breakdown(self.get_params())
        self.classes_, self.centers_, self.weights_ = classes, rows, weights
        [self.calibration_] = _calibrations(rows, targets, [self.get_params()], calibration_folds)
        self.n_iter_ = self.max_iter
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Return u: one value per row for two classes, else one per row and class."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        c = np.full(len(self.weights_), float(self.c))
        return squeeze(_evaluate(rows, self.centers_, c, self.weights_))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the second class where u > 0, or the class with the largest u."""
        positions = class_positions(self.decision_function(X))
        return self.classes_[positions]

    @available_if(lambda self: getattr(self, "calibration_", ()) is not None)
    def predict_proba(self, X: ArrayLike) -> Array:
        """Return each class's probability. The largest is that of the predicted class."""
        return probabilities(self.decision_function(X), self.calibration_)

    def predict_grid(
        self,
        X: Array,
        y: np.ndarray,
        X_test: Array,
        candidates: Sequence[Mapping[str, Any]],
        calibration_folds: Folds = 0,
    ) -> list[tuple[np.ndarray, Array, Array | None] | Exception]:
        """Return each candidate's (labels, decision values, probabilities), fitted together."""
        classes, targets = _one_against_rest(y)
        defaults = self.get_params()
        settings = [{**defaults, **candidate} for candidate in candidates]
        values = map(squeeze, _decisions(X, targets, settings, X_test))
        calibrations = _calibrations(X, targets, settings, calibration_folds)
        return [
            (classes[class_positions(u)], u, None if fitted is None else probabilities(u, fitted))
            if np.isfinite(u).all()
            else _breakdown(setting)
            for setting, u, fitted in zip(settings, values, calibrations, strict=True)
        ]


def _one_against_rest(labels: np.ndarray) -> tuple[np.ndarray, Array]:
    """Return the classes, and a row of zeros and ones for each problem to solve."""
    if len(labels) > MAX_ROWS:
        raise ValueError(
            f"RLRClassifier takes at most {MAX_ROWS:,} training rows and got {len(labels):,}: "
            "its memory grows with their square. Use EnergyRLRClassifier (rlr_energy in a config)."
        )
    check_classification_targets(labels)
    classes = np.unique(labels)
    if len(classes) < 2:
        raise ValueError("RLRClassifier needs two or more classes, but y holds only 1 class.")
    positives = classes[modelled_classes(len(classes))]
    return classes, (positives[:, None] == labels).astype(np.float64)


def _fit(X: Array, targets: Array, settings: Sequence[Mapping[str, Any]]) -> Array:
    """Return the weights, settings × targets × rows."""
    groups: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for position, setting in enumerate(settings):
        groups[tuple(setting[key] for key in ("max_iter", "damping", "solver"))] += [position]
    r2 = squared_distances(X, X)
    _warn_if_too_narrow(r2, min((setting["c"] for setting in settings), default=0), X.shape[1])
    weights = np.empty((len(settings), *targets.shape))
    for (steps, damping, solver), members in groups.items():
        c, lam, eta = (
            np.repeat([float(settings[member][key]) for member in members], len(targets))
            for key in ("c", "lam", "eta")
        )
        weights[members] = fit_weights(
            r2,
            X.shape[1],
            np.tile(targets, (len(members), 1)),
            c,
            lam,
            eta,
            steps,
            adaptive=damping == "adaptive",
            direct=solver == "direct",
        ).reshape(len(members), *targets.shape)
    return weights


def _decisions(
    X: Array, targets: Array, settings: Sequence[Mapping[str, Any]], X_test: Array
) -> Array:
    """Fit every setting, and return u at the test rows: settings × rows × targets."""
    weights = _fit(X, targets, settings).reshape(-1, len(X))
    c = np.repeat([float(setting["c"]) for setting in settings], len(targets))
    values = _evaluate(X_test, X, c, weights)
    return values.reshape(len(X_test), len(settings), len(targets)).swapaxes(0, 1)


def _calibrations(
    X: Array, targets: Array, settings: Sequence[Mapping[str, Any]], folds: Folds
) -> list[Any]:
    """Return each setting's calibration, from its values at the rows that the folds hold out."""
    if not folds:
        return [None] * len(settings)
    if isinstance(folds, int):
        # Dealt out class by class, which stratifies however small a class is.
        order, count = np.lexsort(targets), min(max(folds, 2), len(X))
        folds = [(np.delete(order, np.s_[at::count]), order[at::count]) for at in range(count)]
    with warnings.catch_warnings(action="ignore"):  # The fit on all rows has given them.
        parts = [_decisions(X[train], targets[:, train], settings, X[out]) for train, out in folds]
    held_out = targets.T[np.concatenate([out for _, out in folds])]
    # Where a fold's iteration diverged, its rows say nothing.
    values = np.nan_to_num(np.concatenate(parts, axis=1), posinf=0, neginf=0)
    return [fit_calibration(u, held_out) for u in values]


def _warn_if_too_narrow(r2: Array, c: float, d: int) -> None:
    """Warn if, for most rows, φ is negligible even at the nearest different row."""
    sample = r2[:: ceil(len(r2) / _NEIGHBOUR_ROWS)]
    nearest = np.where(sample > 0, sample, np.inf).min(axis=1)
    if sample.any() and np.mean(c * nearest > CUTOFF) > 0.5:
        warnings.warn(
            f"RLR's Gaussians do not reach from one row to the next at c={c:g}, so its "
            "probabilities say nothing and its labels may be no better than chance. Standardise "
            f"the features, and try a c near {1 / d:.1g}, which is 1 over their number.",
            stacklevel=4,
        )


def _evaluate(rows: Array, centres: Array, c: Array, weights: Array) -> Array:
    """Return u, rows × functions, in blocks of rows. Each function has its c and its weights."""
    u = np.empty((len(rows), len(weights)))
    for block in gen_batches(len(rows), max(1, _BLOCK_CELLS // len(centres))):
        r2 = squared_distances(rows[block], centres)
        for value in np.unique(c):
            u[block, c == value] = gaussian(r2, value) @ weights[c == value].T
    return u


def _breakdown(setting: Mapping[str, Any]) -> ValueError:
    return ValueError(
        "RLR's iteration diverged at c={c:g}, lam={lam:g}, eta={eta:g}. "
        "Raise lam or eta.".format_map(setting)
    )

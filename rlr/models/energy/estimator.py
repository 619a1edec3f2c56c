"""What the classifier and the regressor share: reading tables, and explaining predictions."""

from collections import Counter
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data
from threadpoolctl import threadpool_limits

from rlr.models.energy.columns import as_cells, find_columns
from rlr.models.energy.fit import Fitted, fit_terms
from rlr.models.energy.kernel.basis import Expansion
from rlr.models.energy.options import Options
from rlr.models.energy.solver.losses import Loss
from rlr.models.energy.solver.rows import MOST_COPIES, TrainingData
from rlr.models.energy.solver.threads import Threads, allowed_threads
from rlr.models.energy.terms.model import TermModel
from rlr.models.energy.terms.summary import feature_scales
from rlr.models.energy.terms.surrogates import Surrogates, filled, find_surrogates
from rlr.models.gaussians import Array
from rlr.models.monotone import monotone_fault

INTERCEPT = "intercept"
REST = "all features"
# The normal quantile of a two-sided 95% band.
CRITICAL_VALUE = 1.959964
# Importances are averages over at most this many training rows.
IMPORTANCE_ROWS = 2000
# A row with less than this share of the largest weight is left out.
NO_WEIGHT = 1e-100


class EnergyEstimator(BaseEstimator):
    """The base of both estimators. A subclass fits by `_fit_terms`, and predicts from `_u`."""

    n_centers: int | str
    max_iter: int
    # With defaults, for saved models that predate them.
    monotone: dict[str | int, int] | None = None
    weights_are_counts: bool = False
    _surrogates: Surrogates | None = None
    random_state: int | np.random.RandomState | None
    # The kernel alone has no model of terms: its u is the sum of the expansions.
    _model: TermModel | None
    _expansions: list[Expansion]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._uses_terms()
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    def explain(self, X: ArrayLike) -> pd.DataFrame:
        """Split each row's value into terms that sum to it.

        The value is the classifier's ``decision_function``, or the regressor's prediction.
        Under a loss with a log link, it is the logarithm of the rate.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The rows to explain.

        Returns
        -------
        terms : DataFrame
            The column ``"intercept"``, then one for each key of ``term_importances_``. It has
            X's index. With more than two classes there is a row for each row and class, and
            the index gains the level ``class``.
        """
        values = self._values(X)
        terms = self._terms_at(values, self._u(values))
        parts = np.concatenate([np.broadcast_to(self._intercept, terms[:1].shape), terms])
        index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(values))
        if len(classes := getattr(self, "classes_", np.empty(0))) > 2:
            levels = [index.get_level_values(i).repeat(len(classes)) for i in range(index.nlevels)]
            levels.append(pd.Index(np.tile(classes, len(values)), name="class"))
            index = pd.MultiIndex.from_arrays(levels)
        columns = [INTERCEPT, *self.term_importances_]
        return pd.DataFrame(parts.reshape(len(parts), -1).T, index, columns)

    def curve(self, feature: str | int) -> pd.DataFrame:
        """Return one feature's term, with its pointwise 95% band.

        Parameters
        ----------
        feature : str or int
            A column's name or position. Columns without names are "x0", "x1" and so on.

        Returns
        -------
        curve : DataFrame
            ``value``, ``effect``, ``low`` and ``high``, after ``class`` if there are more than
            two. Numbers come in order, and the effect is linear between them. A category's
            levels come as text. If the column had missing values, a last row, whose ``value`` is
            missing, gives their effect.
        """
        check_is_fitted(self)
        if self._model is None:
            raise ValueError(
                'The kernel alone has no curves. Fit with terms=True, c="auto" and lam="auto".'
            )
        j = self._position(feature)
        axis, levels = self._model.axes[j], self._columns.levels[j]
        # Show the nodes within the training range, and that of missing values if there were any.
        nodes = np.arange(len(axis.nodes))[slice(1, -1) if axis.is_ordered else slice(None)]
        values = axis.nodes if levels is None else np.array(levels, dtype=object)
        if axis.mass[-2] > 0:
            nodes = np.append(nodes if axis.mass[:-2].any() else nodes[:0], len(axis.nodes))
        effects, errors = self._model.explanation.effects[j], self._model.explanation.errors[j]
        effect, half_width = effects[nodes].T.ravel(), CRITICAL_VALUE * errors[nodes].T.ravel()
        value = np.tile(np.append(values, np.nan)[nodes], effects.shape[1])
        curve = pd.DataFrame(
            {
                "value": value,
                "effect": effect,
                "low": effect - half_width,
                "high": effect + half_width,
            }
        )
        if len(classes := getattr(self, "classes_", np.empty(0))) > 2:
            curve.insert(0, "class", classes.repeat(len(nodes)))
        return curve

    def _uses_terms(self) -> bool:
        return True

    def _position(self, feature: str | int) -> int:
        names = self._columns.names
        if isinstance(feature, Integral) and 0 <= int(feature) < len(names):
            return int(feature)
        # A term's name is its column's, unless that would have clashed.
        for known in (list(getattr(self, "term_importances_", ()))[: len(names)], names):
            if feature in known:
                return known.index(str(feature))
        shown = ", ".join(names[:10]) + ", …" * (len(names) > 10)
        raise ValueError(f"No feature is {feature!r}. Give a position, or one of: {shown}.")

    def _learn_columns(self, X: ArrayLike, y: ArrayLike) -> Array:
        cells = as_cells(X, self)
        validate_data(self, X if hasattr(X, "columns") else cells, skip_check_array=True)
        check_consistent_length(cells, y)
        self._columns = find_columns(cells)
        self.__dict__.pop("term_importances_", None)  # Its names are those of an earlier fit.
        return self._columns.matrix(cells)

    def _values(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        if self._model is None:
            return validate_data(self, X, dtype=np.float64, reset=False)
        cells = as_cells(X, self)
        named = X if hasattr(X, "columns") else cells
        validate_data(self, named, skip_check_array=True, reset=False)
        return filled(self._columns.matrix(cells), self._surrogates or {})

    def _u(self, values: Array) -> Array:
        if self._model is None:
            return reduce(np.add, (expansion(values) for expansion in self._expansions))
        return self._model(values)

    def _terms_at(self, values: Array, u: Array) -> Array:
        """Return the term contributions, terms × n × K. The last is the remainder of u."""
        rest = u - self._intercept
        terms = self._model.contributions(values) if self._model else np.empty((0, *rest.shape))
        return np.concatenate([terms, [rest - terms.sum(axis=0)]])

    def _options(self) -> Options:
        threads, rng = Threads(allowed_threads()), check_random_state(self.random_state)
        return Options(unless_auto(self.n_centers), self.max_iter, threads, rng, self._signs())

    def _signs(self) -> dict[int, int]:
        """Return `monotone` by the features' positions."""
        if not self.monotone:
            return {}
        if not self._uses_terms():
            raise ValueError('"monotone" needs the terms. Leave out "terms", "c" and "lam".')
        names, levels = self._columns.names, self._columns.levels
        signs = {self._position(name): sign for name, sign in self.monotone.items() if sign}
        categorical = [names[j] for j in signs if levels[j] is not None]
        named = {names[j]: sign for j, sign in signs.items()}
        if fault := monotone_fault(named, categorical, len(getattr(self, "classes_", ()))):
            raise ValueError(fault)
        return signs

    def _fit_terms(self, data: TrainingData, loss: Loss) -> None:
        n_levels = [None if levels is None else len(levels) for levels in self._columns.levels]
        options = self._options()
        # NumPy and SciPy each bring a BLAS, whose threads fight when small calls alternate.
        with threadpool_limits(1, user_api="blas"):
            fitted = fit_terms(data, n_levels, loss, options)
            self._model = fitted.model
            some_rows = data.values[fitted.index[:IMPORTANCE_ROWS]]
            self._surrogates = find_surrogates(fitted.model.axes, some_rows)
            self._keep_importances(fitted, some_rows)
        kernels = [(kernel.c, kernel.lam, kernel.n_centres) for kernel in fitted.settings]
        leader = self._keep_search_results(kernels, fitted.losses, fitted.shares)
        self.feature_scales_ = feature_scales(fitted.settings[leader], fitted.model.axes)
        self.n_iter_ = fitted.n_iter

    def _keep_importances(self, fitted: Fitted, values: Array) -> None:
        weights, u = as_shares(fitted.weights[: len(values)]), self._u(values)
        self._intercept = weights @ u
        sizes = np.abs(self._terms_at(values, u)).sum(axis=2) @ weights
        # A constant model has no effects, and gives the whole share to its last term.
        shares = sizes / sizes.sum() if sizes.any() else np.eye(1, len(sizes), len(sizes) - 1)[0]

        names = self._columns.names
        pairs = [surface.features for surface, _ in fitted.model.explanation.pairs]
        terms = _distinct([*names, *(f"{names[i]} × {names[j]}" for i, j in pairs)])
        self.term_importances_ = dict(zip([*terms, REST], shares.tolist(), strict=True))
        in_kernels = fitted.shares @ np.sqrt([kernel.variances for kernel in fitted.settings])
        by_feature = shares[: len(names)] + shares[-1] * as_shares(in_kernels)
        for pair, share in zip(pairs, shares[len(names) :], strict=False):
            by_feature[list(pair)] += share / 2
        self.feature_importances_ = as_shares(by_feature)

    def _keep_search_results(self, kernels: list[tuple], losses: Array, shares: Array) -> int:
        """Record each candidate's (c, λ, centres), and return the leading model's position."""
        c, lam, n = map(np.array, zip(*kernels, strict=True))
        self.search_results_ = {
            "c": c,
            "lam": lam,
            "n_centers": n,
            "loo_loss": losses,
            "share": shares,
        }
        leader = int(np.where(shares > 0, losses, np.inf).argmin())
        self.c_, self.lam_, self.n_centers_ = float(c[leader]), float(lam[leader]), int(n[leader])
        return leader


def training_data(
    values: Array,
    y: NDArray,
    classes: NDArray[np.intp],
    weights: Array,
    class_weights: Array,
    are_counts: bool,
    exposure: Array | None = None,
) -> TrainingData:
    """Return the rows that have any weight. An exposure adds weight, but is never copies."""
    totals = weights if exposure is None else weights * exposure
    products = totals / totals.max() * class_weights[classes]
    kept = products > NO_WEIGHT * products.max()
    if not kept.all():
        values, y, classes, weights, totals = (
            part[kept] for part in (values, y, classes, weights, totals)
        )
    copies = np.clip(weights, 1, MOST_COPIES) if are_counts else np.ones(len(weights))
    return TrainingData(values, y, classes, totals, class_weights, copies)


def checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> Array:
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, 1.0 if sample_weight is None else sample_weight)
    weights = check_array(
        sample_weight, dtype=np.float64, ensure_2d=False, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, but X has {n_rows} rows.")
    check_non_negative(weights, "`sample_weight`")
    if not weights.any():
        raise ValueError("Every sample weight is zero. Give some row a positive weight.")
    return weights


def unless_auto(value: float | str) -> Any:
    return None if isinstance(value, str) else value


def as_shares(sizes: NDArray) -> Array:
    return sizes / sizes.sum() if sizes.any() else sizes


def _distinct(names: list[str]) -> list[str]:
    """Return the names, with a number after any that is taken."""
    taken = Counter([INTERCEPT, REST])
    distinct = []
    for name in names:
        new = name
        while taken[new]:
            taken[name] += 1
            new = f"{name} ({taken[name]})"
        taken[new] += 1
        distinct.append(new)
    return distinct

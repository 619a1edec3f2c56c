"""What the classifier and the regressor share: reading tables, and explaining predictions."""

from collections import Counter
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from rlr.models.energy import constants as const
from rlr.models.energy.columns import as_cells, find_columns
from rlr.models.energy.fit import Fitted
from rlr.models.energy.folds import TESTED, ranks_of
from rlr.models.energy.functions import Index, Term, Unsaved
from rlr.models.energy.options import FitOptions, fewest_rows
from rlr.models.energy.solver.rows import TrainingData
from rlr.models.energy.solver.threads import Threads
from rlr.models.gaussians import Array, Mask
from rlr.models.monotone import monotone_fault

INTERCEPT = "intercept"
REST = "all features"


class EnergyEstimator(BaseEstimator):
    """The base of both estimators. A subclass reads its table by `_table`, fits, and `_keep`s."""

    n_centers: int | str
    max_iter: int
    monotone: dict[str | int, int] | None
    weights_are_counts: bool
    random_state: int | np.random.RandomState | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not self._has_given_kernel()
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
        u, terms = self._model(values), self._terms_at(values)
        intercept = np.broadcast_to(self._intercept, u.shape)
        parts = np.array([intercept, *terms, u - intercept - sum(terms)])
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
            missing, gives their effect. After a fit on groups or time there is no band.
        """
        check_is_fitted(self)
        if not self._explanation.curves:
            raise ValueError(
                'Kernels alone have no curves. Fit with terms=True, c="auto" and lam="auto".'
            )
        j = self._position(feature)
        levels, nodes = self._columns.levels[j], self._explanation.shown[j]
        values = self._model.grids[j].nodes if levels is None else np.array(levels, dtype=object)
        if levels is not None:
            nodes = np.array(
                sorted(nodes, key=lambda i: (i == len(levels), levels[i : i + 1])), int
            )
        effects, errors = self._explanation.curves[j].table, self._explanation.errors[j]
        effect, half_width = effects[nodes].T.ravel(), ndtri(0.975) * errors[nodes].T.ravel()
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

    def _has_given_kernel(self) -> bool:
        return False

    def _has_terms(self) -> bool:
        return True

    def _position(self, feature: str | int) -> int:
        names = self._columns.names
        if isinstance(feature, Integral) and 0 <= int(feature) < len(names):
            return int(feature)
        # A term's name is its column's, unless that would have clashed.
        for known in (list(getattr(self, "term_importances_", ()))[:-1][: len(names)], names):
            if feature in known:
                return known.index(str(feature))
        shown = ", ".join(names[:10]) + ", …" * (len(names) > 10)
        raise ValueError(f"No feature is {feature!r}. Give a position, or one of: {shown}.")

    def _learn_columns(self, X: ArrayLike, y: ArrayLike) -> Array:
        if self._has_given_kernel():
            cells = validate_data(self, X, dtype=np.float64)
        else:
            cells = as_cells(X, self)
            validate_data(self, X if hasattr(X, "columns") else cells, skip_check_array=True)
        check_consistent_length(cells, y)
        self._columns = find_columns(cells, fewest_rows(unless_auto(self.n_centers)))
        self.__dict__.pop("term_importances_", None)  # Its names are those of an earlier fit.
        return self._columns.matrix(cells)

    def _values(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        if self._has_given_kernel():
            return validate_data(self, X, dtype=np.float64, reset=False)
        cells = as_cells(X, self)
        named = X if hasattr(X, "columns") else cells
        validate_data(self, named, skip_check_array=True, reset=False)
        return self._columns.matrix(cells)

    def _terms_at(self, values: Array) -> list[Array]:
        positions, explanation = self._model.positions(values), self._explanation
        terms: list[Term] = [*explanation.curves, *explanation.pairs]
        return [term(positions) for term in terms]

    def _options(self, threads: Threads) -> FitOptions:
        n_centres, rng = unless_auto(self.n_centers), check_random_state(self.random_state)
        return FitOptions(n_centres, self._has_terms(), self._signs(), self.max_iter, threads, rng)

    def _signs(self) -> dict[int, int]:
        """Return `monotone` by the features' positions."""
        if not self.monotone:
            return {}
        if not self._has_terms():
            raise ValueError('"monotone" needs the terms. Leave out "terms", "c" and "lam".')
        names, levels = self._columns.names, self._columns.levels
        signs = {self._position(name): sign for name, sign in self.monotone.items() if sign}
        categorical = [names[j] for j in signs if levels[j] is not None]
        named = {names[j]: sign for j, sign in signs.items()}
        if fault := monotone_fault(named, categorical, len(getattr(self, "classes_", ()))):
            raise ValueError(fault)
        return signs

    def _table(
        self,
        values: Array,
        y: NDArray,
        classes: Index,
        weights: tuple[Array, Array, Array | float],
        blocks: tuple[ArrayLike | None, ArrayLike | None],
    ) -> tuple[TrainingData, Mask]:
        """Return the rows that have any weight, and which those are.

        The weights are of rows, of classes, and the exposure, which is never taken for copies.
        The blocks are the groups and the time.
        """
        (counts, class_weights, exposure), n = weights, len(y)
        if self.n_centers != "auto" and min(int(self.n_centers), n) > const.MOST_CENTRES:
            raise ValueError(
                f"n_centers={self.n_centers} is over the limit of {const.MOST_CENTRES}. "
                'Pass a smaller number, or "auto".'
            )
        totals = counts * exposure
        products = totals / totals.max() * class_weights[classes]
        kept = products > const.NO_WEIGHT * products.max()
        at = slice(None) if kept.all() else kept
        copies = np.clip(counts, 1, const.MOST_COPIES) if self.weights_are_counts else np.ones(n)
        ranks = map(ranks_of, blocks, ("groups", "time"), (n, n))
        groups, time = (None if each is None else each[at] for each in ranks)
        target = classes if classes.any() else y[:, 0]
        self._columns = self._columns.ordered_by_rows(values, target.astype(float), totals * kept)
        n_levels = [None if levels is None else len(levels) for levels in self._columns.levels]
        data = values[at], n_levels, y[at], classes[at], totals[at], class_weights, copies[at]
        return TrainingData(*data, groups, time), kept

    def _keep(self, fitted: Fitted, data: TrainingData, kept: Mask) -> None:
        self._model, self._explanation, rows = fitted.model, fitted.explanation, fitted.rows
        self._keep_importances(
            fitted, data.values[rows.index[: min(const.MOMENT_ROWS, rows.n_sampled)]]
        )
        held_out = np.clip(fitted.held_out, *self._model.limits)
        if rows.roles is not None:
            held_out[~(rows.roles[: len(held_out)] == TESTED).any(axis=1)] = np.nan
        # The last row, of NaN, serves those that have no value.
        held_out = np.vstack([held_out, np.full(held_out.shape[1], np.nan)])
        places = np.full(len(kept), -1)
        places[kept] = np.minimum(rows.places, len(held_out) - 1)
        self._held_out = Unsaved()
        self._held_out.value = held_out[places]
        self.n_iter_ = fitted.n_iter

    def _held_out_u(self) -> Array:
        check_is_fitted(self)
        if not hasattr(self._held_out, "value"):
            raise ValueError(
                "Held-out predictions are not saved or copied with a model. Ask right after fit."
            )
        return self._held_out.value.copy()

    def _keep_importances(self, fitted: Fitted, values: Array) -> None:
        weights, terms = fitted.rows.sample_weights[: len(values)], self._terms_at(values)
        sizes = [np.average(np.abs(term).sum(axis=1), 0, weights) for term in terms]
        # The remainder needs the whole model, which is slow, and so gets fewer rows.
        few = slice(const.KERNEL_ROWS)
        rest = self._model(values[few]) - sum(term[few] for term in terms)
        self._intercept = rest[0] + np.average(rest - rest[0], 0, weights[few])
        of_rest = np.average(np.abs(rest - self._intercept).sum(axis=1), 0, weights[few])
        shares = as_shares(np.array([*sizes, of_rest]))
        # A constant model has no effects, and gives the whole share to its last term.
        shares[-1] += not shares.any()

        names, explanation = self._columns.names, self._explanation
        features = [[curve.feature] for curve in explanation.curves]
        features += [list(surface.features) for surface in explanation.pairs]
        labels = _distinct([" × ".join(names[j] for j in each) for each in features])
        self.term_importances_ = dict(zip([*labels, REST], shares.tolist(), strict=True))
        by_feature = shares[-1] * as_shares(np.sqrt(fitted.relevance))
        for each, share in zip(features, shares, strict=False):
            by_feature[each] += share / len(each)
        self.feature_importances_ = as_shares(by_feature)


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

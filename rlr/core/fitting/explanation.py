"""What a fitted model relies on, measured on held-out rows by the user's own columns."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rlr.core.fitting.outputs import Member
from rlr.core.metrics import Metric
from rlr.core.prediction import Finding, Prediction, concatenated
from rlr.core.resampling import subsample
from rlr.data.columns.categories import FEWEST_ROWS
from rlr.data.dataset import Dataset, Rows

# A few rows are shuffled again. With many, most of the noise is in the choice of rows.
_MOST_SHUFFLES = 3
MOST_COLUMNS = 200
# Rows × columns to predict, which bounds the cost whatever the table's length. A wide table still
# gets the fewest rows.
_PREDICTED_ROWS, _FEWEST_SHUFFLED = 6000, 300
# So many of the most important features get a partial dependence curve.
_LEADING = 4
_EFFECT_ROWS = 100
_EFFECT_POINTS = 12

# Takes rows, and perhaps their `exposure`.
Predict = Callable[..., Prediction]


def explain(
    dataset: Dataset, rows: Rows, model: Member, metric: Metric, seed: int, in_full: bool
) -> list[Finding]:
    """Return importances and, `in_full`, partial dependence, coefficients and the model's terms."""
    predict = partial(model.predict, classes=len(dataset.classes))
    most = max(_FEWEST_SHUFFLED, _PREDICTED_ROWS // dataset.X.shape[1])
    rows = subsample(dataset, rows, most, seed)
    findings = _importances(dataset, rows, predict, metric, seed)
    if in_full:
        for leader in sorted(findings, key=lambda finding: -finding.value)[:_LEADING]:
            # A date has several features, and any of them may be the one that matters.
            for feature in dataset.schema.features:
                if feature.column == leader.feature:
                    findings += _partial_dependence(dataset, rows, predict, feature.name)
        findings += _coefficients(dataset, model.estimator, model.preprocessor)
        findings += _terms(dataset, model.estimator)
    return findings


def _is_common(column: pd.Series, values: Any) -> Any:
    """Mark the values that enough rows share. A run folder may be published, and shows no other."""
    return column.value_counts().reindex(values, fill_value=0).to_numpy() >= FEWEST_ROWS


def _shown_numbers(column: pd.Series, points: Any) -> Any:
    """Round the points that few rows share, to a hundredth of the column's inner range or finer.

    Those beyond that range, which would show the few most extreme rows, become its ends.
    """
    ordered, points = np.sort(column.dropna()), np.asarray(points, dtype=float)
    extreme = min(FEWEST_ROWS - 1, (len(ordered) - 1) // 2)
    low, high = ordered[[extreme, -1 - extreme]]
    digits = 2 - math.floor(math.log10(high - low or abs(low) or 1))
    rounded = np.clip(points, low, high).round(digits)
    return np.where(_is_common(column, points), points, rounded)


def _importances(
    dataset: Dataset, rows: Rows, predict: Predict, metric: Metric, seed: int
) -> list[Finding]:
    """Return how much the metric worsens when each column is shuffled among the rows."""
    from sklearn.dummy import DummyRegressor
    from sklearn.inspection import permutation_importance

    X, weights, classes = dataset.X.take(rows), dataset.weights_at(rows), len(dataset.classes)
    owners, columns = pd.factorize(np.array([each.column for each in dataset.schema.features]))
    if len(columns) > MOST_COLUMNS:
        return []
    unshuffled = predict(X, exposure=dataset.exposure_at(rows))
    codes = np.column_stack([pd.factorize(X[name])[0] for name in X])

    # What gets shuffled is each column's row numbers, so that a date's features move together.
    def score(_: Any, orders: Any, y: Any) -> float:
        sources, answer = orders[:, owners], unshuffled
        # A row that drew a value equal to its own is not predicted again.
        if (moved := (np.take_along_axis(codes, sources, axis=0) != codes).any(axis=1)).any():
            mixed = {name: X[name].array[sources[moved, at]] for at, name in enumerate(X)}
            again = predict(pd.DataFrame(mixed), exposure=dataset.exposure_at(rows[moved]))
            places = np.where(moved, len(rows) + moved.cumsum() - 1, np.arange(len(rows)))
            answer = concatenated([unshuffled, again]).rows(places)
        return metric.sign * metric.measure(y, answer, weights, classes)[0]

    orders, y = np.tile(np.arange(len(rows))[:, None], len(columns)), dataset.y[rows]
    shuffles = min(_MOST_SHUFFLES, math.ceil(_FEWEST_SHUFFLED / len(rows)))
    means = permutation_importance(
        DummyRegressor(), orders, y, scoring=score, n_repeats=shuffles, random_state=seed
    ).importances_mean
    pairs = zip(columns.tolist(), means.tolist(), strict=True)
    return [
        Finding("importance", name, metric.name, value=value)
        for name, value in pairs
        if not np.isnan(value)
    ]


def _partial_dependence(
    dataset: Dataset, rows: Rows, predict: Predict, name: str
) -> Iterator[Finding]:
    """Yield the mean prediction with one feature set to each of its usual values."""
    sample = subsample(dataset, rows, _EFFECT_ROWS, 0)
    X, weights = dataset.X.take(sample), dataset.weights_at(sample)
    column = dataset.X[name].take(rows).dropna()
    if isinstance(column.dtype, pd.CategoricalDtype):
        counts = column.value_counts()
        commonest = counts.index[(counts > 0) & _is_common(dataset.X[name], counts.index)]
        points: Any = pd.Categorical(commonest[:_EFFECT_POINTS], dtype=column.dtype).sort_values()
    elif column.dtype.kind != "f" or column.empty:  # Text has no usual values.
        return
    else:
        if column.nunique() > _EFFECT_POINTS:
            column = column.quantile(np.linspace(0.05, 0.95, _EFFECT_POINTS), "nearest")
        points = np.unique(_shown_numbers(dataset.X[name], column))
    if not len(points):
        return
    stacked = pd.concat([X] * len(points), ignore_index=True)
    stacked[name] = points.repeat(len(X))
    prediction = predict(stacked)
    kind, values = "effect", prediction.probabilities if dataset.classes else prediction.predicted
    if values is None:
        kind, values = "effect_decision", prediction.decisions
    if values is None:
        return
    means = np.average(values.reshape(len(points), len(X), -1), axis=1, weights=weights)
    for point, per_class in zip(points.tolist(), means.tolist(), strict=True):
        yield from _by_class(dataset, Finding(kind, name, str(point)), per_class)


def _coefficients(dataset: Dataset, estimator: Any, preprocessor: Any) -> Iterator[Finding]:
    coef = getattr(getattr(estimator, "model_", estimator), "coef_", None)
    has_names = preprocessor is None or hasattr(preprocessor, "get_feature_names_out")
    # SVC's are for pairs of classes, which a reader would mistake for those of classes.
    is_pairwise = hasattr(estimator, "decision_function_shape")
    if not isinstance(coef, np.ndarray) or not has_names or is_pairwise:
        return
    names = dataset.feature_names if preprocessor is None else preprocessor.get_feature_names_out()
    coef = np.atleast_2d(coef)
    if coef.shape[:2] == (len(dataset.classes) if len(dataset.classes) > 2 else 1, len(names)):
        rare = {
            f"{name}={category}"
            for name, column in dataset.X.select_dtypes("category").items()
            for category in column.cat.categories[~_is_common(column, column.cat.categories)]
        }
        for name, per_class in zip(names, coef.T.tolist(), strict=True):
            if name not in rare:
                yield from _by_class(dataset, Finding("coefficient", str(name)), per_class)


def _terms(dataset: Dataset, estimator: Any) -> Iterator[Finding]:
    """Yield an additive model's explanation of itself, from `term_importances_` and `curve`."""
    shares = getattr(estimator, "term_importances_", None)
    if not shares or not hasattr(estimator, "curve"):
        return
    for name, share in shares.items():
        yield Finding("term_importance", str(name), value=float(share))
    features = [name for name in shares if name in dataset.X]
    for name in sorted(features, key=lambda name: -shares[name])[: 2 * _LEADING]:
        for row in _shown_curve(estimator.curve(name), dataset.X[name]).to_dict("records"):
            at = "(missing)" if pd.isna(row["value"]) else str(row["value"])
            position = int(row.get("class", -1))
            yield Finding("term", name, at, position, row["effect"], row["low"], row["high"])


def _shown_curve(curve: pd.DataFrame, column: pd.Series) -> pd.DataFrame:
    """Leave out a curve's rare categories, or read it off at numbers that may be shown."""
    known, missing = curve[curve["value"].notna()], curve[curve["value"].isna()]
    if known.empty or column.dtype.kind != "f":
        return pd.concat([known[_is_common(column.astype(str), known["value"])], missing])
    parts = []
    for _, own in known.groupby("class") if "class" in known else [(None, known)]:
        at, nodes = np.unique(_shown_numbers(column, own["value"])), own["value"].astype(float)
        found = {key: np.interp(at, nodes, own[key]) for key in ("effect", "low", "high")}
        parts.append(own.iloc[[0] * len(at)].assign(value=at, **found))
    return pd.concat([*parts, missing])


def _by_class(dataset: Dataset, finding: Finding, values: list[float]) -> list[Finding]:
    """Return the finding for each class or, of two, for the positive one alone."""
    pairs = enumerate(values) if len(dataset.classes) > 2 else [(-1, values[-1])]
    return [finding._replace(position=position, value=value) for position, value in pairs]

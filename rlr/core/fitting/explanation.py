"""What a fitted model relies on, measured on held-out rows by the user's own columns."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from rlr.core.metrics import Metric
from rlr.core.prediction import Finding, Prediction
from rlr.core.resampling import subsample
from rlr.data.dataset import Dataset, Rows

SHUFFLES = 3
MOST_COLUMNS = 200
# Rows × columns × shuffles to predict, which bounds the cost whatever the table's size.
_PREDICTED_ROWS = 60_000
_LEADING = 4
_EFFECT_ROWS = 300
_EFFECT_POINTS = 12

Predict = Callable[[pd.DataFrame], Prediction]


def sampled(dataset: Dataset, rows: Rows, seed: int) -> Rows:
    most = max(100, _PREDICTED_ROWS // (SHUFFLES * dataset.X.shape[1]))
    return subsample(dataset, rows, most, seed)


def importances(
    dataset: Dataset, rows: Rows, predict: Predict, metric: Metric, seed: int
) -> list[Finding]:
    """Return how much the metric worsens when each column is shuffled among the rows."""
    from sklearn.dummy import DummyRegressor
    from sklearn.inspection import permutation_importance

    X, weights, classes = dataset.X.take(rows), dataset.weights_at(rows), len(dataset.classes)
    owners, columns = pd.factorize(
        np.array([feature.column for feature in dataset.schema.features])
    )
    if len(columns) > MOST_COLUMNS:
        return []

    # What gets shuffled is each column's row numbers, so that a date's features move together.
    def score(_: Any, orders: Any, y: Any) -> float:
        mixed = pd.DataFrame(
            {name: X[name].array[orders[:, at]] for name, at in zip(X, owners, strict=True)}
        )
        return metric.sign * metric.measure(y, predict(mixed), weights, classes)[0]

    orders = np.tile(np.arange(len(rows))[:, None], len(columns))
    found = permutation_importance(
        DummyRegressor(),
        orders,
        dataset.y[rows],
        scoring=score,
        n_repeats=SHUFFLES,
        random_state=seed,
    )
    pairs = zip(columns.tolist(), found.importances_mean.tolist(), strict=True)
    return [
        Finding("importance", name, metric.name, value=value)
        for name, value in pairs
        if not np.isnan(value)
    ]


def leading_features(dataset: Dataset, ranked: list[Finding]) -> list[str]:
    first_of = {feature.column: feature.name for feature in reversed(dataset.schema.features)}
    return [first_of[one.feature] for one in sorted(ranked, key=lambda one: -one.value)[:_LEADING]]


def effects(dataset: Dataset, rows: Rows, predict: Predict, name: str) -> Iterator[Finding]:
    """Yield the mean prediction with one feature set to each of its usual values."""
    X, column = (
        dataset.X.take(subsample(dataset, rows, _EFFECT_ROWS, 0)),
        dataset.X[name].take(rows).dropna(),
    )
    if isinstance(column.dtype, pd.CategoricalDtype):
        counts = column.value_counts()
        points: Any = pd.Categorical(
            counts.index[counts > 0][:_EFFECT_POINTS], dtype=column.dtype
        ).sort_values()
    elif column.nunique() > _EFFECT_POINTS:
        points = np.unique(column.quantile(np.linspace(0.05, 0.95, _EFFECT_POINTS), "nearest"))
    else:
        points = np.unique(column)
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
    means = values.reshape(len(points), len(X), -1).mean(axis=1)
    for point, own in zip(points.tolist(), means.tolist(), strict=True):
        for position, value in _by_class(own, dataset):
            yield Finding(kind, name, str(point), position, value)


def coefficients(dataset: Dataset, estimator: Any, preprocessor: Any) -> Iterator[Finding]:
    found = getattr(getattr(estimator, "model_", estimator), "coef_", None)
    if not isinstance(found, np.ndarray) or not (
        preprocessor is None or hasattr(preprocessor, "get_feature_names_out")
    ):
        return
    names = dataset.feature_names if preprocessor is None else preprocessor.get_feature_names_out()
    # One for each pair of classes, as SVC's, is none that a reader could use.
    is_by_class = len(found := np.atleast_2d(found)) == (
        len(dataset.classes) if _is_by_class(dataset) else 1
    )
    if (
        found.shape[1] == len(names)
        and is_by_class
        and not hasattr(estimator, "decision_function_shape")
    ):
        for name, own in zip(names, found.T.tolist(), strict=True):
            for position, value in _by_class(own, dataset):
                yield Finding("coefficient", str(name), "", position, value)


def terms(dataset: Dataset, estimator: Any) -> Iterator[Finding]:
    """Yield the reasons that a model gives itself, through `term_importances_` and `curve`."""
    shares = getattr(estimator, "term_importances_", None)
    if not shares or not hasattr(estimator, "curve"):
        return
    yield from (
        Finding("term_importance", str(name), value=float(share)) for name, share in shares.items()
    )
    own = sorted((name for name in shares if name in dataset.X), key=lambda name: -shares[name])
    for name in own[: 2 * _LEADING]:
        for row in estimator.curve(name).to_dict("records"):
            at = "(missing)" if pd.isna(row["value"]) else str(row["value"])
            yield Finding(
                "term", name, at, int(row.get("class", -1)), row["effect"], row["low"], row["high"]
            )


def _by_class(values: list[float], dataset: Dataset) -> list[tuple[int, float]]:
    return list(enumerate(values)) if _is_by_class(dataset) else [(-1, values[-1])]


def _is_by_class(dataset: Dataset) -> bool:
    return dataset.target_type.has_classes and not dataset.target_type.has_positive_class

"""Each row's answer split into a base value and a contribution of each of the table's columns."""

import sys
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import exprel

from rlr.core.choosing.final import Predictor
from rlr.core.fitting.estimators import globally_seeded
from rlr.core.fitting.outputs import Member
from rlr.core.fitting.preprocessing import SeenCategories
from rlr.core.prediction import Array, Prediction
from rlr.data.schema import Schema
from rlr.messages.errors import InputError
from rlr.models.capabilities import capabilities_of

BASE = "(base)"
# What a model's terms do not give to single columns or pairs.
REMAINDER = "(all features)"
_PAIR = " × "


def contributions(
    predictor: Predictor, schema: Schema, X: pd.DataFrame, background: pd.DataFrame, labels: Any
) -> pd.DataFrame:
    """`labels` are the predicted classes. For counts, the answer is that for an exposure of 1."""
    sources = {feature.name: feature.column for feature in schema.features}
    columns = [BASE, *dict.fromkeys(sources.values())]
    found = _from_terms(predictor, X, sources, labels)
    if found is None:
        with globally_seeded(0):  # shap reseeds NumPy's global generator, which this restores.
            shapley_values = _from_shap(predictor, X, background, sources, labels)
        return pd.DataFrame(shapley_values, columns=columns)
    return found.reindex(columns=[*columns, REMAINDER], fill_value=0.0)


def _from_terms(
    predictor: Predictor, X: pd.DataFrame, sources: dict[str, str], labels: Any
) -> pd.DataFrame | None:
    """Ask an additive model for its own terms, if nothing stands between it and the answer."""
    member, *others = predictor.members
    if others or predictor.adjustment.calibrator is not None:
        return None
    if not isinstance(member, Member):
        return _from_terms(member.predictor, X, sources, labels)
    preprocessor, estimator = member.preprocessor, member.estimator
    has_terms = hasattr(estimator, "term_importances_") and hasattr(estimator, "explain")
    if not (has_terms and isinstance(preprocessor, SeenCategories | None)):
        return None
    if preprocessor and preprocessor.text_:
        sources = sources | preprocessor.text_.sources()
    terms = estimator.explain(X if preprocessor is None else preprocessor.transform(X))
    if predictor.classes > 2:
        terms = terms.iloc[predictor.classes * np.arange(len(X)) + labels]
    intercept, *names = terms.columns
    owners = {intercept: [BASE]} | {name: _owners(name, sources) for name in names}
    if list(owners.values()).count([REMAINDER]) > 1:  # It renamed a column.
        return None
    totals: dict[str, Array] = {}
    for name, columns in owners.items():
        for column in columns:
            totals[column] = totals.get(column, 0) + terms[name].to_numpy() / len(columns)
    found = pd.DataFrame(totals)
    if getattr(estimator, "loss", None) in capabilities_of(estimator).losses:
        found = _from_logarithms(found)
    return found / member.exposure_unit


def _from_logarithms(terms: pd.DataFrame) -> pd.DataFrame:
    """Share exp(sum) − exp(base) among the terms of a log link, in proportion to their sizes."""
    base, total = np.exp(terms[BASE]), terms.drop(columns=BASE).sum(axis=1)
    return terms.mul(base * exprel(total), axis=0).assign(**{BASE: base})


def _owners(term: str, sources: dict[str, str]) -> list[str]:
    """Return the column of a term, or the two that share a pair's."""
    if term in sources:
        return [sources[term]]
    for first in sources:
        if term.startswith(first + _PAIR) and (second := term[len(first + _PAIR) :]) in sources:
            return [sources[first], sources[second]]
    return [REMAINDER]


def _from_shap(
    predictor: Predictor,
    X: pd.DataFrame,
    background: pd.DataFrame,
    sources: dict[str, str],
    labels: Any,
) -> Array:
    try:
        with warnings.catch_warnings(action="ignore"):
            import shap
    except ImportError:
        raise InputError(
            'explaining this model needs shap. In the checkout, run: pip install ".[explain]"'
        ) from None
    from tqdm import tqdm

    owners, columns = pd.factorize(np.array(list(sources.values())))
    both, count = pd.concat([background, X], ignore_index=True), len(background)

    # What shap mixes is each column's row numbers, so that any type of column will do, and a
    # date's features move together.
    def answer(numbers: Array) -> Array:
        rows = numbers.astype(np.intp)
        mixed = {name: both[name].array[rows[:, at]] for name, at in zip(X, owners, strict=True)}
        return _explained(predictor.predict(pd.DataFrame(mixed), exposure(len(rows))))

    def exposure(rows: int) -> Array | None:
        return None if predictor.classes else np.ones(rows)

    numbers = np.tile(np.arange(len(both), dtype=float)[:, None], len(columns))
    explainer = shap.PermutationExplainer(answer, shap.maskers.Independent(numbers[:count], count))
    # One order of the columns, forwards and backwards, is exact up to interactions of two.
    evaluations, found = 2 * len(columns) + 1, []
    interval = 0.2 if sys.stderr.isatty() else 30
    for at in tqdm(range(len(X)), "Explaining", unit="row", delay=2, mininterval=interval):
        with globally_seeded(0):  # Equal rows must get equal explanations.
            row = explainer(
                numbers[[count + at]], max_evals=evaluations, batch_size=evaluations, silent=True
            )
        parts = np.vstack([row.base_values.reshape(1, -1), row.values.reshape(len(columns), -1)])
        found.append(parts[:, labels[at] if predictor.classes > 2 else -1])
    return np.array(found)


def _explained(prediction: Prediction) -> Array:
    """Return numbers, or each class's log-odds, or else decision values."""
    if (probabilities := prediction.probabilities) is not None:
        probabilities = probabilities.clip(1e-12, 1 - 1e-12)
        return np.log(probabilities / (1 - probabilities))
    if prediction.decisions is None and "label" in prediction.outputs:
        raise InputError("the model gives only labels, which cannot be split into contributions.")
    return prediction.predicted if prediction.decisions is None else prediction.decisions

"""Models that split their training rows themselves, made to keep groups and time apart."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring, log_loss, make_scorer, mean_pinball_loss
from sklearn.utils import _safe_indexing

from rlr.core.fitting.estimators import fit_keyword, fit_takes, parts_of
from rlr.core.fitting.weights import fit_weighted
from rlr.core.prediction import Array
from rlr.data.blocks import Pair
from rlr.models.capabilities import capabilities_of

CALIBRATION_FOLDS = 3
# With early_stopping="auto", scikit-learn's boosting stops early on more rows than this.
_AUTO_ROWS = 10_000
# Splits the training rows into so many folds.
Folds = Callable[[int], list[Pair]]


def random_split(estimator: Any, rows: int) -> str | None:
    """Return the parameter for whose sake `fit` would split so many rows at random, if any."""
    if (name := capabilities_of(estimator).splits_rows_for) is None:
        return None
    params = estimator.get_params(deep=False)
    # With no share to hold out, or under L-BFGS, no row is set aside.
    if params.get("validation_fraction", 1) is None or params.get("solver") == "lbfgs":
        return None
    is_on = params[name] is True or (params[name] == "auto" and rows > _AUTO_ROWS)
    return name if is_on else None


def unreachable_split(estimator: Any, rows: int) -> str:
    """Name a part that would split its rows at random, and that the blocks cannot be handed to."""
    for part in list(parts_of(estimator))[1:]:
        asks = fit_takes(part, "groups") and capabilities_of(part).stops_early
        is_unreached = (asks and not fit_keyword(estimator, "groups")) or (
            fit_takes(part, "calibration_folds") and not fit_keyword(estimator, "calibration_folds")
        )
        if is_unreached or random_split(part, rows):
            return type(part).__name__
    return ""


def fit_in_blocks(
    estimator: Any, X: Any, y: Any, weights: Array | None, folds: Folds, in_time: bool
) -> Any:
    """Return a model that is fitted as `random_split` asks, but on the `folds` that blocks give."""
    if random_split(estimator, len(y)) == "probability":
        from sklearn.calibration import CalibratedClassifierCV  # Slow to import.

        pairs = folds(CALIBRATION_FOLDS)
        # Folds in time hold out only some of the rows, which a single calibration does not allow.
        svm = estimator.set_params(probability=False)
        model = CalibratedClassifierCV(svm, cv=pairs, ensemble=in_time)
        return model.fit(X, y, sample_weight=weights).set_params(cv=len(pairs))
    held_out = estimator.validation_fraction
    parts = folds(max(2, round((1 if held_out < 1 else len(y)) / held_out)))[-1]
    train, stop = (
        (_safe_indexing(X, part), y[part], None if weights is None else weights[part])
        for part in parts
    )
    return _stopped_early(estimator, train, stop)


def _stopped_early(estimator: Any, train: tuple[Any, ...], stop: tuple[Any, ...]) -> Any:
    """Double the rounds, up to `max_iter`, while the held-out score rises. Return the best model.

    Only the newest scikit-learn takes rows to stop on, and only in its boosting.
    """
    rounds = [estimator.max_iter]
    while rounds[0] // 2 >= estimator.n_iter_no_change:
        rounds.insert(0, rounds[0] // 2)
    scorer, best, best_score = _scorer(estimator), None, -np.inf
    for count in rounds:
        model = clone(estimator).set_params(early_stopping=False, max_iter=count)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit_weighted(model, *train)
        score = scorer(model, stop[0], stop[1], sample_weight=stop[2])
        if best is not None and score <= best_score:
            break
        best, best_score = model, score
    return best


def _scorer(estimator: Any) -> Any:
    """Return the model's own `scoring`, or else the nearest scorer to its loss."""
    params = estimator.get_params(deep=False)
    if params.get("scoring", "loss") != "loss":
        return check_scoring(estimator, params["scoring"])
    if hasattr(estimator, "predict_proba"):
        return _minus_log_loss
    if params["loss"] in ("absolute_error", "quantile"):
        level = params["quantile"] if params["loss"] == "quantile" else 0.5
        return make_scorer(mean_pinball_loss, greater_is_better=False, alpha=level)
    return check_scoring(estimator)


def _minus_log_loss(model: Any, X: Any, y: Any, sample_weight: Array | None) -> float:
    """Unlike scikit-learn's scorer, it takes held-out rows that lack a class."""
    return -log_loss(y, model.predict_proba(X), sample_weight=sample_weight, labels=model.classes_)

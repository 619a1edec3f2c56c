"""The rows' weights, handed to a `fit` in whichever way it takes them."""

from typing import Any

import numpy as np
import sklearn
from sklearn.metrics import get_scorer

from rlr.core.fitting.estimators import fit_keyword, fit_takes, parameters, parts_of
from rlr.core.prediction import Array


def weights_fault(estimator: Any) -> str:
    """Say why the estimator would ignore the rows' weights, if it would."""
    if fit_takes(estimator, "validation") and not fit_takes(estimator, "validation_weight"):
        return f"the fit of {type(estimator).__name__} names no validation_weight"
    if fit_keyword(estimator, "sample_weight"):
        return ""
    parts = list(parts_of(estimator))
    models = [part for part in parts if hasattr(part, "predict") and not _holds_models(part)]
    without = [model for model in models if not fit_takes(model, "sample_weight")]
    if without or not models or not hasattr(estimator, "get_metadata_routing"):
        return f"the fit of {type(next(iter(without), estimator)).__name__} names no sample_weight"
    scorers = (scorer for part in parts for scorer in _scorers(part).values())
    if not all(hasattr(scorer, "set_score_request") for scorer in scorers):
        return "its search's scoring function was not made by make_scorer"
    return ""


def fit_weighted(estimator: Any, X: Any, y: Any, weights: Array | None, **extras: Any) -> None:
    """Fit with the weights, if there are any. A model that takes none may have weights of 1."""
    fault = "" if weights is None else weights_fault(estimator)
    if weights is None or (fault and np.allclose(weights, 1)):
        estimator.fit(X, y, **extras)
    elif fault:
        raise ValueError(f"it cannot use the rows' weights, since {fault}")
    elif keyword := fit_keyword(estimator, "sample_weight"):
        estimator.fit(X, y, **{keyword: weights}, **extras)
    else:
        # A meta-estimator, such as a vote or a search, hands on only what its parts have requested.
        with sklearn.config_context(enable_metadata_routing=True):
            for part in list(parts_of(estimator)):
                _request_weights(part)
            estimator.fit(X, y, sample_weight=weights, **extras)


def say_whether_counts(estimator: Any, are_counts: bool) -> None:
    """Tell every part that has the parameter `weights_are_counts`, and has not been told."""
    for name, value in parameters(estimator).items():
        if name.split("__")[-1] == "weights_are_counts" and value in ("auto", False):
            estimator.set_params(**{name: are_counts})


def _holds_models(estimator: Any) -> bool:
    """Tell whether it is a meta-estimator that takes no weights itself."""
    inner = list(parts_of(estimator))[1:]
    return not fit_takes(estimator, "sample_weight") and any(hasattr(p, "predict") for p in inner)


def _scorers(part: Any) -> dict[str | None, Any]:
    """Return a search's scorers by name. A lone one has no name."""
    if not _holds_models(part) or (scoring := getattr(part, "scoring", None)) is None:
        return {}
    if isinstance(scoring, list | tuple):
        scoring = {name: name for name in scoring}
    named = scoring if isinstance(scoring, dict) else {None: scoring}
    return {name: get_scorer(scorer) for name, scorer in named.items()}


def _request_weights(part: Any) -> None:
    # As in a bare pipeline, a transformer is fitted without them.
    if fit_takes(part, "sample_weight") and hasattr(part, "set_fit_request"):
        part.set_fit_request(sample_weight=hasattr(part, "predict"))
    if hasattr(part, "set_score_request"):
        part.set_score_request(sample_weight=True)
    if scorers := _scorers(part):
        weighted = {
            k: scorer.set_score_request(sample_weight=True) for k, scorer in scorers.items()
        }
        part.scoring = weighted.get(None, weighted)

"""The rows' weights, handed to a `fit` in whichever way it takes them."""

import warnings
from collections.abc import Iterator
from typing import Any

import sklearn
from sklearn.metrics import get_scorer

from rlr.core.fitting.estimators import fit_takes, is_estimator, parameters
from rlr.core.prediction import Array

# Most models set their penalty against the sum of the weights, so a mean outside this upsets it.
_USUAL_MEAN = (0.1, 10)


def fit_weighted(estimator: Any, X: Any, y: Any, weights: Array, **extras: Any) -> None:
    """Fit with the weights, or warn of the model that cannot take them."""
    if keyword := _keyword(estimator):
        estimator.fit(X, y, **{keyword: weights}, **extras)
        return
    parts = list(_parts(estimator))
    models = [part for part in parts if hasattr(part, "predict") and not _holds_models(part)]
    without = [model for model in models if not fit_takes(model, "sample_weight")]
    if without or not models or not hasattr(estimator, "get_metadata_routing"):
        warn_unweighted(next(iter(without), estimator))
        estimator.fit(X, y, **extras)
        return
    # A meta-estimator, such as a vote or a search, hands on only what its parts have requested.
    with sklearn.config_context(enable_metadata_routing=True):
        for part in parts:
            _request_weights(part)
        estimator.fit(X, y, sample_weight=weights, **extras)


def say_whether_counts(estimator: Any, are_counts: bool) -> None:
    """Tell every part that would otherwise guess whether the weights count rows."""
    for name, value in parameters(estimator).items():
        if name.split("__")[-1] == "weights_are_counts" and value == "auto":
            estimator.set_params(**{name: are_counts})


def warn_unweighted(estimator: Any) -> None:
    warnings.warn(
        f"The fit of {type(estimator).__name__} names no sample_weight, so the rows' weights "
        "count in the scores alone.",
        stacklevel=1,
    )


def warn_of_unusual_unit(weights: Array) -> None:
    if not _USUAL_MEAN[0] <= weights.mean() <= _USUAL_MEAN[1]:
        warnings.warn(
            "A model that is no alias gets the weights as they are, and their mean is far from 1, "
            'which upsets most penalties. Divide them by it, or set "weights_are_counts".',
            stacklevel=1,
        )


def _keyword(estimator: Any) -> str | None:
    """Return the keyword under which `fit` takes weights, looking into a pipeline's end."""
    if fit_takes(estimator, "sample_weight"):
        return "sample_weight"
    if isinstance(steps := getattr(estimator, "steps", None), list):
        inner = _keyword(steps[-1][1])
        return inner and f"{steps[-1][0]}__{inner}"
    return None


def _parts(value: Any) -> Iterator[Any]:
    """Yield an estimator and every one inside it, those of a search's grid too."""
    if is_estimator(value):
        yield value
        value = value.get_params(deep=False)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts(item)


def _holds_models(estimator: Any) -> bool:
    """Tell whether it is a meta-estimator that takes no weights itself."""
    inner = list(_parts(estimator))[1:]
    return not fit_takes(estimator, "sample_weight") and any(hasattr(p, "predict") for p in inner)


def _request_weights(part: Any) -> None:
    # As in a bare pipeline, a transformer is fitted without them.
    if fit_takes(part, "sample_weight") and hasattr(part, "set_fit_request"):
        part.set_fit_request(sample_weight=hasattr(part, "predict"))
    if hasattr(part, "set_score_request"):
        part.set_score_request(sample_weight=True)
    if _holds_models(part) and (scoring := getattr(part, "scoring", None)) is not None:
        if isinstance(scoring, list | tuple | dict):
            named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
            part.scoring = {name: _weighted_scorer(scorer) for name, scorer in named.items()}
        else:
            part.scoring = _weighted_scorer(scoring)


def _weighted_scorer(scoring: Any) -> Any:
    scorer = get_scorer(scoring)
    if hasattr(scorer, "set_score_request"):
        return scorer.set_score_request(sample_weight=True)
    warnings.warn("A search's own scoring function is given no weights.", stacklevel=1)
    return scorer

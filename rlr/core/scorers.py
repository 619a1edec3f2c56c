"""Users' functions and scikit-learn's scorers as metrics."""

import contextlib
import inspect
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from rlr.core.metrics import Metric, Needs, Undefined
from rlr.core.prediction import Array, Failure, Prediction

_NEEDS_BY_ARGUMENT: dict[str, Needs] = {
    **dict.fromkeys(("y_score", "y_scores", "scores", "pred_decision"), "scores"),
    **dict.fromkeys(("y_prob", "y_proba", "probabilities", "proba"), "probabilities"),
}


def make_metric(
    name: str, function: Any, needs: Needs | None = None, lower_is_better: bool | None = None
) -> Metric:
    """Wrap function(y, output) or scorer(estimator, X, y), finding out what is not given."""
    arguments = [
        p.name
        for p in inspect.signature(function).parameters.values()
        if p.default is p.empty and p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
    ]
    if len(arguments) == 3:
        needs, lower_is_better = needs or _asked_by(function), bool(lower_is_better)
        call = _through_scorer(function)
    else:
        is_log_loss = getattr(function, "__name__", "") == "log_loss"
        by_argument = _NEEDS_BY_ARGUMENT.get("".join(arguments[1:2]), "predictions")
        needs = needs or ("probabilities" if is_log_loss else by_argument)
        call = _through_function(function, needs)
    metric = Metric(name, name, name, needs, function=call)
    return _probed(metric, lower_is_better)


def _guarded(call: Callable[..., float]) -> Callable[..., float]:
    def guarded(*arguments: Any) -> float:
        try:
            with warnings.catch_warnings(action="ignore"):
                return float(call(*arguments))
        except Undefined:
            raise
        except Exception as error:
            raise Undefined(f"the metric raised {Failure.of(error).error}") from error

    return guarded


def _weighing(weights: Array | None) -> dict[str, Any]:
    return {} if weights is None else {"sample_weight": weights.copy()}


def _through_function(function: Any, needs: Needs) -> Callable[..., float]:
    def call(y: Any, prediction: Any, weights: Array | None, classes: int) -> float:
        output = prediction.predicted
        if needs in ("scores", "probabilities"):
            output = getattr(prediction, needs)[:, -1 if classes == 2 else slice(None)]
        # Copies, since other metrics read the same arrays.
        return function(y.copy(), output.copy(), **_weighing(weights))

    return _guarded(call)


def _through_scorer(scorer: Any) -> Callable[..., float]:
    def call(y: Any, prediction: Prediction, weights: Array | None, classes: int) -> float:
        rows = np.empty((len(y), 0))
        return scorer(_Replay(prediction, classes), rows, y.copy(), **_weighing(weights))

    return _guarded(call)


class _Replay(BaseEstimator):
    """Stands in for a fitted model, and gives a scorer the stored outputs."""

    def __init__(self, prediction: Prediction, classes: int) -> None:
        self.prediction, self.classes = prediction, classes
        self.classes_, self.asked = np.arange(classes), set[str]()
        outputs = {"predict": prediction.predicted, "predict_proba": prediction.probabilities}
        if (decisions := prediction.decisions) is not None:
            outputs["decision_function"] = decisions[:, 0] if classes == 2 else decisions
        for method, output in outputs.items():
            if output is not None:
                setattr(self, method, self._answering(method, output))

    def _answering(self, method: str, output: Any) -> Callable[[Any], Any]:
        def answer(_: Any) -> Any:
            self.asked.add(method)
            return output.copy()

        answer.__name__ = method
        return answer

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if self.classes else "regressor"
        return tags


def _example(needs: Needs, right: bool, unit: float = 1) -> tuple[Any, Prediction, None, int]:
    """Return a metric's arguments for a few rows, predicted well or badly."""
    if needs == "numbers":
        y = unit * np.array([1.5, 2.25, 3.5, 5.25, 8.5, 9.75])
        return y, Prediction(y * 1.01 if right else y[::-1]), None, 0
    y = np.array([0, 1, 0, 1, 1, 0])
    p = 0.1 + 0.8 * (y if right else 1 - y)
    return y, Prediction(p.round().astype(int), p[:, None] - 0.5, np.c_[1 - p, p]), None, 2


def _asked_by(scorer: Any) -> Needs:
    y, prediction, _, classes = _example("labels", right=True)
    replay = _Replay(prediction, classes)
    # An error shows again, with its reason, on the study's own rows.
    with contextlib.suppress(Undefined):
        _guarded(scorer)(replay, np.empty((len(y), 0)), y)
    if "decision_function" in replay.asked:
        return "scores"
    return "probabilities" if "predict_proba" in replay.asked else "predictions"


def _probed(metric: Metric, lower_is_better: bool | None) -> Metric:
    """Try the metric on examples, for its direction and for whether it has the target's unit."""

    def value(needs: Needs, right: bool, unit: float = 1) -> float:
        return metric.measure(*_example(needs, right, unit))[0]

    needs = metric.needs
    takes_numbers = metric.applies_to("regression") and not np.isnan(value("numbers", False))
    if needs == "predictions" and not takes_numbers and not np.isnan(value("labels", False)):
        needs = "labels"
    tried: Needs = "numbers" if takes_numbers else "labels"
    good, bad = value(tried, True), value(tried, False)
    if takes_numbers and good == bad:  # It counts matches, which numbers never are.
        good, bad = value("labels", True), value("labels", False)
    return replace(
        metric,
        needs=needs,
        lower_is_better=bool(good < bad) if lower_is_better is None else lower_is_better,
        in_target_units=takes_numbers
        and not np.isclose(value("numbers", False), value("numbers", False, unit=8)),
    )

"""Users' functions and scikit-learn's scorers as metrics."""

import contextlib
import copy
import functools
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from rlr.core.direction import applies, signs
from rlr.core.metrics import Metric, Needs, Undefined
from rlr.core.prediction import Array, Prediction, one_line
from rlr.data.columns.categories import same_value
from rlr.messages.wording import quoted

_NEEDS_BY_ARGUMENT: dict[str, Needs] = {
    **dict.fromkeys(("y_score", "y_scores", "scores", "pred_decision"), "scores"),
    **dict.fromkeys(("y_prob", "y_proba", "probabilities", "proba"), "probabilities"),
}
# The arguments by which scikit-learn's metrics are told of classes.
_LABEL_ARGUMENTS = ("pos_label", "labels")


class UnclearDirection(Exception):
    """Trying a metric did not show for certain whether lower or higher is better."""


def make_metric(
    name: str, function: Any, needs: Needs | None = None, lower_is_better: bool | None = None
) -> Metric:
    """Wrap function(y, output) or scorer(estimator, X, y), finding out what is not given."""
    arguments = [
        p.name
        for p in inspect.signature(function).parameters.values()
        if p.default is p.empty and p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
    ]
    if is_scorer := len(arguments) == 3:
        needs = needs or _asked_by(function)
    else:
        is_log_loss = getattr(function, "__name__", "") == "log_loss"
        by_argument = _NEEDS_BY_ARGUMENT.get("".join(arguments[1:2]), "predictions")
        needs = needs or ("probabilities" if is_log_loss else by_argument)
    metric = _probed(Metric(name, name, name, needs, function=UserCall(function, is_scorer, needs)))
    if lower_is_better is None:
        return _directed(metric)
    return replace(metric, lower_is_better=lower_is_better)


@dataclass(frozen=True)
class UserCall:
    """A metric's function. It is given classes as positions from 0, as models are."""

    function: Any
    is_scorer: bool
    needs: Needs
    # The dataset's classes. None while it is tried on made-up rows.
    labels: tuple[str, ...] | None = None
    # Of "labels" and "numbers", the targets on which its guessed direction did not hold.
    unclear_for: tuple[str, ...] = ()

    def for_labels(self, labels: tuple[str, ...]) -> "UserCall":
        return replace(self, labels=labels)

    @property
    def label_arguments(self) -> dict[str, Any]:
        """The `pos_label` and `labels` that `make_scorer` or `functools.partial` has fixed."""
        fixed = getattr(self.function, "_kwargs", None) or getattr(self.function, "keywords", {})
        return {name: fixed[name] for name in _LABEL_ARGUMENTS if fixed.get(name) is not None}

    def __call__(
        self, y: Any, prediction: Prediction, weights: Array | None, classes: int
    ) -> float:
        # Copies, since other metrics read the same arrays.
        y, weighing = y.copy(), {} if weights is None else {"sample_weight": weights.copy()}
        try:
            with warnings.catch_warnings(action="ignore"):
                function, positive = self._with_positions(classes)
                if self.is_scorer:
                    X = np.empty((len(y), 0))
                    return float(function(_Replay(prediction, classes), X, y, **weighing))
                return float(function(y, self._output(prediction, classes, positive), **weighing))
        except Undefined:
            raise
        except Exception as error:
            raise Undefined(f"the metric raised {one_line(error)}") from error

    def _output(self, prediction: Prediction, classes: int, positive: int) -> Any:
        if self.needs not in ("scores", "probabilities"):
            return prediction.predicted.copy()
        output = getattr(prediction, self.needs)
        if classes != 2:
            return output.copy()
        if self.needs == "scores" and prediction.decisions is not None:
            return output[:, 0] * (1 if positive else -1)
        assert prediction.probabilities is not None
        return prediction.probabilities[:, positive].copy()

    def _with_positions(self, classes: int) -> tuple[Any, int]:
        """Return the function with its labels turned to positions, and the positive position."""
        fixed: dict[str, Any] = {}
        for name, given in self.label_arguments.items() if classes else ():
            positions = self._positions(np.ravel(given).tolist(), classes, name)
            # Columns of scores come in the classes' order. Otherwise the user's order may be a
            # ranking of the classes, as it is to a weighted kappa.
            if self.needs in ("scores", "probabilities"):
                positions.sort()
            fixed[name] = positions[0] if name == "pos_label" else positions
        if not fixed:
            return self.function, 1
        if hasattr(self.function, "_kwargs"):
            function = copy.copy(self.function)
            function._kwargs = function._kwargs | fixed
        else:
            function = functools.partial(self.function, **fixed)
        return function, fixed.get("pos_label", 1)

    def _positions(self, given: list[Any], classes: int, name: str) -> list[int]:
        if self.labels is None:
            return list(range(classes))[-len(given) :]
        known = {same_value(label): at for at, label in enumerate(self.labels)}
        if all(same_value(str(label)) in known for label in given):
            return [known[same_value(str(label))] for label in given]
        if all(label in range(classes) for label in given):  # They are positions already.
            return list(map(int, given))
        raise Undefined(f"its {name} names no class of {quoted(self.labels)}")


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

        answer.__name__ = method  # A scorer goes by the name to tell which output it got.
        return answer

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if self.classes else "regressor"
        return tags


def _example(needs: Needs, unit: float = 1) -> tuple[Any, Prediction, None, int]:
    """Return a metric's arguments for a few rows, predicted badly."""
    if needs == "numbers":
        y = unit * np.array([1.5, 2.25, 3.5, 5.25, 8.5, 9.75])
        return y, Prediction.of(number=y[::-1]), None, 0
    y = np.array([0, 1, 0, 1, 1, 0])
    p = 0.9 - 0.8 * y
    wrong = Prediction.of(label=1 - y, decision=p[:, None] - 0.5, probability=np.c_[1 - p, p])
    return y, wrong, None, 2


def _asked_by(scorer: Any) -> Needs:
    """Find which output a scorer needs, by seeing which methods it calls."""
    y, prediction, _, classes = _example("labels")
    replay = _Replay(prediction, classes)
    # An error shows again, with its reason, on the study's own rows.
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        scorer, _positive = UserCall(scorer, True, "labels")._with_positions(classes)
        scorer(replay, np.empty((len(y), 0)), y)
    if "decision_function" in replay.asked:
        return "scores"
    return "probabilities" if "predict_proba" in replay.asked else "predictions"


def _probed(metric: Metric) -> Metric:
    """Try the metric on examples, for what it takes and for whether it has the target's unit."""

    def value(needs: Needs, unit: float = 1) -> float:
        return metric.measure(*_example(needs, unit))[0]

    needs = metric.needs
    takes_numbers = applies(metric, classes=0) and not np.isnan(value("numbers"))
    if needs == "predictions" and not takes_numbers and not np.isnan(value("labels")):
        needs = "labels"
    in_target_units = takes_numbers and not np.isclose(value("numbers"), value("numbers", unit=8))
    return replace(metric, needs=needs, in_target_units=in_target_units)


def _directed(metric: Metric) -> Metric:
    found = signs(metric)
    certain = set(found.values()) - {0}
    if metric.function.is_scorer:
        # Higher is better by convention, unless `greater_is_better=False` was forgotten.
        if -1 in certain:
            raise UnclearDirection(
                "as a scorer it should rise as predictions improve, and it falls"
            )
        return metric
    if len(certain) != 1:
        raise UnclearDirection("trying it did not show whether lower or higher is better")
    unclear = tuple(target for target, sign in found.items() if sign == 0)
    call = replace(metric.function, unclear_for=unclear)
    return replace(metric, lower_is_better=-1 in certain, function=call)

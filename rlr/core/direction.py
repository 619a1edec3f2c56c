"""Whether a user's metric is better low or high, found by trying it.

The answer is certain only if perfect predictions give its least value, or its greatest, against
every kind of flaw. A signed bias, say, has them in the middle.
"""

import contextlib
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

import numpy as np

from rlr.core.metrics import Metric, Undefined
from rlr.core.prediction import Prediction

_ROWS = 60
# Perfect probabilities stop this short of 0 and 1, so that their logarithms are finite.
_MARGIN = 1e-9


class Verdict(Enum):
    LOWER = auto()
    HIGHER = auto()
    NEITHER = auto()


def verdicts(metric: Metric) -> dict[str, Verdict]:
    """Judge it on "labels" and on "numbers". A target on which it never varies is left out."""
    found = {}
    for target, kind, counts in (("labels", "binary", (2, 3)), ("numbers", "regression", (0,))):
        # One that is written for two classes may give anything on three.
        changes = (_changes(metric, classes) for classes in counts if metric.applies_to(kind))
        if signs := next(filter(None, changes), None):
            one_way = Verdict.LOWER if 1 in signs else Verdict.HIGHER
            found[target] = one_way if len(signs) == 1 else Verdict.NEITHER
    return found


def _changes(metric: Metric, classes: int) -> set[int]:
    """Return the ways, of 1 and -1, in which flaws move the metric from its perfect value."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(_ROWS) % 5 % classes) if classes else rng.uniform(2, 9, _ROWS)

    def value(prediction: Prediction) -> float:
        with contextlib.suppress(Undefined):
            return float(metric.function(y, prediction, None, classes))
        return np.nan

    perfect, *flawed = map(value, _of_classes(y, classes, rng) if classes else _of_numbers(y, rng))
    finite = [abs(own) for own in (perfect, *flawed) if np.isfinite(own)]
    tolerance = 1e-6 * max(finite, default=0)
    return {1 if own > perfect else -1 for own in flawed if abs(own - perfect) > tolerance}


def _of_numbers(y: Any, rng: np.random.Generator) -> Iterator[Prediction]:
    noise = rng.uniform(-1, 1, len(y))
    flawed = (y + 1, y - 1, y * 1.5, y / 1.5, y + noise, y - noise, rng.permutation(y), 11 - y)
    spreads = (y.mean() + stretch * (y - y.mean()) for stretch in (0, 0.5, 1.2))
    return (Prediction.of(number=numbers) for numbers in (y, *flawed, *spreads))


def _of_classes(y: Any, classes: int, rng: np.random.Generator) -> Iterator[Prediction]:
    is_wrong = rng.random(len(y)) < 0.3
    flawed = [(y + 1) % classes, rng.permutation(y)]
    flawed += [np.where(rows, label, y) for label in range(classes) for rows in (is_wrong, True)]
    for margin in (_MARGIN, 0.2):
        for labels in (y, *flawed):
            probabilities = np.eye(classes)[labels] * (1 - classes * margin) + margin
            decisions = probabilities[:, 1:] if classes == 2 else probabilities
            yield Prediction.of(label=labels, decision=decisions - 0.5, probability=probabilities)

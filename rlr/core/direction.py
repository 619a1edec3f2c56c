"""Whether a user's metric is better low or high, found by trying it.

The answer is certain only if every kind of flaw moves it the same way from its value on perfect
predictions. A signed bias, say, moves both ways.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlr.core.metrics import Metric, Undefined
from rlr.core.prediction import Prediction
from rlr.data.target_types import TARGET_TYPES

_ROWS = 60
# Perfect probabilities stop this short of 0 and 1, so that their logarithms are finite.
_MARGIN = 1e-9


def signs(metric: Metric) -> dict[str, int]:
    """Return 1 if higher is better, -1 if lower is and 0 if neither, on "labels" and "numbers".

    A target on which the metric never varies is left out.
    """
    found = {}
    # Two classes come first, since a metric that is written for two may give anything on three.
    for target, counts in (("labels", (2, 3)), ("numbers", (0,))):
        tried = (_signs(metric, classes) for classes in counts if applies(metric, classes))
        if seen := next(filter(None, tried), None):
            found[target] = sum(seen)
    return found


def applies(metric: Metric, classes: int) -> bool:
    """Tell whether a metric suits classification or, with 0 classes, regression."""
    kinds = (kind for kind, target in TARGET_TYPES.items() if target.has_classes == bool(classes))
    return any(map(metric.applies_to, kinds))


def _signs(metric: Metric, classes: int) -> set[int]:
    """Return a set with 1 if some flaw lowers the metric, and -1 if some flaw raises it."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(_ROWS) % 5 % classes) if classes else rng.uniform(2, 9, _ROWS)

    def value(prediction: Prediction) -> float:
        with contextlib.suppress(Undefined):
            return float(metric.function(y, prediction, None, classes))
        return np.nan

    perfect, *flawed = map(value, _classified(y, classes, rng) if classes else _regressed(y, rng))
    finite = [abs(score) for score in (perfect, *flawed) if np.isfinite(score)]
    tolerance = 1e-6 * max(finite, default=0)
    return {-1 if score > perfect else 1 for score in flawed if abs(score - perfect) > tolerance}


def _regressed(y: Any, rng: np.random.Generator) -> Iterator[Prediction]:
    """Yield a perfect prediction, then shifted, scaled, noisy and shuffled ones."""
    noise = rng.uniform(-1, 1, len(y))
    flawed = (y + 1, y - 1, y * 1.5, y / 1.5, y + noise, y - noise, rng.permutation(y), 11 - y)
    spreads = (y.mean() + stretch * (y - y.mean()) for stretch in (0, 0.5, 1.2))
    return (Prediction.of(number=numbers) for numbers in (y, *flawed, *spreads))


def _classified(y: Any, classes: int, rng: np.random.Generator) -> Iterator[Prediction]:
    """Yield a perfect prediction, then wrong, biased and unsure ones."""
    is_wrong = rng.random(len(y)) < 0.3
    flawed = [(y + 1) % classes, rng.permutation(y)]
    flawed += [np.where(rows, label, y) for label in range(classes) for rows in (is_wrong, True)]
    for margin in (_MARGIN, 0.2):
        for labels in (y, *flawed):
            probabilities = np.eye(classes)[labels] * (1 - classes * margin) + margin
            decisions = probabilities[:, 1:] if classes == 2 else probabilities
            yield Prediction.of(label=labels, decision=decisions - 0.5, probability=probabilities)

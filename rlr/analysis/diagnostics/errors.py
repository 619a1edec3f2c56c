"""A classifier's errors: its confusion matrix, its rates, and its precision against recall."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlr.analysis.diagnostics.answers import Answers, positions_by_code
from rlr.analysis.diagnostics.intervals import share
from rlr.core.prediction import Array

RECALLS = np.arange(1, 101) / 100


def confusion(answers: Answers) -> Iterator[dict[str, Any]]:
    """Yield each cell's rows, and their weight, for an average repeat."""
    classes, k = answers.classes, len(answers.classes)
    cells = answers.y * k + answers.predicted
    rows, weight = (np.bincount(cells, own, k * k) for own in (answers.part, answers.weight))
    for cell in range(k * k):
        labels = {"true": classes[cell // k], "predicted": classes[cell % k]}
        # Rounding undoes the sums of thirds.
        yield labels | {"rows": rows[cell].round(6), "weight": float(f"{weight[cell]:.12g}")}


def rates(answers: Answers, position: int, alpha: float) -> dict[str, float]:
    """Judge one class against the rest."""
    true, called = answers.y == position, answers.predicted == position
    counts = {"cases": true, "missed": true & ~called, "false_alarms": called & ~true}
    return {
        **{name: answers.part[marks].sum().round(6) for name, marks in counts.items()},
        **share(called, true, answers, alpha).named("sensitivity"),
        **share(~called, ~true, answers, alpha).named("specificity"),
        **share(true, called, answers, alpha).named("ppv"),
        **share(~true, ~called, answers, alpha).named("npv"),
    }


def precision_recall(
    answers: Answers, true: NDArray[np.bool_], scores: Array
) -> tuple[float, Array] | None:
    """Return the average precision, and the precision on first reaching each of RECALLS.

    Both are means over the folds, since scores from different fits share no scale.
    """
    areas, curves = [], []
    for fold in positions_by_code(answers.split):
        order = fold[np.argsort(-scores[fold])]
        order = order[answers.row_weight[order] > 0]
        if true[order].all() or not true[order].any():
            continue
        ends = np.append(np.diff(scores[order]) != 0, True)
        weight = answers.row_weight[order]
        hits = np.cumsum(weight * true[order])[ends]
        precision, recall = hits / np.cumsum(weight)[ends], hits / hits[-1]
        areas.append((np.diff(recall, prepend=0) * precision).sum())
        curves.append(precision[np.searchsorted(recall, RECALLS - 1e-12)])
    return (float(np.mean(areas)), np.mean(curves, axis=0)) if areas else None

"""A classifier's confusion matrix, rates and precision, and a regressor's residuals."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlr.core.prediction import Array
from rlr.stats.held_out import HeldOut, positions_by_code
from rlr.stats.intervals import mean_interval, share_interval

RECALLS = np.arange(1, 101) / 100


def confusion(held_out: HeldOut) -> Iterator[dict[str, Any]]:
    """Yield each cell's rows, and their weight, for an average repeat."""
    classes, k = held_out.classes, len(held_out.classes)
    cells = held_out.y * k + held_out.prediction.predicted
    rows, weight = (
        np.bincount(cells, amounts, k * k) for amounts in (held_out.fraction, held_out.weight)
    )
    for cell in range(k * k):
        labels = {"true": classes[cell // k], "predicted": classes[cell % k]}
        # Three repeats count a row as three thirds, whose sum must come out as a whole number.
        yield labels | {"rows": rows[cell].round(6), "weight": float(f"{weight[cell]:.12g}")}


def rates(held_out: HeldOut, position: int, alpha: float) -> dict[str, float]:
    """Return the counts and rates of errors on one class, against the rest."""
    true, called = held_out.y == position, held_out.prediction.predicted == position
    counts = {"cases": true, "missed": true & ~called, "false_alarms": called & ~true}
    return {
        **{name: held_out.count(marks) for name, marks in counts.items()},
        **share_interval(called, true, held_out, alpha).named("sensitivity"),
        **share_interval(~called, ~true, held_out, alpha).named("specificity"),
        **share_interval(true, called, held_out, alpha).named("ppv"),
        **share_interval(~true, ~called, held_out, alpha).named("npv"),
    }


def precision_recall(
    held_out: HeldOut, true: NDArray[np.bool_], scores: Array
) -> tuple[float, Array] | None:
    """Return the average precision, and the precision on first reaching each of RECALLS.

    Both are means over the folds, since scores from different fits share no scale.
    """
    areas, curves = [], []
    for fold in positions_by_code(held_out.split):
        order = fold[np.argsort(-scores[fold])]
        order = order[held_out.row_weight[order] > 0]
        if true[order].all() or not true[order].any():
            continue
        ends = np.append(np.diff(scores[order]) != 0, True)
        weight = held_out.row_weight[order]
        hits = np.cumsum(weight * true[order])[ends]
        precision, recall = hits / np.cumsum(weight)[ends], hits / hits[-1]
        areas.append((np.diff(recall, prepend=0) * precision).sum())
        curves.append(precision[np.searchsorted(recall, RECALLS - 1e-12)])
    return (float(np.mean(areas)), np.mean(curves, axis=0)) if areas else None


def residual_summary(held_out: HeldOut, alpha: float) -> dict[str, float]:
    sizes = _quantiles(np.abs(held_out.residuals), held_out.weight, [0.5, 0.9, 1])
    bias = mean_interval(held_out.residuals, held_out, alpha).named("mean_residual")
    return bias | dict(zip(("median_error", "error_90", "largest_error"), sizes, strict=True))


def residual_bins(held_out: HeldOut, alpha: float) -> Iterator[dict[str, float]]:
    """Yield the residuals' mean and spread, from the lowest predictions to the highest."""
    for in_bin, row in held_out.bins(held_out.prediction.predicted):
        low, high = _quantiles(in_bin.residuals, in_bin.weight, [0.05, 0.95])
        bias = mean_interval(in_bin.residuals, in_bin, alpha).named("mean_residual")
        yield row | bias | {"residual_5": low, "residual_95": high}


def _quantiles(values: Array, weight: Array, shares: list[float]) -> list[float]:
    """Return the least values at or below which these shares of the weight lie."""
    order = np.argsort(values)
    totals = np.cumsum(weight[order])
    places = np.searchsorted(totals, np.array(shares) * totals[-1] * (1 - 1e-12))
    return values[order[places]].tolist()

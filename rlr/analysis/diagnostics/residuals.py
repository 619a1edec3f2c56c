"""A regressor's errors. A residual is the true value less the predicted one."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlr.analysis.diagnostics.answers import Answers, quantile_bins
from rlr.analysis.diagnostics.calibration import bin_count
from rlr.analysis.diagnostics.intervals import mean
from rlr.core.prediction import Array

MOST_POINTS = 1000


def residual_summary(answers: Answers, alpha: float) -> dict[str, float]:
    residuals = answers.y - answers.predicted
    median, large, largest = _quantiles(np.abs(residuals), answers.weight, [0.5, 0.9, 1])
    return {
        **mean(residuals, answers, alpha).named("mean_residual"),
        "median_error": median,
        "error_90": large,
        "largest_error": largest,
    }


def residual_bins(answers: Answers, alpha: float) -> Iterator[dict[str, float]]:
    """Yield the residuals' mean and spread, from the lowest predictions to the highest."""
    for members in quantile_bins(answers.predicted, bin_count(answers)):
        own = answers.at(members)
        if own.weight.any():
            residuals = own.y - own.predicted
            low, high = _quantiles(residuals, own.weight, [0.05, 0.95])
            yield {
                "rows": own.part.sum().round(6),
                "predicted": float(np.average(own.predicted, weights=own.weight)),
                **mean(residuals, own, alpha).named("mean_residual"),
                "residual_5": low,
                "residual_95": high,
            }


def residual_points(answers: Answers) -> dict[str, NDArray[Any]]:
    """Return a sample of the rows, each as it was first held out. Every model gets the same."""
    first = np.unique(answers.row, return_index=True)[1]
    kept = np.sort(np.random.default_rng(0).permutation(len(first))[:MOST_POINTS])
    own = answers.at(first[kept])
    return {"row": own.row, "predicted": own.predicted, "residual": own.y - own.predicted}


def _quantiles(values: Array, weight: Array, shares: list[float]) -> list[float]:
    """Return the least values at or below which these shares of the weight lie."""
    order = np.argsort(values)
    totals = np.cumsum(weight[order])
    return values[
        order[np.searchsorted(totals, np.array(shares) * totals[-1] * (1 - 1e-12))]
    ].tolist()

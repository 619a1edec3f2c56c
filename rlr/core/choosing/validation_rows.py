"""How many independent rows some validation rows are worth."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from rlr.core.prediction import Array
from rlr.data.dataset import Dataset, Rows


@dataclass(frozen=True, eq=False)
class ValidationRows:
    weights: Array
    # Each row's group or period, as `Blocks.units` gives them.
    units: Rows
    weights_are_counts: bool = False

    @classmethod
    def of(cls, dataset: Dataset, rows: Rows) -> Self:
        weights = np.ones(len(rows)) if dataset.weights is None else dataset.weights[rows]
        return cls(weights, dataset.blocks.units(rows), dataset.weights_are_counts)

    def take(self, rows: Any) -> Self:
        return type(self)(self.weights[rows], self.units[rows], self.weights_are_counts)

    def effective_size(self, errors: Array) -> float:
        """Return how many independent rows of equal weight would tell as much about the errors.

        Unequal weights leave Kish's (Σw)² / Σw². Errors that are alike within a group or period,
        in sign or in size, leave fewer, down to one for each. That is measured by the
        cluster-robust variance of the mean of their ranks, so that no outlier decides it.
        """
        weights, total = self.weights, self.weights.sum()
        size = total if self.weights_are_counts else total**2 / (weights**2).sum()
        count = len(np.unique(self.units))
        if count == len(weights):
            return size
        least = total**2 / (np.bincount(self.units, weights) ** 2).sum()
        ranks = pd.Series(errors).rank().to_numpy()
        for values in (ranks, np.abs(ranks - ranks.mean())):
            centred = values - np.average(values, weights=weights)
            between = (np.bincount(self.units, weights * centred) ** 2).sum()
            if between > 0:
                size = min(size, (1 - 1 / count) * total * (weights @ centred**2) / between)
        return max(size, least) if count > 1 else 1.0

"""Signs that a feature gives the target away."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# Below this many rows, distinct values and clean separations happen by chance.
ENOUGH_ROWS = 20


def gives_label_away(values: NDArray[np.float64], y: NDArray[np.intp], is_category: bool) -> bool:
    """Whether a rule on this column alone removes 98% of the errors of guessing one class."""
    known = ~np.isnan(values)
    # A column such as "reason for leaving" gives the label away by being filled in at all.
    if not known.all() and gives_label_away(known.astype(float), y, is_category=True):
        return True
    if known.sum() < max(ENOUGH_ROWS, len(y) / 2):
        return False
    values, y = values[known], y[known]
    counts = np.bincount(y)
    guessing_errors = len(y) - counts.max()
    if guessing_errors < 5:
        return False
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= len(y) / 5:
        pairs, sizes = np.unique(codes * len(counts) + y, return_counts=True)
        commonest = np.zeros(len(distinct), dtype=np.intp)
        np.maximum.at(commonest, pairs // len(counts), sizes)
        return bool(len(y) - commonest.sum() <= 0.02 * guessing_errors)
    if is_category or len(counts) > len(y) / 5:
        return False
    # Cut the sorted values into one interval for each class, in the order of the classes' means.
    by_mean = np.argsort(np.bincount(y, values) / np.maximum(counts, 1))
    cuts = np.sort(values)[np.minimum(np.cumsum(counts[by_mean])[:-1], len(y) - 1)]
    predicted = by_mean[np.searchsorted(cuts, values, side="right")]
    return bool((predicted != y).sum() <= 0.02 * guessing_errors)


def gives_number_away(
    values: NDArray[np.float64], y: NDArray[np.float64], is_category: bool
) -> bool:
    """Whether the column ranks the rows as the target does, like the target in another unit."""
    known = ~np.isnan(values)
    if is_category or known.sum() < max(ENOUGH_ROWS, len(y) / 2):
        return False
    ranks = pd.DataFrame({"column": values[known], "target": y[known]}).rank()
    return bool(abs(ranks.corr().iloc[0, 1]) > 0.999)

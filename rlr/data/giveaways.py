"""Features that give the target away."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.dataset import Dataset, as_floats
from rlr.data.identifiers import ENOUGH_ROWS
from rlr.messages.notice import Notice
from rlr.messages.wording import quoted

_SAMPLE = 20_000


def giveaway_warnings(dataset: Dataset) -> list[Notice]:
    """Only the user can tell whether such a column will be known when a prediction is needed."""
    step = max(1, len(dataset.y) // _SAMPLE)
    gives_away = _gives_label_away if dataset.classes else _gives_number_away
    names = [
        name
        for name, categories in zip(dataset.feature_names, dataset.categories, strict=True)
        if gives_away(as_floats(dataset.X[name][::step]), dataset.y[::step], categories is not None)
    ]
    if not names:
        return []
    subject = "Column {} gives" if len(names) == 1 else "Columns {} each give"
    sentence = (
        f"{subject.format(quoted(names))} the label away. "
        'Use the option "drop" for what would not be known at prediction time.'
    )
    return [Notice("giveaway", sentence, names[0], is_warning=True)]


def _gives_label_away(values: NDArray[np.float64], y: NDArray[np.intp], is_category: bool) -> bool:
    """Whether a rule on this column alone removes 98% of the errors of guessing one class."""
    known = ~np.isnan(values)
    # A column such as "reason for leaving" gives the label away by being filled in at all.
    if not known.all() and _gives_label_away(known.astype(float), y, is_category=True):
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


def _gives_number_away(
    values: NDArray[np.float64], y: NDArray[np.float64], is_category: bool
) -> bool:
    """Whether the column ranks the rows as the target does, like the target in another unit."""
    known = ~np.isnan(values)
    if is_category or known.sum() < max(ENOUGH_ROWS, len(y) / 2):
        return False
    ranks = pd.DataFrame({"column": values[known], "target": y[known]}).rank()
    return bool(abs(ranks.corr().iloc[0, 1]) > 0.999)

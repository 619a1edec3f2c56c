"""The bounded sample of distinct rows on which the terms are chosen, and what each row is worth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlr.models.gaussians import Array

# Equal rows are separate observations, not copies, if this share of the weight disagrees on y.
DISAGREEING = 0.1
# Such a table is worth its total weight up to here, however few of its rows are distinct.
FEWEST_OBSERVATIONS = 400
# So is any other up to here, or a few rows, each repeated often, could never be learnt.
FEWEST_AGREEING = 50


@dataclass(frozen=True)
class Rows:
    """Distinct rows in random order, so that the first m serve as centres.

    weights count observations, and left_out is the share of a row's weight that is one of them.
    worth is the observations in one row of the table, and whole says that every row was drawn.
    """

    values: Array
    y: Array
    weights: Array
    left_out: Array
    worth: float
    whole: bool


def draw_rows(
    values: Array,
    y: Array,
    weights: Array,
    strata: NDArray[np.intp],
    most: int,
    rng: np.random.RandomState,
) -> Rows:
    """Draw about `most` rows, or all, and merge those that are equal.

    Merging makes a weight of k the same as k copies, and keeps a copy of a row that was left out
    from giving its label away.
    """
    drawn = _stratified_draw(strata, most, rng)
    # No value is infinite, and unlike NaN infinity equals itself.
    keys = np.column_stack([np.nan_to_num(values[drawn], nan=np.inf), y[drawn]])
    order = np.lexsort(keys.T[::-1])
    changes = keys[order[1:]] != keys[order[:-1]]
    starts = np.flatnonzero(np.concatenate([[True], changes.any(axis=1)]))
    same_x = np.cumsum(np.concatenate([[0], changes[:, :-1].any(axis=1)]))[starts]
    unit = weights[drawn].max()
    merged = np.add.reduceat(weights[drawn][order] / unit, starts)
    firsts = drawn[order[starts]]

    disagreeing = merged[np.bincount(same_x)[same_x] > 1].sum() / merged.sum()
    if disagreeing > DISAGREEING:
        floor = min(merged.sum() * unit, FEWEST_OBSERVATIONS)
        count = max(merged.sum() / np.quantile(merged, 0.25), floor)
        left_out = np.minimum(merged.sum() / (count * merged), 1)
    else:
        floor = min(merged.sum() * unit, FEWEST_AGREEING)
        count = max(merged.sum() ** 2 / (merged @ merged), floor)
        left_out = np.minimum(max(1 / unit, merged.sum() / FEWEST_AGREEING) / merged, 1)
    shuffled = rng.permutation(len(merged))
    return Rows(
        values=values[firsts[shuffled]],
        y=y[firsts[shuffled]],
        weights=(count * merged / merged.sum())[shuffled],
        left_out=left_out[shuffled],
        worth=count / len(drawn),
        whole=len(drawn) == len(y),
    )


def _stratified_draw(
    strata: NDArray[np.intp], most: int, rng: np.random.RandomState
) -> NDArray[np.intp]:
    sizes = np.bincount(strata)
    if len(strata) <= most:
        return np.arange(len(strata))
    # A rare class gets more than its proportion, or it might not be drawn at all.
    quotas = np.ceil(most * np.maximum(sizes / len(strata), 1 / (4 * len(sizes)))).astype(int)
    drawn = [rng.permutation(np.flatnonzero(strata == k))[:n] for k, n in enumerate(quotas)]
    return np.concatenate(drawn)

"""The bounded sample of distinct rows on which the terms are chosen, and its effective size.

Equal rows may be copies of one observation, as after oversampling, or separate observations, as in
a table of a few categories. The priors are weighed against the number of observations.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlr.models.gaussians import Array

# Equal rows are separate observations if this share of the weight is in rows that have the same
# features as another row but a different y.
DISAGREEING = 0.1
# Such a table counts as at least this many observations, or its total weight if that is less.
FEWEST_OBSERVATIONS = 400
# The same floor for any other table, or a few rows, each repeated often, could never be learnt.
FEWEST_AGREEING = 50
# A few rows that nearly all disagree are a contingency table, whose weights are taken as counts.
TALLY_DISAGREEING, TALLY_OBSERVATIONS = 0.98, 1e6


@dataclass(frozen=True)
class Rows:
    """Distinct rows in random order, so that the first m serve as centres.

    weights count observations, and left_out is the share of a row's weight that is one of them.
    observations_per_row is the mean over the rows before merging, and whole says all were drawn.
    """

    values: Array
    y: Array
    weights: Array
    left_out: Array
    observations_per_row: float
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

    Merging makes a weight of k the same as k copies, and keeps a row's copies from leaking its
    label into its leave-one-out value.
    """
    drawn = _stratified_draw(strata, most, rng)
    # Missing values must compare equal, so they become infinity, which no real value is.
    keys = np.column_stack([np.nan_to_num(values[drawn], nan=np.inf), y[drawn]])
    order = np.lexsort(keys.T[::-1])
    changes = keys[order[1:]] != keys[order[:-1]]
    starts = np.flatnonzero(np.concatenate([[True], changes.any(axis=1)]))
    same_x = np.cumsum(np.concatenate([[0], changes[:, :-1].any(axis=1)]))[starts]
    unit = float(weights[drawn].max())
    merged = np.add.reduceat(weights[drawn][order] / unit, starts)
    firsts = drawn[order[starts]]

    total = float(merged.sum())
    disagreeing = merged[np.bincount(same_x)[same_x] > 1].sum() / total
    if disagreeing > DISAGREEING:
        is_tally = disagreeing > TALLY_DISAGREEING and len(merged) <= FEWEST_OBSERVATIONS
        floor = min(total * unit, TALLY_OBSERVATIONS if is_tally else FEWEST_OBSERVATIONS)
        # The lower quartile of the merged weights is taken as one observation.
        count = max(total / np.quantile(merged, 0.25), floor)
        left_out = np.minimum(total / (count * merged), 1)
    else:
        floor = min(total * unit, FEWEST_AGREEING)
        count = max(total**2 / (merged @ merged), floor)  # Kish's effective sample size.
        left_out = np.minimum(max(min(1 / unit, total), total / FEWEST_AGREEING) / merged, 1)
    shuffled = rng.permutation(len(merged))
    return Rows(
        values=values[firsts[shuffled]],
        y=y[firsts[shuffled]],
        weights=(count * merged / total)[shuffled],
        left_out=left_out[shuffled],
        observations_per_row=count / len(drawn),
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

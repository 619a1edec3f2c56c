"""What a row's copies in the training table say of it, beyond what its neighbours do.

It is a random effect for each distinct row, and changes no prediction for any other row.
"""

import numpy as np

from rlr.models.energy import constants as const
from rlr.models.energy.functions import Positions, row_keys
from rlr.models.energy.model import Repeats, linked
from rlr.models.energy.solver.prior import sums_by
from rlr.models.energy.solver.rows import DistinctRows, FitProblem
from rlr.models.gaussians import Array


def find_repeats(
    features: list[int],
    positions: Positions,
    problem: FitProblem,
    distinct: DistinctRows,
    held_out: Array,
    in_own_units: tuple[Array, Array],
) -> Repeats | None:
    """Weigh the copies against the sample's held-out u, by leaving out one copy at a time.

    `in_own_units` has the problem's target, and its held-out mean.
    """
    copies, (y, held_out_y) = distinct.copies, in_own_units
    keys, group = np.unique(row_keys(positions, features), return_inverse=True)
    weights = problem.weights * (copies.sum() / problem.weights.sum())
    totals, sums = np.bincount(group, weights), sums_by(group, weights[:, None] * problem.y)
    rows = np.flatnonzero(np.bincount(group, copies)[group[: len(held_out)]] > 1)
    repeated, loss = problem.rows(rows), problem.loss
    one = (weights / copies)[rows, None]
    others, other_sums = totals[group[rows], None] - one, sums[group[rows]] - one * repeated.y
    mean = loss.mean(held_out[rows])
    # How many copies the model's own prediction may count as.
    strengths = 2.0 ** np.arange(-5, 8)
    pooled = ((strength * mean + other_sums) / (strength + others) for strength in strengths)
    losses = [repeated.total_loss(linked(each, loss.link)) for each in pooled]
    if repeated.total_loss(held_out[rows]) - min(losses) < const.REPEATS_GAIN:
        return None
    means = sums_by(group, weights[:, None] * y) / totals[:, None]
    shares = totals / (totals + strengths[np.argmin(losses)])
    # The model's own prediction has seen the copies. Pool with the held-out one where there is
    # one, as was just tested, so that they do not count twice.
    counts = np.bincount(group[: len(held_out)], minlength=len(keys))
    has = counts > 0
    own = sums_by(group[: len(held_out)], held_out_y, len(keys))[has] / counts[has, None]
    means[has] += (1 - shares[has, None]) * (own - means[has])
    shares[has] = 1
    return Repeats(features, keys, means, distinct.trust * shares, loss.link)

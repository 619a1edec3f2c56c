"""What a row's copies in the training table say of it, beyond what its neighbours do.

It is a random effect for each distinct row, and changes no prediction for any other row.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlr.models.energy.solver.losses import Loss
from rlr.models.energy.solver.prior import sums_by
from rlr.models.energy.solver.rows import Problem
from rlr.models.energy.terms.bases.axes import Axis, Positions
from rlr.models.gaussians import Array

# How many copies the model's own prediction may count as.
STRENGTHS = 2.0 ** np.arange(-5, 8)
# The copies are used only if they lower the held-out loss by this many nats.
LEAST_GAIN = 10.0


@dataclass(frozen=True)
class Repeats:
    """By each training row's sorted key: its copies' mean y, and the share that mean is given."""

    keys: NDArray[np.uint64]
    means: Array
    shares: Array
    loss: Loss

    def applied(self, u: Array, axes: list[Axis], positions: Positions) -> Array:
        keys = _keys(axes, positions)
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        share = self.shares[at, None]
        pooled = self.loss.link((1 - share) * self.loss.mean(u) + share * self.means[at])
        return np.where((self.keys[at] == keys)[:, None], pooled, u)


def find_repeats(
    axes: list[Axis],
    positions: Positions,
    problem: Problem,
    copies: Array,
    held_out: Array,
    y: Array,
) -> Repeats | None:
    """Weigh the copies against the sample's held-out u, by leaving out one copy at a time.

    y is the problem's target in its own units.
    """
    keys, group = np.unique(_keys(axes, positions), return_inverse=True)
    weights = problem.weights * (copies.sum() / problem.weights.sum())
    totals, sums = np.bincount(group, weights), sums_by(group, weights[:, None] * problem.y)
    rows = np.flatnonzero(np.bincount(group, copies)[group[: len(held_out)]] > 1)
    repeated, loss = problem.rows(rows), problem.loss
    one = (weights / copies)[rows, None]
    others, other_sums = totals[group[rows], None] - one, sums[group[rows]] - one * repeated.y
    mean = loss.mean(held_out[rows])
    losses = [
        repeated.total_loss(loss.link((strength * mean + other_sums) / (strength + others)))
        for strength in STRENGTHS
    ]
    if repeated.total_loss(held_out[rows]) - min(losses) < LEAST_GAIN:
        return None
    means = sums_by(group, weights[:, None] * y) / totals[:, None]
    return Repeats(keys, means, totals / (totals + STRENGTHS[np.argmin(losses)]), loss)


def _keys(axes: list[Axis], positions: Positions) -> NDArray[np.uint64]:
    """Hash the positions, which a change in a value's last digits seldom moves."""
    keys = np.zeros(len(positions), np.uint64)
    for axis, column in zip(axes, positions.T, strict=True):
        if axis.varies:
            keys = (keys + column.view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
            keys ^= keys >> np.uint64(29)
    return keys

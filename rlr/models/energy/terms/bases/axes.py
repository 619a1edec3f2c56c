"""Each feature's grid of nodes. A function of the feature is a table with a row for each node.

A value's position is its fractional index among the nodes, at which a table is read by linear
interpolation. The last two nodes stand for a missing value and for a level that fit never saw. An
ordered feature also has a node beyond each end of its training range.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from rlr.models.energy.solver.design import BLOCK_ROWS
from rlr.models.energy.solver.threads import SERIAL, Threads
from rlr.models.gaussians import Array

Positions = NDArray[np.float32]
MOST_NODES = 256
# The two outer nodes lie this share of the training range beyond it. Past them all is flat.
OVERHANG = 0.25
# A gross outlier lies this many times the 2% to 98% range beyond that range.
FENCE = 0.5


@dataclass(frozen=True)
class Axis:
    """The nodes' values, or a category's codes, and the share of the rows' weight at each node."""

    nodes: Array
    is_category: bool
    mass: Array

    @property
    def size(self) -> int:
        return len(self.nodes) + 2

    @property
    def is_ordered(self) -> bool:
        """Whether it holds numbers of three values or more, and so has outer nodes."""
        return not self.is_category and len(self.nodes) > 2

    @property
    def varies(self) -> bool:
        return int(np.count_nonzero(self.mass)) > 1

    def locate(self, values: Array) -> Positions:
        m = len(self.nodes)
        positions = (
            np.array(values) if self.is_category else np.interp(values, self.nodes, np.arange(m))
        )
        positions[np.isnan(values)], positions[np.isinf(values)] = m, m + 1
        return positions.astype(np.float32)

    @cached_property
    def ranks(self) -> Array:
        """Each node's rank in [0, 1]: the mean of its ranks by weight and among distinct values."""
        mass = self.mass[1:-3] / self.mass[1:-3].sum() + 1 / (len(self.nodes) - 2)
        middles = np.cumsum(mass) - mass / 2
        return np.concatenate([[0], (middles - middles[0]) / (middles[-1] - middles[0]), [1]])

    @cached_property
    def fenced(self) -> Array:
        """The nodes' values in units of the 2% to 98% range, with gross outliers clipped."""
        ends = np.searchsorted(self.ranks, [0.02, 0.98])
        low, high = self.nodes[min(ends[0], ends[1] - 1)], self.nodes[ends[1]]
        allowance = FENCE * (high - low)
        return (np.clip(self.nodes, low - allowance, high + allowance) - low) / (high - low)

    def centred(self, table: Array) -> Array:
        """Centre a table and extend it to all nodes, with 0 for what the rows never held."""
        mass = self.mass[: len(table)]
        whole = np.zeros((self.size, table.shape[1]))
        whole[: len(table)] = table - mass @ table / mass.sum()
        unvisited = self.mass == 0
        if not self.is_category:
            unvisited[:-2] = False
        whole[unvisited] = 0
        return whole

    def variance(self, table: Array) -> float:
        """Return the total variance of a centred table's columns."""
        return float(np.sum(self.mass @ table**2))


def find_axis(values: Array, weights: Array, n_levels: int | None) -> Axis:
    """Return the axis of a category, or of numbers if n_levels is None. The weights sum to 1."""
    nodes = _nodes(values) if n_levels is None else np.arange(float(n_levels))
    bare = Axis(nodes, n_levels is not None, np.empty(0))
    return Axis(nodes, bare.is_category, spread(bare.locate(values), weights, bare.size))


def locate(
    axes: list[Axis], values: Array, threads: Threads = SERIAL, rows: NDArray[np.intp] | None = None
) -> Positions:
    """Return the positions of the given rows of the values, or of all."""
    positions = np.empty((len(values if rows is None else rows), len(axes)), np.float32, order="F")

    def fill(batch: slice) -> None:
        block = values[batch if rows is None else rows[batch]]
        for j, axis in enumerate(axes):
            positions[batch, j] = axis.locate(block[:, j])

    threads.map(fill, gen_batches(len(positions), BLOCK_ROWS))
    return positions


def split(positions: NDArray) -> tuple[NDArray[np.intp], NDArray]:
    """Return the node at or below each position, and the fraction of the way to the next."""
    whole = np.floor(positions)
    return whole.astype(np.intp), positions - whole


def read(table: NDArray, positions: NDArray) -> NDArray:
    """Return the table's rows at the positions."""
    node, fraction = split(positions)
    below = table.take(node, axis=0)
    rise = table.take(node + 1, axis=0, mode="clip")
    rise -= below
    rise *= fraction if table.ndim == 1 else fraction[:, None]
    return np.add(below, rise, out=below)


def spread(positions: Positions, amounts: Array, size: int) -> Array:
    """Share each row's amount between its two nodes: the transpose of `read`."""
    node, fraction = split(positions)
    upper = np.bincount(node, amounts * fraction, size)
    totals = np.subtract(np.bincount(node, amounts, size), upper, dtype=float)
    totals[1:] += upper[:-1]
    return totals


def _nodes(values: Array) -> Array:
    distinct = np.unique(values[np.isfinite(values)])
    if not len(distinct):
        return np.zeros(1)
    if np.ptp(distinct) <= 4 * np.spacing(np.abs(distinct).max()):
        return distinct[:1]
    if len(distinct) == 2:
        return distinct
    picked = np.linspace(0, len(distinct) - 1, min(len(distinct), MOST_NODES))
    inner = distinct[picked.round().astype(int)]
    overhang = OVERHANG * np.ptp(inner)
    return np.concatenate([[inner[0] - overhang], inner, [inner[-1] + overhang]])

"""Each feature's grid of nodes, with how the training rows lie on it.

An ordered feature also has a node beyond each end of its training range.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rlr.models.energy import constants as const
from rlr.models.energy.functions import Index, Nodes, Positions, batches, locate, split
from rlr.models.energy.solver.threads import Threads
from rlr.models.gaussians import Array


@dataclass(frozen=True)
class Axis(Nodes):
    """A grid, and the share of the rows' weight at each node."""

    mass: Array

    @property
    def is_ordered(self) -> bool:
        """Whether it holds numbers of three values or more, and so has outer nodes."""
        return not self.is_category and len(self.nodes) > 2

    @property
    def varies(self) -> bool:
        return int(np.count_nonzero(self.mass)) > 1

    @property
    def seen(self) -> Index:
        """The nodes within the training range, and that of missing values if there were any."""
        nodes = np.arange(len(self.nodes))[slice(1, -1) if self.is_ordered else slice(None)]
        if not self.mass[-2]:
            return nodes
        return np.append(nodes if self.mass[:-2].any() else nodes[:0], len(self.nodes))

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
        allowance = const.FENCE * (high - low)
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


def find_axis(values: Array, weights: Array, n_levels: int | None, fewest_rows: int = 1) -> Axis:
    """Return the axis of a category, or of numbers if n_levels is None. The weights sum to 1."""
    nodes = _nodes(values, fewest_rows) if n_levels is None else np.arange(float(n_levels))
    grid = Nodes(nodes, n_levels is not None)
    # Each row's weight is shared between its two nodes.
    node, fraction = split(grid.locate(values).astype(np.float32))
    upper = np.bincount(node, weights * fraction, grid.size)
    mass = np.subtract(np.bincount(node, weights, grid.size), upper, dtype=float)
    mass[1:] += upper[:-1]
    return Axis(nodes, grid.is_category, mass)


def locate_rows(axes: list[Axis], values: Array, rows: Index, threads: Threads) -> Positions:
    """Return the positions of these rows of the values, in single precision to save memory."""
    positions = np.empty((len(rows), len(axes)), np.float32, order="F")

    def fill(batch: slice) -> None:
        positions[batch] = locate([*axes], values[rows[batch]])

    threads.map(fill, batches(len(rows), const.BLOCK_ROWS))
    return positions


def _nodes(values: Array, fewest_rows: int) -> Array:
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if counts.sum() < fewest_rows:
        return np.zeros(1)
    if np.ptp(distinct) <= 4 * np.spacing(np.abs(distinct).max()):
        return distinct[:1]
    if counts.min() < fewest_rows:
        distinct = _means_of_runs(distinct, counts, fewest_rows)
    if len(distinct) <= 2:
        return distinct
    picked = np.linspace(0, len(distinct) - 1, min(len(distinct), const.MOST_NODES))
    inner = distinct[picked.round().astype(int)]
    overhang = const.OVERHANG * np.ptp(inner)
    return np.concatenate([[inner[0] - overhang], inner, [inner[-1] + overhang]])


def _means_of_runs(distinct: Array, counts: Index, fewest_rows: int) -> Array:
    """Cut the sorted values into runs of so many rows or more, and return each run's mean."""
    totals = np.cumsum(counts)
    following = (np.searchsorted(totals, totals - counts + fewest_rows) + 1).tolist()
    starts = [0]
    # A last run that would be too short joins the one before it.
    while (start := following[starts[-1]]) < len(counts) and following[start] <= len(counts):
        starts.append(start)
    return np.add.reduceat(distinct * counts, starts) / np.add.reduceat(counts, starts)

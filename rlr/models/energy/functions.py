"""The functions that a fitted model adds up: curves, surfaces, kernels and effects of values.

Each feature has a grid of nodes, and a value's position is its fractional index among them. A
table has a row for each node, and is read at a position by linear interpolation. Every function
takes n × d positions, and returns n × K values in the precision of its `table`, of K columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rlr.models.energy import constants as const
from rlr.models.gaussians import Array, squared_norms

Positions = NDArray[np.floating]
Index = NDArray[np.intp]


class Unsaved:
    """Holds a `value` that no pickle, copy or saved model takes along."""

    __slots__ = ("__dict__", "value")
    value: Any

    def __getstate__(self) -> None:
        return None


@dataclass(frozen=True)
class Nodes:
    """A feature's nodes: numbers in order, or a category's codes.

    Two more nodes follow, for a missing value (NaN) and for one that fit never saw (infinity).
    """

    nodes: Array
    is_category: bool

    @property
    def size(self) -> int:
        return len(self.nodes) + 2

    def locate(self, values: Array) -> Array:
        m = len(self.nodes)
        found = values.copy() if self.is_category else np.interp(values, self.nodes, np.arange(m))
        found[np.isnan(values)], found[np.isinf(values)] = m, m + 1
        return found


@dataclass(frozen=True)
class Curve:
    """A function of one feature."""

    feature: int
    table: NDArray

    def __call__(self, positions: Positions) -> NDArray:
        return read(self.table, positions[:, self.feature])


@dataclass(frozen=True)
class Surface:
    """A function of two features, bilinear on a coarser grid, which the table lists row by row.

    `places` gives the position of each feature's nodes in that grid.
    """

    features: tuple[int, int]
    places: tuple[Array, Array]
    shape: tuple[int, int]
    table: NDArray

    def __call__(self, positions: Positions) -> NDArray:
        cells, weights = self.corners(positions)
        return np.einsum("cn,cnk->nk", weights, self.table.take(cells, axis=0))

    def corners(self, positions: Positions) -> tuple[Index, NDArray]:
        """Return the four rows of the table around each position, and their weights, 4 × n."""
        (i, s), (j, t) = (
            split(read(places.astype(self.table.dtype), positions[:, feature]))
            for feature, places in zip(self.features, self.places, strict=True)
        )
        height, width = self.shape
        i_next, j_next = np.minimum(i + 1, height - 1), np.minimum(j + 1, width - 1)
        cells = [row * width + column for row in (i, i_next) for column in (j, j_next)]
        return np.array(cells), np.array([p * q for p in (1 - s, s) for q in (1 - t, t)])


@dataclass(frozen=True)
class Kernel:
    """Σⱼ tableⱼ exp(−|x − centreⱼ|²), where x is the `coordinates` side by side."""

    coordinates: list[Curve]
    centres: Array
    table: NDArray

    def __call__(self, positions: Positions) -> NDArray:
        return np.vstack([k @ self.table for _, k in self.blocks(positions)])

    def blocks(self, positions: Positions) -> Iterator[tuple[slice, NDArray]]:
        """Yield the Gaussians' values a few rows at a time, with the rows of each block."""
        x = embed(self.coordinates, positions, self.table.dtype)
        factors = centre_factors(self.centres).astype(x.dtype)
        for rows in batches(len(x), const.KERNEL_ROWS):
            yield rows, kernel_matrix(x[rows], factors)


@dataclass(frozen=True)
class Cell:
    """A local model: some of the training rows, their coefficients, and the cuts around them."""

    rows: Index
    table: Array
    directions: Array
    offsets: Array

    def share(self, x: Array) -> Array:
        """Return its share at each point. Across each cut, that falls linearly from 1 to 0."""
        return np.clip(x @ self.directions.T + self.offsets, 0, 1).prod(axis=1)


@dataclass(frozen=True)
class Process:
    """A Gaussian process: Σ over cells of share(x) Σⱼ tableⱼ exp(−|x − centreⱼ|^(2 power)).

    Its centres are training rows. They are kept as positions, far fewer than their coordinates.
    Where the noise keeps the coefficients small, `is_single` takes the kernel's logarithms and
    exponentials in single precision, which saves a third of the time.
    """

    coordinates: list[Curve]
    power: float
    centres: Positions
    cells: list[Cell]
    is_single: bool = False
    # By cell: its centres' factors, for those who predict a few rows at a time.
    cache: Unsaved = field(default_factory=Unsaved)

    def __call__(self, positions: Positions) -> Array:
        x = embed(self.coordinates, positions)
        f = np.zeros((len(x), self.cells[0].table.shape[1]))
        dtype = np.float32 if self.is_single else np.float64
        for i, cell in enumerate(self.cells):
            share = cell.share(x)
            if len(rows := np.flatnonzero(share)):
                factors = self._factors(i, keep=len(x) < const.KERNEL_ROWS)
                for part in batches(len(rows), const.KERNEL_ROWS):
                    k = kernel_matrix(x[rows[part]], factors, self.power, dtype)
                    f[rows[part]] += share[rows[part], None] * (k @ cell.table)
        return f

    def _factors(self, i: int, keep: bool) -> Array:
        self.cache.value = kept = getattr(self.cache, "value", {})
        if i in kept:
            return kept[i]
        factors = centre_factors(embed(self.coordinates, self.centres[self.cells[i].rows]))
        return kept.setdefault(i, factors) if keep else factors


@dataclass(frozen=True)
class Lookup:
    """An effect for some exact values of the `features`, and 0 for others. The keys are sorted."""

    features: list[int]
    keys: NDArray[np.uint64]
    table: Array

    def __call__(self, positions: Positions) -> Array:
        keys = row_keys(positions, self.features)
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return self.table[at] * (self.keys[at] == keys)[:, None]


Term = Curve | Surface | Kernel


def row_keys(positions: Positions, features: list[int]) -> NDArray[np.uint64]:
    """Hash the positions in single precision, so that a value's last digits seldom matter."""
    keys = np.zeros(len(positions), np.uint64)
    for j in features:
        bits = positions[:, j].astype(np.float32).view(np.uint32)
        keys = (keys + bits) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys


def centre_factors(centres: NDArray) -> NDArray:
    """Return the rows (2xⱼ, −1, −|xⱼ|²), whose product with (x, |x|², 1) is −|x − xⱼ|²."""
    ones = np.ones(len(centres), centres.dtype)
    return np.column_stack([2 * centres, -ones, -squared_norms(centres)])


def negative_squares(x: NDArray, factors: NDArray) -> NDArray:
    """Return −r² between the points and the centres, by one matrix product."""
    return np.column_stack([x, squared_norms(x), np.ones(len(x), x.dtype)]) @ factors.T


def kernel_matrix(
    x: NDArray, factors: NDArray, power: float = 1.0, dtype: DTypeLike | None = None
) -> NDArray:
    """Return exp(−(r²)ᵖ), points × centres. A power under 1 gets a softened r²."""
    k = negative_squares(x, factors).astype(dtype or x.dtype, copy=False)
    if power != 1:
        np.log(softened(k), out=k)
        k *= power
        np.negative(np.exp(k, out=k), out=k)
    return np.exp(np.clip(k, const.LEAST_EXPONENT, 0, out=k), out=k)


def softened(negative: NDArray) -> NDArray:
    """Overwrite −r² with r² plus a little, since a small power would magnify its rounding error."""
    np.subtract(const.SOFTENING, negative, out=negative)
    # NumPy clips three times as fast as it takes a maximum.
    return np.clip(negative, const.SOFTENING, np.inf, out=negative)


def embed(curves: list[Curve], positions: Positions, dtype: DTypeLike = np.float64) -> NDArray:
    """Return the curves' values side by side."""
    return np.hstack(
        [read(c.table.astype(dtype, copy=False), positions[:, c.feature]) for c in curves]
    )


def locate(grids: list[Nodes], values: Array) -> Array:
    return np.array([grid.locate(column) for grid, column in zip(grids, values.T, strict=True)]).T


def split(positions: NDArray) -> tuple[Index, NDArray]:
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


def batches(n: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]

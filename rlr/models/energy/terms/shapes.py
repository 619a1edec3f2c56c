"""The shapes of a term, each of which turns the rows' positions into a matrix R."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csr_array

from rlr.models.energy.kernel.basis import centre_factors, gaussian_block
from rlr.models.energy.terms.bases.axes import Positions, read, split
from rlr.models.gaussians import Array

# Rows of Φ in one block: few enough to stay in the cache.
KERNEL_ROWS = 256


@dataclass(frozen=True)
class Curve:
    """A function of one feature, linear between its nodes."""

    feature: int
    size: int

    @property
    def features(self) -> tuple[int]:
        return (self.feature,)

    def times(self, positions: Positions, table: NDArray) -> NDArray:
        return read(table, positions[:, self.feature])

    def gather(self, positions: Positions, amounts: NDArray) -> NDArray:
        node, fraction = split(positions[:, self.feature])
        nodes = [node, np.minimum(node + 1, self.size - 1)]
        return _sparse(nodes, [1 - fraction, fraction], self.size).T @ amounts


@dataclass(frozen=True)
class Surface:
    """A function of two features, bilinear on a grid. `places` gives each node's place in it."""

    features: tuple[int, int]
    places: tuple[Array, Array]
    shape: tuple[int, int]

    def times(self, positions: Positions, table: NDArray) -> NDArray:
        return self.matrix(positions, table.dtype) @ table

    def gather(self, positions: Positions, amounts: NDArray) -> NDArray:
        return self.matrix(positions, amounts.dtype).T @ amounts

    def matrix(self, positions: Positions, dtype: DTypeLike = np.float64) -> csr_array:
        (i, s), (j, t) = (
            split(read(places.astype(dtype), positions[:, feature]))
            for feature, places in zip(self.features, self.places, strict=True)
        )
        height, width = self.shape
        i_next, j_next = np.minimum(i + 1, height - 1), np.minimum(j + 1, width - 1)
        cells = [row * width + column for row in (i, i_next) for column in (j, j_next)]
        return _sparse(cells, [p * q for p in (1 - s, s) for q in (1 - t, t)], height * width)


@dataclass(frozen=True)
class Kernel:
    """exp(−c |x − xⱼ|²/2) for centres xⱼ, in coordinates x that are read from tables by feature."""

    features: list[int]
    tables: list[Array]
    centres: Array
    c: float

    def times(self, positions: Positions, table: NDArray) -> NDArray:
        x = embed(self.features, self.tables, positions, table.dtype)
        return np.vstack([phi @ table for _, phi in self.blocks(x)])

    def gather(self, positions: Positions, amounts: NDArray) -> NDArray:
        x = embed(self.features, self.tables, positions, amounts.dtype)
        return np.sum([phi.T @ amounts[rows] for rows, phi in self.blocks(x)], axis=0, dtype=float)

    def matrix(self, x: NDArray) -> NDArray:
        return np.vstack([phi for _, phi in self.blocks(x)])

    def blocks(self, x: NDArray) -> Iterator[tuple[slice, NDArray]]:
        """Yield Φ at the coordinates a few rows at a time, with the rows of each block."""
        right = (self.c * centre_factors(self.centres)).astype(x.dtype)
        for start in range(0, len(x), KERNEL_ROWS):
            rows = slice(start, start + KERNEL_ROWS)
            yield rows, gaussian_block(x[rows], right)


def embed(
    features: list[int], tables: list[Array], positions: Positions, dtype: DTypeLike = np.float64
) -> NDArray:
    pairs = zip(features, tables, strict=True)
    return np.hstack([read(table.astype(dtype, copy=False), positions[:, j]) for j, table in pairs])


def _sparse(columns: list[NDArray], entries: list[NDArray], width: int) -> csr_array:
    """Return the matrix whose row i has entries[k][i] in column columns[k][i]."""
    n, per_row = len(columns[0]), len(columns)
    indices = np.stack(columns, axis=1, dtype=np.int32).ravel()
    starts = np.arange(0, n * per_row + 1, per_row, dtype=np.int32)
    return csr_array((np.stack(entries, axis=1).ravel(), indices, starts), shape=(n, width))

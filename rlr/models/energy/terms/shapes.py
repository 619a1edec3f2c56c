"""The three shapes of a term. Each turns rows' positions into a matrix R, and a term is R·table."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csr_array
from sklearn.utils import gen_batches

from rlr.models.energy.kernel.basis import Gaussians
from rlr.models.energy.solver.threads import each
from rlr.models.energy.terms.axes import BLOCK_ROWS, Positions, read, split
from rlr.models.gaussians import Array


@dataclass(frozen=True)
class Curve:
    """A function of one feature, linear between its nodes."""

    feature: int
    size: int

    @property
    def features(self) -> tuple[int]:
        return (self.feature,)

    def matrix(self, positions: Positions, dtype: DTypeLike = np.float64) -> csr_array:
        node, fraction = split(positions[:, self.feature])
        nodes = [node, np.minimum(node + 1, self.size - 1)]
        fraction = fraction.astype(dtype)
        return _sparse(nodes, [1 - fraction, fraction], self.size)


@dataclass(frozen=True)
class Surface:
    """A function of two features, bilinear on a grid. `places` gives each node's place in it."""

    features: tuple[int, int]
    places: tuple[Array, Array]
    shape: tuple[int, int]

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
    """Gaussians in coordinates that are read, feature by feature, from tables."""

    features: list[int]
    tables: list[Array]
    gaussians: Gaussians

    def matrix(self, positions: Positions, dtype: DTypeLike = np.float64) -> NDArray:
        return self.gaussians.matrix(embed(self.features, self.tables, positions), dtype)


Shape = Curve | Surface | Kernel


@dataclass(frozen=True)
class Function:
    """K functions: an intercept, plus each shape's R times its table."""

    terms: list[tuple[Shape, Array]]
    intercept: Array

    def __call__(
        self, positions: Positions, dtype: DTypeLike = np.float64, threads: int = 1
    ) -> Array:
        u = np.tile(self.intercept, (len(positions), 1))
        terms = [(shape, table.astype(dtype)) for shape, table in self.terms]

        def add(batch: slice) -> None:
            for shape, table in terms:
                u[batch] += shape.matrix(positions[batch], dtype) @ table

        each(add, gen_batches(len(positions), BLOCK_ROWS), threads)
        return u


def embed(features: list[int], tables: list[Array], positions: Positions) -> Array:
    pairs = zip(features, tables, strict=True)
    return np.hstack([read(table, positions[:, feature]) for feature, table in pairs])


def _sparse(columns: list[NDArray], entries: list[NDArray], width: int) -> csr_array:
    """Return the matrix whose row i has entries[k][i] in column columns[k][i]."""
    n, each = len(columns[0]), len(columns)
    indices = np.stack(columns, axis=1, dtype=np.int32).ravel()
    starts = np.arange(0, n * each + 1, each, dtype=np.int32)
    return csr_array((np.stack(entries, axis=1).ravel(), indices, starts), shape=(n, width))

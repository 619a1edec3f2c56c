"""Bases in which every penalty is a plain ridge, and the matrix Z that they make together."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray
from sklearn.utils import gen_batches

from rlr.models.energy.solver.losses import Loss
from rlr.models.energy.solver.posterior import GRAM_ROWS
from rlr.models.energy.solver.prior import Kind
from rlr.models.energy.solver.threads import SERIAL, Threads
from rlr.models.gaussians import Array

# Rows handled at a time: few enough for the cache, and enough to hide the cost of a call.
BLOCK_ROWS = 8192
HESSIAN_ROWS_PER_COLUMN = 12
# A row whose amounts are under this share of the mean is skipped in a gradient.
FLAT = 1e-4


class Shape(Protocol):
    """Turns rows x into a matrix R. Both products keep the precision of their second argument."""

    def times(self, x: NDArray, table: NDArray, /) -> NDArray:
        """Return R·table."""

    def gather(self, x: NDArray, amounts: NDArray, /) -> NDArray:
        """Return Rᵀ·amounts."""


@dataclass(frozen=True)
class Basis:
    """A term's columns in Z: R·transform − mean for its shape's R, in blocks of (kind, width)."""

    shape: Shape
    transform: Array
    mean: Array
    blocks: list[tuple[Kind, int]]

    @property
    def width(self) -> int:
        return self.transform.shape[1]

    def matrix(self, x: NDArray, dtype: DTypeLike) -> NDArray:
        Z = self.shape.times(x, self.transform.astype(dtype, copy=False))
        Z -= self.mean.astype(dtype)
        return Z


@dataclass(frozen=True)
class Function:
    """K functions: an intercept, plus each shape's R times its table."""

    terms: list[tuple[Shape, Array]]
    intercept: Array

    def __call__(
        self, x: NDArray, dtype: DTypeLike = np.float64, threads: Threads = SERIAL
    ) -> Array:
        u = np.tile(self.intercept, (len(x), 1))
        terms = [(shape, table.astype(dtype)) for shape, table in self.terms]

        def add(batch: slice) -> None:
            for shape, table in terms:
                u[batch] += shape.times(x[batch], table)

        threads.map(add, gen_batches(len(x), BLOCK_ROWS))
        return u


def spans(bases: list[Basis]) -> list[slice]:
    """Return each basis's columns in Z, whose first column is the intercept's."""
    ends = np.cumsum([1, *(basis.width for basis in bases)]).tolist()
    return [slice(*pair) for pair in pairwise(ends)]


def function_of(bases: list[Basis], w: Array) -> Function:
    """Return the functions Zw."""
    parts = [(basis, w[span]) for basis, span in zip(bases, spans(bases), strict=True)]
    terms = [(basis.shape, basis.transform @ part) for basis, part in parts]
    return Function(terms, w[0] - sum(basis.mean @ part for basis, part in parts))


@dataclass(frozen=True)
class Dense:
    """Z, held in memory."""

    Z: NDArray

    @classmethod
    def of(
        cls, bases: list[Basis], x: NDArray, dtype: DTypeLike, threads: Threads = SERIAL
    ) -> "Dense":
        Z = np.ones((len(x), 1 + sum(basis.width for basis in bases)), dtype)

        def fill(batch: slice) -> None:
            for basis, span in zip(bases, spans(bases), strict=True):
                Z[batch, span] = basis.matrix(x[batch], dtype)

        threads.map(fill, gen_batches(len(Z), GRAM_ROWS))
        return cls(Z)

    def times(self, w: Array) -> Array:
        return (self.Z @ w.astype(self.Z.dtype)).astype(np.float64)

    def gather(self, amounts: Array) -> Array:
        return (self.Z.T @ amounts.astype(self.Z.dtype)).astype(np.float64)

    def rows(self, which: slice) -> "Dense":
        return Dense(self.Z[which])

    def curvature(self, loss: Loss, y: Array, u: Array) -> Array:
        return loss.derivatives(y, u)[1]

    def draw(self, shares: Array, effort: int) -> tuple["Dense", NDArray[np.intp], Array]:
        """Return the rows that make the Hessian, their positions, and the chance that each had."""
        return self, np.arange(len(self.Z)), np.ones(len(self.Z))


@dataclass(frozen=True)
class Streamed:
    """The same for a table too long to hold Z, which is computed again a block at a time.

    A product costs n·p at most. The Hessian would cost n·p², so it comes from a sample of the
    rows, drawn by their curvature times `emphasis`.
    """

    bases: list[Basis]
    x: NDArray
    emphasis: Array
    dtype: DTypeLike
    threads: Threads
    rng: np.random.RandomState

    def times(self, w: Array) -> Array:
        return function_of(self.bases, w)(self.x, self.dtype, self.threads)

    def gather(self, amounts: Array) -> Array:
        def of_block(batch: slice) -> Array:
            x, block = (
                np.asfortranarray(self.x[steep[batch]]),
                amounts[steep[batch]].astype(self.dtype),
            )
            total = block.sum(axis=0, dtype=np.float64)
            sums = (
                basis.transform.T @ basis.shape.gather(x, block) - np.outer(basis.mean, total)
                for basis in self.bases
            )
            return np.vstack([total, *sums])

        sizes = np.abs(amounts).sum(axis=1)
        steep = np.flatnonzero(sizes >= FLAT * sizes.mean())
        batches = gen_batches(len(steep), BLOCK_ROWS)
        return np.sum(self.threads.map(of_block, batches), axis=0)

    def rows(self, which: slice | NDArray[np.intp]) -> Dense:
        return Dense.of(self.bases, np.asfortranarray(self.x[which]), self.dtype, self.threads)

    def curvature(self, loss: Loss, y: Array, u: Array) -> Array:
        return loss.safe_curvature(y, u)

    def draw(self, shares: Array, effort: int) -> tuple[Dense, NDArray[np.intp], Array]:
        # Each class's curvatures sum to 1, so that a rare class gets its part of the drawn rows.
        importance = shares.sum(axis=1) * self.emphasis
        p, K = max(sum(basis.width for basis in self.bases), 500), min(shares.shape[1], 9)
        wanted = effort * HESSIAN_ROWS_PER_COLUMN * p * K**0.5
        chance = np.minimum(importance * (wanted / importance.sum()), 1)
        drawn = np.flatnonzero(self.rng.random_sample(len(chance)) < chance)
        return self.rows(drawn), drawn, chance[drawn]


Design = Dense | Streamed

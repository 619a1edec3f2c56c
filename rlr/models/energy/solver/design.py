"""Bases in which every penalty is a plain ridge, and the matrix Z that they make together."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csr_array

from rlr.models.energy import constants as const
from rlr.models.energy.functions import (
    Curve,
    Index,
    Kernel,
    Positions,
    Surface,
    Term,
    batches,
    split,
)
from rlr.models.energy.model import Summand
from rlr.models.energy.solver.losses import Loss
from rlr.models.energy.solver.prior import Kind
from rlr.models.energy.solver.threads import SERIAL, Threads
from rlr.models.gaussians import Array


@dataclass(frozen=True)
class Basis:
    """Columns of Z: a term's values minus their mean, in blocks of (kind, width)."""

    term: Term
    blocks: list[tuple[Kind, int]]
    mean: Array | float = 0.0

    @property
    def width(self) -> int:
        return self.term.table.shape[1]

    def matrix(self, x: Positions, dtype: DTypeLike) -> NDArray:
        term = in_precision(self.term, dtype)
        # A sparse product is quicker than four look-ups in a wide table.
        Z = interpolation(term, x) @ term.table if isinstance(term, Surface) else term(x)
        Z -= np.asarray(self.mean, dtype)
        return Z


def in_precision(term: Term, dtype: DTypeLike) -> Term:
    return replace(term, table=term.table.astype(dtype, copy=False))


def interpolation(term: Curve | Surface, x: Positions) -> csr_array:
    """Return the matrix R for which the term's values are R·table."""
    if isinstance(term, Surface):
        cells, weights = term.corners(x)
    else:
        node, fraction = split(x[:, term.feature])
        cells = np.array([node, np.minimum(node + 1, len(term.table) - 1)])
        weights = np.array([1 - fraction, fraction])
    starts = np.arange(0, cells.size + 1, len(cells), dtype=np.int32)
    entries = weights.T.ravel(), cells.T.astype(np.int32, order="C").ravel(), starts
    return csr_array(entries, shape=(len(x), len(term.table)))


def gathered(term: Term, x: Positions, amounts: NDArray) -> NDArray:
    """Return Rᵀ·amounts, where the term's values are R·table."""
    term = in_precision(term, amounts.dtype)
    if isinstance(term, Kernel):
        return np.sum([k.T @ amounts[rows] for rows, k in term.blocks(x)], axis=0, dtype=float)
    return interpolation(term, x).T @ amounts


def spans(bases: list[Basis]) -> list[slice]:
    """Return each basis's columns in Z, whose first column is the intercept's."""
    ends = np.cumsum([1, *(basis.width for basis in bases)]).tolist()
    return [slice(*pair) for pair in pairwise(ends)]


def terms_of(bases: list[Basis], w: Array) -> tuple[list[Term], Array]:
    """Return the terms and the intercept whose sum is Zw."""
    parts = [(basis, w[span]) for basis, span in zip(bases, spans(bases), strict=True)]
    terms = [replace(basis.term, table=basis.term.table @ part) for basis, part in parts]
    return terms, w[0] - sum((basis.mean * part.T).sum(axis=1) for basis, part in parts)


@dataclass(frozen=True)
class Dense:
    """Z, held in memory."""

    Z: NDArray

    @classmethod
    def of(
        cls, bases: list[Basis], x: Positions, dtype: DTypeLike, threads: Threads = SERIAL
    ) -> "Dense":
        Z = np.empty((len(x), 1 + sum(basis.width for basis in bases)), dtype)
        Z[:, 0] = 1

        def fill(batch: slice) -> None:
            for basis, span in zip(bases, spans(bases), strict=True):
                Z[batch, span] = basis.matrix(x[batch], dtype)

        threads.map(fill, batches(len(Z), const.GRAM_ROWS))
        return cls(Z)

    def times(self, w: Array) -> Array:
        return (self.Z @ w.astype(self.Z.dtype)).astype(np.float64)

    def gather(self, amounts: Array) -> Array:
        return (self.Z.T @ amounts.astype(self.Z.dtype)).astype(np.float64)

    def rows(self, which: slice | Index) -> "Dense":
        return Dense(self.Z[which])

    def curvature(self, loss: Loss, y: Array, u: Array) -> Array:
        return loss.derivatives(y, u)[1]

    def draw(self, shares: Array, effort: int) -> tuple["Dense", Index, Array]:
        """Return the rows that make the Hessian, their positions, and the chance that each had."""
        return self, np.arange(len(self.Z)), np.ones(len(self.Z))


@dataclass(frozen=True)
class Streamed:
    """The same for a table too long to hold Z, which is computed again a block at a time.

    A product costs n·p at most. The Hessian would cost n·p², so it comes from a sample of the
    rows, drawn by their curvature times `emphasis`.
    """

    bases: list[Basis]
    x: Positions
    emphasis: Array
    dtype: DTypeLike
    threads: Threads
    rng: np.random.RandomState

    def times(self, w: Array) -> Array:
        terms, intercept = terms_of(self.bases, w)
        total = Summand([in_precision(term, self.dtype) for term in terms], intercept)
        blocks = (self.x[rows] for rows in batches(len(self.x), const.BLOCK_ROWS))
        return np.vstack(self.threads.map(total, blocks))

    def gather(self, amounts: Array) -> Array:
        def of_block(batch: slice) -> Array:
            x = np.asfortranarray(self.x[steep[batch]])
            block = amounts[steep[batch]].astype(self.dtype)
            total = block.sum(axis=0, dtype=np.float64)
            sums = (
                basis.term.table.T @ gathered(basis.term, x, block) - np.outer(basis.mean, total)
                for basis in self.bases
            )
            return np.vstack([total, *sums])

        sizes = np.abs(amounts).sum(axis=1)
        steep = np.flatnonzero(sizes >= const.FLAT_SLOPE * sizes.mean())
        return np.sum(self.threads.map(of_block, batches(len(steep), const.BLOCK_ROWS)), axis=0)

    def rows(self, which: slice | Index) -> Dense:
        return Dense.of(self.bases, np.asfortranarray(self.x[which]), self.dtype, self.threads)

    def curvature(self, loss: Loss, y: Array, u: Array) -> Array:
        return loss.safe_curvature(y, u)

    def draw(self, shares: Array, effort: int) -> tuple[Dense, Index, Array]:
        # Each class's curvatures sum to 1, so that a rare class gets its part of the drawn rows.
        importance = shares.sum(axis=1) * self.emphasis
        p, K = max(sum(basis.width for basis in self.bases), 500), min(shares.shape[1], 9)
        wanted = effort * const.HESSIAN_ROWS_PER_COLUMN * p * K**0.5
        chance = np.minimum(importance * (wanted / importance.sum()), 1)
        drawn = np.flatnonzero(self.rng.random_sample(len(chance)) < chance)
        return self.rows(drawn), drawn, chance[drawn]


Design = Dense | Streamed

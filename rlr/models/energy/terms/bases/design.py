"""Bases in which every penalty is a plain ridge, and the matrix Z that they make together."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike, NDArray
from sklearn.utils import gen_batches

from rlr.models.energy.solver.posterior import GRAM_ROWS
from rlr.models.energy.solver.prior import INTERCEPT_TAU, Prior
from rlr.models.energy.solver.threads import map_in_threads
from rlr.models.energy.terms.bases.axes import Positions
from rlr.models.energy.terms.shapes import Function, Shape
from rlr.models.gaussians import Array


class Kind(IntEnum):
    """The kinds of block of coefficients. Prior variances are shrunk together within a kind."""

    INTERCEPT = 0
    LINE = 1
    RAMPS = 2
    LEVELS = 3
    MISSING = 4
    PAIR = 5
    KERNEL = 6
    WAVES = 7
    JUMP = 8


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

    def matrix(self, positions: Positions, dtype: DTypeLike) -> NDArray:
        Z = self.shape.times(positions, self.transform.astype(dtype, copy=False))
        Z -= self.mean.astype(dtype)
        return Z


def spans(bases: list[Basis]) -> list[slice]:
    """Return each basis's columns in Z, whose first column is the intercept's."""
    ends = np.cumsum([1, *(basis.width for basis in bases)]).tolist()
    return [slice(*pair) for pair in pairwise(ends)]


def design_matrix(
    bases: list[Basis], positions: Positions, dtype: DTypeLike, threads: int = 1
) -> NDArray:
    Z = np.ones((len(positions), 1 + sum(basis.width for basis in bases)), dtype)

    def fill(batch: slice) -> None:
        for basis, span in zip(bases, spans(bases), strict=True):
            Z[batch, span] = basis.matrix(positions[batch], dtype)

    map_in_threads(fill, gen_batches(len(Z), GRAM_ROWS), threads)
    return Z


def function_of(bases: list[Basis], w: Array) -> Function:
    """Return the functions Zw."""
    parts = [(basis, w[span]) for basis, span in zip(bases, spans(bases), strict=True)]
    terms = [(basis.shape, basis.transform @ part) for basis, part in parts]
    return Function(terms, w[0] - sum(basis.mean @ part for basis, part in parts))


def flat_prior(bases: list[Basis], n_functions: int, variance: float) -> Prior:
    """Return the prior in which the blocks of each kind share the given variance evenly."""
    blocks = [(Kind.INTERCEPT, 1), *(block for basis in bases for block in basis.blocks)]
    kind, widths = np.array(blocks).T
    # Kernels differ in width, so each is a kind by itself and their variances are not pooled.
    kind[kind == Kind.KERNEL] = len(Kind) + np.arange(np.sum(kind == Kind.KERNEL))
    block = np.repeat(np.arange(len(blocks)), widths)
    tau = np.repeat((variance / np.bincount(kind)[kind])[:, None], n_functions, axis=1)
    tau[0] = INTERCEPT_TAU
    return Prior(block, kind, tau)

"""Bases in which every penalty is a plain ridge, and the matrix Z that they make together."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rlr.models.energy.solver.prior import INTERCEPT_TAU, Prior
from rlr.models.energy.terms.axes import Positions
from rlr.models.energy.terms.shapes import Function, Shape
from rlr.models.gaussians import Array


class Kind(IntEnum):
    """Blocks of one kind pool their evidence."""

    INTERCEPT = 0
    LINE = 1
    RAMPS = 2
    LEVELS = 3
    GAP = 4
    PAIR = 5
    KERNEL = 6
    SMOOTH = 7
    KERNEL2 = 8
    KERNEL3 = 9


# Kinds whose coefficients each get a variance of their own, so that a few can be large.
UNEVEN_KINDS = (Kind.RAMPS, Kind.LEVELS)


@dataclass(frozen=True)
class Basis:
    """The columns R·transform − mean of a shape's R, in blocks of the given kinds and widths."""

    shape: Shape
    transform: Array
    mean: Array
    blocks: list[tuple[Kind, int]]

    @property
    def width(self) -> int:
        return self.transform.shape[1]

    def matrix(self, positions: Positions, dtype: DTypeLike) -> NDArray:
        Z = self.shape.matrix(positions, dtype) @ self.transform.astype(dtype)
        Z -= self.mean.astype(dtype)
        return Z


def spans(bases: list[Basis]) -> list[slice]:
    """Return each basis's columns in Z, whose first column is the intercept's."""
    ends = np.cumsum([1, *(basis.width for basis in bases)]).tolist()
    return [slice(*pair) for pair in pairwise(ends)]


def design_matrix(bases: list[Basis], positions: Positions, dtype: DTypeLike) -> NDArray:
    Z = np.ones((len(positions), 1 + sum(basis.width for basis in bases)), dtype)
    for basis, span in zip(bases, spans(bases), strict=True):
        Z[:, span] = basis.matrix(positions, dtype)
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
    block = np.repeat(np.arange(len(blocks)), widths)
    tau = np.repeat((variance / np.bincount(kind)[kind])[:, None], n_functions, axis=1)
    tau[0] = INTERCEPT_TAU
    uneven = np.isin(kind, UNEVEN_KINDS)[block]
    return Prior(block, kind, uneven, tau, np.ones((len(block), n_functions)))

"""Kernel ridge regression on every row, in overlapping cells so that its cost is linear in them.

A tree halves the rows along their principal direction, and each half also takes some of the
other's. Across that overlap one half's prediction fades into the other's.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from rlr.models.energy.full.metric import JITTER, Metric, precision_for, relative_weights
from rlr.models.energy.solver.newton import left_out_shift
from rlr.models.energy.solver.rows import Problem
from rlr.models.energy.solver.triangular import BLOCK, inverse_root
from rlr.models.energy.terms.bases.axes import Positions
from rlr.models.gaussians import Array, squared_norms

# A table of up to WHOLE_ROWS is one cell. Otherwise a cell has CELL_ROWS at most.
WHOLE_ROWS, CELL_ROWS = 6000, 5000
# The cells together hold each row this many times.
OVERLAP = 2.0
Index = NDArray[np.intp]


@dataclass(frozen=True)
class Tree:
    """Node i sends x to 2i + 1 below a band of x·direction, to 2i + 2 above, and within to both."""

    directions: Array
    bands: Array

    def shares(self, x: Array, node: int = 0) -> Iterator[tuple[Index, Array]]:
        """Yield for each cell the rows that it predicts, and its share in each."""
        if node >= len(self.bands):
            yield np.arange(len(x)), np.ones(len(x))
            return
        upper = np.interp(x @ self.directions[node], self.bands[node], [0.0, 1.0])
        for child, share in ((2 * node + 1, 1 - upper), (2 * node + 2, upper)):
            rows = np.flatnonzero(share)
            for inner, inner_share in self.shares(x[rows], child):
                yield rows[inner], share[rows[inner]] * inner_share


@dataclass(frozen=True)
class Cells:
    """f(x) = mean + Σ_cells share(x) Σⱼ αⱼ k(x, xⱼ), with each cell's rows of `centres` and α."""

    metric: Metric
    tree: Tree
    centres: Positions
    members: list[Index]
    alphas: list[Array]
    mean: Array

    def __call__(self, positions: Positions) -> Array:
        f = np.tile(self.mean, (len(positions), 1))
        for batch in gen_batches(len(positions), 50_000):
            x = self.metric.coordinates(positions[batch])
            for (rows, share), members, alpha in zip(
                self.tree.shares(x), self.members, self.alphas, strict=True
            ):
                if len(rows):
                    centres = self.metric.coordinates(self.centres[members])
                    for part in gen_batches(len(rows), BLOCK):
                        k = self.metric.kernel(x[rows[part]], centres)
                        f[batch.start + rows[part]] += share[part, None] * (k @ alpha)
        return f


def fit_cells(metric: Metric, positions: Positions, problem: Problem) -> tuple[Cells, Array]:
    """Regress each column of y on the kernel. Return the fit and its leave-one-out values."""
    x = metric.coordinates(positions)
    tree, members = grow_tree(x)
    mean = problem.weights @ problem.y / problem.weights.sum()
    noises = metric.noise / relative_weights(problem) + JITTER

    def fit(rows: Index) -> tuple[Array, Array]:
        return _ridge(metric, x[rows], problem.y[rows] - mean, noises[rows], problem.left_out[rows])

    fits = problem.threads.map(fit, members)
    held_out = np.tile(mean, (len(x), 1))
    for (rows, share), inside, (_, values) in zip(tree.shares(x), members, fits, strict=True):
        # Only a tie at the edge of a band can leave a row out of a cell that predicts it.
        _, at, among = np.intersect1d(rows, inside, return_indices=True)
        held_out[rows[at]] += share[at, None] * values[among]
    alphas = [alpha for alpha, _ in fits]
    return Cells(metric, tree, np.array(positions), members, alphas, mean), held_out


def grow_tree(x: Array) -> tuple[Tree, list[Index]]:
    """Return the tree, and the rows of each of its cells."""
    depth = int(np.ceil(np.log2(OVERLAP * len(x) / CELL_ROWS))) if len(x) > WHOLE_ROWS else 0
    nodes, directions, bands = [np.arange(len(x))], [], []
    for node in range(2**depth - 1):
        rows = nodes[node]
        directions.append(_principal_direction(x[rows[:2000]]))
        along = x[rows] @ directions[-1]
        order, kept = np.argsort(along, kind="stable"), int(len(rows) * OVERLAP ** (1 / depth) / 2)
        nodes += [np.sort(rows[order[:kept]]), np.sort(rows[order[-kept:]])]
        bands.append([along[order[-kept]] - 1e-9, along[order[kept - 1]] + 1e-9])
    return Tree(np.array(directions), np.array(bands)), nodes[len(bands) :]


def _principal_direction(x: Array) -> Array:
    """Return the direction of most variance, roughly, by the power method."""
    x = x - x.mean(axis=0)
    direction = x[squared_norms(x).argmax()]
    for _ in range(10):
        direction = x @ direction @ x
        direction /= np.linalg.norm(direction) or 1.0
    return direction


def _ridge(
    metric: Metric, x: Array, y: Array, noises: Array, left_out: Array
) -> tuple[Array, Array]:
    """Return α = (K + diag(noises))⁻¹y and the leave-one-out values, by one factorisation."""
    dtype = precision_for(noises)
    C = np.empty((len(x), len(x)), dtype)
    # The factorisation reads only the lower triangle.
    for rows in gen_batches(len(x), BLOCK):
        C[rows, : rows.stop] = metric.kernel(x[rows], x[: rows.stop], dtype)
    np.einsum("ii->i", C)[:] += noises
    V = inverse_root(C)
    alpha = (V.T @ (V @ y.astype(dtype))).astype(float)
    noise, diagonal = noises[:, None], np.einsum("ij,ij->j", V, V)[:, None]
    # A row's slope is −α, its curvature is 1/noise, and f's variance there follows from C⁻¹.
    shift = left_out_shift(-alpha, 1 / noise, noise * (1 - noise * diagonal), left_out)
    return alpha, y - noise * alpha + shift

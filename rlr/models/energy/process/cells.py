"""Kernel ridge regression on every row, in overlapping cells so that its cost is linear in them.

A tree halves the rows along their principal direction, and each half also takes some of the
other's. Across that overlap one half's prediction fades into the other's.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve

from rlr.models.energy import constants as const
from rlr.models.energy.folds import TESTED, TRAINS, UNUSED
from rlr.models.energy.functions import (
    Cell,
    Index,
    Positions,
    Process,
    batches,
    centre_factors,
    embed,
    kernel_matrix,
)
from rlr.models.energy.process.metric import LearntMetric, precision_for, relative_weights
from rlr.models.energy.solver.newton import left_out_shift
from rlr.models.energy.solver.rows import FitProblem
from rlr.models.energy.solver.triangular import factorised, inverted, solved
from rlr.models.gaussians import Array, squared_norms


def fit_cells(
    metric: LearntMetric, positions: Positions, problem: FitProblem, cell_rows: int
) -> tuple[Process, Array, Array]:
    """Regress each column of y on the kernel, about its mean.

    Return the fit, the mean, and the held-out values of the rows that are scored.
    """
    x = embed(metric.coordinates, positions)
    mean = problem.weights @ problem.y / problem.weights.sum()
    noises = metric.noise / relative_weights(problem) + const.JITTER
    # A fold is fitted about the mean of its own training rows.
    means = [
        np.average(problem.y[train], 0, problem.weights[train]) if train.any() else mean
        for train in (() if problem.roles is None else problem.roles.T == TRAINS)
    ]

    def fit(cell: Cell) -> tuple[Cell, Index, Array]:
        if problem.roles is None:
            # The scored rows go last, where they need only a corner of the inverse factor V.
            rows = cell.rows[::-1].copy()
            first = int(np.sum(rows >= problem.n_scored))
        else:
            # Earlier rows go first, since a leading block of V is the V of those rows alone.
            n_trained = np.sum(problem.roles[cell.rows] == TRAINS, axis=1)
            rows, first = cell.rows[np.argsort(-n_trained, kind="stable")], 0
        L = _factorised_covariance(x[rows], metric.power, noises[rows])
        alpha = solved(L, problem.y[rows] - mean)
        V, scored = inverted(L, first), rows[first:]
        part, noise, a = problem.rows(scored), noises[scored, None], alpha[first:]
        # A row's slope is −α, its curvature is 1/noise, and f's variance there follows from C⁻¹.
        variances = noise * (1 - noise * np.einsum("ij,ij->j", V, V)[:, None])
        residuals = noise * a - left_out_shift(-a, 1 / noise, variances, part.left_out)
        for roles, own_mean in zip(() if part.roles is None else part.roles.T, means, strict=True):
            if (roles == TESTED).any():
                residuals[roles == TESTED] = _fold_residuals(V, part.y - own_mean, roles)
        held_out = cell.share(x[scored])[:, None] * (part.y - mean - residuals)
        return replace(cell, rows=rows, table=alpha), scored, held_out

    fits, held_out = problem.threads.map(fit, grow_cells(x, cell_rows)), np.tile(mean, (len(x), 1))
    for _, scored, values in fits:
        held_out[scored] += values
    cells = [cell for cell, *_ in fits]
    is_single = bool(noises.min() > const.SINGLE_PREDICTION_NOISE)
    process = Process(metric.coordinates, metric.power, np.array(positions), cells, is_single)
    return process, mean, held_out[: problem.n_scored]


def _fold_residuals(V: NDArray, y: Array, roles: NDArray) -> Array:
    """Return the tested rows' residuals, had only the fold's training rows been fitted.

    With C⁻¹ = VᵀV and α = C⁻¹y, those of a left-out block B are (C⁻¹)_BB⁻¹ α_B.
    """
    m = np.flatnonzero(roles != UNUSED)[-1] + 1
    left = np.flatnonzero(roles[:m] != TRAINS)
    columns, whitened = (
        V[left[0] : m, left].astype(float),
        V[left[0] : m, :m] @ y[:m].astype(V.dtype),
    )
    found = solve(columns.T @ columns, columns.T @ whitened, assume_a="pos", check_finite=False)
    return found[roles[left] == TESTED]


def grow_cells(x: Array, cell_rows: int) -> list[Cell]:
    """Return cells that hold each row `OVERLAP` times on average. They have no coefficients yet."""
    is_whole = len(x) <= const.WHOLE_CELLS * cell_rows
    depth = 0 if is_whole else int(np.ceil(np.log2(const.OVERLAP * len(x) / cell_rows)))
    cells = [Cell(np.arange(len(x)), np.empty(0), np.empty((0, x.shape[1])), np.empty(0))]
    for _ in range(depth):
        halves = []
        for cell in cells:
            direction = _principal_direction(x[cell.rows[: const.MOMENT_ROWS]])
            along = x[cell.rows] @ direction
            order = np.argsort(along, kind="stable")
            kept = int(len(along) * const.OVERLAP ** (1 / depth) / 2)
            low, high = along[order[-kept]] - 1e-9, along[order[kept - 1]] + 1e-9
            for rows, start, end in ((order[:kept], high, low), (order[-kept:], low, high)):
                directions = np.vstack([cell.directions, direction / (end - start)])
                offsets = np.append(cell.offsets, -start / (end - start))
                halves.append(Cell(np.sort(cell.rows[rows]), cell.table, directions, offsets))
        cells = halves
    return cells


def _principal_direction(x: Array) -> Array:
    """Return the direction of most variance, roughly, by the power method."""
    x = x - x.mean(axis=0)
    direction = x[squared_norms(x).argmax()]
    for _ in range(10):
        direction = x @ direction @ x
        direction /= np.linalg.norm(direction) or 1.0
    return direction


def _factorised_covariance(x: Array, power: float, noises: Array) -> NDArray:
    """Use single precision where it should do, and double if it then does not."""
    try:
        return factorised(_covariance(x, power, noises, precision_for(noises)))
    except np.linalg.LinAlgError:
        return factorised(_covariance(x, power, noises, np.float64))


def _covariance(x: Array, power: float, noises: Array, dtype: type[np.floating]) -> NDArray:
    """Return the lower triangle of C = K + diag(noises)."""
    x = x - x.mean(axis=0)
    # Single precision serves for the distances too, if the noise hides what it does to close rows.
    error = (const.SOFTENING + 1e-6 * squared_norms(x).max()) ** power - const.SOFTENING**power
    x = x.astype(dtype if error < noises.min() / 10 else float)
    C, factors = np.empty((len(x), len(x)), dtype), centre_factors(x)
    for rows in batches(len(x), const.FACTOR_BLOCK):
        C[rows, : rows.stop] = kernel_matrix(x[rows], factors[: rows.stop], power, dtype)
    np.einsum("ii->i", C)[:] += noises
    return C

"""Refitting a sample's candidate on a table too long to hold Z.

The gradient and the line search use every row, a block at a time, and cost n·p at most. The
Hessian would cost n·p², so it comes from a sample of the rows, drawn by their curvature.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from rlr.models.energy.solver.evidence import Problem, advance, noise
from rlr.models.energy.solver.losses import Huber
from rlr.models.energy.solver.posterior import Posterior, curvature_of
from rlr.models.energy.solver.threads import each
from rlr.models.energy.terms.axes import BLOCK_ROWS, Axis, Positions
from rlr.models.energy.terms.design import Basis, design_matrix, function_of
from rlr.models.energy.terms.levels import level_effects
from rlr.models.energy.terms.search import Candidate
from rlr.models.gaussians import Array

HESSIAN_ROWS_PER_COLUMN = 12
# A longer table is first fitted on one row in THINNING, which leaves few steps for the whole.
THINNED_ABOVE = 200_000
THINNING = 8
MOST_STEPS = 6
# Steps end once one promises less than this share of the loss that noise in w costs anyway.
CLOSE_ENOUGH = 1.0
# A row whose loss is flatter than this adds nothing to the gradient.
FLAT = 1e-5


def refit(
    candidate: Candidate,
    axes: list[Axis],
    rare: dict[int, NDArray[np.bool_]],
    positions: Positions,
    problem: Problem,
    rng: np.random.RandomState,
) -> Candidate:
    """Return the candidate fitted to the problem, whose offset is the same for every row."""
    n, threads = len(positions), problem.threads
    if n > THINNED_ABOVE:
        some = np.flatnonzero(rng.random_sample(n) < 1 / THINNING)
        y, offset, weights = problem.y[some], problem.offset[some], problem.weights[some]
        thinned = Problem(y, offset, weights, problem.left_out[some], threads)
        candidate = refit(candidate, axes, rare, np.asfortranarray(positions[some]), thinned, rng)

    bases, solution = candidate.bases, candidate.solution
    w, prior, loss = solution.w, solution.prior, solution.loss
    dtype = np.float64 if isinstance(loss, Huber) else np.float32
    u = problem.offset + function_of(bases, w)(positions, dtype, threads)
    levels = level_effects(rare, positions, problem, loss, u)
    u += levels.held_out
    rarity = _rarity(axes, rare, positions)
    for n_iter in range(1, MOST_STEPS + 1):  # noqa: B007
        tau = prior.variances
        posteriors, slopes = [], np.empty(u.shape, dtype)
        for k in range(u.shape[1]):
            slope, curvature = loss.slopes(problem.y[:, k], u[:, k])
            slopes[:, k] = np.where(np.abs(slope) > FLAT, slope * problem.weights, 0)
            # A row that is confidently wrong has no curvature now, but will once a step moves it.
            if not isinstance(loss, Huber):
                curvature = np.maximum(curvature, slope**2 / 4)
            curvature *= problem.weights
            posteriors.append(
                _sampled(bases, positions, curvature, rarity, tau[:, k], dtype, threads, rng)
            )
        gradient = _gradient(bases, positions, slopes, threads) + w / tau
        step = -np.column_stack([p.times(g) for p, g in zip(posteriors, gradient.T, strict=True)])
        change = function_of(bases, step)(positions, dtype, threads)
        w, u = advance(problem, loss, tau, (w, u), (step, change), gradient)
        freedom = np.column_stack([posterior.freedom() for posterior in posteriors])
        prior, loss = prior.updated(w, freedom), noise(problem, loss, u, freedom)
        if -np.vdot(gradient, step) < CLOSE_ENOUGH * max(freedom.sum(), 1):
            break

    levels = level_effects(rare, positions, problem, loss, u - levels.held_out)
    solution = replace(solution, w=w, prior=prior, loss=loss, posteriors=posteriors, n_iter=n_iter)
    return Candidate(bases, solution, problem.offset[0], replace(levels, held_out=np.empty(0)))


def _rarity(axes: list[Axis], rare: dict[int, NDArray[np.bool_]], positions: Positions) -> Array:
    """Return a number that is large for a row in a level of few rows, which the Hessian needs."""
    rarity = np.ones(len(positions))
    for j, axis in enumerate(axes):
        boost = np.divide(0.01, axis.mass, out=np.zeros(axis.size), where=axis.mass > 0)
        boost[rare.get(j, slice(-2 if axis.is_ordered else 0))] = 0
        if boost.max() > 1:
            np.maximum(rarity, boost[positions[:, j].astype(np.intp)], out=rarity)
    return rarity


def _sampled(
    bases: list[Basis],
    positions: Positions,
    curvature: Array,
    rarity: Array,
    tau: Array,
    dtype: type[np.floating],
    threads: int,
    rng: np.random.RandomState,
) -> Posterior:
    importance = curvature * rarity
    wanted = HESSIAN_ROWS_PER_COLUMN * max(len(tau), 500)
    chance = np.minimum(importance * (wanted / importance.sum()), 1)
    drawn = np.flatnonzero(rng.random_sample(len(chance)) < chance)
    Z = design_matrix(bases, np.asfortranarray(positions[drawn]), dtype)
    return curvature_of(Z, curvature[drawn] / chance[drawn], threads).posterior(tau)


def _gradient(bases: list[Basis], positions: Positions, slopes: NDArray, threads: int) -> Array:
    """Return Zᵀ slopes."""

    def of_part(rows: NDArray[np.intp]) -> list[Array]:
        totals = [np.zeros((len(basis.transform), slopes.shape[1])) for basis in bases]
        for start in range(0, len(rows), BLOCK_ROWS):
            batch = rows[start : start + BLOCK_ROWS]
            block, amounts = np.asfortranarray(positions[batch]), slopes[batch]
            for total, basis in zip(totals, bases, strict=True):
                total += basis.shape.matrix(block, slopes.dtype).T @ amounts
        return totals

    steep = np.flatnonzero(slopes.any(axis=1))
    parts = [steep[batch] for batch in gen_batches(max(len(steep), 1), 8 * BLOCK_ROWS)]
    by_basis = zip(*each(of_part, parts, threads), strict=True)
    total = slopes.sum(axis=0, dtype=np.float64)
    rows = [
        basis.transform.T @ sum(sums) - np.outer(basis.mean, total)
        for basis, sums in zip(bases, by_basis, strict=True)
    ]
    return np.vstack([total, *rows])

"""Refitting a sample's candidate on a table too long to hold Z.

The gradient and the line search use every row, a block at a time, and cost n·p at most. The
Hessian would cost n·p², so it comes from a sample of the rows, drawn by their curvature.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from rlr.models.energy.solver.evidence import edf_of, with_noise_variance
from rlr.models.energy.solver.losses import Huber, Loss
from rlr.models.energy.solver.posterior import curvature_of
from rlr.models.energy.solver.steps import Problem, advance, newton_step
from rlr.models.energy.solver.threads import map_in_threads
from rlr.models.energy.terms.bases.axes import BLOCK_ROWS, Axis, Positions
from rlr.models.energy.terms.bases.design import Basis, design_matrix, function_of
from rlr.models.energy.terms.bases.levels import level_effects
from rlr.models.energy.terms.search import Candidate
from rlr.models.gaussians import Array, Mask

HESSIAN_ROWS_PER_COLUMN = 12
# A longer table is first fitted on one row in THINNING, which leaves few steps for the whole.
THINNED_ABOVE = 200_000
THINNING = 8
MOST_STEPS = 6
# After a step, about a tenth of its gain is still to be had. So stop after one that gains less than
# sampling error in w costs anyway (edf/2), or less than this share of the loss.
CLOSE_ENOUGH = 0.0075
# A row whose loss has a smaller derivative than this is skipped in the gradient.
FLAT = 1e-5


def refit(
    candidate: Candidate,
    axes: list[Axis],
    rare: dict[int, Mask],
    positions: Positions,
    problem: Problem,
    rng: np.random.RandomState,
) -> Candidate:
    """Return the candidate fitted to the problem, whose offset is the same for every row."""
    n, threads = len(positions), problem.threads
    if n > THINNED_ABOVE:
        sampled = np.flatnonzero(rng.random_sample(n) < 1 / THINNING)
        y, offset, weights = problem.y[sampled], problem.offset[sampled], problem.weights[sampled]
        thinned = Problem(y, offset, weights, problem.left_out[sampled], threads)
        candidate = refit(
            candidate, axes, rare, np.asfortranarray(positions[sampled]), thinned, rng
        )

    bases, solution = candidate.bases, candidate.solution
    w, prior, loss = solution.w, solution.prior, solution.loss
    dtype = np.float64 if isinstance(loss, Huber) else np.float32
    u = problem.offset + function_of(bases, w)(positions, dtype, threads)
    levels = level_effects(rare, positions, problem, loss, u)
    u += levels.held_out
    rarity = _rarity(axes, rare, positions)
    for n_iter in range(1, MOST_STEPS + 1):  # noqa: B007
        tau = prior.variances
        slopes, drawn, chance = _slopes_and_draw(problem, loss, u, rarity, len(w), rng)
        gradient = _gradient(bases, positions, slopes.astype(dtype, copy=False), threads) + w / tau
        del slopes
        Z = design_matrix(bases, np.asfortranarray(positions[drawn]), dtype, threads)
        weights = problem.weights[drawn] / chance
        curvatures = weights[:, None] * _curvatures(
            loss, *loss.derivatives(problem.y[drawn], u[drawn])
        )
        posteriors = [
            curvature_of(Z, c, threads).posterior(t)
            for c, t in zip(curvatures.T, tau.T, strict=True)
        ]
        step = newton_step(Z, weights, u[drawn], tau, posteriors, gradient)
        change = function_of(bases, step)(positions, dtype, threads)
        w, u = advance(problem, loss, tau, (w, u), (step, change), gradient)
        edf = edf_of(posteriors)
        prior, loss = prior.updated(w, edf), with_noise_variance(problem, loss, u, edf)
        training_loss = problem.weights @ loss.values(problem.y, u)
        if -np.vdot(gradient, step) / 2 < max(edf.sum() / 2, CLOSE_ENOUGH * training_loss):
            break

    levels = level_effects(rare, positions, problem, loss, u - levels.held_out)
    solution = replace(solution, w=w, prior=prior, loss=loss, posteriors=posteriors, n_iter=n_iter)
    levels = replace(levels, held_out=np.empty(0))
    return replace(candidate, solution=solution, base=problem.offset[0], levels=levels)


def _rarity(axes: list[Axis], rare: dict[int, Mask], positions: Positions) -> Array:
    """Return a factor that oversamples rare levels' rows, without which the Hessian misses them."""
    rarity = np.ones(len(positions))
    for j, axis in enumerate(axes):
        boost = np.divide(0.01, axis.mass, out=np.zeros(axis.size), where=axis.mass > 0)
        boost[rare.get(j, slice(-2 if axis.is_ordered else 0))] = 0
        if boost.max() > 1:
            np.maximum(rarity, boost[positions[:, j].astype(np.intp)], out=rarity)
    return rarity


def _curvatures(loss: Loss, slope: Array, curvature: Array) -> Array:
    # A confidently wrong row has almost no curvature, but gains some once a step moves it.
    return curvature if isinstance(loss, Huber) else np.maximum(curvature, slope**2 / 4)


def _slopes_and_draw(
    problem: Problem, loss: Loss, u: Array, rarity: Array, p: int, rng: np.random.RandomState
) -> tuple[Array, NDArray[np.intp], Array]:
    """Return the weighted slopes, the rows drawn for the Hessian, and the chance that each had."""
    slopes, curvature = loss.derivatives(problem.y, u)
    curvature = _curvatures(loss, slopes, curvature)
    # Normalise by class, so that a rare class gets its share of the drawn rows.
    importance = curvature @ (1 / np.maximum(problem.weights @ curvature, 1))
    importance *= problem.weights * rarity
    wanted = HESSIAN_ROWS_PER_COLUMN * max(p, 500) * min(u.shape[1], 9) ** 0.5
    chance = np.minimum(importance * (wanted / importance.sum()), 1)
    drawn = np.flatnonzero(rng.random_sample(len(chance)) < chance)
    slopes[np.abs(slopes) < FLAT] = 0
    slopes *= problem.weights[:, None]
    return slopes, drawn, chance[drawn]


def _gradient(bases: list[Basis], positions: Positions, slopes: NDArray, threads: int) -> Array:
    """Return Zᵀ slopes."""

    def of_part(rows: NDArray[np.intp]) -> list[Array]:
        totals = [np.zeros((len(basis.transform), slopes.shape[1])) for basis in bases]
        for start in range(0, len(rows), BLOCK_ROWS):
            batch = rows[start : start + BLOCK_ROWS]
            block, amounts = np.asfortranarray(positions[batch]), slopes[batch]
            for total, basis in zip(totals, bases, strict=True):
                total += basis.shape.gather(block, amounts)
        return totals

    steep = np.flatnonzero(slopes.any(axis=1))
    parts = [steep[batch] for batch in gen_batches(max(len(steep), 1), 8 * BLOCK_ROWS)]
    by_basis = zip(*map_in_threads(of_part, parts, threads), strict=True)
    total = slopes.sum(axis=0, dtype=np.float64)
    rows = [
        basis.transform.T @ sum(sums) - np.outer(basis.mean, total)
        for basis, sums in zip(bases, by_basis, strict=True)
    ]
    return np.vstack([total, *rows])

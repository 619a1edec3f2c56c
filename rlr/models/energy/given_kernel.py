"""The paper's energy for a given c or λ: one set of Gaussians, on the features as they are."""

from dataclasses import replace

import numpy as np

from rlr.models.energy import constants as const
from rlr.models.energy.fit import Fitted
from rlr.models.energy.functions import Curve, Kernel, Nodes, embed, locate
from rlr.models.energy.model import Average, Explanation, Summand
from rlr.models.energy.options import FitOptions
from rlr.models.energy.solver.design import Streamed, terms_of
from rlr.models.energy.solver.losses import Logistic
from rlr.models.energy.solver.newton import Stopping, solve, without_folds
from rlr.models.energy.solver.prior import flat_prior
from rlr.models.energy.solver.rows import TrainingData, distinct_rows
from rlr.models.energy.terms.kernels import find_centres, kernel_basis, kernel_slopes
from rlr.models.gaussians import Array


def fit_given_kernel(
    data: TrainingData, c: float | None, lam: float | None, tol: float, options: FitOptions
) -> tuple[Fitted, bool]:
    """Return the fit, and whether it converged.

    With no c, the d features are standardised and c is 1/d. With no λ, the evidence sets it.
    """
    rows = distinct_rows(data, const.GIVEN_SAMPLE_ROWS, options.rng)
    values, n, threads = data.values[rows.index], rows.n_sampled, options.threads
    problem, sample = (rows.problem(Logistic(), data.y[rows.index], threads, m) for m in (None, n))
    ranges = np.ptp(values, axis=0)
    varies = ranges > 4 * np.spacing(np.abs(values).max(axis=0))
    scales = varies * np.sqrt((c or 1) / 2)
    if c is None:
        deviations = ranges[varies] * (values[:, varies] / ranges[varies]).std(axis=0)
        scales[varies] /= deviations * np.sqrt(varies.sum())

    grids, coordinates = straight_coordinates(values, scales)
    positions, count = locate(grids, values), options.n_centres or const.GIVEN_CENTRES
    centres = find_centres(coordinates, positions, count, options.fewest_rows)
    basis = kernel_basis(coordinates, centres, positions[:n], sample.weights, const.GIVEN_REDUNDANT)

    prior = flat_prior(basis.blocks, data.y.shape[1], 1.0)
    if lam is not None:
        prior = replace(prior, is_fixed=True)
        prior.tau[0], prior.tau[1] = const.FREE_TAU, 1 / max(lam, const.TINY) / rows.weights.sum()
    streamed = Streamed([basis], positions, np.ones(len(values)), float, threads, options.rng)
    updates = 1 if lam else const.FRESH_STEPS + const.EXTRA_STEPS
    stop = Stopping(options.max_iter, tol, min_iter=updates)
    solution = solve(streamed.rows(slice(n)), sample, prior, 0 * prior.variances, stop)
    held_out = solution.held_out + problem.offset[0] - sample.offset[0]
    if sample.roles is not None:
        dense = streamed.rows(slice(n))
        for _, test, w in without_folds(dense, sample, solution):
            held_out[test] = problem.offset[0] + dense.rows(test).times(w)
    if rows.is_long:
        unscored = replace(problem, n_scored=0)
        solution = solve(streamed, unscored, solution.prior, solution.w, replace(stop, min_iter=1))

    [kernel], intercept = terms_of([basis], solution.w)
    assert isinstance(kernel, Kernel)
    model = Average(grids, [Summand([kernel], intercept + problem.offset[0])])
    some = positions[: const.MOMENT_ROWS]
    relevance = kernel_slopes([kernel], some, problem.weights[: len(some)]) ** 2
    relevance[[curve.feature for curve in coordinates]] *= embed(coordinates, some).var(axis=0)
    fitted = Fitted(model, Explanation(), rows, held_out, relevance, solution.n_iter)
    return fitted, solution.converged


def straight_coordinates(values: Array, scales: Array) -> tuple[list[Nodes], list[Curve]]:
    """Return grids, and coordinates that are the values times the scales, less a constant.

    They run on past the values until every Gaussian has vanished. A scale of 0 gives none.
    """
    grids, coordinates = [], []
    for j, (column, scale) in enumerate(zip(values.T, scales, strict=True)):
        # Centring on the bulk of the rows keeps the rounding error in |x|² small.
        middle = column[column.argsort()[len(column) // 4 : len(column) - len(column) // 4]].mean()
        reach = 2 * np.abs(column - middle).max() * scale + np.sqrt(-const.LEAST_EXPONENT)
        # A power of two gives no row's value away.
        ends = 2 ** np.ceil(np.log2(reach)) * np.array([-1.0, 1.0])
        grids.append(Nodes(middle + ends / scale if scale else np.zeros(1), is_category=False))
        if scale:
            coordinates.append(Curve(j, np.append(ends, [0, 0])[:, None]))
    return grids, coordinates or [Curve(0, np.zeros((3, 1)))]

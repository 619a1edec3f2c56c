"""The Gaussian process as a part of the average: its regression on y, turned into values of u."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from rlr.models.decisions import decisions_from, every_class
from rlr.models.energy import constants as const
from rlr.models.energy.functions import Curve, Positions
from rlr.models.energy.model import SoftLog, Summand
from rlr.models.energy.process.cells import fit_cells
from rlr.models.energy.process.metric import LearntMetric
from rlr.models.energy.solver.rows import FitProblem
from rlr.models.gaussians import Array


@dataclass(frozen=True)
class Rest:
    """The targets for the process to learn, and the monotone curves that were taken out of them."""

    y: Array
    curves: list[Curve]


def fit_processes(
    metric: LearntMetric,
    positions: Positions,
    problems: list[FitProblem],
    rests: list[Rest],
    cell_rows: int,
) -> list[tuple[list[Summand], Array]]:
    """Return each problem's summands and held-out u. The problems share their factorisations."""
    together = replace(problems[0], y=np.hstack([rest.y[: len(positions)] for rest in rests]))
    process, means, held_out = fit_cells(metric, positions, together, cell_rows)
    found, spans = [], np.split(np.arange(len(means)), len(problems))
    for problem, rest, columns in zip(problems, rests, spans, strict=True):
        cells = [replace(cell, table=cell.table[:, columns]) for cell in process.cells]
        own = replace(process, cells=cells)
        f, mean = held_out[:, columns], means[columns]
        added = Summand([*rest.curves], 0 * mean)
        of_curves = added(positions[: len(f)])
        if problem.loss.link == "identity":
            found.append(([Summand([own, *rest.curves], mean)], f + of_curves))
            continue
        link = SoftLog(np.array([const.SOFT_LOG_WIDTH]), const.SOFT_LOG_FLOOR)
        if problem.loss.link == "logit":
            link, constant = _calibration(f, of_curves, mean, problem.scored)
            added = replace(added, intercept=constant)
        found.append(([Summand([own], mean, link), added], link(f) + of_curves + added.intercept))
    return found


def working_problem(problem: FitProblem, u: Array) -> FitProblem:
    """Return the regression whose fit is a Newton step from u, for two classes.

    A process on the labels treats all rows alike. This one attends to those whose class is in
    doubt. Its weights are tempered, since u itself is uncertain.
    """
    slopes, curvatures = problem.loss.derivatives(problem.y, u)
    curvatures = np.maximum(curvatures, const.LEAST_CURVATURE)
    mean = np.average(curvatures, 0, problem.weights)
    weights = mean * (curvatures / mean) ** const.TEMPERING
    # A confidently wrong row would otherwise become an outlier that the metric bends to.
    weights = np.maximum(weights, np.abs(slopes) / const.LONGEST_STEP)
    return replace(problem, y=u - slopes / weights, weights=problem.weights * weights[:, 0])


def calibrating(shares: Array, parameters: Array) -> tuple[SoftLog, Array]:
    """Return the link and the constant that turn estimates f of the classes' indicators into u.

    uₖ = T log(sₖ softplus(fₖ/sₖ)) + b fₖ + c log(shareₖ), with sₖ = s √shareₖ. The parameters are
    log s, log T, b and c.
    """
    shares = np.maximum(every_class(shares[None]), const.TINY)
    (s, T), (b, c) = np.exp(parameters[:2]).tolist(), parameters[2:].tolist()
    link = SoftLog(s * np.sqrt(shares[0]), const.LEAST_EXPONENT, T, b)
    return link, decisions_from(c * np.log(shares))[0]


def _calibration(
    f: Array, added: Array, shares: Array, problem: FitProblem
) -> tuple[SoftLog, Array]:
    start, precision = np.array(const.CALIBRATION_PRIOR)
    some = slice(const.CALIBRATION_ENTRIES // f.shape[1])
    f, added, problem = f[some], added[some], problem.rows(some)

    def objective(parameters: Array) -> float:
        link, constant = calibrating(shares, parameters)
        prior = precision @ (parameters - start) ** 2 / 2
        return problem.total_loss(added + link(f) + constant) + prior

    # With b ≥ 0, u rises with f.
    bounds = [(-8, 2), (-8, 2), (0, None), (None, None)]
    return calibrating(shares, minimize(objective, start, bounds=bounds).x)

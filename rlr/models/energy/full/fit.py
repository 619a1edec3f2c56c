"""The full kernel as a member of the average: its regression on y, turned into values of u."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from rlr.models.decisions import decisions_from, every_class
from rlr.models.energy.full.cells import Cells, fit_cells
from rlr.models.energy.full.metric import Metric
from rlr.models.energy.solver.design import Function
from rlr.models.energy.solver.rows import Problem
from rlr.models.energy.terms.bases.axes import Positions
from rlr.models.gaussians import Array

# The mean and the precision of the prior on a calibration's parameters.
PRIOR_MEAN, PRIOR_PRECISION = np.array([-3.0, 0, 0, 0]), np.array([1.0, 4.0, 0.4, 4.0])


@dataclass(frozen=True)
class Calibration:
    """u from regression estimates f of the classes' indicators, which may lie outside [0, 1].

    uₖ = T log(sₖ softplus(fₖ/sₖ)) + b fₖ + c log(shareₖ), with sₖ = s √shareₖ. The parameters are
    log s, log T, b and c.
    """

    shares: Array
    parameters: Array

    def __call__(self, f: Array) -> Array:
        f, shares = every_class(f), np.maximum(every_class(self.shares[None]), 1e-12)
        (s, T), (b, c) = np.exp(self.parameters[:2]), self.parameters[2:]
        logs = _soft_log(f, s * np.sqrt(shares), floor=-30)
        return decisions_from(T * logs + b * f + c * np.log(shares))


@dataclass(frozen=True)
class SoftLog:
    """u = log(s softplus(f/s)), since an estimate f of a y of mean 1 may be below 0."""

    s: float = 0.1

    def __call__(self, f: Array) -> Array:
        return _soft_log(f, self.s, floor=-3)


def _soft_log(f: Array, s: Array | float, floor: float) -> Array:
    """Return log(s softplus(f/s)), with f/s held at or above the floor."""
    return np.log(s * np.logaddexp(0, np.maximum(f / s, floor)))


@dataclass(frozen=True)
class FullKernel:
    cells: Cells
    calibration: Calibration | SoftLog | None
    # Those of the monotone features, which the kernel leaves out.
    curves: Function | None = None

    def __call__(self, positions: Positions) -> Array:
        f = self.cells(positions)
        u = self.calibration(f) if self.calibration else f
        return u + self.curves(positions) if self.curves else u


@dataclass(frozen=True)
class Rest:
    """The targets for the kernel to learn, and any curves whose effect was taken out of them."""

    y: Array
    curves: Function | None = None


def fit_full_kernels(
    metric: Metric, positions: Positions, problems: list[Problem], rests: list[Rest]
) -> list[tuple[FullKernel, Array]]:
    """Return a fit and its leave-one-out u for each problem. They share their factorisations."""
    together = replace(problems[0], y=np.hstack([rest.y[: len(positions)] for rest in rests]))
    cells, held_out = fit_cells(metric, positions, together)
    found = []
    for problem, rest, columns in zip(
        problems, rests, np.split(np.arange(len(cells.mean)), len(problems)), strict=True
    ):
        alphas = [alpha[:, columns] for alpha in cells.alphas]
        part, f = replace(cells, alphas=alphas, mean=cells.mean[columns]), held_out[:, columns]
        added = rest.curves(positions) if rest.curves else np.zeros(f.shape)
        calibration: Calibration | SoftLog | None = SoftLog() if problem.loss.has_log_link else None
        if problem.loss.has_labels:
            calibration = _calibration(f, added, part.mean, problem)
        u = added + (calibration(f) if calibration else f)
        found.append((FullKernel(part, calibration, rest.curves), u))
    return found


def _calibration(held_out: Array, added: Array, shares: Array, problem: Problem) -> Calibration:
    def objective(parameters: Array) -> float:
        prior = PRIOR_PRECISION @ (parameters - PRIOR_MEAN) ** 2 / 2
        return problem.total_loss(added + Calibration(shares, parameters)(held_out)) + prior

    # With b ≥ 0, u rises with f.
    bounds = [(-8, 2), (-8, 2), (0, None), (None, None)]
    return Calibration(shares, minimize(objective, PRIOR_MEAN, bounds=bounds).x)

"""The kernel alone's search over c, λ, feature scales and centres, guided by leave-one-out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rlr.models.energy.kernel.basis import Expansion, Gaussians, penalty_matrix, whitening
from rlr.models.energy.solver.design import Basis, Dense, function_of
from rlr.models.energy.solver.losses import TINY
from rlr.models.energy.solver.newton import Solution, Stopping, solve
from rlr.models.energy.solver.prior import Kind, Prior
from rlr.models.energy.solver.rows import Problem
from rlr.models.gaussians import Array, Mask, squared_distances, squared_norms

# Values of c × the number of features. The narrow ones are tried until the loss rises.
WIDE_CS = (1 / 16, 1 / 4, 1.0, 4.0)
NARROW_CS = (16.0, 64.0, 256.0)
LAMS = (1e-1, *(10 ** -np.arange(2, 8.1, 0.5)).tolist())
FIRST_CENTRES = 200
MAX_RESCALINGS = 3
# A gross outlier lies this many times the 2% to 98% range beyond that range.
FENCE = 5
# The search ignores changes in the loss of less than this share.
MARGIN = 0.02
# Comparing values of λ needs no more accuracy than this.
ROUGH = Stopping(max_iter=50, tol=1e-2)
REDUNDANT = 1e-9
# So large a prior variance leaves the intercept free.
FLAT_TAU = 1e6


@dataclass(frozen=True)
class Candidate:
    """The minimum for one basis and λ, and its mean leave-one-out loss."""

    gaussians: Gaussians
    basis: Basis
    lam: float
    solution: Solution
    loss: float

    def expansion(self, share: float = 1.0) -> Expansion:
        """Return share × Zw."""
        function = function_of([self.basis], share * self.solution.w)
        return Expansion(self.gaussians, function.terms[0][1], function.intercept)


def best_of(candidates: Sequence[Candidate]) -> Candidate:
    """Return the candidate of least loss; a tie goes to the first, which is the simplest."""
    return min(candidates, key=lambda candidate: candidate.loss)


def ridge(lam: float, width: int, problem: Problem) -> Prior:
    """Return the prior of a λ that is relative to the problem's total weight."""
    tau = np.array([[FLAT_TAU], [1 / (max(lam, TINY) * problem.weights.sum())]])
    block = np.minimum(np.arange(1 + width), 1)
    return Prior(block, np.arange(2), np.tile(tau, problem.y.shape[1]), is_fixed=True)


@dataclass(frozen=True)
class Search:
    """One sample's search among the given values of λ."""

    rows: Array
    problem: Problem
    lams: Sequence[float]
    stopping: Stopping

    @property
    def shares(self) -> Array:
        return self.problem.weights / self.problem.weights.sum()

    def run(self, c: float | None, centre_counts: Sequence[int]) -> list[Candidate]:
        """Return the candidates worth comparing. A c of None is searched for.

        The first of centre_counts serves the search; later ones are tried while they help.
        """
        centres = self.rows[: centre_counts[0]]
        if c is None:
            candidates = self._over_scales(centres)
        else:
            candidates = [self.fit(Gaussians(centres, _varies(self.rows).astype(float), c))]

        for count in centre_counts[1:]:
            leader = best_of(candidates)
            grown = replace(leader.gaussians, centres=self.rows[:count])
            nearby = replace(self, lams=[lam for lam in self.lams if lam < 5 * leader.lam])
            # More centres can support narrower Gaussians.
            for factor in (1, 2) if c is None else (1,):
                candidates.append(nearby.fit(replace(grown, c=factor * grown.c)))
            if best_of(candidates).loss >= (1 - MARGIN) * leader.loss:
                break
        return candidates

    def fit(self, gaussians: Gaussians) -> Candidate:
        """Follow λ down, each fit starting from the last, until the loss rises; refine the best."""
        gaussians, basis, design = whitened(gaussians, self.rows, self.shares)
        problem = self.problem

        def at(lam: float, w: Array, stopping: Stopping) -> Candidate:
            solution = solve(design, problem, ridge(lam, basis.width, problem), w, stopping)
            loss = problem.total_loss(solution.held_out) / problem.weights.sum()
            return Candidate(gaussians, basis, lam, replace(solution, posteriors=[]), loss)

        w = np.zeros((1 + basis.width, problem.y.shape[1]))
        if len(self.lams) == 1:
            return at(self.lams[0], w, self.stopping)
        path: list[Candidate] = []
        for lam in self.lams:
            path.append(at(lam, path[-1].solution.w if path else w, ROUGH))
            if path[-1].loss > (1 + MARGIN / 4) * best_of(path).loss:
                break
        return at(best_of(path).lam, best_of(path).solution.w, self.stopping)

    def _over_scales(self, centres: Array) -> list[Candidate]:
        """Search c on standardised features, then again with each scaled by u's slope along it."""
        deviations = _deviations(self.rows, self.shares)
        scales = _normalised(_standard_scales(self.rows, deviations), deviations)
        latest = self._over_c(centres, scales)
        candidates = list(latest)
        # The scales are fitted to the left-out rows too, so the loss is optimistic by about d/(2n).
        optimism = float(np.count_nonzero(scales) / self.problem.weights.sum() / 2)
        for _ in range(MAX_RESCALINGS):
            leader = best_of(latest)
            relevance = leader.expansion().mean_squared_gradient(self.rows, self.shares)
            if np.count_nonzero(relevance) < 2:
                break
            scales = _normalised(scales * np.sqrt(relevance / relevance.max()), deviations)
            latest = self._over_c(centres, scales)
            gain = leader.loss - best_of(latest).loss
            if gain > optimism:
                candidates += latest
            if gain <= max(optimism, 2 * MARGIN * leader.loss):
                break
        return candidates

    def _over_c(self, centres: Array, scales: Array) -> list[Candidate]:
        d = max(int(np.count_nonzero(scales)), 1)
        candidates: list[Candidate] = []
        for c in WIDE_CS + NARROW_CS:
            if c in NARROW_CS and candidates[-1].loss > (1 + MARGIN) * best_of(candidates).loss:
                break
            candidates.append(self.fit(Gaussians(centres, scales, c / d)))
        return candidates


def centre_ladder(most: int) -> list[int]:
    """Return FIRST_CENTRES, doubled again and again, ending at the most that are allowed."""
    counts = [FIRST_CENTRES]
    while 1.25 * counts[-1] < most:
        counts.append(2 * counts[-1])
    return [*counts[:-1], most]


def whitened(gaussians: Gaussians, rows: Array, shares: Array) -> tuple[Gaussians, Basis, Dense]:
    """Return the Gaussians that are not redundant, their basis, and its Z at the rows.

    The basis has a total variance of 1, so that one range of λ suits any. Features with a scale of
    zero do not count towards d.
    """
    centres = gaussians.coordinates(gaussians.centres)
    d = max(int(np.count_nonzero(gaussians.scales)), 1)
    kept, T = whitening(penalty_matrix(squared_distances(centres, centres), 1.0, d), REDUNDANT)
    gaussians = replace(gaussians, centres=gaussians.centres[kept])
    Z = gaussians.times(rows, T)
    Z -= (mean := shares @ Z)
    variance = float(shares @ squared_norms(Z))
    # Features that vary by rounding error alone must not be blown up to unit variance.
    t = variance**-0.5 if variance > 1e-20 else 0.0
    basis = Basis(gaussians, t * T, t * mean, [(Kind.KERNEL, len(kept))])
    return gaussians, basis, Dense(np.column_stack([np.ones(len(Z)), t * Z]))


def _varies(rows: Array) -> Mask:
    """Return which features vary by more than rounding error."""
    return np.ptp(rows, axis=0) > 4 * np.spacing(np.abs(rows).max(axis=0))


def _standard_scales(rows: Array, deviations: Array) -> Array:
    """Return 1/deviation, or 0 for a constant feature.

    A binary feature is scaled as if it were evenly split. Dividing by its true deviation would put
    the rows of a rare value far from all others.
    """
    low, high = rows.min(axis=0), rows.max(axis=0)
    two_valued = ((rows == low) | (rows == high)).all(axis=0)
    spread = np.where(two_valued, (high - low) / 2, deviations)
    return np.divide(1, spread, out=np.zeros_like(spread), where=_varies(rows))


def _normalised(scales: Array, deviations: Array) -> Array:
    """Return the scales times the factor that gives the features in use a mean variance of 1."""
    variances = (scales * deviations)[scales > 0] ** 2
    return scales / np.sqrt(variances.mean()) if variances.any() else scales


def _deviations(rows: Array, shares: Array) -> Array:
    """Return each feature's standard deviation, with gross outliers clipped."""
    low = np.quantile(rows, 0.02, axis=0, method="higher")
    high = np.quantile(rows, 0.98, axis=0, method="lower")
    allowance = np.where(high > low, FENCE * (high - low), np.inf)
    fenced = np.clip(rows, low - allowance, high + allowance)
    centred = fenced - shares @ fenced
    # Dividing by the range first keeps the squares of huge or tiny features representable.
    unit = np.maximum(np.abs(centred).max(axis=0), np.finfo(float).tiny)
    return unit * np.sqrt(shares @ (centred / unit) ** 2)

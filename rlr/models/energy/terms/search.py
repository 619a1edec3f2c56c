"""Choosing the terms on a sample, in stages: curves, then pairs, then kernels over all."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rlr.models.energy.solver.design import Basis, Dense, Function, Streamed, function_of, spans
from rlr.models.energy.solver.mislabelled import find_mislabelling
from rlr.models.energy.solver.newton import Solution, Stopping, refit, solve
from rlr.models.energy.solver.prior import flat_prior
from rlr.models.energy.solver.rows import Problem
from rlr.models.energy.terms.bases.axes import Axis, Positions
from rlr.models.energy.terms.bases.curves import curve_basis
from rlr.models.energy.terms.bases.jumps import jump_basis
from rlr.models.energy.terms.bases.kernels import (
    kernel_basis,
    kernel_slopes,
    rough_coordinates,
    smooth_coordinates,
)
from rlr.models.energy.terms.bases.levels import LevelEffects, level_effects, rare_levels
from rlr.models.energy.terms.bases.pairs import best_pairs, grid_side, pair_basis, pair_evidence
from rlr.models.energy.terms.monotone import corrections
from rlr.models.energy.terms.plan import Plan
from rlr.models.energy.terms.shapes import Curve, Surface
from rlr.models.gaussians import Array, Mask

# Pairs and the rough kernel draw on this many of the most relevant features.
LEADING_FEATURES = 40
# Values of c, for coordinates whose total variance is 1.
ROUGH_C, WIDE_C, SMOOTH_C = 4.0, 0.25, 1.0
# Updates of the variances, from a cold start and from an earlier stage. More would overfit.
FRESH_STEPS, WARM_STEPS = 5, 3
# Up to this many more are made while they pay.
EXTRA_STEPS = 5
# After a step of a refit, about a tenth of its gain is still to be had.
REFIT = Stopping(max_iter=6, tol=0.01)
# Rescaling is repeated while it lowers the loss by this share (less on many rows).
MARGIN = 0.04
MOST_ROUNDS = 3
# A feature with less than this share of the largest scale leaves the smooth kernel.
NEGLIGIBLE = 0.03
# A score must stand out from this quantile of all features' scores, which on noise is NOISE_SCORE.
CROWD, NOISE_SCORE = 0.95, 3.84
# On so few rows float32 saves no time.
FEW_ROWS = 200
SOME_ROWS = slice(2000)


@dataclass(frozen=True)
class Candidate:
    """u = base + the rare levels' effects + Zw, with Z from the bases, and its held-out loss."""

    bases: list[Basis]
    solution: Solution
    base: Array
    levels: LevelEffects
    loss: float
    # By feature: what makes its curve monotone.
    corrections: dict[int, Array]

    def function(self) -> Function:
        dense = function_of(self.bases, self.solution.w)
        tables = self.levels.effects | self.corrections
        curves = [(Curve(j, len(table)), table) for j, table in tables.items()]
        return Function(dense.terms + curves, dense.intercept + self.base)


@dataclass(frozen=True)
class Search:
    """A search on a sample, or a refit on all rows. The problem's offset is a constant."""

    axes: list[Axis]
    positions: Positions
    problem: Problem
    plan: Plan
    # By feature: the direction of a monotone curve.
    signs: dict[int, int]

    @cached_property
    def used(self) -> list[int]:
        return [j for j, axis in enumerate(self.axes) if axis.varies]

    @cached_property
    def free(self) -> list[int]:
        """The features that may take part in pairs and kernels, which keep no direction."""
        return [j for j in self.used if j not in self.signs]

    @cached_property
    def rare(self) -> dict[int, Mask]:
        return rare_levels(self.axes, self.plan.n_levels)

    @cached_property
    def standouts(self) -> set[int]:
        """The features whose lone association with y stands out from all the others.

        Their variances are pooled apart, or a crowd of useless features would shrink them away.
        """
        if len(self.used) * (1 - CROWD) < 1:
            return set()
        problem, scores = self.problem, []
        slopes = problem.weights[:, None] * problem.loss.derivatives(problem.y, problem.offset)[0]
        for j in self.used:
            Z = curve_basis(j, self.axes[j], 0, self.plan.n_levels).matrix(self.positions, float)
            scores.append(np.max((Z.T @ slopes) ** 2 / (Z.T**2 @ slopes**2 + 1e-300)))
        least = _critical_value(len(scores)) * max(np.quantile(scores, CROWD) / NOISE_SCORE, 1)
        return {j for j, score in zip(self.used, scores, strict=True) if score > least}

    @property
    def margin(self) -> float:
        return min(MARGIN, 1.5 / len(self.positions) ** 0.5)

    def run(self) -> tuple[Candidate, list[Candidate]]:
        """Return the explainer, which has curves and pairs but no kernel, and those with one."""
        explainer = self.without_leave_one_out()._curves_and_pairs()
        if not self.used:
            return explainer, [explainer]
        if not self.free:
            return explainer, [self._fit(explainer.bases, explainer, is_warm=True)]
        relevance = self._relevance(explainer)
        stages = self._with_kernel, self._smooth
        rough, smooth = self.problem.threads.map(lambda fit: fit(explainer, relevance), stages)
        return explainer, rough + smooth + self._mislabelled([rough[0], smooth[-1]])

    def without_leave_one_out(self) -> "Search":
        """Return the search for a fit that is not averaged. Only rare levels would need it."""
        return self if self.rare else replace(self, problem=replace(self.problem, n_sampled=0))

    def refitted(self, candidate: Candidate, rng: np.random.RandomState) -> Candidate:
        """Return a sample's candidate fitted to these rows, which are too many to hold Z."""
        problem, start = self.problem, candidate.solution
        emphasis = self._emphasis()
        design = Streamed(
            candidate.bases, self.positions, emphasis, start.loss.dtype, problem.threads, rng
        )
        u = problem.offset + design.times(start.w) if self.rare else problem.offset
        levels = level_effects(self.rare, self.positions, replace(problem, loss=start.loss), u)
        with_offset = replace(problem, offset=problem.offset + levels.held_out)
        return self._candidate(candidate.bases, refit(design, with_offset, start, REFIT), levels)

    def _emphasis(self) -> Array:
        """Return a factor that oversamples scarce levels, without which a Hessian misses them."""
        emphasis = np.ones(len(self.positions))
        for j, axis in enumerate(self.axes):
            boost = np.divide(0.01, axis.mass, out=np.zeros(axis.size), where=axis.mass > 0)
            boost[self.rare.get(j, slice(-2 if axis.is_ordered else 0))] = 0
            if boost.max() > 1:
                np.maximum(emphasis, boost[self.positions[:, j].astype(np.intp)], out=emphasis)
        return emphasis

    def _curve_bases(self, n_ramps: int) -> list[Basis]:
        n_levels, standouts = self.plan.n_levels, self.standouts
        return [curve_basis(j, self.axes[j], n_ramps, n_levels, j in standouts) for j in self.used]

    def _curves_and_pairs(self) -> Candidate:
        """Fit the curves, then add the pairs and jumps that their residuals call for."""
        additive = self._fit(self._curve_bases(self.plan.n_ramps))
        if self.plan.is_wide or not self.free:
            return additive
        leading = self._leading(self._relevance(additive))
        sides = [grid_side(j, self.axes[j], self.plan.n_side_ramps) for j in leading]
        a, solution = self.problem.weights, additive.solution
        slope, curvature = solution.loss.derivatives(self.problem.y, solution.u)
        derivatives = a[:, None] * slope, a[:, None] * curvature
        evidence = pair_evidence(sides, self.positions, *derivatives)
        found = [
            pair_basis(sides[i], sides[j], self.positions, a, self.plan.pair_columns)
            for i, j in best_pairs(evidence, self.plan.n_pairs)
        ]
        least, tau = _critical_value(len(leading)), solution.prior.variances
        found += [
            jump_basis(basis, self.axes[j], tau[span], self.positions, derivatives, least)
            for j, basis, span in zip(self.used, additive.bases, spans(additive.bases), strict=True)
            if j in leading and len(self.axes[j].nodes) > max(self.plan.n_ramps + 3, 4)
            if self.axes[j].is_ordered
        ]
        added = [basis for basis in found if basis is not None]
        return self._fit(additive.bases + added, additive, is_warm=True)

    def _with_kernel(self, explainer: Candidate, relevance: Array) -> list[Candidate]:
        scales = (relevance + relevance[self.used].mean() / 10) ** 0.25
        tables = {j: scales[j] * rough_coordinates(self.axes[j]) for j in self._leading(relevance)}
        kernel = self._kernel(tables, ROUGH_C, self.plan.n_centres)
        return [self._fit([*explainer.bases, kernel], explainer, is_warm=True)]

    def _smooth(self, explainer: Candidate, relevance: Array) -> list[Candidate]:
        """Fit lines and two widths of Gaussians, then again with features scaled by u's slope."""
        lines = self._curve_bases(0)
        scales = (relevance + relevance[self.used].mean()) ** 0.25
        plain, m = {j: smooth_coordinates(self.axes[j]) for j in self.free}, self.plan.n_centres

        def fit(scales: Array) -> Candidate:
            least = NEGLIGIBLE * scales[self.free].max()
            tables = {j: scales[j] * plain[j] for j in self.free if scales[j] >= least}
            kernels = [self._kernel(tables, WIDE_C, -(-m // 2)), self._kernel(tables, SMOOTH_C, m)]
            return self._fit(lines + kernels, explainer)

        found = [fit(scales)]
        for _ in range(0 if self.plan.is_wide else MOST_ROUNDS):
            sampled = self.positions[SOME_ROWS], self.problem.weights[SOME_ROWS]
            slopes = kernel_slopes(found[-1].function(), *sampled)
            if not slopes.any():
                break
            scales = scales * slopes / slopes.max()
            found.append(fit(scales))
            if found[-1].loss > (1 - self.margin) * found[-2].loss:
                break
        return found[-2:]

    def _mislabelled(self, candidates: list[Candidate]) -> list[Candidate]:
        """Fit the candidates again with floors under the probabilities, if the best needs them."""
        held_out = min(candidates, key=lambda candidate: candidate.loss).solution.held_out
        found = find_mislabelling(self.problem, held_out) if self.problem.loss.has_labels else None
        if found is None:
            return []
        loss, factor = found
        search = replace(self, problem=replace(self.problem, loss=loss))

        def fit(candidate: Candidate) -> Candidate:
            start = candidate.solution
            prior = replace(start.prior, tau=factor**2 * start.prior.tau)
            steeper = replace(start, w=factor * start.w, prior=prior, loss=loss)
            return search._fit(candidate.bases, replace(candidate, solution=steeper), is_warm=True)

        return self.problem.threads.map(fit, candidates)

    def _relevance(self, candidate: Candidate) -> Array:
        """Return the variance of the terms that each feature is in, as a share."""
        variance = np.full(len(self.axes), 1e-12)
        a = self.problem.weights[SOME_ROWS] / self.problem.weights[SOME_ROWS].sum()
        for shape, table in function_of(candidate.bases, candidate.solution.w).terms:
            assert isinstance(shape, Curve | Surface)
            values = shape.times(self.positions[SOME_ROWS], table)
            variance[list(shape.features)] += np.sum(a @ values**2)
        return variance / variance[self.used].sum()

    def _leading(self, relevance: Array) -> list[int]:
        # Rounding keeps floating-point noise from ordering features of equal relevance.
        ranked = sorted(self.free, key=lambda j: -round(float(relevance[j]), 9))
        return sorted(ranked[:LEADING_FEATURES])

    def _kernel(self, tables: dict[int, Array], c: float, n_centres: int) -> Basis:
        total = sum(self.axes[j].variance(table) for j, table in tables.items())
        tables = {j: table / np.sqrt(total) for j, table in tables.items()}
        return kernel_basis(tables, c, n_centres, self.positions, self.problem.weights)

    def _fit(
        self, bases: list[Basis], earlier: Candidate | None = None, is_warm: bool = False
    ) -> Candidate:
        """Fit with an earlier fit's rare levels as an offset, and if warm, from its solution."""
        problem, loss = self.problem, self.problem.loss
        levels = earlier.levels if earlier else LevelEffects({}, {}, np.zeros(problem.y.shape))
        dtype = (
            (earlier.solution.loss if earlier else loss).dtype
            if len(problem.y) > FEW_ROWS
            else float
        )
        design = Dense.of(bases, self.positions, dtype, problem.threads)
        blocks = [block for basis in bases for block in basis.blocks]
        prior = flat_prior(blocks, problem.y.shape[1], 0.1 if is_warm else 1.0)
        w = np.zeros(prior.variances.shape)
        if earlier and is_warm:
            start = earlier.solution
            prior.tau[: len(start.prior.tau)] = start.prior.tau
            w[: len(start.w)], loss = start.w, start.loss
        problem = replace(problem, offset=problem.offset + levels.held_out, loss=loss)
        steps = WARM_STEPS if is_warm else FRESH_STEPS
        stopping = Stopping(min(steps + EXTRA_STEPS, self.plan.max_iter), min_iter=steps)
        return self._candidate(bases, solve(design, problem, prior, w, stopping), levels)

    def _candidate(self, bases: list[Basis], solution: Solution, levels: LevelEffects) -> Candidate:
        """Fit the rare levels again, to the residuals of a solution that had them as an offset."""
        without_levels = solution.held_out - levels.held_out
        problem = replace(self.problem, loss=solution.loss)
        levels = level_effects(self.rare, self.positions, problem, without_levels)
        held_out = without_levels + levels.held_out
        found = corrections(function_of(bases, solution.w), self.axes, self.signs)
        for j, table in found.items():
            held_out += Curve(j, len(table)).times(self.positions, table)
        solution = replace(solution, held_out=held_out)
        loss = self.problem.total_loss(solution.held_out) + 1e-300
        return Candidate(bases, solution, problem.offset[0], levels, loss, found)


def _critical_value(n_features: int) -> float:
    """Return a squared score that noise seldom passes in any test on any of the features."""
    return 2 * np.log(50 * n_features)

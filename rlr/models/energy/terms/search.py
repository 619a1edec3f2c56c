"""Choosing the terms on a sample, in stages: curves, then pairs, then kernels over all."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rlr.models.energy.solver.evidence import Solution, solve
from rlr.models.energy.solver.losses import Huber, Loss
from rlr.models.energy.solver.steps import Problem
from rlr.models.energy.terms.bases.axes import Axis, Positions
from rlr.models.energy.terms.bases.curves import curve_basis
from rlr.models.energy.terms.bases.design import (
    Basis,
    design_matrix,
    flat_prior,
    function_of,
    spans,
)
from rlr.models.energy.terms.bases.jumps import jump_basis
from rlr.models.energy.terms.bases.kernels import (
    kernel_basis,
    kernel_slopes,
    rough_coordinates,
    smooth_coordinates,
)
from rlr.models.energy.terms.bases.levels import LevelEffects, level_effects, rare_levels
from rlr.models.energy.terms.bases.pairs import best_pairs, grid_side, pair_basis, pair_evidence
from rlr.models.energy.terms.plan import Plan
from rlr.models.energy.terms.shapes import Curve, Function, Kernel
from rlr.models.gaussians import Array

# Pairs and the rough kernel draw on this many of the most relevant features.
LEADING_FEATURES = 40
# Values of c, for coordinates whose total variance is 1.
ROUGH_C, WIDE_C, SMOOTH_C = 4.0, 0.25, 1.0
# Updates of the variances, from a cold start and from an earlier stage. More would overfit.
FRESH_STEPS, WARM_STEPS = 5, 3
# Rescaling and narrowing are repeated while they lower the loss by this share (less on many rows).
MARGIN = 0.04
MOST_ROUNDS = 3
# A kernel is too coarse once its effective degrees of freedom per coefficient pass this.
SATURATED = 0.2
# A feature with less than this share of the largest scale leaves the smooth kernel.
NEGLIGIBLE = 0.03
SOME_ROWS = slice(2000)


@dataclass(frozen=True)
class Candidate:
    """u = base + the rare levels' effects + Zw, with Z from the bases, and its held-out loss."""

    bases: list[Basis]
    solution: Solution
    base: Array
    levels: LevelEffects
    loss: float

    @property
    def saturation(self) -> float:
        """The effective degrees of freedom per coefficient of the last basis."""
        return float(self.solution.edf[spans(self.bases)[-1]].mean())

    def function(self) -> Function:
        dense = function_of(self.bases, self.solution.w)
        rare = [(Curve(j, len(table)), table) for j, table in self.levels.effects.items()]
        return Function(dense.terms + rare, dense.intercept + self.base)


@dataclass(frozen=True)
class Search:
    """One sample's search. The problem's offset is the same base for every row."""

    axes: list[Axis]
    positions: Positions
    problem: Problem
    loss: Loss
    plan: Plan

    @cached_property
    def used(self) -> list[int]:
        return [j for j, axis in enumerate(self.axes) if axis.varies]

    @property
    def margin(self) -> float:
        return min(MARGIN, 1.5 / len(self.positions) ** 0.5)

    def run(self) -> tuple[Candidate, list[Candidate]]:
        """Return the explainer, which has curves and pairs but no kernel, and those with one."""
        additive = self.curves()
        if not self.used:
            return additive, [additive]
        explainer = additive if self.plan.is_wide else self._with_pairs_and_jumps(additive)
        relevance = self._relevance(explainer)
        candidates = [self._with_kernel(explainer, relevance), *self._smooth(explainer, relevance)]
        least = min(candidate.loss for candidate in candidates)
        close = [i for i, model in enumerate(candidates) if model.loss <= (1 + MARGIN) * least]
        coarsest = max(close, key=lambda i: candidates[i].saturation)
        candidates[coarsest] = self._narrowed(candidates[coarsest])
        return explainer, candidates

    def curves(self) -> Candidate:
        plan = self.plan
        bases = [curve_basis(j, self.axes[j], plan.n_ramps, plan.n_levels) for j in self.used]
        return self._fit(bases, LevelEffects({}, {}, np.zeros(self.problem.y.shape)))

    def _with_pairs_and_jumps(self, additive: Candidate) -> Candidate:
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
        # The score's critical value, allowing for a test at every node of every feature.
        least, tau = 2 * np.log(50 * len(leading)), solution.prior.variances
        found += [
            jump_basis(basis, self.axes[j], tau[span], self.positions, derivatives, least)
            for j, basis, span in zip(self.used, additive.bases, spans(additive.bases), strict=True)
            if j in leading and len(self.axes[j].nodes) > max(self.plan.n_ramps + 3, 4)
            if self.axes[j].is_ordered
        ]
        added = [basis for basis in found if basis is not None]
        return self._fit(additive.bases + added, additive.levels, solution)

    def _with_kernel(self, explainer: Candidate, relevance: Array) -> Candidate:
        scales = (relevance + relevance[self.used].mean() / 10) ** 0.25
        tables = {j: scales[j] * rough_coordinates(self.axes[j]) for j in self._leading(relevance)}
        kernel = self._kernel(tables, ROUGH_C, self.plan.n_centres)
        return self._fit([*explainer.bases, kernel], explainer.levels, explainer.solution)

    def _smooth(self, explainer: Candidate, relevance: Array) -> list[Candidate]:
        """Fit lines and two widths of Gaussians, then again with features scaled by u's slope."""
        lines = [curve_basis(j, self.axes[j], 0, self.plan.n_levels) for j in self.used]
        scales = (relevance + relevance[self.used].mean()) ** 0.25
        plain, m = {j: smooth_coordinates(self.axes[j]) for j in self.used}, self.plan.n_centres

        def fit(scales: Array) -> Candidate:
            least = NEGLIGIBLE * scales[self.used].max()
            tables = {j: scales[j] * plain[j] for j in self.used if scales[j] >= least}
            kernels = [self._kernel(tables, WIDE_C, -(-m // 2)), self._kernel(tables, SMOOTH_C, m)]
            return self._fit(lines + kernels, explainer.levels)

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

    def _narrowed(self, candidate: Candidate) -> Candidate:
        """Add a narrower kernel on more centres while the last one is saturated and that helps."""
        first = best = candidate
        kernel = first.bases[-1].shape
        assert isinstance(kernel, Kernel)
        tables = dict(zip(kernel.features, kernel.tables, strict=True))
        for round_number in range(1, 1 + MOST_ROUNDS):
            if best.saturation < SATURATED:
                break
            c = kernel.c * 4**round_number
            bases = [*first.bases, self._kernel(tables, c, self.plan.n_narrow_centres)]
            trial = self._fit(bases, first.levels, first.solution)
            gain = 1 - trial.loss / best.loss
            best = trial if gain > 0 else best
            if gain < self.margin:
                break
        return best

    def _relevance(self, candidate: Candidate) -> Array:
        """Return the variance of the terms that each feature is in, as a share."""
        variance = np.full(len(self.axes), 1e-12)
        a = self.problem.weights[SOME_ROWS] / self.problem.weights[SOME_ROWS].sum()
        for shape, table in function_of(candidate.bases, candidate.solution.w).terms:
            values = shape.times(self.positions[SOME_ROWS], table)
            variance[list(shape.features)] += np.sum(a @ values**2)
        return variance / variance[self.used].sum()

    def _leading(self, relevance: Array) -> list[int]:
        # Rounding keeps floating-point noise from ordering features of equal relevance.
        ranked = sorted(self.used, key=lambda j: -round(float(relevance[j]), 9))
        return sorted(ranked[:LEADING_FEATURES])

    def _kernel(self, tables: dict[int, Array], c: float, n_centres: int) -> Basis:
        total = sum(self.axes[j].variance(table) for j, table in tables.items())
        tables = {j: table / np.sqrt(total) for j, table in tables.items()}
        return kernel_basis(tables, c, n_centres, self.positions, self.problem.weights)

    def _fit(
        self, bases: list[Basis], levels: LevelEffects, earlier: Solution | None = None
    ) -> Candidate:
        """Fit with the rare levels as an offset. `earlier` is a warm start for the first bases."""
        problem, loss = self.problem, self.loss
        # A regression target may be almost free of noise, and then float32 rounding would show.
        dtype = np.float64 if isinstance(loss, Huber) else np.float32
        Z = design_matrix(bases, self.positions, dtype, problem.threads)
        prior = flat_prior(bases, problem.y.shape[1], 0.1 if earlier else 1.0)
        w = np.zeros(prior.variances.shape)
        if earlier:
            prior.tau[: len(earlier.prior.tau)] = earlier.prior.tau
            w[: len(earlier.w)], loss = earlier.w, earlier.loss
        with_offset = replace(problem, offset=problem.offset + levels.held_out)
        steps = WARM_STEPS if earlier else FRESH_STEPS
        solution = solve(Z, with_offset, loss, prior, w, steps, self.plan.max_iter)

        without_levels = solution.held_out - levels.held_out
        rare = rare_levels(self.axes, self.plan.n_levels)
        levels = level_effects(rare, self.positions, problem, solution.loss, without_levels)
        solution = replace(solution, held_out=without_levels + levels.held_out)
        held_out_loss = problem.weights @ self.loss.values(problem.y, solution.held_out)
        return Candidate(bases, solution, problem.offset[0], levels, float(held_out_loss) + 1e-300)

"""Choosing the terms on a sample, in stages: curves, then pairs, then kernels over all features."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rlr.models.decisions import every_class
from rlr.models.energy import constants as const
from rlr.models.energy.functions import Curve, Kernel, Positions, Surface, Term
from rlr.models.energy.solver.design import Basis, Dense, Streamed, spans, terms_of
from rlr.models.energy.solver.mislabelled import find_mislabelling
from rlr.models.energy.solver.newton import Solution, Stopping, refit, solve, without_folds
from rlr.models.energy.solver.prior import flat_prior
from rlr.models.energy.solver.rows import FitProblem
from rlr.models.energy.terms.axes import Axis
from rlr.models.energy.terms.curves import curve_basis
from rlr.models.energy.terms.jumps import jump_basis
from rlr.models.energy.terms.kernels import (
    find_centres,
    kernel_basis,
    kernel_slopes,
    rough_coordinates,
    smooth_coordinates,
)
from rlr.models.energy.terms.levels import LevelEffects, level_effects, rare_levels
from rlr.models.energy.terms.monotone import corrections
from rlr.models.energy.terms.pairs import best_pairs, grid_side, pair_basis, pair_evidence
from rlr.models.energy.terms.plan import BasisSizes
from rlr.models.gaussians import Array, Mask


@dataclass(frozen=True)
class Candidate:
    """u = base + Zw + the rare levels' effects + what makes curves monotone. The bases make Z.

    `held_out` is u at each row of the sample, had that row or its fold been left out.
    """

    bases: list[Basis]
    solution: Solution
    base: Array
    levels: LevelEffects
    corrections: list[Curve]
    held_out: Array

    def terms(self) -> tuple[list[Term], Array]:
        """Return the terms and the intercept whose sum is u."""
        terms, intercept = terms_of(self.bases, self.solution.w)
        return [*terms, *self.levels.effects, *self.corrections], intercept + self.base


@dataclass(frozen=True)
class TermSearch:
    """A search on a sample, or a refit on all rows. The problem's offset is a constant."""

    axes: list[Axis]
    positions: Positions
    problem: FitProblem
    plan: BasisSizes

    @property
    def has_labels(self) -> bool:
        return self.problem.loss.link == "logit"

    @cached_property
    def used(self) -> list[int]:
        return [j for j, axis in enumerate(self.axes) if axis.varies]

    @cached_property
    def free(self) -> list[int]:
        """The features that may take part in pairs and kernels, which keep no direction."""
        return [j for j in self.used if j not in self.plan.options.monotone]

    @cached_property
    def rare(self) -> dict[int, Mask]:
        return rare_levels(self.axes, self.plan.n_levels) if self.plan.options.has_terms else {}

    @cached_property
    def unscaled(self) -> dict[int, Array]:
        """Each free feature's coordinates in the smooth kernels, which every rescaling shares."""
        return {j: smooth_coordinates(self.axes[j]) for j in self.free}

    @cached_property
    def standouts(self) -> set[int]:
        """The features whose lone association with y stands out from all the others.

        Their variances are pooled apart, or a crowd of useless features would shrink them away.
        """
        if len(self.used) * (1 - const.CROWD) < 1:
            return set()
        problem, scores = self.problem, []
        slopes = problem.weights[:, None] * problem.loss.derivatives(problem.y, problem.offset)[0]
        for j in self.used:
            Z = curve_basis(j, self.axes[j], 0, self.plan.n_levels).matrix(self.positions, float)
            scores.append(np.max((Z.T @ slopes) ** 2 / (Z.T**2 @ slopes**2 + 1e-300)))
        crowd = max(np.quantile(scores, const.CROWD) / const.NOISE_SCORE, 1)
        least = _critical_value(len(scores)) * crowd
        return {j for j, score in zip(self.used, scores, strict=True) if score > least}

    def run(self) -> tuple[Candidate, list[Candidate]]:
        """Return the explainer, which has curves and pairs but no kernel, and those to average."""
        has_folds = self.problem.roles is not None
        plain = self if has_folds or not self.free else self.unscored()
        additive = plain._fit(self._curve_bases(self.plan.n_ramps))
        if not self.free:
            return additive, [additive]
        explainer = additive
        if not self.plan.is_wide:
            explainer = plain._fit(
                additive.bases + self._pairs_and_jumps(additive), additive, is_warm=True
            )
        relevance = self._relevance(explainer)
        stages = self._rough, self._smooth
        rough, smooth = self.problem.threads.map(lambda fit: fit(explainer, relevance), stages)
        smooth += self._mislabelled([rough[0], smooth[-1]])
        if has_folds and self.plan.options.has_terms:
            # On new groups and later times a simpler model often does better.
            return explainer, [
                self._fit(self._curve_bases(0)),
                additive,
                explainer,
                *rough,
                *smooth,
            ]
        return explainer, rough + smooth

    def unscored(self) -> "TermSearch":
        """Return the search for a fit that is not averaged, and so needs no held-out values."""
        n_scored = self.problem.n_scored if self.rare else 0
        return replace(self, problem=replace(self.problem, n_scored=n_scored, roles=None))

    def refitted(self, candidate: Candidate, rng: np.random.RandomState) -> Candidate:
        """Return a sample's candidate fitted to these rows, which are too many to hold Z."""
        problem, start, bases = self.problem, candidate.solution, candidate.bases
        emphasis = self._emphasis()
        design = Streamed(bases, self.positions, emphasis, start.loss.dtype, problem.threads, rng)
        u = problem.offset + design.times(start.w) if self.rare else problem.offset
        levels = level_effects(self.rare, self.positions, replace(problem, loss=start.loss), u)
        with_offset = replace(problem, offset=problem.offset + levels.held_out)
        found = self._candidate(bases, refit(design, with_offset, start), levels)
        if problem.roles is None:
            return found
        return replace(found, held_out=candidate.held_out + found.base - candidate.base)

    def _emphasis(self) -> Array:
        """Return a factor that oversamples scarce levels, without which a Hessian misses them."""
        emphasis = np.ones(len(self.positions))
        for j, axis in enumerate(self.axes):
            boost = np.divide(const.SCARCE, axis.mass, out=np.zeros(axis.size), where=axis.mass > 0)
            boost[self.rare.get(j, slice(-2 if axis.is_ordered else 0))] = 0
            if boost.max() > 1:
                np.maximum(emphasis, boost[self.positions[:, j].astype(np.intp)], out=emphasis)
        return emphasis

    def _curve_bases(self, n_ramps: int) -> list[Basis]:
        n_levels, standouts = self.plan.n_levels, self.standouts
        return [curve_basis(j, self.axes[j], n_ramps, n_levels, j in standouts) for j in self.used]

    def _pairs_and_jumps(self, additive: Candidate) -> list[Basis]:
        """Return the pairs and jumps that the curves' residuals call for."""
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
            jump_basis(j, basis, self.axes[j], tau[span], self.positions, derivatives, least)
            for j, basis, span in zip(self.used, additive.bases, spans(additive.bases), strict=True)
            if j in leading and len(self.axes[j].nodes) > max(self.plan.n_ramps + 3, 4)
            if self.axes[j].is_ordered
        ]
        return [basis for basis in found if basis is not None]

    def _rough(self, explainer: Candidate, relevance: Array) -> list[Candidate]:
        """Add to the explainer a kernel whose distances are differences in rank."""
        scales = (relevance + relevance[self.used].mean() / 10) ** 0.25
        tables = {j: scales[j] * rough_coordinates(self.axes[j]) for j in self._leading(relevance)}
        kernels = self._kernels(tables, {const.ROUGH_C: self.plan.n_centres})
        if not self.plan.options.has_terms:
            return [self._fit(kernels)]
        return [self._fit(explainer.bases + kernels, explainer, is_warm=True)]

    def _smooth(self, explainer: Candidate, relevance: Array) -> list[Candidate]:
        """Return the last two rescaled fits or, if a part of the rows can find the scales, one."""
        scales, problem = (relevance + relevance[self.used].mean()) ** 0.25, self.problem
        minority = 1 - every_class(problem.y).mean(axis=0).max() if self.has_labels else 1
        n = int(const.RESCALING_ROWS / np.clip(minority / const.RESCALING_MINORITY, 0.1, 1))
        n = max(n, len(self.positions) // 4)
        if len(self.positions) <= 2 * n:
            return self._rescaled(scales, explainer)[0][-2:]
        first = replace(problem.rows(slice(n)), n_scored=n)
        part = replace(self, positions=self.positions[:n], problem=first)
        levels = replace(explainer.levels, held_out=explainer.levels.held_out[:n])
        scales = part._rescaled(scales, replace(explainer, levels=levels))[1]
        return [self._fit(self._smooth_bases(scales), explainer)]

    def _rescaled(self, scales: Array, explainer: Candidate) -> tuple[list[Candidate], Array]:
        """Fit, and scale the features by u's slope, while that pays. Return the last scales too."""
        margin = min(const.RESCALING_GAIN, 1.5 / len(self.positions) ** 0.5)
        found = [self._fit(self._smooth_bases(scales), explainer)]
        for _ in range(0 if self.plan.is_wide else const.MOST_RESCALINGS):
            kernels = [term for term in found[-1].terms()[0] if isinstance(term, Kernel)]
            slopes = kernel_slopes(kernels, *self._some_rows())
            if not slopes.any():
                break
            scales = scales * slopes / slopes.max()
            found.append(self._fit(self._smooth_bases(scales), explainer))
            before, after = (self.problem.held_out_loss(fit.held_out) for fit in found[-2:])
            if after >= (1 - margin) * before:
                break
        return found, scales

    def _smooth_bases(self, scales: Array) -> list[Basis]:
        """Return lines, and two widths of Gaussians on the scaled features."""
        least, m = const.NEGLIGIBLE_SCALE * scales[self.free].max(), self.plan.n_centres
        tables = {j: scales[j] * table for j, table in self.unscaled.items() if scales[j] >= least}
        kernels = self._kernels(tables, {const.WIDE_C: -(-m // 2), const.SMOOTH_C: m})
        return self._curve_bases(0) + kernels if self.plan.options.has_terms else kernels

    def _mislabelled(self, candidates: list[Candidate]) -> list[Candidate]:
        """Fit the candidates again with floors under the probabilities, if the best needs them."""
        if not self.has_labels:
            return []
        held_out = min((fit.held_out for fit in candidates), key=self.problem.held_out_loss)
        if (found := find_mislabelling(self.problem.scored, held_out)) is None:
            return []
        loss, factor = found

        def fit(candidate: Candidate) -> Candidate:
            start = candidate.solution
            prior = replace(start.prior, tau=factor**2 * start.prior.tau)
            steeper = replace(start, w=factor * start.w, prior=prior, loss=loss, grams=[])
            return self._fit(candidate.bases, replace(candidate, solution=steeper), is_warm=True)

        return self.problem.threads.map(fit, candidates)

    def _some_rows(self) -> tuple[Positions, Array]:
        weights = self.problem.weights[: const.MOMENT_ROWS]
        return self.positions[: const.MOMENT_ROWS], weights / weights.sum()

    def _relevance(self, candidate: Candidate) -> Array:
        """Return the variance of the curves and pairs that each feature is in, as a share."""
        variance, (positions, shares) = np.full(len(self.axes), 1e-12), self._some_rows()
        for term in terms_of(candidate.bases, candidate.solution.w)[0]:
            assert not isinstance(term, Kernel)
            features = list(term.features) if isinstance(term, Surface) else term.feature
            variance[features] += np.sum(shares @ term(positions) ** 2)
        return variance / variance[self.used].sum()

    def _leading(self, relevance: Array) -> list[int]:
        # Rounding keeps floating-point noise from ordering features of equal relevance.
        ranked = sorted(self.free, key=lambda j: -round(float(relevance[j]), 9))
        return sorted(ranked[: const.LEADING_FEATURES])

    def _kernels(self, tables: dict[int, Array], counts: dict[float, int]) -> list[Basis]:
        """Return, for each c, so many Gaussians exp(−c r²/2) on coordinates of total variance 1."""
        total = sum(self.axes[j].variance(table) for j, table in tables.items())
        unit = [Curve(j, table / np.sqrt(total)) for j, table in tables.items()]
        centres = find_centres(
            unit, self.positions, max(counts.values()), self.plan.options.fewest_rows
        )
        found = []
        for c, count in counts.items():
            stretch = np.sqrt(c / 2)
            coordinates = [Curve(curve.feature, stretch * curve.table) for curve in unit]
            points, (positions, shares) = stretch * centres[:count], self._some_rows()
            found.append(kernel_basis(coordinates, points, positions, shares, const.REDUNDANT))
        return found

    def _fit(
        self, bases: list[Basis], earlier: Candidate | None = None, is_warm: bool = False
    ) -> Candidate:
        """Fit with an earlier fit's rare levels as an offset, and if warm, from its solution."""
        problem, loss = self.problem, self.problem.loss
        levels = earlier.levels if earlier else LevelEffects([], [], np.zeros(problem.y.shape))
        dtype = (earlier.solution.loss if earlier else loss).dtype
        dtype = dtype if len(problem.y) > const.FEW_ROWS else np.float64
        design = Dense.of(bases, self.positions, dtype, problem.threads)
        blocks = [block for basis in bases for block in basis.blocks]
        prior = flat_prior(blocks, problem.y.shape[1], 0.1 if is_warm else 1.0)
        w, grams = np.zeros(prior.variances.shape), []
        if earlier and is_warm:
            start = earlier.solution
            prior.tau[: len(start.prior.tau)] = start.prior.tau
            w[: len(start.w)], loss, grams = start.w, start.loss, start.grams
        # Folds take the place of leave-one-out, except as the rare levels' residuals.
        n_scored = problem.n_scored if problem.roles is None or self.rare else 0
        offset = problem.offset + levels.held_out
        problem = replace(problem, offset=offset, loss=loss, n_scored=n_scored)
        steps = const.WARM_STEPS if is_warm else const.FRESH_STEPS
        stopping = Stopping(
            min(steps + const.EXTRA_STEPS, self.plan.options.max_iter), min_iter=steps
        )
        found = self._candidate(bases, solve(design, problem, prior, w, stopping, grams), levels)
        return found if problem.roles is None else self._in_folds(found, design, problem)

    def _candidate(self, bases: list[Basis], solution: Solution, levels: LevelEffects) -> Candidate:
        """Fit the rare levels again, to the residuals of a solution that had them as an offset."""
        without_levels = solution.held_out - levels.held_out
        problem = replace(self.problem, loss=solution.loss)
        levels = level_effects(self.rare, self.positions, problem, without_levels)
        found = corrections(terms_of(bases, solution.w)[0], self.axes, self.plan.options.monotone)
        held_out = without_levels + levels.held_out + sum(c(self.positions) for c in found)
        return Candidate(bases, solution, problem.offset[0], levels, found, held_out)

    def _in_folds(self, candidate: Candidate, design: Dense, problem: FitProblem) -> Candidate:
        """Give each tested row the value that it gets from its fold's training rows alone."""
        held_out, solution = candidate.held_out.copy(), candidate.solution
        for train, test, w in without_folds(design, problem, solution):
            u, known = candidate.base + design.times(w), problem.rows(train)
            known = replace(known, loss=solution.loss)
            curves = level_effects(self.rare, self.positions[train], known, u[train]).effects
            if self.plan.options.monotone:
                curves += corrections(
                    terms_of(candidate.bases, w)[0], self.axes, self.plan.options.monotone
                )
            held_out[test] = u[test] + sum(curve(self.positions[test]) for curve in curves)
        return replace(candidate, held_out=held_out)


def _critical_value(n_features: int) -> float:
    """Return a squared score that noise seldom passes in any test on any of the features."""
    return 2 * np.log(50 * n_features)

"""Choosing the terms on a sample, in stages: curves, then pairs, then a kernel over all."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from rlr.models.energy.solver.evidence import Problem, Solution, solve
from rlr.models.energy.solver.losses import Huber, Loss
from rlr.models.energy.terms.axes import Axis, Positions
from rlr.models.energy.terms.curves import common_levels, curve_basis
from rlr.models.energy.terms.design import (
    Basis,
    Kind,
    design_matrix,
    flat_prior,
    function_of,
    spans,
)
from rlr.models.energy.terms.kernels import kernel_basis, plain_coordinates
from rlr.models.energy.terms.levels import LevelEffects, level_effects
from rlr.models.energy.terms.pairs import best_pairs, grid_side, pair_basis, pair_evidence
from rlr.models.energy.terms.shapes import Curve, Function, Kernel, embed
from rlr.models.gaussians import Array

CURVE_COLUMNS = 800
RAMPS = 1.3
PAIR_FEATURES = 40
PAIRS = 1.0
PAIR_COLUMNS = 24
ROUGH_FEATURES = 40
STEPS = (6, 4, 5, 6)
ROUGH_C = (3.0,)
PLAIN_C = (0.25, 1.0)
POWER = 0.5
PPOWER = 0.5
FLOOR = 0.1
CENTRES = 300
RESCALE = 1
START = 1.0
SIDE = 6


@dataclass(frozen=True)
class Plan:
    """What a table of this size can support and afford."""

    n_ramps: int
    n_levels: int
    n_pairs: int
    n_side_ramps: int
    pair_columns: int
    n_centres: int
    max_iter: int


@dataclass(frozen=True)
class Candidate:
    """u = base + the rare levels' effects + Zw, with Z from the bases."""

    bases: list[Basis]
    solution: Solution
    base: Array
    levels: LevelEffects

    def function(self) -> Function:
        own = function_of(self.bases, self.solution.w)
        rare = [(Curve(j, len(table)), table) for j, table in self.levels.effects.items()]
        return Function(own.terms + rare, own.intercept + self.base)


@dataclass(frozen=True)
class Found:
    """The model of curves and pairs alone, which gives the reasons, and those with a kernel."""

    readable: Candidate
    candidates: list[Candidate]


def make_plan(
    axes: list[Axis], n_rows: int, n_functions: int, n_centres: int | None, max_iter: int
) -> Plan:
    columns = CURVE_COLUMNS / n_functions**0.25
    n_ordered = sum(axis.is_ordered for axis in axes)
    counts = np.array([np.count_nonzero(axis.mass) for axis in axes if not axis.is_ordered])
    levels = [m for m in (128, 64, 32, 16, 8) if np.minimum(counts, m).sum() <= columns / 2]
    return Plan(
        n_ramps=int(min(RAMPS * n_rows ** (1 / 3) + 2, 48, columns / max(n_ordered, 1) - 4)),
        n_levels=max(levels, default=4),
        n_pairs=int(PAIRS * min(n_rows**0.5 / 3, 24) / n_functions**0.25),
        n_side_ramps=SIDE if n_rows < 10_000 else 2 * SIDE,
        pair_columns=PAIR_COLUMNS if n_rows < 10_000 else 2 * PAIR_COLUMNS,
        n_centres=n_centres or CENTRES,
        max_iter=max_iter,
    )


def rare_levels(axes: list[Axis], plan: Plan) -> dict[int, NDArray[np.bool_]]:
    """Mark, for each category with more levels than get columns, the nodes that get none."""
    rare = {}
    for feature, axis in enumerate(axes):
        if axis.is_category and len(axis.nodes) >= plan.n_levels:
            rare[feature] = np.arange(axis.size) < axis.size - 1
            rare[feature][common_levels(axis, plan.n_levels)] = False
    return rare


@dataclass
class Search:
    """One sample's search. The problem's offset is the same base for every row."""

    axes: list[Axis]
    positions: Positions
    problem: Problem
    loss: Loss
    plan: Plan
    used: list[int] = field(init=False)

    def __post_init__(self) -> None:
        self.used = [j for j, axis in enumerate(self.axes) if axis.varies]

    def run(self) -> Found:
        additive = self.curves()
        if not self.used:
            return Found(additive, [additive])
        readable = self.with_pairs(additive)
        relevance = self.relevance(readable)
        return Found(
            readable, [self.with_kernel(readable, relevance), *self.kernels(readable, relevance)]
        )

    def curves(self) -> Candidate:
        plan = self.plan
        bases = [curve_basis(j, self.axes[j], plan.n_ramps, plan.n_levels) for j in self.used]
        none = LevelEffects({}, {}, np.zeros(self.problem.y.shape))
        return self._fit(bases, none, None, STEPS[0])

    def with_pairs(self, additive: Candidate) -> Candidate:
        order = np.argsort(-self.relevance(additive).round(9), kind="stable")[:PAIR_FEATURES]
        sides = [
            grid_side(j, self.axes[j], self.plan.n_side_ramps)
            for j in sorted(np.take(self.used, order).tolist())
        ]
        a, solution = self.problem.weights, additive.solution
        slope, curvature = solution.loss.slopes(self.problem.y, solution.u)
        evidence = pair_evidence(sides, self.positions, a[:, None] * slope, a[:, None] * curvature)
        found = [
            pair_basis(sides[i], sides[j], self.positions, a, self.plan.pair_columns)
            for i, j in best_pairs(evidence, self.plan.n_pairs)
        ]
        pairs = [basis for basis in found if basis is not None]
        return self._fit(additive.bases + pairs, additive.levels, solution, STEPS[1])

    def with_kernel(self, readable: Candidate, relevance: Array) -> Candidate:
        order = np.argsort(-relevance.round(9), kind="stable")[:ROUGH_FEATURES]
        tables = {}
        for i in np.sort(order):
            axis = self.axes[self.used[i]]
            table = grid_side(0, axis, 8).table if axis.is_ordered else plain_coordinates(axis) / 2
            tables[self.used[i]] = table * (relevance[i] + FLOOR * relevance.mean()) ** (POWER / 2)
        kernels = self._kernel_bases(tables, ROUGH_C)
        return self._fit(readable.bases + kernels, readable.levels, readable.solution, STEPS[2])

    def kernels(self, readable: Candidate, relevance: Array) -> list[Candidate]:
        """Fit Gaussians on the plain features, then again with each scaled by u's slope."""
        plain = [plain_coordinates(self.axes[j]) for j in self.used]
        scales = (relevance + relevance.mean()) ** (PPOWER / 2)
        lines = [curve_basis(j, self.axes[j], 0, self.plan.n_levels) for j in self.used]
        found: list[Candidate] = []
        for _ in range(1 + RESCALE):
            if found:
                scales = scales * self._slopes(found[-1], plain)
            tables = {j: table * s for j, table, s in zip(self.used, plain, scales, strict=True)}
            bases = lines + self._kernel_bases(tables, PLAIN_C)
            found.append(self._fit(bases, readable.levels, None, STEPS[3]))
        return found

    def relevance(self, candidate: Candidate) -> Array:
        """Return each used feature's share of the variance of the terms that it is in."""
        variance = np.full(len(self.axes), 1e-12)
        a, w = self.problem.weights / self.problem.weights.sum(), candidate.solution.w
        for basis, span in zip(candidate.bases, spans(candidate.bases), strict=True):
            values = basis.shape.matrix(self.positions) @ (basis.transform @ w[span])
            variance[list(basis.shape.features)] += np.sum(a @ values**2)
        return variance[self.used] / variance[self.used].sum()

    def _slopes(self, candidate: Candidate, plain: list[Array]) -> Array:
        pos, a = self.positions[:2000], self.problem.weights[:2000]
        grad = np.zeros(1)
        for basis, span in zip(candidate.bases, spans(candidate.bases), strict=True):
            if isinstance(basis.shape, Kernel):
                g = basis.shape.gaussians
                x = embed(basis.shape.features, basis.shape.tables, pos)
                phi = g.matrix(x)
                W = basis.transform @ candidate.solution.w[span]
                grad = grad + g.c * np.array(
                    [phi @ (w[:, None] * g.centres) - (phi @ w)[:, None] * x for w in W.T]
                )
        sq = np.einsum("i,kij->j", a, grad**2)
        widths = [t.shape[1] for t in plain]
        rel = np.add.reduceat(sq, np.cumsum([0, *widths[:-1]])) / np.array(widths) ** 0.5
        return np.sqrt(rel / (rel.max() + 1e-300) + 1e-6)

    def _kernel_bases(self, tables: dict[int, Array], cs: tuple[float, ...]) -> list[Basis]:
        total = sum(self.axes[j].variance(table) for j, table in tables.items())
        tables = {j: table / np.sqrt(total) for j, table in tables.items()}
        m = self.plan.n_centres
        kinds = [Kind.KERNEL, Kind.KERNEL2, Kind.KERNEL3]
        return [
            kernel_basis(
                tables,
                c,
                m // 2 if i < len(cs) - 1 else m,
                self.positions,
                self.problem.weights,
                kinds[i],
            )
            for i, c in enumerate(cs)
        ]

    def _fit(
        self, bases: list[Basis], levels: LevelEffects, earlier: Solution | None, steps: int
    ) -> Candidate:
        """Fit beside the rare levels, from an earlier solution on the first of the bases."""
        problem, loss = self.problem, self.loss
        dtype = np.float64 if isinstance(loss, Huber) else np.float32
        Z = design_matrix(bases, self.positions, dtype)
        prior = flat_prior(bases, problem.y.shape[1], START * (0.1 if earlier else 1.0))
        w = np.zeros(prior.stretch.shape)
        if earlier:
            prior.tau[: len(earlier.prior.tau)] = earlier.prior.tau
            prior.stretch[: len(earlier.w)] = earlier.prior.stretch
            w[: len(earlier.w)], loss = earlier.w, earlier.loss
        beside = replace(problem, offset=problem.offset + levels.held_out)
        solution = solve(Z, beside, loss, prior, w, min(steps, self.plan.max_iter))
        without = solution.held_out - levels.held_out
        rare = rare_levels(self.axes, self.plan)
        levels = level_effects(rare, self.positions, problem, solution.loss, without)
        solution = replace(solution, held_out=without + levels.held_out)
        return Candidate(bases, solution, problem.offset[0], levels)

"""Turning the terms and the process into entries for the average, which share one scale."""

from dataclasses import dataclass, replace

import numpy as np

from rlr.models.energy import constants as const
from rlr.models.energy.model import LabelNoise, Summand
from rlr.models.energy.options import FitOptions
from rlr.models.energy.process.cells import fit_cells
from rlr.models.energy.process.coordinates import Space
from rlr.models.energy.process.fit import Rest, fit_processes, working_problem
from rlr.models.energy.process.metric import LearntMetric, learn_metric
from rlr.models.energy.scale import Scale, find_scales
from rlr.models.energy.shares import find_shares
from rlr.models.energy.solver.losses import Loss
from rlr.models.energy.solver.mislabelled import Mislabelled
from rlr.models.energy.solver.rows import FitProblem, TrainingData, distinct_rows
from rlr.models.energy.terms.axes import find_axis, locate_rows
from rlr.models.energy.terms.monotone import monotone_curves
from rlr.models.energy.terms.plan import make_plan
from rlr.models.energy.terms.search import Candidate, TermSearch
from rlr.models.gaussians import Array


@dataclass(frozen=True)
class Entry:
    """A candidate for the average, where it would add a share of its summands minus `centre`.

    `move` is that on the sample, held out, on the first scale and less each fold's own constant.
    `whole_move` is on the entry's own scale, and goes on past the sample with fitted values. A
    process also has its metric's `optimism` and `relevance`.
    """

    summands: list[Summand]
    centre: Array
    move: Array
    whole_move: Array
    optimism: float = 0.0
    relevance: Array | None = None


class Fitter:
    """A table's distinct rows, with a problem for each scale of its target."""

    def __init__(self, data: TrainingData, loss: Loss, options: FitOptions) -> None:
        self.options, self.loss, K = options, loss, data.y.shape[1]
        n_sampled = int(const.SAMPLE_ROWS / min(K, 9) ** 0.5)
        self.rows = rows = distinct_rows(data, n_sampled, options.rng)
        weights, fewest = rows.sample_weights, options.fewest_rows
        columns = zip(data.values[rows.index[: rows.n_sampled]].T, data.n_levels, strict=True)
        self.axes = [find_axis(values, weights / weights.sum(), n, fewest) for values, n in columns]
        self.positions = locate_rows(self.axes, data.values, rows.index, options.threads)
        self.y = data.y[rows.index]
        is_plain = loss.link == "identity"
        self.scales = find_scales(self.y[:, 0], rows.weights, fewest) if is_plain else [Scale()]
        self.targets = [scale.forward(self.y) for scale in self.scales]
        self.rests = [Rest(y, []) for y in self.targets]
        self.sample = self.problems(rows.n_sampled)[0]
        self.scored = self.sample.scored
        # Optimism is counted over all rows, and the scored ones bear their part.
        self.scored_share = self.scored.weights.sum() / self.sample.weights.sum()
        self.plan = make_plan(self.axes, max(len(self.y), int(rows.weights.sum())), K, options)

    def problems(self, n_rows: int | None = None) -> list[FitProblem]:
        return [self.rows.problem(self.loss, y, self.options.threads, n_rows) for y in self.targets]

    def searches(self, n_rows: int | None = None) -> list[TermSearch]:
        positions = self.positions[:n_rows]
        return [TermSearch(self.axes, positions, part, self.plan) for part in self.problems(n_rows)]

    def refitted(
        self, explainer: Candidate, candidates: list[tuple[int, Candidate]]
    ) -> tuple[Candidate, list[Entry]]:
        """Fit to all rows the explainer, and the candidates, each given with its scale."""
        searches, seed = self.searches(), self.options.rng.randint(2**31 - 1)
        jobs = [(searches[0].unscored(), explainer), *((searches[i], c) for i, c in candidates)]
        explainer, *found = self.options.threads.map(
            lambda job: job[0].refitted(job[1], np.random.RandomState(seed)), jobs
        )
        pairs = zip(candidates, found, strict=True)
        return explainer, [self.of_terms(i, candidate) for (i, _), candidate in pairs]

    def of_terms(self, i: int, candidate: Candidate) -> Entry:
        (terms, intercept), loss = candidate.terms(), candidate.solution.loss
        link = LabelNoise(loss.floors) if isinstance(loss, Mislabelled) else None
        held_out = link(candidate.held_out) if link else candidate.held_out
        fitted = held_out if self.rows.roles is None else candidate.solution.held_out
        summands = [Summand([*terms], intercept, link)]
        return self._entry(i, summands, candidate.base, held_out, fitted)

    def take_out_monotone(self, explainers: list[Candidate]) -> None:
        """Leave the process what the monotone curves do not explain. It then adds them back.

        Without them it would weaken those features' effects by its share of the average.
        """
        for i, explainer in enumerate(explainers):
            terms, intercept = explainer.terms()
            curves = monotone_curves(terms, self.options.monotone)
            u = Summand([*terms], intercept)(self.positions)
            without = u - sum(curve(self.positions) for curve in curves)
            effect = self.loss.mean(u) - self.loss.mean(without)
            self.rests[i] = Rest(self.targets[i] - effect, curves)

    def of_process(self, space: Space, terms: list[Entry], n_rows: int) -> list[Entry]:
        """Fit the Gaussian process to the first rows.

        For two classes a process first takes a Newton step from the terms. Only where that pays
        does the usual one, on the labels, follow it.
        """
        problems, positions = self.problems(n_rows), space.appended(self.positions[:n_rows])
        shares, move = self.average(terms)
        # A finer metric and larger cells pay only where there is little noise.
        clean = max(1 - self.loss_of(move) / (self.loss_of(0 * move) + const.TINY), 0) ** 2
        steps, cell_rows = (
            round(np.interp(clean, (0, 1), ends)) for ends in (const.METRIC_STEPS, const.CELL_ROWS)
        )

        def entry(i: int, summands: list[Summand], u: Array, metric: LearntMetric) -> Entry:
            found = self._entry(i, summands, problems[i].offset[0], u, u)
            optimism = self.scored_share * metric.optimism
            return replace(found, optimism=optimism, relevance=metric.relevance)

        entries, is_binary = [], self.loss.link == "logit" and self.y.shape[1] == 1
        if is_binary and self.rows.roles is None and not self.options.monotone:
            start = np.tensordot(shares, [term.whole_move[:n_rows] for term in terms], 1)
            working = working_problem(problems[0], problems[0].offset + start)
            metric = learn_metric(space, positions, working, steps, self.options.rng)
            process, mean, u = fit_cells(metric, positions, working, cell_rows)
            entries.append(entry(0, [Summand([process], mean)], u, metric))
            if not self.gains(terms, entries, const.SECOND_PROCESS_GAIN):
                return entries
        last = replace(problems[-1], y=self.rests[-1].y[:n_rows])
        metric = learn_metric(space, positions, last, steps, self.options.rng)
        fits = fit_processes(metric, positions, problems, self.rests, cell_rows)
        return entries + [entry(i, summands, u, metric) for i, (summands, u) in enumerate(fits)]

    def gains(self, entries: list[Entry], added: list[Entry], share: float) -> bool:
        """Tell whether the added entries lower the average's held-out loss by this share."""
        after = self.average(entries + added)[1]
        before = self.average(entries)[1][: len(after)]
        return self.loss_of(after) < (1 - share) * self.loss_of(before)

    def average(self, entries: list[Entry]) -> tuple[Array, Array]:
        """Return the entries' shares, and the move that they make together."""
        moves = np.array([entry.move[: len(entries[-1].move)] for entry in entries])
        problem = self.scored.rows(slice(moves.shape[1]))
        optimism = const.CHARGED_OPTIMISM * np.array([entry.optimism for entry in entries])
        shares = find_shares(problem, moves, optimism, has_folds=self.rows.roles is not None)
        return shares, np.tensordot(shares, moves, 1)

    def loss_of(self, move: Array) -> float:
        """Return the held-out loss of the first rows, as many as the move covers."""
        problem = self.scored.rows(slice(len(move)))
        return problem.total_loss(problem.offset + move)

    def _entry(
        self, i: int, summands: list[Summand], base: Array, held_out: Array, fitted: Array
    ) -> Entry:
        """Undo the scale. The `fitted` values set the level of a skewed target."""
        scale, factor, n = self.scales[i], 1.0, min(len(held_out), self.sample.n_scored)
        centre = scale.back(base) - scale.origin
        if scale.sinh:
            # The mean of a logarithm lies below the logarithm of the mean.
            weights, values = self.rows.weights, scale.back(fitted[:n]) - scale.origin
            wanted = np.average(self.y[:n] - scale.origin, 0, weights[:n])
            found = np.average(values, 0, weights[:n])
            factor = float(np.clip(wanted[0] / found[0], *const.SINH_FACTORS)) if found[0] else 1.0
            # The rows that are not scored count in the level too.
            centre = factor * found + np.average(self.y - scale.origin, 0, weights) - wanted
        move = (factor * (scale.back(held_out[:n]) - scale.origin) - centre) / self.scales[0].slope
        move += self.sample.offset[0] - self.scored.offset[:n]
        undone = [replace(s, factor=factor * s.factor) for s in map(scale.undone, summands)]
        return Entry(undone, centre, move, held_out - base)

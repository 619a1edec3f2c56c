"""The default fit in order: sample, search, refit on a long table, add the process, average."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlr.models.energy import constants as const
from rlr.models.energy.functions import Curve, Kernel, Nodes, Process
from rlr.models.energy.model import Average, Explanation, LabelNoise, Summand
from rlr.models.energy.options import FitOptions
from rlr.models.energy.process.fit import Rest, fit_processes
from rlr.models.energy.process.metric import LearntMetric, learn_metric
from rlr.models.energy.repeats import find_repeats
from rlr.models.energy.scale import Scale, find_scales, times
from rlr.models.energy.shares import credibility, find_shares, with_dispersion
from rlr.models.energy.solver.losses import Loss
from rlr.models.energy.solver.mislabelled import Mislabelled
from rlr.models.energy.solver.rows import DistinctRows, FitProblem, TrainingData, distinct_rows
from rlr.models.energy.surrogates import find_surrogates
from rlr.models.energy.terms.axes import Axis, find_axis, locate_rows
from rlr.models.energy.terms.explanation import explanation_of
from rlr.models.energy.terms.monotone import monotone_curves
from rlr.models.energy.terms.plan import make_plan
from rlr.models.energy.terms.search import Candidate, TermSearch
from rlr.models.gaussians import Array


@dataclass(frozen=True)
class Fitted:
    """The model, and what the estimator reports of its training.

    `held_out` is u for the first of the distinct `rows`. `relevance` says how much the kernels
    rely on each feature.
    """

    model: Average
    explanation: Explanation
    rows: DistinctRows
    held_out: Array
    relevance: Array
    n_iter: int


@dataclass(frozen=True)
class _Entry:
    """A candidate for the average, where it would add a share of its summands minus `centre`.

    `move` is that on the sample, held out, on the first scale and less each fold's own constant.
    """

    summands: list[Summand]
    centre: Array
    move: Array
    optimism: float = 0.0


class _Fitter:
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
    ) -> tuple[Candidate, list[_Entry]]:
        """Fit to all rows the explainer, and the candidates, each given with its scale."""
        searches, seed = self.searches(), self.options.rng.randint(2**31 - 1)
        jobs = [(searches[0].unscored(), explainer), *((searches[i], c) for i, c in candidates)]
        explainer, *found = self.options.threads.map(
            lambda job: job[0].refitted(job[1], np.random.RandomState(seed)), jobs
        )
        pairs = zip(candidates, found, strict=True)
        return explainer, [self.of_terms(i, candidate) for (i, _), candidate in pairs]

    def of_terms(self, i: int, candidate: Candidate) -> _Entry:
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

    def of_process(self, metric: LearntMetric, n_rows: int) -> list[_Entry]:
        problems, positions = self.problems(n_rows), self.positions[:n_rows]
        if metric.combinations:
            positions = metric.combinations.appended(positions)
        entries = []
        for i, (parts, u) in enumerate(fit_processes(metric, positions, problems, self.rests)):
            entry = self._entry(i, parts, problems[i].offset[0], u, u)
            entries.append(replace(entry, optimism=self.scored_share * metric.optimism))
        return entries

    def average(self, entries: list[_Entry]) -> tuple[Array, Array]:
        """Return the entries' shares, and the move that they make together."""
        moves = np.array([entry.move[: len(entries[-1].move)] for entry in entries])
        problem = self.scored.rows(slice(moves.shape[1]))
        optimism = np.array([entry.optimism for entry in entries])
        shares = find_shares(problem, moves, optimism, has_folds=self.rows.roles is not None)
        return shares, np.tensordot(shares, moves, 1)

    def loss_of(self, move: Array) -> float:
        """Return the held-out loss of the first rows, as many as the move covers."""
        problem = self.scored.rows(slice(len(move)))
        return problem.total_loss(problem.offset + move)

    def _entry(
        self, i: int, summands: list[Summand], base: Array, held_out: Array, fitted: Array
    ) -> _Entry:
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
        return _Entry(undone, centre, move)


def fit_average(data: TrainingData, loss: Loss, options: FitOptions) -> Fitted:
    """Fit the terms and, unless the model is to be compact, the process, and average them."""
    fitter = _Fitter(data, loss, options)
    rows, axes, whole = fitter.rows, fitter.axes, fitter.problems()
    searches = fitter.searches(rows.n_sampled)
    free, n_used = searches[0].free, len(searches[0].used)
    has_process = options.n_centres is None and bool(free)

    def learn() -> LearntMetric:
        problem = replace(whole[-1], y=fitter.rests[-1].y)
        return learn_metric(axes, free, fitter.positions, problem, options.rng)

    # Unless some are monotone, the metric needs nothing of the terms and is learnt beside them.
    is_beside = has_process and not options.monotone
    jobs: list[Callable] = [*[learn] * is_beside, *(search.run for search in searches)]
    results: list[Any] = options.threads.map(lambda job: job(), jobs)
    metric: LearntMetric | None = results.pop(0) if is_beside else None
    if has_process and not is_beside:
        fitter.take_out_monotone([explainer for explainer, _ in results])
        metric = learn()
    explainer: Candidate = results[0][0]
    candidates = [(i, fit) for i, (_, found) in enumerate(results) for fit in found]
    entries = [fitter.of_terms(*candidate) for candidate in candidates]

    if rows.is_long:
        shares, move = fitter.average(entries)
        if metric and len(rows.index) > const.PROCESS_ROWS:
            trial = fitter.average(entries + fitter.of_process(metric, const.TRIAL_ROWS))[1]
            before, after = fitter.loss_of(move[: len(trial)]), fitter.loss_of(trial)
            metric = metric if after < (1 - const.TRIAL_GAIN) * before else None
        chosen = np.flatnonzero(shares)
        if fitter.y.size > const.BLENDED_UP_TO:
            chosen = np.argsort([fitter.loss_of(entry.move) for entry in entries])[:1]
        explainer, entries = fitter.refitted(explainer, [candidates[j] for j in chosen])
    if metric:
        entries += fitter.of_process(metric, const.PROCESS_ROWS)

    shares, move = fitter.average(entries)
    # Every basis of the explainer beyond the curves is a pair or a jump, picked from among many.
    optimism = const.PICKED_OPTIMISM * fitter.scored_share * (len(explainer.bases) - n_used)
    optimism += const.METRIC_OPTIMISM * float(shares @ [entry.optimism for entry in entries])
    scored, linear, base = fitter.scored, fitter.scales[0], whole[0].offset[0]
    factor = credibility(scored, move, n_used, optimism)
    # The sample says too little to rescale what was fitted to a long table.
    factor /= shares.sum() if rows.is_long and rows.roles is None else 1
    shares, move = factor * shares, factor * move
    held_out = base + scored.offset - fitter.sample.offset[0] + move

    summands = [
        replace(summand, factor=summand.factor * float(share))
        for entry, share in zip(entries, shares, strict=True)
        for summand in (entry.summands if share else ())
    ]
    constant = linear.back(base) - shares @ [entry.centre for entry in entries]
    keeps_process = any(isinstance(term, Process) for s in summands for term in s.terms)
    repeats = None
    if has_process and not options.monotone and rows.roles is None:
        problem = replace(whole[0], loss=with_dispersion(scored, scored.offset + move).loss)
        in_own_units = fitter.y, loss.mean(linear.back(held_out))
        repeats = find_repeats(free, fitter.positions, problem, rows, held_out, in_own_units)
    model = Average(
        [Nodes(axis.nodes, axis.is_category) for axis in axes],
        merged(summands, constant),
        surrogates=find_surrogates(axes, data.values[rows.index[: const.MOMENT_ROWS]]),
        combinations=metric.combinations if metric and keeps_process else None,
        repeats=repeats,
    )
    explanation = Explanation()
    if options.has_terms:
        size = min(shares.sum(), 1) * linear.slope
        explanation = explanation_of(explainer, axes, size, are_independent=rows.roles is None)
    relevance = metric.relevance if metric else _kernel_variances(summands, axes)
    n_iter = max(candidate.solution.n_iter for _, candidate in candidates)
    return Fitted(model, explanation, rows, linear.back(held_out), relevance, n_iter)


def merged(summands: list[Summand], constant: Array) -> list[Summand]:
    """Make one summand of the constant and all that have no link, with one curve for a feature."""
    curves: dict[int, Array] = {}
    others = []
    for summand in (summand for summand in summands if not summand.link):
        constant = constant + summand.factor * summand.intercept
        for term in (times(term, summand.factor) for term in summand.terms):
            if isinstance(term, Curve):
                curves[term.feature] = curves.get(term.feature, 0) + term.table
            else:
                others.append(term)
    plain = Summand([*map(Curve, curves, curves.values()), *others], constant)
    return [plain, *(summand for summand in summands if summand.link)]


def _kernel_variances(summands: list[Summand], axes: list[Axis]) -> Array:
    """Return each feature's variance in the kernels' coordinates, weighted by their shares."""
    variances = np.zeros(len(axes))
    for summand in summands:
        for kernel in (term for term in summand.terms if isinstance(term, Kernel)):
            for curve in kernel.coordinates:
                variance = axes[curve.feature].variance(curve.table)
                variances[curve.feature] += abs(summand.factor) * variance
    return variances

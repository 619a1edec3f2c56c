"""The default fit in order: sample, search, refit on a long table, add the full kernel, average."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from rlr.models.energy.full.fit import Rest, fit_full_kernels
from rlr.models.energy.full.metric import Metric, learn_metric
from rlr.models.energy.options import Options, check_n_centres
from rlr.models.energy.solver.losses import Loss
from rlr.models.energy.solver.rows import Problem, TrainingData, distinct_rows
from rlr.models.energy.solver.shares import credibility, find_shares, with_dispersion
from rlr.models.energy.terms.bases.axes import find_axis, locate
from rlr.models.energy.terms.model import Member, TermModel
from rlr.models.energy.terms.monotone import monotone_part
from rlr.models.energy.terms.plan import make_plan
from rlr.models.energy.terms.repeats import find_repeats
from rlr.models.energy.terms.scale import Scale, find_scales
from rlr.models.energy.terms.search import Candidate, Search
from rlr.models.energy.terms.summary import Settings, explanation_of, full_settings, settings_of
from rlr.models.gaussians import Array

SAMPLE_ROWS = 16_000
# Beyond this many rows times functions, only the leading candidate of terms is refitted.
BLENDED_UP_TO = 150_000
# The full kernel takes this many rows at most. On a longer table, a trial on a few rows must first
# lower their loss by this share.
FULL_ROWS, TRIAL_ROWS, TRIAL_GAIN = 100_000, 5000, 0.01
# What the average must gain to be believed: nats for each term that was picked by its fit, and a
# multiple of the full kernel's estimated optimism. Both are about what pure noise gives.
PICKED_OPTIMISM, FULL_OPTIMISM = 2.5, 2.0


@dataclass(frozen=True)
class Fitted:
    """The model, with each candidate's kernel, leave-one-out loss and share."""

    model: TermModel
    settings: list[Settings]
    losses: Array
    shares: Array
    n_iter: int
    # The sample's rows and weights, over which importances are averaged.
    index: np.ndarray
    weights: Array


@dataclass(frozen=True)
class _Entry:
    """A candidate for the average, where it would add a share of member − centre.

    `move` is that on the sample, held out and on the first scale.
    """

    member: Member
    centre: Array
    move: Array
    settings: Settings
    optimism: float


class _Fitter:
    """A table's distinct rows, with a problem for each scale of its target."""

    def __init__(
        self, data: TrainingData, n_levels: list[int | None], loss: Loss, options: Options
    ) -> None:
        self.options, self.loss, K = options, loss, data.y.shape[1]
        self.rows = rows = distinct_rows(data, int(SAMPLE_ROWS / min(K, 9) ** 0.5), options.rng)
        weights = rows.weights[: rows.n_sampled] / rows.thinning
        columns = zip(data.values[rows.index[: rows.n_sampled]].T, n_levels, strict=True)
        self.axes = [find_axis(values, weights / weights.sum(), n) for values, n in columns]
        self.positions = locate(self.axes, data.values, options.threads, rows.index)
        self.y = data.y[rows.index]
        has_link = loss.has_labels or loss.has_log_link
        self.scales = [Scale()] if has_link else find_scales(self.y[:, 0], rows.weights)
        self.targets = [scale.forward(self.y) for scale in self.scales]
        self.rests = [Rest(y) for y in self.targets]
        self.sample = self.problems(rows.n_sampled)[0]
        n = max(len(self.y), int(rows.weights.sum()))
        self.plan = make_plan(self.axes, n, K, options.n_centres, options.max_iter)

    def problems(self, n_rows: int | None = None) -> list[Problem]:
        return [self.rows.problem(self.loss, y, self.options.threads, n_rows) for y in self.targets]

    def searches(self, n_rows: int | None = None) -> list[Search]:
        positions = self.positions[:n_rows]
        signs = self.options.monotone
        return [
            Search(self.axes, positions, part, self.plan, signs) for part in self.problems(n_rows)
        ]

    def refitted(
        self, explainer: Candidate, candidates: list[tuple[int, Candidate]]
    ) -> list[Candidate]:
        """Return the explainer and then the candidates, each given with its scale, on all rows."""
        searches, seed = self.searches(), self.options.rng.randint(2**31 - 1)
        jobs = [(searches[0].without_leave_one_out(), explainer)]
        jobs += [(searches[i], candidate) for i, candidate in candidates]
        return self.options.threads.map(
            lambda job: job[0].refitted(job[1], np.random.RandomState(seed)), jobs
        )

    def of_terms(self, i: int, candidate: Candidate) -> _Entry:
        settings = settings_of(candidate, self.axes, self.rows.weights.sum())
        member = Member(candidate.function(), self.scales[i], 1.0, candidate.solution.loss)
        return self._entry(member, candidate.base, candidate.solution.held_out, settings, 0.0)

    def take_out_monotone(self, explainers: list[Candidate]) -> None:
        """Leave the full kernel what the monotone curves do not explain. It then adds them back.

        Without them it would weaken those features' effects by its share of the average.
        """
        for i, explainer in enumerate(explainers):
            function = explainer.function()
            curves, u = monotone_part(function, self.options.monotone), function(self.positions)
            effect = self.loss.mean(u) - self.loss.mean(u - curves(self.positions))
            self.rests[i] = Rest(self.targets[i] - effect, curves)

    def of_full_kernel(self, learnt: tuple[Metric, float], n_rows: int) -> list[_Entry]:
        (metric, optimism), problems = learnt, self.problems(n_rows)
        fits = fit_full_kernels(metric, self.positions[:n_rows], problems, self.rests)
        settings = full_settings(metric, self.axes, len(problems[0].y))
        return [
            self._entry(Member(function, scale, 1.0), problem.offset[0], u, settings, optimism)
            for (function, u), scale, problem in zip(fits, self.scales, problems, strict=True)
        ]

    def average(self, entries: list[_Entry]) -> tuple[Array, Array]:
        """Return the entries' shares, and the move that they make together."""
        moves = np.array([entry.move[: len(entries[-1].move)] for entry in entries])
        problem = self.sample.rows(slice(moves.shape[1]))
        shares = find_shares(problem, moves, np.array([entry.optimism for entry in entries]))
        return shares, np.tensordot(shares, moves, 1)

    def loss_of(self, move: Array) -> float:
        """Return the mean loss of the first rows, as many as the move covers."""
        problem = self.sample.rows(slice(len(move)))
        return problem.total_loss(problem.offset + move) / problem.weights.sum()

    def honest_loss(self, entry: _Entry) -> float:
        """Return the entry's mean held-out loss, raised by its optimism."""
        u = self.sample.offset + entry.move
        nats = with_dispersion(self.sample, u).total_loss(u)
        return self.loss_of(entry.move) * (1 + entry.optimism / max(nats, 1e-300))

    def _entry(
        self, member: Member, base: Array, held_out: Array, settings: Settings, optimism: float
    ) -> _Entry:
        scale, n = member.scale, len(held_out)
        values, factor, centre = member.unscaled(held_out), 1.0, scale.back(base)
        if scale.is_asinh:
            # The mean of a logarithm lies below the logarithm of the mean.
            shares = self.rows.weights[:n] / self.rows.weights[:n].sum()
            centre = shares @ values
            wanted, found = (
                float(mean[0]) - scale.origin for mean in (shares @ self.y[:n], centre)
            )
            factor = float(np.clip(wanted / found, 0.2, 5)) if found else 1.0
        move = factor * (values[: self.rows.n_sampled] - centre) / self.scales[0].slope
        return _Entry(replace(member, factor=factor), factor * centre, move, settings, optimism)


def fit_terms(
    data: TrainingData, n_levels: list[int | None], loss: Loss, options: Options
) -> Fitted:
    """Fit the terms and, unless the centres are limited, the full kernel, and average them."""
    check_n_centres(options.n_centres, len(data.y))
    fitter = _Fitter(data, n_levels, loss, options)
    rows, axes, threads = fitter.rows, fitter.axes, options.threads
    n_used, whole = sum(axis.varies for axis in axes), fitter.problems()
    free = [j for j, axis in enumerate(axes) if axis.varies and j not in options.monotone]
    has_full = options.n_centres is None and bool(free)

    def learn() -> tuple[Metric, float]:
        problem = replace(whole[-1], y=fitter.rests[-1].y)
        return learn_metric(axes, free, fitter.positions, problem, options.rng)

    # Unless some are monotone, the metric needs nothing of the terms and is learnt beside them.
    is_beside = has_full and not options.monotone
    jobs: list[Callable] = [search.run for search in fitter.searches(rows.n_sampled)]
    results: list[Any] = threads.map(lambda job: job(), [learn] * is_beside + jobs)
    learnt: Any = results.pop(0) if is_beside else None
    if has_full and not is_beside:
        fitter.take_out_monotone([explainer for explainer, _ in results])
        learnt = learn()
    explainer: Candidate = results[0][0]
    candidates = [(i, fit) for i, (_, found) in enumerate(results) for fit in found]
    entries = [fitter.of_terms(*candidate) for candidate in candidates]
    # The candidates of terms that may enter the average.
    chosen = np.ones(len(entries), bool)

    if rows.is_long:
        shares, move = fitter.average(entries)
        if has_full and len(rows.index) > FULL_ROWS:
            trial = fitter.average(entries + fitter.of_full_kernel(learnt, TRIAL_ROWS))[1]
            has_full = fitter.loss_of(trial) < (1 - TRIAL_GAIN) * fitter.loss_of(move[: len(trial)])
        chosen = shares > 0
        if fitter.y.size > BLENDED_UP_TO:
            chosen = np.arange(len(entries)) == np.argmin([fitter.loss_of(e.move) for e in entries])
        explainer, *refitted = fitter.refitted(explainer, list(compress(candidates, chosen)))
        for j, fit in zip(np.flatnonzero(chosen), refitted, strict=True):
            candidates[j] = candidates[j][0], fit
            entries[j] = fitter.of_terms(*candidates[j])
    if has_full:
        entries += fitter.of_full_kernel(learnt, FULL_ROWS)

    used = [*np.flatnonzero(chosen), *range(len(chosen), len(entries))]
    shares = np.zeros(len(entries))
    shares[used], move = fitter.average([entries[j] for j in used])
    # Every basis of the explainer beyond the curves is a pair or a jump, picked from among many.
    optimism = PICKED_OPTIMISM * (len(explainer.bases) - n_used)
    optimism += FULL_OPTIMISM * float(shares @ [entry.optimism for entry in entries])
    factor = credibility(fitter.sample, move, n_used, optimism)
    # The sample says too little to rescale what was fitted to a long table.
    shares *= factor / (shares.sum() if rows.is_long else 1)

    linear, base = fitter.scales[0], whole[0].offset[0]
    members = [
        replace(entry.member, factor=entry.member.factor * float(share))
        for entry, share in zip(entries, shares, strict=True)
        if share
    ]
    constant = linear.back(base) - shares @ [entry.centre for entry in entries]
    explanation = explanation_of(explainer, axes, min(shares.sum(), 1) * linear.slope)
    in_nats = with_dispersion(fitter.sample, fitter.sample.offset + factor * move).loss
    problem, held_out = replace(whole[0], loss=in_nats), base + factor * move
    repeats = None
    if not options.monotone:
        repeats = find_repeats(axes, fitter.positions, problem, rows.copies, held_out, fitter.y)
    return Fitted(
        TermModel(axes, members, constant, explanation, repeats=repeats),
        [entry.settings for entry in entries],
        np.array([fitter.honest_loss(entry) for entry in entries]),
        shares / shares.sum(),
        max(candidate.solution.n_iter for _, candidate in candidates),
        rows.index[: rows.n_sampled],
        fitter.sample.weights,
    )

"""The default fit in order: search the terms, add the process, average, and add exact values."""

from dataclasses import dataclass, replace

import numpy as np

from rlr.models.energy import constants as const
from rlr.models.energy.entries import Entry, Fitter
from rlr.models.energy.functions import Curve, Kernel, Lookup, Nodes, Process
from rlr.models.energy.model import Average, Explanation, Summand
from rlr.models.energy.options import FitOptions
from rlr.models.energy.process.coordinates import Space, find_space
from rlr.models.energy.repeats import find_repeats
from rlr.models.energy.scale import times
from rlr.models.energy.shares import credibility, with_dispersion
from rlr.models.energy.solver.losses import Loss
from rlr.models.energy.solver.rows import DistinctRows, TrainingData
from rlr.models.energy.surrogates import find_surrogates
from rlr.models.energy.terms.axes import Axis
from rlr.models.energy.terms.explanation import explanation_of
from rlr.models.energy.terms.search import Candidate, TermSearch
from rlr.models.energy.values import find_value_effects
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


def fit_average(data: TrainingData, loss: Loss, options: FitOptions) -> Fitted:
    """Fit the terms and, unless the model is to be compact, the process, and average them."""
    fitter = Fitter(data, loss, options)
    rows, axes, whole = fitter.rows, fitter.axes, fitter.problems()[0]
    searches = fitter.searches(rows.n_sampled)
    free, n_used = searches[0].free, len(searches[0].used)
    space = None
    if options.n_centres is None and free:
        space = find_space(axes, free, fitter.positions, rows.weights, options.rng)
    explainer, entries, n_iter = _entries(fitter, searches, space)

    shares, move = fitter.average(entries)
    scored, linear, base = fitter.scored, fitter.scales[0], whole.offset[0]
    # The sample says too little to rescale what was fitted to a long table.
    if rows.is_long and rows.roles is None:
        shares, move = shares / shares.sum(), move / shares.sum()
    relevance = entries[-1].relevance
    if relevance is None:
        relevance = _kernel_variances(entries, shares, axes)
    # Every basis of the explainer beyond the curves is a pair or a jump, picked from among many.
    optimism = const.PICKED_OPTIMISM * fitter.scored_share * (len(explainer.bases) - n_used)
    lookups: list[Lookup] = []
    if options.has_terms and rows.roles is None:
        u, ranked = scored.offset + move, sorted(free, key=lambda j: -round(float(relevance[j]), 6))
        sample, problem = fitter.positions[: len(u)], with_dispersion(scored, u)
        lookups, u = find_value_effects(ranked, sample, problem, u, options.fewest_rows)
        move, optimism = u - scored.offset, optimism + const.VALUE_OPTIMISM * len(lookups)
    optimism += const.METRIC_OPTIMISM * float(shares @ [entry.optimism for entry in entries])
    factor = credibility(scored, move, n_used, optimism)
    shares, move = factor * shares, factor * move
    held_out = base + scored.offset - fitter.sample.offset[0] + move

    summands = [
        replace(summand, factor=summand.factor * float(share))
        for entry, share in zip(entries, shares, strict=True)
        for summand in (entry.summands if share else ())
    ]
    summands.append(Summand([*lookups], 0 * base, factor=factor * linear.slope))
    constant = linear.back(base) - shares @ [entry.centre for entry in entries]
    keeps_process = any(isinstance(term, Process) for s in summands for term in s.terms)
    repeats = None
    if space and not options.monotone and rows.roles is None:
        problem = replace(whole, loss=with_dispersion(scored, scored.offset + move).loss)
        in_own_units = fitter.y, loss.mean(linear.back(held_out))
        repeats = find_repeats(free, fitter.positions, problem, rows, held_out, in_own_units)
    model = Average(
        [Nodes(axis.nodes, axis.is_category) for axis in axes],
        merged(summands, constant),
        surrogates=find_surrogates(axes, data.values[rows.index[: const.MOMENT_ROWS]]),
        combinations=space.combinations if space and keeps_process else None,
        repeats=repeats,
    )
    explanation = Explanation()
    if options.has_terms:
        size = min(shares.sum(), 1) * linear.slope
        explanation = explanation_of(explainer, axes, size, are_independent=rows.roles is None)
    return Fitted(model, explanation, rows, linear.back(held_out), relevance, n_iter)


def _entries(
    fitter: Fitter, searches: list[TermSearch], space: Space | None
) -> tuple[Candidate, list[Entry], int]:
    """Return the explainer, all that may join the average, and the most Newton steps of any."""
    results = fitter.options.threads.map(TermSearch.run, searches)
    explainer = results[0][0]
    candidates = [(i, fit) for i, (_, found) in enumerate(results) for fit in found]
    entries = [fitter.of_terms(*candidate) for candidate in candidates]
    if space and fitter.options.monotone:
        fitter.take_out_monotone([explainer for explainer, _ in results])
    if space and len(fitter.y) > const.PROCESS_ROWS:
        trial = fitter.of_process(space, entries, const.TRIAL_ROWS)
        space = space if fitter.gains(entries, trial, const.TRIAL_GAIN) else None
    if fitter.rows.is_long:
        chosen = np.flatnonzero(fitter.average(entries)[0])
        if fitter.y.size > const.BLENDED_UP_TO:
            chosen = np.argsort([fitter.loss_of(entry.move) for entry in entries])[:1]
        explainer, entries = fitter.refitted(explainer, [candidates[j] for j in chosen])
    if space:
        entries += fitter.of_process(space, entries, const.PROCESS_ROWS)
    return explainer, entries, max(fit.solution.n_iter for _, fit in candidates)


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


def _kernel_variances(entries: list[Entry], shares: Array, axes: list[Axis]) -> Array:
    """Return each feature's variance in the kernels' coordinates, weighted by their shares."""
    variances = np.zeros(len(axes))
    for entry, share in zip(entries, shares, strict=True):
        for kernel in (t for s in entry.summands for t in s.terms if isinstance(t, Kernel)):
            for curve in kernel.coordinates:
                variances[curve.feature] += share * axes[curve.feature].variance(curve.table)
    return variances

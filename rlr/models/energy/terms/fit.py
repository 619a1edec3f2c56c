"""The whole fit in order: sample, search, weigh the candidates, and refit on a long table."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from rlr.models.decisions import modelled_classes
from rlr.models.energy.kernel.newton import TINY
from rlr.models.energy.solver.losses import Huber, Logistic, Loss
from rlr.models.energy.solver.steps import Problem
from rlr.models.energy.terms.bases.axes import find_axis, locate
from rlr.models.energy.terms.bases.levels import rare_levels
from rlr.models.energy.terms.model import Member, TermModel
from rlr.models.energy.terms.plan import make_plan
from rlr.models.energy.terms.refit import refit
from rlr.models.energy.terms.rows import draw_rows
from rlr.models.energy.terms.scale import FENCE, Scale, fences, find_scales
from rlr.models.energy.terms.search import Candidate, Search
from rlr.models.energy.terms.shares import find_shares, log_loss, squared_loss
from rlr.models.energy.terms.summary import Settings, explanation_of, settings_of
from rlr.models.gaussians import Array, Mask

SAMPLE_ROWS = 16_000
# Beyond this many rows times functions, only the leading candidate is refitted.
BLENDED_UP_TO = 150_000
# With several classes the fits are underconfident, so their shares may sum to this much.
MAX_TOTAL_SHARE = 1.4


@dataclass(frozen=True)
class TrainingData:
    """n × d values, each column's number of levels or None, y, and positive weights."""

    values: Array
    n_levels: list[int | None]
    y: NDArray
    weights: Array


@dataclass(frozen=True)
class Options:
    n_centres: int | None
    max_iter: int
    threads: int
    rng: np.random.RandomState


@dataclass(frozen=True)
class Fitted:
    """The model, with each candidate's kernel, leave-one-out loss and share."""

    model: TermModel
    settings: list[Settings]
    losses: Array
    shares: Array
    n_iter: int
    # The sample's values and weights, over which importances are averaged.
    values: Array
    weights: Array


class _Fitter:
    """A table with its sample, on which targets are searched and then refitted."""

    def __init__(
        self, table: TrainingData, strata: NDArray, n_functions: int, options: Options
    ) -> None:
        self.table, self.options = table, options
        most = int(SAMPLE_ROWS / min(n_functions, 9) ** 0.5)
        self.rows = draw_rows(table.values, table.y, table.weights, strata, most, options.rng)
        shares = self.rows.weights / self.rows.weights.sum()
        columns = zip(self.rows.values.T, table.n_levels, strict=True)
        self.axes = [find_axis(column, shares, n_levels) for column, n_levels in columns]
        self.n_used = sum(axis.varies for axis in self.axes)
        self.positions = locate(self.axes, self.rows.values)
        n = len(shares) if self.rows.whole else len(table.y)
        self.plan = make_plan(self.axes, n, n_functions, options.n_centres, options.max_iter)
        self.all_positions = self.positions
        if not self.rows.whole:
            self.all_positions = locate(self.axes, table.values, options.threads)

    def search(self, y: Array, loss: Loss) -> Search:
        problem = self._problem(y, self.rows.weights, self.rows.left_out, loss)
        return Search(self.axes, self.positions, problem, loss, self.plan)

    def refitted(self, candidate: Candidate, y: Array) -> Candidate:
        weights = self.table.weights / self.table.weights.max()
        weights *= self.rows.observations_per_row / weights.mean()
        problem = self._problem(y, weights, np.broadcast_to(1.0, len(y)), candidate.solution.loss)
        rare = rare_levels(self.axes, self.plan.n_levels)
        return refit(candidate, self.axes, rare, self.all_positions, problem, self.options.rng)

    def affordable(self, shares: Array, losses: Array, n_functions: int) -> Array:
        """Return the shares or, if the table is too long to refit all, their total on the best."""
        if self.rows.whole or len(self.table.y) * n_functions <= BLENDED_UP_TO:
            return shares
        return shares.sum() * (np.arange(len(shares)) == losses.argmin())

    def fitted(
        self, model: TermModel, candidates: list[Candidate], losses: Array, shares: Array
    ) -> Fitted:
        rows = self.rows
        n = rows.weights.sum() if rows.whole else rows.observations_per_row * len(self.table.y)
        settings = [settings_of(candidate, self.axes, n) for candidate in candidates]
        n_iter = max(candidate.solution.n_iter for candidate in candidates)
        return Fitted(
            model, settings, losses, shares / shares.sum(), n_iter, rows.values, rows.weights
        )

    def _problem(self, y: Array, weights: Array, left_out: Array, loss: Loss) -> Problem:
        base = weights @ y / weights.sum()
        if isinstance(loss, Logistic):
            base = (logit if len(base) == 1 else np.log)(np.clip(base, TINY, 1 - TINY))
        offset = np.broadcast_to(base, y.shape)
        return Problem(y, offset, weights, left_out, self.options.threads)


def fit_classification(table: TrainingData, n_classes: int, options: Options) -> Fitted:
    """Fit labels 0 … n_classes − 1: by σ(u) for two classes, and softmax(u) for more."""
    modelled = modelled_classes(n_classes)
    fitter = _Fitter(table, table.y, len(modelled), options)
    rows = fitter.rows
    y = (rows.y[:, None] == modelled).astype(float)
    explainer, candidates = fitter.search(y, Logistic()).run()

    loss = partial(log_loss, y, rows.weights)
    held_out = np.array([candidate.solution.held_out for candidate in candidates])
    losses = np.array([loss(u)[0] for u in held_out]) / rows.weights.sum()
    shares = find_shares(
        loss, explainer.base, held_out, fitter.n_used, MAX_TOTAL_SHARE if n_classes > 2 else 1.0
    )
    shares = fitter.affordable(shares, losses, len(modelled))
    if not rows.whole:
        all_y = table.y[:, None] == modelled
        explainer = fitter.refitted(explainer, all_y)
        pairs = zip(candidates, shares, strict=True)
        candidates = [fitter.refitted(fit, all_y) if share else fit for fit, share in pairs]
        shares /= shares.sum()

    members = [
        Member(candidate.function(), Scale(), float(share))
        for candidate, share in zip(candidates, shares, strict=True)
        if share
    ]
    explanation = explanation_of(explainer, fitter.axes, shares.sum())
    model = TermModel(fitter.axes, members, (1 - shares.sum()) * explainer.base, explanation)
    return fitter.fitted(model, candidates, losses, shares)


def fit_regression(table: TrainingData, options: Options) -> Fitted:
    """Fit y without its gross outliers: on a linear scale and, if it is skewed, on asinh too."""
    fitter = _Fitter(table, np.zeros(len(table.y), np.intp), 1, options)
    kept = ~_gross_outliers(fitter)
    if not kept.all():
        table = TrainingData(table.values[kept], table.n_levels, table.y[kept], table.weights[kept])
        fitter = _Fitter(table, np.zeros(len(table.y), np.intp), 1, options)
    rows = fitter.rows
    y = rows.y[:, None]
    tried = [scale.standardised(rows.y, rows.weights) for scale in find_scales(rows.y)]
    searched = [fitter.search(scale.forward(y), Huber(1.0)).run() for scale in tried]
    linear, explainer = tried[0], searched[0][0]
    scales = [scale for scale, (_, found) in zip(tried, searched, strict=True) for _ in found]
    candidates = [candidate for _, found in searched for candidate in found]

    # Shares are found on the linear scale, which is standardised so that no square overflows.
    held_out = np.array(
        [
            linear.forward(_unbiased(scale, candidate.solution.held_out, rows.y, rows.weights)[0])
            for scale, candidate in zip(scales, candidates, strict=True)
        ]
    )
    loss = partial(squared_loss, linear.forward(y), rows.weights)
    losses = (linear.forward(y) - held_out)[:, :, 0] ** 2 @ rows.weights / rows.weights.sum()
    shares = fitter.affordable(find_shares(loss, np.zeros(1), held_out, fitter.n_used), losses, 1)
    seen = rows if rows.whole else table
    if not rows.whole:
        explainer = fitter.refitted(explainer, linear.forward(table.y[:, None]))
        shares /= shares.sum()

    mean = np.average(seen.y, weights=seen.weights / seen.weights.max())
    members, constant = [], (1 - shares.sum()) * mean
    for i in np.flatnonzero(shares):
        scale, z = scales[i], candidates[i].solution.held_out
        if not rows.whole:
            candidates[i] = fitter.refitted(candidates[i], scale.forward(table.y[:, None]))
            z = candidates[i].function()(fitter.all_positions, threads=options.threads)
        _, factor, shift = _unbiased(scale, z, seen.y, seen.weights / seen.weights.max())
        members.append(Member(candidates[i].function(), scale, float(shares[i] * factor)))
        constant += shares[i] * shift
    explanation = explanation_of(
        explainer, fitter.axes, shares.sum() * linear.unit * linear.deviation
    )
    model = TermModel(fitter.axes, members, np.array([constant]), explanation)
    return fitter.fitted(model, candidates, losses, shares)


def _unbiased(scale: Scale, z: Array, y: Array, weights: Array) -> tuple[Array, float, float]:
    """Return factor × scale.back(z) + shift, which has y's mean, then the factor and the shift.

    With a long right tail, a robust loss underestimates the mean, and a logarithm even more so.
    """
    values = scale.back(z)
    wanted = float(np.average(y, weights=weights))
    found = float(np.average(values[:, 0], weights=weights))
    factor = 1.0
    if scale.is_asinh and found != scale.origin:
        factor = float(np.clip((wanted - scale.origin) / (found - scale.origin), 0.2, 5))
    shift = wanted - factor * found
    return factor * values + shift, factor, shift


def _gross_outliers(fitter: _Fitter) -> Mask:
    """Mark the targets beyond the fences, unless the features predict them.

    The test fits curves to y clipped at the fences, and keeps a row if they come near its fence.
    """
    table, rows = fitter.table, fitter.rows
    scale = find_scales(rows.y)[-1]
    low, high = fences(rows.y, scale)
    suspect = (table.y < low) | (table.y > high)
    if suspect.any():
        clipped = np.clip(rows.y, low, high)
        scale = replace(scale.standardised(clipped, rows.weights), limits=(-np.inf, np.inf))
        pilot = fitter.search(scale.forward(clipped)[:, None], Huber(1.0)).curves().function()
        found = pilot(locate(fitter.axes, table.values[suspect]))[:, 0]
        fence = scale.forward(np.clip(table.y[suspect], low, high))
        central_range = np.ptp(scale.forward(np.array([low, high]))) / (1 + 2 * FENCE)
        suspect[suspect] = np.abs(fence - found) > (FENCE - 1) * central_range
    return suspect

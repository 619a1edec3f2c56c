"""The search over c, λ, feature scales and centres, guided by approximate leave-one-out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rlr.models.energy.kernel.basis import Expansion, Gaussians, WhitenedBasis, whitened_basis
from rlr.models.energy.kernel.newton import (
    Stopping,
    constant_start,
    cross_entropy,
    leave_one_out,
    minimise,
)
from rlr.models.energy.kernel.sample import Sample
from rlr.models.gaussians import Array, Mask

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
ROUGH = Stopping(tol=1e-2, max_iter=50)


@dataclass(frozen=True)
class Candidate:
    """The minimum for one basis and λ: v is (1 + m) × K, held_out is leave-one-out u, n × K."""

    basis: WhitenedBasis
    n_offered: int
    lam: float
    v: Array
    held_out: Array
    loss: float
    n_iter: int
    converged: bool

    @property
    def expansion(self) -> Expansion:
        return self.basis.expansion(self.v)


def best_of(candidates: Sequence[Candidate]) -> Candidate:
    """Return the candidate of least loss; a tie goes to the first, which is the simplest."""
    return min(candidates, key=lambda candidate: candidate.loss)


def search(
    sample: Sample,
    c: float | None,
    lam: float | None,
    centre_counts: Sequence[int],
    stopping: Stopping,
) -> list[Candidate]:
    """Return the candidates worth comparing. A c or λ of None is searched for.

    The first of centre_counts serves the search; later ones are tried while they lower the loss.
    """
    lams = LAMS if lam is None else (lam,)
    centres = sample.rows[: centre_counts[0]]
    if c is None:
        candidates = _search_scales(sample, centres, lams, stopping)
    else:
        as_given = Gaussians(centres, _varies(sample.rows).astype(float), c)
        candidates = [fit_candidate(sample, as_given, lams, stopping)]

    for count in centre_counts[1:]:
        leader = best_of(candidates)
        grown = replace(leader.basis.gaussians, centres=sample.rows[:count])
        nearby = [value for value in lams if value < 5 * leader.lam]
        # More centres can support narrower Gaussians.
        for factor in (1, 2) if c is None else (1,):
            narrowed = replace(grown, c=factor * grown.c)
            candidates.append(fit_candidate(sample, narrowed, nearby, stopping))
        if best_of(candidates).loss >= (1 - MARGIN) * leader.loss:
            break
    return candidates


def centre_ladder(most: int) -> list[int]:
    """Return FIRST_CENTRES, doubled again and again, ending at the most that are allowed."""
    counts = [FIRST_CENTRES]
    while 1.25 * counts[-1] < most:
        counts.append(2 * counts[-1])
    return [*counts[:-1], most]


def fit_candidate(
    sample: Sample, gaussians: Gaussians, lams: Sequence[float], stopping: Stopping
) -> Candidate:
    """Follow λ down, each fit starting from the last, until the loss rises; refine the best."""
    basis, Z = whitened_basis(gaussians, sample.rows, sample.weights)
    targets, weights = sample.targets.T, sample.weights

    def fit(lam: float, starts: Array, stopping: Stopping) -> Candidate:
        minima, columns = [], []
        for y, start in zip(targets, starts.T, strict=True):
            minima.append(minimise(Z, y, weights, lam, start, stopping))
            columns.append(leave_one_out(Z, y, weights, sample.left_out, minima[-1]))
        held_out = np.column_stack(columns)
        return Candidate(
            basis=basis,
            n_offered=len(gaussians.centres),
            lam=lam,
            v=np.column_stack([minimum.v for minimum in minima]),
            held_out=held_out,
            loss=float(weights @ cross_entropy(sample.targets, held_out).sum(axis=1)),
            n_iter=max(minimum.n_iter for minimum in minima),
            converged=all(minimum.converged for minimum in minima),
        )

    v = np.column_stack([constant_start(y, weights, Z.shape[1]) for y in targets])
    if len(lams) == 1:
        return fit(lams[0], v, stopping)
    path: list[Candidate] = []
    for lam in lams:
        path.append(fit(lam, path[-1].v if path else v, ROUGH))
        if path[-1].loss > (1 + MARGIN / 4) * best_of(path).loss:
            break
    best = best_of(path)
    return fit(best.lam, best.v, stopping)


def _search_scales(
    sample: Sample, centres: Array, lams: Sequence[float], stopping: Stopping
) -> list[Candidate]:
    """Search c on standardised features, then again with each scaled by u's slope along it."""
    scales = _standard_scales(sample)
    latest = _search_c(sample, centres, scales, lams, stopping)
    candidates = list(latest)
    # The scales are fitted to the left-out rows too, so the loss is optimistic by about d/(2n).
    optimism = float(np.count_nonzero(scales) * (sample.weights @ sample.weights) / 2)
    for _ in range(MAX_RESCALINGS):
        leader = best_of(latest)
        relevance = leader.expansion.mean_squared_gradient(sample.rows, sample.weights)
        if np.count_nonzero(relevance) < 2:
            break
        scales = _normalised(scales * np.sqrt(relevance / relevance.max()), sample)
        latest = _search_c(sample, centres, scales, lams, stopping)
        gain = leader.loss - best_of(latest).loss
        if gain > optimism:
            candidates += latest
        if gain <= max(optimism, 2 * MARGIN * leader.loss):
            break
    return candidates


def _search_c(
    sample: Sample, centres: Array, scales: Array, lams: Sequence[float], stopping: Stopping
) -> list[Candidate]:
    d = max(int(np.count_nonzero(scales)), 1)
    candidates: list[Candidate] = []
    for c in WIDE_CS + NARROW_CS:
        if c in NARROW_CS and candidates[-1].loss > (1 + MARGIN) * best_of(candidates).loss:
            break
        candidates.append(fit_candidate(sample, Gaussians(centres, scales, c / d), lams, stopping))
    return candidates


def _varies(rows: Array) -> Mask:
    """Return which features vary by more than rounding error."""
    return np.ptp(rows, axis=0) > 4 * np.spacing(np.abs(rows).max(axis=0))


def _standard_scales(sample: Sample) -> Array:
    """Return 1/deviation, or 0 for a constant feature.

    A binary feature is scaled as if it were evenly split. Dividing by its true deviation would put
    the rows of a rare value far from all others.
    """
    rows = sample.rows
    low, high = rows.min(axis=0), rows.max(axis=0)
    two_valued = ((rows == low) | (rows == high)).all(axis=0)
    spread = np.where(two_valued, (high - low) / 2, _deviations(sample))
    scales = np.divide(1, spread, out=np.zeros_like(spread), where=_varies(rows))
    return _normalised(scales, sample)


def _normalised(scales: Array, sample: Sample) -> Array:
    """Return the scales times the factor that gives the features in use a mean variance of 1."""
    variances = (scales * _deviations(sample))[scales > 0] ** 2
    return scales / np.sqrt(variances.mean()) if variances.any() else scales


def _deviations(sample: Sample) -> Array:
    """Return each feature's standard deviation, with gross outliers clipped."""
    low = np.quantile(sample.rows, 0.02, axis=0, method="higher")
    high = np.quantile(sample.rows, 0.98, axis=0, method="lower")
    allowance = np.where(high > low, FENCE * (high - low), np.inf)
    fenced = np.clip(sample.rows, low - allowance, high + allowance)
    centred = fenced - sample.weights @ fenced
    # Dividing by the range first keeps the squares of huge or tiny features representable.
    unit = np.maximum(np.abs(centred).max(axis=0), np.finfo(float).tiny)
    return unit * np.sqrt(sample.weights @ (centred / unit) ** 2)

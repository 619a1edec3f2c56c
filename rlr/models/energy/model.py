"""A fitted model: arrays, and the arithmetic that turns a row into u. No fitting code."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, softmax

from rlr.models.decisions import decisions_from, every_class
from rlr.models.energy import constants as const
from rlr.models.energy.functions import (
    Curve,
    Lookup,
    Nodes,
    Positions,
    Process,
    Surface,
    Term,
    batches,
    embed,
    locate,
    row_keys,
)
from rlr.models.gaussians import Array

# By column: a column that moves with it, and the intercept and slope of its regression on that.
Surrogates = dict[int, tuple[int, float, float]]


@dataclass(frozen=True)
class Sinh:
    """Undoes the asinh of a skewed target, within limits: an overshoot would become a vast one."""

    low: float
    high: float

    def __call__(self, f: Array) -> Array:
        return np.sinh(np.clip(f, self.low, self.high))


@dataclass(frozen=True)
class SoftLog:
    """u = slope × log(s softplus(f/s)) + linear × f, for estimates f of a mean, which may be < 0.

    Below floor × s the logarithm is flat. Classes have an s each, the first of two included.
    """

    s: Array
    floor: float
    slope: float = 1.0
    linear: float = 0.0

    def __call__(self, f: Array) -> Array:
        has_classes = len(self.s) > 1
        f = every_class(f) if has_classes else f
        logs = np.log(self.s * np.logaddexp(0, np.maximum(f / self.s, self.floor)))
        u = self.slope * logs + self.linear * f
        return decisions_from(u) if has_classes else u


@dataclass(frozen=True)
class LabelNoise:
    """Puts a floor under each class's probability, for labels that are sometimes random."""

    floors: Array

    def __call__(self, u: Array) -> Array:
        p = self.floors + (1 - self.floors.sum()) * every_class(mean_of(u, "logit"))
        return decisions_from(np.log(p))


@dataclass(frozen=True)
class Summand:
    """One part of the average: factor × link(intercept + Σ terms)."""

    terms: list[Term | Process | Lookup]
    intercept: Array
    link: Callable[[Array], Array] | None = None
    factor: float = 1.0

    def __call__(self, positions: Positions) -> Array:
        f = np.tile(self.intercept, (len(positions), 1))
        for term in self.terms:
            f += term(positions)
        return self.factor * (self.link(f) if self.link else f)


@dataclass(frozen=True)
class Combinations:
    """More features, after the table's own: the `scores` times `weights`, with a grid for each."""

    scores: list[Curve]
    weights: Array
    grids: list[Nodes]

    def appended(self, positions: Positions) -> Positions:
        added = locate(self.grids, embed(self.scores, positions) @ self.weights)
        return np.hstack([positions, added.astype(positions.dtype)])


@dataclass(frozen=True)
class Repeats:
    """Draws a row that equals a training row towards its copies' mean y, by a share.

    The keys are sorted hashes of the `features`. u is the "logit", "log" or "identity" of a mean.
    """

    features: list[int]
    keys: NDArray[np.uint64]
    means: Array
    shares: Array
    link: str

    def applied(self, u: Array, positions: Positions) -> Array:
        keys = row_keys(positions, self.features)
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        share = self.shares[at, None]
        pooled = (1 - share) * mean_of(u, self.link) + share * self.means[at]
        return np.where((self.keys[at] == keys)[:, None], linked(pooled, self.link), u)


@dataclass(frozen=True)
class Average:
    """u = Σ summands, within limits. The first summand has no link and a factor of 1."""

    grids: list[Nodes]
    summands: list[Summand]
    limits: tuple[float, float] = (-np.inf, np.inf)
    surrogates: Surrogates = field(default_factory=dict)
    combinations: Combinations | None = None
    repeats: Repeats | None = None

    def __call__(self, values: Array) -> Array:
        return np.vstack([self._u(values[rows]) for rows in batches(len(values), const.BLOCK_ROWS)])

    def positions(self, values: Array) -> Positions:
        """Locate the values. A missing one is first filled in from its surrogate, if it has one."""
        if not np.isfinite(values).all():
            given, values = values, values.copy()
            for j, (partner, intercept, slope) in self.surrogates.items():
                rows = ~np.isfinite(given[:, j]) & np.isfinite(given[:, partner])
                values[rows, j] = intercept + slope * given[rows, partner]
        return locate(self.grids, values)

    def shifted(self, shift: float) -> "Average":
        """Return the model of u + shift, where u is the logarithm of a mean."""
        (plain, *others), repeats = self.summands, self.repeats
        summands = [replace(plain, intercept=plain.intercept + shift), *others]
        repeats = repeats and replace(repeats, means=repeats.means * np.exp(shift))
        return replace(self, summands=summands, repeats=repeats)

    def _u(self, values: Array) -> Array:
        positions = self.positions(values)
        if self.combinations:
            positions = self.combinations.appended(positions)
        u = np.sum([summand(positions) for summand in self.summands], axis=0)
        return np.clip(self.repeats.applied(u, positions) if self.repeats else u, *self.limits)


@dataclass(frozen=True)
class Explanation:
    """A curve for each feature and a surface for each pair, which account for most of u.

    `errors` are the curves' standard errors, and `shown` the nodes of each that are worth a plot.
    """

    curves: list[Curve] = field(default_factory=list)
    errors: list[Array] = field(default_factory=list)
    shown: list[NDArray[np.intp]] = field(default_factory=list)
    pairs: list[Surface] = field(default_factory=list)


def mean_of(u: Array, link: str) -> Array:
    if link == "logit":
        return expit(u) if u.shape[1] == 1 else softmax(u, axis=1)
    return np.exp(u) if link == "log" else u


def linked(mean: Array, link: str) -> Array:
    """Return the u at which y has this expectation."""
    if link == "logit":
        return (logit if mean.shape[-1] == 1 else np.log)(np.clip(mean, const.TINY, 1 - const.TINY))
    return np.log(np.maximum(mean, np.finfo(float).tiny)) if link == "log" else mean

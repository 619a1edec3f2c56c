"""A table's distinct rows, how many observations they are, and the sample that is searched."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.models.energy import constants as const
from rlr.models.energy.folds import TESTED, TRAINS, Roles, find_roles
from rlr.models.energy.functions import Index
from rlr.models.energy.model import linked
from rlr.models.energy.solver.losses import Loss
from rlr.models.energy.solver.threads import SERIAL, Threads
from rlr.models.gaussians import Array, Mask


@dataclass(frozen=True)
class TrainingData:
    """n × d values, n × K targets, each row's class (0 in regression), and positive weights.

    A row's weight is its sample weight times its class's. It stands for so many `copies` of
    itself. Each category has its number of levels. Groups and times come as ranks.
    """

    values: Array
    n_levels: list[int | None]
    y: NDArray
    classes: Index
    sample_weights: Array
    class_weights: Array
    copies: Array
    groups: Index | None = None
    time: Index | None = None


@dataclass(frozen=True)
class FitProblem:
    """Targets y and offsets, n × K, and weights a, which count observations.

    left_out is the share of each weight that is one observation, which leave-one-out removes.
    The first n_scored rows get held-out values. With `roles`, they are left out by folds.
    """

    loss: Loss
    y: Array
    offset: Array
    weights: Array
    left_out: Array
    n_scored: int
    threads: Threads = SERIAL
    roles: Roles | None = None

    def total_loss(self, u: Array) -> float:
        return float(self.weights @ self.loss.values(self.y, u))

    def held_out_loss(self, u: Array) -> float:
        return self.scored.total_loss(u[: self.n_scored])

    def rows(self, which: slice | Index) -> "FitProblem":
        parts = {
            name: getattr(self, name) for name in ("y", "offset", "weights", "left_out", "roles")
        }
        return replace(self, **{name: v[which] for name, v in parts.items() if v is not None})

    def folds(self) -> Iterator[tuple[Index, Index]]:
        """Yield the training and the tested rows of each fold that has both."""
        for roles in () if self.roles is None else self.roles.T:
            train, test = np.flatnonzero(roles == TRAINS), np.flatnonzero(roles == TESTED)
            if len(train) and len(test):
                yield train, test

    @cached_property
    def scored(self) -> "FitProblem":
        """The problem that held-out values are judged on.

        With folds, only tested rows have weight, and the offset is their fold's best constant.
        """
        scored = self.rows(slice(self.n_scored))
        if self.roles is None:
            return scored
        weights, offset = np.zeros(len(scored.y)), scored.offset.copy()
        for train, test in scored.folds():
            # One more row, of the overall mean, gives a class that the fold lacks some chance.
            a = self.weights[train]
            sums = a @ self.y[train] + a.mean() * self.loss.mean(self.offset[:1])
            weights[test] = self.weights[test]
            offset[test] = linked(sums / (a.sum() + a.mean()), self.loss.link)
        return replace(scored, weights=weights, offset=offset, roles=None)


@dataclass(frozen=True)
class DistinctRows:
    """The distinct rows' places in the table, in random order, with the sample first.

    So the first m serve as centres. The weights and left_out are those of a `FitProblem`. In the
    sample, a row keeps one in `thinning` of its copies. `places` gives each row of the table its
    place among these, or -1 unless it is in a part of the sample that favours no class.
    """

    index: Index
    classes: Index
    copies: Array
    weights: Array
    left_out: Array
    thinning: Array
    roles: Roles | None
    places: Index
    # From 0 to 1: how far a row's copies may guide the prediction for an equal new row.
    trust: float

    @property
    def n_sampled(self) -> int:
        return len(self.thinning)

    @property
    def sample_weights(self) -> Array:
        return self.weights[: self.n_sampled] / self.thinning

    @property
    def is_long(self) -> bool:
        return len(self.index) > self.n_sampled

    def problem(
        self, loss: Loss, y: Array, threads: Threads, n_rows: int | None = None
    ) -> FitProblem:
        """Return the problem of the first rows, or all. The offset is the whole table's best
        constant, with its classes in the proportions that those rows were drawn in."""
        sizes = np.bincount(self.classes)
        drawn = np.bincount(self.classes[:n_rows], minlength=len(sizes)) / np.maximum(sizes, 1)
        expected = self.weights * drawn[self.classes]
        base = linked(expected @ y / expected.sum(), loss.link)
        y, weights, left_out = y[:n_rows], self.weights[:n_rows], self.left_out[:n_rows]
        if len(y) <= self.n_sampled:
            thinning = self.thinning[: len(y)]
            weights, left_out = weights / thinning, np.minimum(left_out * thinning, 1)
        offset = np.broadcast_to(base, y.shape)
        roles = None if self.roles is None else self.roles[:n_rows]
        return FitProblem(loss, y, offset, weights, left_out, self.n_sampled, threads, roles)


def distinct_rows(data: TrainingData, n_sampled: int, rng: np.random.RandomState) -> DistinctRows:
    """Merge equal rows, so that a weight of k is the same as k copies, and shuffle them.

    A row's m copies may be one observation, as after resampling, or m, as in a table of a few
    categories. They count as m to the power of the table's `_independence`.
    """
    same_x = _ranks(np.zeros(len(data.y), np.int64), data.values)
    same_row = _ranks(same_x, data.y)
    roles = find_roles(_unless_copies(data.groups, same_row), data.time, rng)
    if roles is not None:
        same_row = _ranks(same_row, roles)
    index = np.empty(same_row.max() + 1, np.intp)
    index[same_row] = np.arange(len(same_row))
    same_x, classes = same_x[index], data.classes[index]
    unit = data.sample_weights.max()
    sums = np.bincount(same_row, data.sample_weights / unit)
    copies = np.bincount(same_row, data.copies).astype(float)

    power = trust = 1.0
    if copies.max() > 1:
        power, trust = _independence(data.values, index, same_x, classes, copies)
    observations = copies**power
    weights = sums * (data.class_weights / data.class_weights.max())[classes]
    # Kish's effective sample size, in which a class's surplus copies count as its extra weight.
    surplus = np.bincount(classes, copies)[classes] / np.bincount(classes, observations)[classes]
    each = weights / copies * surplus
    each /= each.max()
    weights *= (observations @ each) ** 2 / (observations @ each**2) / weights.sum()

    order, thinning, is_fair = _sample_first(classes, copies, n_sampled, rng)
    places = np.full(len(order), -1)
    places[order[: len(is_fair)][is_fair]] = np.flatnonzero(is_fair)
    roles = None if roles is None else roles[index[order]]
    counts = copies[order], weights[order], 1 / observations[order]
    index, classes = index[order], classes[order]
    return DistinctRows(index, classes, *counts, thinning, roles, places[same_row], trust)


def _unless_copies(groups: Index | None, same_row: NDArray) -> Index | None:
    """Return None for groups that only join equal rows, for which leave-one-out serves."""
    if groups is None:
        return None
    n_both = len(np.unique(same_row * (groups.max() + 1) + groups))
    return None if n_both == same_row.max() + 1 == len(np.unique(groups)) else groups


def _ranks(ranks: NDArray[np.int64], values: NDArray) -> NDArray[np.int64]:
    """Break ties in the ranks by each column in turn. No unit or order of rows affects them."""
    for column in values.T:
        if ranks.max() + 1 == len(ranks):
            break
        codes, levels = pd.factorize(column, sort=True)
        ranks = pd.factorize(ranks * (len(levels) + 1) + codes + 1, sort=True)[0]
    return ranks


def _independence(
    values: Array, index: Index, same_x: NDArray, classes: NDArray, copies: Array
) -> tuple[float, float]:
    """Return the power of a row's copies that are separate observations, and the trust in them.

    The power is the greatest, up to 1, at which chance would give no more than is seen of either:
    the features' combinations, were the columns independent, or the combinations with several
    targets, were the targets noise.

    Copies that chance does not explain may be oversampling, and then mislead on each new row that
    is equal by chance. That harm grows as the share of such rows times the square of the trust, so
    the trust keeps their product under `SELDOM`.
    """
    n_targets = np.bincount(same_x)
    chance = np.ones(len(n_targets))
    first = np.unique(same_x, return_index=True)[1]
    for column in values.T:
        codes = pd.factorize(column[index])[0] + 1
        chance *= np.bincount(codes, copies)[codes[first]] / copies.sum()
    chance = np.maximum(chance, 1e-100)
    shares = np.bincount(classes, copies) / copies.sum()

    def is_plausible(power: float) -> bool:
        sizes = np.bincount(same_x, copies**power)
        # Each combination seen stands for 1/P(seen) like it, and their chances must sum to 1.
        if np.sum(chance / -np.expm1(-sizes.sum() * chance)) >= 1 - 1e-9:
            return True
        agreeing = sum(share**sizes for share in shares) if len(shares) > 1 else sizes <= 1
        return bool(np.sum(1 - agreeing) <= np.sum(n_targets > 1))

    power = float(next((power for power in np.arange(10, 0, -1) / 10 if is_plausible(power)), 0))
    equal_by_chance = max(float(chance.sum() + np.mean(n_targets > 1)), const.SELDOM)
    return power, 1.0 if power == 1 else (const.SELDOM / equal_by_chance) ** 0.5


def _sample_first(
    classes: Index, copies: Array, most: int, rng: np.random.RandomState
) -> tuple[Index, Array, Mask]:
    """Return a random order that begins with a stratified sample, and that sample's thinning.

    A row's chance is in proportion to its copies (priority sampling), as if each were drawn alone.
    The mask marks a part of the sample in which every row had the same chance.
    """
    order, sizes = rng.permutation(len(classes)), np.bincount(classes)
    # Searching a few more rows costs less than a refit.
    if len(order) <= 1.5 * most:
        return order, np.ones(len(order)), np.ones(len(order), bool)
    # A rare class gets more than its proportion, or it might not be drawn at all.
    quotas = np.ceil(most * np.maximum(sizes / len(classes), 1 / (4 * len(sizes)))).astype(int)
    classes, copies = classes[order], copies[order]
    keys = rng.random_sample(len(order)) / copies
    rates = np.ones(len(sizes))
    for k in np.flatnonzero(quotas < sizes):
        rates[k] = np.partition(keys[classes == k], quotas[k])[quotas[k]]
    is_drawn = keys < rates[classes]
    is_fair = (keys * copies < rates.min())[is_drawn]
    thinning = np.minimum(copies, 1 / rates[classes])[is_drawn]
    return np.concatenate([order[is_drawn], order[~is_drawn]]), thinning, is_fair

"""A table's distinct rows, how many observations they are, and the sample that is searched."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.models.energy.solver.losses import Loss
from rlr.models.energy.solver.threads import SERIAL, Threads
from rlr.models.gaussians import Array

# Copies are all separate observations once this share of the rows shares its features with a row
# of another target.
DISAGREEING = 0.2
# A few rows that nearly all disagree are a contingency table, whose weights are taken as counts.
TALLY_DISAGREEING, TALLY_ROWS, MOST_COPIES = 0.98, 400, 1e6


@dataclass(frozen=True)
class TrainingData:
    """n × d values, n × K targets, each row's class (0 in regression), and positive weights.

    A row's weight is its sample weight times its class's. It stands for so many `copies` of
    itself. If `may_be_tally`, sample weights that are not whole may be counts too.
    """

    values: Array
    y: NDArray
    classes: NDArray[np.intp]
    sample_weights: Array
    class_weights: Array
    copies: Array
    may_be_tally: bool = False


@dataclass(frozen=True)
class Problem:
    """Targets y and offsets, n × K, and weights a, which count observations.

    left_out is the share of each weight that is one observation, which leave-one-out removes.
    The first n_sampled rows are the sample.
    """

    loss: Loss
    y: Array
    offset: Array
    weights: Array
    left_out: Array
    n_sampled: int
    threads: Threads = SERIAL

    def total_loss(self, u: Array) -> float:
        return float(self.weights @ self.loss.values(self.y, u))

    def rows(self, which: slice | NDArray[np.intp]) -> "Problem":
        names = ("y", "offset", "weights", "left_out")
        return replace(self, **{name: getattr(self, name)[which] for name in names})


@dataclass(frozen=True)
class Rows:
    """The distinct rows' places in the table, in random order, with the sample first.

    So the first m serve as centres. The weights and left_out are those of a `Problem`. In the
    sample, a row keeps one in `thinning` of its copies.
    """

    index: NDArray[np.intp]
    classes: NDArray[np.intp]
    copies: Array
    weights: Array
    left_out: Array
    thinning: Array

    @property
    def n_sampled(self) -> int:
        return len(self.thinning)

    @property
    def is_long(self) -> bool:
        return len(self.index) > self.n_sampled

    def problem(self, loss: Loss, y: Array, threads: Threads, n_rows: int | None = None) -> Problem:
        """Return the problem of the first rows, or all. The offset is the whole table's best
        constant, with its classes in the proportions that those rows were drawn in."""
        sizes = np.bincount(self.classes)
        drawn = np.bincount(self.classes[:n_rows], minlength=len(sizes)) / np.maximum(sizes, 1)
        expected = self.weights * drawn[self.classes]
        base = loss.link(expected @ y / expected.sum())
        y, weights, left_out = y[:n_rows], self.weights[:n_rows], self.left_out[:n_rows]
        if len(y) <= self.n_sampled:
            thinning = self.thinning[: len(y)]
            weights, left_out = weights / thinning, np.minimum(left_out * thinning, 1)
        offset = np.broadcast_to(base, y.shape)
        return Problem(loss, y, offset, weights, left_out, self.n_sampled, threads)


def distinct_rows(data: TrainingData, n_sampled: int, rng: np.random.RandomState) -> Rows:
    """Merge equal rows, so that a weight of k is the same as k copies, and shuffle them.

    A row's m copies may be one observation, as after resampling, or m, as in a table of a few
    categories. They count as m to the power of the table's `_independence`.
    """
    same_x = _ranks(np.zeros(len(data.y), np.int64), data.values)
    same_row = _ranks(same_x, data.y)
    index = np.empty(same_row.max() + 1, np.intp)
    index[same_row] = np.arange(len(same_row))
    same_x, classes = same_x[index], data.classes[index]
    unit = data.sample_weights.max()
    sums = np.bincount(same_row, data.sample_weights / unit)
    copies = np.bincount(same_row, data.copies).astype(float)

    disagreeing = copies[np.bincount(same_x)[same_x] > 1].sum() / copies.sum()
    if data.may_be_tally and disagreeing > TALLY_DISAGREEING and len(index) <= TALLY_ROWS:
        copies = np.maximum(copies, sums * min(unit, MOST_COPIES))
    observations = copies
    if copies.max() > 1:
        observations = copies ** _independence(data.values, index, same_x, copies, disagreeing)
    weights = sums * (data.class_weights / data.class_weights.max())[classes]
    # Kish's effective sample size, in which a class's surplus copies count as its extra weight.
    surplus = np.bincount(classes, copies)[classes] / np.bincount(classes, observations)[classes]
    each = weights / copies * surplus
    each /= each.max()
    weights *= (observations @ each) ** 2 / (observations @ each**2) / weights.sum()

    order, thinning = _sample_first(classes, copies, n_sampled, rng)
    left_out = 1 / observations[order]
    return Rows(index[order], classes[order], copies[order], weights[order], left_out, thinning)


def _ranks(ranks: NDArray[np.int64], values: NDArray) -> NDArray[np.int64]:
    """Break ties in the ranks by each column in turn. No unit or order of rows affects them."""
    for column in values.T:
        if ranks.max() + 1 == len(ranks):
            break
        codes, levels = pd.factorize(column, sort=True)
        ranks = pd.factorize(ranks * (len(levels) + 1) + codes + 1, sort=True)[0]
    return ranks


def copies_of(weights: Array, are_counts: bool | str) -> Array:
    """Return how many rows each stands for. "auto" takes whole multiples of the least as counts."""
    if are_counts != "auto":
        return np.clip(weights, 1, MOST_COPIES) if are_counts else np.ones(len(weights))
    multiples = weights / max(weights.min(), weights.max() / MOST_COPIES)
    whole = np.maximum(multiples.round(), 1)
    return whole if np.abs(multiples - whole).max() < 1e-6 else np.ones(len(weights))


def _independence(
    values: Array, index: NDArray[np.intp], same_x: NDArray, copies: Array, disagreeing: float
) -> float:
    """Return how far chance explains the copies, from 0 to 1.

    It does if equal features often have unequal targets, or if the columns have so few values that
    drawing from each on its own would mostly give a row of the table.
    """
    chance = 1 / np.bincount(same_x)[same_x]
    for column in values.T:
        codes = pd.factorize(column[index])[0] + 1
        chance *= np.bincount(codes, copies)[codes] / copies.sum()
    return min(round(chance.sum() + disagreeing / DISAGREEING, 2), 1.0)


def _sample_first(
    classes: NDArray[np.intp], copies: Array, most: int, rng: np.random.RandomState
) -> tuple[NDArray[np.intp], Array]:
    """Return a random order that begins with a stratified sample, and that sample's thinning.

    A row's chance is in proportion to its copies (priority sampling), as if each were drawn alone.
    """
    order, sizes = rng.permutation(len(classes)), np.bincount(classes)
    # Searching a few more rows costs less than a refit.
    if len(order) <= 1.5 * most:
        return order, np.ones(len(order))
    # A rare class gets more than its proportion, or it might not be drawn at all.
    quotas = np.ceil(most * np.maximum(sizes / len(classes), 1 / (4 * len(sizes)))).astype(int)
    classes, copies = classes[order], copies[order]
    keys = rng.random_sample(len(order)) / copies
    rates = np.ones(len(sizes))
    for k in np.flatnonzero(quotas < sizes):
        rates[k] = np.partition(keys[classes == k], quotas[k])[quotas[k]]
    is_drawn = keys < rates[classes]
    thinning = np.minimum(copies, 1 / rates[classes])[is_drawn]
    return np.concatenate([order[is_drawn], order[~is_drawn]]), thinning

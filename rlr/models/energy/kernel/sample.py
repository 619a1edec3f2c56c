"""The training table, and the bounded sample of it on which candidates are compared."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlr.models.decisions import modelled_classes
from rlr.models.gaussians import Array

SAMPLE_ROWS = 5000
# Leave-one-out removes a row with all its copies, but at most this share of the table's weight.
# Otherwise, in a table of a few often repeated rows, too little would be left to predict from.
MAX_LEFT_OUT = 0.02


@dataclass(frozen=True)
class LabelledRows:
    """n × d rows, their classes' positions, their sample weights, and a weight for each class."""

    rows: Array
    labels: NDArray[np.intp]
    sample_weights: Array
    class_weights: Array

    def weights(self) -> Array:
        """Return each row's weight, summing to 1."""
        weights = self.sample_weights * self.class_weights[self.labels]
        return weights / weights.sum()


@dataclass(frozen=True)
class Sample:
    """Distinct rows in random order, so that the first m serve as centres.

    targets, n × K, is each modelled class's share of a row's weight; weights sum to 1; left_out
    is the share of a row's weight that leave-one-out removes; coverage is the share of the
    table's rows that were drawn.
    """

    rows: Array
    targets: Array
    weights: Array
    left_out: Array
    coverage: float


def draw_sample(table: LabelledRows, rng: np.random.RandomState) -> Sample:
    """Draw about SAMPLE_ROWS rows of positive weight, or all, and merge those that are equal.

    Merging makes a weight of k the same as k copies, and keeps a row's copies from leaking its
    label into its leave-one-out value.
    """
    usable = np.flatnonzero(table.weights())
    drawn, stands_for = _stratified_draw(table.labels[usable], rng)
    drawn = usable[drawn]
    labels, counts = table.labels[drawn], table.sample_weights[drawn]

    rows, merged = np.unique(table.rows[drawn], axis=0, return_inverse=True)
    merged = merged.ravel()
    by_class = np.zeros((len(rows), len(table.class_weights)))
    np.add.at(by_class, (merged, labels), counts)
    copies = by_class.sum(axis=1)
    by_class *= table.class_weights * np.pad(stands_for, (0, by_class.shape[1] - len(stands_for)))
    weights = by_class.sum(axis=1)
    left_out = np.minimum(max(1, MAX_LEFT_OUT * copies.sum()), copies) / copies

    order = rng.permutation(len(rows))
    return Sample(
        rows=rows[order],
        targets=(by_class[:, modelled_classes(len(table.class_weights))] / weights[:, None])[order],
        weights=weights[order] / weights.sum(),
        left_out=left_out[order],
        coverage=len(drawn) / len(usable),
    )


def _stratified_draw(
    labels: NDArray[np.intp], rng: np.random.RandomState
) -> tuple[NDArray[np.intp], Array]:
    """Return the rows drawn, and for each class how many rows one drawn row stands for."""
    sizes = np.bincount(labels)
    if len(labels) <= SAMPLE_ROWS:
        return np.arange(len(labels)), np.ones(len(sizes))
    # A rare class gets more than its proportion, or it might not be drawn at all.
    floor = SAMPLE_ROWS / (4 * len(sizes))
    quotas = np.ceil(np.maximum(sizes * SAMPLE_ROWS / len(labels), floor)).astype(int)
    quotas = np.minimum(quotas, sizes)
    drawn = [rng.permutation(np.flatnonzero(labels == k))[:n] for k, n in enumerate(quotas)]
    return np.concatenate(drawn), sizes / np.maximum(quotas, 1)

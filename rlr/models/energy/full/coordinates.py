"""The groups of coordinates in which the full kernel measures distance. Each gets a scale."""

from dataclasses import dataclass

import numpy as np

from rlr.models.energy.terms.bases.axes import Axis, Positions, find_axis, locate
from rlr.models.energy.terms.bases.curves import (
    common_levels,
    missing_indicator,
    one_hot,
    ramps,
    unit_variance,
)
from rlr.models.energy.terms.shapes import embed
from rlr.models.gaussians import Array

# Standard scores are softly clipped at this.
CLIP = 4.0
# The approximate budget of coordinates for all numeric features.
COORDINATES = 600
# A feature's ramps fall into stretches with a scale each, so that a threshold can stand out.
RAMPS, RAMPS_PER_STRETCH, COMBINATION_RAMPS = 16, 4, 4
LEVELS, CODE_LENGTH = 32, 16
# Combinations are made of features with more values than FEW_VALUES, unless they are too many.
FEW_VALUES, MOST_COMBINED = 10, 300
COMPONENTS, DIFFERENCES, CORRELATED = 12, 12, 0.6


@dataclass(frozen=True)
class Combinations:
    """New features: the numeric features' scores times `weights`, with an axis for each."""

    features: list[int]
    scores: list[Array]
    weights: Array
    axes: list[Axis]

    def appended(self, positions: Positions) -> Positions:
        if not self.axes:
            return positions
        values = embed(self.features, self.scores, positions) @ self.weights
        return np.hstack([positions, locate(self.axes, values)])


def find_combinations(
    axes: list[Axis], features: list[int], positions: Positions, weights: Array
) -> Combinations:
    """Return the leading principal components, and the differences of correlated features.

    A metric that only scales each feature cannot see what little sets such features apart.
    """
    features = [j for j in features if axes[j].is_ordered]
    features = [j for j in features if len(axes[j].nodes) - 2 > FEW_VALUES]
    if not 2 <= len(features) <= MOST_COMBINED:
        return Combinations([], [], np.empty((0, 0)), [])
    scores = [_scores(axes[j]) for j in features]
    x, shares, identity = (
        embed(features, scores, positions),
        weights / weights.sum(),
        np.eye(len(features)),
    )
    correlations = (x.T * shares) @ x
    components = np.linalg.eigh(correlations)[1][:, ::-1][:, :COMPONENTS]
    # An eigenvector's sign would otherwise depend on rounding.
    components *= np.sign(np.sqrt(np.arange(1, len(features) + 1)) @ components)
    strength = np.abs(correlations * (1 - identity)).round(5)
    pairs = sorted({(min(i, j), max(i, j)) for i, j in enumerate(strength.argmax(axis=1))})
    pairs = sorted(
        (pair for pair in pairs if strength[pair] > CORRELATED), key=lambda p: -strength[p]
    )
    differences = [identity[i] - np.sign(correlations[i, j]) * identity[j] for i, j in pairs]
    combined = np.column_stack([components, *differences[:DIFFERENCES]])
    # What is left of features that copy one another is rounding error.
    combined = combined[:, shares @ (x @ combined) ** 2 > 1e-7]
    found = [find_axis(values, shares, None) for values in (x @ combined).T]
    return Combinations(features, scores, combined, found)


def coordinate_groups(
    axes: list[Axis], features: list[int], combinations: Combinations, rng: np.random.RandomState
) -> dict[int, list[Array]]:
    """Return the groups of each feature and then combination, as tables flat beyond its range."""
    n_ramps = min(RAMPS, COORDINATES // max(sum(axis.is_ordered for axis in axes), 1) - 2)
    counts = [n_ramps] * len(axes) + [COMBINATION_RAMPS] * len(combinations.axes)
    left_out = set(range(len(axes))) - set(features)
    return {
        j: _of_numbers(axis, counts[j]) if axis.is_ordered else _of_levels(axis, rng)
        for j, axis in enumerate(axes + combinations.axes)
        if axis.varies and j not in left_out
    }


def _of_numbers(axis: Axis, n_ramps: int) -> list[Array]:
    groups = [_scores(axis)]
    if n_ramps > 1:
        groups.append(unit_variance(axis, axis.centred(axis.ranks[:, None])))
        # In the ramps, squared distance is about the difference in rank.
        table = unit_variance(axis, axis.centred(ramps(axis, n_ramps)))
        n_stretches = max(table.shape[1] // RAMPS_PER_STRETCH, 1)
        groups += np.array_split(n_stretches**0.25 * table, n_stretches, axis=1)
    if axis.mass[-2] > 0:
        groups.append(unit_variance(axis, missing_indicator(axis)))
    return groups


def _of_levels(axis: Axis, rng: np.random.RandomState) -> list[Array]:
    common = common_levels(axis, LEVELS)
    groups = [one_hot(axis, common)]
    if np.count_nonzero(axis.mass) > LEVELS:
        # Random codes put any number of rarer levels at about one distance from each other.
        codes = rng.choice([-1.0, 1.0], (axis.size, CODE_LENGTH))
        codes[common] = 0
        groups.append(codes)
    return [unit_variance(axis, group) for group in groups]


def _scores(axis: Axis) -> Array:
    values = np.clip(axis.nodes, *axis.nodes[[1, -2]])
    scores = unit_variance(axis, axis.centred((values - values[0])[:, None] / np.ptp(values)))
    return unit_variance(axis, axis.centred(np.tanh(scores[:-2] / CLIP)))

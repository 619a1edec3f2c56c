"""The groups of coordinates in which the process measures distance. Each gets a scale."""

import numpy as np

from rlr.models.energy import constants as const
from rlr.models.energy.functions import Curve, Nodes, Positions, embed
from rlr.models.energy.model import Combinations
from rlr.models.energy.terms.axes import Axis, find_axis
from rlr.models.energy.terms.curves import (
    common_levels,
    missing_indicator,
    one_hot,
    ramps,
    unit_variance,
)
from rlr.models.gaussians import Array


def find_combinations(
    axes: list[Axis], features: list[int], positions: Positions, weights: Array
) -> tuple[Combinations | None, list[Axis]]:
    """Return the leading principal components and differences of correlated features, with axes.

    A metric that only scales each feature cannot see what little sets such features apart.
    """
    features = [j for j in features if axes[j].is_ordered]
    features = [j for j in features if len(axes[j].nodes) - 2 > const.FEW_VALUES]
    if not 2 <= len(features) <= const.MOST_COMBINED:
        return None, []
    scores = [Curve(j, _scores(axes[j])) for j in features]
    x, shares, identity = embed(scores, positions), weights / weights.sum(), np.eye(len(features))
    correlations = (x.T * shares) @ x
    components = np.linalg.eigh(correlations)[1][:, ::-1][:, : const.COMPONENTS]
    # An eigenvector's sign would otherwise depend on rounding.
    components *= np.sign(np.sqrt(np.arange(1, len(features) + 1)) @ components)
    strength = np.abs(correlations * (1 - identity)).round(5)
    pairs = sorted({(min(i, j), max(i, j)) for i, j in enumerate(strength.argmax(axis=1))})
    pairs = sorted(
        (pair for pair in pairs if strength[pair] > const.CORRELATED), key=lambda p: -strength[p]
    )
    differences = [identity[i] - np.sign(correlations[i, j]) * identity[j] for i, j in pairs]
    combined = np.column_stack([components, *differences[: const.DIFFERENCES]])
    # What is left of features that copy one another is rounding error.
    combined = combined[:, shares @ (x @ combined) ** 2 > 1e-7]
    found = [find_axis(values, shares, None) for values in (x @ combined).T]
    return Combinations(scores, combined, [Nodes(axis.nodes, False) for axis in found]), found


def coordinate_groups(
    axes: list[Axis], features: list[int], added: list[Axis], rng: np.random.RandomState
) -> dict[int, list[Array]]:
    """Return the groups of each feature and then combination, as tables flat beyond its range."""
    n_ramps = min(
        const.PROCESS_RAMPS, const.COORDINATES // max(sum(axis.is_ordered for axis in axes), 1) - 2
    )
    counts = [n_ramps] * len(axes) + [const.COMBINATION_RAMPS] * len(added)
    left_out = set(range(len(axes))) - set(features)
    return {
        j: _of_numbers(axis, counts[j]) if axis.is_ordered else _of_levels(axis, rng)
        for j, axis in enumerate(axes + added)
        if axis.varies and j not in left_out
    }


def _of_numbers(axis: Axis, n_ramps: int) -> list[Array]:
    groups = [_scores(axis)]
    if n_ramps > 1:
        groups.append(unit_variance(axis, axis.centred(axis.ranks[:, None])))
        # In the ramps, squared distance is about the difference in rank.
        table = unit_variance(axis, axis.centred(ramps(axis, n_ramps)))
        n_stretches = max(table.shape[1] // const.RAMPS_PER_STRETCH, 1)
        groups += np.array_split(n_stretches**0.25 * table, n_stretches, axis=1)
    if axis.mass[-2] > 0:
        groups.append(unit_variance(axis, missing_indicator(axis)))
    return groups


def _of_levels(axis: Axis, rng: np.random.RandomState) -> list[Array]:
    common = common_levels(axis, const.PROCESS_LEVELS)
    groups = [one_hot(axis, common)]
    if np.count_nonzero(axis.mass) > const.PROCESS_LEVELS:
        # Random codes put any number of rarer levels at about one distance from each other.
        codes = rng.choice([-1.0, 1.0], (axis.size, const.CODE_LENGTH))
        codes[common] = 0
        groups.append(codes)
    return [unit_variance(axis, group) for group in groups]


def _scores(axis: Axis) -> Array:
    values = np.clip(axis.nodes, *axis.nodes[[1, -2]])
    scores = unit_variance(axis, axis.centred((values - values[0])[:, None] / np.ptp(values)))
    return unit_variance(axis, axis.centred(np.tanh(scores[:-2] / const.CLIP)))

"""The groups of coordinates in which the process measures distance. Each gets a scale."""

from dataclasses import dataclass

import numpy as np

from rlr.models.energy import constants as const
from rlr.models.energy.functions import Curve, Index, Nodes, Positions, embed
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


@dataclass(frozen=True)
class Space:
    """The unscaled coordinates of each feature and then combination, flat beyond its range.

    `axes` has those of the combinations too. `labels` gives, 3 × columns, each column's group,
    feature and kind, all numbered from 0.
    """

    combinations: Combinations | None
    axes: list[Axis]
    curves: list[Curve]
    labels: Index

    def appended(self, positions: Positions) -> Positions:
        return self.combinations.appended(positions) if self.combinations else positions


def find_space(
    axes: list[Axis],
    features: list[int],
    positions: Positions,
    weights: Array,
    rng: np.random.RandomState,
) -> Space:
    first = slice(const.METRIC_ROWS)
    combinations, added = _combinations(axes, features, positions[first], weights[first])
    return Space(combinations, axes + added, *_coordinates(axes, features, added, rng))


def _combinations(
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


def _coordinates(
    axes: list[Axis], features: list[int], added: list[Axis], rng: np.random.RandomState
) -> tuple[list[Curve], Index]:
    n_ordered = max(sum(axis.is_ordered for axis in axes), 1)
    n_ramps = min(const.PROCESS_RAMPS, const.COORDINATES // n_ordered - 2)
    curves, labels, widths = [], [], []
    for j, axis in [*((j, axes[j]) for j in features), *enumerate(added, len(axes))]:
        if not axis.varies:
            continue
        is_added = j >= len(axes)
        count = const.COMBINATION_RAMPS if is_added else n_ramps
        groups = _of_numbers(axis, count) if axis.is_ordered else _of_levels(axis, rng)
        curves.append(Curve(j, np.hstack([table for _, table in groups])))
        labels += [(j, f"combined {kind}" if is_added else kind) for kind, _ in groups]
        widths += [table.shape[1] for _, table in groups]
    numbers = [np.unique(each, return_inverse=True)[1] for each in zip(*labels, strict=True)]
    return curves, np.repeat([np.arange(len(labels)), *numbers], widths, axis=1)


def _of_numbers(axis: Axis, n_ramps: int) -> list[tuple[str, Array]]:
    groups = [("score", _scores(axis))]
    if n_ramps > 1:
        groups.append(("rank", unit_variance(axis, axis.centred(axis.ranks[:, None]))))
        # In the ramps, squared distance is about the difference in rank.
        table = unit_variance(axis, axis.centred(ramps(axis, n_ramps)))
        n_stretches = max(table.shape[1] // const.RAMPS_PER_STRETCH, 1)
        stretches = np.array_split(n_stretches**0.25 * table, n_stretches, axis=1)
        groups += [("ramps", stretch) for stretch in stretches]
    if axis.mass[-2] > 0:
        groups.append(("levels", unit_variance(axis, missing_indicator(axis))))
    return groups


def _of_levels(axis: Axis, rng: np.random.RandomState) -> list[tuple[str, Array]]:
    common = common_levels(axis, const.PROCESS_LEVELS)
    groups = [one_hot(axis, common)]
    if np.count_nonzero(axis.mass) > const.PROCESS_LEVELS:
        # Random codes put any number of rarer levels at about one distance from each other.
        codes = rng.choice([-1.0, 1.0], (axis.size, const.CODE_LENGTH))
        codes[common] = 0
        groups.append(codes)
    return [("levels", unit_variance(axis, group)) for group in groups]


def _scores(axis: Axis) -> Array:
    values = np.clip(axis.nodes, *axis.nodes[[1, -2]])
    scores = unit_variance(axis, axis.centred((values - values[0])[:, None] / np.ptp(values)))
    return unit_variance(axis, axis.centred(np.tanh(scores[:-2] / const.CLIP)))

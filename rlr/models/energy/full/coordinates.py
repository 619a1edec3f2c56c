"""The groups of coordinates in which the full kernel measures distance. Each gets a scale."""

import numpy as np

from rlr.models.energy.terms.bases.axes import Axis
from rlr.models.energy.terms.bases.curves import (
    common_levels,
    missing_indicator,
    one_hot,
    ramps,
    unit_variance,
)
from rlr.models.gaussians import Array

# Standard scores are softly clipped at this.
CLIP = 4.0
RAMPS, LEVELS, CODE_LENGTH = 8, 32, 16


def coordinate_groups(axis: Axis, rng: np.random.RandomState) -> list[Array]:
    """Return a feature's groups as tables, each of unit variance and flat beyond its range."""
    if axis.is_ordered:
        values = np.clip(axis.nodes, *axis.nodes[[1, -2]])
        scores = unit_variance(axis, axis.centred((values - values[0])[:, None] / np.ptp(values)))
        # In the ramps, squared distance is about the difference in rank.
        tables = [np.tanh(scores[:-2] / CLIP), axis.ranks[:, None], ramps(axis, RAMPS)]
        groups = [axis.centred(table) for table in tables]
        if axis.mass[-2] > 0:
            groups.append(missing_indicator(axis))
    else:
        common = common_levels(axis, LEVELS)
        groups = [one_hot(axis, common)]
        if np.count_nonzero(axis.mass) > LEVELS:
            # Random codes put any number of rarer levels at about one distance from each other.
            codes = rng.choice([-1.0, 1.0], (axis.size, CODE_LENGTH))
            codes[common] = 0
            groups.append(codes)
    return [unit_variance(axis, group) for group in groups]

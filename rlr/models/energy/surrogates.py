"""Filling in a missing number, in a column that had none, from a column that moves with it.

Two such columns may have large effects that cancel, so neither can take its average effect alone.
"""

import numpy as np

from rlr.models.energy import constants as const
from rlr.models.energy.model import Surrogates
from rlr.models.energy.terms.axes import Axis
from rlr.models.gaussians import Array


def find_surrogates(axes: list[Axis], values: Array) -> Surrogates:
    complete = [j for j, axis in enumerate(axes) if axis.is_ordered and not axis.mass[-2:].any()]
    if len(complete) < 2:
        return {}
    means = values[:, complete].mean(axis=0)
    # Dividing by the range first keeps the squares of huge or tiny numbers representable.
    units = np.array([np.ptp(axes[j].nodes) for j in complete])
    x = (values[:, complete] - means) / units
    norms = np.linalg.norm(x, axis=0) + 1e-100
    correlations = (x / norms).T @ (x / norms)
    np.fill_diagonal(correlations, 0)
    found = {}
    for i, k in enumerate(np.abs(correlations).argmax(axis=1)):
        if abs(correlations[i, k]) > const.SURROGATE_CORRELATION:
            slope = float(correlations[i, k] * (norms[i] / norms[k]) * (units[i] / units[k]))
            found[complete[i]] = complete[k], float(means[i] - slope * means[k]), slope
    return found

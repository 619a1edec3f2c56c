"""The losses. Each takes targets y and values u, both n × K, and knows nothing of the model."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from rlr.models.energy.kernel.newton import TINY, cross_entropy
from rlr.models.gaussians import Array

# A residual beyond this many deviations counts linearly.
HUBER = 3.0


@dataclass(frozen=True)
class Logistic:
    """Each column of y, of zeros and ones, against the rest."""

    def values(self, y: Array, u: Array) -> Array:
        return cross_entropy(y, u)

    def slopes(self, y: Array, u: Array) -> tuple[Array, Array]:
        """Return the first derivative in u, and the curvature."""
        p = expit(u)
        return p - y, np.maximum(p * (1 - p), TINY)


@dataclass(frozen=True)
class Huber:
    """r²/(2 variance) for a residual r, continued by its tangent beyond HUBER deviations."""

    variance: float

    def values(self, y: Array, u: Array) -> Array:
        r = np.abs(u - y) / np.sqrt(self.variance)
        inner = np.minimum(r, HUBER)
        return inner * (r - inner / 2)

    def slopes(self, y: Array, u: Array) -> tuple[Array, Array]:
        """Return the first derivative in u, and the curvature of the parabola that bounds it."""
        reach = HUBER * np.sqrt(self.variance)
        curvature = reach / np.maximum(np.abs(u - y), reach) / self.variance
        return curvature * (u - y), curvature


Loss = Logistic | Huber

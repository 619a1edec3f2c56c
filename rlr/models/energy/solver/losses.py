"""The losses. Each takes targets y and values u, both n × K, and knows nothing of the model."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from rlr.models.energy.kernel.newton import TINY, cross_entropy
from rlr.models.gaussians import Array

# In standard deviations of the noise. A larger residual counts linearly.
HUBER_THRESHOLD = 3.0


@dataclass(frozen=True)
class Logistic:
    """The cross-entropy of σ(u) for one column, or of softmax(u) for several."""

    def values(self, y: Array, u: Array) -> Array:
        """Return each row's loss."""
        if u.shape[1] == 1:
            return cross_entropy(y[:, 0], u[:, 0])
        shifted = u - u.max(axis=1, keepdims=True)
        return np.log(np.einsum("ik->i", np.exp(shifted))) - np.einsum("ik,ik->i", y, shifted)

    def derivatives(self, y: Array, u: Array) -> tuple[Array, Array]:
        """Return the first and the second derivative in each entry of u."""
        p = probabilities(u)
        return p - y, np.maximum(p * (1 - p), TINY)


@dataclass(frozen=True)
class Huber:
    """r²/(2 variance) for a residual r, continued by its tangent beyond the threshold."""

    variance: float

    def values(self, y: Array, u: Array) -> Array:
        """Return each row's loss."""
        r = np.abs(u - y)[:, 0] / np.sqrt(self.variance)
        inner = np.minimum(r, HUBER_THRESHOLD)
        return inner * (r - inner / 2)

    def derivatives(self, y: Array, u: Array) -> tuple[Array, Array]:
        """Return the first derivative in u, and in place of the second the IRLS weight."""
        threshold = HUBER_THRESHOLD * np.sqrt(self.variance)
        curvature = threshold / np.maximum(np.abs(u - y), threshold) / self.variance
        return curvature * (u - y), curvature


Loss = Logistic | Huber


def probabilities(u: Array) -> Array:
    if u.shape[1] == 1:
        return expit(u)
    p = np.exp(u - u.max(axis=1, keepdims=True))
    p /= np.einsum("ik->i", p)[:, None]
    return p

"""The losses. Each takes targets y and values u, both n × K, and knows nothing of the model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from scipy.special import expit, logit

from rlr.models.gaussians import Array

# Below this, a probability or a curvature is lost in rounding.
TINY = 1e-12
LEAST_VARIANCE = 1e-8
MAX_EDF_PER_ROW = 0.75


class Loss(Protocol):
    """A negative log likelihood with its link: all that the engine knows of a kind of target."""

    # Whether y holds the indicators of classes, not a quantity that has a scale.
    has_labels: ClassVar[bool]
    # How far one Newton step can be trusted to move a left-out row's u.
    max_shift: ClassVar[float]

    @property
    def dtype(self) -> type[np.floating]:
        """The precision that the design matrix needs."""

    def values(self, y: Array, u: Array) -> Array:
        """Return each row's loss."""

    def derivatives(self, y: Array, u: Array) -> tuple[Array, Array]:
        """Return the first and the second derivative in each entry of u."""

    def safe_curvature(self, y: Array, u: Array) -> Array:
        """Return a second derivative that allows for what a row may gain during a step."""

    def coupling(self, y: Array, u: Array) -> Callable[[Array], Array]:
        """Return the product of each row's K × K second derivatives with a change in its u."""

    def observed(self, u: Array) -> Array:
        """Return u as it enters the average, whose loss may be a simpler one."""

    def mean(self, u: Array) -> Array:
        """Return the expected y."""

    def link(self, mean: Array) -> Array:
        """Return the u at which y has this expectation."""

    def updated(self, y: Array, u: Array, weights: Array, edf: float) -> "Loss":
        """Return the loss with its dispersion, if any, fitted to a u of edf degrees of freedom."""


@dataclass(frozen=True)
class Logistic:
    """The cross-entropy of σ(u) for one column, or of softmax(u) for several."""

    dtype: ClassVar[type[np.floating]] = np.float32
    has_labels: ClassVar[bool] = True
    max_shift: ClassVar[float] = 10.0

    def values(self, y: Array, u: Array) -> Array:
        if u.shape[1] == 1:
            return (np.maximum(u, 0) - y * u + np.log1p(np.exp(-np.abs(u))))[:, 0]
        shifted = u - u.max(axis=1, keepdims=True)
        return np.log(np.einsum("ik->i", np.exp(shifted))) - np.einsum("ik,ik->i", y, shifted)

    def derivatives(self, y: Array, u: Array) -> tuple[Array, Array]:
        p = self.mean(u)
        return p - y, np.maximum(p * (1 - p), TINY)

    def safe_curvature(self, y: Array, u: Array) -> Array:
        # A confidently wrong row has almost no curvature, but gains some once a step moves it.
        slope, curvature = self.derivatives(y, u)
        return np.maximum(curvature, slope**2 / 4)

    def coupling(self, y: Array, u: Array) -> Callable[[Array], Array]:
        p = self.mean(u)
        return lambda change: p * (change - np.einsum("ik,ik->i", p, change)[:, None])

    def observed(self, u: Array) -> Array:
        return u

    def mean(self, u: Array) -> Array:
        if u.shape[1] == 1:
            return expit(u)
        p = np.exp(u - u.max(axis=1, keepdims=True))
        p /= np.einsum("ik->i", p)[:, None]
        return p

    def link(self, mean: Array) -> Array:
        return (logit if mean.shape[-1] == 1 else np.log)(np.clip(mean, TINY, 1 - TINY))

    def updated(self, y: Array, u: Array, weights: Array, edf: float) -> "Logistic":
        return self


@dataclass(frozen=True)
class Squared:
    """(u − y)²/(2 variance), whose minimiser is the mean of y."""

    has_labels: ClassVar[bool] = False
    max_shift: ClassVar[float] = np.inf
    variance: float = 1.0

    @property
    def dtype(self) -> type[np.floating]:
        # Where a standardised target is almost free of noise, float32 rounding would show.
        return np.float32 if self.variance > 3e-3 else np.float64

    def values(self, y: Array, u: Array) -> Array:
        return (u - y)[:, 0] ** 2 / (2 * self.variance)

    def derivatives(self, y: Array, u: Array) -> tuple[Array, Array]:
        return (u - y) / self.variance, self.safe_curvature(y, u)

    def safe_curvature(self, y: Array, u: Array) -> Array:
        return np.full(u.shape, 1 / self.variance)

    def coupling(self, y: Array, u: Array) -> Callable[[Array], Array]:
        return lambda change: change / self.variance

    def observed(self, u: Array) -> Array:
        return u

    def mean(self, u: Array) -> Array:
        return u

    def link(self, mean: Array) -> Array:
        return mean

    def updated(self, y: Array, u: Array, weights: Array, edf: float) -> "Squared":
        squares, n = float(weights @ (y - u)[:, 0] ** 2), weights.sum()
        # A model that nearly interpolates would drive the estimate to zero, so there it only rises.
        least = self.variance if edf > MAX_EDF_PER_ROW * n else LEAST_VARIANCE
        return Squared(max(squares / max(n - edf, 1e-3), least))

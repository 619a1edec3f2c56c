"""The losses. Each takes targets y and values u, both n × K, and knows nothing of the model."""

from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

import numpy as np
from scipy.special import expit, xlogy

from rlr.models.energy import constants as const
from rlr.models.gaussians import Array


class Loss(Protocol):
    """A negative log likelihood with its link: all that the engine knows of a kind of target."""

    # u is the "logit", the "log" or the "identity" of y's mean. Under "log", that mean is 1.
    link: ClassVar[str]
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

    def mean(self, u: Array) -> Array:
        """Return the expected y."""

    def updated(self, y: Array, u: Array, weights: Array, edf: float) -> "Loss":
        """Return the loss with its dispersion, if any, fitted to a u of edf degrees of freedom."""


@dataclass(frozen=True)
class Logistic:
    """The cross-entropy of σ(u) for one column, or of softmax(u) for several."""

    dtype: ClassVar[type[np.floating]] = np.float32
    link: ClassVar[str] = "logit"
    max_shift: ClassVar[float] = 10.0

    def values(self, y: Array, u: Array) -> Array:
        if u.shape[1] == 1:
            return (np.maximum(u, 0) - y * u + np.log1p(np.exp(-np.abs(u))))[:, 0]
        shifted = u - u.max(axis=1, keepdims=True)
        return np.log(np.einsum("ik->i", np.exp(shifted))) - np.einsum("ik,ik->i", y, shifted)

    def derivatives(self, y: Array, u: Array) -> tuple[Array, Array]:
        p = self.mean(u)
        return p - y, np.maximum(p * (1 - p), const.TINY)

    def safe_curvature(self, y: Array, u: Array) -> Array:
        # A confidently wrong row has almost no curvature, but gains some once a step moves it.
        slope, curvature = self.derivatives(y, u)
        return np.maximum(curvature, slope**2 / 4)

    def mean(self, u: Array) -> Array:
        if u.shape[1] == 1:
            return expit(u)
        p = np.exp(u - u.max(axis=1, keepdims=True))
        p /= np.einsum("ik->i", p)[:, None]
        return p

    def updated(self, y: Array, u: Array, weights: Array, edf: float) -> "Logistic":
        return self


@dataclass(frozen=True)
class Squared:
    """(u − y)²/(2 variance), whose minimiser is the mean of y."""

    link: ClassVar[str] = "identity"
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

    def mean(self, u: Array) -> Array:
        return u

    def updated(self, y: Array, u: Array, weights: Array, edf: float) -> "Squared":
        squares, n = float(weights @ (y - u)[:, 0] ** 2), weights.sum()
        # A model that nearly interpolates would drive the estimate to zero, so there it only rises.
        least = self.variance if edf > const.MAX_EDF_PER_ROW * n else const.LEAST_VARIANCE
        return Squared(max(squares / max(n - edf, 1e-3), least))


@dataclass(frozen=True)
class Tweedie:
    """Half the deviance of μ = exp(u), for a y of variance `dispersion` × μ^`power`.

    The power is 1 for Poisson's loss and 2 for the Gamma loss. The dispersion is estimated even for
    counts, so that neither their unit nor overdispersion makes the fit overconfident.
    """

    # The rows' curvatures differ as widely as their means.
    dtype: ClassVar[type[np.floating]] = np.float64
    link: ClassVar[str] = "log"
    max_shift: ClassVar[float] = 5.0
    power: float
    dispersion: float = 1.0

    def values(self, y: Array, u: Array) -> Array:
        mu, q = self.mean(u), 2 - self.power
        if self.power == 1:
            half = xlogy(y, y / mu) - y + mu
        elif self.power == 2:
            half = y / mu - np.log(y / mu) - 1
        else:
            half = y**q / (q * (q - 1)) - y * mu ** (q - 1) / (q - 1) + mu**q / q
        return half[:, 0] / self.dispersion

    def derivatives(self, y: Array, u: Array) -> tuple[Array, Array]:
        mu, q = self.mean(u), 2 - self.power
        factor = mu ** (q - 1) / self.dispersion
        return factor * (mu - y), np.maximum(factor * (q * mu + (1 - q) * y), const.TINY)

    def safe_curvature(self, y: Array, u: Array) -> Array:
        # A row whose mean is far too low gains curvature as a step raises it.
        slope, curvature = self.derivatives(y, u)
        return np.maximum(curvature, np.abs(slope) / 2)

    def mean(self, u: Array) -> Array:
        return np.exp(np.clip(u, np.log(const.TINY), -np.log(const.TINY)))

    def updated(self, y: Array, u: Array, weights: Array, edf: float) -> "Tweedie":
        # Pearson's estimate as a ratio of sums, which an event at a tiny mean cannot blow up.
        mu, n = self.mean(u)[:, 0], weights.sum()
        ratio = weights @ ((y[:, 0] - mu) ** 2 / mu ** (self.power - 1)) / (weights @ mu)
        least = self.dispersion if edf > const.MAX_EDF_PER_ROW * n else 1e-4
        return replace(self, dispersion=max(float(ratio) * n / max(n - edf, 1e-3), least))

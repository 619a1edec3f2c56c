"""The scales on which a numeric target is fitted: its own, and one that undoes its skew."""

from dataclasses import dataclass

import numpy as np

from rlr.models.gaussians import Array

# The least |q₉₀ + q₁₀ − 2 median| / (q₉₀ − q₁₀) at which a second scale is worth fitting.
SKEWED = 0.1
# A target is suspect when it lies this many times the bulk's range beyond the bulk.
FENCE = 3.0


@dataclass(frozen=True)
class Scale:
    """z = (t − mean)/deviation, where t is y − origin, or asinh((y − origin)/unit) if it bends.

    Far from the origin asinh is a logarithm, and unlike one it takes zeros and either sign.
    """

    origin: float = 0.0
    unit: float = 1.0
    bends: bool = False
    mean: float = 0.0
    deviation: float = 1.0
    limits: tuple[float, float] = (-np.inf, np.inf)

    def forward(self, y: Array) -> Array:
        t = (y - self.origin) / self.unit
        return ((np.arcsinh(t) if self.bends else t) - self.mean) / self.deviation

    def back(self, z: Array) -> Array:
        t = np.clip(z, *self.limits) * self.deviation + self.mean
        return self.origin + self.unit * (np.sinh(t) if self.bends else t)

    def standardised(self, y: Array, weights: Array) -> "Scale":
        t = Scale(self.origin, self.unit, self.bends).forward(y)
        mean = float(np.average(t, weights=weights))
        deviation = float(np.sqrt(np.average((t - mean) ** 2, weights=weights))) or 1.0
        z = (t - mean) / deviation
        # Undoing a logarithm would turn a small overshoot into a vast one.
        limits = (float(z.min()) - 0.25, float(z.max()) + 0.25) if self.bends else self.limits
        return Scale(self.origin, self.unit, self.bends, mean, deviation, limits)


def find_scales(y: Array) -> list[Scale]:
    """Return y's own scale and, if y is skewed, one on which its bulk is symmetric."""
    low, middle, high = _bulk(y)
    own = Scale(middle, (high - low) or 1.0)
    skew = (high + low - 2 * middle) / own.unit
    if abs(skew) < SKEWED:
        return [own]
    # From this origin the three quantiles are in geometric progression.
    origin = middle - (high - middle) / own.unit * (middle - low) / skew
    return [own, Scale(origin, min(abs(low - origin), abs(high - origin)) / 2, True)]


def fences(y: Array, scale: Scale) -> tuple[float, float]:
    """Return the values of y beyond which one is suspect, judged on the given scale."""
    low, _, high = _bulk(scale.forward(y))
    reach = FENCE * (high - low)
    below, above = scale.back(np.array([low - reach, high + reach]))
    return (float(below), float(above)) if reach else (-np.inf, np.inf)


def _bulk(y: Array) -> list[float]:
    """Return three quantiles of the distinct values, which a heap of zeros does not collapse."""
    return np.quantile(np.unique(y), [0.1, 0.5, 0.9]).tolist()

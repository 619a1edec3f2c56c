"""The scales on which a regression target is fitted: a linear one, and one that undoes skew."""

from dataclasses import dataclass, replace

import numpy as np

from rlr.models.gaussians import Array

# The least |q₉₀ + q₁₀ − 2 median| / (q₉₀ − q₁₀) at which a second scale is worth fitting.
SKEWED = 0.1
# A target may be an outlier if it lies this many times the 10% to 90% range beyond that range.
FENCE = 3.0


@dataclass(frozen=True)
class Scale:
    """z = (t − mean)/deviation, where t is (y − origin)/unit, or the asinh of that.

    Far from the origin asinh is a logarithm, and unlike one it takes zeros and either sign.
    """

    origin: float = 0.0
    unit: float = 1.0
    is_asinh: bool = False
    mean: float = 0.0
    deviation: float = 1.0
    limits: tuple[float, float] = (-np.inf, np.inf)

    def forward(self, y: Array) -> Array:
        t = (y - self.origin) / self.unit
        return ((np.arcsinh(t) if self.is_asinh else t) - self.mean) / self.deviation

    def back(self, z: Array) -> Array:
        t = np.clip(z, *self.limits) * self.deviation + self.mean
        return self.origin + self.unit * (np.sinh(t) if self.is_asinh else t)

    def standardised(self, y: Array, weights: Array) -> "Scale":
        t = Scale(self.origin, self.unit, self.is_asinh).forward(y)
        mean = float(np.average(t, weights=weights))
        deviation = float(np.sqrt(np.average((t - mean) ** 2, weights=weights))) or 1.0
        z = (t - mean) / deviation
        # Undoing a logarithm would turn a small overshoot into a vast one.
        limits = (float(z.min()) - 0.25, float(z.max()) + 0.25) if self.is_asinh else self.limits
        return replace(self, mean=mean, deviation=deviation, limits=limits)


def find_scales(y: Array) -> list[Scale]:
    """Return a linear scale and, if y is skewed, one on which its quantiles are symmetric."""
    low, middle, high = _bulk(y)
    linear = Scale(middle, (high - low) or 1.0)
    skew = (high + low - 2 * middle) / linear.unit
    if abs(skew) < SKEWED:
        return [linear]
    # From this origin the three quantiles are in geometric progression.
    origin = middle - (high - middle) / linear.unit * (middle - low) / skew
    return [linear, Scale(origin, min(abs(low - origin), abs(high - origin)) / 2, True)]


def fences(y: Array, scale: Scale) -> tuple[float, float]:
    """Return the values of y beyond which one may be an outlier, judged on the given scale."""
    low, _, high = _bulk(scale.forward(y))
    allowance = FENCE * (high - low)
    below, above = scale.back(np.array([low - allowance, high + allowance]))
    return (float(below), float(above)) if allowance else (-np.inf, np.inf)


def _bulk(y: Array) -> list[float]:
    """Return three quantiles of the distinct values, which differ even if most of y is zero."""
    return np.quantile(np.unique(y), [0.1, 0.5, 0.9]).tolist()

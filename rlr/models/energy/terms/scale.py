"""The scales on which a regression target is fitted: a linear one, and one that undoes skew."""

from dataclasses import dataclass, replace

import numpy as np

from rlr.models.gaussians import Array

# The least |q₉₀ + q₁₀ − 2 median| / (q₉₀ − q₁₀) at which a second scale is worth fitting.
SKEWED = 0.1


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

    @property
    def slope(self) -> float:
        """How much y changes for one unit of z, if the scale is linear."""
        return self.unit * self.deviation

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


def find_scales(y: Array, weights: Array) -> list[Scale]:
    """Return a linear scale and, if y is skewed, one on which its quantiles are symmetric."""
    # The quantiles of the distinct values differ even if most of y is zero.
    low, middle, high = np.quantile(np.unique(y), [0.1, 0.5, 0.9]).tolist()
    linear = Scale(middle, (high - low) or 1.0)
    skew = (high + low - 2 * middle) / linear.unit
    scales = [linear]
    if abs(skew) >= SKEWED:
        # From this origin the three quantiles are in geometric progression.
        origin = middle - (high - middle) / linear.unit * (middle - low) / skew
        scales.append(Scale(origin, min(abs(low - origin), abs(high - origin)) / 2, True))
    return [scale.standardised(y, weights) for scale in scales]

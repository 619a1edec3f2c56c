"""The scales on which a regression target is fitted: a linear one, and one that undoes skew."""

from dataclasses import dataclass, replace

import numpy as np

from rlr.models.energy import constants as const
from rlr.models.energy.functions import Lookup, Process, Term
from rlr.models.energy.model import Sinh, Summand
from rlr.models.gaussians import Array


@dataclass(frozen=True)
class Scale:
    """z = (t − mean)/deviation, where t is (y − origin)/unit or, given a `sinh`, the asinh of that.

    Far from the origin asinh is a logarithm, and unlike one it takes zeros and either sign.
    """

    origin: float = 0.0
    unit: float = 1.0
    mean: float = 0.0
    deviation: float = 1.0
    sinh: Sinh | None = None

    @property
    def slope(self) -> float:
        """How much y changes for one unit of z, if the scale is linear."""
        return self.unit * self.deviation

    def forward(self, y: Array) -> Array:
        t = (y - self.origin) / self.unit
        return ((np.arcsinh(t) if self.sinh else t) - self.mean) / self.deviation

    def back(self, z: Array) -> Array:
        t = z * self.deviation + self.mean
        return self.origin + self.unit * (self.sinh(t) if self.sinh else t)

    def undone(self, z: Summand) -> Summand:
        """Return back(z) − origin. On the default scale, that is z with any link that it has."""
        terms = [times(term, self.deviation) for term in z.terms]
        intercept = z.intercept * self.deviation + self.mean
        return Summand(terms, intercept, self.sinh or z.link, self.unit)


def times(term: Term | Process | Lookup, factor: float) -> Term | Process | Lookup:
    if isinstance(term, Process):
        return replace(term, cells=[replace(c, table=factor * c.table) for c in term.cells])
    return replace(term, table=factor * term.table)


def extremes(y: Array, count: int) -> tuple[float, float]:
    """Return the means of so many of the least values, and of the greatest."""
    ordered = np.sort(y, axis=None)
    return float(ordered[:count].mean()), float(ordered[-count:].mean())


def find_scales(y: Array, weights: Array, fewest_rows: int) -> list[Scale]:
    """Return a linear scale and, if y is skewed, one on which its quantiles are symmetric."""
    # The quantiles of the distinct values differ even if most of y is zero.
    low, middle, high = np.quantile(np.unique(y), [0.1, 0.5, 0.9]).tolist()
    unit = (high - low) or 1.0
    skew = (high + low - 2 * middle) / unit
    scales = [Scale(middle, unit, *_moments((y - middle) / unit, weights))]
    if abs(skew) >= const.SKEWED:
        # From this origin the three quantiles are in geometric progression.
        origin = middle - (high - middle) / unit * (middle - low) / skew
        unit = min(abs(low - origin), abs(high - origin)) / 2
        t = np.arcsinh((y - origin) / unit)
        (mean, deviation), (least, most) = _moments(t, weights), extremes(t, fewest_rows)
        margin = const.SINH_MARGIN * deviation
        scales.append(Scale(origin, unit, mean, deviation, Sinh(least - margin, most + margin)))
    return scales


def _moments(t: Array, weights: Array) -> tuple[float, float]:
    mean = float(np.average(t, weights=weights))
    return mean, float(np.sqrt(np.average((t - mean) ** 2, weights=weights))) or 1.0

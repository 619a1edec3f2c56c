"""The fitted model of terms: what it predicts, and its explanation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rlr.models.energy.solver.losses import Loss
from rlr.models.energy.terms.bases.axes import Axis, Positions, locate
from rlr.models.energy.terms.repeats import Repeats
from rlr.models.energy.terms.scale import Scale
from rlr.models.energy.terms.shapes import Curve, Surface
from rlr.models.gaussians import Array


@dataclass(frozen=True)
class Member:
    """One model in the average, which adds factor × scale.back(function)."""

    function: Callable[[Positions], Array]
    scale: Scale
    factor: float
    # The loss that the function was fitted under, if that may differ from the average's.
    loss: Loss | None = None

    def unscaled(self, u: Array) -> Array:
        """Return the function's values u as they enter the average, but for the factor."""
        return self.scale.back(self.loss.observed(u) if self.loss else u)


@dataclass(frozen=True)
class Explanation:
    """Each feature's effect and its standard error, nodes × K, and the pairs' tables."""

    effects: list[Array]
    errors: list[Array]
    pairs: list[tuple[Surface, Array]]


@dataclass(frozen=True)
class Fading:
    """Outside the nodes' range u decays to `base`, faster along more important features.

    No fit makes one, since it turns a rising risk round. Saved models may hold one.
    """

    base: Array
    importances: Array

    def applied(self, u: Array, axes: list[Axis], values: Array) -> Array:
        distance = np.zeros(len(u))
        for axis, importance, column in zip(axes, self.importances, values.T, strict=True):
            if not axis.is_category and len(axis.nodes) > 1:
                low, high = axis.nodes[[0, -1]]
                beyond = np.nan_to_num(np.abs(column - np.clip(column, low, high)))
                ranges = np.minimum(beyond, 1e6 * (high - low)) / (high - low)
                distance += importance * ranges**2
        return self.base + (u - self.base) * np.exp(-4 * distance)[:, None]


@dataclass(frozen=True)
class TermModel:
    """u = constant + Σ members. A row that repeats training rows also draws on their y."""

    axes: list[Axis]
    members: list[Member]
    constant: Array
    explanation: Explanation
    fading: Fading | None = None
    repeats: Repeats | None = None

    def __call__(self, values: Array) -> Array:
        positions = locate(self.axes, values)
        u = np.tile(self.constant, (len(values), 1))
        for member in self.members:
            u += member.factor * member.unscaled(member.function(positions))
        if self.repeats:
            u = self.repeats.applied(u, self.axes, positions)
        return self.fading.applied(u, self.axes, values) if self.fading else u

    def contributions(self, values: Array) -> Array:
        """Return the curves and then the pairs at each row, as terms × n × K."""
        positions = locate(self.axes, values)
        curves = [
            (Curve(j, len(effect)), effect) for j, effect in enumerate(self.explanation.effects)
        ]
        tables: list[tuple[Curve | Surface, Array]] = [*curves, *self.explanation.pairs]
        return np.array([shape.times(positions, table) for shape, table in tables])

"""The loss for classes with sharp boundaries and some labels drawn at random.

A softmax cannot be steep at a boundary and still leave some chance to a label far beyond it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from rlr.models.decisions import every_class
from rlr.models.energy import constants as const
from rlr.models.energy.solver.losses import Logistic
from rlr.models.energy.solver.rows import FitProblem
from rlr.models.gaussians import Array

_PLAIN = Logistic()


@dataclass(frozen=True)
class Mislabelled(Logistic):
    """The cross-entropy of floors + (1 − Σ floors) softmax(u), with a floor for each class.

    Its derivatives are the plain loss's times the chance that a label is right, as in EM.
    """

    floors: Array

    def values(self, y: Array, u: Array) -> Array:
        return -np.log(np.add(*self._chances(y, u)))

    def derivatives(self, y: Array, u: Array) -> tuple[Array, Array]:
        (slope, curvature), trust = super().derivatives(y, u), self._trust(y, u)
        return trust * slope, np.maximum(trust * curvature, const.TINY)

    def updated(self, y: Array, u: Array, weights: Array, edf: float) -> "Mislabelled":
        labels, floors = every_class(y).argmax(axis=1), self.floors
        p, shares = np.exp(-_PLAIN.values(y, u)), weights / weights.sum()
        for _ in range(const.EM_ROUNDS):
            doubt = floors[labels] / (floors[labels] + (1 - floors.sum()) * p)
            floors = np.bincount(labels, shares * doubt, len(floors)).astype(float) + const.TINY
        return Mislabelled(floors)

    def _chances(self, y: Array, u: Array) -> tuple[Array, Array]:
        """Return the chance of each row's label by way of u, and by way of the floor."""
        return (1 - self.floors.sum()) * np.exp(-_PLAIN.values(y, u)), every_class(y) @ self.floors

    def _trust(self, y: Array, u: Array) -> Array:
        right, random = self._chances(y, u)
        return (right / (right + random))[:, None]


def find_mislabelling(problem: FitProblem, held_out: Array) -> tuple[Mislabelled, float] | None:
    """Return the loss and the factor on u that suit the held-out values, if floors pay."""
    y, a = problem.y, problem.weights
    shares = a @ every_class(y) / a.sum()

    def loss_at(log_factor: float, rate: float) -> float:
        u = problem.offset + np.exp(log_factor) * (held_out - problem.offset)
        return a @ Mislabelled(rate * shares + const.TINY).values(y, u) / a.sum()

    plain = min(loss_at(log_factor, 0) for log_factor in np.linspace(-0.3, 0.6, 7))
    found = minimize(lambda x: loss_at(*x), [0.5, 0.1], bounds=[(0, 2), (1e-4, 0.6)], tol=1e-4)
    if plain - found.fun < max(const.FLOORS_GAIN * plain, const.FLOORS_NATS / a.sum()):
        return None
    return Mislabelled(found.x[1] * shares + const.TINY), float(np.exp(found.x[0]))

"""The prior variance τ = 1/λ of every block of coefficients, and MacKay's update of it."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from rlr.models.energy import constants as const
from rlr.models.gaussians import Array


class Kind(IntEnum):
    """The kinds of block of coefficients. Prior variances are shrunk together within a kind."""

    INTERCEPT = 0
    LINE = 1
    RAMPS = 2
    LEVELS = 3
    MISSING = 4
    PAIR = 5
    KERNEL = 6
    WAVES = 7
    JUMP = 8
    STANDOUT = 9


@dataclass(frozen=True)
class Prior:
    """Each coefficient's block, each block's kind, and τ, blocks × K. Block 0 is the intercept."""

    block: NDArray[np.intp]
    kind: NDArray[np.intp]
    tau: Array
    is_fixed: bool = False

    @property
    def variances(self) -> Array:
        return self.tau[self.block]

    def updated(self, w: Array, edf: Array) -> "Prior":
        """Return τ = Σw²/Σγ for each block, shrunk towards its kind's. γ is `edf`, p × K."""
        if self.is_fixed:
            return self
        squares, gamma = sums_by(self.block, w**2), sums_by(self.block, edf)
        all_squares, all_gamma = squares.sum(axis=1), gamma.sum(axis=1)
        kind_squares, kind_gamma = (np.bincount(self.kind, x) for x in (all_squares, all_gamma))
        pooled = (kind_squares / (kind_gamma + const.TOWARDS_ZERO))[self.kind]
        tau = ((all_squares + const.TOWARDS_KIND * pooled) / (all_gamma + const.TOWARDS_KIND))[
            :, None
        ]
        if w.shape[1] > 1:
            tau = (squares + const.TOWARDS_BLOCK * tau) / (gamma + const.TOWARDS_BLOCK)
        tau = np.clip(tau, *const.TAUS)
        tau[0] = const.INTERCEPT_TAU
        return replace(self, tau=tau)


def flat_prior(blocks: list[tuple[Kind, int]], n_functions: int, variance: float) -> Prior:
    """Return the prior in which the blocks of each kind share the given variance evenly."""
    kind, widths = np.array([(Kind.INTERCEPT, 1), *blocks]).T
    # Kernels differ in width, so each is a kind by itself and their variances are not pooled.
    kind[kind == Kind.KERNEL] = len(Kind) + np.arange(np.sum(kind == Kind.KERNEL))
    block = np.repeat(np.arange(len(kind)), widths)
    tau = np.repeat((variance / np.bincount(kind)[kind])[:, None], n_functions, axis=1)
    tau[0] = const.INTERCEPT_TAU
    return Prior(block, kind, tau)


def sums_by(groups: NDArray[np.intp], values: Array, n_groups: int = 0) -> Array:
    return np.column_stack([np.bincount(groups, column, n_groups) for column in values.T])

"""The prior variance τ = 1/λ of every block of coefficients, and MacKay's update of it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rlr.models.gaussians import Array

# In degrees of freedom: what a kind's variance is worth to one of its blocks, what a block's is
# worth to one class, and what a variance of zero is worth to a kind.
POOLED = 4.0
ACROSS_CLASSES = 8.0
DOUBT = 0.5
TAU_RANGE = (1e-10, 1e5)
INTERCEPT_TAU = 25.0


@dataclass(frozen=True)
class Prior:
    """Each coefficient's block, each block's kind, and τ, blocks × K. Block 0 is the intercept."""

    block: NDArray[np.intp]
    kind: NDArray[np.intp]
    tau: Array

    @property
    def variances(self) -> Array:
        return self.tau[self.block]

    def updated(self, w: Array, freedom: Array) -> "Prior":
        """Return τ = Σw²/Σγ for each block, drawn towards the value pooled over its kind."""
        size, gamma = sums_by(self.block, w**2), sums_by(self.block, freedom)
        all_size, all_gamma = size.sum(axis=1), gamma.sum(axis=1)
        pooled = np.bincount(self.kind, all_size) / (np.bincount(self.kind, all_gamma) + DOUBT)
        tau = ((all_size + POOLED * pooled[self.kind]) / (all_gamma + POOLED))[:, None]
        if w.shape[1] > 1:
            tau = (size + ACROSS_CLASSES * tau) / (gamma + ACROSS_CLASSES)
        tau = np.clip(tau, *TAU_RANGE)
        tau[0] = INTERCEPT_TAU
        return replace(self, tau=tau)


def sums_by(groups: NDArray[np.intp], values: Array, n_groups: int = 0) -> Array:
    return np.column_stack([np.bincount(groups, column, n_groups) for column in values.T])

"""The prior variance τ = 1/λ of every coefficient, and MacKay's update of it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rlr.models.gaussians import Array

# How many degrees of freedom the pooled variance is worth to a block, and a block's to one class.
POOLED = 4.0
ACROSS_CLASSES = 1.0
# How many a block's is worth to one of its coefficients, where those may differ.
UNEVEN = 2.0
DOUBT = 0.5
TAU_RANGE = (1e-10, 1e5)
INTERCEPT_TAU = 25.0


@dataclass(frozen=True)
class Prior:
    """Variances for p coefficients and K functions. Coefficient 0 is the intercept.

    Coefficients fall into blocks, and blocks into kinds. Coefficient j has the variance
    tau[block[j]] × stretch[j], where stretch stays 1 unless uneven[j].
    """

    block: NDArray[np.intp]
    kind: NDArray[np.intp]
    uneven: NDArray[np.bool_]
    tau: Array
    stretch: Array

    @property
    def variances(self) -> Array:
        return self.tau[self.block] * self.stretch

    def updated(self, w: Array, freedom: Array) -> "Prior":
        """Return τ = Σw²/Σγ for each block, drawn towards the value pooled over its kind."""
        size = _sums(self.block, w**2 / self.stretch)
        gamma = _sums(self.block, freedom)
        shared_size, shared_gamma = size.sum(axis=1), gamma.sum(axis=1)
        pooled = np.bincount(self.kind, shared_size) / (
            np.bincount(self.kind, shared_gamma) + DOUBT
        )
        shared = (shared_size + POOLED * pooled[self.kind]) / (shared_gamma + POOLED)
        tau = shared[:, None]
        if w.shape[1] > 1:
            tau = (size + ACROSS_CLASSES * tau) / (gamma + ACROSS_CLASSES)
        tau = np.clip(tau, *TAU_RANGE)
        tau[0] = INTERCEPT_TAU
        stretch = (w**2 / tau[self.block] + UNEVEN) / (freedom + UNEVEN)
        return replace(self, tau=tau, stretch=np.where(self.uneven[:, None], stretch, 1.0))


def _sums(groups: NDArray[np.intp], values: Array) -> Array:
    return np.column_stack([np.bincount(groups, column) for column in values.T])

"""ηD = η diag(JᵀJ) from step to step. It moves so smoothly that most steps extrapolate it."""

from math import log, prod

import numpy as np

from rlr.models.gaussians import Array
from rlr.models.paper.kernel_products import KernelProducts, Rows, Single

# ηD is computed again once the step count has grown by this share.
_GROWTH = 0.25
# Where σ saturates, D collapses and its norm no longer bounds the error in u.
_LEAST_SHARE = 1e-2
# A system whose ηD was missed by more than the first share has it computed at every step. One that
# relied on an extrapolation and was missed by more than the second is given up.
_ROUGH_MISS, _LARGEST_MISS = 1e-3, 2e-2


class Damping:
    """Each system's ηD.

    `is_fresh` says whether the last one was computed, `share` is the least that an entry then
    kept of its first value, and `sound` marks the systems whose ηD can still be relied on.
    """

    def __init__(self, products: KernelProducts, eta: Array, slope: Single, steps: int) -> None:
        self._products, self._fixed = products, products.fixed_diagonal()
        # The column of a row that stands for several is too long by their count.
        self._eta = eta.astype(np.float32)[:, None] / products.roots**2
        self._last_step = steps - 1
        self.first = self._compute(products, slope, slice(None))
        self.sound = (self.first > 0).all(axis=1)
        self.is_fresh, self.share = True, np.ones(len(eta))
        self._known = [(0, self.first)]
        self._rough = np.ones(len(eta), dtype=bool)

    def at(self, step: int, slope: Single) -> Single:
        """Return ηD at this step. Steps must come in order."""
        if step == 0:
            return self.first.copy()
        guess, since = self._extrapolate(step), step - self._known[-1][0]
        self.is_fresh = since > _GROWTH * step or step == self._last_step
        if not self.is_fresh:
            if self._rough.any():
                rough = self._products.only(self._rough)
                guess[self._rough] = self._compute(rough, slope, np.flatnonzero(self._rough))
            return guess
        damping = self._compute(self._products, slope, slice(None))
        miss = np.abs(guess / damping - 1).max(axis=1)
        self.share = (damping / self.first).min(axis=1)
        self.sound &= self.share > _LEAST_SHARE
        if since > 1:
            self.sound &= self._rough | (miss <= _LARGEST_MISS)
        self._rough = miss > _ROUGH_MISS
        self._known = [*self._known[-2:], (step, damping)]
        return damping

    def _compute(self, products: KernelProducts, slope: Single, rows: Rows) -> Single:
        return self._eta[rows] * (products.varying_diagonal(slope[rows]) + self._fixed[rows])

    def _extrapolate(self, step: int) -> Single:
        """Follow the parabola in log(step + 1) through the last three computed values."""
        now, times = log(step + 1), [log(at + 1) for at, _ in self._known]
        terms = (
            prod((now - other) / (time - other) for other in times if other != time) * value
            for time, (_, value) in zip(times, self._known, strict=True)
        )
        return sum(terms, next(terms))

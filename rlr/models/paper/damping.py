"""ηD = η diag(JᵀJ) from step to step. It moves so smoothly that most steps extrapolate it."""

from math import log, prod

import numpy as np

from rlr.models.gaussians import Array
from rlr.models.paper.kernel_products import KernelProducts, Rows, Single

# ηD is computed again once the step count has grown by this share.
_GROWTH = 0.25
# Where σ saturates, D collapses and its norm no longer bounds the error in u.
_LEAST_SHARE = 1e-2
# Relative errors of the extrapolation. Past the first, a system's ηD is computed at every step.
# Past the second, a system that has used extrapolated values goes to the direct solver.
_RECOMPUTE_ERROR, _GIVE_UP_ERROR = 1e-3, 2e-2


class Damping:
    """Each system's ηD.

    `is_fresh` says whether the latest was computed rather than extrapolated. `share` is the least
    ratio of a computed entry to its first value. `reliable` marks the systems not given up.
    """

    def __init__(self, products: KernelProducts, eta: Array, slope: Single, steps: int) -> None:
        self._products, self._fixed = products, products.fixed_diagonal()
        # A merged row's squared column norm is too large by its number of copies.
        self._eta = eta.astype(np.float32)[:, None] / products.roots**2
        self._last_step = steps - 1
        self.first = self._compute(products, slope, slice(None))
        self.reliable = (self.first > 0).all(axis=1)
        self.is_fresh, self.share = True, np.ones(len(eta))
        self._known = [(0, self.first)]
        self._always_computed = np.ones(len(eta), dtype=bool)

    def at(self, step: int, slope: Single) -> Single:
        """Return ηD at this step. Steps must come in order."""
        if step == 0:
            return self.first.copy()
        guess, since = self._extrapolate(step), step - self._known[-1][0]
        self.is_fresh = since > _GROWTH * step or step == self._last_step
        if not self.is_fresh:
            if (exact := self._always_computed).any():
                subset = self._products.only(exact)
                guess[exact] = self._compute(subset, slope, np.flatnonzero(exact))
            return guess
        damping = self._compute(self._products, slope, slice(None))
        error = np.abs(guess / damping - 1).max(axis=1)
        self.share = (damping / self.first).min(axis=1)
        self.reliable &= self.share > _LEAST_SHARE
        if since > 1:
            self.reliable &= self._always_computed | (error <= _GIVE_UP_ERROR)
        self._always_computed = error > _RECOMPUTE_ERROR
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

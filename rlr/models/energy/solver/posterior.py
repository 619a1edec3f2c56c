"""The coefficients' Gaussian posterior, of covariance Σ = (ZᵀCZ + diag(1/τ))⁻¹.

Z is the n × p design matrix, C holds the loss's second derivatives, and τ the prior variances.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray
from sklearn.utils import gen_batches

from rlr.models.energy import constants as const
from rlr.models.energy.solver.threads import Threads
from rlr.models.energy.solver.triangular import inverse_root, lower_times
from rlr.models.gaussians import Array, squared_norms


@dataclass(frozen=True)
class Posterior:
    """Σ = √τ B √τ, with √τ as `root`.

    B is VᵀV for a triangular p × p V. With few rows (`by_rows`), Woodbury's identity gives the
    cheaper B = I − VᵀV for an n × p V.
    """

    root: Array
    V: Array
    by_rows: bool

    def times(self, vector: Array) -> Array:
        """Return Σ vector."""
        scaled = self.root * vector
        product = (self.V @ scaled) @ self.V
        return self.root * (scaled - product if self.by_rows else product)

    def edf(self) -> Array:
        """Return γⱼ = 1 − Σⱼⱼ/τⱼ: each coefficient's effective degrees of freedom."""
        squares = np.einsum("ij,ij->j", self.V, self.V)
        return np.clip(squares if self.by_rows else 1 - squares, 0, 1)

    def variances(self, Z: NDArray) -> Array:
        """Return zᵀΣz for each row of Z."""
        if self.by_rows:
            scaled = Z * self.root
            projected = scaled @ self.V.T
            return np.maximum(squared_norms(scaled) - squared_norms(projected), 0)
        factor = (self.V * self.root).astype(Z.dtype)
        blocks = (
            lower_times(factor, Z[batch].T).T for batch in gen_batches(len(Z), const.GRAM_ROWS)
        )
        return np.concatenate([squared_norms(block) for block in blocks], dtype=np.float64)

    def sketched_variances(self, Z: NDArray, curvatures: Array) -> Array:
        """Return zᵀΣz to within about 15%, and exactly where a row's leverage makes that matter."""
        if self.by_rows or len(self.V) <= const.SKETCHED_ABOVE:
            return self.variances(Z)
        signs = np.random.RandomState(0).choice([-1.0, 1.0], (const.SKETCH_DIRECTIONS, len(self.V)))
        sketch = (signs @ self.V * self.root).astype(Z.dtype)
        found = squared_norms(Z @ sketch.T).astype(float) / len(sketch)
        if (is_high := found * curvatures > const.HIGH_LEVERAGE).any():
            found[is_high] = self.variances(Z[is_high])
        return found

    def covariance(self, columns: NDArray[np.intp]) -> Array:
        """Return Σ among some of the coefficients."""
        root, V = self.root[columns], self.V[:, columns]
        inner = np.eye(len(root)) - V.T @ V if self.by_rows else V.T @ V
        return root[:, None] * inner * root


@dataclass(frozen=True)
class Curvature:
    """ZᵀCZ for C = diag(`weights`), or if `by_rows` its factor √C Z, smaller where rows are few."""

    matrix: NDArray
    by_rows: bool
    weights: Array

    def extended(self, Z: NDArray) -> "Curvature":
        """Return it for a Z that has gained columns, from their products alone."""
        p = len(self.matrix)
        added = Z.T @ (Z[:, p:] * self.weights.astype(Z.dtype)[:, None])
        return Curvature(
            np.hstack([np.vstack([self.matrix, added[:p].T]), added]), False, self.weights
        )

    def posterior(self, tau: Array, factor: float = 1.0) -> Posterior:
        """Return the posterior for prior variances τ, with every curvature times the factor.

        ZᵀCZ is factorised in its own precision, and in double only if that fails.
        """
        root = np.sqrt(tau * factor)
        if self.by_rows:
            scaled = self.matrix * root
            V = lower_times(inverse_root(_plus_identity(scaled @ scaled.T, np.float64)), scaled)
            return Posterior(np.sqrt(tau), V, by_rows=True)

        def inverse_root_in(dtype: DTypeLike) -> Array:
            inner = self.matrix * root.astype(dtype)
            inner *= root.astype(dtype)[:, None]
            return inverse_root(_plus_identity(inner, self.matrix.dtype)).astype(float, copy=False)

        try:
            V = inverse_root_in(self.matrix.dtype)
        except np.linalg.LinAlgError:
            V = inverse_root_in(np.float64)
        return Posterior(np.sqrt(tau), V, by_rows=False)


def _plus_identity(A: NDArray, precision: DTypeLike) -> NDArray:
    """Add the identity to A, and enough jitter to stay positive definite despite its rounding."""
    diagonal = np.einsum("ii->i", A)
    diagonal += 1 + 2 * np.sqrt(len(A)) * np.finfo(precision).eps * diagonal
    return A


def curvature_of(
    Z: NDArray, curvatures: Array, threads: Threads, omits_flat: bool = True
) -> Curvature:
    """A flat row of a classifier is settled. Under a log link it only has a small mean."""
    order = np.argsort(curvatures, kind="stable")
    running = np.cumsum(curvatures[order])
    least = curvatures[order[np.searchsorted(running, const.FLAT_CURVATURE * running[-1])]]
    weights = curvatures * (curvatures >= omits_flat * min(least, curvatures.mean() / 10))
    kept = np.flatnonzero(weights)

    def rows(batch: slice) -> NDArray:
        block = Z[kept[batch]]
        block *= np.sqrt(curvatures[kept[batch]]).astype(Z.dtype)[:, None]
        return block

    def gram(batch: slice) -> NDArray:
        block = rows(batch)
        return block.T @ block

    if len(kept) < Z.shape[1] / 2:
        return Curvature(rows(slice(None)), True, weights)
    # Few parts, since each holds p × p numbers.
    grams = threads.map(gram, gen_batches(len(kept), max(const.GRAM_ROWS, len(kept) // 4 + 1)))
    return Curvature(sum(grams[1:], grams[0]), False, weights)

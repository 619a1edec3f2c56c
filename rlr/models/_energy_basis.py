"""A basis of Gaussians, the closed form of its penalty, and the change of basis that whitens it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.linalg import lapack, solve_triangular
from sklearn.utils import gen_batches

from rlr.models._gaussians import Array, gaussian, squared_distances

# A centre is redundant when the others leave less than this share of its penalty unexplained.
REDUNDANT = 1e-9
# Entries of Φ in one block: few enough to stay in the processor's cache.
BLOCK_ENTRIES = 2**16
# φ is floored at e⁻⁴⁰, under rounding error, since subnormal products slow BLAS down.
MIN_EXPONENT = -40.0


def penalty_matrix(centres: Array, c: float) -> Array:
    """Return G = (1 − c r²/(2d)) exp(−c r²/4), m × m, for centres m × d.

    ∫|∇u|² = (c d/2) (π/c)^(d/2) · wᵀGw. The factor overflows for large d and is left to λ.
    """
    r2 = squared_distances(centres, centres)
    return (1 - c * r2 / (2 * centres.shape[1])) * gaussian(
        np.minimum(r2, -4 * MIN_EXPONENT / c), c / 2
    )


@dataclass(frozen=True)
class Gaussians:
    """φⱼ(x) = exp(−c |x − xⱼ|²/2) for m centres xⱼ, which should lie around the origin."""

    centres: Array
    c: float

    def blocks(self, rows: Array, dtype: DTypeLike = np.float64) -> Iterator[tuple[slice, NDArray]]:
        """Yield Φ a few rows at a time, with the slice of rows that each block covers."""
        # −c r²/2 = (x, |x|², 1) · (c xⱼ, −c/2, −c |xⱼ|²/2), so one product gives every exponent.
        m = len(self.centres)
        norms = np.einsum("ij,ij->i", self.centres, self.centres)
        right = (self.c * np.vstack([self.centres.T, np.full(m, -0.5), -0.5 * norms])).astype(dtype)
        for batch in gen_batches(len(rows), max(BLOCK_ENTRIES // m, 64)):
            x = rows[batch]
            left = np.ones((len(x), len(right)), dtype)
            left[:, :-2] = x
            left[:, -2] = np.einsum("ij,ij->i", x, x)
            exponent = left @ right
            np.clip(exponent, MIN_EXPONENT, 0, out=exponent)
            yield batch, np.exp(exponent, out=exponent)

    def matrix(self, rows: Array) -> Array:
        """Return the whole of Φ, n × m."""
        return np.vstack([phi for _, phi in self.blocks(rows)])

    def combine(self, rows: Array, w: Array) -> Array:
        """Return Φw, n × K, for w m × K, without holding Φ."""
        return np.vstack([phi @ w for _, phi in self.blocks(rows)])


@dataclass(frozen=True)
class WhitenedBasis:
    """Features z = (1, s R⁻ᵀ(φ − mean)) with G = RᵀR, in which the penalty is a plain ridge.

    s makes the total variance of the features 1, which is what makes λ relative.
    """

    gaussians: Gaussians
    root: Array
    mean: Array
    scale: float

    def coefficients(self, v: Array) -> tuple[Array, Array]:
        """Return w, m × K, and b, K, such that Φw + b = Zv for v (1 + m) × K."""
        w = self.scale * solve_triangular(self.root, v[1:], check_finite=False)
        return w, v[0] - self.mean @ w


def whiten(rows: Array, weights: Array, centres: Array, c: float) -> tuple[WhitenedBasis, Array]:
    """Return the whitened basis and Z, n × (1 + m), for row weights that sum to 1.

    A pivoted Cholesky factorisation of G drops the redundant centres.
    """
    factor, order, rank, _ = lapack.dpstrf(penalty_matrix(centres, c), tol=REDUNDANT)
    root = np.triu(factor[:rank, :rank])
    gaussians = Gaussians(centres[order[:rank] - 1], c)
    phi = gaussians.matrix(rows)
    mean = weights @ phi
    phi -= mean
    white = solve_triangular(root, phi.T, trans="T", overwrite_b=True, check_finite=False).T
    variance = weights @ np.einsum("ij,ij->i", white, white)
    scale = variance**-0.5 if variance > 1e-24 else 0.0
    Z = np.ones((len(rows), 1 + rank))
    np.multiply(white, scale, out=Z[:, 1:])
    return WhitenedBasis(gaussians, root, mean, scale), Z

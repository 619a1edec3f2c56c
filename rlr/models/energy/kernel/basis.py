"""A basis of Gaussians, the closed form of its penalty, and the change of basis that whitens it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.linalg import lapack, solve_triangular
from sklearn.utils import gen_batches

from rlr.models.gaussians import Array, gaussian, squared_distances

# The Cholesky factorisation of G drops a centre whose pivot falls below this.
REDUNDANT = 1e-9
# Entries of Φ in one block: few enough to stay in the processor's cache.
BLOCK_ENTRIES = 2**16
# φ is floored at e⁻⁴⁰, under rounding error, since subnormal products slow BLAS down.
MIN_EXPONENT = -40.0
# Coordinates are capped, so that their squares stay finite in single precision too.
MAX_COORDINATE = 1e15


def penalty_matrix(r2: Array, c: float, d: int) -> Array:
    """Return G = (1 − c r²/(2d)) exp(−c r²/4) from the squared distances between centres.

    ∫|∇u|² = (c d/2) (π/c)^(d/2) · wᵀGw. The factor overflows for large d and is left to λ.
    """
    r2 = np.minimum(r2, -4 * MIN_EXPONENT / c)
    return (1 - c * r2 / (2 * d)) * gaussian(r2, c / 2)


def centre_factors(centres: Array) -> Array:
    """Return the columns (xⱼ, −1/2, −|xⱼ|²/2), whose product with (x, |x|², 1) is −|x − xⱼ|²/2."""
    halves = np.full(len(centres), -0.5)
    return np.vstack([centres.T, halves, halves * squared_norms(centres)])


def gaussian_block(x: NDArray, right: NDArray) -> NDArray:
    """Return Φ at the rows x by one product with c × `centre_factors`, in that one's precision."""
    left = np.ones((len(x), len(right)), right.dtype)
    left[:, :-2], left[:, -2] = x, squared_norms(x)
    exponent = left @ right
    np.clip(exponent, MIN_EXPONENT, 0, out=exponent)
    return np.exp(exponent, out=exponent)


@dataclass(frozen=True)
class Gaussians:
    """φⱼ(x) = exp(−c |s ⊙ (x − xⱼ)|²/2) for m × d centres xⱼ and d feature scales s."""

    centres: Array
    scales: Array
    c: float

    @cached_property
    def origin(self) -> Array:
        return np.median(self.centres, axis=0)

    def coordinates(self, rows: Array) -> Array:
        """Return √c s ⊙ (x − origin), in which c = 1. Centring keeps rounding in |x|² small."""
        x = (rows - self.origin) * (self.scales * np.sqrt(self.c))
        return np.clip(x, -MAX_COORDINATE, MAX_COORDINATE, out=x)

    def blocks(self, rows: Array, dtype: DTypeLike = np.float64) -> Iterator[tuple[slice, NDArray]]:
        """Yield Φ a few rows at a time, with the slice of rows that each block covers."""
        right = centre_factors(self.coordinates(self.centres)).astype(dtype)
        for batch in gen_batches(len(rows), max(BLOCK_ENTRIES // max(right.shape), 64)):
            yield batch, gaussian_block(self.coordinates(rows[batch]), right)

    def matrix(self, rows: Array, dtype: DTypeLike = np.float64) -> NDArray:
        """Return the whole of Φ, n × m."""
        phi = np.empty((len(rows), len(self.centres)), dtype)
        for batch, block in self.blocks(rows, dtype):
            phi[batch] = block
        return phi


@dataclass(frozen=True)
class Expansion:
    """K functions u = Φw + b on one set of Gaussians: w is m × K and b has length K."""

    gaussians: Gaussians
    w: Array
    b: Array

    def __call__(self, rows: Array) -> Array:
        """Return u, n × K, without holding Φ."""
        return np.vstack([phi @ self.w for _, phi in self.gaussians.blocks(rows)]) + self.b

    def times(self, factor: float) -> "Expansion":
        return Expansion(self.gaussians, factor * self.w, factor * self.b)

    def mean_squared_gradient(self, rows: Array, weights: Array) -> Array:
        """Return Σᵢ aᵢ Σₖ (∂uₖ/∂x)² for each feature, with x in the Gaussians' own coordinates.

        There ∇u(x) = Σⱼ wⱼ φⱼ(x) (xⱼ − x).
        """
        phi = self.gaussians.matrix(rows)
        x, centres = map(self.gaussians.coordinates, (rows, self.gaussians.centres))
        gradients = (phi @ (w[:, None] * centres) - (phi @ w)[:, None] * x for w in self.w.T)
        return np.sum([weights @ gradient**2 for gradient in gradients], axis=0)


@dataclass(frozen=True)
class WhitenedBasis:
    """Features z = (1, t R⁻ᵀ(φ − mean)) with G = RᵀR, in which the penalty is a plain ridge.

    t makes the features' total variance 1, so that one range of λ suits any basis.
    """

    gaussians: Gaussians
    root: Array
    mean: Array
    t: float

    def whiten(self, phi: NDArray) -> NDArray:
        """Return Z, n × (1 + m), from Φ, n × m, in Φ's precision."""
        Z = np.ones((len(phi), 1 + len(self.root)), phi.dtype)
        root = self.root.astype(phi.dtype, copy=False)
        centred = np.subtract(phi, self.mean, dtype=phi.dtype).T
        white = solve_triangular(root, centred, "T", overwrite_b=True, check_finite=False)
        np.multiply(white.T, self.t, out=Z[:, 1:])
        return Z

    def expansion(self, v: Array) -> Expansion:
        """Return the functions u = Zv, for v (1 + m) × K."""
        w = self.t * solve_triangular(self.root, v[1:], check_finite=False)
        return Expansion(self.gaussians, w, v[0] - self.mean @ w)

    def gradient(self, by_w: Array, by_b: Array) -> Array:
        """Return a gradient with respect to v, from those with respect to w and b."""
        centred = by_w - np.outer(self.mean, by_b)
        by_v = self.t * solve_triangular(self.root, centred, "T", check_finite=False)
        return np.vstack([by_b, by_v])


def whitened_basis(
    gaussians: Gaussians, rows: Array, weights: Array
) -> tuple[WhitenedBasis, Array]:
    """Return the whitened basis and its Z at the rows, whose weights sum to 1.

    A pivoted Cholesky factorisation of G drops the redundant centres. Features with a scale of
    zero do not count towards d.
    """
    centres = gaussians.coordinates(gaussians.centres)
    d = max(int(np.count_nonzero(gaussians.scales)), 1)
    G = penalty_matrix(squared_distances(centres, centres), 1.0, d)
    factor, order, rank, _ = lapack.dpstrf(G, tol=REDUNDANT)
    kept = replace(gaussians, centres=gaussians.centres[order[:rank] - 1])
    phi = kept.matrix(rows)
    basis = WhitenedBasis(kept, np.triu(factor[:rank, :rank]), weights @ phi, 1.0)
    Z = basis.whiten(phi)
    variance = float(weights @ squared_norms(Z[:, 1:]))
    # Features that vary by rounding error alone must not be blown up to unit variance.
    t = variance**-0.5 if variance > 1e-24 else 0.0
    Z[:, 1:] *= t
    return replace(basis, t=t), Z


def squared_norms(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows)

"""A basis of Gaussians, the closed form of its penalty, and the change of basis that whitens it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.linalg import lapack
from sklearn.utils import gen_batches

from rlr.models.gaussians import Array, gaussian, squared_norms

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


def whitening(G: Array, redundant: float) -> tuple[NDArray[np.intp], Array]:
    """Return the centres to keep, and the T with TᵀGT = I among them.

    A pivoted Cholesky factorisation drops a centre whose pivot falls below `redundant`.
    """
    # G's diagonal is all ones. Tilt it, so that row order breaks ties between pivots, not rounding.
    np.fill_diagonal(G, np.linspace(1 + redundant / 100, 1, len(G)))
    factor, order, rank, _ = lapack.dpstrf(G, tol=redundant)
    return order[:rank] - 1, lapack.dtrtri(np.triu(factor[:rank, :rank]))[0]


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


def gaussian_slopes(x: Array, centres: Array, phi: Array, w: Array) -> Array:
    """Return ∇u(x)/c = Σⱼ wⱼ φⱼ(x) (xⱼ − x), n × d, for one function's coefficients w."""
    return phi @ (w[:, None] * centres) - (phi @ w)[:, None] * x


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

    def times(self, rows: Array, table: NDArray) -> NDArray:
        return np.vstack([phi @ table for _, phi in self.blocks(rows, table.dtype)])

    def gather(self, rows: Array, amounts: NDArray) -> NDArray:
        return np.sum([phi.T @ amounts[at] for at, phi in self.blocks(rows, amounts.dtype)], axis=0)


@dataclass(frozen=True)
class Expansion:
    """K functions u = Φw + b on one set of Gaussians: w is m × K and b has length K."""

    gaussians: Gaussians
    w: Array
    b: Array

    def __call__(self, rows: Array) -> Array:
        """Return u, n × K, without holding Φ."""
        return self.gaussians.times(rows, self.w) + self.b

    def mean_squared_gradient(self, rows: Array, weights: Array) -> Array:
        """Return Σᵢ aᵢ Σₖ (∂uₖ/∂x)² for each feature, with x in the Gaussians' own coordinates."""
        phi = np.vstack([block for _, block in self.gaussians.blocks(rows)])
        x, centres = map(self.gaussians.coordinates, (rows, self.gaussians.centres))
        return np.sum(
            [weights @ gaussian_slopes(x, centres, phi, w) ** 2 for w in self.w.T], axis=0
        )

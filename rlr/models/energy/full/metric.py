"""The kernel k = exp(−(r²)ᵖ), with r² = Σ s_g² r_g² over groups g, and how it is learnt.

The scales s, the power p, the amplitude and the noise climb the Gaussian log evidence by Adam.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.special import expit
from sklearn.utils import gen_batches

from rlr.models.energy.full.coordinates import Combinations, coordinate_groups, find_combinations
from rlr.models.energy.solver.rows import Problem
from rlr.models.energy.solver.triangular import BLOCK, inverse_root
from rlr.models.energy.terms.bases.axes import Axis, Positions
from rlr.models.energy.terms.shapes import embed
from rlr.models.gaussians import Array, squared_norms

BATCH_ROWS = 800
# Adam takes a step for every so many rows, within limits. Its first rate is TRAVEL over the steps.
ROWS_PER_STEP, STEPS, TRAVEL = 13, (30, 60), 12.0
# The batches come from this many rows at most.
MOST_ROWS = 30_000
LEAST_POWER = 0.2
# Added to r², whose rounding error a small power would otherwise magnify.
SOFTENING = 1e-5
# The precision of the prior that the groups' log scales are equal. Two classes say little a row.
PRECISION, BINARY_PRECISION = 0.7, 4.0
# With no noise, the evidence for labels grows without bound as the rows of a class draw together.
# So until the groups' scales are fixed, for the last quarter of the steps, the
# noise is at least this.
LABEL_NOISE = 0.25
# Relative to the amplitude: the least noise, and the least at which float32 is safe.
JITTER, SINGLE_PRECISION_NOISE = 1e-8, 1e-3


@dataclass(frozen=True)
class Metric:
    """Each feature's table of scaled coordinates, the power, and the noise over the amplitude."""

    combinations: Combinations
    features: list[int]
    tables: list[Array]
    power: float
    noise: float

    def coordinates(self, positions: Positions) -> Array:
        return embed(self.features, self.tables, self.combinations.appended(positions))

    def kernel(self, x: Array, centres: Array, dtype: DTypeLike = np.float64) -> NDArray:
        k = softened_distances(x, centres).astype(dtype, copy=False)
        np.log(k, out=k)
        k *= self.power
        return _decayed(np.exp(k, out=k), out=k)


def softened_distances(x: NDArray, centres: NDArray) -> NDArray:
    r2 = (-2 * x) @ centres.T
    r2 += squared_norms(x)[:, None] + SOFTENING
    r2 += squared_norms(centres)
    return np.maximum(r2, SOFTENING, out=r2)


def precision_for(noises: Array) -> type[np.floating]:
    """Return float32, which is twice as fast, where that matters and the noise hides rounding."""
    return np.float32 if len(noises) > 200 and noises.min() > SINGLE_PRECISION_NOISE else np.float64


def relative_weights(problem: Problem) -> Array:
    """Return the weights in units of the mean observation, whose noise is the metric's."""
    return problem.weights * (np.sum(1 / problem.left_out) / problem.weights.sum())


def learn_metric(
    axes: list[Axis],
    features: list[int],
    positions: Positions,
    problem: Problem,
    rng: np.random.RandomState,
) -> tuple[Metric, float]:
    """Return these features' metric, and the optimism that it gives to a leave-one-out loss."""
    positions, problem = positions[:MOST_ROWS], problem.rows(slice(MOST_ROWS))
    combinations = find_combinations(axes, features, positions, problem.weights)
    groups = coordinate_groups(axes, features, combinations, rng)
    widths = np.array([table.shape[1] for tables in groups.values() for table in tables])
    tables = [np.hstack(tables) for tables in groups.values()]
    x = embed(list(groups), tables, combinations.appended(positions), np.float32)
    # At first the mean r² between two rows is 1.
    unit, squares = 1 / np.sqrt(2 * x.var(axis=0, dtype=float).sum()), x**2

    weights, shares = relative_weights(problem), problem.weights / problem.weights.sum()
    y = problem.y - shares @ problem.y
    y /= np.sqrt(np.mean(shares @ y**2)) or 1.0
    is_labels = problem.loss.has_labels
    precision = BINARY_PRECISION if is_labels and y.shape[1] == 1 else PRECISION

    # The groups' log scales, then their common one, log amplitude, log noise and p's logit.
    theta = np.concatenate([np.zeros(len(widths)), [0, 0, np.log(0.3), 0.5]])
    pull = np.concatenate([np.full(len(widths), precision), [0.1, 0.1, 0.01, 0.1]])
    mean, square = np.zeros_like(theta), np.zeros_like(theta)
    steps = int(np.clip(len(y) / ROWS_PER_STEP, *STEPS))
    for step in range(1, steps + 1):
        scales = (unit * np.exp(theta[:-4] + theta[-4])).repeat(widths).astype(np.float32)
        batch = _batch(x, squares, scales, rng)
        copies = np.sum(1 / problem.left_out[batch] - 1)
        by_column, by_rest = evidence_gradient(
            x[batch] * scales, y[batch], weights[batch], copies, theta[-3:]
        )
        by_group = np.add.reduceat(by_column, np.cumsum(widths) - widths)
        gradient = np.concatenate([by_group, [by_group.sum()], by_rest])
        # Neither batches nor classes are independent, so they count by their square roots.
        gradient = gradient * (len(y) / len(batch) / y.shape[1]) ** 0.5 - pull * theta
        mean += 0.2 * (gradient - mean)
        square += 0.05 * (gradient**2 - square)
        move = mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.95**step)) + 1e-3)
        remaining = 1 - (step - 1) / steps
        move *= remaining * TRAVEL / steps
        if is_labels and remaining <= 1 / 4:
            theta[-4:] += 4 * move[-4:]
        else:
            theta += move
            theta[-2] = max(theta[-2], np.log(LABEL_NOISE) if is_labels else -np.inf)

    ends = np.cumsum([table.shape[1] for table in tables])
    by_feature = np.split(unit * np.exp(theta[:-4] + theta[-4]).repeat(widths), ends[:-1])
    tables = [table * scale for table, scale in zip(tables, by_feature, strict=True)]
    metric = Metric(
        combinations, list(groups), tables, _power(theta[-1]), float(np.exp(theta[-2] - theta[-3]))
    )
    # Each scale that the rows moved costs up to a nat, and more where scales outnumber rows.
    # Batches see each row of a long table seldom, so there it costs less.
    moved = np.minimum(precision * theta[:-4] ** 2, 1).sum()
    return metric, float(moved * (1 + min(len(widths) / len(y), 2)) * (len(batch) / len(y)) ** 0.5)


def evidence_gradient(
    z: NDArray, y: Array, weights: Array, copies: float, parameters: Array
) -> tuple[Array, Array]:
    """Return the log evidence's gradient in each column's log scale, and in the parameters.

    These are log a, log σ² and p's logit, for y ~ N(0, a k + σ²/weights). `copies` counts the
    observations that were merged into an equal one. With C the covariance, α = C⁻¹y,
    W = (ααᵀ − C⁻¹)/2 and D = W ∘ ∂C/∂r², column j's gradient is 4 (Σᵢₗ zᵢⱼ² Dᵢₗ − zⱼᵀDzⱼ).
    """
    amplitude, power = float(np.exp(parameters[0])), _power(parameters[2])
    noises = np.exp(parameters[1]) / amplitude / weights
    dtype = precision_for(noises)
    z = (z - z.mean(axis=0)).astype(dtype)
    # Every matrix is symmetric, so each block of rows is taken only as far as the diagonal.
    C, blocks = np.empty((len(z), len(z)), dtype), []
    for rows in gen_batches(len(z), BLOCK):
        r2 = softened_distances(z[rows], z[: rows.stop])
        np.fill_diagonal(r2[:, rows], SOFTENING)
        logs = np.log(r2)
        q = np.exp(power * logs)
        C[rows, : rows.stop] = k = _decayed(q, out=np.empty_like(q))
        blocks.append((rows, r2, logs, q, k))
    np.einsum("ii->i", C)[:] += noises + JITTER
    V = inverse_root(C)
    alpha = V.T @ (V @ (y / amplitude**0.5).astype(dtype))

    by_amplitude, by_noise, by_power = 0.0, -copies * y.shape[1] / 2, 0.0
    sums, products = np.zeros(len(z), dtype), np.zeros(z.shape[1])
    for rows, r2, logs, q, k in blocks:
        # The amplitude is divided out of C. Left of the diagonal block, W counts its mirror too.
        W = V[rows.start :, rows].T @ V[rows.start :, : rows.stop]
        W *= -y.shape[1]
        W += np.dot(alpha[rows], np.ascontiguousarray(alpha[: rows.stop].T))
        W[:, rows] /= 2
        by_noise += W[:, rows].diagonal() @ noises[rows]
        W *= k
        by_amplitude += float(W.sum())
        W *= q
        by_power -= float(np.vdot(W, logs))
        W /= r2
        # Rows at one point have no gradient, and their large entries would only add rounding error.
        W[r2 < 2 * SOFTENING] = 0
        sums[rows] += W.sum(axis=1)
        sums[: rows.stop] += W.sum(axis=0)
        products += np.einsum("ij,ij->j", z[rows], W @ z[: rows.stop])
    by_power *= (power - LEAST_POWER) * (1 - power) / (1 - LEAST_POWER)
    return -2 * power * (sums @ z**2 - 2 * products), np.array([by_amplitude, by_noise, by_power])


def _batch(
    x: NDArray, squares: NDArray, scales: NDArray, rng: np.random.RandomState
) -> NDArray[np.intp]:
    """Draw from the rows near a random one, so that fine scales are seen on a long table."""
    if len(x) <= BATCH_ROWS:
        return np.arange(len(x))
    n_near = int(BATCH_ROWS * (len(x) / BATCH_ROWS) ** rng.random_sample())
    # This is r² but for a constant.
    r2 = squares @ scales**2 - x @ (2 * scales**2 * x[rng.randint(len(x))])
    near = np.flatnonzero(r2 <= np.partition(r2, n_near - 1)[n_near - 1])
    return near[np.argsort(rng.random_sample(len(x))[near])[:BATCH_ROWS]]


def _power(logit: float) -> float:
    return LEAST_POWER + (1 - LEAST_POWER) * float(expit(logit))


def _decayed(q: NDArray, out: NDArray) -> NDArray:
    """Return exp(−q), floored under rounding error, since subnormal products slow BLAS down."""
    np.negative(q, out=out)
    return np.exp(np.maximum(out, -30, out=out), out=out)

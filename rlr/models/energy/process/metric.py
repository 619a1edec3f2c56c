"""The kernel k = exp(−(r²)ᵖ), with r² = Σ s_g² r_g² over groups g, and how it is learnt.

The scales s, the power p, the amplitude and the noise climb the Gaussian log evidence by Adam.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rlr.models.energy import constants as const
from rlr.models.energy.functions import (
    Curve,
    Positions,
    batches,
    centre_factors,
    embed,
    negative_squares,
    softened,
)
from rlr.models.energy.model import Combinations
from rlr.models.energy.process.coordinates import coordinate_groups, find_combinations
from rlr.models.energy.solver.rows import FitProblem
from rlr.models.energy.solver.triangular import inverse_root
from rlr.models.energy.terms.axes import Axis
from rlr.models.gaussians import Array


@dataclass(frozen=True)
class LearntMetric:
    """The scaled coordinates, the power, and the noise over the amplitude.

    `optimism` is how many nats too low it makes a held-out loss, having seen the held-out rows.
    `relevance` is each feature's variance in the coordinates.
    """

    combinations: Combinations | None
    coordinates: list[Curve]
    power: float
    noise: float
    optimism: float
    relevance: Array


def precision_for(noises: Array) -> type[np.floating]:
    """Return float32, which is twice as fast, where that matters and the noise hides rounding."""
    return (
        np.float32
        if len(noises) > const.FEW_ROWS and noises.min() > const.SINGLE_PRECISION_NOISE
        else np.float64
    )


def relative_weights(problem: FitProblem) -> Array:
    """Return the weights in units of the mean observation, whose noise is the metric's."""
    return problem.weights * (np.sum(1 / problem.left_out) / problem.weights.sum())


def learn_metric(
    axes: list[Axis],
    features: list[int],
    positions: Positions,
    problem: FitProblem,
    rng: np.random.RandomState,
) -> LearntMetric:
    positions, problem = positions[: const.METRIC_ROWS], problem.rows(slice(const.METRIC_ROWS))
    combinations, added = find_combinations(axes, features, positions, problem.weights)
    groups = coordinate_groups(axes, features, added, rng)
    widths = np.array([table.shape[1] for tables in groups.values() for table in tables])
    curves = [Curve(j, np.hstack(tables)) for j, tables in groups.items()]
    x = embed(curves, combinations.appended(positions) if combinations else positions, np.float32)
    # At first the mean r² between two rows is 1.
    unit, squares = 1 / np.sqrt(2 * x.var(axis=0, dtype=float).sum()), x**2

    weights, shares = relative_weights(problem), problem.weights / problem.weights.sum()
    y = problem.y - shares @ problem.y
    y /= np.sqrt(np.mean(shares @ y**2)) or 1.0
    is_labels = problem.loss.link == "logit"
    precision = (
        const.BINARY_SCALE_PRECISION if is_labels and y.shape[1] == 1 else const.SCALE_PRECISION
    )

    # The groups' log scales, then their common one, log amplitude, log noise and p's logit.
    theta = np.concatenate([np.zeros(len(widths)), [0, 0, np.log(0.3), 0.5]])
    pull = np.concatenate([np.full(len(widths), precision), [0.1, 0.1, 0.01, 0.1]])
    mean, square = np.zeros_like(theta), np.zeros_like(theta)
    steps = int(np.clip(len(y) / const.ROWS_PER_STEP, *const.METRIC_STEPS))
    for step in range(1, steps + 1):
        scales = (unit * np.exp(theta[:-4] + theta[-4])).repeat(widths).astype(np.float32)
        is_clean = not is_labels and step > steps / 2 and np.exp(theta[-2]) < const.CLEAN
        batch = _batch(x, squares, scales, const.BATCH_ROWS * (2 if is_clean else 1), rng)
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
        move *= remaining * const.TRAVEL / steps
        if is_labels and remaining <= 1 / 4:
            theta[-4:] += 4 * move[-4:]
        else:
            theta += move
            theta[-2] = max(theta[-2], np.log(const.LABEL_NOISE) if is_labels else -np.inf)

    ends = np.cumsum([curve.table.shape[1] for curve in curves])
    by_curve = np.split(unit * np.exp(theta[:-4] + theta[-4]).repeat(widths), ends[:-1])
    curves = [Curve(c.feature, c.table * scale) for c, scale in zip(curves, by_curve, strict=True)]
    # Each scale that the rows moved costs up to a nat, and more where scales outnumber rows.
    # Batches see each row of a long table seldom, so there it costs less.
    moved = np.minimum(precision * theta[:-4] ** 2, 1).sum()
    optimism = float(moved * (1 + min(len(widths) / len(y), 2)) * (len(batch) / len(y)) ** 0.5)
    relevance = _relevance(curves, axes + added, combinations)
    noise = float(np.exp(theta[-2] - theta[-3]))
    return LearntMetric(combinations, curves, _power(theta[-1]), noise, optimism, relevance)


def _relevance(curves: list[Curve], axes: list[Axis], combinations: Combinations | None) -> Array:
    variances = np.zeros(len(axes))
    for curve in curves:
        variances[curve.feature] = axes[curve.feature].variance(curve.table)
    if not combinations:
        return variances
    # A combination's variance goes to the features that it is made of.
    parts = combinations.weights**2 / np.sum(combinations.weights**2, axis=0)
    variances, combined = np.split(variances, [len(axes) - len(combinations.grids)])
    variances[[curve.feature for curve in combinations.scores]] += parts @ combined
    return variances


def evidence_gradient(
    z: NDArray, y: Array, weights: Array, copies: float, parameters: Array, is_exact: bool = False
) -> tuple[Array, Array]:
    """Return the log evidence's gradient in each column's log scale, and in the parameters.

    These are log a, log σ² and p's logit, for y ~ N(0, a k + σ²/weights). `copies` counts the
    observations that were merged into an equal one. With C the covariance, α = C⁻¹y,
    W = (ααᵀ − C⁻¹)/2 and D = W ∘ ∂C/∂r², column j's gradient is 4 (Σᵢₗ zᵢⱼ² Dᵢₗ − zⱼᵀDzⱼ).
    """
    amplitude, power = float(np.exp(parameters[0])), _power(parameters[2])
    noises = np.exp(parameters[1]) / amplitude / weights
    dtype, given = np.float64 if is_exact else precision_for(noises), z
    z = (z - z.mean(axis=0)).astype(dtype)
    # Every matrix is symmetric, so each block of rows is taken only as far as the diagonal.
    C, blocks, factors = np.empty((len(z), len(z)), dtype), [], centre_factors(z)
    for rows in batches(len(z), const.FACTOR_BLOCK):
        r2 = softened(negative_squares(z[rows], factors[: rows.stop]))
        np.fill_diagonal(r2[:, rows], const.SOFTENING)
        logs = np.log(r2)
        q = np.exp(power * logs)
        C[rows, : rows.stop] = k = np.exp(np.maximum(-q, const.LEAST_EXPONENT))
        blocks.append((rows, r2, logs, q, k))
    np.einsum("ii->i", C)[:] += noises + const.JITTER
    try:
        V = inverse_root(C)
    except np.linalg.LinAlgError:
        if dtype is np.float64:
            raise
        # Rounding in the distances of equal rows can outweigh a little noise.
        return evidence_gradient(given, y, weights, copies, parameters, is_exact=True)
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
        W[r2 < 2 * const.SOFTENING] = 0
        sums[rows] += W.sum(axis=1)
        sums[: rows.stop] += W.sum(axis=0)
        products += np.einsum("ij,ij->j", z[rows], W @ z[: rows.stop])
    by_power *= (power - const.LEAST_POWER) * (1 - power) / (1 - const.LEAST_POWER)
    return -2 * power * (sums @ z**2 - 2 * products), np.array([by_amplitude, by_noise, by_power])


def _batch(
    x: NDArray, squares: NDArray, scales: NDArray, size: int, rng: np.random.RandomState
) -> NDArray[np.intp]:
    """Draw from the rows near a random one, so that fine scales are seen on a long table."""
    if len(x) <= size:
        return np.arange(len(x))
    n_near = int(size * (len(x) / size) ** rng.random_sample())
    # This is r² but for a constant.
    r2 = squares @ scales**2 - x @ (2 * scales**2 * x[rng.randint(len(x))])
    near = np.flatnonzero(r2 <= np.partition(r2, n_near - 1)[n_near - 1])
    return near[np.argsort(rng.random_sample(len(x))[near])[:size]]


def _power(logit: float) -> float:
    return const.LEAST_POWER + (1 - const.LEAST_POWER) * float(expit(logit))

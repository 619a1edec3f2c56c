"""The kernel k = exp(−(r²)ᵖ), with r² = Σ s_g² r_g² over groups g, and how it is learnt.

The scales s, the power p, the amplitude and the noise climb the Gaussian log evidence by Adam.
A group's log scale is the sum of three effects: its own, its feature's and its kind's. So what the
rows say of one group also moves the others of that feature, and of that kind.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rlr.models.energy import constants as const
from rlr.models.energy.functions import (
    Curve,
    Index,
    Positions,
    batches,
    centre_factors,
    embed,
    negative_squares,
    softened,
)
from rlr.models.energy.process.coordinates import Space
from rlr.models.energy.solver.rows import FitProblem
from rlr.models.energy.solver.triangular import inverse_root
from rlr.models.gaussians import Array


@dataclass(frozen=True)
class LearntMetric:
    """The scaled coordinates, the power, and the noise over the amplitude.

    `optimism` is how many nats too low it makes a held-out loss, having seen the held-out rows.
    `relevance` is each feature's variance in the coordinates.
    """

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
    space: Space, positions: Positions, problem: FitProblem, steps: int, rng: np.random.RandomState
) -> LearntMetric:
    curves, columns, problem = space.curves, space.labels, problem.rows(slice(const.METRIC_ROWS))
    x = embed(curves, positions[: const.METRIC_ROWS], np.float32)
    # At first the mean r² between two rows is 1.
    unit = 1 / np.sqrt(2 * x.var(axis=0, dtype=float).sum())

    weights, shares = relative_weights(problem), problem.weights / problem.weights.sum()
    y = problem.y - shares @ problem.y
    y /= np.sqrt(np.mean(shares @ y**2)) or 1.0
    is_labels = problem.loss.link == "logit"
    is_binary = is_labels and y.shape[1] == 1
    precisions = const.BINARY_SCALE_PRECISIONS if is_binary else const.SCALE_PRECISIONS

    # θ holds the effects on the log scales: of each group, each feature and each kind of group.
    # Then come the common log scale, log amplitude, log noise and p's logit.
    counts = columns.max(axis=1) + 1
    effects = columns + (np.cumsum(counts) - counts)[:, None]
    theta = np.concatenate([np.zeros(counts.sum()), [0, 0, np.log(0.3), 0.5]])
    pull = np.concatenate([np.repeat(precisions, counts), [0.1, 0.1, 0.01, 0.1]])

    def scales() -> Array:
        return unit * np.exp(theta[effects].sum(axis=0) + theta[-4])

    mean, square = np.zeros_like(theta), np.zeros_like(theta)
    for step in range(1, steps + 1):
        s = scales().astype(np.float32)
        batch = _batch(x, s, rng)
        copies = np.sum(1 / problem.left_out[batch] - 1)
        by_column, by_rest = evidence_gradient(
            x[batch] * s, y[batch], weights[batch], copies, theta[-3:]
        )
        by_effect = np.bincount(effects.ravel(), np.tile(by_column, len(effects)))
        gradient = np.concatenate([by_effect, [by_column.sum()], by_rest])
        # Neither batches nor classes are independent, so they count by their square roots.
        gradient = gradient * (len(y) / len(batch) / y.shape[1]) ** 0.5 - pull * theta
        mean += 0.2 * (gradient - mean)
        square += 0.05 * (gradient**2 - square)
        move = mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.95**step)) + 1e-3)
        remaining = 1 - (step - 1) / steps
        move *= remaining * const.TRAVEL / steps
        move[:-4] *= const.EFFECT_RATE
        if is_labels and remaining <= 1 / 4:
            theta[-4:] += 4 * move[-4:]
        else:
            theta += move
            theta[-2] = max(theta[-2], np.log(const.LABEL_NOISE) if is_labels else -np.inf)

    by_curve = np.split(scales(), np.cumsum([curve.table.shape[1] for curve in curves])[:-1])
    curves = [Curve(c.feature, c.table * scale) for c, scale in zip(curves, by_curve, strict=True)]
    # Each effect that the rows moved costs up to a nat, and more where groups outnumber rows.
    # Batches see each row of a long table seldom, so there it costs less.
    moved = np.minimum(pull * theta**2, 1)[:-4].sum()
    optimism = float(moved * (1 + min(counts[0] / len(y), 2)) * (len(batch) / len(y)) ** 0.5)
    noise = float(np.exp(theta[-2] - theta[-3]))
    return LearntMetric(curves, _power(theta[-1]), noise, optimism, _relevance(curves, space))


def _relevance(curves: list[Curve], space: Space) -> Array:
    axes, combinations = space.axes, space.combinations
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
        C[rows, : rows.stop] = k = np.exp(np.clip(-q, const.LEAST_EXPONENT, 0))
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


def _batch(x: NDArray, scales: NDArray, rng: np.random.RandomState) -> Index:
    """Return the rows nearest to a random one, among a random number of rows.

    So some batches see the whole table thinly, and others see its fine scales.
    """
    if len(x) <= (size := const.BATCH_ROWS):
        return np.arange(len(x))
    rows = rng.permutation(len(x))[: int(size * (len(x) / size) ** rng.random_sample())]
    differences = x[rows]
    differences -= x[rows[0]]
    r2 = np.square(differences, out=differences) @ scales**2
    return rows[np.argsort(r2, kind="stable")[:size]]


def _power(logit: float) -> float:
    return const.LEAST_POWER + (1 - const.LEAST_POWER) * float(expit(logit))

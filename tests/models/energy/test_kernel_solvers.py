"""The energy's parts against quadrature, finite differences, SciPy and real refits."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from threadpoolctl import threadpool_limits

from rlr.models.energy.kernel.basis import Expansion, Gaussians, penalty_matrix, whitened_basis
from rlr.models.energy.kernel.blend import blend_shares, inverse_temperature
from rlr.models.energy.kernel.blocks import minimise_in_blocks
from rlr.models.energy.kernel.newton import Stopping, cross_entropy, leave_one_out, minimise
from rlr.models.energy.kernel.sample import SAMPLE_ROWS, LabelledRows, draw_sample

TIGHT = Stopping(tol=1e-12, max_iter=200)


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def problem(n, d=3, m=12, c=0.7, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    y = (rng.random(n) < expit(3 * X[:, 0] * X[:, -1] + X[:, 0])).astype(float)
    weights = rng.uniform(0.5, 1.5, n)
    weights /= weights.sum()
    basis, Z = whitened_basis(Gaussians(X[:m], np.ones(d), c), X, weights)
    return X, y, weights, basis, Z


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("c", [0.6, 3.0])
def test_penalty_matrix_is_the_integral_of_the_squared_gradient(d, c):
    centres = np.random.default_rng(d).normal(size=(4, d))
    axis, spacing = np.linspace(-10, 10, 161, retstep=True)
    grid = np.stack(np.meshgrid(*[axis] * d), axis=-1).reshape(-1, d)

    def phi(points):
        return np.exp(-c * cdist(points, centres, "sqeuclidean") / 2)

    slopes = [(phi(grid + h) - phi(grid - h)) / 2e-5 for h in 1e-5 * np.eye(d)]
    integral = sum(slope.T @ slope for slope in slopes) * spacing**d

    G = penalty_matrix(cdist(centres, centres, "sqeuclidean"), c, d)
    np.testing.assert_allclose(c * d / 2 * (np.pi / c) ** (d / 2) * G, integral, atol=1e-7)


def test_gaussians_keep_their_precision_far_from_the_origin():
    rng = np.random.default_rng(0)
    rows, scales = rng.normal(size=(3000, 3)) + 1e8, np.array([2.0, 0.5, 0.0])
    centres = rows[:50]
    r2 = (((rows[:, None] - centres) * scales) ** 2).sum(axis=2)
    phi = Gaussians(centres, scales, 0.8).matrix(rows)
    np.testing.assert_allclose(phi, np.exp(-0.4 * r2), atol=1e-12)


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.integers(0, 1000), st.integers(1, 5), st.floats(0.3, 10))
def test_whitening_turns_the_penalty_into_a_ridge(seed, d, c):
    X, _, weights, basis, Z = problem(40, d, m=6, c=c, seed=seed)
    v = np.random.default_rng(seed).normal(size=(Z.shape[1], 1))
    expansion = basis.expansion(v)
    centres, w = expansion.gaussians.centres, expansion.w[:, 0]
    G = penalty_matrix(cdist(centres, centres, "sqeuclidean"), c, d)

    np.testing.assert_allclose(expansion(X), Z @ v, atol=1e-7)
    assert w @ G @ w == pytest.approx(basis.t**2 * np.sum(v[1:] ** 2), rel=1e-4)
    assert np.cov(Z[:, 1:].T, aweights=weights, ddof=0).trace() == pytest.approx(1)


def test_coinciding_centres_are_dropped():
    X = np.random.default_rng(0).normal(size=(5, 2))
    twice = Gaussians(np.vstack([X, X + 1e-9]), np.ones(2), 1.0)
    basis, _ = whitened_basis(twice, X, np.full(5, 0.2))
    assert len(basis.gaussians.centres) == 5


def test_mean_squared_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    X, scales, c = rng.normal(size=(30, 3)), np.array([1.0, 2.0, 0.3]), 0.6
    u = Expansion(Gaussians(X[:8], scales, c), rng.normal(size=(8, 2)), np.zeros(2))
    weights = rng.dirichlet(np.ones(30))
    steps = 1e-5 * np.eye(3) / (scales * np.sqrt(c))
    expected = [weights @ (((u(X + h) - u(X - h)) / 2e-5) ** 2).sum(axis=1) for h in steps]
    np.testing.assert_allclose(u.mean_squared_gradient(X, weights), expected, rtol=1e-6)


@pytest.mark.parametrize("lam", [1e-2, 1e-5, 1e-7])
def test_newton_finds_the_minimum_that_scipy_finds(lam):
    _, y, weights, _, Z = problem(150)

    def energy(v):
        u = Z @ v
        return weights @ (np.logaddexp(0, u) - y * u) + lam / 2 * v[1:] @ v[1:]

    expected = minimize(energy, np.zeros(Z.shape[1]), method="BFGS", jac="3-point", tol=1e-11)
    for start in (0.0, 30.0):  # From the second, full steps diverge.
        found = minimise(Z, y, weights, lam, np.full(Z.shape[1], start), TIGHT)
        assert found.converged
        np.testing.assert_allclose(found.u, Z @ expected.x, atol=1e-4)


@pytest.mark.parametrize("share", [1.0, 0.4])
def test_approximate_leave_one_out_matches_refitting_without_each_row(share):
    _, y, weights, _, Z = problem(120)
    whole = minimise(Z, y, weights, 1e-3, np.zeros(Z.shape[1]), TIGHT)
    without = weights * (1 - share * np.eye(len(y)))
    real = np.array([minimise(Z, y, a, 1e-3, whole.v, TIGHT).u[i] for i, a in enumerate(without)])

    approximate = leave_one_out(Z, y, weights, np.full(len(y), share), whole)
    assert np.abs(approximate - real).mean() < 0.05 * np.abs(whole.u - real).mean()
    assert weights @ cross_entropy(y, approximate) == pytest.approx(
        weights @ cross_entropy(y, real), rel=0.01
    )


@pytest.mark.parametrize(("tol", "error"), [(1e-5, 5e-3), (1e-14, 1e-6)])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_blocks_reach_the_minimum_found_in_memory(n_classes, tol, error):
    X, y, weights, basis, Z = problem(8000, m=40)
    labels = np.where(X[:, 1] > 1, n_classes - 1, y).astype(int)
    table = LabelledRows(X, labels, weights, np.ones(n_classes))
    modelled = [1] if n_classes == 2 else [0, 1, 2]
    start = np.zeros((Z.shape[1], len(modelled)))

    v, _, converged = minimise_in_blocks(
        table, basis, 1e-4, start, Stopping(tol, 100), np.random.RandomState(0)
    )
    assert converged
    for k, column in zip(modelled, v.T, strict=True):
        expected = minimise(Z, 1.0 * (labels == k), weights, 1e-4, start[:, 0], TIGHT)
        assert np.abs(expit(Z @ column) - expit(expected.u)).mean() < error


def test_sample_of_a_long_table_keeps_a_rare_class_at_its_true_weight():
    n = 20 * SAMPLE_ROWS
    labels = (np.arange(n) < 10).astype(int)
    table = LabelledRows(np.arange(n, dtype=float)[:, None], labels, np.ones(n), np.ones(2))
    sample = draw_sample(table, np.random.RandomState(0))
    assert len(sample.rows) < 1.01 * SAMPLE_ROWS
    assert sample.targets.sum() == 10
    assert sample.weights @ sample.targets[:, 0] == pytest.approx(10 / n)


def test_blend_splits_between_equally_noisy_candidates_and_drops_a_wrong_one():
    rng = np.random.default_rng(0)
    truth = rng.normal(scale=2, size=(4000, 1))
    targets = 1.0 * (rng.random(truth.shape) < expit(truth))
    held_out = np.array([*(truth + rng.normal(size=(2, *truth.shape))), -truth])
    shares = blend_shares(held_out, targets, np.full(4000, 1 / 4000))
    np.testing.assert_allclose(shares[:2], 0.5, atol=0.06)
    assert shares[2] < 0.05


def test_sharpness_undoes_overconfidence():
    u = np.random.default_rng(0).normal(size=(200, 4))
    found = inverse_temperature(2 * u, softmax(u, axis=1), np.full(200, 1 / 200))
    assert found == pytest.approx(0.5, abs=1e-3)

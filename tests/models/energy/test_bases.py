"""The bases and their penalties against quadrature, finite differences and dense algebra."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from rlr.models.energy.kernel.basis import Expansion, Gaussians, penalty_matrix
from rlr.models.energy.kernel.search import whitened
from rlr.models.energy.terms.bases.axes import find_axis, locate
from rlr.models.energy.terms.bases.curves import curve_basis, ramps
from rlr.models.energy.terms.bases.kernels import kernel_basis, smooth_coordinates
from rlr.models.energy.terms.bases.pairs import grid_side, pair_basis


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
    phi = Gaussians(centres, scales, 0.8).times(rows, np.eye(50))
    np.testing.assert_allclose(phi, np.exp(-0.4 * r2), atol=1e-12)


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.integers(0, 1000), st.integers(1, 5), st.floats(0.3, 10))
def test_whitening_turns_the_penalty_into_a_ridge(seed, d, c):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(40, d)), rng.dirichlet(np.full(40, 9))
    gaussians, basis, design = whitened(Gaussians(X[:6], np.ones(d), c), X, weights)
    G = penalty_matrix(cdist(gaussians.centres, gaussians.centres, "sqeuclidean"), c, d)
    penalty, Z = basis.transform.T @ G @ basis.transform, design.Z[:, 1:]

    np.testing.assert_allclose(basis.matrix(X, float), Z, atol=1e-7)
    # The tilt that breaks ties between pivots is a hundredth of the least one.
    np.testing.assert_allclose(penalty / penalty[0, 0], np.eye(basis.width), atol=1e-2)
    assert np.atleast_2d(np.cov(Z.T, aweights=weights, ddof=0)).trace() == pytest.approx(1)


def test_coinciding_centres_are_dropped():
    X = np.random.default_rng(0).normal(size=(5, 2))
    twice = Gaussians(np.vstack([X, X + 1e-9]), np.ones(2), 1.0)
    assert len(whitened(twice, X, np.full(5, 0.2))[0].centres) == 5


def test_mean_squared_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    X, scales, c = rng.normal(size=(30, 3)), np.array([1.0, 2.0, 0.3]), 0.6
    u = Expansion(Gaussians(X[:8], scales, c), rng.normal(size=(8, 2)), np.zeros(2))
    weights = rng.dirichlet(np.ones(30))
    steps = 1e-5 * np.eye(3) / (scales * np.sqrt(c))
    expected = [weights @ (((u(X + h) - u(X - h)) / 2e-5) ** 2).sum(axis=1) for h in steps]
    np.testing.assert_allclose(u.mean_squared_gradient(X, weights), expected, rtol=1e-6)


def test_a_ramps_squared_coefficients_are_its_squared_slope_over_the_ranks():
    rng = np.random.default_rng(0)
    axis = find_axis(rng.lognormal(size=500), np.full(500, 1 / 500), None)
    w = rng.normal(size=8)
    f, ranks = (ramps(axis, 8) @ w)[1:-1], axis.ranks[1:-1]
    assert np.sum(np.diff(f) ** 2 / np.diff(ranks)) == pytest.approx(w @ w)


@pytest.fixture(scope="module")
def bases():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2)) @ [[1, 0.7], [0, 0.7]]
    X[:40, 0], a = np.nan, np.ones(400)
    axes = [find_axis(column, a / 400, None) for column in X.T]
    positions = locate(axes, X)
    sides = [grid_side(j, axis, 5) for j, axis in enumerate(axes)]
    coordinates = dict(enumerate(map(smooth_coordinates, axes)))
    return positions, {
        "curve": curve_basis(0, axes[0], 8, 0),
        "pair": pair_basis(*sides, positions, a, 10),
        "kernel": kernel_basis(coordinates, 1.0, 20, positions, a),
    }


@pytest.mark.parametrize("name", ["curve", "pair", "kernel"])
def test_a_basis_is_centred_and_gathering_is_the_transpose_of_reading(bases, name):
    positions, basis = bases[0], bases[1][name]
    np.testing.assert_allclose(basis.matrix(positions, float).mean(axis=0), 0, atol=1e-6)
    R = basis.shape.times(positions, np.eye(len(basis.transform)))
    amounts = np.random.default_rng(1).normal(size=(len(R), 3))
    np.testing.assert_allclose(basis.shape.gather(positions, amounts), R.T @ amounts, atol=1e-5)

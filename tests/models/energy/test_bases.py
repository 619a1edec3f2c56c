"""The bases and their penalties against quadrature, finite differences and dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from rlr.models.energy.functions import Curve, Kernel, embed, locate
from rlr.models.energy.solver.design import gathered
from rlr.models.energy.terms.axes import find_axis
from rlr.models.energy.terms.curves import curve_basis, ramps
from rlr.models.energy.terms.kernels import (
    find_centres,
    kernel_basis,
    kernel_slopes,
    penalty_matrix,
    smooth_coordinates,
)
from rlr.models.energy.terms.pairs import grid_side, pair_basis


def plain(d, scale=1.0):
    """Return coordinates that are the positions, from 0 to 3, times the scale."""
    return [Curve(j, scale * np.arange(5.0)[:, None]) for j in range(d)]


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

    G = penalty_matrix(np.sqrt(c / 2) * centres)
    np.testing.assert_allclose(c * d / 2 * (np.pi / c) ** (d / 2) * G, integral, atol=1e-7)


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.integers(0, 1000), st.integers(1, 5), st.floats(0.3, 10))
def test_whitening_turns_the_penalty_into_a_ridge(seed, d, c):
    rng = np.random.default_rng(seed)
    X, weights = rng.uniform(0, 3, size=(40, d)), rng.dirichlet(np.full(40, 9))
    basis = kernel_basis(plain(d, c**0.5), c**0.5 * X[:6], X, weights, 1e-9)
    T, Z = basis.term.table, basis.matrix(X, float)
    penalty = T.T @ penalty_matrix(basis.term.centres) @ T
    # The tilt that breaks ties between pivots is a hundredth of the least one.
    np.testing.assert_allclose(penalty / penalty[0, 0], np.eye(basis.width), atol=1e-2)
    assert np.atleast_2d(np.cov(Z.T, aweights=weights, ddof=0)).trace() == pytest.approx(1)


def test_coinciding_centres_are_dropped():
    X = np.random.default_rng(0).uniform(0, 3, size=(5, 2))
    assert kernel_basis(plain(2), np.vstack([X, X + 1e-9]), X, np.ones(5), 1e-9).width == 5


def test_each_centre_is_the_mean_of_five_rows_that_no_other_has():
    # Each row has a coordinate of its own, which shows its share in a mean.
    centres = find_centres(plain(53), np.eye(53), 20, 5)
    assert centres.shape == (10, 53)
    assert set(centres.ravel()) == {0, 0.2}
    assert (centres > 0).sum(axis=0).max() == 1


def test_slopes_match_finite_differences():
    rng = np.random.default_rng(0)
    X, weights = rng.uniform(0.1, 2.9, size=(30, 3)), rng.dirichlet(np.ones(30))
    kernels = [Kernel(plain(3, s), s * X[:8], rng.normal(size=(8, 2))) for s in (0.4, 1.0)]
    slopes = [sum(u(X + h) - u(X - h) for u in kernels) for h in 1e-5 * np.eye(3)]
    expected = np.sqrt([weights @ (slope**2).sum(axis=1) for slope in slopes])
    found = kernel_slopes(kernels, X, weights)
    np.testing.assert_allclose(found / found[0], expected / expected[0], rtol=1e-5)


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
    coordinates = [Curve(j, smooth_coordinates(axis)) for j, axis in enumerate(axes)]
    return positions, {
        "curve": curve_basis(0, axes[0], 8, 0),
        "pair": pair_basis(*sides, positions, a, 10),
        "kernel": kernel_basis(
            coordinates, embed(coordinates, positions[-20:]), positions, a, 1e-5
        ),
    }


@pytest.mark.parametrize("name", ["curve", "pair", "kernel"])
def test_a_basis_is_centred_and_gathering_is_the_transpose_of_reading(bases, name):
    positions, basis = bases[0], bases[1][name]
    np.testing.assert_allclose(basis.matrix(positions, float).mean(axis=0), 0, atol=1e-6)
    R = replace(basis.term, table=np.eye(len(basis.term.table)))(positions)
    amounts = np.random.default_rng(1).normal(size=(len(R), 3))
    np.testing.assert_allclose(gathered(basis.term, positions, amounts), R.T @ amounts, atol=1e-5)

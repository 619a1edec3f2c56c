"""The parts of the model of terms against dense algebra, scikit-learn, SciPy and real refits."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

from rlr.models.energy.solver.evidence import solve
from rlr.models.energy.solver.losses import Huber, Logistic
from rlr.models.energy.solver.posterior import curvature_of
from rlr.models.energy.solver.prior import Prior
from rlr.models.energy.solver.steps import Problem
from rlr.models.energy.terms.bases.axes import find_axis, locate
from rlr.models.energy.terms.bases.curves import curve_basis, ramps
from rlr.models.energy.terms.bases.kernels import kernel_basis, smooth_coordinates
from rlr.models.energy.terms.bases.pairs import grid_side, pair_basis


class FixedPrior(Prior):
    def updated(self, w, edf):
        return self


def solved(Z, y, loss, prior, weights=None):
    weights = np.ones(len(Z)) if weights is None else weights
    problem = Problem(y, 0 * y, weights, np.ones(len(Z)))
    return solve(Z, problem, loss, prior, np.zeros(prior.variances.shape), 20, 20)


def classes(n_classes):
    """Return Z, one-hot targets, and the prior of a ridge of 2 on every coefficient."""
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(150, 5))
    y = rng.multinomial(1, softmax(Z[:, :n_classes], axis=1)).astype(float)
    y = y[:, 1:] if n_classes == 2 else y
    return Z, y, FixedPrior(np.zeros(5, int), np.zeros(1, int), np.full((1, y.shape[1]), 0.5))


@pytest.mark.parametrize("n_rows", [4, 40])
def test_posterior_is_the_inverse_hessian_by_rows_or_by_columns(n_rows):
    rng = np.random.default_rng(0)
    Z, c, tau = rng.normal(size=(n_rows, 12)), rng.uniform(1, 2, n_rows), rng.uniform(1, 3, 12)
    posterior = curvature_of(Z, c, threads=1).posterior(tau, 3.0)
    inverse = np.linalg.inv(Z.T @ (3 * c[:, None] * Z) + np.diag(1 / tau))
    assert posterior.by_rows == (n_rows == 4)
    np.testing.assert_allclose(posterior.times(tau), inverse @ tau)
    np.testing.assert_allclose(posterior.covariance(np.arange(2, 5)), inverse[2:5, 2:5])
    np.testing.assert_allclose(posterior.variances(Z), np.diag(Z @ inverse @ Z.T))
    np.testing.assert_allclose(posterior.edf(), 1 - np.diag(inverse) / tau)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_fixed_variances_give_scikit_learns_logistic_regression(n_classes):
    Z, y, prior = classes(n_classes)
    labels = y[:, 0] if n_classes == 2 else y.argmax(axis=1)
    expected = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10).fit(Z, labels).coef_
    np.testing.assert_allclose(solved(Z, y, Logistic(), prior).w.T, expected, atol=1e-5)


def test_held_out_values_are_close_to_those_of_real_refits():
    Z, y, prior = classes(2)
    whole = solved(Z, y, Logistic(), prior)
    for i in range(5):
        refitted = solved(Z, y, Logistic(), prior, 1.0 * (np.arange(len(Z)) != i)).u[i]
        assert abs(whole.held_out[i] - refitted) < 0.1 * abs(whole.u[i] - refitted)


def test_variances_approach_those_of_the_greatest_marginal_likelihood():
    rng = np.random.default_rng(0)
    Z = np.column_stack([np.ones(300), rng.normal(size=(300, 80))])
    y = Z[:, 1:] @ rng.normal(0, np.repeat([1.0, 0.2], 40)) + rng.normal(0, 0.7, 300)
    block = np.repeat([0, 1, 2], [1, 40, 40])

    def negative_log_evidence(logs):
        tau = np.array([25, *np.exp(logs[:2])])[block]
        return -multivariate_normal(cov=Z * tau @ Z.T + np.exp(logs[2]) * np.eye(300)).logpdf(y)

    expected = np.exp(minimize(negative_log_evidence, np.log([1, 0.04, 0.5]), tol=0.05).x)
    found = solved(Z, y[:, None], Huber(1.0), Prior(block, np.arange(3), np.ones((3, 1))))
    np.testing.assert_allclose([*found.prior.tau[1:, 0], found.loss.variance], expected, rtol=0.03)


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

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from rlr.models.gaussians import gaussian, laplacian, squared_distances
from rlr.models.paper import kernel_products
from rlr.models.paper.direct_solver import jacobian, residual, solve_direct
from rlr.models.paper.fast_solver import solve_fast
from rlr.models.paper.kernel_products import KernelProducts
from rlr.models.paper.weights import fit_weights, training_kernels


def problem(n=70, d=3, seed=0, duplicates=False, unscaled=False):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    X = X[rng.integers(n // 2, size=n)] if duplicates else X
    y = (X[:, 0] + 0.7 * rng.standard_normal(n) > 0).astype(float)
    return X * 10.0 ** rng.uniform(-2, 3, d) if unscaled else X, y


def kernels(X, c):
    return training_kernels(squared_distances(X, X), c, X.shape[1])


def assert_same_decisions(phi, w, exact):
    assert np.abs(phi @ (w - exact)).max() <= 0.005 * np.abs(phi @ exact).max() + 1e-15


@pytest.mark.parametrize("d", [1, 2, 5])
def test_laplacian_agrees_with_finite_differences(d):
    rows, centres = np.random.default_rng(d).standard_normal((2, 6, d))
    c, h = 0.7, 1e-4

    def phi(points):
        return gaussian(squared_distances(points, centres), c)

    numeric = sum(phi(rows + step) - 2 * phi(rows) + phi(rows - step) for step in h * np.eye(d))
    exact = laplacian(squared_distances(rows, centres), phi(rows), c, d)
    assert_allclose(exact, numeric / h**2, atol=1e-6)


@pytest.mark.parametrize("batch", [1, 3, 10])
@pytest.mark.parametrize(("c", "in_panels"), [(0.5, False), (0.5, True), (500, False)])
def test_dense_panelled_and_sparse_products_agree_with_the_jacobian(
    monkeypatch, c, in_panels, batch
):
    monkeypatch.setattr(kernel_products, "_has_small_matrix_kernels", lambda: in_panels)
    phi, lap = kernels(problem(n=150)[0], c)
    slope, v = np.random.default_rng(0).random((2, batch, 150))
    lam = np.linspace(0.1, 2, batch)[:, None]
    J = slope[:, :, None] * phi - lam[:, :, None] * lap
    products = KernelProducts(phi, lap)
    expected = np.einsum("bij,bi->bj", J, v)
    assert_allclose(products.transposed(slope, lam, v), expected, atol=1e-5 * abs(expected).max())
    assert_allclose(products.diagonal(slope, lam), (J**2).sum(axis=1), rtol=1e-5)


def test_jacobian_agrees_with_finite_differences():
    X, y = problem(n=15)
    phi, lap = kernels(X, 0.5)
    w = np.random.default_rng(1).standard_normal(15)
    numeric = approx_fprime(w, lambda v: -residual(phi, lap, y, 0.8, v))
    assert_allclose(jacobian(phi, lap, 0.8, w), numeric, atol=1e-5)


def test_direct_steps_are_damped_least_squares():
    X, y = problem(n=20)
    phi, lap = kernels(X, 0.5)
    w = np.zeros(20)
    for _ in range(3):
        s = expit(phi @ w)
        J = np.diag(s * (1 - s)) @ phi - 0.8 * lap
        stacked = np.vstack([J, np.diag(np.sqrt(2.0) * np.linalg.norm(J, axis=0))])
        w += np.linalg.lstsq(stacked, np.append(y - s + 0.8 * lap @ w, np.zeros(20)))[0]
    assert_allclose(solve_direct(phi, lap, y, 0.8, 2.0, 3)[0], w, atol=1e-10)


def test_adaptive_damping_never_goes_uphill_and_gets_further_than_fixed():
    X, y = problem()
    phi, lap = kernels(X, 0.5)

    def loss(steps, adaptive):
        w, _ = solve_direct(phi, lap, y, 0.01, 1.0, steps, adaptive)
        return np.linalg.norm(residual(phi, lap, y, 0.01, w))

    assert (np.diff([loss(steps, True) for steps in range(15)]) <= 0).all()
    assert loss(15, True) < loss(15, False)


CASES = {
    "plain": ({}, 0.5),
    "duplicate rows": ({"duplicates": True}, 0.5),
    "one feature": ({"d": 1}, 2.0),
    "more features than rows": ({"n": 25, "d": 80}, 0.02),
    "unscaled columns": ({"unscaled": True}, 0.1),
    "sparse kernel": ({"n": 120, "d": 12}, 4.0),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("case", CASES)
def test_a_grid_of_lambda_and_eta_agrees_with_the_direct_solver(case):
    shape, c = CASES[case]
    X, y = problem(**shape)
    phi, lap = kernels(X, c)
    lam, eta = (axis.ravel() for axis in np.meshgrid([0, 0.1, 1.1, 9.1], [1e-3, 0.1, 1, 30]))
    weights = fit_weights(phi, lap, np.tile(y, (len(lam), 1)), lam, eta, 40)
    for w, one_lam, one_eta in zip(weights, lam, eta, strict=True):
        with np.errstate(all="ignore"):
            exact, _ = solve_direct(phi, lap, y, one_lam, one_eta, 40)
        if np.isfinite(exact).all():
            assert_same_decisions(phi, w, exact)
        else:
            assert np.isnan(w).all()


@pytest.mark.parametrize("case", CASES)
def test_the_papers_settings_need_no_fallback(case):
    shape, c = CASES[case]
    X, y = problem(**shape)
    lam = np.array([0.1, 1.1, 9.1])
    _, trusted = solve_fast(KernelProducts(*kernels(X, c)), np.tile(y, (3, 1)), lam, np.ones(3), 40)
    assert trusted.all()


@settings(max_examples=120)
@given(
    n=st.integers(4, 60),
    d=st.sampled_from([1, 2, 5, 40]),
    seed=st.integers(0, 1000),
    duplicates=st.booleans(),
    log_c=st.floats(-3, 1.3),
    lam=st.sampled_from([0, 1e-3, 0.1, 1, 50]),
    log_eta=st.floats(-2, 2),
    steps=st.sampled_from([1, 5, 40]),
)
def test_whatever_the_fast_solver_trusts_follows_the_exact_iterates(
    n, d, seed, duplicates, log_c, lam, log_eta, steps
):
    X, y = problem(n, d, seed, duplicates)
    phi, lap = kernels(X, 10**log_c)
    with np.errstate(all="ignore"):
        [w], [trusted] = solve_fast(
            KernelProducts(phi, lap), y[None], np.array([lam]), np.array([10**log_eta]), steps
        )
    if trusted:
        assert_same_decisions(phi, w, solve_direct(phi, lap, y, lam, 10**log_eta, steps)[0])


def test_a_lambda_gives_the_same_weights_alone_as_in_a_batch():
    X, y = problem()
    phi, lap = kernels(X, 0.5)
    lam = np.linspace(0.1, 9, 70)
    batch = fit_weights(phi, lap, np.tile(y, (70, 1)), lam, np.ones(70), 40)
    for i in (0, 69):
        [alone] = fit_weights(phi, lap, y[None], lam[i : i + 1], np.ones(1), 40)
        assert np.abs(batch[i] - alone).max() < 1e-3 * np.abs(alone).max()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("eta", [1e-4, 1e-8])
def test_without_a_penalty_the_iteration_converges_or_says_that_it_did_not(seed, eta):
    X, y = problem(seed=seed)
    phi, lap = kernels(X, 1.0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        [w] = fit_weights(phi, lap, y[None], np.zeros(1), np.array([eta]), 40)
    said_so = np.isnan(w).all() or [found.category for found in caught] == [ConvergenceWarning]
    assert said_so or np.abs(residual(phi, lap, y, 0, w)).max() < 1e-6

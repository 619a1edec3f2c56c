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
from rlr.models.paper import weights
from rlr.models.paper.damping import Damping
from rlr.models.paper.direct_solver import jacobian, residual, solve_direct
from rlr.models.paper.kernel_products import KernelProducts, TrainingKernel
from rlr.models.paper.weights import fit_weights, training_kernels


def problem(n=70, d=3, seed=0, duplicates=False, unscaled=False):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    X = X[rng.integers(n // 2, size=n)] if duplicates else X
    y = (X[:, 0] + 0.7 * rng.standard_normal(n) > 0).astype(float)
    return X * 10.0 ** rng.uniform(-2, 3, d) if unscaled else X, y


def kernels(X, c):
    return training_kernels(squared_distances(X, X), c, X.shape[1])


def fit(X, y, c, lam, eta, steps=40, solver=fit_weights):
    c, lam, eta = np.broadcast_arrays(*np.atleast_1d(c, lam, eta))
    arguments = np.tile(y, (len(c), 1)), c, lam, eta, steps
    with np.errstate(all="ignore"):
        return solver(squared_distances(X, X), X.shape[1], *arguments)


def products_of(X, cs, owners, lam):
    r2, counts = squared_distances(X, X), np.ones(len(X), int)
    return KernelProducts([TrainingKernel(r2, c, X.shape[1], counts) for c in cs], owners, lam)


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


@pytest.mark.parametrize("owners", [[0], [1], [0, 0, 0, 1, 1, 2], [0] * 10 + [2] * 5])
def test_dense_and_sparse_products_agree_with_the_jacobian(owners):
    X, cs = problem(n=150)[0], [0.5, 500, 2.0]
    phi, lap = np.array([kernels(X, cs[owner]) for owner in owners]).swapaxes(0, 1)
    slope, v = np.random.default_rng(0).random((2, len(owners), 150), np.float32)
    lam = np.linspace(0.1, 2, len(owners))
    J = slope[:, :, None] * phi - lam[:, None, None] * lap
    products = products_of(X, cs, np.array(owners), lam)
    _, phi_v, lap_v = products.with_images(v)
    for ours, expected in [
        (products.transposed(slope, v), np.einsum("bij,bi->bj", J, v)),
        (slope * phi_v - lap_v, np.einsum("bij,bj->bi", J, v)),
        (products.varying_diagonal(slope) + products.fixed_diagonal(), (J**2).sum(axis=1)),
    ]:
        assert (abs(ours - expected).max(axis=1) < 1e-5 * abs(expected).max(axis=1)).all()


def test_damping_follows_a_smooth_slope_and_gives_up_one_that_jumps():
    products = products_of(problem()[0], [0.5], np.zeros(2, int), np.full(2, 0.1))
    damping = Damping(products, np.ones(2), np.full((2, 70), 0.25, np.float32), 40)
    computed = 0
    for step in range(40):
        slope = np.full((2, 70), 0.25 - 0.02 * np.log1p(step), np.float32)
        slope[1] /= 1 + (step > 30)
        exact = products.varying_diagonal(slope) + products.fixed_diagonal()
        assert_allclose(damping.at(step, slope)[0], exact[0], rtol=1e-3)
        computed += damping.is_fresh
    assert (computed, damping.reliable.tolist()) == (12, [True, False])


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
        w += np.linalg.lstsq(stacked, np.append(y - s + 0.8 * lap @ w, np.zeros(20)), None)[0]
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
    for w, lam_value, eta_value in zip(fit(X, y, c, lam, eta), lam, eta, strict=True):
        with np.errstate(all="ignore"):
            exact, _ = solve_direct(phi, lap, y, lam_value, eta_value, 40)
        if np.isfinite(exact).all():
            assert_same_decisions(phi, w, exact)
        else:
            assert np.isnan(w).all()


@pytest.mark.parametrize("case", CASES)
def test_the_papers_settings_need_no_fallback(case):
    shape, c = CASES[case]
    X, y = problem(**shape)
    _, trusted = fit(X, y, c, [0.1, 1.1, 9.1], 1, solver=weights._fit_fast)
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
    [w], [trusted] = fit(X, y, 10**log_c, lam, 10**log_eta, steps, weights._fit_fast)
    if trusted:
        assert_same_decisions(phi, w, solve_direct(phi, lap, y, lam, 10**log_eta, steps)[0])


def test_a_setting_gives_the_same_weights_alone_as_in_a_batch():
    X, y = problem()
    c, lam = np.r_[500, np.full(70, 0.5), 2, 0.1], np.linspace(0.1, 9, 73)
    batch = fit(X, y, c, lam, 1)
    for i in (0, 1, 70, 71, 72):
        [alone] = fit(X, y, c[i], lam[i], 1)
        assert np.abs(batch[i] - alone).max() < 1e-3 * np.abs(alone).max()


def test_a_system_that_breaks_down_leaves_the_rest_of_its_batch_alone():
    X, y = problem()
    w, trusted = fit(X, y, [0.5, 0.5, 1, 1e30], [1e30, 1, 1, 1], 1, solver=weights._fit_fast)
    assert trusted.tolist() == [False, True, True, False]
    assert_same_decisions(kernels(X, 1)[0], w[2], solve_direct(*kernels(X, 1), y, 1, 1, 40)[0])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("eta", [1e-4, 1e-8])
def test_without_a_penalty_the_iteration_converges_or_says_that_it_did_not(seed, eta):
    X, y = problem(seed=seed)
    phi, lap = kernels(X, 1.0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        [w] = fit(X, y, 1.0, 0.0, eta)
    said_so = np.isnan(w).all() or [found.category for found in caught] == [ConvergenceWarning]
    assert said_so or np.abs(residual(phi, lap, y, 0, w)).max() < 1e-6

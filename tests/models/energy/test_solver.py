"""The engine against dense algebra, finite differences, scikit-learn, SciPy and real refits."""

import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression, Ridge

from rlr.models.energy.folds import find_roles
from rlr.models.energy.functions import Curve
from rlr.models.energy.shares import find_shares
from rlr.models.energy.solver.design import Dense, Streamed
from rlr.models.energy.solver.losses import Logistic, Squared
from rlr.models.energy.solver.mislabelled import Mislabelled
from rlr.models.energy.solver.newton import Stopping, solve, without_folds
from rlr.models.energy.solver.posterior import curvature_of
from rlr.models.energy.solver.prior import Prior, flat_prior
from rlr.models.energy.solver.rows import FitProblem, TrainingData, distinct_rows
from rlr.models.energy.solver.threads import SERIAL, Threads
from rlr.models.energy.solver.triangular import inverse_root
from rlr.models.energy.terms.kernels import kernel_basis

TIGHT = Stopping(max_iter=100, tol=1e-13)


def problem_of(y, loss, weights=None, left_out=1.0):
    weights = np.ones(len(y)) if weights is None else weights
    return FitProblem(loss, y, 0 * y, weights, np.full(len(y), left_out), len(y))


def solved(Z, problem, prior, start=0.0, stopping=TIGHT):
    return solve(Dense(Z), problem, prior, np.full(prior.variances.shape, start), stopping)


def classes(n_classes):
    """Return Z, one-hot targets, and the prior of a ridge of 2 on every coefficient."""
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(150, 5))
    y = rng.multinomial(1, softmax(Z[:, :n_classes], axis=1)).astype(float)
    y = y[:, 1:] if n_classes == 2 else y
    return Z, y, Prior(np.zeros(5, int), np.zeros(1, int), np.full((1, y.shape[1]), 0.5), True)


@pytest.mark.parametrize("n", [1, 128, 300])
def test_inverse_root_inverts_from_the_lower_triangle_alone(n):
    B = np.random.default_rng(0).normal(size=(n, n))
    A = B @ B.T + np.eye(n)
    V = inverse_root(np.where(np.tri(n), A, np.nan))
    np.testing.assert_allclose(V, np.linalg.inv(np.linalg.cholesky(A)), atol=1e-10)


@pytest.mark.parametrize(
    ("loss", "n_classes"),
    [
        (Squared(0.3), 2),
        (Logistic(), 2),
        (Logistic(), 3),
        (Mislabelled(np.array([0.1, 0.02, 0.05])), 3),
    ],
)
def test_the_slope_of_each_loss_is_that_of_its_values(loss, n_classes):
    Z, y, _ = classes(n_classes)
    u, steps = 2 * Z[:, -y.shape[1] :], 1e-6 * np.eye(y.shape[1])
    expected = [(loss.values(y, u + h) - loss.values(y, u - h)) / 2e-6 for h in steps]
    np.testing.assert_allclose(loss.derivatives(y, u)[0].T, expected, atol=1e-6)


@pytest.mark.parametrize("n_rows", [4, 40])
def test_posterior_is_the_inverse_hessian_by_rows_or_by_columns(n_rows):
    rng = np.random.default_rng(0)
    Z, c, tau = rng.normal(size=(n_rows, 12)), rng.uniform(1, 2, n_rows), rng.uniform(1, 3, 12)
    posterior = curvature_of(Z, c, SERIAL).posterior(tau, 3.0)
    inverse = np.linalg.inv(Z.T @ (3 * c[:, None] * Z) + np.diag(1 / tau))
    assert posterior.by_rows == (n_rows == 4)
    np.testing.assert_allclose(posterior.times(tau), inverse @ tau)
    np.testing.assert_allclose(posterior.covariance(np.arange(2, 5)), inverse[2:5, 2:5])
    np.testing.assert_allclose(posterior.variances(Z), np.diag(Z @ inverse @ Z.T))
    np.testing.assert_allclose(posterior.edf(), 1 - np.diag(inverse) / tau)


@pytest.mark.parametrize("start", [0.0, 30.0])  # From the second, full steps diverge.
@pytest.mark.parametrize("n_classes", [2, 4])
def test_fixed_variances_give_scikit_learns_logistic_regression(n_classes, start):
    Z, y, prior = classes(n_classes)
    labels = y[:, 0] if n_classes == 2 else y.argmax(axis=1)
    expected = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10).fit(Z, labels).coef_
    found = solved(Z, problem_of(y, Logistic()), prior, start)
    assert found.converged
    np.testing.assert_allclose(found.w.T, expected, atol=1e-5)


@pytest.mark.parametrize("share", [1.0, 0.4])
@pytest.mark.parametrize(("n_classes", "error"), [(2, 0.05), (4, 0.5)])
def test_held_out_values_are_close_to_those_of_real_refits(n_classes, error, share):
    Z, y, prior = classes(n_classes)
    whole = solved(Z, problem_of(y, Logistic(), left_out=share), prior)
    for i in range(4):
        weights = 1 - share * (np.arange(len(Z)) == i)
        refitted = solved(Z, problem_of(y, Logistic(), weights), prior).u[i]
        moved = np.linalg.norm(whole.u[i] - refitted)
        assert np.linalg.norm(whole.held_out[i] - refitted) < error * moved


def test_held_out_values_of_a_squared_loss_are_exactly_those_of_ridge_refits():
    Z, y, prior = classes(2)
    found = solved(Z, problem_of(y, Squared(0.3)), prior, stopping=Stopping(1)).held_out
    for i in range(4):
        others = Ridge(0.6, fit_intercept=False).fit(np.delete(Z, i, 0), np.delete(y, i))
        assert found[i, 0] == pytest.approx(others.predict(Z[[i]])[0])


@pytest.mark.parametrize(
    ("loss", "n_classes", "error"),
    [(Squared(), 2, 1e-8), (Logistic(), 2, 0.1), (Logistic(), 4, 0.1)],
)
@pytest.mark.parametrize("blocks", [(np.arange(150) // 10, None), (None, np.arange(150))])
def test_one_step_without_a_fold_comes_close_to_a_real_refit(loss, n_classes, error, blocks):
    Z, y, prior = classes(n_classes)
    problem = replace(problem_of(y, loss), roles=find_roles(*blocks, np.random.RandomState(0)))
    whole = solved(Z, problem, prior, stopping=TIGHT if loss.link == "logit" else Stopping(1))
    for train, _, w in without_folds(Dense(Z), problem, whole):
        stopping = TIGHT if loss.link == "logit" else Stopping(1)
        refitted = solved(Z[train], problem_of(y[train], loss), prior, stopping=stopping).w
        assert np.linalg.norm(w - refitted) < error * np.linalg.norm(whole.w - refitted)


def test_a_row_that_alone_holds_a_free_coefficient_gets_a_bounded_held_out_logit():
    Z, y, prior = classes(2)
    Z[:, 4] = 1e4 * (np.arange(150) == 0)
    found = solved(Z, problem_of(y, Logistic()), prior, stopping=Stopping(2))
    assert np.abs(found.held_out - found.u).max() <= 10


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_streamed_design_reaches_the_minimum_found_in_memory(n_classes):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(12_000, 3)), rng.uniform(0.5, 1.5, 12_000)
    y = rng.multinomial(1, softmax(2 * X[:, :n_classes] * X[:, [2]], axis=1)).astype(float)
    problem = problem_of(y[:, 1:] if n_classes == 2 else y, Logistic(), weights)
    X = X + 10
    coordinates = [Curve(j, 0.6 * np.arange(20.0)[:, None]) for j in range(3)]
    basis = kernel_basis(coordinates, 0.6 * X[:20], X, weights, 1e-9)
    dense = Dense.of([basis], X, float)
    streamed = Streamed([basis], X, np.ones(len(X)), float, SERIAL, np.random.RandomState(0))
    prior = replace(flat_prior(basis.blocks, problem.y.shape[1], 1.0), is_fixed=True)
    expected, found = (
        solve(design, problem, prior, 0 * prior.variances, Stopping(100, 1e-10))
        for design in (dense, streamed)
    )
    assert found.converged
    np.testing.assert_allclose(*(Logistic().mean(fit.u) for fit in (found, expected)), atol=1e-4)
    shifts = [fit.held_out - fit.u for fit in (found, expected)]
    assert np.abs(np.subtract(*shifts)).mean() < 0.25 * np.abs(shifts[1]).mean()


def test_variances_approach_those_of_the_greatest_marginal_likelihood():
    rng = np.random.default_rng(0)
    Z = np.column_stack([np.ones(300), rng.normal(size=(300, 80))])
    y = Z[:, 1:] @ rng.normal(0, np.repeat([1.0, 0.2], 40)) + rng.normal(0, 0.7, 300)
    block = np.repeat([0, 1, 2], [1, 40, 40])

    def negative_log_evidence(logs):
        tau = np.array([25, *np.exp(logs[:2])])[block]
        return -multivariate_normal(cov=Z * tau @ Z.T + np.exp(logs[2]) * np.eye(300)).logpdf(y)

    expected = np.exp(minimize(negative_log_evidence, np.log([1, 0.04, 0.5]), tol=0.05).x)
    prior, stopping = Prior(block, np.arange(3), np.ones((3, 1))), Stopping(20, min_iter=20)
    found = solved(Z, problem_of(y[:, None], Squared()), prior, stopping=stopping)
    np.testing.assert_allclose([*found.prior.tau[1:, 0], found.loss.variance], expected, rtol=0.03)


def rows_of(X, labels, weights=None, most=1000):
    weights = np.ones(len(X)) if weights is None else weights
    data = TrainingData(X, [], labels[:, None], labels, weights, np.ones(2), weights)
    return distinct_rows(data, most, np.random.RandomState(0))


def test_a_long_tables_sample_holds_its_rare_class_and_its_heavy_rows():
    X, labels = np.random.default_rng(0).normal(size=(20_000, 3)), 1 * (np.arange(20_000) < 10)
    rows = rows_of(X, labels, np.where(np.arange(20_000) == 77, 5000.0, 1))
    sample = rows.index[: rows.n_sampled]
    assert len(sample) < 1020
    assert labels[sample].sum() == 10
    weights = rows.problem(Logistic(), labels[rows.index, None], SERIAL, len(sample)).weights
    assert weights[sample == 77] / weights.sum() == pytest.approx([0.2], abs=0.02)


def test_copies_are_observations_only_where_chance_explains_them():
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(200, 4)), rng.integers(2, size=200)
    resampled = rng.integers(200, size=2000)
    rows = rows_of(X[resampled], labels[resampled])
    assert rows.weights.sum() == pytest.approx(200, rel=0.01)
    assert (rows.left_out == 1).all()
    rows = rows_of(X[resampled] > 0, 1 * (X[resampled, 0] > 0))
    np.testing.assert_allclose([rows.weights, 1 / rows.left_out], [rows.copies] * 2)


def test_shares_split_between_equally_noisy_candidates_and_drop_a_wrong_one():
    rng = np.random.default_rng(0)
    truth = rng.normal(scale=2, size=(4000, 1))
    problem = problem_of(1.0 * (rng.random(truth.shape) < expit(truth)), Logistic())
    moves = np.array([*(truth + rng.normal(size=(2, *truth.shape))), -truth])
    shares = find_shares(problem, moves)
    assert shares[0] == pytest.approx(shares[1], abs=0.1)
    assert shares[2] < 0.05
    doubted = find_shares(problem, moves, np.array([500.0, 0, 0]))
    assert doubted[0] < shares[0] / 2


def test_nested_maps_keep_their_order_and_the_limit_on_threads():
    threads, lock, busy, counts = Threads(2), threading.Lock(), set(), []

    def work(item):
        with lock:
            busy.add(item)
            counts.append(len(busy))
        time.sleep(0.002)
        with lock:
            busy.remove(item)
        return item

    found = threads.map(lambda i: threads.map(work, range(4 * i, 4 * i + 4)), range(3))
    assert np.ravel(found).tolist() == list(range(12))
    assert max(counts) <= 2

"""The Gaussian process against SciPy's density, scikit-learn's kernel ridge and real refits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn.kernel_ridge import KernelRidge

from rlr import EnergyRLRClassifier, EnergyRLRRegressor
from rlr.models.energy import constants
from rlr.models.energy.constants import SOFTENING
from rlr.models.energy.folds import find_roles
from rlr.models.energy.functions import Curve, Process
from rlr.models.energy.process.cells import fit_cells
from rlr.models.energy.process.fit import working_problem
from rlr.models.energy.process.metric import LearntMetric, evidence_gradient
from rlr.models.energy.solver.losses import Logistic, Squared
from rlr.models.energy.solver.rows import FitProblem
from rlr.results import codec

# Two features whose coordinates are their positions, from 0 to 3.
PLAIN = [Curve(j, np.arange(5.0)[:, None]) for j in range(2)]
METRIC = LearntMetric(PLAIN, power=0.8, noise=0.05, optimism=0, relevance=np.ones(2))


def kernel(x, centres, power=METRIC.power):
    return np.exp(-((cdist(x, centres, "sqeuclidean") + SOFTENING) ** power))


def surface(n):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, size=(n, 2)).astype(np.float32)
    y = np.sin(2 * x[:, [0]] * x[:, [1]]) + rng.normal(0, 0.1, size=(n, 1))
    weights = rng.uniform(0.5, 1.5, n)
    return x, FitProblem(Squared(), y, 0 * y, weights / weights.mean(), np.ones(n), n)


def ridge(x, problem, rows, mean, new):
    model = KernelRidge(alpha=METRIC.noise, kernel="precomputed")
    model.fit(kernel(x[rows], x[rows]), problem.y[rows] - mean, problem.weights[rows])
    return model.predict(kernel(new, x[rows])) + mean


@pytest.fixture
def small_cells(monkeypatch):
    monkeypatch.setattr(constants, "CELL_ROWS", (150, 200))


def test_equal_rows_far_from_the_origin_with_little_noise_still_give_a_gradient():
    rng = np.random.default_rng(0)
    z, y = 2 * rng.normal(size=(50, 8)).repeat(6, axis=0), rng.normal(size=(300, 1))
    # In single precision this covariance is not positive definite.
    found = evidence_gradient(z, y, np.ones(300), 0, np.array([0, np.log(2e-3), -2]))
    assert np.isfinite(np.concatenate(found)).all()


# One block of rows, then two, then three in float32.
@pytest.mark.parametrize(("n", "error"), [(30, 1e-5), (150, 1e-5), (300, 5e-3)])
def test_the_gradient_is_that_of_the_gaussian_log_density(n, error):
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(n, 3)), rng.normal(size=(n, 2)), rng.uniform(1, 2, n)

    def log_evidence(theta):
        z, (amplitude, noise) = x * np.exp(theta[:3]), np.exp(theta[3:5])
        covariance = amplitude * kernel(z, z, 0.2 + 0.8 * expit(theta[5])) + np.diag(
            noise / weights
        )
        return multivariate_normal(cov=covariance).logpdf(y.T).sum()

    theta = np.array([0, 0, 0, 0.4, -1, 0.3])
    expected = [
        (log_evidence(theta + h) - log_evidence(theta - h)) / 2e-5 for h in 1e-5 * np.eye(6)
    ]
    found = np.concatenate(evidence_gradient(x, y, weights, 0, theta[3:]))
    np.testing.assert_allclose(found, expected, atol=error)


@pytest.mark.parametrize(("n", "error"), [(150, 1e-6), (300, 1e-3)])  # The second is in float32.
def test_one_cell_is_kernel_ridge_and_its_held_out_values_are_those_of_refits(n, error):
    x, problem = surface(n)
    fit, mean, held_out = fit_cells(METRIC, x, replace(problem, n_scored=40), n)
    new = x[:20, ::-1]
    np.testing.assert_allclose(
        fit(new) + mean, ridge(x, problem, np.arange(n), mean, new), atol=error
    )
    for i in (0, 39):
        expected = ridge(x, problem, np.arange(n) != i, mean, x[[i]])
        np.testing.assert_allclose(held_out[[i]], expected, atol=error)


@pytest.mark.parametrize("given", ["groups", "time", "both"])
def test_values_held_out_by_folds_are_those_of_refits(given):
    x, problem = surface(150)
    groups, time = np.arange(150) % 23, np.random.default_rng(0).integers(30, size=150)
    blocks = None if given == "time" else groups, None if given == "groups" else time
    problem = replace(problem, roles=find_roles(*blocks, np.random.RandomState(0)))
    held_out, folds = fit_cells(METRIC, x, problem, 150)[2], list(problem.folds())
    assert len(folds) >= 3
    for train, test in folds:
        mean = np.average(problem.y[train], 0, problem.weights[train])
        np.testing.assert_allclose(
            held_out[test], ridge(x, problem, train, mean, x[test]), atol=1e-6
        )


def test_cells_hold_each_row_twice_and_join_without_a_jump():
    x, problem = surface(800)
    fit, mean, held_out = fit_cells(METRIC, x, problem, 200)
    sizes = [len(cell.rows) for cell in fit.cells]
    assert max(sizes) <= 200
    assert sum(sizes) == pytest.approx(1600, rel=0.02)
    assert set(np.concatenate([cell.rows for cell in fit.cells])) == set(range(800))
    line = np.linspace([0.1, 0.3], [2.9, 1.5], 5000, dtype=np.float32)
    assert np.abs(np.diff(fit(line)[:, 0])).max() < 0.01
    assert np.abs(fit(line)[:, 0] + mean - np.sin(2 * line.prod(axis=1))).mean() < 0.06

    # A row's own target must not reach its held-out value, but by way of the mean.
    problem.y[0] += 10
    assert fit_cells(METRIC, x, problem, 200)[2][0] == pytest.approx(held_out[0], abs=0.01)


def test_steps_on_the_working_response_lead_to_the_penalised_logistic_fit():
    x, problem = surface(60)
    labels = replace(problem, loss=Logistic(), y=problem.y > 0)
    K, u = kernel(x, x), np.zeros((60, 1))
    for _ in range(200):
        working = working_problem(labels, u)
        u = K @ np.linalg.solve(K + np.diag(1 / working.weights), working.y)
    root = np.linalg.cholesky(K)
    best = minimize(lambda w: labels.total_loss(root @ w[:, None]) + w @ w / 2, np.zeros(60)).x
    np.testing.assert_allclose(u[:, 0], root @ best, atol=1e-3)


def test_every_row_as_a_centre_learns_a_local_signal_that_a_few_centres_miss():
    X = np.random.default_rng(0).uniform(size=(900, 3))
    y = np.sin(14 * X[:, 0] * X[:, 1]) * np.cos(6 * X[:, 2])
    full, small = (EnergyRLRRegressor(n_centers=m).fit(X[:500], y[:500]) for m in ("auto", 30))
    assert full.score(X[500:], y[500:]) > 0.9 > small.score(X[500:], y[500:])


def test_the_small_difference_of_two_correlated_features_is_seen():
    rng = np.random.default_rng(0)
    common, difference, other = rng.normal(size=(3, 600))
    X = np.column_stack([common, common + 0.05 * difference, other])
    y = np.sin(2 * difference) * other
    assert EnergyRLRRegressor().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.7


@pytest.mark.parametrize(("signal", "is_kept"), [(1, True), (0, False)])
def test_on_a_very_long_table_the_process_is_kept_only_if_it_pays(monkeypatch, signal, is_kept):
    for name, rows in {"SAMPLE_ROWS": 200, "TRIAL_ROWS": 200, "PROCESS_ROWS": 300}.items():
        monkeypatch.setattr(constants, name, rows)
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(400, 3))
    local = np.sign(np.sin(7 * X[:, 0])) * np.sign(X[:, 1] - 0.5) * np.sign(X[:, 2] - 0.5)
    model = EnergyRLRRegressor().fit(X, signal * local + X[:, 0] + rng.normal(0, 0.1, 400))
    terms = [term for summand in model._model.summands for term in summand.terms]
    assert any(isinstance(term, Process) for term in terms) == is_kept


@pytest.mark.usefixtures("small_cells")
def test_a_model_with_cells_and_repeated_rows_is_saved_as_plain_state():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(250, 2)), columns=["a", "b"])
    y = (np.sin(4 * X["a"] * X["b"]) > 0) ^ (rng.random(250) < 0.1)
    model = EnergyRLRClassifier().fit(pd.concat([X, X]), pd.concat([y, y]))
    payload = codec.encode(model)
    assert payload["objects.json"].count(b"energy.fitted.cell") > 1
    assert b"energy.fitted.repeats" in payload["objects.json"]
    assert not any(name.startswith("others") for name in payload)
    new = pd.concat([X, -X])
    found = codec.decode(payload, trust=False).predict_proba(new)
    np.testing.assert_array_equal(found, model.predict_proba(new))

"""EnergyRLRClassifier with a number for c or lam, and with kernels alone."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from rlr import EnergyRLRClassifier

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error:Newton")
GivenKernel = partial(EnergyRLRClassifier, c=0.5)


def noisy(n, d=3, seed=0, offset=0.0):
    """Return rows, labels, and the true probabilities from which the labels were drawn."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    p = expit(2 * X[:, 0] * X[:, 1] + X[:, 0] + offset)
    return X, (rng.random(n) < p).astype(int), p


@parametrize_with_checks([EnergyRLRClassifier(lam=1e-3, weights_are_counts=True)])
def test_passes_scikit_learns_checks(estimator, check):
    check(estimator)


def test_numeric_c_and_lam_give_the_minimum_of_the_documented_energy():
    X, y, _ = noisy(25)
    X *= [1, 2, 0.5]
    a = np.random.default_rng(0).uniform(0.5, 2, len(y))
    c, lam, d = 1.5, 1e-3, X.shape[1]
    r2 = cdist(X, X, "sqeuclidean")
    phi, G = np.exp(-c * r2 / 2), (1 - c * r2 / (2 * d)) * np.exp(-c * r2 / 4)
    total_variance = np.linalg.solve(G, np.cov(phi.T, aweights=a, ddof=0)).trace()

    def energy(theta):
        w, u = theta[1:], phi @ theta[1:] + theta[0]
        return a @ (np.logaddexp(0, u) - y * u) + lam * a.sum() * total_variance / 2 * w @ G @ w

    theta = minimize(energy, np.zeros(26), method="BFGS", jac="3-point", tol=1e-9).x
    model = EnergyRLRClassifier(c, lam).fit(X, y, sample_weight=a)
    np.testing.assert_allclose(model.decision_function(X), phi @ theta[1:] + theta[0], atol=1e-3)


def error_of(**params):
    """Return how far the probabilities of new rows are from the true ones."""
    X, y, p = noisy(2600)
    model = EnergyRLRClassifier(**params).fit(X[:600], y[:600])
    return np.abs(model.predict_proba(X[600:])[:, 1] - p[600:]).mean()


def test_with_no_lam_the_evidence_finds_one_nearly_as_good_as_the_best():
    best = min(error_of(c=0.3, lam=lam) for lam in (1e-2, 1e-3, 1e-4, 1e-5))
    assert error_of(c=0.3) < 1.15 * best


def test_kernels_alone_tune_themselves_better_than_that():
    assert error_of(terms=False) < error_of(c=0.3)


def test_kernels_alone_learn_a_fine_pattern():
    X = np.random.default_rng(0).uniform(0, 6, size=(2000, 2))
    y = np.floor(X).sum(axis=1) % 2
    model = EnergyRLRClassifier(terms=False).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.85


@pytest.mark.parametrize("c", ["auto", 0.5])
def test_constant_column_does_not_change_the_fit(c):
    X, y, _ = noisy(80)
    model = EnergyRLRClassifier(c, 1e-3).fit(np.insert(X, 1, 0.1, axis=1), y)
    expected = EnergyRLRClassifier(c, 1e-3).fit(X, y).predict_proba(X)
    found = model.predict_proba(np.insert(X, 1, 99.0, axis=1))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_fit_depends_on_the_seed_and_not_on_row_order():
    X, y, _ = noisy(120)

    def fitted(rows, **params):
        return GivenKernel(n_centers=10, **params).fit(X[rows], y[rows]).predict_proba(X)

    forwards, backwards = slice(None), slice(None, None, -1)
    np.testing.assert_array_equal(fitted(forwards), fitted(backwards))
    assert not np.allclose(fitted(forwards), fitted(forwards, random_state=1))


@pytest.mark.parametrize("lam", ["auto", 1e-12])
def test_separable_classes_give_finite_values(lam):
    X, y = make_blobs(60, centers=[[-9, 0], [9, 0]], random_state=0)
    model = GivenKernel(lam=lam).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
    assert model.score(X, y) == 1


@pytest.mark.parametrize("c", [1e-12, 1e12])
@pytest.mark.parametrize("lam", [1e-30, 1e30])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_extreme_settings_give_finite_values(c, lam):
    X, y, _ = noisy(40)
    assert np.isfinite(EnergyRLRClassifier(c, lam).fit(X, y).decision_function(X)).all()


def test_rows_far_from_the_data_get_the_intercept():
    X, y, _ = noisy(40)
    u = GivenKernel().fit(X, y).decision_function([[1e4, 0, 0], [1e200, -1e200, 0]])
    assert u[0] == pytest.approx(u[1])


def test_class_weight_is_sample_weight_by_class_in_any_unit():
    X, y, _ = noisy(120)
    expected = GivenKernel(class_weight={0: 1, 1: 1.5}).fit(X, y).predict_proba(X)
    for unit in (1e-6, 1.0, 1e3):
        model = GivenKernel().fit(X, y, sample_weight=unit * np.where(y, 1.5, 1))
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-4)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_class_without_weight_is_never_predicted(class_weight):
    X, y = make_blobs(60, centers=3, random_state=0)
    model = GivenKernel(class_weight=class_weight).fit(X, y, sample_weight=y != 2)
    assert model.predict_proba(X)[:, 2].max() < 0.01


def test_long_table_is_fitted_whole_and_not_only_its_sample():
    X, y, p = noisy(60_000)
    model = GivenKernel(c=0.2, n_centers=60).fit(X, y)
    assert np.abs(model.predict_proba(X)[:, 1] - p).mean() < 0.01
    # The intercept's own optimality condition holds only if every row was used.
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=5e-4)


def test_long_table_with_a_weight_for_each_row_matches_its_merged_short_form():
    X, y, _ = noisy(100)
    a = np.random.default_rng(0).uniform(0, 2, size=(80, 100))
    short = EnergyRLRClassifier(3.0, 1e-3, tol=1e-10).fit(X, y, a.sum(axis=0))
    long = EnergyRLRClassifier(3.0, 1e-3, tol=1e-10)
    long.fit(np.tile(X, (80, 1)), np.tile(y, 80), a.ravel())
    np.testing.assert_allclose(long.predict_proba(X), short.predict_proba(X), atol=5e-3)


@pytest.mark.slow
def test_memory_never_holds_rows_by_centres():
    X, y, _ = noisy(120_000)
    tracemalloc.start()
    model = EnergyRLRClassifier(8.0, 1e-4, 200).fit(X, y)
    model.predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(X) * 200 * 8 / 3


@pytest.mark.parametrize("n_rows", [100, 8000])
def test_stopping_short_warns(n_rows):
    X, y, _ = noisy(n_rows)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = EnergyRLRClassifier(1.0, 1e-5, 30, max_iter=1).fit(X, y)
    assert model.n_iter_ == 1


def test_too_many_centres_are_refused():
    X, y, _ = noisy(6000)
    with pytest.raises(ValueError, match="n_centers=5001 is over the limit of 5000"):
        GivenKernel(n_centers=5001).fit(X, y)


@pytest.mark.parametrize(
    ("params", "weights", "message"),
    [
        ({"c": 0}, None, "'c' parameter"),
        ({"lam": "best"}, None, "'lam' parameter"),
        ({"n_centers": 2.5}, None, "'n_centers' parameter"),
        ({"class_weight": {0: -1, 1: 1}}, None, "class_weight must be finite and not negative"),
        ({"class_weight": {0: 0, 1: 1}}, None, "two classes or more"),
        ({}, [1, 1, -1, 1], "Negative values"),
        ({}, [1, 0, 1, 0], "two classes or more"),
    ],
)
def test_bad_input_is_refused_with_its_cause(params, weights, message):
    with pytest.raises(ValueError, match=message):
        GivenKernel(**params).fit(np.eye(4), [0, 1, 0, 1], sample_weight=weights)


@pytest.mark.parametrize("units", [[1e-200, 1, 1e200], [3, 1e5, 0.1]])
def test_with_no_c_the_units_of_the_features_do_not_matter(units):
    X, y, _ = noisy(60)
    expected, found = (
        EnergyRLRClassifier(lam=1e-3).fit(x, y).predict_proba(x) for x in (X, (X + 100) * units)
    )
    np.testing.assert_allclose(found, expected, atol=1e-4)

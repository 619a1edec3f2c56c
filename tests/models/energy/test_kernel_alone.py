"""EnergyRLRClassifier with the kernel alone, as its users see it."""

import tracemalloc
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, recall_score, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from rlr import EnergyRLRClassifier

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error:Newton")
KernelAlone = partial(EnergyRLRClassifier, terms=False)


def noisy(n, d=3, seed=0, offset=0.0):
    """Return rows, labels, and the true probabilities from which the labels were drawn."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    p = expit(2 * X[:, 0] * X[:, 1] + X[:, 0] + offset)
    return X, (rng.random(n) < p).astype(int), p


@cache
def default_probabilities(n):
    X, y, _ = noisy(n)
    return KernelAlone().fit(X, y).predict_proba(X)


@parametrize_with_checks([KernelAlone(lam=1e-3, weights_are_counts=True)])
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
    model = KernelAlone(c, lam).fit(X, y, sample_weight=a)
    np.testing.assert_allclose(model.decision_function(X), phi @ theta[1:] + theta[0], atol=1e-3)
    assert (model.c_, model.lam_, model.n_centers_) == (c, lam, 25)


def test_probabilities_are_close_to_the_true_ones():
    X, y, p = noisy(3000)
    model = KernelAlone().fit(X[:1000], y[:1000])
    assert np.abs(model.predict_proba(X[1000:])[:, 1] - p[1000:]).mean() < 0.05


def test_several_classes_are_calibrated_and_the_three_outputs_agree():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 2))
    p = softmax(2 * np.column_stack([X, -X]), axis=1)
    y = np.array(list("abcd"))[rng.multinomial(1, p).argmax(axis=1)]
    model = KernelAlone(n_centers=40).fit(X[:400], y[:400])
    probabilities = model.predict_proba(X[400:])
    assert log_loss(y[400:], probabilities) < log_loss(y[400:], p[400:]) + 0.05
    np.testing.assert_allclose(probabilities, softmax(model.decision_function(X[400:]), axis=1))
    np.testing.assert_array_equal(model.predict(X[400:]), model.classes_[probabilities.argmax(1)])


def test_features_that_matter_get_the_largest_scales():
    X, y, _ = noisy(1500, d=8)
    scales = KernelAlone(n_centers=80).fit(X, y).feature_scales_
    assert scales[:2].min() > 2 * scales[2:].max()


def test_scales_are_left_alone_when_the_rows_are_too_few_to_learn_them():
    X, y, _ = noisy(40, d=60)
    scales = KernelAlone().fit(X, y).feature_scales_
    np.testing.assert_allclose(scales, 1 / X.std(axis=0))


def test_a_fine_pattern_gets_narrow_gaussians():
    X = np.random.default_rng(0).uniform(0, 6, size=(2000, 2))
    y = np.floor(X).sum(axis=1) % 2
    model = KernelAlone(n_centers=150).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.85


def test_more_centres_are_tried_only_while_they_help():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 3, size=(900, 4))
    hard, easy = np.floor(X[:, :3]).sum(axis=1) % 2, rng.random(900) < expit(X[:, 0] - 1.5)
    on_hard, on_easy = (KernelAlone(c=4.0).fit(X, y) for y in (hard, easy))
    assert on_hard.n_centers_ > 200
    assert on_hard.search_results_["n_centers"].tolist() == [200, 400, 900]
    assert on_easy.search_results_["n_centers"].tolist() == [200, 400]


def test_search_results_describe_the_leading_model():
    X, y, _ = noisy(150)
    model = KernelAlone().fit(X, y)
    results = pd.DataFrame(model.search_results_)
    leader = results.loc[results.query("share > 0")["loo_loss"].idxmin()]
    assert (leader.c, leader.lam, leader.n_centers) == (model.c_, model.lam_, model.n_centers_)
    assert results["share"].sum() == pytest.approx(1)

    again = KernelAlone(model.c_, model.lam_).fit(X * model.feature_scales_, y)
    assert again.search_results_["loo_loss"][0] == pytest.approx(leader.loo_loss, rel=1e-3)


@settings(derandomize=True, max_examples=5, deadline=None, database=None)
@given(st.lists(st.integers(-200, 200), min_size=3, max_size=3), st.floats(-1e4, 1e4))
def test_units_and_offsets_do_not_change_the_default_fit(exponents, offset):
    X, y, _ = noisy(60)
    moved = (X + offset) * 10.0 ** np.array(exponents)
    expected = default_probabilities(60)
    found = KernelAlone().fit(moved, y).predict_proba(moved)
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("c", ["auto", 0.5])
def test_constant_column_does_not_change_the_fit(c):
    X, y, _ = noisy(80)
    model = KernelAlone(c).fit(np.insert(X, 1, 0.1, axis=1), y)
    expected = KernelAlone(c).fit(X, y).predict_proba(X)
    found = model.predict_proba(np.insert(X, 1, 99.0, axis=1))
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert model.feature_scales_[1] == 0


def test_one_gross_outlier_does_not_erase_its_feature():
    X, _, _ = noisy(200)
    y = X[:, 0] > 0
    X[0, 0] = 1e9
    assert KernelAlone(n_centers=50).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.9


def test_constant_table_predicts_the_class_shares():
    model = KernelAlone().fit(np.ones((20, 2)), np.arange(20) < 5)
    np.testing.assert_allclose(model.predict_proba([[1, 1], [7, 0]]), [[0.75, 0.25]] * 2)


def test_fit_depends_on_the_seed_and_not_on_row_order():
    X, y, _ = noisy(120)

    def fitted(rows, **params):
        return KernelAlone(n_centers=10, **params).fit(X[rows], y[rows]).predict_proba(X)

    forwards, backwards = slice(None), slice(None, None, -1)
    np.testing.assert_array_equal(fitted(forwards), fitted(backwards))
    assert not np.allclose(fitted(forwards), fitted(forwards, random_state=1))


@pytest.mark.parametrize("lam", ["auto", 1e-12])
def test_separable_classes_give_finite_values(lam):
    X, y = make_blobs(60, centers=[[-9, 0], [9, 0]], random_state=0)
    model = KernelAlone(lam=lam).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
    assert model.score(X, y) == 1


@pytest.mark.parametrize("c", [1e-12, 1e12])
@pytest.mark.parametrize("lam", [1e-30, 1e30])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_extreme_settings_give_finite_values(c, lam):
    X, y, _ = noisy(40)
    assert np.isfinite(KernelAlone(c, lam).fit(X, y).decision_function(X)).all()


def test_rows_far_from_the_data_get_the_intercept():
    X, y, _ = noisy(40)
    u = KernelAlone().fit(X, y).decision_function([[1e4, 0, 0], [1e200, -1e200, 0]])
    assert u[0] == pytest.approx(u[1])


def test_copies_of_rows_do_not_fool_the_tuning():
    X, y, _ = noisy(100)
    expected = default_probabilities(100)
    found = KernelAlone().fit(np.tile(X, (5, 1)), np.tile(y, 5)).predict_proba(X)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_few_rows_repeated_with_conflicting_labels_get_their_frequencies():
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    frequencies = np.array([0.1, 0.8, 0.9, 0.3])
    y = (np.arange(100) < 100 * frequencies[:, None]).ravel()
    model = KernelAlone().fit(corners.repeat(100, axis=0), y)
    np.testing.assert_allclose(model.predict_proba(corners)[:, 1], frequencies, atol=0.03)


def test_one_to_a_hundred_imbalance_is_ranked_and_calibrated_and_can_be_balanced():
    X, y = make_blobs([1000, 10], centers=[[0, 0], [2, 2]], random_state=0)
    X_new, y_new = make_blobs([10_000, 100], centers=[[0, 0], [2, 2]], random_state=1)
    plain = KernelAlone(n_centers=50).fit(X, y)
    p = plain.predict_proba(X_new)[:, 1]
    assert roc_auc_score(y_new, p) > 0.93
    assert p.mean() == pytest.approx(0.01, abs=0.004)

    balanced = KernelAlone(n_centers=50, class_weight="balanced").fit(X, y)
    recalls = [recall_score(y_new, model.predict(X_new)) for model in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.2


def test_class_weight_is_sample_weight_by_class_in_any_unit():
    X, y, _ = noisy(120)
    expected = KernelAlone(class_weight={0: 1, 1: 1.5}).fit(X, y).predict_proba(X)
    for unit in (1e-6, 1.0, 1e3):
        model = KernelAlone().fit(X, y, sample_weight=unit * np.where(y, 1.5, 1))
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-4)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_class_without_weight_is_never_predicted(class_weight):
    X, y = make_blobs(60, centers=3, random_state=0)
    model = KernelAlone(class_weight=class_weight).fit(X, y, sample_weight=y != 2)
    assert model.predict_proba(X)[:, 2].max() < 0.01


def test_long_table_is_fitted_whole_and_not_only_its_sample():
    X, y, p = noisy(60_000)
    model = KernelAlone(n_centers=60).fit(X, y)
    assert np.abs(model.predict_proba(X)[:, 1] - p).mean() < 0.01
    # The intercept's own optimality condition holds only if every row was used.
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=5e-4)


def test_long_table_with_a_weight_for_each_row_matches_its_merged_short_form():
    X, y, _ = noisy(100)
    a = np.random.default_rng(0).uniform(0, 2, size=(80, 100))
    short = KernelAlone(3.0, 1e-3, tol=1e-10).fit(X, y, a.sum(axis=0))
    long = KernelAlone(3.0, 1e-3, tol=1e-10)
    long.fit(np.tile(X, (80, 1)), np.tile(y, 80), a.ravel())
    assert long.lam_ == 1e-3
    np.testing.assert_allclose(long.predict_proba(X), short.predict_proba(X), atol=5e-3)


def test_memory_never_holds_rows_by_centres():
    X, y, _ = noisy(120_000)
    tracemalloc.start()
    model = KernelAlone(8.0, 1e-4, 200).fit(X, y)
    model.predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 0.25 * len(X) * model.n_centers_ * 8


@pytest.mark.parametrize("n_rows", [100, 8000])
def test_stopping_short_warns(n_rows):
    X, y, _ = noisy(n_rows)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = KernelAlone(1.0, 1e-5, 30, max_iter=1).fit(X, y)
    assert model.n_iter_ == 1


def test_too_many_centres_are_refused():
    X, y, _ = noisy(6000)
    with pytest.raises(ValueError, match="n_centers=5001 is over the limit of 5000"):
        KernelAlone(n_centers=5001).fit(X, y)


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
        KernelAlone(**params).fit(np.eye(4), [0, 1, 0, 1], sample_weight=weights)

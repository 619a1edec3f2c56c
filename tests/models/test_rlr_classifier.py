import re
import tracemalloc
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from rlr import RLRClassifier

X, Y = scale(load_iris().data), load_iris().target


@parametrize_with_checks([RLRClassifier(), RLRClassifier(damping="adaptive", max_iter=5)])
@pytest.mark.slow
def test_passes_scikit_learns_checks(estimator, check):
    check(estimator)


def test_more_classes_are_fitted_one_against_the_rest():
    u = RLRClassifier(solver="direct").fit(X, Y).decision_function(X)
    for k in range(3):
        assert_allclose(u[:, k], RLRClassifier(solver="direct").fit(X, k == Y).decision_function(X))


def test_probabilities_are_as_good_as_logistic_regressions_and_change_no_decision():
    rows, y = load_breast_cancer(return_X_y=True)
    train, test = scale(rows)[::2], scale(rows)[1::2]
    model, plain = RLRClassifier().fit(train, y[::2]), RLRClassifier().fit(train, y[::2], 0)
    oracle = LogisticRegression().fit(train, y[::2])
    ours, theirs = (log_loss(y[1::2], each.predict_proba(test)) for each in (model, oracle))
    assert ours < 1.5 * theirs
    assert_array_equal(model.decision_function(test), plain.decision_function(test))
    assert_array_equal(model.predict_proba(test).argmax(axis=1), plain.predict(test))
    assert not hasattr(plain, "predict_proba")


def test_a_model_that_memorises_noise_is_not_sure_of_new_rows():
    rows, y = np.random.default_rng(0).normal(size=(400, 4)), np.arange(400) % 2
    model = RLRClassifier(c=5).fit(rows[:200], y[:200])
    assert model.score(rows[:200], y[:200]) > 0.95
    assert log_loss(y[200:], model.predict_proba(rows[200:])) < 0.71


def test_labels_come_back_as_they_were_given():
    names = np.array(["z", "None", "007"])
    assert (RLRClassifier(c=1).fit(X, names[Y]).predict(X) == names[Y]).mean() > 0.9


def test_a_distant_row_is_classified_by_u_where_the_sigmoid_has_lost_it():
    model = RLRClassifier(c=2).fit([[-1.0], [1.0]], [0, 1])
    assert_array_equal(model.predict_proba([[-15], [15]]), 0.5)
    assert_array_equal(model.predict([[-15], [15]]), [0, 1])


def test_too_many_rows_are_refused_before_any_kernel_is_allocated():
    rows = np.zeros((10_001, 2))
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"at most 10,000 .* EnergyRLRClassifier"):
        RLRClassifier().fit(rows, np.arange(len(rows)) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


def test_a_broken_iteration_is_an_error_that_names_the_remedy():
    with pytest.raises(ValueError, match="Raise lam or eta"):
        RLRClassifier(lam=0, eta=1e-30).fit(X, Y)


def test_a_whole_grid_at_once_equals_point_by_point():
    grid = [
        {"c": c, "lam": lam, "max_iter": n} for lam in (0.1, 3) for c in (0.2, 2) for n in (1, 40)
    ]
    outputs = RLRClassifier(eta=2).predict_grid(X[::2], Y[::2], X[1::2], grid, calibration_folds=3)
    for point, (labels, u, probabilities) in zip(grid, outputs, strict=True):
        model = RLRClassifier(eta=2, **point).fit(X[::2], Y[::2])
        assert_array_equal(labels, model.predict(X[1::2]))
        assert_allclose(u, model.decision_function(X[1::2]), atol=1e-3 * np.abs(u).max())
        assert_allclose(probabilities, model.predict_proba(X[1::2]), atol=1e-3)


WINE, VINEYARDS = load_wine(return_X_y=True)
WIDE = np.random.default_rng(0).standard_normal((len(WINE), 1000))


@pytest.mark.parametrize("rows", [WINE * 10, WIDE], ids=["unscaled", "wide"])
@pytest.mark.parametrize("copies", [1, 2])
def test_gaussians_that_reach_no_other_row_are_warned_of_with_a_remedy_that_works(rows, copies):
    rows, labels = np.tile(rows, (copies, 1)), np.tile(VINEYARDS, copies)
    with pytest.warns(UserWarning, match="do not reach") as caught:
        RLRClassifier(max_iter=1).fit(rows, labels)
    assert caught[0].filename == __file__
    advised = float(re.search(r"near (\S+),", str(caught[0].message))[1])
    with warnings.catch_warnings(action="error"):
        RLRClassifier(c=advised, max_iter=1).fit(scale(rows), labels)


def test_a_grid_warns_once_and_only_if_no_candidate_reaches():
    model = RLRClassifier(max_iter=1)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict_grid(WIDE, VINEYARDS, WIDE, [{"c": 1}, {"c": 0.001}])
        model.fit(np.ones((4, 2)), [0, 1, 0, 1])
        assert not caught
        model.predict_grid(WIDE, VINEYARDS, WIDE, [{"c": 1}, {"c": 0.1}])
    [warning] = caught
    assert "reach from one row to the next at c=0.1" in str(warning.message)

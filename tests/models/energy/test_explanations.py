"""Curves, bands, importances and term contributions."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import make_blobs

from rlr import EnergyRLRClassifier, EnergyRLRRegressor

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
CURVES = {"x0": lambda x: np.sin(3 * x), "x1": lambda x: 1.5 * (x > 0.3), "x2": lambda x: x**2}
SEEDS = range(5)


def known(estimator, seed, n=2000):
    """Fit three curves, one with a jump, and the product of x3 and x4, among ten features."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, size=(n, 10))
    u = sum(f(X[:, j]) for j, f in enumerate(CURVES.values())) + 2 * X[:, 3] * X[:, 4] - 1
    y = rng.random(n) < expit(u) if estimator is EnergyRLRClassifier else rng.normal(u)
    return X, estimator(n_centers=50).fit(X, y)


def beside_truth(X, model, name):
    true = CURVES[name]
    curve = model.curve(name)
    return curve.assign(true=true(curve["value"]) - true(X[:, int(name[1:])]).mean())


@pytest.fixture(scope="module", params=[EnergyRLRClassifier, EnergyRLRRegressor])
def fits(request):
    return [known(request.param, seed) for seed in SEEDS]


def test_the_curves_and_the_pair_are_found_among_noise(fits):
    for X, model in fits:
        importances = pd.Series(model.term_importances_)
        assert set(importances.nlargest(4).index) == {*CURVES, "x3 × x4"}
        assert model.feature_importances_[:5].min() > model.feature_importances_[5:].max()
        for name in CURVES:
            curve = beside_truth(X, model, name)
            assert (curve["effect"] - curve["true"]).abs().mean() < 0.15


def test_a_jump_is_sharp_and_a_smooth_curve_gets_none():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, size=(1000, 2))
    y = rng.normal(np.sin(3 * X[:, 0]) + 1.5 * (X[:, 1] > 0.3), 0.5)
    model = EnergyRLRRegressor(n_centers=30).fit(X, y)
    smooth, jumping = (model.curve(j).set_index("value")["effect"].diff() for j in (0, 1))
    assert jumping.max() == pytest.approx(1.5, abs=0.3)
    assert jumping.idxmax() == pytest.approx(0.3, abs=0.02)
    assert smooth.abs().max() < 0.1


def test_the_bands_cover_about_95_percent_of_the_true_curves(fits):
    curves = pd.concat(beside_truth(*fit, name) for fit in fits for name in CURVES)
    assert 0.9 < curves["true"].between(curves["low"], curves["high"]).mean() < 0.99


def test_each_features_contribution_is_its_curve_at_the_rows_value(fits):
    X, model = fits[0]
    terms = model.explain(X[:50])
    assert list(terms) == ["intercept", *model.term_importances_]
    for j, column in enumerate(X[:50].T):
        curve = model.curve(j)
        expected = np.interp(column, curve["value"], curve["effect"])
        np.testing.assert_allclose(terms[f"x{j}"], expected, atol=1e-5)


def test_a_term_depends_on_its_own_features_and_no_others(fits):
    X, model = fits[0]
    before = model.explain(X[:50]).drop(columns="all features")
    for j in range(X.shape[1]):
        rows = X[:50].copy()
        rows[:, j] = X[50:100, j]
        changed = (model.explain(rows)[before.columns] != before).any()
        assert list(changed) == [f"x{j}" in term.split(" × ") for term in before]


def test_contributions_recover_the_true_terms_and_leave_a_small_remainder(fits):
    for X, model in fits:
        terms = model.explain(X)
        truth = {name: true(X[:, int(name[1:])]) for name, true in CURVES.items()}
        truth["x3 × x4"] = 2 * X[:, 3] * X[:, 4]
        for name, true in truth.items():
            assert np.abs(terms[name] - (true - true.mean())).mean() < 0.15
        np.testing.assert_allclose(terms["intercept"], sum(truth.values()).mean() - 1, atol=0.15)
        # Each true term has a mean absolute size of 0.25 or more.
        assert terms["all features"].abs().mean() < 0.15


def test_distant_and_missing_values_get_finite_contributions(fits):
    _, model = fits[0]
    assert np.isfinite(model.explain([[50.0] * 10, [np.nan] * 10])).all(axis=None)


def test_importances_are_shares_of_the_mean_absolute_effect(fits):
    X, model = fits[0]
    sizes = model.explain(X).drop(columns="intercept").abs().mean()
    # They are averaged over a sample of the rows.
    np.testing.assert_allclose([*model.term_importances_.values()], sizes / sizes.sum(), atol=0.01)
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_pure_noise_gets_the_base_rate():
    errors = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(1000, 10)), rng.random(500) < 0.3
        p = EnergyRLRClassifier(n_centers=50).fit(X[:500], y).predict_proba(X[500:])[:, 1]
        mean = EnergyRLRRegressor(n_centers=50).fit(X[:500], y).predict(X[500:])
        errors.append([np.abs(p - y.mean()).mean(), np.abs(mean - y.mean()).mean()])
    # The base rate's own standard error is 0.02.
    assert np.mean(errors, axis=0).max() < 0.015


@pytest.mark.parametrize("shape", [(60, 300), (200, 8)])
def test_a_learnt_metric_finds_nothing_in_pure_noise(shape):
    rng = np.random.default_rng(0)
    X, new, y = *rng.normal(size=(2, *shape)), rng.normal(size=shape[0])
    assert np.abs(EnergyRLRRegressor().fit(X, y).predict(new) - y.mean()).mean() < 0.05


def test_the_remainder_holds_what_no_curve_or_pair_can():
    X = np.random.default_rng(0).uniform(-1, 1, size=(400, 4))
    together = 6 * X[:, :3].prod(axis=1)
    terms = EnergyRLRRegressor().fit(X, together + 2 * X[:, 3]).explain(X)
    assert np.corrcoef(terms["all features"], together)[0, 1] > 0.9
    assert np.corrcoef(terms["x3"], X[:, 3])[0, 1] > 0.99


def test_several_classes_get_a_row_and_a_curve_for_each_class():
    X, y = make_blobs(90, centers=3, random_state=0)
    frame = pd.DataFrame(X, np.arange(90) + 100, ["a", "b"])
    model = EnergyRLRClassifier().fit(frame, np.array(["u", "v", "w"])[y])
    sums = model.explain(frame).sum(axis=1).unstack("class")
    assert (list(sums.index), list(sums)) == (list(frame.index), ["u", "v", "w"])
    np.testing.assert_allclose(sums, model.decision_function(frame))
    curve = model.curve("b")
    assert list(curve) == ["class", "value", "effect", "low", "high"]
    of_v = curve[curve["class"] == "v"]
    expected = np.interp(frame["b"], of_v["value"], of_v["effect"])
    np.testing.assert_allclose(model.explain(frame)["b"].xs("v", level=1), expected, atol=1e-5)


def test_a_categorys_curve_gives_each_level_and_missing_values_with_the_band_of_its_mean():
    ward = np.repeat(np.array(["a", "b", None]), [400, 400, 25])
    y = np.repeat([0.0, 3.0, 6.0], [400, 400, 25]) + np.random.default_rng(0).normal(size=825)
    model = EnergyRLRRegressor().fit(pd.DataFrame({"ward": ward}), y)
    curve = model.curve("ward")
    terms = model.explain(pd.DataFrame({"ward": ["a", "b", None]}))
    np.testing.assert_allclose(terms["ward"], curve["effect"])
    assert curve["value"].fillna("missing").tolist() == ["a", "b", "missing"]
    means = np.array([y[:400].mean(), y[400:800].mean(), y[800:].mean()])
    np.testing.assert_allclose(curve["effect"], means - y.mean(), atol=0.05)
    assert (curve["high"] - curve["effect"])[2] == pytest.approx(1.96 / 25**0.5, rel=0.1)


def test_a_column_named_like_another_term_keeps_a_term_of_its_own():
    X = np.random.default_rng(0).normal(size=(60, 2))
    frame = pd.DataFrame(X, columns=["intercept", "all features"])
    model = EnergyRLRRegressor().fit(frame, X[:, 0])
    terms = model.explain(frame)
    assert list(terms)[:3] == ["intercept", "intercept (2)", "all features (2)"]
    np.testing.assert_allclose(terms.sum(axis=1), model.predict(frame))
    pd.testing.assert_frame_equal(model.curve("intercept (2)"), model.curve("intercept"))
    with pytest.raises(ValueError, match="No feature is 'age'"):
        model.curve("age")


def test_the_kernel_alone_is_one_term_and_has_no_curves():
    X = np.random.default_rng(0).normal(size=(150, 3))
    model = EnergyRLRClassifier(0.3, 1e-3).fit(X, X[:, 1] > 0)
    assert model.term_importances_ == {"all features": 1}
    assert model.feature_importances_.argmax() == 1
    np.testing.assert_allclose(model.explain(X).sum(axis=1), model.decision_function(X))
    with pytest.raises(ValueError, match="no curves"):
        model.curve(0)

"""Both estimators with their defaults, on tables as people hold them."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.special import expit, softmax
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_blobs
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.metrics import log_loss, r2_score, recall_score, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from rlr import EnergyRLRClassifier, EnergyRLRRegressor

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
both = pytest.mark.parametrize("estimator", [EnergyRLRClassifier, EnergyRLRRegressor])


def mixed(n, seed=0):
    """Return a frame of every kind of column, and a score that depends on each."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "dose": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
            "visits": np.floor(rng.lognormal(1, 1.5, n)),
            "ward": pd.Categorical(rng.choice(["a", "b", "c", None], n)),
            "smokes": rng.random(n) < 0.4,
        }
    )
    ward = frame["ward"].astype(object).map({"a": -1, "b": 1, "c": 0}).fillna(2).astype(float)
    score = frame["dose"].fillna(-2) + np.log1p(frame["visits"]) + ward + frame["smokes"] - 2
    return frame, score.to_numpy()


def target(estimator, score, seed=0):
    noisy = score + np.random.default_rng(seed + 99).logistic(size=len(score))
    return noisy > 0 if is_classifier(estimator()) else noisy


def value(model, X):
    return model.decision_function(X) if is_classifier(model) else model.predict(X)


@cache
def plain_fit(estimator, **params):
    """Return 100 mixed rows, their targets, and the values there of a model fitted to them."""
    frame, score = mixed(100)
    y = target(estimator, score)
    return frame, y, value(estimator(**params).fit(frame, y), frame)


@parametrize_with_checks([EnergyRLRClassifier(), EnergyRLRRegressor()])
@pytest.mark.slow
def test_passes_scikit_learns_checks(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__:
        estimator = clone(estimator).set_params(weights_are_counts=True)
    check(estimator)


@both
def test_categories_missing_values_booleans_and_skewed_counts_are_all_learnt(estimator):
    frame, score = mixed(2000)
    model = estimator(n_centers=50).fit(frame[:1000], target(estimator, score[:1000]))
    assert r2_score(score[1000:], value(model, frame[1000:])) > 0.93


@both
@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.astype(object),
        lambda frame: frame.astype({"ward": "string"}),
        lambda frame: frame.astype({"dose": "Float64", "visits": "Int64", "smokes": "boolean"}),
        lambda frame: frame.assign(ward=frame["ward"].cat.set_categories(["z", "c", "b", "a"])),
        lambda frame: frame.assign(visits=pd.to_datetime(frame["visits"], unit="D")),
        lambda frame: frame.to_numpy(),
        lambda frame: frame.to_numpy().tolist(),
    ],
    ids=["object", "string", "nullable", "other categories", "dates", "array", "lists"],
)
def test_the_way_a_table_is_held_does_not_change_the_fit(estimator, convert):
    frame, y, expected = plain_fit(estimator, n_centers=20)
    found = value(estimator(n_centers=20).fit(convert(frame), y), convert(frame))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_levels_are_matched_by_value_and_an_unseen_one_has_no_effect():
    codes = np.arange(90) % 3
    model = EnergyRLRRegressor().fit(pd.DataFrame({"shop": pd.Categorical(codes)}), codes % 2 * 3)
    for shop in ([1.0, 2.0, 7.0], pd.Categorical([1, 2, 7], [7, 2, 1]), ["1", "2", None]):
        new = pd.DataFrame({"shop": shop})
        np.testing.assert_allclose(model.predict(new)[:2], [3, 0], atol=0.01)
        assert model.explain(new)["shop"][2] == 0
        assert 0 < model.predict(new)[2] < 3


@both
def test_hundreds_of_levels_get_their_effects(estimator):
    rng = np.random.default_rng(0)
    effects, shop = rng.normal(0, 2, 500), rng.integers(500, size=3700)
    frame = pd.DataFrame({"shop": pd.Categorical(shop), "row": [f"r{i}" for i in range(3700)]})
    model = estimator().fit(frame[:2700], target(estimator, effects[shop[:2700]]))
    assert r2_score(effects[shop[2700:]], value(model, frame[2700:])) > 0.55


@both
def test_constant_and_empty_columns_do_not_change_the_fit(estimator):
    frame, y, expected = plain_fit(estimator)
    padded = frame.assign(number=1.0, none=np.nan, word="x", blank=pd.Categorical([None] * 100))
    model = estimator().fit(padded, y)
    found = value(model, padded.assign(number=99.0, none=5.0, word="y", blank="z"))
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert not model.feature_importances_[4:].any()
    assert model.curve("none")["effect"].tolist() == [0]


def test_constant_table_predicts_the_shares_or_the_mean():
    X, y = np.ones((20, 2)), np.arange(20) < 5
    model = EnergyRLRClassifier().fit(X, y)
    np.testing.assert_allclose(model.predict_proba([[1, 1], [7, 0]]), [[0.75, 0.25]] * 2)
    assert sum(model.term_importances_.values()) == 1
    assert EnergyRLRRegressor().fit(X, y).predict(X[:1]) == pytest.approx(0.25)


def test_constant_target_is_predicted():
    frame, _ = mixed(40)
    np.testing.assert_allclose(EnergyRLRRegressor().fit(frame, [3.5] * 40).predict(frame), 3.5)


@pytest.mark.slow
@both
def test_a_hundred_rows_of_two_thousand_columns_find_a_shared_factor(estimator):
    rng = np.random.default_rng(0)
    factor = rng.normal(size=200)
    X = rng.normal(size=(200, 2000))
    X[:, :200] += factor[:, None] / 2
    model = estimator().fit(X[:100], target(estimator, 4 * factor[:100]))
    assert np.corrcoef(value(model, X[100:]), factor[100:])[0, 1] > 0.85


@both
def test_units_of_features_and_weights_do_not_change_the_fit(estimator):
    frame, score = mixed(100)
    y, weights = target(estimator, score), np.random.default_rng(0).uniform(1, 3, 100)
    expected = value(estimator().fit(frame, y, weights), frame)
    for unit in (1e-200, 1e200):
        moved = frame.assign(dose=(frame["dose"] + 1000) * unit)
        found = value(estimator().fit(moved, y, unit * weights), moved)
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_units_of_the_target_do_not_change_the_fit():
    frame, score = mixed(100)
    y = np.exp(target(EnergyRLRRegressor, score) / 4)
    expected = EnergyRLRRegressor().fit(frame, y).predict(frame)
    for unit in (1e-200, -1e200):
        found = EnergyRLRRegressor().fit(frame, unit * y).predict(frame) / unit
        np.testing.assert_allclose(found, expected, atol=1e-3)


@both
@pytest.mark.parametrize("weights", [[1e15] + [1] * 99, [1e307] * 100, [1e300] + [1e-300] * 99])
def test_huge_weights_give_finite_values(estimator, weights):
    frame, score = mixed(100)
    model = estimator().fit(frame, target(estimator, score), weights)
    assert np.isfinite(value(model, frame)).all()


@both
def test_the_order_of_rows_does_not_change_the_fit(estimator):
    frame, y, expected = plain_fit(estimator)
    np.testing.assert_allclose(value(estimator().fit(frame[::-1], y[::-1]), frame), expected)


@both
def test_copying_every_row_changes_nothing_for_new_rows(estimator):
    X = np.random.default_rng(0).normal(size=(160, 3))
    y, again = target(estimator, 2 * X[:, 0]), np.tile(np.arange(80), 5)
    once, often = (estimator().fit(X[rows], y[rows]) for rows in (slice(80), again))
    np.testing.assert_allclose(value(often, X[80:]), value(once, X[80:]), atol=1e-6)


@both
@pytest.mark.parametrize("held_as", ["category", "number", "four numbers"])
def test_a_lookup_table_is_learnt(estimator, held_as):
    rng = np.random.default_rng(0)
    codes = rng.integers(100, size=5000)
    X = {
        "category": pd.DataFrame({"code": pd.Categorical(codes)}),
        "number": codes[:, None],
        "four numbers": rng.normal(size=(100, 4))[codes],
    }[held_as]
    y = rng.integers(2, size=100)[codes]
    assert estimator().fit(X, y).score(X, y) > 0.999


def test_levels_never_seen_are_predicted_like_the_rare_ones():
    rng = np.random.default_rng(0)
    is_common = rng.random(1500) < 0.5
    titles = np.where(is_common, rng.integers(5, size=1500), 5 + np.arange(1500))
    frame = pd.DataFrame({"title": pd.Categorical(titles), "x": rng.normal(size=1500)})
    y = rng.random(1500) < np.where(is_common, 0.9, 0.1)
    p = EnergyRLRClassifier().fit(frame[:500], y[:500]).predict_proba(frame[500:])[:, 1]
    assert p[~is_common[500:]].mean() == pytest.approx(0.1, abs=0.05)


@pytest.mark.slow
def test_one_feature_among_two_thousand_is_found_in_sixty_rows():
    X = np.random.default_rng(0).normal(size=(360, 2000))
    y = X[:, 0] > 0
    assert EnergyRLRClassifier(n_centers=30).fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.95


@pytest.mark.parametrize("n_classes", [2, 4])
def test_sharp_classes_with_some_random_labels_come_near_the_least_log_loss(n_classes):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(4000, 2))
    p = 0.85 * np.eye(n_classes)[(n_classes * X.mean(axis=1)).astype(int)] + 0.15 / n_classes
    y = rng.multinomial(1, p).argmax(axis=1)
    found = EnergyRLRClassifier(n_centers=20).fit(X[:2000], y[:2000]).predict_proba(X[2000:])
    assert log_loss(y[2000:], found) < log_loss(y[2000:], p[2000:]) + 0.05


@both
def test_the_names_of_levels_do_not_change_the_fit(estimator):
    frame, score = mixed(150)
    codes, y = np.random.default_rng(0).integers(60, size=150), target(estimator, score)
    names = [[f"{sign * code + 200}a" for code in codes] for sign in (1, -1)]
    tables = [frame.assign(ward=wards, visits=score) for wards in names]
    np.testing.assert_array_equal(*(value(estimator().fit(table, y), table) for table in tables))


def test_a_few_rows_repeated_with_conflicting_labels_get_their_frequencies():
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    frequencies = np.array([0.1, 0.8, 0.9, 0.3])
    y = (np.arange(100) < 100 * frequencies[:, None]).ravel()
    model = EnergyRLRClassifier().fit(corners.repeat(100, axis=0), y)
    np.testing.assert_allclose(model.predict_proba(corners)[:, 1], frequencies, atol=0.03)


def test_a_tally_of_counts_is_trusted_as_far_as_its_counts_go():
    cells = np.indices((3, 3, 3)).reshape(3, -1).T
    p = np.random.default_rng(0).uniform(0.3, 0.7, 27)
    counts = np.concatenate([1 - p, p]) * 5000
    model = EnergyRLRClassifier(weights_are_counts=True)
    model.fit(np.tile(cells, (2, 1)), np.repeat([0, 1], 27), counts)
    np.testing.assert_allclose(model.predict_proba(cells)[:, 1], p, atol=0.02)


def test_held_out_error_is_honest_where_the_features_could_fit_every_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 300))
    y = 2 * X[:, 0] + X[:, 1] + rng.normal(size=100)
    # The noise alone is a sixth of the variance.
    assert r2_score(y, EnergyRLRRegressor().fit(X, y).held_out_predictions()) < 0.95


def test_a_truth_table_repeated_is_learnt():
    corners, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    model = EnergyRLRClassifier().fit(corners.repeat(50, axis=0), y.repeat(50))
    np.testing.assert_allclose(model.predict_proba(corners)[:, 1], y, atol=0.1)


def test_one_to_a_thousand_imbalance_is_ranked_and_calibrated_and_can_be_balanced():
    X, y = make_blobs([8000, 8], centers=[[0, 0], [2, 2]], random_state=0)
    X_new, y_new = make_blobs([50_000, 50], centers=[[0, 0], [2, 2]], random_state=1)
    plain = EnergyRLRClassifier(n_centers=30).fit(X, y)
    p = plain.predict_proba(X_new)[:, 1]
    assert roc_auc_score(y_new, p) > 0.93
    assert p.mean() == pytest.approx(0.001, abs=0.0005)
    balanced = EnergyRLRClassifier(n_centers=30, class_weight="balanced").fit(X, y)
    recalls = [recall_score(y_new, model.predict(X_new)) for model in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.2


@pytest.mark.parametrize("absent", [0, 2])
def test_class_without_weight_is_never_predicted(absent):
    X, y = make_blobs(60, centers=3, random_state=0)
    model = EnergyRLRClassifier().fit(X, y, sample_weight=y != absent)
    assert model.predict_proba([*X, [99, 99]])[:, absent].max() < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_rising_risk_stays_high_beyond_the_training_range(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 10, size=(200, 1))
    model = EnergyRLRClassifier().fit(X, rng.random(200) < expit(X[:, 0] - 5))
    p = model.predict_proba([[-1e300], [-15], [-5], [0], [10], [15], [25], [1e300]])[:, 1]
    assert (np.diff(p) > -1e-9).all()
    assert p[3] < 0.05 < 0.95 < p[4]


def test_several_classes_are_calibrated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 2))
    p = softmax(2 * np.column_stack([X, -X]), axis=1)
    y = np.array(list("abcd"))[rng.multinomial(1, p).argmax(axis=1)]
    probabilities = EnergyRLRClassifier(n_centers=40).fit(X[:400], y[:400]).predict_proba(X[400:])
    assert log_loss(y[400:], probabilities) < log_loss(y[400:], p[400:]) + 0.05


def test_three_features_that_matter_only_together_are_learnt_and_get_the_most_importance():
    X = np.random.default_rng(0).normal(size=(2000, 6))
    y = X[:, :3].prod(axis=1) > 0
    model = EnergyRLRClassifier().fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.85
    assert model.feature_importances_[:3].sum() > 0.75


def test_a_skewed_target_gets_its_mean_and_not_its_median():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    mean = np.exp(0.5 * X[:, :3].sum(axis=1) + 0.5)
    y = mean * rng.lognormal(-0.5, 1, 3000)
    found = EnergyRLRRegressor(n_centers=50).fit(X[:1500], y[:1500]).predict(X[1500:])
    assert found.mean() == pytest.approx(mean[1500:].mean(), rel=0.1)
    assert r2_score(mean[1500:], found) > 0.85


def test_large_targets_that_no_feature_predicts_still_count_in_the_mean():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = 10 + X[:, 0] + rng.normal(size=1000) + 1000 * (np.arange(1000) % 100 == 0)
    found = EnergyRLRRegressor().fit(X[:400], y[:400]).predict(X[400:])
    assert found.mean() == pytest.approx(20, abs=1)


def test_large_targets_that_two_features_predict_together_are_learnt():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    y = 1000 * ((X[:, 0] > 1) & (X[:, 1] > 1)) + rng.normal(size=3000)
    models = EnergyRLRRegressor(), GradientBoostingRegressor(n_estimators=50, random_state=0)
    ours, boosted = (model.fit(X[:700], y[:700]).score(X[700:], y[700:]) for model in models)
    assert ours > boosted - 0.1


def test_one_gross_value_of_a_feature_does_not_move_the_fit():
    X = np.random.default_rng(0).normal(size=(400, 3))
    truth = X[:, 0] + np.sin(2 * X[:, 1])
    y = truth + 0.3 * X[::-1, 2]
    X[1, 0] = 1e9
    assert r2_score(truth[200:], EnergyRLRRegressor().fit(X[:200], y[:200]).predict(X[200:])) > 0.95


def test_a_target_that_decides_the_fit_is_named():
    X = np.random.default_rng(0).normal(size=(60, 1))
    with pytest.warns(UserWarning, match="One target, 9999, holds over 90%"):
        EnergyRLRRegressor(n_centers=5).fit(X, np.append(X[1:], 9999))


def test_huge_targets_that_a_feature_predicts_are_kept():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(400) % 40 == 0, rng.normal(size=400)])
    y = 1000 * X[:, 0] + X[:, 1] + rng.normal(size=400)
    found = EnergyRLRRegressor(n_centers=30).fit(X, y).predict([[1, 0], [0, 0]])
    np.testing.assert_allclose(found, [1000, 0], atol=2)


def test_a_target_that_is_mostly_zero_keeps_its_mean():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    y = (rng.random(2000) < expit(X[:, 0] - 4)) * rng.lognormal(5, 1, 2000)
    found = EnergyRLRRegressor(n_centers=30).fit(X, y).predict(X)
    assert found.mean() == pytest.approx(y.mean(), rel=0.1)


@pytest.mark.slow
@both
def test_long_table_is_fitted_whole_and_alike_on_any_number_of_threads(estimator):
    frame, score = mixed(201_000)
    y, found = target(estimator, score), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            model = estimator(n_centers=20).fit(frame, y)
        found.append(value(model, frame[:20_000]))
    np.testing.assert_array_equal(*found)
    # The sample of 16,000 rows alone scores under 0.999.
    assert r2_score(score[:20_000], found[0]) > 0.9994


def test_long_table_of_several_classes_and_a_rare_one_is_calibrated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 2))
    p = softmax(np.column_stack([X, X.sum(axis=1) - 6]), axis=1)
    y = rng.multinomial(1, p).argmax(axis=1)
    found = EnergyRLRClassifier(n_centers=20).fit(X, y).predict_proba(X)
    assert np.abs(found - p).mean() < 0.004
    assert found[:, 2].mean() == pytest.approx(np.mean(y == 2), rel=0.2)


@pytest.mark.parametrize(
    "model", [EnergyRLRClassifier(), EnergyRLRRegressor(), EnergyRLRClassifier(1.0, 1e-3)]
)
def test_skops_saves_a_model_with_only_rlrs_own_types_trusted(model):
    frame, score = mixed(150)
    frame = frame[["visits", "smokes"]] if model.get_params().get("c") == 1 else frame
    saved = skops.io.dumps(model.fit(frame, target(type(model), score)))
    unknown = skops.io.get_untrusted_types(data=saved)
    assert all(name.startswith("rlr.") for name in unknown)
    loaded = skops.io.loads(saved, trusted=unknown)
    pd.testing.assert_frame_equal(loaded.explain(frame), model.explain(frame))


@both
def test_bad_cells_are_refused_with_their_column(estimator):
    frame, score = mixed(40)
    y = target(estimator, score)
    with pytest.raises(ValueError, match='Column "dose" of X contains infinity'):
        estimator().fit(frame.assign(dose=np.inf), y)
    model = estimator().fit(frame, y)
    with pytest.raises(ValueError, match=r'Column "visits" of X held numbers in fit.*many'):
        model.predict(frame.assign(visits="many"))
    with pytest.raises(ValueError, match="must be in the same order"):
        model.predict(frame.iloc[:, ::-1])


def test_levels_of_one_row_each_do_not_give_the_target_away():
    y = np.random.default_rng(0).random(300) < 0.5
    frame = pd.DataFrame({"name": pd.Categorical(range(300)), "x": np.arange(300) % 7})
    held_out = EnergyRLRClassifier().fit(frame, y).held_out_predictions()
    assert log_loss(y, 1 / (1 + np.exp(-held_out))) > 0.95 * np.log(2)

"""The aliases do what their parameters say, on any target and any number of categories."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rlr import InputError, Learner
from rlr.learners.aliases import ALIASES
from tests.laws.cases import QUICK
from tests.studies import Here, benchmark, classes_table, fit, numbers_table, values


def one_fold(rows):
    return [(np.arange(rows * 2 // 3), np.arange(rows * 2 // 3, rows))]


def predictions(data, alias, **params):
    learner = Learner(alias, params=params)
    results = benchmark(data, learner, cv=one_fold(len(data[1])), metrics=["auc", "r2"])
    assert results.failures.empty, results.failures["error"].iloc[0]
    return results.predictions["score"].to_numpy()


@pytest.mark.parametrize("alias", [alias for alias in ALIASES if ALIASES[alias].regressor])
@pytest.mark.slow
def test_predictions_follow_the_targets_unit_and_offset(alias):
    X, y = numbers_table(150)
    y = (y * 1024).round() / 1024  # So that adding the offset loses no digit.
    plain = predictions((X, y), alias, **QUICK.get(alias, {}))
    for unit, offset in ((1e-6, 0), (1, 1.7e9), (1e12, 0)):
        moved = predictions((X, y * unit + offset), alias, **QUICK.get(alias, {}))
        assert_allclose((moved - offset) / unit, plain, atol=1e-3)


def test_a_linear_svms_coefficients_are_in_the_targets_units():
    X, y = numbers_table()
    learner = Learner("svm", params={"kernel": "linear"})
    results = benchmark((X, 1000 * y), learner, cv=one_fold(90), metrics="r2", diagnose=True)
    found = results.explanations.query("feature == 'x0'")
    effect = found.query("kind == 'effect'")
    slope = np.polyfit(effect["at"].astype(float), effect["value"], 1)[0]
    assert_allclose(found.query("kind == 'coefficient'")["value"], slope * X["x0"][:60].std(ddof=0))


def test_scikit_learns_boosting_does_not_stop_at_once_on_a_small_target():
    X, y = numbers_table(300)
    found = [
        predictions((X, y * unit), "boosting", early_stopping=True) / unit for unit in (1, 1e-6)
    ]
    assert_allclose(*found, atol=1e-3)


@pytest.mark.parametrize(
    "params",
    [{"objective": "poisson"}, {"min_gain_to_split": 3e4}, {"objective": "huber", "alpha": 40}],
    ids=str,
)
@pytest.mark.slow
def test_a_loss_or_parameter_in_the_targets_units_keeps_the_librarys_meaning(params):
    import lightgbm

    X, y = numbers_table(300)
    y = 1000 + 50 * y
    results = benchmark(
        (X, y),
        Learner("lightgbm", params=params | {"n_estimators": 20, "early_stopping_rounds": None}),
        cv={"outer": one_fold(300), "inner": {"model": "sklearn.model_selection.KFold"}},
        metrics="r2",
    )
    oracle = lightgbm.LGBMRegressor(n_estimators=20, learning_rate=0.05, verbose=-1, **params)
    assert_allclose(
        results.predictions["score"], oracle.fit(X[:160], y[:160]).predict(X[200:]), rtol=1e-6
    )


@pytest.mark.parametrize("alias", ["lightgbm", "xgboost", "catboost"])
def test_the_patience_can_be_set(alias):
    X, y = classes_table(300)
    params = {"n_estimators": 150, "learning_rate": 0.3}
    hasty, patient = (
        predictions((X, y), alias, early_stopping_rounds=n, **params) for n in (1, 100)
    )
    assert not np.allclose(hasty, patient)


@pytest.mark.parametrize("alias", ["lightgbm", "xgboost", "catboost", "ebm", "forest", "boosting"])
def test_a_constraint_that_names_a_column_holds_for_that_column(alias):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"kind": rng.choice(list("abc"), 400), "x0": rng.random(400), "age [y]": rng.random(400)}
    )
    y = np.sin(7 * X["age [y]"]) + 3 * X["age [y]"] - 2 * X["x0"]
    key = "monotonic_cst" if alias in ("forest", "boosting") else "monotone_constraints"
    learner = Learner(alias, params=QUICK[alias] | {key: {"age [y]": 1}})
    model = fit(benchmark((X, y), learner, cv=one_fold(400), metrics="r2"), alias)
    line = np.linspace(0, 1, 50)
    by_age, by_x0 = (
        model.predict(X[:50].assign(kind="a", **{moved: line, fixed: 0.5}))["prediction"].to_numpy()
        for moved, fixed in (("age [y]", "x0"), ("x0", "age [y]"))
    )
    assert np.diff(by_age).min() > -1e-9 < 0.5 < by_age[-1] - by_age[0]
    assert by_x0[-1] < by_x0[0]


@pytest.mark.parametrize(
    ("alias", "key", "by_name", "by_position"),
    [
        ("lightgbm", "interaction_constraints", [["c", "b"], ["a"]], [[2, 1], [0]]),
        ("xgboost", "interaction_constraints", [["c", "b"], ["a"]], "[[2, 1], [0]]"),
        ("catboost", "ignored_features", ["b"], [1]),
        ("catboost", "feature_weights", {"b": 0.1}, {1: 0.1}),
        ("ebm", "interactions", [["c", "b"]], [[2, 1]]),
    ],
)
@pytest.mark.slow
def test_other_parameters_take_names_as_they_take_positions(alias, key, by_name, by_position):
    X, y = numbers_table(150)
    data = X.iloc[:, :3].set_axis(list("abc"), axis=1), y
    named, placed, free = (
        predictions(data, alias, **QUICK[alias] | params)
        for params in ({key: by_name}, {key: by_position}, {})
    )
    assert_allclose(named, placed)
    assert not np.allclose(named, free)
    with pytest.raises(InputError, match=f'{key}: "table" has no feature "[bc]"'):
        predictions((X, y), alias, **{key: by_name})


def categories_table(rows, levels):
    rng = np.random.default_rng(0)
    level = rng.integers(levels, size=rows)
    odds = rng.permutation(np.linspace(-4, 4, levels))[level]
    X = pd.DataFrame({"noise": rng.normal(size=rows), "level": pd.Categorical(level)})
    return X, rng.random(rows) < 1 / (1 + np.exp(-odds))


@pytest.mark.parametrize("alias", ["xgboost", "ebm", "linear"])
def test_many_informative_categories_are_kept_and_a_cap_is_set_and_reported(alias):
    whole = {"max_categories": None} if alias == "linear" else {}
    models = {
        "Whole": Learner(alias, params=QUICK.get(alias, {}) | whole),
        "Capped": Learner(alias, params=QUICK.get(alias, {}) | {"max_categories": 32}),
    }
    results = benchmark(categories_table(6000, 150), models, cv=one_fold(6000), metrics="auc")
    assert values(results, "auc")[0] > 0.87 > 0.75 > values(results, "auc")[1]
    assert list(results.tasks["warnings"].str.contains("max_categories")) == [False, True]
    with pytest.raises(InputError, match="max_categories"):
        benchmark("heart", Learner(alias, params={"max_categories": 0}))


def test_lightgbm_sees_a_category_of_four_levels_on_150_rows():
    results = benchmark(categories_table(225, 4), "lightgbm", cv=one_fold(225), metrics="auc")
    assert values(results, "auc") > 0.85


def test_a_parameter_that_the_library_would_ignore_is_refused():
    with pytest.raises(InputError, match='no parameter "depth_of_trees"'):
        benchmark("heart", Learner("lightgbm", grid={"depth_of_trees": [1, 2]}))
    with pytest.raises(InputError, match="validation_size: this would have no effect"):
        benchmark("heart", Learner("ebm", params={"validation_size": 0.3}))
    with pytest.raises(AssertionError, match='no use of "num_leaves"'):
        predictions(numbers_table(), "xgboost", n_estimators=2, num_leaves=4)
    predictions(
        numbers_table(), "xgboost", n_estimators=2, objective="reg:pseudohubererror", huber_slope=2
    )


@pytest.mark.parametrize("alias", ["lightgbm", "xgboost", "catboost", "ebm", "boosting"])
@pytest.mark.slow
def test_the_default_losses_can_be_named(alias):
    for data, loss in ((numbers_table(), "squared_error"), (classes_table(), "log_loss")):
        named = predictions(data, alias, loss=loss, **QUICK[alias])
        assert_allclose(named, predictions(data, alias, **QUICK[alias]))


def test_a_probability_threshold_needs_probabilities_before_anything_is_fitted():
    pool = Here()
    with pytest.raises(InputError, match='"calibrate: true"'):
        pool.benchmark("heart", Learner("svm", threshold=0.2))
    assert not pool.fitted
    with_them = Learner("svm", threshold=0.2, calibrate=True)
    rows = benchmark("heart", with_them, cv=2, metrics="f1").predictions
    assert list(rows["predicted"] == "present") == list(rows["probability"] >= 0.2)


def test_check_refuses_the_papers_rlr_on_more_rows_than_it_takes(tmp_path, rlr_command):
    X, y = classes_table(16_250)
    X.assign(y=y).to_csv(tmp_path / "long.csv", index=False)
    study = "{datasets: [{path: long.csv, target: y}], models: {R: rlr}, bagging: %s}"
    for bagging, status in (("true", 0), ("false", 2)):
        (tmp_path / "study.yaml").write_text(study % bagging)
        found, _, message = rlr_command("check", tmp_path / "study.yaml")
        assert found == status
    assert "at most 10,000 training rows, and would get 13,000" in message

import itertools
import json
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

import rlr
from tests.studies import BAYES, Here, benchmark, classes_table, fit, fit_here, numbers_table

MODELS = {"Linear": {"model": "linear", "trials": 2}, "kNN": "knn", "Bayes": BAYES}


def split(X, y, train):
    table = X.assign(y=y)
    return rlr.Dataset(table[:train], "y", test=table[train:])


def test_it_is_caruanas_selection_on_out_of_fold_predictions():
    X, y = numbers_table(200)
    models = {"Ridge": Ridge(), "kNN": KNeighborsRegressor()}
    folds = KFold(3, shuffle=True, random_state=0)
    held_out = np.array([cross_val_predict(m, X[:150], y[:150], cv=folds) for m in models.values()])

    def error(members):
        return ((held_out[members].mean(axis=0) - y[:150]) ** 2).mean()

    steps = [[]]
    for _ in range(25):
        steps.append(min(([*steps[-1], at] for at in (0, 1)), key=error))
    best = min(steps[1:], key=lambda members: round(error(members), 10))
    assert len(set(best)) == 2
    tested = np.array([m.fit(X[:150], y[:150]).predict(X[150:]) for m in models.values()])

    learners = {name: rlr.Learner(model, preprocess="none") for name, model in models.items()}
    results = benchmark(split(X, y, 150), learners, ensemble=True, metrics="rmse")
    found = results.predictions.query("model == 'Ensemble'")["score"]
    assert_allclose(found, tested[best].mean(axis=0))
    assert_allclose(fit(results, "Ensemble").predict(X[150:])["prediction"], found)


class Peeking(Ridge):
    """Takes validation rows, as a model that stops early does."""

    def fit(self, X, y, validation=None):
        return super().fit(X, y)


@pytest.mark.parametrize("metric", ["rmse", "r2", "mae"])
@pytest.mark.slow
def test_stopping_early_must_gain_a_nat_a_fold_where_the_metric_is_a_likelihood(metric):
    X, y = numbers_table(200)
    folds = KFold(3, shuffle=True, random_state=0)

    def nats(alpha):
        errors = cross_val_predict(Ridge(alpha), X[:150], y[:150], cv=folds) - y[:150]
        return 150 / 2 * np.log(np.mean(errors**2))

    def weight_beside(alpha):
        models = {"Peeking": Peeking(20.0), "Plain": Ridge(alpha)}
        learners = {name: rlr.Learner(model, preprocess="none") for name, model in models.items()}
        results = benchmark(split(X, y, 150), learners, ensemble=True, metrics=metric)
        return results.table("ensemble_weights").set_index("member")["weight"]["Peeking"]

    near, far = (brentq(lambda a, by=by: nats(a) - nats(20) - by, 20, 200) for by in (2.5, 3.5))
    assert (weight_beside(near), weight_beside(far)) == (metric == "mae", 1)


def test_the_saved_ensemble_of_bagged_calibrated_and_cut_models_gives_the_reported_answers(
    tmp_path,
):
    X, y = classes_table(260)
    table = X.assign(y=y)
    table[:200].to_csv(tmp_path / "train.csv", index=False)
    table[200:].to_csv(tmp_path / "test.csv", index=False)
    models = MODELS | {
        "SVM": {"model": "svm", "calibrate": True, "threshold": 0.2, "bagging": 4},
        "No probabilities": "svm",
    }
    results = fit_here(
        tmp_path,
        datasets=[{"path": "train.csv", "target": "y", "test": "test.csv"}],
        models=models,
        metrics=["log_loss", "accuracy"],
        regimes=["default", "tuned"],
        ensemble={"threshold": {"sensitivity": 0.9}},
    )
    [warnings] = results.tasks.query("model == 'Ensemble'")["warnings"]
    assert list(json.loads(warnings)) == [
        "The ensemble leaves out No probabilities, which gives no probabilities."
    ]
    model = fit(results.folder, "Ensemble", out=tmp_path / "model.rlr")
    assert "SVM" in [member["model"] for member in model.params]
    found = rlr.predict(tmp_path / "model.rlr", X[200:])
    reported = results.predictions.query("model == 'Ensemble' and metric == 'log_loss'")
    assert_allclose(found["probability_1"], reported["probability"], atol=1e-12)
    assert found["prediction"].astype(str).tolist() == reported["predicted"].tolist()
    assert found["prediction"].tolist() == list(found["probability_1"] >= model.threshold)


@pytest.mark.slow
def test_with_shuffled_labels_it_stays_at_chance_and_no_test_label_moves_it():
    X, y = classes_table(900, features=12)
    y = np.random.default_rng(0).permutation(y)
    models = MODELS | {"Memory": {"model": "knn", "params": {"n_neighbors": 1}}}
    settings = {"ensemble": True, "metrics": "auc"}
    # The standard error of an AUC on 900 rows is 0.02.
    assert abs(benchmark((X, y), models, **settings).scores("auc")["Ensemble"].item() - 0.5) < 0.05
    first, second = (
        benchmark(split(X, labels, 600), models, **settings).predictions["probability"]
        for labels in (y, np.append(y[:600], 1 - y[600:]))
    )
    pd.testing.assert_series_equal(first, second)


def test_adding_it_to_a_finished_study_of_tuned_models_fits_nothing(tmp_path):
    models = {name: {"model": name, "trials": 2} for name in ("linear", "knn")}
    Here().benchmark("heart", models, tmp_path, sizes=[0.5])
    results = (pool := Here()).benchmark("heart", models, tmp_path, sizes=[0.5], ensemble=True)
    assert not pool.fitted
    assert results.curves.query("model == 'Ensemble'")["value"].notna().sum() == 10


def test_baselines_with_another_ensemble_are_refused_with_a_remedy_that_can_be_followed():
    first = benchmark("heart", {"kNN": "knn", "Bayes": BAYES}, ensemble=True)
    with pytest.raises(rlr.InputError, match='Only one can have "ensemble"'):
        benchmark("heart", {"Linear": "linear"}, ensemble=True, baselines=first.folder)


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_select_by_chooses_its_weights_and_the_methods_tell_of_the_charge(metric, tmp_path, capsys):
    models, settings = {"Peeking": Peeking(), "kNN": "knn"}, {"ensemble": True, "select_by": metric}
    rlr.benchmark(numbers_table(), models, out=tmp_path, cv=2, debug=True, **settings)
    assert "does nothing" not in capsys.readouterr().err
    methods = (tmp_path / "latex" / "methods.tex").read_text(encoding="utf-8")
    assert ("corrected for that in Peeking" in methods) == (metric == "rmse")


def test_the_inner_folds_that_only_it_needs_count_in_its_time_and_not_its_members():
    models = {"Plain": BAYES, "Calibrated": {"model": BAYES, "calibrate": True}}
    with mock.patch("time.process_time", itertools.count().__next__):  # Every fit takes a second.
        folds = benchmark("heart", models, ensemble=True, metrics="auc", cv=2).folds
    seconds = folds.groupby("model")["fit_cpu_seconds"].mean()
    assert dict(seconds) == {"Plain": 1, "Calibrated": 4, "Ensemble": 8}


@pytest.mark.slow
def test_a_model_that_fails_is_left_out():
    broken = {"model": "sklearn.naive_bayes.MultinomialNB"}
    results = benchmark("heart", MODELS | {"Broken": broken}, ensemble=True)
    assert set(results.failures["model"]) == {"Broken"}
    assert results.scores("auc")["Ensemble"].item() > 0.85
    assert "Broken" not in str(fit(results, "Ensemble").params)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protocol": "paper"}, "Use protocol: nested"),
        ({"models": {"Ensemble": "knn"}}, "takes this name"),
        ({"ensemble": {"threshold": 2}}, "ensemble.threshold: the probability"),
        ({"ensemble": {"treshold": 0.3}}, 'Did you mean "threshold"'),
    ],
)
def test_settings_that_do_not_go_with_it_are_refused(settings, message):
    with pytest.raises(rlr.InputError, match=message):
        benchmark("heart", **{"models": MODELS, "ensemble": True} | settings)

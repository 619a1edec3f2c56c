"""Which model `rlr fit` saves, and that its scores flatter it in no way."""

import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline

from rlr import Learner
from tests.studies import Here, benchmark, classes_table, fit, fit_here, merge, numbers_table

OUTER, INNER = (KFold(3, shuffle=True, random_state=seed) for seed in (1, 2))
CV = {"outer": OUTER, "inner": INNER}


def test_every_score_is_of_the_settings_that_the_leading_metric_chose():
    X, y = classes_table(300, weights=[0.85], class_sep=0.8, seed=1)
    grid, names = {"class_weight": [None, "balanced"]}, ["accuracy", "balanced_accuracy"]
    learner = Learner(LogisticRegression(), grid=grid, preprocess="none")
    results = benchmark((X, y), {"M": learner}, cv=CV, metrics=names, rank_by="accuracy")
    search = GridSearchCV(LogisticRegression(), grid, scoring="accuracy", cv=INNER)
    oracle = cross_validate(search, X, y, cv=OUTER, scoring=names)
    expected = {name: oracle[f"test_{name}"].mean() for name in names}
    assert results.scores("balanced_accuracy")["M"].item() > expected["balanced_accuracy"] + 0.03
    assert fit(results, "M").scores == pytest.approx(expected)


def test_under_the_papers_protocol_the_saved_score_is_nested():
    X, y = classes_table(120, class_sep=0.3)
    grid = {"C": [0.001, 0.01, 0.1, 10]}
    learner = Learner(LogisticRegression(), grid=grid, preprocess="none")
    results = benchmark((X, y), {"M": learner}, cv=3, protocol="paper", metrics="accuracy")
    folds = KFold(3, shuffle=True, random_state=0)
    oracle = cross_validate(GridSearchCV(LogisticRegression(), grid, cv=folds), X, y, cv=folds)
    assert fit(results, "M").scores == pytest.approx({"accuracy": oracle["test_score"].mean()})


def test_the_best_of_six_on_noise_is_saved_with_the_score_of_the_choosing():
    rng = np.random.default_rng(1)
    X, y = pd.DataFrame(rng.normal(size=(150, 6))).add_prefix("x"), rng.integers(0, 2, 150)
    pipelines = {
        name: make_pipeline(make_column_transformer(("passthrough", [name])), LogisticRegression())
        for name in X
    }
    models = {name: Learner(model, preprocess="none") for name, model in pipelines.items()}
    results = benchmark((X, y), models, cv=CV, metrics="auc")

    def inner_auc(model, rows):
        scores = cross_val_predict(model, X.iloc[rows], y[rows], cv=INNER, method="predict_proba")
        return roc_auc_score(y[rows], scores[:, 1])

    expected = []
    for train, test in OUTER.split(X):
        model = max(pipelines.values(), key=lambda model, rows=train: inner_auc(model, rows))
        scores = model.fit(X.iloc[train], y[train]).predict_proba(X.iloc[test])
        expected.append(roc_auc_score(y[test], scores[:, 1]))
    saved, reported = fit(results), results.scores("auc").iloc[0]
    assert saved.name == reported.idxmax()
    assert saved.scores["auc"] == pytest.approx(np.mean(expected))
    assert saved.scores["auc"] < reported.max()
    assert fit(results, saved.name).scores["auc"] == reported.max()


def test_the_default_is_the_ensemble_of_those_that_hold_no_rows_and_says_what_is_lost(capsys):
    X, _ = numbers_table(200)
    y = X.sum(axis=1) + X["x1"] ** 2
    trees = Learner("boosting", params={"max_iter": 25, "min_samples_leaf": 5})
    private = {"Linear": "linear", "Trees": trees}
    settings = {"cv": 3, "ensemble": True, "metrics": "rmse"}
    results = benchmark((X, y), {"SVM": Learner("svm", params={"C": 100})} | private, **settings)
    saved, said = fit(results), capsys.readouterr().err
    alone = benchmark((X, y), private, **settings)
    assert (saved.name, saved.holds_rows) == ("Ensemble", False)
    pd.testing.assert_frame_equal(saved.predict(X), fit(alone, "Ensemble").predict(X))
    own, best = alone.scores("rmse")["Ensemble"].item(), results.scores("rmse").iloc[0].min()
    assert saved.scores["rmse"] == pytest.approx(own)
    assert f"better by {own - best:.4g} in RMSE" in said


def test_the_cache_spares_the_outer_fits_and_the_scores_are_the_same_without_it(tmp_path):
    models = {name: {"model": name, "grid": {"C": [0.1, 1]}} for name in ("linear", "logistic_l1")}
    folder = fit_here(tmp_path, cv=2, models=models).folder
    before = sorted(folder.rglob("*"))
    model = (pool := Here()).fit(folder)
    # Two candidates in each of three inner folds of all the rows.
    assert (len(pool.fitted), sorted(folder.rglob("*"))) == (6, before)
    shutil.rmtree(folder / "cache")
    assert fit(folder).scores == model.scores


def test_a_model_that_was_edited_since_its_study_is_scored_again(tmp_path):
    source = "from sklearn.naive_bayes import GaussianNB as Model"
    (tmp_path / "mine.py").write_text(source)
    results = fit_here(tmp_path, cv=2, metrics="auc", models={"A": "mine.Model"})
    shutil.rmtree(results.folder / "cache")
    (tmp_path / "mine.py").write_text("from sklearn.dummy import DummyClassifier as Model")
    assert fit(results.folder, "A").scores["auc"] == 0.5 < results.scores("auc")["A"].item()


def test_a_merge_of_runs_with_other_metrics_is_picked_from_by_its_leading_one(tmp_path):
    runs = [
        benchmark("heart", {name: name}, cv=2, metrics=metrics)
        for name, metrics in (("linear", ["f1", "auc"]), ("logistic_l1", ["mcc", "auc"]))
    ]
    joined = merge(runs, tmp_path / "joined")
    saved = fit(joined)
    assert (saved.name, list(saved.scores)) == (joined.scores("auc").iloc[0].idxmax(), ["auc"])


@pytest.mark.slow
def test_fitting_and_explaining_leave_the_global_generator_alone():
    X, y = numbers_table()
    results = benchmark((X, y), "linear", cv=2)
    np.random.seed(5)  # noqa: NPY002
    fit(results).explain(X[:1])
    assert np.random.random() == np.random.RandomState(5).random()  # noqa: NPY002

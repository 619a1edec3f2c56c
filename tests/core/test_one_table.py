"""Tests on the future or on another file, thresholds, calibration and importances."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics as reference
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from rlr import Dataset, EnergyRLRClassifier, InputError, Learner
from tests.studies import benchmark, classes_table, fit_here, values

INNER = StratifiedKFold(3, shuffle=True, random_state=0)
TRAIN, TEST = np.arange(120), np.arange(120, 180)


class Recorder(GaussianNB):
    calls: ClassVar[list] = []

    def fit(self, X, y):
        self.trained_ = X["day"]
        return super().fit(X[["x0", "x1", "x2"]], y)

    def predict_proba(self, X):
        self.calls.append((self.trained_, X["day"]))
        return super().predict_proba(X[["x0", "x1", "x2"]])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


ADJUSTED = {
    "grid": {"var_smoothing": [1e-9, 1]},
    "calibrate": True,
    "threshold": "f1",
    "preprocess": "none",
}


def test_in_time_every_fit_in_both_loops_comes_strictly_before_what_it_predicts():
    X, y = classes_table(240)
    day = np.random.default_rng(0).integers(24, size=240)
    dates = (pd.Timestamp("2023-12-20") + pd.to_timedelta(day, "D")).strftime("%d/%m/%Y")
    Recorder.calls.clear()
    results = benchmark(
        Dataset(X.assign(day=day, date=dates), y, time="date"),
        Learner(Recorder(), **ADJUSTED),
        cv=3,
    )
    assert len(Recorder.calls) > 3 * 3 * 2
    assert all(trained.max() < tested.min() for trained, tested in Recorder.calls)
    assert [
        sorted(set(day[rows])) for _, rows in results.splits.groupby("fold")["row"]
    ] == np.arange(6, 24).reshape(3, 6).tolist()


@pytest.mark.parametrize("cv", [[(TRAIN, TEST)], PredefinedSplit([-1] * 120 + [0] * 60)])
def test_given_folds_name_the_tables_rows_whatever_their_order_in_time(cv):
    data = Dataset(*classes_table(180), time=np.random.default_rng(0).permutation(180))
    assert sorted(benchmark(data, GaussianNB(), cv=cv).splits["row"]) == list(TEST)


def test_later_rows_move_no_earlier_folds_threshold_or_calibration():
    X, y = classes_table(240)
    X, later = X.assign(day=np.arange(240), when=np.arange(240)), np.arange(240) >= 80
    first, second = (
        benchmark(
            Dataset(X, labels, time="when"), Learner(Recorder(), **ADJUSTED), cv=2, metrics="f1"
        )
        for labels in (y, np.where(later, 1 - y, y))
    )
    assert list(first.folds["threshold"] == second.folds["threshold"]) == [True, False]
    assert_allclose(*(run.predictions.query("fold == 0")["probability"] for run in (first, second)))


def test_on_a_table_that_drifts_the_temporal_score_falls_below_the_shuffled_one():
    rng, when = np.random.default_rng(0), np.linspace(0, 1, 600)
    X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["a", "b"]).assign(era=when)
    y = X["a"] * np.cos(5 * when) + X["b"] * np.sin(5 * when) > 0
    scores = benchmark(
        {"time": Dataset(X, y, time=when), "shuffled": (X, y)}, "svm", metrics="auc"
    ).scores("auc")["svm"]
    assert scores["time"] < scores["shuffled"] - 0.05


def test_no_row_of_a_test_file_reaches_a_fit_a_threshold_or_a_calibration(tmp_path):
    X, y = classes_table(180)
    frame = X.assign(day=np.arange(180), y=np.where(y, "yes", "no"))
    flipped = frame[120:].assign(y=np.where(y[120:], "no", "yes"))
    Recorder.calls.clear()
    first, second = (
        benchmark(
            Dataset(frame[:120], "y", test=test), Learner(Recorder(), **ADJUSTED), metrics="auc"
        )
        for test in (frame[120:], flipped)
    )
    assert all(trained.max() < 120 for trained, _ in Recorder.calls)
    assert first.folds["threshold"].item() == second.folds["threshold"].item()
    assert_allclose(first.predictions["probability"], second.predictions["probability"])
    assert values(first, "auc") + values(second, "auc") == pytest.approx(1)


def test_a_test_file_is_read_with_the_training_files_schema(tmp_path):
    X, y = classes_table(180)
    frame = X.assign(code=["007", "7", "x"] * 40 + ["007"] * 60, shop=np.arange(180) // 7, y=y)
    frame[:120].to_csv(tmp_path / "old.csv", index=False)
    frame[120:].iloc[:, ::-1].rename(columns=str.upper).to_csv(
        tmp_path / "new.csv", index=False, sep=";", decimal=","
    )
    entry = {
        "path": "old.csv",
        "test": "new.csv",
        "target": "y",
        "categorical": "code",
        "groups": "shop",
        "subgroups": ["code", "x0"],
    }
    results = fit_here(tmp_path, datasets=[entry], models={"A": "svm"})
    # Row 119 is of the shop that the test file starts with.
    together = benchmark(Dataset(frame, "y", drop="shop"), {"A": "svm"}, cv=[(TRAIN[:-1], TEST)])
    assert_allclose(results.folds["value"], together.folds["value"])
    assert dict(results.subgroups.groupby("column")["value"].nunique()) == {"code": 3, "x0": 4}
    frame[120:].assign(y=2).to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InputError, match=r"new\.csv:2.*no class of the training table"):
        fit_here(tmp_path, datasets=[entry], models={"A": "svm"})


@pytest.mark.parametrize("estimator", [SVC(), GaussianNB()], ids=repr)
@pytest.mark.parametrize("classes", [2, 3])
def test_calibration_equals_scikit_learns(estimator, classes):
    X, y = classes_table(180, classes)
    results = benchmark(
        (X, y), Learner(estimator, calibrate=True), cv=[(TRAIN, TEST)], metrics="log_loss"
    )
    oracle = CalibratedClassifierCV(
        make_pipeline(StandardScaler(), estimator), cv=INNER, ensemble=False
    ).fit(X[:120], y[:120])
    assert_allclose(
        values(results, "log_loss"),
        reference.log_loss(y[120:], oracle.predict_proba(X[120:])),
        atol=1e-4,
    )


def test_calibration_lets_the_svm_and_the_papers_rlr_be_tuned_by_log_loss():
    models = {
        "SVM": Learner("svm", grid={"C": [1, 2]}, calibrate=True),
        "RLR": Learner("rlr", grid={"lam": [1, 9]}, calibrate=True),
        "Raw": "rlr",
    }
    scores = benchmark("heart", models, cv=2, select_by="log_loss").scores("log_loss").iloc[0]
    assert max(scores["SVM"], scores["RLR"], scores["Raw"]) < 0.5


@pytest.mark.parametrize("rule", ["f1", {"cost": 4}, {"sensitivity": 0.9}, 0.3], ids=str)
def test_a_threshold_is_the_best_point_of_the_inner_predictions_roc_curve(rule):
    X, y = classes_table(180, weights=[0.7])
    model = make_pipeline(StandardScaler(), GaussianNB())
    inner = cross_val_predict(model, X[:120], y[:120], cv=INNER, method="predict_proba")[:, 1]
    false_rate, true_rate, cuts = reference.roc_curve(y[:120], inner, drop_intermediate=False)
    positives = y[:120].sum()
    expected = {
        "f1": max(cuts[1:], key=lambda cut: reference.f1_score(y[:120], inner >= cut)),
        "{'cost': 4}": cuts[
            np.argmin((4 * positives * (1 - true_rate) + (120 - positives) * false_rate).round(9))
        ],
        "{'sensitivity': 0.9}": cuts[np.argmax(true_rate >= 0.9)],
        "0.3": 0.3,
    }[str(rule)]
    results = benchmark(
        (X, y), Learner(GaussianNB(), threshold=rule), cv=[(TRAIN, TEST)], metrics="recall"
    )
    assert results.folds["threshold"].item() == pytest.approx(expected)
    called = model.fit(X[:120], y[:120]).predict_proba(X[120:])[:, 1] >= expected
    assert values(results, "recall") == pytest.approx(reference.recall_score(y[120:], called))


def test_importances_effects_and_coefficients_equal_scikit_learns():
    X, y = classes_table(180)
    found = benchmark((X, y), LogisticRegression(), cv=[(TRAIN, TEST)], diagnose=True).explanations
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[:120], y[:120])
    oracle = permutation_importance(
        model, X[120:], y[120:], scoring="roc_auc", n_repeats=3, random_state=0
    )
    assert_allclose(
        found.query("kind == 'importance'")["value"], oracle.importances_mean, atol=1e-12
    )
    assert_allclose(found.query("kind == 'coefficient'")["value"], model[-1].coef_[0], atol=1e-6)
    leader = X.columns[oracle.importances_mean.argmax()]
    effect = found[(found["kind"] == "effect") & (found["feature"] == leader)]
    means = [
        model.predict_proba(X[120:].assign(**{leader: float(at)}))[:, 1].mean()
        for at in effect["at"]
    ]
    assert len(means) > 5
    assert_allclose(effect["value"], means, atol=1e-6)


def test_effects_are_means_by_the_rows_weights():
    X, y = classes_table(180)
    weights = np.where(X.iloc[:, 0] + X.iloc[:, 1] > 0, 9.0, 1.0)
    dataset = Dataset(X.assign(y=y, w=weights), "y", weights="w")
    found = benchmark(dataset, GaussianNB(), cv=[(TRAIN, TEST)], diagnose=True).explanations
    model = GaussianNB().fit(X[:120], y[:120], sample_weight=weights[:120])
    effects = found[found["kind"] == "effect"]
    assert len(effects) > 20
    for row in effects.itertuples():
        positive = model.predict_proba(X[120:].assign(**{row.feature: float(row.at)}))[:, 1]
        assert row.value == pytest.approx(np.average(positive, weights=weights[120:]), abs=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_energy_rlr_gives_in_one_call_what_its_subclass_is_asked_for_in_three(classes):
    class Again(EnergyRLRClassifier):
        pass

    class Timid(EnergyRLRClassifier):
        def predict(self, X):
            return np.zeros(len(X), int)

    X, _ = classes_table(180)
    y = pd.qcut(X.sum(axis=1), classes, labels=False)
    models = [EnergyRLRClassifier, Again, Timid]
    models = {model.__name__: Learner(model(n_centers=10), preprocess="none") for model in models}
    found = benchmark((X, y), models, cv=[(TRAIN, TEST)]).predictions
    once, thrice, timid = (
        found[found["model"] == name].drop(columns="model").reset_index(drop=True)
        for name in models
    )
    pd.testing.assert_frame_equal(once, thrice, check_exact=True)
    assert (once["predicted"].nunique(), timid["predicted"].nunique()) == (classes, 1)


def test_the_fit_that_is_explained_is_the_one_that_is_reported():
    class Counted(GaussianNB):
        fits: ClassVar[list] = []

        def fit(self, X, y):
            self.fits.append(len(y))
            return super().fit(X, y)

    plain, diagnosed = (
        benchmark(classes_table(180), Counted(), cv=4, diagnose=on) for on in (False, True)
    )
    assert Counted.fits == [135] * 8
    assert diagnosed.explanations["fold"].nunique() == 3
    pd.testing.assert_frame_equal(plain.predictions, diagnosed.predictions)


def test_the_default_regime_is_explained_by_the_default_setting():
    models = {"Grid": Learner("linear", grid={"C": [1e-4, 1e-3]}), "Plain": "linear"}
    found = benchmark(
        classes_table(180), models, cv=[(TRAIN, TEST)], regimes=["default"], diagnose=True
    ).explanations.groupby("model")["value"]
    assert_allclose(found.get_group("Grid (default)"), found.get_group("Plain"))


def test_importances_go_by_the_users_own_columns():
    when = pd.date_range("2024-01-01", periods=200, freq="D")
    frame = pd.DataFrame(
        {"when": when, "town": ["a", "b", "c", "d"] * 50, "y": when.day_of_week > 3}
    )
    found = benchmark(Dataset(frame, "y"), "logistic_l2", cv=2, diagnose=True).explanations
    means = found.query("kind == 'importance'").groupby("feature")["value"].mean()
    assert list(means.index) == ["town", "when"]
    assert means["when"] > 0.3 > 10 * means["town"]


def test_the_papers_rlr_takes_a_probability_threshold():
    results = benchmark("heart", Learner("rlr", threshold=0.4), cv=2)
    assert results.scores("accuracy").iloc[0, 0] > 0.75

"""Weights, alone and with bags and calibration, against loops written by hand."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from rlr import Dataset, InputError, Learner
from tests.studies import Here, benchmark, classes_table, fit, numbers_table, values

TRAIN, TEST = np.arange(300), np.arange(300, 400)
FOLDS = [(TRAIN, TEST)]
INNER = StratifiedKFold(3, shuffle=True, random_state=0)


def weighted_table(classes=2):
    X, y = classes_table(400, classes)
    weights = np.random.default_rng(0).exponential(size=400) * (1 + 3 * (y == 1))
    return X.to_numpy(), y, weights / weights.sum()


class Given(LogisticRegression):
    """Its features are its scores, so that scikit-learn can calibrate stored ones."""

    def decision_function(self, X):
        return X[:, 0] if X.shape[1] == 1 else X


def platt(validation, y, weights, test):
    given = FrozenEstimator(Given().fit(validation, y))
    calibrator = CalibratedClassifierCV(given).fit(validation, y, weights / weights.mean())
    return calibrator.predict_proba(test)


def bag_by_hand(fit_and_score, y):
    """Return each training row's score from the model that left it out, and the test rows' mean."""
    scores = [(b, fit_and_score(a, b)) for a, b in INNER.split(TRAIN, y[TRAIN])]
    validation = np.empty((len(TRAIN), scores[0][1].shape[1]))
    for rows, of_fold in scores:
        validation[rows] = of_fold[rows]
    return validation, np.mean([of_fold[TEST] for _, of_fold in scores], axis=0)


def reported_and_saved(X, y, weights, learner, **settings):
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, w=weights)
    data = Dataset(frame.iloc[TRAIN], "y", weights="w", test=frame.iloc[TEST])
    results = benchmark(data, learner, metrics="log_loss", **settings)
    saved = fit(results, results.tasks["model"][0]).predict(frame.iloc[TEST])
    return values(results, "log_loss"), saved.filter(like="probability")


@pytest.mark.filterwarnings("ignore:Since FrozenEstimator")
@pytest.mark.parametrize("classes", [2, 3])
def test_weighted_bagged_calibrated_logistic_regression_equals_a_hand_written_loop(classes):
    X, y, w = weighted_table(classes)

    def fit_and_score(a, _):
        scaled = StandardScaler().fit(X[a]).transform(X)
        model = LogisticRegression().fit(scaled[a], y[a], w[a] / w[a].mean())
        return (
            model.decision_function(scaled)[:, None]
            if classes == 2
            else model.predict_proba(scaled)
        )

    validation, mean = bag_by_hand(fit_and_score, y)
    expected = platt(validation, y[TRAIN], w[TRAIN], mean)
    loss, saved = reported_and_saved(X, y, w, Learner("logistic_l2", calibrate=True), bagging=True)
    assert_allclose(saved, expected, atol=1e-4)
    assert_allclose(loss, log_loss(y[TEST], expected, sample_weight=w[TEST]), atol=1e-4)


@pytest.mark.filterwarnings("ignore:Since FrozenEstimator")
@pytest.mark.parametrize("calibrate", [False, True])
def test_weighted_bagged_lightgbm_equals_a_hand_written_loop(calibrate):
    import lightgbm

    X, y, w = weighted_table()

    def fit_and_score(a, b):
        rows = lightgbm.Dataset(X[a], y[a], weight=w[a] / w[a].mean())
        booster = lightgbm.train(
            {"objective": "binary", "learning_rate": 0.05, "num_threads": 1, "verbose": -1},
            rows,
            5000,
            [rows.create_valid(X[b], y[b], w[b] / w[a].mean())],
            callbacks=[lightgbm.early_stopping(50, verbose=False)],
        )
        return booster.predict(X)[:, None]

    validation, mean = bag_by_hand(fit_and_score, y)
    expected = platt(validation, y[TRAIN], w[TRAIN], mean) if calibrate else np.c_[1 - mean, mean]
    loss, saved = reported_and_saved(
        X, y, w, Learner("lightgbm", calibrate=calibrate), bagging=True
    )
    assert_allclose(saved, expected, atol=1e-6)
    assert_allclose(loss, log_loss(y[TEST], expected, sample_weight=w[TEST]), atol=1e-6)


@pytest.mark.parametrize("alias", ["lightgbm", "xgboost", "catboost", "ebm"])
def test_a_booster_stops_on_the_rows_that_weigh(alias):
    """Most rows say the opposite of the few that count, so an unweighted loss stops at once."""
    rng = np.random.default_rng(0)
    X, counts = rng.normal(size=(900, 2)), rng.random(900) < 0.4
    data = Dataset(X, (X[:, 0] > 0) == counts, weights=np.where(counts, 1, 1e-3))
    params = {"max_rounds": 600, "smoothing_rounds": 0} if alias == "ebm" else {"n_estimators": 150}
    results = benchmark(data, Learner(alias, params=params), cv=2, metrics="log_loss")
    assert values(results, "log_loss").mean() < 0.2


def test_a_booster_with_class_weights_stops_on_the_loss_that_it_trains_on():
    X, y = classes_table(600, weights=[0.9])
    models = {
        "by rows": Dataset(X, y, weights=np.where(y, 9, 1), weights_are_counts=True),
        "by class": Dataset(X, y),
    }
    found = [
        benchmark(data, Learner("lightgbm", params=params), cv=2, metrics="auc").predictions[
            "probability"
        ]
        for data, params in zip(models.values(), ({}, {"class_weight": {0: 1, 1: 9}}), strict=True)
    ]
    assert_allclose(*found)


def test_an_alias_gets_weights_of_mean_1_unless_they_are_counts():
    X, y = numbers_table(400)
    w = np.random.default_rng(0).integers(1, 50, 400).astype(float)
    scaled = StandardScaler().fit(X.iloc[TRAIN]).transform(X)
    for are_counts, unit in ((False, w[TRAIN].mean()), (True, 1)):
        data = Dataset(X, y, weights=w, weights_are_counts=are_counts)
        results = benchmark(data, Learner("ridge", params={"C": 0.01}), cv=FOLDS, metrics="rmse")
        oracle = Ridge(100).fit(scaled[TRAIN], y[TRAIN], w[TRAIN] / unit)
        assert_allclose(results.predictions["score"], oracle.predict(scaled[TEST]))


def run_own(model, X, y, w):
    return benchmark(
        Dataset(X, y, weights=w), Learner(model, preprocess="none"), cv=FOLDS, metrics="auc"
    )


def test_a_vote_and_one_against_the_rest_hand_the_weights_to_their_parts():
    X, y, w = weighted_table()
    w /= w[TRAIN].mean()
    piped = make_pipeline(StandardScaler(), LogisticRegression())
    vote = VotingClassifier([("a", piped), ("b", GaussianNB())], voting="soft")
    scaled = StandardScaler().fit(X[TRAIN]).transform(X)
    logistic = (
        LogisticRegression().fit(scaled[TRAIN], y[TRAIN], w[TRAIN]).predict_proba(scaled[TEST])
    )
    bayes = GaussianNB().fit(X[TRAIN], y[TRAIN], w[TRAIN]).predict_proba(X[TEST])
    for model, expected in ((vote, (logistic + bayes) / 2), (OneVsRestClassifier(piped), logistic)):
        results = run_own(model, X, y, w)
        assert results.tasks["warnings"].item() == "{}"
        assert_allclose(results.predictions["probability"], expected[:, 1], atol=1e-6)


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_a_search_inside_a_model_is_fitted_and_scored_with_the_weights(scoring):
    """Scored with weights, the tree that splits wins. Without, the light rows favour no split."""
    rng = np.random.default_rng(0)
    X, counts = rng.normal(size=(400, 2)), rng.random(400) < 0.4
    y = np.where(counts, X[:, 0] > 0, X[:, 0] < 0) * 1
    w = np.where(counts, 2.5, 1e-3)
    grid = {"decisiontreeclassifier__min_impurity_decrease": [1.0, 0.05]}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), DecisionTreeClassifier()), grid, scoring=scoring
    )
    results = run_own(search, X, y, w)
    assert results.tasks["warnings"].item() == "{}"
    assert values(results, "auc") == pytest.approx(
        roc_auc_score(y[TEST], X[TEST, 0] > 0, sample_weight=w[TEST]), abs=0.03
    )


class Stopping(GaussianNB):
    given: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None, validation=None, validation_weight=None):
        self.given.append((validation[0].index, validation_weight))
        return super().fit(X, y, sample_weight)


class StoppingUnweighted(GaussianNB):
    def fit(self, X, y, sample_weight=None, validation=None):
        return super().fit(X, y, sample_weight)


def test_a_model_of_ones_own_gets_relative_weights_for_the_rows_that_it_stops_on():
    X, y, w = weighted_table()
    run_own(Stopping(), X, y, w)
    rows, weights = Stopping.given[-1]
    assert_allclose(weights, w[rows] / w[np.setdiff1d(TRAIN, rows)].mean())


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("rlr", "RLRClassifier names no sample_weight"),
        (StoppingUnweighted(), "names no validation_weight"),
        (
            VotingClassifier([("a", GaussianNB()), ("b", KNeighborsClassifier())]),
            "KNeighborsClassifier names no sample_weight",
        ),
        (GridSearchCV(GaussianNB(), {}, scoring=lambda *_: 0), "not made by make_scorer"),
    ],
)
def test_a_model_that_would_ignore_the_weights_is_refused_before_any_fit(model, cause):
    X, y, w = weighted_table()
    pool = Here()
    with pytest.raises(InputError, match=cause):
        pool.benchmark(Dataset(X, y, weights=w), {"A": "linear", "B": model}, cv=FOLDS)
    assert not pool.fitted


def test_weights_that_only_leave_rows_out_suit_any_model():
    X, y, _ = weighted_table()
    results = run_own(KNeighborsClassifier(), X, y, 3.0 * (np.arange(400) >= 100))
    oracle = KNeighborsClassifier().fit(X[100:300], y[100:300])
    assert_allclose(results.predictions["probability"], oracle.predict_proba(X[TEST])[:, 1])


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_neighbour_votes_by_its_weight_over_its_distance(task):
    X, y, w = weighted_table()
    scaled = StandardScaler().fit(X[TRAIN]).transform(X)
    distances = cdist(scaled[TEST], scaled[TRAIN])
    is_near = distances <= np.sort(distances)[:, [19]]
    votes = is_near * w[TRAIN] / distances
    rows = benchmark(
        Dataset(X, y, weights=w, task=task), "knn", cv=FOLDS, metrics=["auc", "r2"]
    ).predictions
    found = rows["probability" if task == "classification" else "score"]
    assert_allclose(found, votes @ y[TRAIN] / votes.sum(axis=1))


@pytest.mark.parametrize("label", [1, 99, "unknown"])
def test_rows_of_weight_0_are_as_good_as_absent_whatever_their_label(label):
    X, y = classes_table()
    clean = X.assign(y=y.astype(str), w=1 + np.arange(90) % 3)
    junk = (clean[:30].drop(columns="y") * 1e6).assign(y=str(label), w=0)
    first, second = (
        benchmark(Dataset(table, "y", weights="w"), "linear", cv=3, metrics="log_loss")
        for table in (clean, pd.concat([junk, clean]))
    )
    assert_allclose(values(second, "log_loss"), values(first, "log_loss"))
    assert second.predictions["row"].min() == 30
    assert "Left 30 rows of weight 0 out" in str(second.manifest.datasets["table"].notices)


def test_a_fold_with_only_rows_of_weight_0_is_refused():
    X, y, _ = weighted_table()
    with pytest.raises(InputError, match=r"fold 0 has .* only rows of weight 0"):
        benchmark(Dataset(X, y, weights=1.0 * (np.arange(400) < 300)), "linear", cv=FOLDS)

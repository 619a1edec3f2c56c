"""Search spaces, bagging, regimes and learning curves."""

import json
import time
from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import KFold
from sklearn.tree import ExtraTreeClassifier

from rlr import Dataset, InputError, Learner
from rlr.core.search import propose
from tests.studies import Here, benchmark, classes_table, numbers_table, values

SPACE = {
    "a": {"log": [1e-4, 1]},
    "b": {"int": [2, 4]},
    "c": {"logint": [1, 99]},
    "d": {"linear": [-1, 1]},
    "e": ["x", None],
}
REGIMES = ["default", "tuned", "ensembled"]


def trials(count, seed=0, space=SPACE):
    return next(propose(Learner(None, space=space, trials=count, search="random"), seed))


@given(st.integers(1, 8), st.integers(0, 2**32 - 1))
@settings(max_examples=15)
def test_trial_0_is_the_default_and_more_trials_keep_the_earlier_ones(count, seed):
    assert trials(count, seed)[0] == {}
    assert trials(count + 3, seed)[:count] == trials(count, seed)


def test_draws_follow_their_scales():
    drawn = {name: [trial[name] for trial in trials(1500)[1:]] for name in SPACE}
    assert stats.kstest(drawn["a"], stats.loguniform(1e-4, 1).cdf).pvalue > 0.01
    assert stats.kstest(drawn["d"], stats.uniform(-1, 2).cdf).pvalue > 0.01
    assert stats.chisquare(np.bincount(drawn["b"])[2:]).pvalue > 0.01
    assert (min(drawn["c"]), max(drawn["b"]), set(drawn["e"])) == (1, 4, {"x", None})
    assert np.mean(np.array(drawn["c"]) < 10) == pytest.approx(0.5, abs=0.04)
    assert len(trials(50, space={"e": [1, 2]})) == 3


@pytest.mark.parametrize("search", ["random", "tpe"])
def test_raising_trials_fits_only_the_new_ones(tmp_path, search):
    def run(count):
        learner = Learner(
            Ridge(), space={"alpha": {"log": [1e-3, 1e5]}}, trials=count, search=search
        )
        pool = Here()
        results = pool.benchmark(
            numbers_table(),
            learner,
            cv={"folds": 2, "inner_folds": 2},
            bagging=True,
            metrics="rmse",
            out=tmp_path,
        )
        return len(pool.fitted), results.candidates

    (first, before), (second, after) = run(12), run(14)
    assert (first, second) == (12 * 4, 2 * 4)
    assert list(after.query("candidate < 12")["params"]) == list(before["params"])


def test_tpe_moves_towards_good_scores():
    batches = propose(Learner(None, space={"x": {"linear": [0, 10]}}, trials=40, search="tpe"), 0)
    tried, batch = [], next(batches)
    while len(tried := tried + [trial.get("x", 0) for trial in batch]) < 40:
        batch = batches.send([-abs(trial.get("x", 0) - 7) for trial in batch])
    assert np.median(np.abs(np.array(tried[-15:]) - 7)) < 1.2  # At random it would be 2.5.


def test_a_budget_ends_a_search_with_its_best_so_far_and_the_report_says_so():
    class Slow(Ridge):
        def fit(self, X, y):
            time.sleep(0.01)
            return super().fit(X, y)

    learner = Learner(Slow(), space={"alpha": {"log": [1, 1e3]}}, trials=500, budget=0.07)
    results = benchmark(numbers_table(), learner, cv=2, metrics="rmse")
    assert results.tasks["out_of_budget"].all()
    assert results.folds["value"].notna().all()
    assert results.candidates["candidate"].max() < 3
    assert "budget" in repr(results)


@pytest.mark.parametrize("bagging", [False, True])
def test_regimes_equal_a_hand_written_loop(bagging):
    X, y = numbers_table(40)
    X, alphas = X.to_numpy(), [0.01, 30, 1000]
    learner = Learner(Ridge(), grid={"alpha": alphas}, preprocess="none")
    results = benchmark(
        (X, y),
        {"R": learner, "Plain": Ridge()},
        cv=2,
        metrics="rmse",
        bagging=bagging,
        regimes=REGIMES,
    )
    assert list(results.scores("rmse")) == ["R (default)", "R (tuned)", "R (ensembled)", "Plain"]
    for fold, (train, test) in enumerate(KFold(2, shuffle=True, random_state=0).split(X)):
        inner = [
            (train[a], train[b]) for a, b in KFold(3, shuffle=True, random_state=0).split(train)
        ]

        def error(rows, guess):
            return mean_squared_error(y[rows], guess) ** 0.5

        held, tested, scores = [], [], []
        for alpha in [*alphas, 1.0]:
            bag = [Ridge(alpha=alpha).fit(X[a], y[a]) for a, _ in inner]
            guesses = [model.predict(X[b]) for model, (_, b) in zip(bag, inner, strict=True)]
            held.append(np.concatenate(guesses))
            scores.append(
                np.mean([error(b, guess) for guess, (_, b) in zip(guesses, inner, strict=True)])
            )
            final = bag if bagging else [Ridge(alpha=alpha).fit(X[train], y[train])]
            tested.append(np.mean([model.predict(X[test]) for model in final], axis=0))
        rows, held, tested = np.concatenate([b for _, b in inner]), np.array(held), np.array(tested)
        steps = [[int(np.argmin(scores[:3]))]]
        while len(steps) < 25:
            steps.append(
                min(
                    ([*steps[-1], at] for at in range(3)),
                    key=lambda m: error(rows, held[m].mean(0)),
                )
            )
        members = min(steps, key=lambda m: round(error(rows, held[m].mean(0)), 10))
        expected = [error(test, tested[m].mean(0)) for m in ([3], steps[0], members)]
        assert_allclose(
            [values(results, "rmse", f"R ({regime})")[fold] for regime in REGIMES], expected
        )


class Recorder(ClassifierMixin, BaseEstimator):
    fits: ClassVar[list] = []

    def __init__(self, tilt=0.0):
        self.tilt = tilt

    def fit(self, X, y, validation):
        self.fits.append((set(X["id"]), set(validation[0]["id"])))
        self.shift_ = y.mean() - validation[1].mean()
        return self

    def predict_proba(self, X):
        p = 1 / (1 + np.exp(-X["x0"] - self.tilt * X["x1"] - self.shift_))
        return np.column_stack([1 - p, p])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


@pytest.mark.parametrize("bagging", [False, True])
@pytest.mark.parametrize("search", ["random", "tpe"])
def test_no_test_row_reaches_a_stopping_rule_a_search_or_an_ensembles_weights(bagging, search):
    X, y = classes_table()
    X, train, test = X.assign(id=np.arange(90)), np.arange(60), np.arange(60, 90)
    learner = Learner(
        Recorder(), space={"tilt": {"linear": [-3, 3]}}, trials=13, search=search, preprocess="none"
    )
    Recorder.fits.clear()
    runs = [
        benchmark(
            data, learner, cv=[(train, test)], bagging=bagging, regimes=REGIMES, metrics="log_loss"
        )
        for data in (
            (X, y),
            (X.assign(x1=X["x1"].mask(X.index >= 60, 9)), np.append(y[:60], 1 - y[60:])),
        )
    ]
    assert all(
        stop and not fitted & stop and fitted | stop == set(train) for fitted, stop in Recorder.fits
    )
    for table in ("folds", "candidates"):
        assert list(getattr(runs[0], table)["params"]) == list(getattr(runs[1], table)["params"])
    assert not np.allclose(*(values(run, "log_loss") for run in runs))


def test_with_shuffled_labels_an_ensemble_stays_at_chance():
    rng = np.random.default_rng(0)
    data = {str(at): (rng.normal(size=(100, 5)), rng.permutation(100) % 2) for at in range(4)}
    learner = Learner(
        ExtraTreeClassifier(max_depth=4), space={"random_state": {"int": [0, 9999]}}, trials=15
    )
    results = benchmark(
        data, {"T": learner}, cv=2, bagging=True, regimes=["ensembled"], metrics="auc"
    )
    assert all(len(json.loads(params)["ensemble"]) > 1 for params in results.folds["params"])
    # One standard error of an AUC on 400 rows is 0.029.
    assert abs(values(results, "auc").mean() - 0.5) < 0.06


def test_a_learning_curve_trains_on_nested_samples_and_ends_at_the_studys_score():
    X, y = classes_table(weights=[0.7])
    Recorder.fits.clear()
    data = Dataset(X.assign(id=np.arange(90)), y, keep="id")
    results = benchmark(
        data, Learner(Recorder(), preprocess="none"), cv=2, sizes=[20, 0.8, 45, 500], metrics="auc"
    )
    assert list(results.curves["size"]) == [20, 20, 36, 36, 45, 45]
    whole, small, large = (Recorder.fits[at][0] | Recorder.fits[at][1] for at in (0, 2, 4))
    assert small < large < whole
    assert y[sorted(map(int, small))].mean() == pytest.approx(y.mean(), abs=0.05)
    assert_allclose(results.curves["value"][4:], values(results, "auc"))


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"space": {"C": {"log": [0, 1]}}}, "above 0"),
        ({"space": {"C": {"lgo": [1, 2]}}}, 'Did you mean "log"'),
        ({"space": {"degree": {"int": [1.5, 3]}}}, "two whole numbers"),
        ({"space": {"degree": {"linear": [1, 3]}}}, "must be an int"),
        ({"space": {"C": {"linear": [2, 1]}}}, "empty"),
        ({"space": {"Cc": [1]}}, 'no parameter "Cc"'),
        ({"space": {"C": [1]}, "grid": {"gamma": [1]}}, "not both"),
        ({"trials": 5}, 'needs a "space"'),
        ({"space": {"C": [1]}, "search": "tep"}, "one of: random, tpe"),
        ({"preprocess": "raw"}, "must be default, none"),
        ({"threshold": {"sensitivity": 90}}, "at most 1"),
        ({"threshold": "auc"}, "metric of predicted labels"),
    ],
)
def test_a_faulty_entry_is_refused_before_any_fit(entry, cause):
    with pytest.raises(InputError, match=f"models.A.*{cause}"):
        benchmark("heart", {"A": {"model": "svm", **entry}})

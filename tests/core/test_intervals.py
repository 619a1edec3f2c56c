import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict

import rlr
from tests.studies import benchmark, fit, numbers_table

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(4000, 3)), columns=[*"abc"])
SIGNAL = X["a"] + X["b"] / 2
TARGETS = {
    "skewed": np.exp(SIGNAL + 0.6 * RNG.normal(size=4000)),
    "often 0": np.exp(SIGNAL + RNG.normal(size=4000)) * (RNG.random(4000) < 0.7),
    "heteroscedastic": 10 * SIGNAL + np.exp(SIGNAL) * RNG.standard_t(4, 4000),
}


def coverage(rows):
    y = rows["label"].astype(float)
    return ((rows["lower"] <= y) & (y <= rows["upper"])).groupby(pd.qcut(rows["score"], 5)).mean()


@pytest.mark.parametrize("target", TARGETS)
def test_they_cover_their_share_of_cheap_and_of_dear_rows(target):
    models = {"Linear": "linear", "kNN": {"model": "knn", "bagging": True}}
    settings = {"interval": 0.9, "ensemble": True, "metrics": "rmse"}
    results = benchmark((X, TARGETS[target]), models, **settings)
    for model, rows in results.predictions.groupby("model"):
        by_fifth = coverage(rows)
        assert 0.88 <= by_fifth.mean() <= 0.92, model
        assert by_fifth.between(0.85, 0.95).all(), model
        assert target != "often 0" or rows["lower"].min() == 0
        reported = results.table("interval_coverage").query("model == @model")
        assert_allclose(reported["coverage"], [by_fifth.mean(), *by_fifth], atol=2e-3)


def test_where_more_than_a_tail_of_the_counts_are_0_the_interval_holds_0():
    rng = np.random.default_rng(0)
    counts = rng.negative_binomial(1, 1 / (1 + np.exp(1 + SIGNAL / 8)))
    dataset = rlr.Dataset(pd.DataFrame({"x": SIGNAL, "y": counts}), "y", task="counts")
    rows = benchmark(dataset, "linear", interval=0.9, metrics="deviance").predictions
    assert (rows["lower"] > 0).mean() < 0.005
    assert 0.88 < (counts[rows["row"]] <= rows["upper"]).mean() < 0.92


def test_on_few_rows_they_are_split_conformal_and_the_saved_model_writes_them(tmp_path):
    X, y = numbers_table(129)
    table = X.assign(y=y)
    learner = rlr.Learner(Ridge(), preprocess="none")
    data = rlr.Dataset(table[:99], "y", test=table[99:])
    results = benchmark(data, learner, interval=0.9, metrics="rmse")
    folds = KFold(3, shuffle=True, random_state=0)
    residuals = np.sort(y[:99] - cross_val_predict(Ridge(), X[:99], y[:99], cv=folds))
    # The 5th and the 95th of 99.
    expected = Ridge().fit(X[:99], y[:99]).predict(X[99:])[:, None] + residuals[[4, 94]]
    assert_allclose(results.predictions[["lower", "upper"]], expected)
    fit(results, out=tmp_path / "model.rlr")
    assert_allclose(rlr.predict(tmp_path / "model.rlr", X[99:])[["lower", "upper"]], expected)


def test_the_report_says_where_coverage_is_not_guaranteed():
    X, y = numbers_table(200)
    timed = rlr.Dataset(X, y, time=np.arange(200))
    assert "coverage is not guaranteed" in repr(benchmark(timed, "linear", interval=0.9))
    assert "guaranteed" not in repr(benchmark((X, y), "linear", interval=0.9))
    few = benchmark((X[:40], y[:40]), "linear", interval=0.99)
    assert few.tasks["warnings"].str.contains("they need 199 validation rows").all()

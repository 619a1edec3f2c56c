import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict

import rlr
from rlr.core.choosing.interval import fit_interval
from rlr.core.choosing.validation_rows import ValidationRows
from rlr.core.prediction import Prediction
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
@pytest.mark.slow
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


@pytest.mark.parametrize(("rows", "is_finite"), [(30, False), (98, False), (99, True)])
def test_a_99_percent_interval_is_finite_only_from_99_validation_rows(rows, is_finite, tmp_path):
    X, y = numbers_table(rows + 20)
    data = rlr.Dataset(X.assign(y=y)[:rows], "y", test=X.assign(y=y)[rows:])
    results = benchmark(data, "linear", interval=0.99, metrics="rmse")
    fit(results, out=tmp_path / "model.rlr")
    for found in (results.predictions, rlr.predict(tmp_path / "model.rlr", X)):
        assert (np.isfinite(found[["lower", "upper"]]) == is_finite).all(axis=None)
        assert (found["lower"] < found["upper"]).all()
    assert results.tasks["warnings"].str.contains("99 validation rows").all() != is_finite


def mean_coverage(draw, size):
    """Fit to rows from `draw`, a hundred times, and count what is covered of many new ones."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        predicted, errors, sample = draw(rng, size)
        interval = fit_interval(predicted + errors, predicted, sample, 0.9, None)
        assert interval.is_bounded
        predicted, errors, sample = draw(rng, 10 * size)
        ends = interval.around(Prediction.of(number=predicted)).outputs
        is_held = (ends["lower"] <= predicted + errors) & (predicted + errors <= ends["upper"])
        covered.append(np.average(is_held, weights=sample.weights))
    return np.mean(covered)


def test_they_cover_their_share_of_the_weight_where_a_few_rows_have_most_of_it():
    def draw(rng, rows):
        weights = np.where(np.arange(rows) % 20, 1.0, 500.0)
        return *rng.normal(size=(2, rows)), ValidationRows(weights, np.arange(rows))

    assert mean_coverage(draw, 400) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(("sites", "shared"), [(12, 0.95), (48, 0.95), (12, 0)])
def test_they_cover_their_share_of_the_rows_of_new_groups(sites, shared):
    def draw(rng, count):
        site = np.arange(count).repeat(10)
        predicted, of_site = rng.normal(size=(2, count))[:, site]
        errors = shared**0.5 * of_site + (1 - shared) ** 0.5 * rng.normal(size=len(site))
        return predicted, errors, ValidationRows(np.ones(len(site)), site)

    assert mean_coverage(draw, sites) == pytest.approx(0.9, abs=0.02)


def test_a_study_with_groups_counts_its_evidence_in_groups():
    rng, site = np.random.default_rng(0), np.arange(60).repeat(30)
    x, effect = rng.normal(size=(2, 60))[:, site]
    data = rlr.Dataset(x[:, None], x + effect + 0.2 * rng.normal(size=1800), groups=site)
    rows = benchmark(data, "linear", interval=0.9, metrics="rmse").predictions
    assert 0.86 <= rows["label"].astype(float).between(rows["lower"], rows["upper"]).mean() <= 0.94

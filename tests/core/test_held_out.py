"""One fit serves a fold, where a model offers its own held-out predictions."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import StandardScaler

import rlr
from rlr import Capabilities, Learner
from rlr.workflow.presentation import compose
from tests.studies import Here, benchmark, classes_table, fit, numbers_table, values


class Offers(BaseEstimator):
    """It cross-validates itself, and has values for this `share` of the rows."""

    fits: ClassVar[list] = []
    model, method = LinearRegression(), "predict"

    def __init__(self, share=1.0):
        self.share = share

    def fit(self, X, y, sample_weight=None):
        self.fits.append(len(y))
        self.model_ = clone(self.model).fit(X, y, sample_weight=sample_weight)
        self.classes_ = getattr(self.model_, "classes_", None)
        params = {"sample_weight": sample_weight}
        self.held_ = cross_val_predict(self.model, X, y, cv=3, method=self.method, params=params)
        self.held_[: round((1 - self.share) * len(y))] = np.nan
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def held_out_predictions(self):
        return self.held_


class Numbers(RegressorMixin, Offers):
    def fit(self, X, y, sample_weight=None):
        del super().fit(X, y, sample_weight).classes_
        return self


class Rates(Numbers):
    model = PoissonRegressor()


class Broken(Numbers):
    def held_out_predictions(self):
        return self.held_[1:]


class Logits(ClassifierMixin, Offers):
    capabilities = Capabilities(labels_from="decision_function")
    model, method = LogisticRegression(), "decision_function"

    def decision_function(self, X):
        return self.model_.decision_function(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


class Probabilities(Logits):
    capabilities = Capabilities(labels_from="predict_proba")
    method = "predict_proba"


class UnknownScale(Logits):
    capabilities = Capabilities()


def table_of(X, y, **options):
    return rlr.Dataset(X.assign(y=y), "y", **options)


def fits_of(dataset, learner, **settings):
    Offers.fits.clear()
    results = benchmark(dataset, {"M": learner, "Linear": "linear"}, ensemble=True, **settings)
    assert results.failures.empty
    return len(Offers.fits), results


def validation_of(results):
    rows = pd.read_parquet(results.folder / "predictions").query("model == 'M' and fold == 0")
    return rows[rows["inner_fold"].notna()]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", [Logits, Probabilities])
@pytest.mark.slow
def test_one_fit_gives_a_folds_validation_test_and_explanation(model, classes):
    X, y = classes_table(classes=classes)
    learner = Learner(model(), preprocess="none", calibrate=True)
    count, results = fits_of(table_of(X, y), learner, cv=2, diagnose=True)
    assert count == 2
    assert "M" in set(results.explanations["model"])
    rows = validation_of(results)
    expected = cross_val_predict(
        LogisticRegression(), X.iloc[rows["row"]], y[rows["row"]], cv=3, method="predict_proba"
    )
    np.testing.assert_allclose(rows.filter(like="probability").iloc[:, -1], expected[:, -1])


def test_held_out_rates_become_counts():
    X, _ = numbers_table(200)
    days = np.tile([1.0, 50.0], 100)
    counts = np.random.default_rng(0).poisson(10 * days)
    data = table_of(X.assign(days=days), counts, task="counts", exposure="days")
    count, results = fits_of(data, Rates(), cv=2)
    rows = validation_of(results)
    assert count == 2
    np.testing.assert_allclose(rows["predicted"], 10 * days[rows["row"]], rtol=0.1)


def test_a_saved_model_answers_as_the_study_did():
    X, y = numbers_table(300)
    table = X.assign(y=y)
    data = rlr.Dataset(table[:200], "y", test=table[200:])
    count, results = fits_of(data, Numbers(share=0.7), interval=0.8)
    assert (count, len(validation_of(results))) == (1, 140)
    for name in ("M", "Ensemble"):
        stored = results.predictions.query("model == @name and metric == 'rmse'")
        found = fit(results, name).predict(table[200:])
        np.testing.assert_allclose(found[["lower", "upper"]], stored[["lower", "upper"]])


def test_the_cache_keeps_held_out_predictions(tmp_path):
    X, y = numbers_table()
    pools, study = (Here(), Here()), {"cv": 2, "interval": 0.8, "out": tmp_path}
    first, again = (p.benchmark(table_of(X, y), Numbers(0.7), **study).predictions for p in pools)
    assert [len(pool.fitted) for pool in pools] == [2, 0]
    pd.testing.assert_frame_equal(first, again)


@pytest.mark.parametrize(
    ("learner", "options", "cv"),
    [
        (Learner(Numbers(share=0.4)), {}, {}),
        (Learner(Numbers()), {"groups": "block"}, {}),
        (Learner(Numbers()), {"time": "block"}, {}),
        (Learner(Numbers(), preprocess=StandardScaler()), {}, {}),
        (Learner(Numbers()), {}, {"inner": KFold(3)}),
        (Learner(Numbers(), bagging=True), {}, {}),
        (Learner(Numbers(), grid={"share": [1.0, 0.9]}), {}, {}),
    ],
    ids=range(7),
)
@pytest.mark.slow
def test_inner_folds_take_over_where_own_predictions_might_flatter(learner, options, cv):
    X, y = numbers_table(180)
    data = table_of(X.assign(block=np.arange(180) // 6), y, **options)
    plain = Learner(LinearRegression(), preprocess=learner.preprocess, bagging=learner.bagging)
    found, expected = (
        fits_of(data, each, cv={"folds": 2} | cv, interval=0.8)[1] for each in (learner, plain)
    )
    np.testing.assert_allclose(values(found, "rmse"), values(expected, "rmse"))
    np.testing.assert_allclose(found.predictions["upper"], expected.predictions["upper"])


def test_held_out_predictions_of_the_wrong_shape_fail_the_task():
    results = benchmark(table_of(*numbers_table()), Broken(), cv=2, interval=0.8)
    assert list(results.tasks["error"].str.contains("returned shape")) == [True, True]


def test_a_classifier_that_declares_no_scale_gets_inner_folds():
    assert fits_of(table_of(*classes_table()), UnknownScale(), cv=2)[0] == 2 * (3 + 1)


def test_a_class_with_too_few_held_out_values_calls_for_inner_folds():
    X, y = classes_table(120, weights=[0.8])
    order = np.argsort(-y, kind="stable")
    _, results = fits_of(table_of(X.iloc[order], y[order]), Logits(share=0.7), cv=2)
    assert set(validation_of(results)["inner_fold"]) == {0, 1, 2}


def test_the_methods_say_whose_own_predictions_served():
    _, results = fits_of(table_of(*numbers_table()), Numbers(), cv=2)
    assert "For M, the model's own held-out" in str(compose(results).document)


def test_a_bag_is_explained_by_one_of_its_own_models():
    X, y = numbers_table()
    count, results = fits_of(table_of(X, y), Learner(Numbers(), bagging=True), cv=2, diagnose=True)
    found = results.explanations.query("model == 'M' and kind == 'importance'")
    assert (count, found.groupby("feature")["value"].mean().idxmax()) == (2 * 3, "x0")


@pytest.mark.parametrize("settings", [{}, {"bagging": True}, {"interval": 0.8}])
def test_an_explanation_that_fails_loses_no_score(settings):
    class Fussy(Numbers):
        def predict(self, X):
            if len(X) > 90:
                raise ValueError("too many rows")
            return super().predict(X)

    data = table_of(*numbers_table())
    found, plain = (
        benchmark(data, m, cv=2, diagnose=True, **settings) for m in (Fussy(), Numbers())
    )
    np.testing.assert_array_equal(values(found, "rmse"), values(plain, "rmse"))
    assert list(found.tasks["warning_codes"].str.contains("not_explained")) == [True, False]


def test_own_predictions_are_charged_a_little_and_still_mix_with_others():
    X, y = numbers_table(600)
    models = {"M": Numbers(), "Near": "knn"}

    def weight(**cv):
        results = benchmark(table_of(X, y), models, ensemble=True, cv={"folds": 2, **cv})
        return results.table("ensemble_weights").query("member == 'M'")["weight"].mean()

    own, inner = weight(), weight(inner=KFold(3))
    assert 0 < own < inner < min(1, own + 0.25)

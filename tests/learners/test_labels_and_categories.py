"""Parameters name the user's own labels, and an unseen category is not a missing one."""

import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rlr import Dataset, InputError, Learner
from tests.laws.cases import QUICK
from tests.studies import benchmark, classes_table, fit

FOLDS = [(np.arange(60), np.arange(60, 90))]
X, Y = classes_table()
SCALED = StandardScaler().fit(X[:60]).transform(X)
FAVOURS_FIRST = LogisticRegression(class_weight={0: 10}).fit(SCALED[:60], Y[:60])


@pytest.mark.parametrize(
    ("labels", "learner"),
    [
        ([1, 2], Learner("linear", params={"class_weight": {1: 10}})),
        ([1, 2], Learner("linear", grid={"class_weight": [{1.0: 10}]})),
        ([1, 2], make_pipeline(LogisticRegression(class_weight={1: 10}))),
        ([1, 2], GridSearchCV(LogisticRegression(), {"class_weight": [{1: 10}]})),
        (["no", "yes"], Learner("linear", params={"class_weight": {"no": 10}})),
        # Keys that are not all labels are positions.
        (["no", "yes"], Learner("linear", params={"class_weight": {0: 10}})),
        ([1, 2], Learner("linear", params={"class_weight": {0: 10, 1: 1}})),
    ],
)
def test_class_weight_favours_the_label_that_it_names(labels, learner):
    rows = benchmark((X, np.array(labels)[Y]), learner, cv=FOLDS, metrics="auc").predictions
    assert_allclose(rows["probability"], FAVOURS_FIRST.predict_proba(SCALED[60:])[:, 1], atol=1e-6)


def test_class_weight_tells_apart_labels_that_differ_in_case_alone():
    data = Dataset(X.assign(y=np.array(["A", "a"])[Y]), "y", keep=["y"])
    learner = Learner("linear", params={"class_weight": {"A": 10}})
    rows = benchmark(data, learner, cv=FOLDS, metrics="auc").predictions
    assert_allclose(rows["probability"], FAVOURS_FIRST.predict_proba(SCALED[60:])[:, 1], atol=1e-6)


def test_a_class_weight_for_no_label_is_refused():
    with pytest.raises(InputError, match=r'class_weight: .* names "7", but the labels are "1"'):
        benchmark((X, Y + 1), Learner("linear", params={"class_weight": {7: 10}}))


def test_a_fit_leaves_the_global_generators_as_they_were():
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    fit(benchmark((X, Y), "linear", cv=FOLDS))
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002


@pytest.mark.parametrize(
    "alias",
    [
        *("linear", "knn", "svm", "boosting", "forest", "lightgbm", "xgboost", "catboost", "ebm"),
        pytest.param("rlr_energy", marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_an_unseen_category_does_not_inherit_the_effect_of_a_missing_one(alias):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=340), "ward": rng.choice([*"abc", None], 340)})
    table["y"] = 10.0 * table["ward"].isna() + rng.normal(size=340) / 10
    test = table[300:].assign(ward=["new", None] * 20)
    learner = Learner(alias, params=QUICK.get(alias, {}))
    results = benchmark(Dataset(table[:300], "y", test=test), learner, metrics="r2")
    saved = (
        fit(results, alias)
        .predict(pd.concat([test, test.assign(ward="a")]))["prediction"]
        .to_numpy()
    )
    known = saved[40:].mean()
    for found in (results.predictions["score"].to_numpy(), saved[:40]):
        unseen, missing = found[::2].mean(), found[1::2].mean()
        assert abs(unseen - known) < 0.1 * (missing - known)

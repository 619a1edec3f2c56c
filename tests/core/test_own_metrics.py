"""A user's metric is taken in its true direction and for the class that it names."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics as reference
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import GaussianNB

from rlr import Dataset, InputError, Learner
from tests.studies import benchmark, classes_table, numbers_table, values

TRAIN, TEST = np.arange(60), np.arange(60, 90)


def run(data, metric, model="linear"):
    return benchmark(data, model, cv=[(TRAIN, TEST)], metrics={"mine": metric})


@pytest.mark.parametrize(
    ("function", "table", "lower_is_better"),
    [
        (lambda y, p: abs((p - y).mean()), numbers_table, True),
        (lambda y, p: abs((p - y).mean()), classes_table, True),
        (lambda y, y_proba: abs(y_proba.mean() - y.mean()), classes_table, True),
        (lambda y, p: np.corrcoef(y, p)[0, 1], numbers_table, False),
        (lambda y, p: (5 * y * p - p).mean(), classes_table, False),
        (reference.max_error, numbers_table, True),
        (reference.cohen_kappa_score, classes_table, False),
        (reference.hinge_loss, classes_table, True),
        (partial(reference.mean_pinball_loss, alpha=0.9), numbers_table, True),
        ({"call": lambda y, p: (p - y).mean(), "lower_is_better": True}, numbers_table, True),
    ],
    ids=range(10),
)
def test_a_direction_that_is_certain_is_found(function, table, lower_is_better):
    assert run(table(), function).manifest.metrics[0].lower_is_better == lower_is_better


@pytest.mark.parametrize(
    ("function", "table"),
    [
        (lambda y, p: (p - y).mean(), numbers_table),
        (lambda y, p: p.sum() / y.sum(), classes_table),
        (lambda y, p: (5 * y * p - p).mean(), numbers_table),
        (lambda y, p: 1.0, classes_table),
        (make_scorer(reference.mean_squared_error), numbers_table),
        ({"call": "auc", "lower_is_better": True}, classes_table),
    ],
    ids=range(6),
)
def test_any_other_direction_is_asked_for(function, table):
    with pytest.raises(InputError, match="lower_is_better"):
        run(table(), function)


@pytest.mark.parametrize("labels", [(1, 2), (0, 1), (-1, 1), ("ill", "well")], ids=str)
@pytest.mark.parametrize("at", [0, 1])
def test_pos_label_names_the_tables_own_label(labels, at):
    X, y = classes_table()
    y, label = np.array(labels)[y], labels[at]
    scorers = {
        "recall": make_scorer(reference.recall_score, pos_label=label),
        "among": make_scorer(reference.f1_score, labels=[label], average="macro"),
        "area": make_scorer(
            reference.average_precision_score, response_method="predict_proba", pos_label=label
        ),
    }
    one_class = make_scorer(reference.f1_score, pos_label=label)
    functions = {"partial": partial(reference.average_precision_score, pos_label=label)}
    learner = Learner(GaussianNB(), preprocess="none")
    results = benchmark(Dataset(X, y), learner, cv=[(TRAIN, TEST)], metrics=scorers | functions)
    model = GaussianNB().fit(X[:60], y[:60])
    for name, scorer in (scorers | {"partial": scorers["area"], "among": one_class}).items():
        assert_allclose(values(results, name), scorer(model, X[60:], y[60:]))


def test_labels_keep_the_order_that_ranks_them():
    X, y = classes_table(classes=3)
    grades = ["low", "mid", "high"]
    y = np.array(grades)[y]
    kappa = make_scorer(reference.cohen_kappa_score, labels=grades, weights="quadratic")
    results = run((X, y), kappa, Learner(GaussianNB(), preprocess="none"))
    model = GaussianNB().fit(X[:60], y[:60])
    assert_allclose(values(results, "mine"), kappa(model, X[60:], y[60:]))


def test_code_that_counts_classes_from_0_is_warned_of_labels_that_do_not(capsys):
    X, y = classes_table()
    learner = Learner("logistic_l2")
    for labels, count in ((y, 0), (y + 1, 1)):
        run((X, labels), lambda y, p: (y != p).mean(), learner)
        assert capsys.readouterr().err.count('"1" is 0 and "2" is 1') == count

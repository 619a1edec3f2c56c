import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference

from rlr import Learner
from rlr.core.metrics import METRICS
from rlr.core.prediction import Prediction
from tests.studies import benchmark, numbers_table

NAMES = ["accuracy", "balanced_accuracy", "auc", "f1", "mcc", "log_loss", "brier"]


def score(y, classes, prediction, weights=None, names=NAMES):
    return zip(
        *(METRICS[name].measure(y, prediction, weights, classes) for name in names), strict=True
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(classes=st.integers(2, 4), extra=st.integers(0, 40), seed=st.integers(0, 10**6))
def test_metrics_equal_scikit_learns(classes, extra, seed):
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(classes), rng.integers(classes, size=extra))
    # Few distinct values, so that ties and zeros occur.
    p = rng.integers(4, size=(len(y), classes)) + np.eye(classes)[0]
    p /= p.sum(axis=1, keepdims=True)
    labels, binary = p.argmax(axis=1), classes == 2
    values = list(next(score(y, classes, Prediction.of(label=labels, probability=p))))
    # Equal to the last bit, so that near-ties are settled as GridSearchCV settles them.
    assert values[:4] == [
        reference.accuracy_score(y, labels),
        reference.balanced_accuracy_score(y, labels),
        reference.roc_auc_score(y, p[:, 1] if binary else p, multi_class="ovr"),
        reference.f1_score(y, labels, average="binary" if binary else "macro"),
    ]
    assert values[4:] == pytest.approx(
        [
            reference.matthews_corrcoef(y, labels),
            reference.log_loss(y, p),
            reference.brier_score_loss(y, p),
        ]
    )


def test_a_fold_of_one_class_has_accuracy_but_no_auc():
    y = np.zeros(3, dtype=int)
    values, reasons = score(y, 2, Prediction.of(label=y, decision=np.ones((3, 1))))
    assert values[0] == 1
    assert np.isnan(values[2])
    assert reasons[2] == "a class is absent from the fold"


@given(classes=st.integers(2, 3), seed=st.integers(0, 10**6))
@settings(max_examples=15)
def test_weighted_metrics_equal_scikit_learns(classes, seed):
    rng = np.random.default_rng(seed)
    y, p, w = np.arange(20) % classes, rng.dirichlet(np.ones(classes), 20), rng.random(20)
    labels, binary, weighted = p.argmax(axis=1), classes == 2, {"sample_weight": w}
    assert list(
        next(score(y, classes, Prediction.of(label=labels, probability=p), w))
    ) == pytest.approx(
        [
            reference.accuracy_score(y, labels, **weighted),
            reference.balanced_accuracy_score(y, labels, **weighted),
            reference.roc_auc_score(y, p[:, 1] if binary else p, multi_class="ovr", **weighted),
            reference.f1_score(y, labels, average="binary" if binary else "macro", **weighted),
            reference.matthews_corrcoef(y, labels, **weighted),
            reference.log_loss(y, p, **weighted),
            reference.brier_score_loss(y, p, **weighted),
        ]
    )
    true, guess = rng.normal(size=(2, 20))
    oracles = (reference.root_mean_squared_error, reference.mean_absolute_error, reference.r2_score)
    found = next(score(true, 0, Prediction.of(number=guess), w, ["rmse", "mae", "r2"]))
    assert found == pytest.approx([oracle(true, guess, **weighted) for oracle in oracles])


def test_a_missing_fold_is_not_averaged_away():
    """The 61 training rows make inner folds of 21, 20 and 20."""
    patchy = {"call": lambda y, p: np.nan if len(y) == 21 else 1.0, "lower_is_better": True}
    scores = benchmark(
        numbers_table(),
        Learner("ridge", grid={"C": [1, 2]}),
        cv=[(np.arange(61), np.arange(61, 90))],
        metrics={"rmse": "rmse", "patchy": patchy},
    ).candidates.groupby("metric")["inner_score"]
    assert dict(scores.size()) == {"rmse": 2, "patchy": 2}
    assert dict(scores.count()) == {"rmse": 2, "patchy": 0}

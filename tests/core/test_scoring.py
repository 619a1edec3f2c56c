import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rlr.evaluation.scoring import Prediction, score
from rlr.evaluation.selection import mean_over_folds, select
from sklearn import metrics as reference

from rlr.core.metrics import resolve_metrics

NAMES = ["accuracy", "balanced_accuracy", "auc", "f1", "mcc", "log_loss", "brier"]
METRICS = resolve_metrics(NAMES, "nested")


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(classes=st.integers(2, 4), extra=st.integers(0, 40), seed=st.integers(0, 10**6))
def test_metrics_equal_scikit_learns(classes, extra, seed):
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(classes), rng.integers(classes, size=extra))
    # Few distinct values, so that ties and zeros occur.
    p = rng.integers(4, size=(len(y), classes)) + np.eye(classes)[0]
    p /= p.sum(axis=1, keepdims=True)
    labels, binary = p.argmax(axis=1), classes == 2
    values, _ = score(y, classes, Prediction(labels, p[:, 1:] if binary else p, p), METRICS)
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
    values, reasons = score(y, 2, Prediction(y, np.ones((3, 1))), METRICS)
    assert values[0] == 1
    assert np.isnan(values[2])
    assert reasons[2] == "a class is absent from the fold"


def test_selection_prefers_low_losses_and_the_first_of_a_tie():
    metrics = resolve_metrics(["accuracy", "log_loss", "auc"], "nested")
    scores = np.array([[0.7, 0.5, np.nan], [0.9, 0.6, np.nan], [0.9, 0.2, np.nan]])
    assert select(scores, metrics, None) == [1, 2, None]
    assert select(scores, metrics, "log_loss") == [2, 2, 2]


def test_a_missing_fold_is_not_averaged_away():
    assert np.isnan(mean_over_folds([np.array([[1.0]]), np.array([[np.nan]])])).all()

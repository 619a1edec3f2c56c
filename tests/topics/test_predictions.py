import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from tests.studies import benchmark


@pytest.fixture(scope="module")
def results():
    models = {"Bold": LogisticRegression(), "Timid": LogisticRegression(C=1e-3)}
    return benchmark("heart", models, cv={"folds": 2, "repeats": 3}, metrics=["auc"])


def test_repeats_are_read_one_at_a_time_even_across_chunks(results, monkeypatch):
    whole = results.predictions
    chunks = [whole[start : start + 100] for start in range(0, len(whole), 100)]
    monkeypatch.setattr(results, "chunks", lambda _: iter(chunks))
    found = [
        (model, set(rows["repeat"]), len(rows)) for _, model, rows in results.held_out("repeat")
    ]
    assert found == [(model, {at}, 270) for model in ("Bold", "Timid") for at in range(3)]


def test_a_roc_curve_covers_every_repeat(results):
    folds = results.predictions.query("model == 'Timid'").groupby(["repeat", "fold"])
    area = np.mean([roc_auc_score(fold["label"], fold["score"]) for _, fold in folds])
    assert f"Timid (AUC {area:.3f})" in {
        text.get_text() for text in results.figure("roc").axes[0].texts
    }

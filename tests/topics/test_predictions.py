import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from rlr.results.run import predictions_in_parts
from rlr.topics.shared.findings import Findings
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
        (model, set(rows["repeat"]), len(rows))
        for _, model, rows in predictions_in_parts(results, "repeat")
    ]
    assert found == [(model, {at}, 270) for model in ("Bold", "Timid") for at in range(3)]


def test_summaries_cover_every_repeat(results):
    summary = Findings(results).summaries["heart"]["Timid"]
    rows = results.predictions.query("model == 'Timid'")
    folds = rows.groupby(["repeat", "fold"])
    areas = [roc_auc_score(fold["label"], fold["score"]) for _, fold in folds]
    assert_allclose(summary.roc.auc, np.mean(areas))

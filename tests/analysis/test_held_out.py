import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from rlr.analysis.held_out import summarise_held_out
from rlr.results.run import predictions_in_parts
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
    summary, rows = summarise_held_out(results), results.predictions.query("model == 'Timid'")
    areas = [
        roc_auc_score(own["label"], own["score"]) for _, own in rows.groupby(["repeat", "fold"])
    ]
    assert_allclose(summary.rocs["heart"]["Timid"].auc, np.mean(areas))
    [band] = summary.narrow_bands
    assert (band.model, band.low, band.high) == (
        "Timid",
        rows["probability"].min(),
        rows["probability"].max(),
    )

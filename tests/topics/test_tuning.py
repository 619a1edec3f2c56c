import re

import pytest

from tests.studies import fit_here


def test_an_edge_is_flagged_when_it_wins_but_not_when_it_ties(tmp_path, pages):
    models = {
        "Too narrow": {"model": "softmax", "grid": {"C": [1e-5, 1e-4, 1e-3]}},
        "Flat": {"model": "odd_models.Odd", "grid": {"tag": [1, 2, 3]}},
    }
    results = fit_here(tmp_path, cv={"folds": 3}, metrics=["log_loss"], models=models)
    assert re.findall("(?m)^- (.* does best at .*)", pages(results)["details.md"]) == [
        "On log loss, Too narrow does best at the grid's highest C, 0.001, on table."
    ]


@pytest.mark.slow
def test_measuring_optimism_changes_no_score(tmp_path):
    models = {"RLR": {"model": "rlr", "grid": {"c": [0.1, 1]}}, "Untuned": "svm"}
    plain, measured = (fit_here(tmp_path, optimism=flag, models=models) for flag in (False, True))
    assert measured.scores("auc").equals(plain.scores("auc"))
    tested = measured.candidates.query("model == 'RLR' and metric == 'auc'")
    gain = (
        tested.groupby("candidate")["test_score"].mean().max() - plain.scores("auc")["RLR"].item()
    )
    assert list(measured.table("auc_optimism").iloc[0, 1:]) == pytest.approx([gain, 0])

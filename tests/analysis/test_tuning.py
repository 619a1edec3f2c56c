import pytest

from rlr.analysis.findings import analyse
from tests.studies import fit_here


def test_an_edge_is_flagged_when_it_wins_but_not_when_it_ties(tmp_path):
    models = {
        "Too narrow": {"model": "softmax", "grid": {"C": [1e-5, 1e-4, 1e-3]}},
        "Flat": {"model": "odd_models.Odd", "grid": {"tag": [1, 2, 3]}},
    }
    [edge] = (
        analyse(fit_here(tmp_path, cv={"folds": 3}, metrics=["log_loss"], models=models))
        .tunings[0]
        .edges
    )
    assert (edge.model, edge.parameter, edge.value, edge.is_lowest) == (
        "Too narrow",
        "C",
        1e-3,
        False,
    )


def test_measuring_optimism_changes_no_score(tmp_path):
    models = {"RLR": {"model": "rlr", "grid": {"c": [0.1, 1]}}, "Untuned": "svm"}
    plain, measured = (fit_here(tmp_path, optimism=flag, models=models) for flag in (False, True))
    assert measured.scores("auc").equals(plain.scores("auc"))
    tested = measured.candidates.query("model == 'RLR' and metric == 'auc'")
    gain = (
        tested.groupby("candidate")["test_score"].mean().max() - plain.scores("auc")["RLR"].item()
    )
    assert list(analyse(measured).optimism["auc"].iloc[0]) == pytest.approx([gain, 0])

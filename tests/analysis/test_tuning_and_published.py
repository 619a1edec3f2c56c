import pytest

from rlr import InputError
from rlr.analysis.findings import analyse
from tests.studies import fit_here, plan_study

CONSTANT = {"A": {"model": "sklearn.dummy.DummyClassifier"}}
# 225 of Haberman's 306 rows are of one class, so every fold mean is near 73.53%.
STUDY = {
    "datasets": ["haberman"],
    "models": CONSTANT,
    "metrics": ["accuracy"],
    "published": "printed.csv",
}


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("dataset,model,accuracy\nhaberman,A,73.53", "matches"),
        ("dataset,model,accuracy\nhaberman,A,73.55", "lower"),
        ("dataset,model,accuracy\nhaberman,A,0.73", "matches"),
        ("dataset,model,accuracy\nhaberman,A,0.72", "higher"),
        ("Table 2\n\nDataset;Model;Accuracy (%)\nHaberman;a;73,5\nother;B;1,2", "matches"),
        ("dataset,model,accuracy\nhaberman,A,73.5%", "matches"),
        ("dataset,model,accuracy\nhaberman,A,0.7\nother,A,0.812", "higher"),
    ],
)
def test_the_verdict_follows_the_printed_precision(tmp_path, text, verdict):
    (tmp_path / "printed.csv").write_text(text)
    assert list(analyse(fit_here(tmp_path, **STUDY)).published["verdict"]) == [verdict]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dataset,model,acuracy\nhaberman,A,73", 'Did you mean "accuracy"'),
        ("dataset,model,accuracy\nhaberman,A,73\nhaberman,A,74", "printed.csv:3: .* twice"),
        ("dataset,model,accuracy\nhaberman,A,high", "is not a number"),
        ("dataset,model,accuracy\nsonar,A,73", "no figure belongs"),
        ("set,model,accuracy\nhaberman,A,73", 'no column "dataset"'),
    ],
)
def test_a_faulty_file_of_printed_figures_is_refused(tmp_path, text, cause):
    (tmp_path / "printed.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        plan_study(tmp_path, **STUDY)


def test_an_edge_is_flagged_when_it_wins_but_not_when_it_ties(tmp_path):
    models = {
        "Too narrow": {"model": "softmax", "grid": {"C": [1e-5, 1e-4, 1e-3]}},
        "Flat": {"model": "odd_models.Odd", "grid": {"tag": [1, 2, 3]}},
    }
    [edge] = analyse(fit_here(tmp_path, metrics=["log_loss"], models=models)).edges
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

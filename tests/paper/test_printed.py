import pytest

from rlr import InputError
from tests.studies import ROOT, fit_here, plan_study

CONSTANT = {"A": {"model": "sklearn.dummy.DummyClassifier"}}
# 225 of Haberman's 306 rows are of one class, so every fold mean is near 73.53%.
STUDY = {
    "datasets": ["haberman"],
    "models": CONSTANT,
    "metrics": ["accuracy"],
    "cv": {"folds": 3},
    "published": "printed.csv",
}


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("dataset,model,accuracy\nhaberman,A,73.53", "matches"),
        ("dataset,model,accuracy\nhaberman,A,73.55", "lower"),
        ("dataset,model,accuracy\nhaberman,A,0.73", "matches"),
        ("dataset,model,accuracy\nhaberman,A,0.74", "matches"),
        ("dataset,model,accuracy\nhaberman,A,73.52", "matches"),
        ("dataset,model,accuracy\nhaberman,A,73.6", "near"),
        ("dataset,model,accuracy\nhaberman,A,0.72", "higher"),
        ("Table 2\n\nDataset;Model;Accuracy (%)\nHaberman;a;73,5\nother;B;1,2", "matches"),
        ("dataset,model,accuracy\nhaberman,A,73.5%", "matches"),
        ("dataset,model,accuracy\nhaberman,A,0.7\nother,A,0.812", "higher"),
    ],
)
@pytest.mark.slow
def test_the_verdict_follows_the_printed_precision(tmp_path, text, verdict):
    (tmp_path / "printed.csv").write_text(text)
    assert list(fit_here(tmp_path, **STUDY).table("published")["verdict"]) == [verdict]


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


@pytest.mark.parametrize(
    ("printed", "sentence"),
    [
        (
            73.5,
            "1 of 1 for A. That means that our score, rounded or truncated, has the same digits.",
        ),
        (
            73.6,
            "0 of 1 for A. That means that our score, rounded or truncated, has the same digits. "
            "Another 1 is off",
        ),
    ],
)
def test_a_figure_that_no_cut_explains_is_counted_apart(tmp_path, printed, sentence):
    (tmp_path / "printed.csv").write_text(f"dataset,model,accuracy\nhaberman,A,{printed}")
    assert sentence in repr(fit_here(tmp_path, **STUDY))


def test_a_copy_of_the_papers_config_needs_no_file_beside_it(tmp_path, rlr_command):
    (tmp_path / "mine.yaml").write_bytes((ROOT / "configs/paper.yaml").read_bytes())
    assert rlr_command("check", tmp_path / "mine.yaml")[0] == 0

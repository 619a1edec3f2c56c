import re

import pandas as pd
import pytest

from tests.studies import ROOT

DEMSAR = (ROOT / "tests/reference/demsar.csv").read_text()


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        DEMSAR,
        "Table 6\n\n"
        + re.sub(r"(?<=\d)\.(?=\d{3})", ",", DEMSAR.replace(",", ";")).replace("\n", "\r\n"),
        re.sub(r"(?m)^(?=.)", ",", DEMSAR),
    ],
    ids=["plain", "spreadsheet", "empty column"],
)
def test_compare_gives_demsars_ranks(rlr_command, tmp_path, text):
    (tmp_path / "scores.csv").write_bytes(text.encode())
    assert rlr_command("compare", "scores.csv")[0] == 0
    ranks = pd.read_csv("reports/scores/tables/ranks.csv")
    assert set(ranks["metric"]) == {"score"}
    assert list(ranks["mean_rank"].round(3)) == [3.143, 2.000, 2.893, 1.964]
    board = pd.read_csv("reports/scores/tables/leaderboard.csv")
    assert list(board["mean_rank"].round(3)) == [1.964, 2.000, 2.893, 3.143]
    assert (tmp_path / "reports/scores/figures/critical_difference_score.pdf").exists()


def test_compare_ranks_losses_and_reads_back_guarded_names(rlr_command, tmp_path):
    (tmp_path / "s.csv").write_text("dataset,'=1+1,007\nNone,0.1,0.2\n007,0.1,0.3\nNA,0.5,\n")
    output = rlr_command("compare", "s.csv", "--lower-is-better", "--control", "007")[1]
    assert "007 is 2nd of 2 models over 2 datasets by score (lower is better)" in output
    assert (tmp_path / "reports/s/tables/score.csv").read_text() == (tmp_path / "s.csv").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dataset,A,B\nx,1,2\nx,3,4", 's.csv:3: the dataset "x" appears twice'),
        ("dataset,A,A\nx,1,2\ny,3,4", 'the model "A" appears twice'),
        ("dataset,A,B\nx,1,2\ny,3,failed", 's.csv:3: column "B": "failed" is not a number'),
        ("dataset,A,B\nx,1,2\ny,3,inf", "is infinite"),
        ("dataset,A,B\nx,1,2\ny,3,4\nMean rank,1,2", "looks like a summary"),
        ("dataset,A,B\nx,0.51,0.7\ny,0.6,0.8\nAvg.,0.56,0.75", 's.csv:4: "Avg." looks like'),
        ("dataset,A,B,Average\nx,0.51,0.7,0.6\ny,0.6,0.8,0.7", "not a model"),
        ("A,B\n0.5,0.6\n0.7,0.8", "first column holds scores"),
        ("x,0.5,0.6\ny,0.7,0.8\nz,0.1,0.2", "first row holds scores"),
    ],
)
def test_compare_refuses_what_it_could_misread(rlr_command, tmp_path, text, cause):
    (tmp_path / "s.csv").write_text(text)
    status, _, message = rlr_command("compare", "s.csv")
    assert status == 2
    assert cause in message


def test_compare_ranks_a_model_that_is_only_named_like_a_summary(rlr_command, tmp_path):
    (tmp_path / "s.csv").write_text("dataset,A,B,Average\nx,51,70,72\ny,60,80,83")
    status, output, _ = rlr_command("compare", "s.csv")
    assert status == 0
    assert "Average is first of 3 models over 2 datasets" in output
    assert '"Average" is ranked as a model' in output
    board = pd.read_csv("reports/s/tables/leaderboard.csv", index_col=0)
    assert board.loc["B", "improvability"] == pytest.approx((2 / 30 + 3 / 20) / 2)

import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from tests.studies import ROOT, SHARED, fit_here, write_config, write_table

DEMSAR = (ROOT / "tests/reference/demsar.csv").read_text()


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["init"], ["datasets"]])
def test_the_quick_commands_import_no_numerical_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "rlr", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "argparse" in imports
    assert not any(
        name in imports for name in ("numpy", "pandas", "scipy", "sklearn", "matplotlib")
    )


def test_init_writes_a_valid_config_and_never_overwrites_one(rlr_command, tmp_path):
    assert rlr_command("init")[0] == 0
    assert "30 tasks" in rlr_command("check", "study.yaml")[1]
    (tmp_path / "study.yaml").write_text("mine")
    assert rlr_command("init")[0] == 2
    assert (tmp_path / "study.yaml").read_text() == "mine"


def test_check_describes_a_table_read_with_flags(rlr_command, tmp_path):
    rows = [
        f"{i};{i % 7},5;{i % 3};{'-9' if i == 4 else i % 5};{'ab'[i % 2] * (i != 9)}"
        for i in range(30)
    ]
    (tmp_path / "t.txt").write_text("\n".join(rows))
    flags = "--header false --sep ; --target 4 --drop 0 --categorical 2 --missing -9 --positive a"
    status, output, _ = rlr_command("check", "--data", "t.txt", *flags.split())
    assert status == 0
    assert "29 rows; 2 numeric and 1 categorical features; 1 missing cell" in output
    assert "b (14) and a (15, positive)" in output
    assert "Left out 1 row with no label" in output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run", "either a config, or --data"),
        ("run papr", 'Did you mean "paper"'),
        ("run paper --jobs 0", "must be 1 or more"),
        ("run paper --target y", "--target goes with --data"),
        ("run paper --out table.csv", "this is a file"),
        ("run paper --out table.csv/below", "Not a directory"),
        ("run --data table.csv", "target"),
        ("run --data table.csv --target z", 'no column "z"'),
        ("report .", "no manifest.json"),
        ("compare absent.csv", "no such file"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(rlr_command, tmp_path, arguments, cause):
    write_table(tmp_path / "table.csv")
    status, output, message = rlr_command(*arguments.split())
    assert (status, output, message.count("\n")) == (2, "", 1)
    assert cause in message
    assert not (tmp_path / "reports").exists()


@pytest.mark.parametrize(
    "content", [None, "", "x,y\n1,a\n2,a\n3,a\n", "x,y\n1,a\n2,b,3\n4,a\n", "x,z\n1,a\n2,b\n"]
)
def test_a_bad_data_file_leaves_an_earlier_report_whole(rlr_command, tmp_path, content):
    out = shutil.copytree(ROOT / "tests/results/format-1/run", tmp_path / "out")
    before = {path: path.read_bytes() for path in out.rglob("*.*")}
    if content is not None:
        (tmp_path / "bad.csv").write_text(content)
    config = write_config(tmp_path, datasets=[{"path": "bad.csv", "target": "y"}])
    status, _, message = rlr_command("run", config, "--out", out)
    assert (status, message.count("\n")) == (2, 1)
    assert "study.yaml:2: datasets[0]: " in message
    assert {path: path.read_bytes() for path in out.rglob("*.*")} == before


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
    assert (tmp_path / "reports/scores/figures/critical_difference_score.pdf").exists()


def test_compare_ranks_losses_and_reads_back_guarded_names(rlr_command, tmp_path):
    (tmp_path / "s.csv").write_text("dataset,'=1+1,007\nNone,0.1,0.2\n007,0.1,0.3\nNA,0.5,\n")
    output = rlr_command("compare", "s.csv", "--lower-is-better", "--control", "007")[1]
    assert "(lower is better), =1+1 leads over 2 datasets" in output
    assert (tmp_path / "reports/s/tables/score.csv").read_text() == (tmp_path / "s.csv").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dataset,A,B\nx,1,2\nx,3,4", 's.csv:3: the dataset "x" appears twice'),
        ("dataset,A,A\nx,1,2\ny,3,4", 'the model "A" appears twice'),
        ("dataset,A,B\nx,1,2\ny,3,failed", 's.csv:3: column "B": "failed" is not a number'),
        ("dataset,A,B\nx,1,2\ny,3,inf", "is infinite"),
        ("dataset,A,B\nx,1,2\ny,3,4\nMean rank,1,2", "looks like a summary"),
        ("A,B\n0.5,0.6\n0.7,0.8", "first column holds scores"),
        ("x,0.5,0.6\ny,0.7,0.8\nz,0.1,0.2", "first row holds scores"),
    ],
)
def test_compare_refuses_what_it_could_misread(rlr_command, tmp_path, text, cause):
    (tmp_path / "s.csv").write_text(text)
    status, _, message = rlr_command("compare", "s.csv")
    assert status == 2
    assert cause in message


@pytest.mark.skipif(not SHARED.is_dir(), reason="the sample files are not here")
def test_every_sample_with_enough_rows_runs_through_a_study(tmp_path):
    samples = json.loads((SHARED / "samples/expected.json").read_text())
    datasets = [
        {
            "name": name,
            "path": str(SHARED / "samples" / name),
            "target": facts["target"],
            "drop": facts["id_columns"],
            "header": facts["header"],
        }
        for name, facts in samples.items()
        if min(facts["class_counts"].values()) >= 5
    ]
    scores = fit_here(tmp_path, datasets=datasets, models={"L2": "logistic_l2"}).scores("auc")
    assert len(scores) == 11
    assert (scores["L2"] > 0.6).all()

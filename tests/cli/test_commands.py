import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.studies import ROOT, SHARED, fit_here, write_config, write_table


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


@pytest.mark.slow
def test_report_does_not_wait_for_scikit_learn(tmp_path):
    folder = shutil.copytree(ROOT / "tests/results/format-1/run", tmp_path / "run")
    command = [sys.executable, "-X", "importtime", "-m", "rlr", "report", folder]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "matplotlib" in imports
    assert "sklearn" not in imports


def test_init_writes_a_valid_config_and_never_overwrites_one(rlr_command, tmp_path):
    assert rlr_command("init")[0] == 0
    assert "30 tasks" in rlr_command("check", "study.yaml")[1]
    (tmp_path / "study.yaml").write_text("mine")
    assert rlr_command("init")[0] == 2
    assert (tmp_path / "study.yaml").read_text() == "mine"


def test_every_flag_for_a_table_is_a_key_of_a_dataset(rlr_command, capsys):
    with pytest.raises(SystemExit):
        rlr_command("check", "--help")
    flags = set(re.findall(r"^  --([a-z-]+)", capsys.readouterr().out, re.M)) - {"data"}
    schema = json.loads((ROOT / "configs" / "rlr.schema.json").read_text())
    assert "target" in flags
    of_the_study = {"metric", "threshold", "interval", "budget"}
    assert {flag.replace("-", "_") for flag in flags} - of_the_study <= set(
        schema["$defs"]["DatasetSpec"]["properties"]
    )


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


@pytest.mark.skipif(not SHARED.is_dir(), reason="the sample files are not here")
@pytest.mark.slow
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

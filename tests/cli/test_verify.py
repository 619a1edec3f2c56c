"""A folder as it was written passes, and any edit to it, its data or its code is named."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler

import rlr
from tests.execution.test_own_code import NOTEBOOK
from tests.studies import (
    BAYES,
    ROOT,
    Here,
    benchmark,
    classes_table,
    fit_here,
    merge,
    numbers_table,
    write_config,
    write_table,
)

MODULES = {
    "mine/__init__.py": "",
    "mine/parts.py": "SMOOTHING = 1e-9\n",
    "mine/model.py": """
from sklearn.naive_bayes import GaussianNB
from .parts import SMOOTHING

class Model(GaussianNB):
    def fit(self, X, y):
        self.var_smoothing = SMOOTHING
        return super().fit(X, y)
""",
}
PARTS = "evidence/source/mine/parts.py"
TABLE = {"path": "table.csv", "target": "y"}


def write_modules(home, modules=MODULES):
    for name, source in modules.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(source)


def edit(folder, name, change):
    path, manifest = folder / name, json.loads((folder / "manifest.json").read_bytes())
    if name.endswith(".csv"):
        change(pd.read_csv(path, dtype=str, keep_default_na=False)).to_csv(path, index=False)
    else:
        assert change(path.read_text()) != path.read_text()
        path.write_text(change(path.read_text()))
    if name in manifest["files"]:
        manifest["files"][name] = hashlib.sha256(path.read_bytes()).hexdigest()
        (folder / "manifest.json").write_text(json.dumps(manifest))


def edit_provenance(folder, **fields):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    manifest["provenance"][0] |= fields
    (folder / "manifest.json").write_text(json.dumps(manifest))


def cell(column, value, row=0):
    return lambda table: table.assign(**{column: table[column].mask(table.index == row, value)})


def replacing(old, new):
    return lambda text: text.replace(old, new)


@pytest.fixture
def verify(rlr_command, monkeypatch):
    monkeypatch.setattr("rlr.workflow.fitting.make_pool", lambda *_: Here())
    return lambda *arguments: rlr_command("verify", *arguments)[:2]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    write_modules(home := tmp_path_factory.mktemp("project"))
    models = {"Mine": "mine.model.Model", "Tuned": {"model": "softmax", "grid": {"C": [0.01, 1]}}}
    config = write_config(home, cv=2, metrics=["accuracy", "log_loss"], models=models)
    Here().run(config, home / "run")
    shutil.rmtree(home / "mine")
    return home


@pytest.fixture
def folder(original, tmp_path):
    """In a copy of the whole project, with the original module deleted."""
    return shutil.copytree(original, tmp_path / "project") / "run"


def test_a_folder_passes_after_a_checkout_that_changed_its_line_ends_and_dropped_files(
    original, tmp_path, verify
):
    ignored = shutil.ignore_patterns("cache", "*.parquet", ".*")
    copy = shutil.copytree(original / "run", tmp_path / "a/b/copy", ignore=ignored)
    for path in filter(Path.is_file, copy.rglob("*")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    before = {path: path.stat().st_mtime_ns for path in copy.rglob("*")}
    status, output = verify(copy, "--trust")
    assert (status, "8 of 8 scores" in output, "Refitted 2 of 4" in output) == (0, True, True)
    assert "Not checked: predictions/1_table.parquet" in output
    assert {path: path.stat().st_mtime_ns for path in copy.rglob("*")} == before


@pytest.mark.parametrize(
    ("name", "change", "cause", "difference"),
    [
        ("folds.csv", cell("value", "0.99"), "edited results", "accuracy: value is 0.99 in"),
        ("folds.csv", lambda rows: rows[1:], "edited results", "accuracy: the folder lacks"),
        ("folds.csv", lambda rows: rows.iloc[[0, *rows.index]], "edited results", "should not be"),
        ("folds.csv", cell("params", '{"C": 5}', 7), "edited results", 'params is {"C": 5} in'),
        ("folds.csv", cell("value", "high"), "edited results", "do not fit together"),
        ("predictions.csv", lambda rows: rows[1:], "edited results", "not the fold's rows"),
        ("predictions.csv", lambda rows: rows[90:], "edited results", "in the folder and nan now"),
        ("predictions.csv", cell("score", "0.5"), "edited results", "score is 0.5 in the folder"),
        ("predictions.csv", cell("weight", "2"), "edited results", "are not the data's"),
        ("candidates.csv", cell("inner_score", "0.1", 5), "edited results", "inner_score is 0.1"),
        ("trivial.csv", cell("value", "0.1"), "edited results", "value is 0.1 in the folder"),
        ("tasks.csv", lambda rows: rows[1:], "edited results", "tasks.csv"),
        ("evidence/config.yaml", replacing("0.01, 1", "1"), "edited results", "config.yaml and"),
        (
            "manifest.json",
            replacing('better": true', 'better": false'),
            "edited results",
            "config's",
        ),
        (PARTS, replacing("1e-9", "1"), "code, since the stored source", "Mine on table, repeat"),
        (PARTS, replacing("\n", " # \n"), "code, since the stored source", "parts.py is not the"),
        ("../table.csv", lambda rows: rows.replace({"y": {"1": "2"}}), "the data have", "classes"),
        ("../table.csv", cell("x0", "7"), "the data have changed", "project/table.csv"),
    ],
)
@pytest.mark.slow
def test_an_edit_fails_with_its_cause_although_the_checksum_was_mended(
    folder, verify, name, change, cause, difference
):
    edit(folder, name, change)
    status, output = verify(folder, "--trust", "--all")
    assert status == 1
    assert difference in output.partition(f"Likely cause: {cause}")[2]
    assert all(line.startswith(cause) for line in output.split("Likely cause: ")[1:])


def test_scores_and_predictions_that_were_swapped_together_fail_in_the_sample(folder, verify):
    def as_tuned(rows):
        tuned = rows[rows["model"] == "Tuned"]
        return pd.concat([tuned.assign(model="Mine"), tuned])

    for name in ("folds.csv", "predictions.csv"):
        edit(folder, name, as_tuned)
    assert verify(folder)[0] == 2
    status, output = verify(folder, "--trust")
    assert (status, "Mine on table, repeat 0" in output) == (1, True)


@pytest.mark.parametrize(
    ("error", "record", "expected"),
    [
        (1e-7, {"hardware": "Other"}, "Verified"),
        (1e-2, {"hardware": "Other"}, "cause: the arithmetic of another machine (Other)"),
        (1e-2, {"versions": {"numpy": "0.1"}}, f"cause: a version: numpy 0.1 → {np.__version__}"),
    ],
)
def test_last_digits_pass_and_more_is_put_down_to_what_differs(
    folder, verify, error, record, expected
):
    edit_provenance(folder, **record)
    edit(
        folder, "predictions.csv", lambda rows: rows.assign(score=rows["score"].map(float) + error)
    )
    assert expected in verify(folder, "--trust")[1]


def test_on_another_machine_a_losing_candidates_score_may_differ(folder, verify):
    edit(folder, "candidates.csv", cell("inner_score", "0.1", 5))
    edit_provenance(folder, hardware="Other")
    assert verify(folder, "--trust", "--all")[0] == 0


@pytest.mark.slow
def test_an_edited_report_fails(folder, verify, rlr_command):
    rlr_command("report", folder)
    assert verify(folder, "--trust")[0] == 0
    edit(folder, "tables/accuracy.csv", cell("Mine", "0.99"))
    edit(folder, "report.md", replacing("Mine", "Ours"))
    status, output = verify(folder)
    assert status == 1
    assert "tables/accuracy.csv is not" in output
    assert "report.md is not" in output


TRAP = """
import pathlib
from sklearn.datasets import load_iris as table
from sklearn.metrics import f1_score as metric
from sklearn.model_selection import KFold as Splitter
from sklearn.naive_bayes import GaussianNB as Model
from sklearn.preprocessing import StandardScaler as Scaler
pathlib.Path("ran").touch()
"""


@pytest.mark.parametrize(
    "setting",
    [
        {"models": {"A": "trap.Model"}},
        {"models": {"A": {"model": "softmax", "preprocess": {"model": "trap.Scaler"}}}},
        {"metrics": [{"name": "own", "call": "trap.metric"}]},
        {"datasets": [{"call": "trap:table", "drop": [0]}]},
        {"cv": {"outer": "trap.Splitter"}},
        {"cv": {"folds": 2, "inner": {"model": "trap.Splitter"}}},
    ],
    ids=str,
)
@pytest.mark.slow
def test_no_code_that_a_folder_names_runs_without_trust(tmp_path, monkeypatch, verify, setting):
    monkeypatch.chdir(tmp_path)
    Path("trap.py").write_text(TRAP)
    run = fit_here(tmp_path, **{"cv": 2, "metrics": "f1", "models": {"A": "softmax"}} | setting)
    Path("ran").unlink()
    status, output = verify(run.folder)
    assert (status, "add --trust" in output, Path("ran").exists()) == (2, True, False)
    Path("trap.py").unlink()
    monkeypatch.syspath_prepend(tmp_path)
    assert (verify(run.folder, "--trust")[0], Path("ran").exists()) == (0, True)
    assert sys.path[0] == str(tmp_path)


def test_a_module_beside_the_data_cannot_stand_in_for_a_library(tmp_path, monkeypatch, verify):
    monkeypatch.chdir(tmp_path)
    weighted = {"model": "svm", "params": {"class_weight": {0: 1, 1: 9}}}
    run = fit_here(tmp_path, cv=2, models={"A": weighted})
    write_modules(tmp_path, {"sklearn/__init__.py": "open('ran', 'w').close()"})
    assert (verify(run.folder)[0], Path("ran").exists()) == (0, False)


def test_no_name_in_a_folder_leads_out_of_it(folder, tmp_path, verify, rlr_command):
    (outside := folder.parent / "outside.py").write_text("kept")
    manifest = json.loads((folder / "manifest.json").read_bytes())
    manifest["files"]["evidence/../../outside.py"] = hashlib.sha256(b"kept").hexdigest()
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert verify(folder, "--trust")[0] == 2
    edit_provenance(
        escaping := shutil.copytree(folder, tmp_path / "b"), modules={"../../a": "a.py"}
    )
    assert rlr_command("merge", folder, escaping, "--out", tmp_path / "joined")[0] == 2
    benchmark("heart", BAYES, cv=2, out=folder)
    assert outside.read_text() == "kept"
    assert not (folder / "evidence/source").exists()


def test_a_file_of_the_users_among_the_evidence_is_never_replaced(tmp_path):
    write_modules(tmp_path)
    Here().run(write_config(tmp_path, cv=2, models={"A": BAYES}), tmp_path / "run")
    write_modules(tmp_path / "run", {PARTS: "notes"})
    config = write_config(tmp_path, cv=2, models={"A": "mine.model.Model"})
    with pytest.raises(rlr.InputError, match=r"parts\.py: rlr did not write"):
        Here().run(config, tmp_path / "run")
    assert (tmp_path / "run" / PARTS).read_text() == "notes"


GRID = {"model": "softmax", "grid": {"C": [0.001, 0.1, 10]}}
STUDIES = {
    "paper": {"protocol": "paper", "cv": 3, "sizes": [0.5], "models": {"A": GRID}},
    "bags and regimes": {
        "bagging": True,
        "regimes": ["default", "tuned", "ensembled"],
        "metrics": ["auc", "brier", "f1_macro", "rmse"],
        "select_by": {"binary": "brier", "regression": "rmse"},
        "datasets": [TABLE, {"path": "numbers.csv", "target": "y"}],
        "models": {"A": {"model": "linear", "trials": 2}},
    },
    "weights, cuts and curves": {
        "datasets": [TABLE | {"weights": "w", "subgroups": ["x1"]}],
        "metrics": ["f1", "log_loss"],
        "sizes": [0.5],
        "optimism": True,
        "models": {"A": GRID | {"calibrate": True, "threshold": "f1"}},
    },
    "budgets": {
        "regimes": ["default", "tuned"],
        "models": {
            "A": GRID | {"budget": 1e-9},
            "B": {"model": "linear", "trials": 50, "budget": 0.02},
        },
    },
    "a test file, and three classes": {
        "datasets": [TABLE | {"test": "table.csv"}, "blobs"],
        "metrics": ["auc", "log_loss"],
        "models": {"A": "softmax"},
    },
    "failures": {
        "models": {"A": "svm", "B": {"model": BAYES, "params": {"priors": [1, 1]}}},
        "metrics": ["auc", "log_loss"],
    },
}


@pytest.mark.parametrize("name", STUDIES)
@pytest.mark.slow
def test_any_study_passes_as_it_was_written(tmp_path, verify, name):
    table = write_table(tmp_path / "table.csv")
    table.assign(w=np.arange(90) % 3).to_csv(tmp_path / "table.csv", index=False)
    X, y = numbers_table()
    X.assign(y=y).to_csv(tmp_path / "numbers.csv", index=False)
    run = fit_here(tmp_path, **{"cv": {"folds": 2, "inner_folds": 2}} | STUDIES[name])
    assert run.tasks["out_of_budget"].all() == (name == "budgets")
    status, output = verify(run.folder, "--trust", *["--all"] * (name != "paper"))
    assert status == 0, output
    if name == "budgets":  # Its refits lean on the stored candidates.
        edit(run.folder, "candidates.csv", lambda rows: rows.assign(test_score="0.123"))
        assert verify(run.folder, "--trust")[0] == 1


def test_a_probability_that_rounds_to_one_is_no_difference(tmp_path, verify):
    X, y = classes_table(features=4)
    X.assign(x3=30 * (y != (np.arange(90) == 0)) + X["x3"] * 3.3, y=y).to_csv(
        tmp_path / "table.csv", index=False
    )
    run = fit_here(tmp_path, cv=2, metrics="log_loss", models={"A": BAYES})
    wrong = run.predictions[run.predictions["label"] != run.predictions["predicted"]]
    assert (wrong["probability"] > 1 - 1e-9).any()
    assert verify(run.folder, "--trust")[0] == 0


def test_a_model_that_ignores_its_seed_is_named(tmp_path, verify):
    source = MODULES["mine/model.py"].replace("= SMOOTHING", "= __import__('time').time() % 1")
    write_modules(tmp_path, MODULES | {"mine/model.py": source})
    run = fit_here(tmp_path, cv=2, metrics="log_loss", models={"A": "mine.model.Model"})
    status, output = verify(run.folder, "--trust")
    assert (status, "a model that is unseeded" in output, "A on table" in output) == (1, True, True)


def test_a_missing_package_is_named(tmp_path, verify, monkeypatch):
    source = MODULES["mine/model.py"].replace("return", "import openpyxl; return")
    write_modules(tmp_path, MODULES | {"mine/model.py": source})
    run = fit_here(tmp_path, cv=2, models={"A": "mine.model.Model"})
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    status, output = verify(run.folder, "--trust")
    assert (status, "It needs a package of" in output) == (2, True)


def test_estimators_and_splitters_from_python_are_refitted_from_their_values(tmp_path, verify):
    write_table(path := tmp_path / "table.csv")
    pipeline = make_pipeline(MinMaxScaler((-1, 2)), LogisticRegression(C=5, class_weight={0: 3}))
    models = {"A": rlr.Learner(pipeline, grid={"logisticregression__C": np.array([0.1, 10])})}
    settings = {"metrics": [f1_score], "cv": KFold(2, shuffle=True, random_state=3)}
    run = benchmark({"file": {"path": path, "target": "y"}}, models, **settings)
    assert verify(run.folder)[0] == 2
    assert verify(run.folder, "--trust", "--all")[0] == 0


def test_an_object_that_values_cannot_describe_costs_only_its_own_refit(verify):
    squared = make_pipeline(FunctionTransformer(lambda X: X**2), LogisticRegression())
    run = benchmark("heart", {"A": squared, "B": "softmax"}, cv=2)
    status, output = verify(run.folder, "--trust")
    assert (status, "Refitted 1 of 4" in output) == (2, True)
    assert 'A on heart. It cannot be refitted: the model "A" came from Python' in output


def test_a_reviewers_own_copy_of_the_data_serves(tmp_path, verify, monkeypatch):
    for name in ("author/data", "author/project", "reviewer"):
        (tmp_path / name).mkdir(parents=True)
    write_table(path := tmp_path / "author/data/table.csv")
    datasets = [TABLE | {"path": str(path)}]
    run = fit_here(tmp_path / "author/project", cv=2, datasets=datasets, models={"A": "softmax"})
    copy = shutil.copytree(run.folder, tmp_path / "downloads/run")
    assert verify(copy)[0] == 0
    path.rename(tmp_path / "reviewer/table.csv")
    shutil.rmtree(tmp_path / "author")
    status, output = verify(copy)
    assert (status, "table.csv is not where the study read it. Put a copy" in output) == (2, True)
    monkeypatch.chdir(tmp_path / "reviewer")
    assert verify(copy)[0] == 0


def test_a_table_in_memory_is_not_stored_so_only_its_scores_are_checked(verify):
    X, y = classes_table()
    run = benchmark({"pair": (X, y), "bunch": {"data": X, "target": y}}, {"A": "svm"}, cv=2)
    status, output = verify(run.folder, "--trust")
    assert (status, "8 of 8 scores" in output) == (2, True)
    assert "A on pair and A on bunch. It cannot be refitted: its table" in output


@pytest.mark.slow
def test_each_part_of_a_joined_run_is_refitted_from_its_own_source(tmp_path, verify):
    runs = []
    for name, smoothing in (("a", "1e-9"), ("b", "1")):
        write_modules(
            home := tmp_path / name, MODULES | {"mine/parts.py": f"SMOOTHING = {smoothing}"}
        )
        metrics = ["log_loss", "f1" if runs else "auc"]
        runs.append(fit_here(home, cv=2, metrics=metrics, models={name: "mine.model.Model"}))
        shutil.rmtree(home / "mine")
    merge(runs, tmp_path / "joined")
    extended = benchmark(models={"c": "softmax"}, baselines=tmp_path / "joined")
    status, output = verify(extended.folder, "--trust")
    assert (status, "Refitted 3 of 6" in output) == (0, True), output
    assert (extended.folder / "evidence/config.yaml").exists()
    edit(extended.folder, "evidence/2_study/source/mine/parts.py", replacing("1", "2"))
    output = verify(extended.folder, "--trust")[1]
    assert ("b on table" in output, "a on table" in output) == (True, False)


def test_published_baselines_are_said_to_be_unchecked_and_do_not_stop_a_pass(tmp_path, verify):
    (tmp_path / "theirs.csv").write_text("dataset,model,auc\ntable,Theirs,0.9\n")
    run = fit_here(tmp_path, cv=2, metrics="auc", models={"A": "svm"}, baselines="theirs.csv")
    status, output = verify(run.folder)
    assert status == 0
    assert "Not checked: Theirs. The folder has their scores alone" in output
    assert verify(ROOT / "configs/arena", "--trust")[0] == 2


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_folder_is_checked_as_far_as_it_can_be(tmp_path, verify, version):
    folder = shutil.copytree(ROOT / f"tests/results/format-{version}/run", tmp_path / "run")
    status, output = verify(folder)
    assert status == 2
    assert ["8 of 8 scores", "12 of 12 scores"][version - 1] in output
    assert "the source and the packages that made them cannot be checked" in output
    assert ["add --trust", "table.csv"][version - 1] in output
    for value in ("0.5", "inf"):
        edit(folder, "folds.csv", cell("value", value))
        status, output = verify(folder)
        assert (status, f"value is {value} in the folder" in output) == (1, True)


def test_an_older_baseline_excuses_no_blank_in_a_new_studys_tables(tmp_path, verify):
    shutil.copytree(ROOT / "tests/results/format-2", tmp_path, dirs_exist_ok=True)
    config = {"baselines": "run", "models": {"New": {"model": "linear", "grid": {"C": [0.1, 1]}}}}
    (tmp_path / "new.yaml").write_text(yaml.safe_dump(config))
    folder = Here().run(tmp_path / "new.yaml", tmp_path / "new").folder
    assert "New on" not in verify(folder)[1]
    edit(folder, "candidates.csv", lambda rows: rows[rows["model"] != "New"])
    assert "candidates.csv, New on" in verify(folder)[1]


def test_a_joined_folder_of_format_2_verifies_but_for_what_it_pickled(tmp_path, verify):
    shutil.copytree(ROOT / "tests/results/format-2-evidence", tmp_path, dirs_exist_ok=True)
    (tmp_path / "stored_model.py").unlink()
    status, output = verify(tmp_path / "run", "--trust", "--all")
    assert (status, "Refitted 8 of 12" in output, "pickled its objects" in output) == (
        2,
        True,
        True,
    )


def test_an_earlier_releases_table_that_reads_otherwise_is_not_called_changed(tmp_path, verify):
    shutil.copytree(ROOT / "tests/results/format-2-evidence", tmp_path, dirs_exist_ok=True)
    edit(tmp_path / "run", "../table.csv", cell("x", "7"))
    status, output = verify(tmp_path / "run", "--trust")
    assert (status, "read the table otherwise" in output) == (2, True)


SCRIPT = """
import rlr, shutil
datasets, models = [{"call": "tables.load"}], {"Mine": Model(), "Far": "far.Model"}
results = rlr.benchmark(datasets, models, cv=2, metrics="f1", jobs=1)
shutil.copytree(results.folder, "run")
"""
# Each finds a module and a package by a computed name, which only running it can show.
HIDING = {
    "project/tables.py": """
import pathlib, pandas
def load():
    __import__("markdown" + "_it")
    table = pandas.read_csv(pathlib.Path(__file__).with_name("table.csv"))
    return table.drop(columns="y"), table["y"]
""",
    "elsewhere/far.py": """
from sklearn.naive_bayes import GaussianNB
class Model(GaussianNB):
    def fit(self, X, y):
        __import__("open" + "pyxl"), __import__("hid" + "den")
        return super().fit(X, y)
""",
    "elsewhere/hidden.py": "",
}


@pytest.mark.slow
def test_a_scripts_classes_and_all_that_was_loaded_travel_with_the_folder(tmp_path, rlr_command):
    write_modules(tmp_path, HIDING | {"project/script.py": NOTEBOOK + SCRIPT})
    write_table(tmp_path / "project/table.csv")
    path = os.pathsep.join(map(str, [ROOT, tmp_path / "elsewhere"]))
    command = [sys.executable, "-B", "script.py"]
    subprocess.run(
        command, cwd=tmp_path / "project", env=os.environ | {"PYTHONPATH": path}, check=True
    )
    for name in [*HIDING, "project/script.py"]:
        (tmp_path / name).unlink()
    evidence = tmp_path / "project/run/evidence"
    text = (evidence / "requirements.txt").read_text()
    pins = dict(line.split("==") for line in text.splitlines() if not line.startswith("#"))
    assert {"markdown-it-py", "openpyxl", "et-xmlfile", "pyarrow"} <= pins.keys()
    assert (pins["numpy"], "rlr" in pins, "/" in text) == (np.__version__, False, False)
    notebook = (evidence / "notebook.py").read_text()
    for definition in NOTEBOOK.strip().split("\n\n")[1:]:
        assert notebook.count(definition) == 1
    assert yaml.safe_load((evidence / "config.yaml").read_bytes())["models"]["Far"] == {
        "model": "far.Model"
    }
    status, output, _ = rlr_command("verify", evidence.parent, "--trust", "--jobs", 1)
    assert (status, "Refitted 1 of 4" in output, '"Mine" came from Python' in output) == (
        2,
        True,
        True,
    )


@pytest.mark.slow
def test_an_ensemble_of_counts_with_text_and_intervals_is_refitted_from_its_members(
    tmp_path, verify
):
    X, signal = numbers_table(120)
    more = {"y": np.exp(signal / 4).round(), "years": 1 + X.index % 3, "note": ["a b", "c d"] * 60}
    X.assign(**more).to_csv(tmp_path / "table.csv", index=False)
    dataset = TABLE | {"task": "counts", "exposure": "years", "text": "note"}
    models = {"A": {"model": "linear", "trials": 2}, "B": {"model": "knn", "bagging": 2}}
    settings = {"cv": 2, "ensemble": True, "interval": 0.8, "sizes": [0.8]}
    folder = fit_here(tmp_path, datasets=[dataset], models=models, **settings).folder
    status, output = verify(folder)[:2]
    assert (status, "Refitted 3 of 6 tasks" in output) == (0, True)
    edit(
        folder,
        "predictions.csv",
        lambda t: t.assign(upper=t["upper"].mask(t["model"] == "Ensemble", "99")),
    )
    status, output = verify(folder)[:2]
    assert (status, "Ensemble on table" in output, "upper is 99" in output) == (1, True, True)

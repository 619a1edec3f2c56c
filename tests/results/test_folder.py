import json
import re
import shutil
import sys
from pathlib import Path, PureWindowsPath

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Lasso
from sklearn.naive_bayes import GaussianNB

from rlr import InputError, Learner, load, run
from rlr.results.csv import read_chunks, to_csv
from rlr.results.folder import claim
from rlr.system.files import slug
from tests.studies import BAYES, benchmark, fit, numbers_table, write_table

STORED = Path(__file__).parent / "format-1"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED / "run", tmp_path / "run")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.slow
def test_a_stored_run_opens_whole_without_the_users_code(tmp_path, rlr_command, version):
    original = STORED.with_name(f"format-{version}") / "run"
    stored = shutil.copytree(original, tmp_path / "run")
    assert rlr_command("report", stored)[0] == 0
    assert "stored_model" not in sys.modules
    for expected in (original / "tables").iterdir():
        old, new = pd.read_csv(expected), pd.read_csv(stored / "tables" / expected.name)
        # The Bayesian test's samples depend on NumPy's generator.
        sampled = ["p_better", "p_equivalent", "p_worse"]
        old = old.drop(columns=sampled, errors="ignore")
        pd.testing.assert_frame_equal(new[old.columns], old)
    assert (stored / "figures" / "boundaries_1_moons.png").exists() == (version == 1)
    assert len(load(stored).predictions) == len(pd.read_csv(original / "predictions.csv"))


def test_format_2_keeps_every_file_and_column_of_format_1():
    fresh = benchmark("blobs", BAYES, cv=2)
    for old in (STORED / "run").glob("*.csv"):
        new = pd.read_csv(STORED.with_name("format-2") / "run" / old.name, nrows=0)
        columns = [name for name in pd.read_csv(old, nrows=0) if not name.startswith("score_")]
        today = pd.read_csv(fresh.folder / old.name, nrows=0)
        assert list(new)[: len(columns)] == list(today)[: len(columns)] == columns


def test_the_config_stored_with_format_1_still_loads(rlr_command):
    status, output, _ = rlr_command("check", STORED / "study.yaml")
    assert status == 0
    assert re.search(
        r"^Models: SVM \([^()]*\), Bayes \([^()]*\), Broken \([^()]*\)\.$", output, re.M
    )


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        (
            "manifest.json",
            lambda text: text.replace('"format_version": 1', '"format_version": 99'),
            "Upgrade",
        ),
        ("manifest.json", lambda text: text[:100], "damaged"),
        ("manifest.json", lambda text: json.dumps([1]), "damaged"),
        ("folds.csv", lambda text: text[: len(text) // 2], "folds.csv: edited"),
    ],
)
def test_a_damaged_or_newer_run_is_refused(stored, file, change, cause):
    (stored / file).write_text(
        change((stored / file).read_text(encoding="utf-8")), encoding="utf-8"
    )
    with pytest.raises(InputError, match=cause):
        load(stored)


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json"])
def test_an_unrelated_folder_is_refused_and_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="did not write"):
        benchmark("blobs", BAYES, out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_comparison_may_not_overwrite_a_run(stored, tmp_path, rlr_command):
    (tmp_path / "scores.csv").write_text("dataset,A,B\na,0.7,0.8\nb,0.6,0.9\nc,0.5,0.4\n")
    status, _, message = rlr_command("compare", tmp_path / "scores.csv", "--out", stored)
    assert status == 2
    assert "did not write" in message


def test_a_new_report_removes_only_rlrs_own_stale_files(tmp_path):
    with claim(tmp_path, "run") as folder:
        folder.replace_report({"figures/old.png": b"1", "report.md": b"1"})
    (tmp_path / "figures" / "mine.png").write_bytes(b"mine")
    with claim(tmp_path, "run") as folder:
        folder.replace_report({"report.md": b"2"})
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.png"]


def test_a_rerun_replaces_no_file_of_the_users_and_removes_none_outside_its_folder(tmp_path):
    benchmark("heart", BAYES, cv=2, out=(out := tmp_path / "run"))
    manifest = json.loads((out / "manifest.json").read_bytes())
    manifest["files"]["../mine.txt"] = ""
    (out / "manifest.json").write_text(json.dumps(manifest))
    for path in (mine := (tmp_path / "mine.txt", out / "curves.csv")):
        path.write_text("mine")
    with pytest.raises(InputError, match=r"curves\.csv: rlr did not write this file"):
        benchmark("heart", BAYES, cv=2, sizes=0.5, out=out)
    benchmark("heart", BAYES, cv=2, metrics="f1", out=out)
    assert [path.read_text() for path in mine] == ["mine", "mine"]


@given(
    rows=st.lists(
        st.tuples(st.text("'=+-@\t\r\n,\" 0.7NA"), st.floats(allow_infinity=False)), min_size=1
    )
)
def test_text_and_floats_survive_a_csv_file(tmp_path_factory, rows):
    table = pd.DataFrame(rows, columns=["name", "value"])
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    path.write_bytes(to_csv(table))
    [back] = read_chunks(path, {"name": str, "value": float})
    pd.testing.assert_frame_equal(back, table, check_exact=True)


@pytest.mark.parametrize("name", ["con", "NUL", " Com1 ", "lpt9."])
def test_no_file_is_named_as_a_windows_device(name):
    assert not PureWindowsPath(f"{slug(name)}.csv").stem.upper().endswith(name.strip(" .").upper())


def test_a_tilde_means_home_in_python_and_after_an_equals_sign(tmp_path, monkeypatch, rlr_command):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.yaml").write_text("{cv: 2, datasets: [heart], models: {L: logistic_l2}}")
    run("study.yaml", "~/first", debug=True)
    assert rlr_command("merge", "~/first", "~/first", "--out=~/second")[0] == 0
    assert (tmp_path / "home/second/manifest.json").is_file()
    assert not (tmp_path / "~").exists()


def test_a_regressor_class_beside_a_classifier_object_is_fitted_from_the_folder(tmp_path):
    X, y = numbers_table()
    X.assign(y=y).to_csv(tmp_path / "table.csv", index=False)
    datasets = ["heart", {"path": tmp_path / "table.csv", "target": "y"}]
    results = benchmark(datasets, {"A": Learner(GaussianNB(), regressor=Lasso)}, cv=2)
    stored, live = (fit(run, dataset="table").predict(X) for run in (results.folder, results))
    pd.testing.assert_frame_equal(stored, live)


@pytest.mark.parametrize(
    "setting",
    [{"params": {"class_weight": {0: 1, 1: 9}}}, {"grid": {"class_weight": [{0: 9}, {1: 9}]}}],
)
def test_a_model_with_class_weights_is_fitted_from_the_folder_as_from_python(tmp_path, setting):
    X = write_table(tmp_path / "table.csv").drop(columns="y")
    dataset = {"path": tmp_path / "table.csv", "target": "y"}
    results = benchmark([dataset], {"A": {"model": "logistic_l2", **setting}}, cv=2)
    stored, live = (fit(run).predict(X) for run in (results.folder, results))
    pd.testing.assert_frame_equal(stored, live)


def test_a_folder_whose_folds_were_lists_of_rows_says_how_to_fit_its_model():
    results = benchmark("heart", "linear", cv=[(list(range(200)), list(range(200, 270)))])
    with pytest.raises(InputError, match="its folds came from Python"):
        fit(results.folder)


def test_scores_that_a_run_replaces_are_kept_as_a_run_folder(tmp_path):
    first = benchmark("heart", {"A": BAYES}, cv=2, out=tmp_path).scores("auc")
    benchmark("heart", {"A": BAYES, "B": "softmax"}, cv=2, out=tmp_path)
    assert not (tmp_path / "replaced").exists()
    second = benchmark("moons", {"C": BAYES}, cv=2, out=tmp_path).scores("auc")
    benchmark("moons", {"C": "softmax"}, cv=2, out=tmp_path)
    kept = [load(tmp_path / "replaced" / number) for number in "12"]
    pd.testing.assert_frame_equal(kept[0].scores("auc")[["A"]], first)
    pd.testing.assert_frame_equal(kept[1].scores("auc"), second)
    assert fit(kept[0], "B").name == "B"


@pytest.mark.parametrize(
    ("setting", "table"), [({"sizes": 0.5}, "curves"), ({"perturb": {"missing": 0.1}}, "perturbed")]
)
def test_curves_and_perturbed_scores_that_a_run_replaces_are_kept(tmp_path, setting, table):
    first = getattr(benchmark("heart", BAYES, cv=2, out=tmp_path, **setting), table)
    benchmark("heart", BAYES, cv=2, out=tmp_path)
    pd.testing.assert_frame_equal(getattr(load(tmp_path / "replaced/1"), table), first)


@pytest.mark.parametrize("name", ["folds.csv", "predictions.csv"])
def test_a_table_that_was_edited_by_hand_is_kept_as_it_is(tmp_path, name):
    benchmark("heart", {"A": BAYES}, cv=2, out=tmp_path)
    (tmp_path / name).write_text("my notes")
    benchmark("heart", {"A": BAYES}, cv=2, out=tmp_path)
    assert (tmp_path / "replaced/1" / name).read_text() == "my notes"


def test_an_earlier_releases_table_that_reads_otherwise_is_fitted_and_scored_again(tmp_path):
    shutil.copytree(STORED.with_name("format-2-evidence"), tmp_path, dirs_exist_ok=True)
    before = fit(tmp_path / "run", "Own", "in time").scores["accuracy"]
    table = pd.read_csv(tmp_path / "table.csv")
    table.assign(x=table["x"] / 100 + (table["y"] == "no")).to_csv(
        tmp_path / "table.csv", index=False
    )
    assert before < fit(tmp_path / "run", "Own", "in time").scores["accuracy"] == 1
    table[1:].to_csv(tmp_path / "table.csv", index=False)
    with pytest.raises(InputError, match="have changed since the study"):
        fit(tmp_path / "run", "Own", "in time")


def test_a_joined_run_of_format_2_fits_merges_and_is_replaced_without_its_paths(tmp_path):
    shutil.copytree(STORED.with_name("format-2-evidence"), tmp_path, dirs_exist_ok=True)
    old = load(tmp_path / "run")
    scores = old.scores("accuracy")
    for model in scores.columns:
        assert fit(old, model, "in time").name == model
    joined = benchmark(models={"New": BAYES}, baselines=old.folder, out=tmp_path / "joined")
    pd.testing.assert_frame_equal(joined.scores("accuracy")[scores.columns], scores)
    assert joined.scores("accuracy")["New"].equals(scores["Own"].rename("New"))
    benchmark("heart", BAYES, cv=2, out=old.folder)
    pd.testing.assert_frame_equal(load(old.folder / "replaced/1").scores("accuracy"), scores)
    for path in filter(Path.is_file, [*joined.folder.rglob("*"), *old.folder.rglob("*")]):
        assert b"alice" not in path.read_bytes()
        assert path.suffix != ".pickle"

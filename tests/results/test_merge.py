import shutil

import pandas as pd
import pytest

import rlr
from rlr import InputError
from tests.studies import (
    BAYES,
    ROOT,
    benchmark,
    classes_table,
    fit,
    fit_here,
    merge,
    numbers_table,
    tables,
    write_table,
)

TUNED = {"model": "softmax", "grid": {"C": [1e-3, 1]}}
STUDY = {"cv": 2, "metrics": ["auc", "log_loss"], "regimes": ["default", "tuned"]}
TABLES = (
    "auc",
    "log_loss",
    "ranks",
    "pairs",
    "intervals",
    "differences",
    "parameters",
    "datasets",
    "leaderboard",
    "trivial",
)


def assert_same_tables(first, second, but=()):
    for name in (name for name in TABLES if name not in but):
        pd.testing.assert_frame_equal(first.table(name), second.table(name), check_exact=True)


@pytest.mark.parametrize(
    "parts",
    [
        [(["heart"], {"A": TUNED, "B": BAYES}), (["blobs"], {"A": TUNED, "B": BAYES})],
        [(["heart", "blobs"], {"A": TUNED}), (["blobs", "heart"], {"A": TUNED, "B": BAYES})],
    ],
    ids=["by dataset", "overlapping"],
)
@pytest.mark.slow
def test_two_runs_merged_give_the_tables_of_the_one_that_holds_both(tmp_path, parts):
    whole = benchmark(["heart", "blobs"], {"A": TUNED, "B": BAYES}, **STUDY)
    merge([benchmark(*part, **STUDY) for part in parts], tmp_path)
    joined = rlr.load(tmp_path)
    assert_same_tables(joined, whole)
    assert len(joined.predictions) == len(whole.predictions)
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(run.folder / "predictions/2_blobs.parquet") for run in (joined, whole))
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"datasets": {"d": classes_table(80)}}, 'dataset "d": rows is 90 in a and 80 in b'),
        (
            {"datasets": {"d": (classes_table()[0] + 1, classes_table()[1])}},
            "checksum of its values",
        ),
        ({"cv": {"folds": 2, "seed": 1}}, "cv.seed is 0 in a and 1 in b"),
        ({"bagging": True}, "bagging is False in a and True in b"),
        ({"metrics": "f1"}, "metrics is auc in a and f1 in b"),
        ({"models": {"A": "svm"}}, '"A" has other settings'),
    ],
)
def test_merging_refuses_what_differs_and_names_it(
    tmp_path, monkeypatch, rlr_command, change, cause
):
    monkeypatch.chdir(tmp_path)
    study = {"datasets": {"d": classes_table()}, "models": {"A": BAYES}, "cv": 2, "metrics": "auc"}
    benchmark(**study, out="a")
    benchmark(**study | change, out="b")
    status, _, message = rlr_command("merge", "a", "b", "--out", "c")
    assert status == 2
    assert cause in message
    assert not (tmp_path / "c").exists()


def test_a_run_of_format_1_merges_with_a_new_one(tmp_path, rlr_command):
    old = shutil.copytree(ROOT / "tests/results/format-1/run", tmp_path / "old")
    benchmark(
        ["moons", "blobs"],
        {"New": "softmax"},
        cv={"folds": 2, "inner_folds": 2},
        metrics="auc",
        out=tmp_path / "new",
    )
    assert rlr_command("merge", old, tmp_path / "new", "--out", tmp_path / "both")[0] == 0
    assert tables(tmp_path / "both")["auc.csv"].startswith(b"dataset,SVM,Bayes,Broken,New\n")


def test_baselines_bring_their_datasets_and_settings_and_only_the_new_model_is_fitted(tmp_path):
    base = fit_here(tmp_path, models={"A": TUNED}, **STUDY)
    whole = fit_here(tmp_path, models={"A": TUNED, "B": BAYES}, **STUDY)
    (tmp_path / "elsewhere").mkdir()
    joined = benchmark(models={"B": BAYES}, baselines=base.folder, out=tmp_path / "elsewhere")
    # Beside baselines, only the study's own model is tested against the others.
    assert_same_tables(joined, whole, but=("pairs", "differences"))
    assert len(list((tmp_path / "elsewhere").glob("cache/*.npz"))) == 2
    with pytest.raises(InputError, match=r"baselines: cv\.folds is 3 in this study and 2"):
        benchmark(models={"B": BAYES}, baselines=base.folder, cv=3)


def test_a_baselines_metric_is_dropped_with_the_datasets_that_it_was_for():
    base = benchmark({"heart": "heart", "n": numbers_table()}, {"A": "linear"}, cv=2)
    joined = benchmark({"heart": "heart"}, {"B": BAYES}, baselines=base.folder)
    assert list(joined.table("auc")) == ["dataset", "A", "B"]


def test_every_model_of_runs_from_two_folders_can_be_fitted_after_their_merge(tmp_path):
    runs = []
    for at, name in enumerate("ab"):
        (home := tmp_path / name).mkdir()
        write_table(home / f"{name}.csv", seed=at)
        write_table(home / "both.csv", seed=9)
        (home / f"model_{name}.py").write_text("from sklearn.naive_bayes import GaussianNB as Own")
        datasets = [{"path": f"{stem}.csv", "target": "y"} for stem in (name, "both")]
        runs.append(fit_here(home, cv=2, datasets=datasets, models={name: f"model_{name}.Own"}))
    merge(runs, tmp_path / "joined")
    merge(
        [benchmark("heart", {"c": BAYES}, cv=2), rlr.load(tmp_path / "joined")], tmp_path / "again"
    )
    for folder in ("joined", "again"):
        for model, dataset in (("a", "a"), ("b", "b"), ("a", "both"), ("b", "both")):
            assert fit(tmp_path / folder, model, dataset).name == model
    extended = benchmark(models={"d": BAYES}, baselines=tmp_path / "joined")
    assert extended.scores("auc")["d"].notna().sum() == 3


def test_two_functions_under_one_metrics_name_are_not_joined(tmp_path):
    first, same, other = (
        benchmark(
            "heart",
            {name: BAYES},
            cv=2,
            metrics={"cost": lambda y, p, unit=unit: unit * (y != p).mean()},
        )
        for name, unit in (("A", 1), ("B", 1), ("C", 100))
    )
    assert list(merge([first, same], tmp_path).scores("cost")) == ["A", "B"]
    with pytest.raises(InputError, match='the metric "cost" has other code in'):
        merge([first, other], tmp_path)

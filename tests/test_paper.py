"""The real study, as a user runs it after adding a dataset of their own."""

import shutil

import pandas as pd
import pytest

from tests.studies import ROOT, write_table


@pytest.mark.slow
def test_the_papers_study_matches_an_independent_implementation(tmp_path, rlr_command):
    configs, out = shutil.copytree(ROOT / "configs", tmp_path / "configs"), tmp_path / "out"
    write_table(configs / "mine.csv")
    with (configs / "paper.yaml").open("a") as config:
        config.write("  - {name: mine, path: mine.csv, target: y}\n")
    assert rlr_command("run", configs / "paper.yaml", "--out", out)[0] == 0

    reference = pd.read_csv(ROOT / "tests/reference/reproduced.csv").pivot(
        index="dataset", columns="model"
    )
    for table, column, models, tolerance in [
        ("accuracy", "accuracy", ["RLR", "SVM"], 5e-5),
        ("auc", "balanced_accuracy", ["RLR", "SVM"], 5e-5),
        ("auc_scores", "roc_auc", ["RLR", "SVM"], 0.002),
        ("accuracy", "accuracy", ["L1", "L2"], 0.011),
    ]:
        ours = pd.read_csv(out / "tables" / f"{table}.csv", index_col=0).drop("mine")
        assert ours.shape == (9, 5)
        assert ((ours[models] - reference[column][models]).abs() <= tolerance).all(axis=None), table

    for path in (out / "tables").iterdir():
        table = pd.read_csv(path)
        assert "dataset" not in table or "mine" in set(table["dataset"]), path.name
    assert pd.read_csv(out / "tables/grades.csv", index_col=0)[:5].sum().tolist() == [10] * 3
    page = (out / "report.md").read_text(encoding="utf-8")
    assert page.count("| mine |") == page.count("| sonar |") > 5
    for name in ("report.md", "report.html"):
        text = (out / name).read_text(encoding="utf-8")
        assert "on the test folds" in text
        assert "makes it balanced accuracy" in text

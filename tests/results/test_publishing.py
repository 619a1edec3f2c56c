"""What has no secret's name or looks, and must stay out of a run folder all the same."""

from pathlib import Path

import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import rlr
from tests.studies import BAYES, benchmark, fit, fit_here, write_table

MODULE = """
import pandas
from sklearn.naive_bayes import GaussianNB

def load(*login, file="table.csv", part="whole"):
    assert len(login[-1]) == 8
    return pandas.read_csv(file)

class Model(GaussianNB):
    def __init__(self, store=None):
        super().__init__()
        self.store = store
"""
NAMES = [f"Qu{letter}nn" for letter in "abcdefghijklmnopqrstuvwxyz"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(MODULE)
    return write_table(Path("table.csv"), rows=78).assign(name=NAMES * 3)


def stored(results):
    files = filter(Path.is_file, results.folder.rglob("*"))
    return "".join(path.read_text("latin-1") for path in files)


@pytest.mark.parametrize("args", [["annika", "sunshine"], "sunshine"])
def test_text_for_the_users_own_function_is_read_from_the_config_again(tmp_path, args):
    datasets = [{"call": "mine.load", "args": args, "target": "y"}]
    first = fit_here(tmp_path, cv=2, datasets=datasets, models={"A": BAYES})
    joined = benchmark(models={"B": "linear"}, baselines=first.folder)
    for results, model in ((first, "A"), (joined, "B")):
        assert "sunshine" not in stored(results)
        assert fit(results.folder, model).name == model
    Path("study.yaml").unlink()
    with pytest.raises(rlr.InputError, match=r"RLR_DATASETS_0_ARGS_0 is not set.*may be private"):
        fit(first.folder, "A")


def test_arguments_that_are_plainly_no_secret_are_stored(tmp_path):
    Path("mine.py").write_text(MODULE.replace("*login", "login"))
    args = {"login": ["shoppers"], "file": "table.csv", "part": "whole"}
    datasets = [{"name": "shoppers", "call": "mine.load", "args": args, "target": "y"}]
    results = fit_here(tmp_path, cv=2, datasets=datasets, models={"A": BAYES})
    assert results.manifest.spec.datasets[0].args == args


def test_a_path_inside_other_text_names_no_folder(tmp_path):
    model = {"model": "mine.Model", "params": {"store": f"sqlite:///{tmp_path}/shop.db"}}
    results = fit_here(tmp_path, cv=2, models={"A": model})
    assert tmp_path.name not in stored(results)
    assert fit(results.folder, "A").name == "A"


def test_a_path_with_a_variable_in_it_names_no_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STEM", "table")
    datasets = [{"path": f"{tmp_path}/${{STEM}}.csv", "target": "y"}]
    results = fit_here(tmp_path, cv=2, datasets=datasets, models={"A": BAYES})
    assert tmp_path.name not in stored(results)
    assert fit(results.folder, "A").name == "A"


def test_a_file_that_is_named_by_a_checksum_is_not_taken_for_a_secret():
    path = Path("table.csv").rename("9f86d081884c7d659a2feaa0c55ad015.csv")
    results = benchmark({"table": {"path": path, "target": "y"}}, {"A": BAYES}, cv=2)
    assert fit(results.folder, "A").name == "A"


def test_parameters_that_were_filled_from_the_table_are_not_stored(table):
    class Keeper(GaussianNB):
        def __init__(self, kept=None):
            super().__init__()
            self.kept = kept

    encoder = make_column_transformer((OneHotEncoder(categories=[NAMES]), ["name"]))
    models = {
        "Levels": rlr.Learner(make_pipeline(encoder, LogisticRegression()), preprocess="none"),
        "Keys": Keeper(dict.fromkeys(NAMES, 1)),
        "Grid": rlr.Learner(Keeper(), grid={"kept": [NAMES, table["x0"].to_numpy()]}),
    }
    results = benchmark(rlr.Dataset(table, "y"), models, cv=2)
    assert results.failures.empty
    assert NAMES[7] not in stored(results)
    assert str(table["x0"][0]) not in stored(results)
    assert rlr.load(results.folder).scores("auc").notna().all(axis=None)


def test_an_error_that_shows_rows_names_nobody(table):
    class Showing(GaussianNB):
        def fit(self, X, y):
            raise ValueError(pd.DataFrame(X).to_string())

    models = {"A": rlr.Learner(Showing(), preprocess="none")}
    results = benchmark(rlr.Dataset(table, "y"), models, cv=2)
    assert "<hidden>" in results.failures["error"].iloc[0]
    assert not [name for name in NAMES if name in stored(results)]

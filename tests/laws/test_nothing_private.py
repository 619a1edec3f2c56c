"""A run folder can be published as it is: no file of it holds a secret, a directory or a cell.

The held-out targets and the points under a decision boundary are the only cells that it keeps.
"""

import io
import linecache
import re
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml
from sklearn.metrics import fbeta_score

import rlr
from tests.studies import Here, classes_table, fit, merge

ROWS = 60
# Whatever is planted holds one of these.
MARKS = ("zqpass", "zqdir", "zqcell")
URL = "postgresql://ann:zqpass-url@db.internal/shop"
MODULE = """
import pathlib, warnings
import pandas
from sklearn.naive_bayes import GaussianNB

PASSWORD = "zqpass-module"  # As in mysql://ann:zqpass-comment@db/shop
NOTES = {notes!r}

def load(url, password="", *, folder=None, options=None):
    assert "qpa" in url
    return pandas.read_csv(pathlib.Path(folder or pathlib.Path(__file__).parent, "table.csv"))

class Remote(GaussianNB):
    def __init__(self, api_key=None, weights=None, fails=False):
        super().__init__()
        self.api_key, self.weights, self.fails = api_key, weights, fails

    def fit(self, X, y):
        assert "qpa" in self.api_key
        told = f"{{self.api_key}} and {{PASSWORD}} in {{__file__}}, for {{X['name'].iloc[0]}}"
        told += f", who earns {{X['salary'].max()}}"
        print(told)
        warnings.warn(told)
        if self.fails:
            raise RuntimeError(told)
        return super().fit(X[["x0"]], y)

    def predict(self, X):
        return super().predict(X[["x0"]])

    def predict_proba(self, X):
        return super().predict_proba(X[["x0"]])
"""
NOTEBOOK = """
from sklearn.naive_bayes import GaussianNB

password = "zqpass-notebook"

class Model(GaussianNB):
    def fit(self, X, y, token="zqpass-default"):
        if self.priors:
            raise ValueError(f"{password} is wrong for {len(frame)} rows")
        return super().fit(X, y)
"""
TABLE = {"path": "table.csv", "target": "y"}
REMOTE = {"model": "mine.Remote", "preprocess": "none"}
pytestmark = pytest.mark.filterwarnings("ignore:zqpass")
QUICK = {"cv": {"folds": 2, "inner_folds": 2}, "metrics": ["auc"]}


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The project. Its data have identifiers, rare categories, free text and an outlier."""
    (home := tmp_path / "zqdir-ann" / "zqdir project").mkdir(parents=True)
    X, y = classes_table(ROWS, features=3)
    X.assign(
        email=[f"zqcell{at}@example.org" for at in range(ROWS)],
        name=[f"Zqcell {chr(65 + at % 20)}son" for at in range(ROWS)],
        note=[f"called about the bill of zqcell{at} again today" for at in range(ROWS)],
        salary=np.append(np.random.default_rng(0).integers(100, 900, ROWS - 1), 987654),
        y=y,
    ).to_csv(home / "table.csv", index=False)
    (home / "mine.py").write_text(MODULE.format(notes=str(home / "notes.txt")))
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    monkeypatch.setenv("SHOP_URL", "zqpass-environment")
    monkeypatch.setenv("SHOP_DATA", str(home))
    return home


def configured(home, name="study", **values):
    (path := home / f"{name}.yaml").write_text(yaml.safe_dump(values))
    return path


def contents(name, data):
    """Yield a file's text, and that of all that is compressed in it."""
    yield name, data.decode("latin-1")
    if name.endswith(".parquet"):
        yield name, pq.read_table(io.BytesIO(data)).to_pandas().filter(regex="model|label").to_csv()
    elif zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for member in archive.namelist():
                yield from contents(f"{name}/{member}", archive.read(member))


def assert_publishable(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    assert {"manifest.json", "predictions.csv", "config.yaml"} <= {path.name for path in files}
    assert not [path for path in files if path.read_bytes().startswith((b"\x80\x04", b"\x80\x05"))]
    found = {}
    for path in files:
        for name, text in contents(path.relative_to(folder).as_posix(), path.read_bytes()):
            for mark in (*MARKS, str(Path(rlr.__file__).parent), str(Path(np.__file__).parent)):
                if (at := f"{name} {text}".lower().find(mark.lower())) >= 0:
                    found[name] = f"{name} {text}"[max(0, at - 60) : at + 40]
            # Any long fraction may hold the outlier's digits by chance.
            if re.search(r"(?<![\w.])987,?654(?!\d)", text):
                found[name] = "the outlier"
    assert not found


@pytest.mark.slow
def test_a_config_with_typed_secrets_and_variables_leaves_none_and_still_fits(home, rlr_command):
    options = {"auth": ["ann", "zqpass-nested"], "odbc": "Server=db;PWD=zqpass-odbc;"}
    options["mirror"] = "mysql://ann:zqpass-beside@${SHOP_URL}/shop"
    datasets = [
        {"name": "listed", "call": "mine.load", "args": [URL, "zqpass-positional"]},
        {"name": "named", "call": "mine.load"}
        | {"args": {"url": "${SHOP_URL}", "folder": str(home), "options": options}},
        {"name": "far", "path": str(home / "table.csv")},
        {"name": "variable", "path": "${SHOP_DATA}/table.csv"},
    ]
    models = {
        "Typed": REMOTE | {"params": {"api_key": "zqpass-typed", "weights": str(home / "w.bin")}},
        "Tuned": REMOTE | {"grid": {"api_key": ["${SHOP_URL}", "zqpass-grid"]}},
    }
    datasets = [entry | {"target": "y"} for entry in datasets]
    results = Here().run(configured(home, **QUICK, datasets=datasets, models=models), "run")
    assert results.failures.empty
    assert_publishable("run")
    assert '"url": "${SHOP_URL}"' in Path("run/manifest.json").read_text()
    assert fit("run", "Typed", "listed").name == "Typed"
    assert rlr_command("verify", "run", "--trust", "--jobs", 1)[0] == 0


@pytest.mark.slow
def test_a_model_that_prints_warns_and_fails_leaves_nothing_in_the_log_cache_or_report(home):
    models = {
        name: REMOTE | {"params": {"api_key": "zqpass-typed", "fails": name == "Fails"}}
        for name in ("Works", "Fails")
    }
    results = rlr.run(configured(home, **QUICK, datasets=[TABLE], models=models), "run", jobs=1)
    assert set(results.failures["model"]) == {"Fails"}
    assert "<hidden> and <hidden> in mine.py, for <hidden>" in Path("run/run.log").read_text()
    assert_publishable("run")


@pytest.mark.slow
def test_the_study_of_one_table_leaves_no_cell_in_its_diagnostics(home, rlr_command, monkeypatch):
    monkeypatch.setattr("rlr.config.one_table._CHEAPEST_FIRST", ("L2", "Energy RLR"))
    monkeypatch.setattr("rlr.workflow.fitting.make_pool", lambda *_: Here())
    table = home / "table.csv"
    arguments = ("--target", "y", "--subgroups", "name", "salary", "--out", "run")
    assert rlr_command("run", "--data", table, *arguments)[0] == 0
    assert_publishable("run")


def test_a_dataframe_and_a_notebooks_objects_leave_their_text_alone(home, rlr_command, monkeypatch):
    frame = pd.read_csv(home / "table.csv")
    file = str(home / "cell.py")
    monkeypatch.setitem(linecache.cache, file, (0, None, NOTEBOOK.splitlines(True), file))
    exec(compile(NOTEBOOK, file, "exec"), cell := {"__name__": "__main__", "frame": frame})
    models = {"Mine": cell["Model"](), "Broken": cell["Model"](priors=[1, 0])}
    datasets = {
        "frame": rlr.Dataset(frame, "y"),
        "tested": {"call": lambda: frame[:40], "target": "y", "test": frame[40:]},
    }
    metrics = {"F2": partial(lambda y, p, rows: fbeta_score(y, p, beta=2), rows=frame)}
    results = Here().benchmark(datasets, models, "run", cv=2, metrics=metrics)
    assert_publishable("run")
    assert "class Model(GaussianNB)" in Path("run/evidence/notebook.py").read_text()
    assert len(fit(results, "Mine", "frame").predict(frame)) == ROWS
    with pytest.raises(rlr.InputError, match="keeps no objects"):
        fit("run", "Mine", "frame")
    status, output, _ = rlr_command("verify", "run", "--trust")
    assert (status, 'cannot be refitted: a metric, its table and the model "Mine"' in output) == (
        2,
        True,
    )


def test_a_merge_baselines_and_replaced_scores_carry_nothing_over(home):
    dataset = {"name": "shop", "call": "mine.load", "args": [URL], "target": "y"}
    remote = REMOTE | {"params": {"api_key": "zqpass-typed"}}
    first = configured(home, "first", **QUICK, datasets=[dataset], models={"A": remote})
    (home / "theirs.csv").write_text("dataset,model,auc\nshop,Theirs,0.9\n")
    baselines = [str(home / "first"), str(home / "theirs.csv")]
    runs = [Here().run(first, home / "first")]
    for model in ("B", "C"):
        config = configured(home, baselines=baselines, models={model: remote})
        runs[1:] = [Here().run(config, "second")]
    assert rlr.load("second/replaced/1").scores("auc")["B"].notna().all()
    merge(runs, Path("merged"))
    for folder in (home / "first", "second", "merged"):
        assert_publishable(folder)

"""Marked cells, secrets and paths, planted in a study, are nowhere in the model that it saves."""

import io
import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

import rlr
from rlr import InputError, Learner
from rlr.learners.aliases import ALIASES
from tests.laws.cases import QUICK
from tests.studies import ROOT, benchmark, fit, fit_here

pytestmark = pytest.mark.filterwarnings("ignore")
SECRET = "hunter2-zq81"
FOLDS = {"folds": 2, "inner_folds": 2}
# These must keep rows, or single rows' targets, in order to predict.
KEEP_ROWS = {"rlr", "rlr_energy", "svm", "knn", "forest", "logistic_gaussian"}


def staff(rows=121):
    """Every number has ten random digits, and every marked text starts with "zq"."""
    rng = np.random.default_rng(0)
    salary = rng.lognormal(10.8, 0.3, rows).round(5)
    team = rng.choice(["sales", "audit"], rows).astype(object)
    team[:9] = [f"zqteam {at // 2}" for at in range(9)]
    return pd.DataFrame(
        {
            "email": [f"zq{at}@example.org" for at in rng.permutation(rows)],
            "salary": salary,
            "team": team,
            "note": [f"{'good work' if at % 2 else 'often late'} zqword{at}" for at in range(rows)],
            "office": [f"zqoffice {at // 3}" for at in range(rows)],
            "hired": pd.date_range("2020-01-01", periods=rows, freq="11D").astype(str),
            "weight": rng.uniform(1, 3, rows).round(9),
            "bonus": (salary * rng.lognormal(-2, 0.1, rows)).round(6),
            "left": np.where(salary * rng.lognormal(0, 0.1, rows) > 49_000, "no", "yes"),
        }
    )


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for member in map(archive.read, archive.namelist()):
            yield from members_of(member) if member.startswith(b"PK\x03\x04") else [member]


def numbers_in(content):
    """Read the bytes as text, and as floats of either size and byte order, from any offset."""
    found = [
        np.array(re.findall(rb"\d+\.\d+(?:[eE][-+]?\d+)?", content), dtype=bytes).astype(float)
    ]
    for kind in map(np.dtype, ("<f8", ">f8", "<f4", ">f4")):
        for start in range(min(kind.itemsize, len(content))):
            count = (len(content) - start) // kind.itemsize
            found.append(np.frombuffer(content, kind, count, start).astype(float))
    return np.concatenate(found)


def leaks(path, table, *texts):
    members = list(members_of(path.read_bytes()))
    marks = ["zqteam", "zqword", "zqoffice", "@example.org", SECRET, *map(str, texts)]
    found = [mark for mark in marks if any(mark.encode() in member for member in members)]
    numbers = np.concatenate(list(map(numbers_in, members)))
    for name in table.select_dtypes("float"):
        cells = table[name].to_numpy()
        is_found = np.isin(cells, numbers) | np.isin(
            cells.astype(np.float32).astype(float), numbers
        )
        found += [f"{name} {cell}" for cell in cells[is_found]]
    return found


def run(folder, table, models, target="bonus", options=(), **settings):
    used = {"email", "salary", "team", target, *dict(options).values()}
    table = table[[name for name in table if name in used]]
    table.to_csv(folder / "staff.csv", index=False)
    table[::3].to_csv(folder / "later.csv", index=False)
    entry = {"path": str(folder / "staff.csv"), "target": target, **dict(options)}
    return fit_here(folder, datasets=[entry], models=models, cv=FOLDS, **settings)


@pytest.mark.parametrize("alias", ALIASES)
@pytest.mark.slow
def test_an_alias_keeps_no_cell_or_else_is_saved_only_by_name(alias, tmp_path, capsys):
    pytest.importorskip(ALIASES[alias].library or "sklearn")
    table, out = staff(), tmp_path / "m.rlr"
    models = {"M": {"model": alias, "params": QUICK.get(alias, {})}}
    results = run(tmp_path, table, models, "bonus" if ALIASES[alias].regressor else "left")
    if alias in KEEP_ROWS:
        with pytest.raises(InputError, match='--model "M"'):
            fit(results)
    else:
        fit(results, out=out)
        assert leaks(out, table, tmp_path) == []
    assert fit(results, "M", out=out).holds_rows == (alias in KEEP_ROWS)
    assert rlr.Model.load(out).holds_rows == (alias in KEEP_ROWS)
    assert ("M holds training rows" in capsys.readouterr().err) == (alias in KEEP_ROWS)


@pytest.mark.parametrize(
    ("target", "options", "settings"),
    [
        ("bonus", {"text": "note", "weights": "weight"}, {"interval": 0.9, "bagging": True}),
        ("bonus", {"groups": "office"}, {"interval": 0.8, "ensemble": True}),
        ("bonus", {"task": "counts", "exposure": "weight", "time": "hired"}, {"ensemble": True}),
        ("left", {"subgroups": "office"}, {"ensemble": {"threshold": "f1"}}),
        ("left", {"test": "later.csv"}, {"regimes": ["default", "ensembled"]}),
        ("left", {"drop": "note"}, {"protocol": "paper"}),
    ],
    ids=range(6),
)
@pytest.mark.slow
def test_no_kind_of_study_saves_a_cell_or_a_path_by_default(target, options, settings, tmp_path):
    table = staff()
    models = {
        "Near": "knn",
        "Linear": {"model": "linear", "grid": {"C": [0.1, 1]}},
        "Trees": {"model": "boosting", "params": {"max_iter": 5, "min_samples_leaf": 5}},
    }
    results = run(tmp_path, table, models, target, options, **settings)
    model = fit(results.folder, out=tmp_path / "m.rlr")
    assert "Near" not in json.dumps([model.name, model.params])
    assert leaks(tmp_path / "m.rlr", table, tmp_path) == []


def test_the_search_finds_what_a_model_does_keep(tmp_path):
    table = staff()
    learner = {"model": "sklearn.neighbors.KNeighborsRegressor", "preprocess": "none"}
    fit(run(tmp_path, table.drop(columns="team"), {"M": learner}), "M", out=tmp_path / "m.rlr")
    assert len(leaks(tmp_path / "m.rlr", table)) == 2 * len(table)


def test_the_splits_of_boosting_on_a_long_table_are_no_cells_in_any_unit(tmp_path):
    table = staff(601)[["salary", "bonus"]]
    model = fit(benchmark(rlr.Dataset(table, "bonus"), "boosting", cv=2), out=tmp_path / "m.rlr")
    numbers = np.concatenate([numbers_in(m) for m in members_of((tmp_path / "m.rlr").read_bytes())])
    standardised = (table["salary"] - table["salary"].mean()) / table["salary"].std(ddof=0)
    assert not np.isin(standardised.round(10), numbers[abs(numbers) < 9].round(10)).any()
    oracle = fit(benchmark(rlr.Dataset(table, "bonus", test=table), "boosting"))
    pd.testing.assert_frame_equal(model.predict(table), oracle.predict(table))


class Remembers(RegressorMixin, BaseEstimator):
    def __init__(self, rows=0):
        self.rows = rows

    def fit(self, X, y):
        self.mean_, self.first_ = np.mean(y), [float(value) for value in y[: self.rows]]
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


@pytest.mark.parametrize(
    ("learner", "holds_rows"),
    [
        (Learner(LinearRegression()), False),
        (Learner(Remembers(0)), False),
        (Learner(Remembers(10)), True),
        (Learner(KNeighborsRegressor()), True),
        (Learner("linear", preprocess=QuantileTransformer()), True),
        (Learner(make_pipeline(QuantileTransformer(), LinearRegression())), True),
    ],
    ids=range(6),
)
def test_a_model_that_declares_nothing_is_looked_into(learner, holds_rows):
    results = benchmark(rlr.Dataset(staff()[["salary", "bonus"]], "bonus"), {"M": learner}, cv=2)
    assert fit(results, "M").holds_rows == holds_rows
    if holds_rows:
        with pytest.raises(InputError, match="Name one"):
            fit(results)
    else:
        assert fit(results).name == "M"


SCRIPT = f"""
import numpy as np, pandas as pd, rlr

PASSWORD = "{SECRET}"
TABLE = pd.read_csv("staff.csv")

def load(password):
    return TABLE[["email", "salary", "team"]], TABLE["bonus"]

class Mean:
    def fit(self, X, y):
        self.mean_, self.login_ = np.mean(y), "me:" + PASSWORD
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)

data = {{"name": "staff", "call": load, "args": {{"password": PASSWORD}}}}
results = rlr.benchmark([data], {{"Mean": Mean()}}, cv=2, debug=True)
rlr.fit(results, out="m.rlr", jobs=1)
"""


@pytest.mark.slow
def test_a_scripts_own_model_is_saved_without_its_password_table_or_path(tmp_path, monkeypatch):
    (table := staff()).to_csv(tmp_path / "staff.csv", index=False)
    (tmp_path / "script.py").write_text(SCRIPT)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    subprocess.run([sys.executable, tmp_path / "script.py"], cwd=tmp_path, check=True)
    assert leaks(tmp_path / "m.rlr", table, tmp_path) == []
    found = rlr.predict(tmp_path / "m.rlr", table, trust=True)["prediction"]
    assert found[0] == pytest.approx(table["bonus"].mean())


CLIENT = f"""
import numpy as np
from sklearn.dummy import DummyRegressor

PASSWORD = "{SECRET}"

class Client(DummyRegressor):
    def __init__(self, token=PASSWORD):
        super().__init__()
        self.token = token

    def predict(self, X):
        return np.full(len(X), len(self.token) * 1.0)
"""


def test_a_key_that_a_model_needs_comes_from_the_environment_or_is_refused(tmp_path, monkeypatch):
    (tmp_path / "client.py").write_text(CLIENT)
    monkeypatch.setenv("SHOP_KEY", key := "zq-key-of-18-signs")
    keyed = {"model": "client.Client", "params": {"token": "${SHOP_KEY}"}}
    results = run(tmp_path, table := staff(), {"Keyed": keyed, "Typed": "client.Client"})
    fit(results.folder, "Keyed", out=(out := tmp_path / "m.rlr"))
    assert leaks(out, table, tmp_path, key) == []
    assert set(rlr.predict(out, table, trust=True)["prediction"]) == {18}
    with pytest.raises(InputError, match="needs a password"):
        fit(results.folder, "Typed")
    monkeypatch.delenv("SHOP_KEY")
    with pytest.raises(InputError, match="Set SHOP_KEY"):
        rlr.predict(out, table, trust=True)

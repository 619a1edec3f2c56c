"""What docs/architecture.md says it takes to add each kind of thing: one class or entry."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rlr
from rlr.core.outputs import OUTPUTS, Output
from rlr.data.target_types import TARGET_TYPES, Regression
from tests.studies import Here, fit, numbers_table


class Tallies(Regression):
    kind = task = noun = "tallies"
    default_metrics = ("mae",)

    def read(self, table, column, spec):
        target = super().read(table, column, spec)
        if (target.y < 0).any():
            raise rlr.InputError("a count is negative")
        return target

    def strata(self, y):
        return (y > 0).astype(int)

    def trivial(self, y, weights, classes):
        return {"number": np.median(y)}


@pytest.mark.slow
def test_a_target_type_is_one_class(monkeypatch, tmp_path):
    monkeypatch.setitem(TARGET_TYPES, "tallies", Tallies())
    X, signal = numbers_table()
    counts = np.random.default_rng(0).poisson(np.exp(signal / 4))
    X.assign(claims=counts).to_csv(tmp_path / "claims.csv", index=False)
    results = rlr.benchmark(
        [{"path": tmp_path / "claims.csv", "target": "claims", "task": "tallies"}, "heart"],
        {"Linear": rlr.Learner("linear", trials=2), "Neighbours": "knn"},
        cv=3,
        select_by={"tallies": "mae"},
        diagnose=True,
        out=tmp_path / "run",
        debug=True,
    )
    assert results.manifest.datasets["claims"].kind == "tallies"
    assert results.table("residuals")["dataset"].eq("claims").all()
    assert "claims" in (tmp_path / "run" / "report.md").read_text(encoding="utf-8")

    folds = [
        rows.to_numpy()
        for _, rows in results.splits.query("dataset == 'claims'").groupby("fold")["row"]
    ]
    assert np.ptp([(counts[rows] > 0).sum() for rows in folds]) <= 1
    assert_allclose(
        results.trivial.query("dataset == 'claims' and metric == 'mae'")["value"],
        [abs(counts[rows] - np.median(np.delete(counts, rows))).mean() for rows in folds],
    )
    [params] = fit(tmp_path / "run", "Linear", "claims", out=tmp_path / "m.rlr").params
    oracle = make_pipeline(StandardScaler(), Ridge(1 / params.get("C", 1))).fit(X, counts)
    assert_allclose(rlr.predict(tmp_path / "m.rlr", X)["prediction"], oracle.predict(X))
    with pytest.raises(rlr.InputError, match="negative"):
        rlr.Dataset(X, counts - 1, task="tallies")


class Bounded(Ridge):
    def predict_floor(self, X):
        return self.predict(X) - 1


def test_an_output_is_one_entry(monkeypatch, tmp_path):
    least = Output("number", lambda values, *_: np.min(values, axis=0), "predict_floor")
    monkeypatch.setitem(OUTPUTS, "floor", least)
    X, y = numbers_table()
    data = rlr.Dataset(X[:60].assign(y=y[:60]), "y", test=X[60:].assign(y=y[60:]))
    models = {"Bounded": rlr.Learner(Bounded(), preprocess="none"), "Plain": "ridge"}
    inner = KFold(3, shuffle=True, random_state=0).split(X[:60])
    bag = [Bounded().fit(X.iloc[rows], y[rows]).predict_floor(X[60:]) for rows, _ in inner]
    for fits in (6, 0):  # The second time, from the cache.
        results = (pool := Here()).benchmark(data, models, tmp_path, bagging=True, metrics="rmse")
        assert len(pool.fitted) == fits
        assert_allclose(results.predictions["floor"], [*np.min(bag, axis=0), *[np.nan] * 30])
    stored = pd.read_parquet(tmp_path / "predictions" / "1_table.parquet").query(
        "model == 'Bounded'"
    )
    assert_allclose(stored.dropna(subset="inner_fold").eval("predicted - floor"), 1)
    assert_allclose(fit(results, "Bounded").predict(X[60:])["floor"], np.min(bag, axis=0))

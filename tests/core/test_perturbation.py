from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

import rlr
from rlr.core.perturbation import Perturbation
from rlr.data.dataset import Split
from tests.studies import benchmark, classes_table, numbers_table, values

SPLIT = Split(0, 0, None, np.arange(60, 90))
EVERY = {"label_noise": [0, 0.3], "junk_features": [0, 2], "missing": [0, 0.2], "rotate": True}


@pytest.fixture(scope="module")
def table():
    X, y = numbers_table()
    return rlr.Dataset(X.assign(ward=np.tile(["a", "b", "c"], 30)), y)


def under(results, kind, level, metric="rmse"):
    rows = results.perturbed.query("perturbation == @kind and level == @level")
    return rows.loc[rows["metric"] == metric, "value"].to_numpy()


@settings(max_examples=20)
@given(share=st.floats(0.05, 1), seed=st.integers(0, 99))
def test_label_noise_passes_round_its_share_of_the_training_targets_alone(table, share, seed):
    [(noisy, _)] = Perturbation("label_noise", share).apply(table, [SPLIT], seed)
    assert (noisy.y[60:] == table.y[60:]).all()
    assert sorted(noisy.y[:60]) == sorted(table.y[:60])
    assert (noisy.y != table.y).sum() == round(60 * share)


def test_a_higher_level_blanks_the_same_cells_and_more(table):
    low, high = (Perturbation("missing", s).apply(table, [SPLIT], 0)[0][0].X for s in (0.1, 0.4))
    assert (high.isna() | low.notna()).to_numpy().all()
    assert high.isna().to_numpy().mean() == pytest.approx(0.4, abs=0.05)
    assert list(high.dtypes) == list(table.X.dtypes)


def test_junk_is_a_multiple_of_the_columns_and_takes_no_name_of_theirs():
    X, y = numbers_table()
    table = rlr.Dataset(X.rename(columns={"x0": "junk 0"}), y)
    [(wide, _)] = Perturbation("junk_features", 2).apply(table, [SPLIT], 0)
    assert tuple(wide.X) == wide.feature_names
    assert len(set(wide.X)) == 15
    assert wide.X[list(table.X)].equals(table.X)


def test_a_rotation_keeps_the_distances_that_the_training_rows_standardise(table):
    [(turned, _)] = Perturbation("rotate").apply(table, [SPLIT], 0)
    numbers = table.X.drop(columns="ward")
    standard = StandardScaler().fit(numbers[:60]).transform(numbers)
    assert pdist(turned.X[list(numbers)]) == pytest.approx(pdist(standard))
    assert not np.allclose(turned.X[list(numbers)], standard, atol=0.1)
    assert turned.X["ward"].equals(table.X["ward"])


def test_level_0_and_a_linear_model_under_rotation_give_the_clean_scores():
    models = {"OLS": rlr.Learner(LinearRegression(), preprocess="none")}
    results = benchmark({"t": numbers_table()}, models, metrics="rmse", perturb=EVERY)
    clean = values(results, "rmse")
    for kind in ("label_noise", "junk_features", "missing"):
        assert (under(results, kind, 0) == clean).all()
    assert under(results, "rotate", 1) == pytest.approx(clean, rel=1e-9)
    assert under(results, "label_noise", 0.3).mean() > clean.mean()


def test_inner_folds_choose_on_the_noisy_targets_too():
    class Spy(DummyRegressor):
        seen: ClassVar = []

        def fit(self, X, y):
            self.seen.append(np.mean(X["x"].to_numpy() != y))
            return super().fit(X, y)

    x = np.random.default_rng(0).normal(size=90)
    spy = rlr.Learner(Spy(), grid={"strategy": ["mean", "median"]}, preprocess="none")
    benchmark({"t": (pd.DataFrame({"x": x}), x)}, {"Spy": spy}, perturb={"label_noise": 1})
    assert set(Spy.seen) == {0, 1}


def test_shuffled_folds_show_how_they_would_flatter_a_grouped_table():
    random, site = np.random.default_rng(0), np.repeat(np.arange(30), 5)
    X = pd.DataFrame({"x": site + random.normal(0, 0.01, 150)})
    grouped = rlr.Dataset(X, random.normal(size=30)[site] + random.normal(0, 0.1, 150), groups=site)
    datasets = {"sites": grouped, "plain": numbers_table()}
    results = benchmark(datasets, {"Near": KNeighborsRegressor(1)}, metrics="rmse", perturb={})
    assert set(results.perturbed["dataset"]) == {"sites"}
    assert (
        under(results, "shuffle", 1).mean() < 0.3 < 1 < results.scores("rmse").at["sites", "Near"]
    )


@pytest.mark.slow
def test_variants_are_reported_and_enter_no_test(tmp_path, rlr_command):
    datasets = {name: classes_table(seed=seed) for seed, name in enumerate("ab")}
    models = {"L2": rlr.Learner(LogisticRegression(), grid={"C": [0.1, 1]}), "Near": "knn"}
    options = {"cv": 3, "metrics": "auc", "ensemble": True, "regimes": ["default", "tuned"]}
    for out, perturb in (("clean", None), ("spoilt", EVERY)):
        results = benchmark(datasets, models, tmp_path / out, perturb=perturb, **options)
        assert rlr_command("report", tmp_path / out)[0] == 0
    clean, spoilt = (
        {path.name: path.read_bytes() for path in (tmp_path / out / "tables").iterdir()}
        for out in ("clean", "spoilt")
    )
    assert spoilt.pop("robustness.csv").startswith(
        b"dataset,model,perturbation,level,metric,score,change\n"
    )
    assert spoilt == clean
    table = pd.read_csv(tmp_path / "spoilt" / "tables" / "robustness.csv")
    assert set(table["model"]) == {"L2 (tuned)", "Near", "Ensemble"}
    assert table.loc[table["level"] == 0, "change"].abs().max() < 1e-12
    row = table.query("dataset == 'a' and model == 'Near' and level == 0.3").iloc[0]
    assert row["score"] - row["change"] == pytest.approx(results.scores("auc").at["a", "Near"])
    assert (tmp_path / "spoilt" / "figures" / "robustness_missing.png").exists()

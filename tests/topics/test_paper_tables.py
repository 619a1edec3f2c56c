"""The tables that a paper prints: chosen models, an ablation, ranks by kind, and the rows."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from tqdm import tqdm

import rlr
from rlr.config.metrics import read_metric
from rlr.paper.supplement import Paper
from rlr.render.document import TableBlock
from rlr.topics.report import study_report
from tests.studies import benchmark, classes_table, numbers_table

SIZES = [40 + 4 * at for at in range(10)]


def printed(results):
    documents = study_report(results, Paper).documents.values()
    return {b.name: b for d in documents for b in d.blocks() if isinstance(b, TableBlock)}


def configured(results, **config):
    again = rlr.load(results.folder)
    [made] = again.manifest.provenance
    again.manifest.provenance[0] = made.model_copy(
        update={"spec": made.spec.model_copy(update=config)}
    )
    return again


@pytest.fixture(scope="module")
def many():
    """Eight datasets of classes, and two of numbers."""
    tables = [classes_table(n, seed=n, features=3 + n % 3) for n in SIZES[:8]]
    tables += [numbers_table(n, seed=n) for n in SIZES[8:]]
    datasets = [rlr.Dataset(X, y, name=f"d{len(y)}") for X, y in tables]
    models = {
        "Full": rlr.Learner(GaussianNB(), regressor=Ridge()),
        "Blunt": rlr.Learner(GaussianNB(var_smoothing=3), regressor=Ridge(30)),
        "Guess": rlr.Learner(DummyClassifier(), regressor=DummyRegressor()),
    }
    return benchmark(datasets, models, cv=2, metrics=["log_loss", "rmse"], control="Full")


@pytest.fixture(scope="module")
def one():
    X, y = classes_table(240, features=3)
    rng = np.random.default_rng(0)
    table = X.assign(
        x1=X["x1"].mask(X.index % 7 == 0),
        town=rng.choice([*"abcdefgh", None], 240),
        smokes=rng.integers(2, size=240),
        w=rng.integers(4, size=240),
        y=np.where(y, "yes", "no"),
    )
    dataset = rlr.Dataset(table, "y", weights="w", subgroups=["smokes"])
    tuned = rlr.Learner(GaussianNB, grid={"var_smoothing": [1e-9, 0.1]}, threshold=0.4)
    models = {"Full": GaussianNB(), "Blunt": GaussianNB(var_smoothing=3), "Guess": tuned}
    study = {"cv": {"folds": 3, "inner_folds": 2}, "diagnose": True, "optimism": True}
    results = benchmark(dataset, models, metrics=["auc", "brier"], control="Full", **study)
    return table[table["w"] > 0], results


@pytest.mark.slow
def test_show_leaves_a_model_out_of_every_printed_table_and_of_nothing_else(many, one):
    for results in (many, one[1]):
        every, some = printed(results), printed(shown := configured(results, show=["Blunt"]))
        for name, table in some.items():
            if name.startswith(("leaderboard", "time")):
                continue
            cells = {cell for row in [table.header, *table.rows] for cell in row}
            assert "Guess" not in cells, name
            assert cells <= {
                cell for row in [every[name].header, *every[name].rows] for cell in row
            }
            assert (table.rows != every[name].rows) <= ("1 more model" in table.caption)
        assert {row[0] for row in some["summary"].rows} == {"Full", "Blunt"}
        assert repr(shown).splitlines()[0] == repr(results).splitlines()[0]
        for name, table in study_report(results, Paper).tables.items():
            pd.testing.assert_frame_equal(shown.table(name), table.reset_index(drop=True))


def test_an_ablation_has_the_mean_difference_and_its_t_interval(many):
    for row in many.table("ablation").itertuples():
        ours, control = (many.scores(row.metric)[name] for name in (row.model, "Full"))
        changes = (ours - control) / (np.maximum(ours, control) if row.metric == "rmse" else 1)
        expected = (changes.mean(), *stats.ttest_1samp(changes, 0).confidence_interval())
        assert (row.difference, row.difference_low, row.difference_high) == pytest.approx(expected)
    assert [row[0] for row in printed(many)["ablation"].rows] == ["Blunt", "Guess"]
    assert "ablation" not in printed(configured(many, control=None))


def test_an_ablation_on_one_table_has_the_corrected_t_interval(one):
    by_fold = one[1].folds.pivot(index="fold", columns=["metric", "model"], values="value")
    found = one[1].table("ablation")
    assert len(found) == 4
    for row in found.itertuples():
        changes = by_fold[row.metric, row.model] - by_fold[row.metric, "Full"]
        expected = stats.t.interval(0.95, 2, changes.mean(), changes.std() * (1 / 3 + 1 / 2) ** 0.5)
        assert (row.difference_low, row.difference_high) == pytest.approx(expected)


def test_ranks_are_broken_down_only_where_both_halves_have_five_datasets(many):
    ranks = pd.concat([many.scores("log_loss"), many.scores("rmse")]).rank(axis=1)
    found = many.table("rank_breakdown")
    # Features are 3, 4 or 5, and none is categorical.
    assert {*zip(found["by"], found["least"], found["most"], strict=True)} == {
        *(("rows", 40, 56), ("rows", 60, 76)),
        *(("features", 3, 4), ("features", 5, 5)),
    }
    for row in found.query("by == 'rows'").itertuples():
        half = ranks[row.model][[row.least <= size <= row.most for size in SIZES]]
        assert (row.mean_rank, row.datasets) == pytest.approx((half.mean(), len(half)))


def test_too_few_datasets_for_one_metric_is_said_in_its_table(many):
    assert "too few to find a difference: it takes 7." in printed(many)["pairs_rmse"].caption
    assert "too few" not in printed(many)["pairs_log_loss"].caption


def test_the_population_is_that_of_the_rows_that_count(one):
    table, results = one
    found = results.table("population").set_index(["class", "column", "value"])
    for label, rows in [("", table), *table.groupby("y")]:
        for column in ("x0", "x1"):
            expected = [rows[column].count(), rows[column].isna().sum()]
            expected += list(rows[column].quantile([0.25, 0.5, 0.75]))
            assert list(found.loc[label, column, ""])[1:] == pytest.approx(expected, abs=0.005)
        assert found.loc[(label, "smokes", "1"), "rows"] == rows["smokes"].sum()
    cells = {row[0]: row[1] for row in printed(results)["population_1_table"].rows}
    counts = table["town"].value_counts()
    towns = {name[6:]: int(cell.split()[0]) for name, cell in cells.items() if "town" in name}
    assert towns.pop("(missing)") == table["town"].isna().sum()
    assert towns.pop("(others)") == counts[6:].sum()
    assert towns == dict(counts[list(towns)])


def test_a_test_tables_unseen_category_is_not_counted_as_missing():
    X, y = numbers_table()
    table = X.assign(y=y, town=["a", "b"] * 40 + ["c"] * 10)
    dataset = rlr.Dataset(table[:60], "y", test=table[60:])
    rows = printed(benchmark(dataset, Ridge(), diagnose=True))["population_1_table"].rows
    assert (rows[1][0], rows[-1]) == ("y", ["town: (others)", "10 (11%)"])


def test_calibration_by_subgroup_is_statsmodels(one):
    table, results = one
    rows = results.predictions.query("model == 'Blunt' and metric == 'auc'").join(table, "row")
    found = results.table("subgroups").query("model == 'Blunt'").set_index("value")
    for value, part in rows.groupby("smokes"):
        true, p, weights = part["y"] == "yes", part["probability"], part["w"]
        glm = partial(sm.GLM, true, family=sm.families.Binomial(), freq_weights=weights)
        expected = {
            "predicted": np.average(p, weights=weights),
            "observed": np.average(true, weights=weights),
            "slope": glm(sm.add_constant(special.logit(p))).fit().params.iloc[1],
            "intercept": glm(np.ones(len(p)), offset=special.logit(p)).fit().params.iloc[0],
        }
        assert dict(found.loc[str(value), list(expected)]) == pytest.approx(expected, abs=1e-5)
    assert len(printed(results)["subgroup_calibration_1_table"].rows) == 2


def test_a_weighted_share_beside_a_count_says_that_it_is_weighted(one):
    assert re.search(r"misses \d+ \([\d.]+% by weight\)", repr(one[1]))


def test_no_metric_can_take_the_name_of_a_table(many, one):
    for results in (many, one[1]):
        names = {*printed(results), *study_report(results, Paper).tables}
        for name in names - {metric.name for metric in results.manifest.metrics}:
            if not name.endswith("_1_table"):  # It is one dataset's.
                with pytest.raises(rlr.InputError, match="a table of the report"):
                    read_metric({"name": name, "call": "f1"})


def test_drawing_shows_its_progress(pages, monkeypatch, capsys):
    results = benchmark("haberman", GaussianNB(), cv=2, metrics=["auc"])
    monkeypatch.setattr("rlr.render.files.tqdm", lambda *a, **k: tqdm(*a, **k | {"delay": 0}))
    count = sum(name.endswith(".png") for name in pages(results))
    assert re.search(f"Drawing: 100%.* {count}/{count}", capsys.readouterr().err)

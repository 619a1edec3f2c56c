"""What holds for every alias under any options."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rlr
from rlr.learners.aliases import ALIASES
from tests.laws.cases import (
    MODEL,
    OF_NUMBERS,
    QUICK,
    ROWS,
    SETTINGS,
    all_cases,
    pairs_in,
    possible_pairs,
)
from tests.studies import classes_table, fit

pytestmark = pytest.mark.filterwarnings("ignore")
CELL = ["model", "repeat", "fold", "metric"]


@pytest.mark.slow
def test_every_key_has_a_value_to_try_and_every_alias_meets_every_pair():
    assert [name for name, values in SETTINGS.items() if not values] == [], 'give it "examples"'
    for alias in ALIASES:
        covered = [pairs_in(c.kind, c.options) for c in all_cases() if c.alias == alias]
        assert possible_pairs(alias) - set().union(*covered) == set()


def own_rows(table):
    return table[table["model"].str.startswith((MODEL, "Ensemble"))]


@pytest.mark.slow
def test_it_clearly_beats_the_trivial_baseline_or_is_refused_before_fitting(study):
    results = study.results
    # Refusing everything would obey the law too.
    unusable = {"weights"} if study.alias == "rlr" else set()
    assert set(study.refused) <= {"threshold", *unusable}
    trivial = results.trivial.groupby("metric")["value"].mean()
    for table in (results.folds, results.curves, results.perturbed):
        scores = own_rows(table).query("metric in ('accuracy', 'auc', 'r2')")
        assert scores["value"].notna().all()
        for (model, metric), value in scores.groupby(["model", "metric"])["value"].mean().items():
            assert 1 - value < 0.5 * (1 - trivial[metric]), (model, metric, value)
    assert len(own_rows(results.folds))


@pytest.mark.slow
def test_a_model_saved_from_a_folds_training_rows_gives_that_folds_predictions(study):
    results = study.results
    if study.get("protocol") == "paper":
        pytest.skip("this protocol scales on the test rows and picks on them, by design")
    if study.get("time") and study.get("outer") and not study.get("test"):
        pytest.skip("this splitter trains on the future, which no study with a test table does")
    table = pd.concat([study.table, study.test_table])
    tested = results.splits.query("repeat == 0 and fold == 0")["row"].to_numpy()
    alone = results
    if not study.get("test"):
        is_training = ~study.table.index.isin(tested)
        if study.get("time") and not study.get("outer"):
            is_training &= study.table["date"] < table["date"][tested].min()
            if study.get("groups"):
                is_training &= ~study.table["clinic"].isin(table["clinic"][tested])
        options = {("dataset", "test"): "test.csv"}
        if study.get("fold"):
            options |= {("dataset", "fold"): [], ("dataset", "drop"): "fold"}
        alone = study.run(study.table[is_training], table.iloc[tested], options)
    [record] = results.manifest.datasets.values()
    reported = own_rows(results.predictions).query(
        f"repeat == 0 and fold == 0 and metric == '{record.rank_by}'"
    )
    assert len(reported) >= len(tested) > ROWS / 5
    for name, rows in reported.groupby("model"):
        fit(alone.folder, name, out=study.folder / "model.rlr")
        found = rlr.predict(study.folder / "model.rlr", table.iloc[rows["row"]])
        if study.kind in OF_NUMBERS:
            found = found.reindex(columns=["prediction", "lower", "upper"])
            assert_allclose(found, rows[["score", "lower", "upper"]], rtol=1e-9, atol=1e-9)
            continue
        assert list(found["prediction"]) == list(rows["predicted"])
        for at, label in list(enumerate(record.classes))[study.kind == "binary" :]:
            expected = rows["probability" if study.kind == "binary" else f"probability_{at}"]
            assert_allclose(found.get(f"probability_{label}", np.nan), expected, atol=1e-9)


def respelt(study, table):
    """Return the same table in other units and names, with junk in its rows of weight 0."""
    table = table.copy()
    if study.get("weights"):
        junk = table["weight"] == 0
        wrong = 1e9 if study.kind in OF_NUMBERS else study.table["outcome"].min()
        table.loc[junk, ["age", "dose", "town", "outcome"]] = [1e7, -1e5, "Atlantis", wrong]
        table["weight"] *= 1 if study.get("weights_are_counts") else 2.0**-11
    if study.kind == "regression":
        table["outcome"] = table["outcome"] * 1e-6 + 1.7
    elif study.kind == "counts":
        table = table.assign(years=table["years"] * 512) if study.get("exposure") else table
    else:
        table["outcome"] = table["outcome"].map(LABELS)
    return table.rename(columns=COLUMNS)


# In the same order as before: the order of three classes acts as a seed does.
LABELS = {"no": "=1+1", "yes": "是", "high": "0.5", "low": "2", "middle": "10"}
COLUMNS = {"age": "x1", "dose": 'dose [mg]: "a<b", {c}', "outcome": "x0"}


@pytest.mark.slow
def test_scores_depend_on_no_unit_offset_or_name_nor_on_rows_of_weight_0(study):
    first = study.results
    positive = {("dataset", "positive"): LABELS["no"]} if study.get("positive") else {}
    second = study.run(
        respelt(study, study.table), respelt(study, study.test_table), positive, COLUMNS["outcome"]
    )
    for name in ("folds", "curves"):
        before, after = (
            own_rows(getattr(run, name)).query("metric != 'mae'") for run in (first, second)
        )
        assert after[CELL].equals(before[CELL])
        assert_allclose(after["value"], before["value"], atol=1e-4)


@pytest.mark.slow
def test_names_that_reorder_the_classes_matter_no_more_than_a_seed():
    X, y = classes_table(240, classes=3)
    datasets = {names: (X, np.array(list(names))[y]) for names in ("abc", "cab")}
    models = {a: rlr.Learner(a, params=QUICK.get(a, {})) for a in ALIASES if ALIASES[a].classifier}
    folds = [(np.arange(120), np.arange(120, 240))]

    def scores(seed, names):
        cv, chosen = {"outer": folds, "seed": seed}, {name: datasets[name] for name in names}
        return rlr.benchmark(chosen, models, cv=cv, metrics="auc", debug=True).scores("auc")

    named = scores(0, datasets)
    by_seed = pd.concat([named[:1], *(scores(seed, ["abc"]) for seed in (1, 2, 3))])
    allowed = 1e-3 + 2 * (by_seed.max() - by_seed.min())
    assert list(named.columns[named.diff().iloc[1].abs() > allowed]) == []

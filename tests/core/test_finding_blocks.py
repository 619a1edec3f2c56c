"""Copies, groups and time that no option names, and folds that adapt to them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import rlr
from rlr.core.copies import find_copies
from rlr.core.finding_blocks import with_found_blocks
from rlr.core.resampling import Resampling
from rlr.data.blocks import Blocks
from tests.studies import ROOT, benchmark, fit_here, values

NEAREST = KNeighborsClassifier(1)


def notices(results):
    [record] = results.manifest.datasets.values()
    return {notice.code: notice for notice in record.notices}


def folds_of(results):
    return [sorted(rows) for _, rows in results.splits.groupby("fold")["row"]]


def noise_twice(rows=150):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(rows, 5)), random.integers(2, size=rows)
    return np.vstack([X, X]), np.tile(y, 2)


def people(column="patient", names=None, count=40, visits=6):
    """Each person has a level of the target, and a height that gives the person away."""
    random = np.random.default_rng(0)
    person = random.permutation(np.arange(count).repeat(visits))
    return pd.DataFrame(
        {
            column: person if names is None else np.array(names)[person],
            "height": random.normal(size=count)[person],
            "x": random.normal(size=len(person)),
            "y": random.normal(size=count)[person] + 0.1 * random.normal(size=len(person)),
        }
    )


def drifting(column="date", days=300):
    random = np.random.default_rng(0)
    x, walk = random.normal(size=days), random.normal(size=days).cumsum()
    dates = pd.date_range("2020-01-01", periods=days)
    return pd.DataFrame({column: dates, "x": x, "y": x + walk})


def found(frame, **options):
    gap = with_found_blocks(rlr.Dataset(frame, "y", **options)).shuffled_gap
    return gap and (gap.role, gap.column)


@pytest.mark.parametrize("options", [{}, {"independent": True}, {"groups": np.arange(300)}])
def test_noise_entered_twice_scores_as_noise(options):
    results = benchmark(rlr.Dataset(*noise_twice(), **options), NEAREST, metrics="auc")
    assert abs(values(results, "auc").mean() - 0.5) < 0.1
    assert all(len({row % 150 for row in rows}) == len(rows) / 2 for rows in folds_of(results))
    assert "copies_kept_together" in notices(results)


@pytest.mark.parametrize(
    ("settings", "splitter"),
    [
        ({"cv": KFold(3)}, KFold(3)),
        ({"protocol": "paper"}, KFold(5, shuffle=True, random_state=0)),
    ],
)
def test_chosen_splits_stay_as_they_are_and_their_copies_are_remarked_on(settings, splitter):
    X, y = noise_twice()
    results = benchmark((X, y), NEAREST, metrics="accuracy", **settings)
    assert folds_of(results) == [list(test) for _, test in splitter.split(X)]
    assert notices(results)["copies_in_chosen_splits"].is_warning


def test_a_bundled_table_keeps_its_folds_whatever_its_copies():
    results = benchmark("blood_transfusion", NEAREST, metrics="accuracy")
    y = pd.read_csv(ROOT / "datasets" / "blood_transfusion.csv")["class"]
    splitter = StratifiedKFold(5, shuffle=True, random_state=0)
    assert folds_of(results) == [list(test) for _, test in splitter.split(y, y)]


def test_an_oversampled_rare_class_is_found():
    X, y = np.random.default_rng(0).normal(size=(2000, 3)), np.arange(2000) < 12
    rows = np.append(np.arange(2000), np.arange(12))
    assert_array_equal(find_copies(rlr.Dataset(X[rows], y[rows])), rows)


@pytest.mark.parametrize("columns", [3, 8, 12])
def test_chance_explains_the_repeats_of_a_few_coarse_columns(columns):
    random = np.random.default_rng(0)
    X = random.integers(2, size=(600, columns))
    related = X ^ (random.random(X.shape) < 0.2) & X[:, :1].astype(bool)
    assert find_copies(rlr.Dataset(X, X[:, 0] ^ X[:, 1])) is None
    assert find_copies(rlr.Dataset(np.c_[X, X], random.integers(2, size=600))) is None
    assert find_copies(rlr.Dataset(related, random.normal(size=600))) is None
    twice = find_copies(rlr.Dataset(np.r_[X, X], np.tile(random.integers(2, size=600), 2)))
    assert (twice is not None) == (columns > 3)


@pytest.mark.slow
@pytest.mark.parametrize(("table", "role"), [(people(), "groups"), (drifting(), "time")])
def test_a_found_column_gives_the_study_that_naming_it_gives(tmp_path, table, role):
    column, model = table.columns[0], KNeighborsRegressor(1)
    table.to_csv(tmp_path / "table.csv", index=False)
    entry, models = {"path": "table.csv", "target": "y"}, {"A": "linear"}
    unnamed = fit_here(tmp_path, datasets=[entry], models=models)
    named = fit_here(tmp_path, datasets=[entry | {role: column}], models=models)
    pd.testing.assert_frame_equal(unnamed.predictions, named.predictions)
    assert notices(unnamed)["blocks_found"].place == column
    assert "blocks_found" not in notices(named)
    assert folds_of(benchmark(rlr.Dataset(table, "y"), model)) == folds_of(named)
    assert folds_of(benchmark((table.drop(columns="y"), table["y"]), model)) == folds_of(named)

    shuffled = KFold(5, shuffle=True, random_state=0)
    for results in (
        benchmark(rlr.Dataset(table, "y", independent=True), model),
        benchmark(rlr.Dataset(table, "y"), model, cv=shuffled),
    ):
        assert folds_of(results) == [list(test) for _, test in shuffled.split(table)]


SERIAL = [f"P{at:03}" for at in range(70)]
WORDS = [
    a + b for a in "bcdfghk" for b in ("ab", "ed", "ig", "ol", "um", "ar", "es", "it", "on", "up")
]


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        (people("PatientID"), {}, ("groups", "PatientID")),
        (people("patient"), {"drop": "patient"}, ("groups", "patient")),
        (people("wer", SERIAL, 70), {}, ("groups", "wer")),
        (people("wer", WORDS, 70).sort_values("wer"), {}, ("groups", "wer")),
        (people("colour", WORDS, 70), {}, None),
        (people("region_id", count=12, visits=20), {}, None),
        (people("patient"), {"keep": "patient"}, None),
        (people().assign(patient=np.arange(240) % 40), {}, None),
        (
            drifting().assign(date=2000 + np.arange(300) // 30).rename(columns={"date": "YrSold"}),
            {},
            ("time", "YrSold"),
        ),
        (drifting("date_of_birth"), {}, None),
        (drifting().assign(y=lambda table: table["x"]), {}, None),
    ],
)
def test_only_a_date_year_or_identifier_that_flatters_is_taken(table, options, expected):
    assert found(table, **options) == expected


def test_the_finding_does_not_depend_on_the_targets_unit_or_on_unlabelled_rows():
    table = people()
    gap = with_found_blocks(rlr.Dataset(table, "y")).shuffled_gap
    other = pd.concat([table[:9].assign(y=np.nan), table.assign(y=table["y"] / 2**40)])
    small = with_found_blocks(rlr.Dataset(other, "y")).shuffled_gap
    assert small.blocked * 2**40 == pytest.approx(gap.blocked)
    assert gap.blocked > 2 * gap.shuffled


def test_a_long_table_is_sampled_in_whole_groups():
    assert found(people(count=5000, visits=4)) == ("groups", "patient")


def test_the_rows_that_lack_a_found_group_are_one_group():
    table = people()
    table.loc[:6, "patient"] = np.nan
    dataset = with_found_blocks(rlr.Dataset(table, "y"))
    assert_array_equal(pd.factorize(dataset.groups)[0], pd.factorize(table.patient.fillna(-1))[0])
    assert "ungrouped_rows_together" in {note.code for note in dataset.notes}


def test_the_rows_that_lack_a_found_time_are_left_out():
    table = drifting()
    table.loc[[5, 200], "date"] = pd.NaT
    dataset = with_found_blocks(rlr.Dataset(table, "y"))
    assert_array_equal(dataset.y, table.dropna()["y"])
    assert "untimed_rows_left_out" in {note.code for note in dataset.notes}


@pytest.mark.slow
@pytest.mark.parametrize("shock", [0, 1])
def test_a_panel_is_blocked_in_time_too_only_if_its_years_differ_for_everyone(shock):
    table = people(count=80, visits=9)
    visit, random = table.groupby("patient").cumcount(), np.random.default_rng(1)
    # Each person wanders, so that neighbouring years are alike even without a shock.
    walk = random.normal(0, 0.5, size=(80, 9)).cumsum(axis=1)[table["patient"], visit]
    table = table.assign(year=2000 + visit, y=table["y"] + walk + shock * 2 * (visit // 3 % 2))
    dataset = with_found_blocks(rlr.Dataset(table, "y"))
    assert (dataset.groups is not None, dataset.times is not None) == (True, bool(shock))


@pytest.mark.parametrize(("years", "folds"), [(7, 5), (4, 3), (2, 1)])
def test_a_short_panel_is_tuned_and_stopped_on_the_years_that_it_has(years, folds):
    pytest.importorskip("lightgbm")
    table = people(visits=years).assign(year=lambda t: 2000 + t.groupby("patient").cumcount())
    model = rlr.Learner("lightgbm", params={"n_estimators": 5}, grid={"num_leaves": [2, 4]})
    results = benchmark(rlr.Dataset(table, "y", time="year"), model, metrics="rmse")
    assert np.isfinite(values(results, "rmse")).sum() == folds
    assert ("folds_adapted" in notices(results)) == (folds < 5)


def test_folds_in_time_start_once_every_class_has_occurred():
    day = np.arange(240)
    y = np.where((day > 100) & (day % 3 == 0), 2, day % 2)
    results = benchmark(rlr.Dataset(np.sin(day)[:, None], y, time=day), NEAREST, metrics="accuracy")
    assert [rows[0] for rows in folds_of(results)] == [120, 160, 200]
    assert "folds_adapted" in notices(results)


def test_a_balanced_panel_is_tested_on_the_later_rows_of_held_out_groups():
    person, year = np.divmod(np.arange(300), 6)
    folds = Blocks(person, year.astype(float)).folds(np.arange(300), 5, 0)
    for at, (train, test) in enumerate(folds):
        assert set(year[test]) == {at + 1}
        assert_array_equal(train, np.flatnonzero((year <= at) & ~np.isin(person, person[test])))
    assert sorted(person[np.concatenate([test for _, test in folds])]) == list(range(50))


def test_a_test_tables_groups_are_not_trained_on():
    table = people().assign(y=lambda t: t["y"].groupby(t["patient"]).transform("mean") > 0)
    is_tested = (table["patient"] < 25) & (table.groupby("patient").cumcount() < 2)
    train, test = table[~is_tested], table[is_tested]
    shared, apart = (
        benchmark(rlr.Dataset(rows, "y", groups="patient", test=test), NEAREST, metrics="auc")
        for rows in (train, train.query("patient >= 25"))
    )
    assert values(shared, "auc") == values(apart, "auc")
    assert "100 rows" in notices(shared)["test_blocks_left_out"].sentence
    with pytest.raises(rlr.InputError, match=r'leaves 0 of 200 rows.*remove the option "groups"'):
        benchmark(rlr.Dataset(table[:200], "y", groups="patient", test=table), NEAREST)


def test_a_learning_curve_grows_by_whole_groups():
    dataset = rlr.Dataset(people(), "y", groups="patient")
    small, large = (Resampling().curve_rows(dataset, np.arange(240), size) for size in (60, 120))
    assert set(small) < set(large)
    assert [len(set(dataset.groups[rows])) for rows in (small, large)] == [10, 20]


def test_evidence_is_counted_in_groups_or_periods():
    rows = np.arange(100)
    assert_array_equal(Blocks().units(rows), rows)
    assert_array_equal(Blocks(rows % 7 * 2, rows * 1.0).units(rows), rows % 7)
    assert_array_equal(Blocks(times=rows * 0.5).units(rows), rows // 10)
    assert_array_equal(Blocks(times=rows // 25 * 1.0).units(rows), rows // 25)

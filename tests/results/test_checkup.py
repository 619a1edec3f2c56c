"""`rlr score` flags what has changed, names the cause first, and lets chance pass."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import rlr
from tests.results.test_older_models import CALLS, FORMAT_1, FORMAT_2, TABLE, VISITS, load_or_skip
from tests.results.test_saved_model import with_card
from tests.studies import ROOT, benchmark, fit

pytestmark = pytest.mark.filterwarnings("ignore")


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "noise": rng.normal(size=rows),
            "tenure": rng.integers(1, 73, rows),
            "price": rng.uniform(20, 110, rows).round(2),
            "plan": rng.choice(["month", "year", "<b>two</b>"], rows),
        }
    )
    odds = np.exp(table["price"] / 40 - table["tenure"] / 20 + (table["plan"] == "month") - 1)
    return table.assign(left=np.where(rng.random(rows) < odds / (1 + odds), "yes", "no"))


def fitted(table, target, settings=(), **options):
    data = rlr.Dataset(table, target, **options)
    return fit(benchmark(data, {"M": "linear"}, cv=3, **dict(settings)), "M")


@pytest.fixture(scope="module")
def model():
    settings = {"metrics": ["auc", "accuracy", "log_loss"]}
    return fitted(customers(900, 0), "left", settings, independent=True)


@pytest.fixture
def new():
    return customers(400, 1)


@pytest.mark.parametrize(
    ("change", "opening"),
    [
        (
            lambda t: t.assign(tenure=t["tenure"] / 12),
            '"tenure" has moved: 100% of the rows are at',
        ),
        (lambda t: t.assign(price=t["price"] * 1.5), '"price" has moved'),
        (lambda t: t.assign(price=t["price"].where(t.index % 2 == 0)), '"price" has moved: 50% of'),
        (lambda t: t.replace({"plan": {"month": "30 days"}}), '"plan" has moved'),
        (lambda t: t.assign(left=np.roll(t["left"], 1)), "The model is clearly worse: its AUC"),
    ],
    ids=["years", "prices", "missing", "renamed", "shuffled"],
)
def test_a_change_is_flagged_with_its_cause_first(model, new, change, opening):
    checkup = model.score(change(new))
    assert not checkup.passed
    assert checkup.verdict.startswith(opening)
    assert checkup.shifts["has_moved"].sum() == ("moved" in opening)


def test_shifts_are_ranked_by_how_far_they_move_the_predictions(model, new):
    changed = new.assign(noise=new["noise"] + 3, price=new["price"] * 1.5)
    shifts = model.score(changed.drop(columns="left")).shifts
    assert list(shifts["column"][shifts["has_moved"]]) == ["price", "noise"]
    risk = [
        model.predict(changed.assign(price=t["price"]))["probability_yes"] for t in (new, changed)
    ]
    assert shifts["effect"][0] == pytest.approx(risk[1].mean() - risk[0].mean(), rel=0.15)


def test_a_code_below_a_columns_commonest_and_least_value_is_noticed():
    table = customers(300, 0).assign(claims=np.arange(300) // 280)
    rows = table.assign(claims=table["claims"].replace(0, -999))
    verdict = fitted(table, "left", independent=True).score(rows).verdict
    assert verdict.startswith('"claims" has moved: 93% of the rows are below 0, against 0%')


def test_rows_like_the_training_table_pass(model):
    sizes = [1, 5, 30, *[100] * 14, 300, 1000, 3000]
    passed = [model.score(customers(rows, 10 + at)).passed for at, rows in enumerate(sizes)]
    assert sum(passed) >= 19


def test_a_column_of_many_small_categories_has_not_moved_by_the_luck_of_its_common_ones():
    def with_codes(seed, among=400):
        codes = np.random.default_rng(seed).integers(0, among, 1500)
        return customers(1500, seed).assign(area=[f"z{code}" for code in codes])

    model = fitted(with_codes(0), "left", independent=True)
    moved = [
        model.score(rows.drop(columns="left")).shifts["has_moved"].any()
        for rows in (with_codes(0), with_codes(1), with_codes(2), with_codes(3, among=4000))
    ]
    assert moved == [False, False, False, True]


def test_a_shift_that_is_significant_but_small_passes(model):
    rows = customers(20_000, 2).drop(columns="left")
    assert model.score(rows.assign(noise=rows["noise"] + 0.12)).passed


def test_the_scores_are_those_of_the_rows_that_have_their_target(model, new):
    scores = model.score(new.assign(left=new["left"][:300])).scores.set_index("metric")
    y, p = new["left"][:300] == "yes", model.predict(new[:300])["probability_yes"]
    expected = [metrics.roc_auc_score(y, p), metrics.log_loss(y, p), y.mean() - p.mean()]
    assert list(scores["score"][["auc", "log_loss", "bias"]]) == pytest.approx(expected)
    assert scores["expected"]["auc"] == model.scores["auc"]
    assert "was not scored" in model.score(new.assign(left=None)).verdict


def test_the_commands_exit_by_the_verdict_and_say_when_a_column_has_moved(
    model, new, tmp_path, rlr_command
):
    model.save(saved := tmp_path / "m.rlr")
    assert abs(pd.Timestamp(rlr.Model.load(saved).trained) - pd.Timestamp.now("UTC")).days == 0
    new.to_csv(same := tmp_path / "same.csv", index=False)
    new.assign(tenure=new["tenure"] / 12).to_csv(years := tmp_path / "years.csv", index=False)
    new.assign(left="maybe").to_csv(faulty := tmp_path / "faulty.csv", index=False)
    assert [rlr_command("score", saved, path)[0] for path in (same, years, faulty)] == [0, 1, 2]
    assert rlr_command("predict", saved, same)[2] == ""
    [line] = rlr_command("predict", saved, years)[2].splitlines()
    assert '"tenure" has clearly moved' in line


def test_counts_are_compared_as_rates_whatever_the_exposure():
    def calls(seed, days):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=400)
        return pd.DataFrame({"x": x, "days": days, "y": rng.poisson(days * np.exp(x / 2) / 100)})

    model = fitted(calls(0, 300.0), "y", task="counts", exposure="days", independent=True)
    rows = calls(1, 30.0).drop(columns="y")
    assert model.score(rows).passed
    rates = [model.predict(rows.assign(x=rows["x"] + by, days=1))["prediction"] for by in (0, 1)]
    effect = model.score(rows.assign(x=rows["x"] + 1)).shifts["effect"][0]
    assert effect == pytest.approx(rates[1].mean() - rates[0].mean(), rel=0.2)


def hits(y, y_pred):
    return np.mean(y == y_pred)


def test_a_metric_of_ones_own_is_named_as_not_measured(new):
    model = fitted(customers(90, 0), "left", {"metrics": ["auc", hits]}, independent=True)
    assert 'lacks the code of "hits"' in repr(model.score(new))


def test_rows_on_which_no_metric_has_a_value_are_not_said_to_show_a_good_model(new):
    model = fitted(customers(90, 0), "left", {"metrics": "auc"}, independent=True)
    verdict = model.score(new.assign(left="yes")).verdict
    assert verdict.endswith("so the model was not judged.")


def shops(count, seed, rows=40):
    """A shop's size, and most of its error, is the same in all its rows."""
    rng = np.random.default_rng(seed)
    size, luck = (rng.normal(size=count).repeat(rows) for _ in range(2))
    x, error = rng.normal(size=(2, count * rows))
    names = [f"shop {seed} {at // rows}" for at in range(count * rows)]
    return pd.DataFrame({"shop": names, "size": size, "x": x, "y": size + x + luck + error / 4})


def test_evidence_is_counted_in_groups():
    by_group = fitted(shops(40, 0), "y", groups="shop")
    by_row = fitted(shops(40, 0).drop(columns="shop"), "y", independent=True)
    tables = [shops(5, seed) for seed in range(1, 11)]
    assert sum(by_group.score(table).passed for table in tables) >= 9
    assert sum(by_row.score(table).passed for table in tables) <= 3
    assert by_group.score(tables[0].drop(columns=["shop", "y"])).passed
    assert by_group.score(tables[0].assign(x=tables[0]["x"] + 1)).verdict.startswith('"x" has')
    with pytest.raises(rlr.InputError, match='"shop" is missing'):
        by_group.score(tables[0].drop(columns="shop"))


def sales(start, seed, rows=600):
    rng = np.random.default_rng(seed)
    x, error = rng.normal(size=(2, rows))
    days = pd.Timestamp(start) + pd.to_timedelta(np.arange(rows) // 4, "D")
    return pd.DataFrame({"day": days, "x": x, "w": rng.uniform(1, 3, rows), "y": 3 * x + error})


@pytest.mark.slow
def test_a_model_in_time_is_scored_by_period_with_its_weights_and_intervals(tmp_path):
    model = fitted(sales("2023-01-01", 0), "y", {"interval": 0.8}, time="day", weights="w")
    later = sales("2023-07-01", 1)
    assert model.score(later).passed
    later.loc[300:, "y"] += 3
    checkup, found = model.score(later, out=tmp_path / "page"), model.predict(later)
    scores = checkup.scores.set_index("metric")
    inside = later["y"].between(found["lower"], found["upper"])
    assert scores["score"]["coverage"] == pytest.approx(np.average(inside, weights=later["w"]))
    assert (scores["expected"]["coverage"], scores["is_worse"]["coverage"]) == (0.8, True)
    assert list(checkup.periods["rmse"] > 2) == [False] * 6 + [True] * 6
    assert (tmp_path / "page" / "report.html").read_text().count("<img") == 3


@pytest.mark.parametrize(
    ("path", "rows", "column"),
    [
        (FORMAT_1 / "linear.rlr", TABLE, "age"),
        (FORMAT_2 / "linear.rlr", TABLE, "age"),
        (FORMAT_2 / "counts-ensemble.rlr", CALLS, "age"),
        (FORMAT_2 / "dates-and-text.rlr", VISITS, "x"),
    ],
    ids=range(4),
)
def test_an_older_model_is_scored_and_says_what_it_lacks(path, rows, column):
    model, table = load_or_skip(path), pd.read_csv(rows)
    checkup = model.score(rows)
    assert model.trained is None
    assert checkup.passed
    assert "An earlier release saved this model" in repr(checkup)
    assert rows == VISITS or set(model.scores) < set(checkup.scores["metric"])
    moved = pd.concat([table.assign(**{column: table[column] + 100})] * 10)
    assert model.score(moved).verdict.startswith(f'"{column}" has moved')


def test_an_older_model_of_the_papers_protocol_is_scored_by_its_hard_label_auc(tmp_path):
    load_or_skip(FORMAT_2 / "linear.rlr")
    scores = {"auc": 0.6, "auc_scores": 0.7}
    (tmp_path / "m.rlr").write_bytes(with_card(FORMAT_2 / "linear.rlr", scores=scores))
    model = rlr.Model.load(tmp_path / "m.rlr")
    found, y = model.predict(TABLE), pd.read_csv(TABLE)["left"]
    hard = metrics.balanced_accuracy_score(y, found["prediction"])
    ranked = metrics.roc_auc_score(y, found["probability_yes"])
    assert list(model.score(TABLE).scores["score"][:2]) == pytest.approx([hard, ranked])


ONE_ROW = """
import sys, rlr
rlr.Model.load(sys.argv[1]).predict({"noise": 0, "tenure": 3, "price": 50.5, "plan": "year"})
print(*sys.modules)
"""


@pytest.mark.slow
def test_loading_and_predicting_import_nothing_of_studies_or_reports(model, tmp_path):
    model.save(tmp_path / "m.rlr")
    command = [sys.executable, "-c", ONE_ROW, tmp_path / "m.rlr"]
    loaded = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    unwanted = (
        *("rlr.api", "rlr.config", "rlr.execution", "rlr.stats", "rlr.render", "rlr.topics"),
        *("rlr.core.study", "rlr.core.search", "rlr.core.fitting.batch", "rlr.results.run"),
        *("matplotlib", "jinja2", "yaml", "openml", "dask", "loky", "optuna", "skops", "shap"),
        "rlr.models.energy",
    )
    assert [name for name in loaded.split() if name.startswith(unwanted)] == []


def test_a_passing_score_whose_interval_misses_the_estimate_is_explained(model, new):
    checkups = (
        model.score(new.assign(left=np.r_[np.roll(new["left"][:n], 1), new["left"][n:]]))
        for n in range(0, 200, 10)
    )
    first = next(each for each in checkups if "outside its interval" in each.verdict)
    assert first.passed
    assert "not clearly worse" in first.verdict

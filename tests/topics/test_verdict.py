"""What a report opens with, and the numbers that it must not get wrong."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeRegressor

import rlr
from rlr.core.metrics import METRICS
from rlr.messages.notice import Notice
from rlr.stats.comparison import Rules, compare
from rlr.stats.leaderboard import leaderboard
from tests.studies import benchmark, classes_table, numbers_table

LINES = {"Line": LinearRegression(), "Ridge": Ridge(300)}


def opening(results):
    return repr(results).splitlines()[0]


def with_notices(results, **by_dataset):
    again = rlr.load(results.folder)
    for name, notices in by_dataset.items():
        again.manifest.datasets[name].notices[:] = notices
    return again


def test_the_verdict_gives_the_model_its_gain_over_guessing_and_its_intervals_width():
    results = benchmark(numbers_table(200), LINES, metrics=["rmse"], interval=0.9)
    score, guess = results.scores("rmse")["Line"].item(), results.trivial["value"].mean()
    rows = results.predictions.query("model == 'Line'")
    text = opening(results)
    assert text.startswith(f"Use Line. Its RMSE is {score:.3f}, give or take ")
    assert f"guessing gives {guess:.3f}. That closes {1 - score / guess:.0%} of the gap" in text
    assert "The gain over guessing is unlikely to be chance." in text
    width = float(re.search(r"are (\S+) wide on average", text)[1])
    assert width == pytest.approx((rows["upper"] - rows["lower"]).mean(), rel=0.005)
    assert "t-test" not in text


@pytest.mark.parametrize(("signal", "rows", "how"), [(0, 200, "(much )?"), (0.3, 600, "much ")])
def test_a_model_that_barely_beats_the_mean_is_not_recommended(signal, rows, how):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 5))
    results = benchmark((X, signal * X[:, 0] + rng.normal(size=rows)), LINES, metrics=["rmse"])
    assert re.match(rf"Even the best model, \w+, is not {how}better than", opening(results))


def test_a_large_gain_that_the_folds_disagree_on_is_not_recommended():
    results = benchmark(classes_table(), GaussianNB(), metrics=["auc"], cv=3)
    results.folds["value"] = [0.4, 0.7, 0.95]
    assert "is not clearly better than guessing" in opening(results)


@pytest.mark.parametrize(
    ("gain", "how"), [(-0.2, "worse"), (0, "no better"), (0.01, "little better")]
)
def test_a_score_near_or_below_guessing_is_called_what_it_is(gain, how):
    results = benchmark(classes_table(), GaussianNB(), metrics=["accuracy"], cv=3)
    results.folds["value"] = results.trivial["value"].to_numpy() + gain
    assert f"the best accuracy is {how} than guessing" in repr(results)


@pytest.mark.parametrize(("models", "start"), [(1, "Use 0."), (6, "Even the best model, 0,")])
def test_a_gain_that_would_do_for_one_model_may_be_chance_for_the_best_of_six(models, start):
    learners = {f"{at}": GaussianNB(var_smoothing=at + 1) for at in range(models)}
    results = benchmark(classes_table(), learners, metrics=["auc"])
    # The corrected t is 3.8, between the 2.8 of one test on five folds and the 4.9 of six.
    scores = np.array([0.6, 0.65, 0.7, 0.75, 0.8])[results.folds["fold"]]
    results.folds["value"] = scores - 0.01 * results.folds["model"].astype(int)
    assert opening(results).startswith(start)


@pytest.fixture(scope="module")
def three():
    datasets = [rlr.Dataset(*numbers_table(seed=at), name=name) for at, name in enumerate("abc")]
    models = LINES | {"Same": LinearRegression(tol=0.1)}
    return benchmark(datasets, models, metrics=["rmse"], cv=2, control="Line")


def test_a_giveaway_comes_first_and_found_blocks_stand_in_the_first_paragraph(three):
    leak = Notice("giveaway", 'Column "x0" gives the label away.', is_warning=True)
    blocks = Notice("blocks_found", "Rows were split by site.")
    results = with_notices(three, a=[blocks], b=[leak])
    assert opening(results).startswith(f"b: {leak}")
    assert f"a: {blocks}" in opening(results)
    assert repr(results).count("gives the label away") == 1


def test_warnings_are_grouped_by_their_code_whatever_their_words(three):
    notices = {
        name: [Notice(code, sentence, is_warning=True)]
        for name, code, sentence in [("a", "x", "One."), ("b", "y", "One."), ("c", "x", "Two.")]
    }
    assert "\n- a: One. Likewise for c.\n- b: One.\n" in repr(with_notices(three, **notices))


def test_an_ablation_arm_that_equals_its_control_is_flagged(three):
    assert "\n- Same scored exactly as the control, Line, in every fold." in repr(three)


def test_peak_memory_stands_beside_the_times(three, pages):
    results = rlr.load(three.folder)
    results.tasks["peak_megabytes"] = np.arange(len(results.tasks)) * 1.5
    most = results.tasks.query("model == 'Ridge'")["peak_megabytes"].max()
    assert re.search(rf"\| Ridge( \| [\d.]+){{3}} \| {most:.1f} \|", pages(results)["timings.md"])


def test_variants_of_a_table_are_one_dataset_in_ranks_tests_and_elo():
    rng, names = np.random.default_rng(0), [f"{table}{at}" for table in "ab" for at in range(5)]
    scores = pd.DataFrame(rng.normal([0.8, 0.7, 0.7], 0.02, (10, 3)), names, [*"ABC"])
    variants = {name: f"{name[0]}0" for name in names if name[1] != "0"}
    means = scores.groupby(lambda name: f"{name[0]}0").mean()
    pooled, expected = (
        leaderboard(compare(table, METRICS["auc"], Rules(0.05, 0.01, None, 0, **more)), 1 - table)
        for table, more in ((scores, {"variants": variants}), (means, {}))
    )
    pd.testing.assert_frame_equal(pooled.table, expected.table)
    assert [pair.p for pair in pooled.comparison.pairs][:2] == [0.5, 0.5]


class Narrow(LinearRegression):
    def fit(self, X, y):
        if X.shape[1] > 5:
            raise ValueError("too wide")
        return super().fit(X, y)


@pytest.mark.parametrize(("rival", "whose"), [("RF (default)", "RF (default)"), ("RF", "guessing")])
def test_beside_published_scores_a_crash_is_imputed_and_no_front_joins_their_times(
    tmp_path, pages, rival, whose
):
    X, y = numbers_table(seed=2)
    tables = {"a": numbers_table(), "b": numbers_table(seed=1), "c": (X.assign(x=X["x0"] ** 3), y)}
    lines = [f"{name},{row},1e-6" for name in tables for row in (f"{rival},2.5", "Good,0.5")]
    (tmp_path / "s.csv").write_text("\n".join(["dataset,model,rmse,fit_seconds", *lines]))
    datasets = [rlr.Dataset(*table, name=name) for name, table in tables.items()]
    results = benchmark(
        datasets, {"Mine": Narrow()}, metrics=["rmse"], baselines=tmp_path / "s.csv"
    )
    scores = results.table("rmse").set_index("dataset")
    assert np.isnan(scores.at["c", "Mine"])
    guess = results.trivial.query("dataset == 'c'")["value"].mean()
    scores.at["c", "Mine"] = guess if whose == "guessing" else 2.5
    assert results.leaderboard()["mean_rank"].to_dict() == scores.rank(axis=1).mean().to_dict()
    assert f"no score for Mine on c. The ranks and tests impute that of {whose}" in repr(results)
    # A mean of scores takes in no imputed one.
    assert re.search(r"\| Mine \| [\d.]+ \| — \|", pages(results)["report.md"])
    assert re.search(rf"\nGood +1 +{results.table('leaderboard')['elo'][0]:,.0f} ", repr(results))
    front = results.figure("score_against_time").axes[0].lines[0]
    assert set(front.get_ydata()) == {results.leaderboard().at["Mine", "elo"]}


@pytest.fixture(scope="module")
def daily():
    days, rng = pd.date_range("2012-01-01", periods=301), np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(301, 4)), columns=[*"abcd"]).assign(day=days)
    return table.assign(y=10 * (days.day_of_week < 5) + table.sum(axis=1, numeric_only=True))


def test_dates_are_printed_as_dates_and_the_weekday_has_its_curve(daily, pages):
    dataset = rlr.Dataset(daily, "y", independent=True)
    results = benchmark(dataset, DecisionTreeRegressor(max_depth=6), cv=2, diagnose=True)
    assert f"| day (days) | {daily['day'].median().date()} (" in pages(results)["report.md"]
    first = results.figure("effects_1_table").axes[0]
    assert first.get_title() == "day (weekday)"
    assert [text.get_text() for text in first.get_xticklabels()] == ["Mon", "Wed", "Fri", "Sun"]


def test_in_time_copies_of_each_row_do_not_narrow_an_interval(daily):
    def margin(table):
        dataset = rlr.Dataset(table, "y", time="day", task="regression")
        row = benchmark(dataset, LinearRegression(), cv=3, diagnose=True).table("residuals").iloc[0]
        return row["mean_residual_high"] - row["mean_residual"]

    # Counted by its rows, the larger table would have a third of the margin.
    assert margin(pd.concat([daily] * 9)) > 0.6 * margin(daily)

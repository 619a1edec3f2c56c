"""The diagnostics, against scikit-learn, statsmodels and SciPy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats
from sklearn import metrics
from sklearn.calibration import calibration_curve
from statsmodels.stats.proportion import proportion_confint

from rlr.analysis.diagnostics import bootstrap
from rlr.analysis.diagnostics.answers import Answers
from rlr.analysis.diagnostics.bootstrap import Resamples, resampled_errors, runnable
from rlr.analysis.diagnostics.calibration import slope_and_intercept
from rlr.analysis.diagnostics.intervals import share
from rlr.analysis.diagnostics.single_split import paired_test
from rlr.analysis.diagnostics.subgroups import partitions, subgroup_scores
from rlr.analysis.diagnostics.tables import model_tables
from rlr.core.metrics import METRICS, Metric

ALPHA = 0.05


def held_out(n=300, k=2, weighted=False, folds=1, seed=0):
    """Return rows as `predictions` has them, and their classes. With k = 0, a regression."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"row": np.arange(n), "repeat": 0, "fold": np.arange(n) % folds})
    rows["weight"] = random.uniform(0.2, 3, n) if weighted else np.nan
    if not k:
        y = random.normal(50, 10, n)
        guess = y + random.normal(1, 4, n)
        own = {"label": y.astype(str), "predicted": guess.astype(str), "score": guess}
        return rows.assign(**own, probability=np.nan, score_kind="number"), []
    y = random.choice(k, n, p=[0.75, 0.25] if k == 2 else None)
    logits = random.normal(size=(n, k)) + 1.2 * np.eye(k)[y]
    # Rounding makes ties.
    p = special.softmax(logits.round(1), axis=1)
    classes = np.array(list("abcd")[:k])
    rows = rows.assign(label=classes[y], predicted=classes[p.argmax(1)], score_kind="probability")
    for stem in ("score", "probability"):
        rows[[stem] if k == 2 else [f"{stem}_{j}" for j in range(k)]] = p[:, k == 2 :]
    return rows, list(classes)


def tables_of(rows, classes, groups=None):
    parts = {}
    for name, table in model_tables(Answers.of(rows, classes, groups), ALPHA):
        parts.setdefault(name, []).append(table)
    return {name: pd.concat(own, ignore_index=True) for name, own in parts.items()}


def by_class(rows, classes):
    """Yield each judged class, its rows' marks and its probabilities."""
    for at, label in list(enumerate(classes))[len(classes) == 2 :]:
        column = "probability" if len(classes) == 2 else f"probability_{at}"
        yield label, (rows["label"] == label).to_numpy(), rows[column].to_numpy()


def ends(row, name):
    return [row[f"{name}_low"], row[f"{name}_high"]]


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_counts_rates_and_curves_are_scikit_learns(k, weighted):
    rows, classes = held_out(k=k, weighted=weighted)
    found, weight = tables_of(rows, classes), rows["weight"].fillna(1)
    for column, own in (("rows", None), ("weight", weight)):
        matrix = metrics.confusion_matrix(rows["label"], rows["predicted"], sample_weight=own)
        assert found["confusion"][column].to_numpy() == pytest.approx(matrix.ravel())
    for label, true, p in by_class(rows, classes):
        own = {
            name: table[table.get("class") == label]
            for name, table in found.items()
            if "class" in table
        }
        errors, called = own["errors"].iloc[0], rows["predicted"] == label
        precision, recall, *_ = metrics.precision_recall_fscore_support(
            true, called, sample_weight=weight
        )
        rates = errors[["npv", "ppv", "specificity", "sensitivity"]]
        assert list(rates) == pytest.approx([*precision, *recall])
        area = metrics.average_precision_score(true, p, sample_weight=weight)
        assert errors["average_precision"] == pytest.approx(area)
        precision, recall, _ = metrics.precision_recall_curve(true, p, sample_weight=weight)
        for point in own["precision_recall"].itertuples():
            assert point.precision == pytest.approx(precision[recall >= point.recall - 1e-9][-1])
        for point in own["decision_curve"][::14].itertuples():
            cells = metrics.confusion_matrix(
                true, p >= point.threshold, sample_weight=weight, normalize="all"
            )
            odds = point.threshold / (1 - point.threshold)
            assert point.net_benefit == pytest.approx(cells[1, 1] - odds * cells[0, 1])
            assert point.act_on_all == pytest.approx(cells[1].sum() - odds * cells[0].sum())


def test_average_precision_is_the_mean_over_the_folds():
    rows, classes = held_out(folds=3)
    areas = [
        metrics.average_precision_score(own["label"] == "b", own["score"])
        for _, own in rows.groupby("fold")
    ]
    assert tables_of(rows, classes)["errors"]["average_precision"][0] == pytest.approx(
        np.mean(areas)
    )


@pytest.mark.parametrize(("hits", "n"), [(0, 7), (1, 1), (3, 20), (95, 100), (40, 40)])
def test_a_share_of_plain_rows_has_wilsons_interval(hits, n):
    found = share(np.arange(n) < hits, True, Answers.of(*held_out(n)), ALPHA)
    assert found == pytest.approx((hits / n, *proportion_confint(hits, n, ALPHA, "wilson")))


@pytest.mark.parametrize("k", [0, 2, 3])
def test_repeats_bring_no_new_rows(k):
    rows, classes = held_out(k=k)
    once = tables_of(rows, classes)
    thrice = tables_of(pd.concat([rows.assign(repeat=repeat) for repeat in range(3)]), classes)
    for name in once.keys() - {"calibration", "residual_bins"}:
        pd.testing.assert_frame_equal(once[name], thrice[name])


def test_intervals_cover_the_truth_when_a_groups_rows_are_alike():
    random, groups = np.random.default_rng(0), np.arange(600) // 20
    rows, classes = held_out(600)
    covered = []
    for answers in (Answers.of(rows, classes, groups), Answers.of(rows, classes)):
        samples = (random.random(600) < random.beta(3, 1, 30)[groups] for _ in range(600))
        found = [share(hits, True, answers, ALPHA) for hits in samples]
        covered.append(np.mean([one.low < 0.75 < one.high for one in found]))
    assert 0.93 < covered[0] < 0.98
    assert covered[1] < 0.75


@pytest.mark.parametrize("k", [2, 3])
def test_the_calibration_plot_is_scikit_learns(k):
    rows, classes = held_out(k=k)
    found = tables_of(rows, classes)["calibration"]
    for label, true, p in by_class(rows, classes):
        expected = calibration_curve(true, p, n_bins=10, strategy="quantile")
        own = found.loc[found["class"] == label, ["observed", "predicted"]]
        assert pytest.approx(np.array(expected)) == own.to_numpy().T


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("size", [1, 15])
def test_slope_intercept_and_mean_residual_are_statsmodels(weighted, size):
    groups = np.arange(300) // size
    how = {"cov_type": "cluster", "cov_kwds": {"groups": groups, "use_correction": False}}

    def expected(fit):
        count = 300 // size
        margin = stats.t.ppf(1 - ALPHA / 2, count - 1) * np.sqrt(count / (count - 1)) * fit.bse[-1]
        return pytest.approx(fit.params[-1] + margin * np.array([0, -1, 1]), rel=1e-5)

    rows, classes = held_out(weighted=weighted)
    found = tables_of(rows, classes, groups if size > 1 else None)["errors"].iloc[0]
    [(_, true, p)], weight = by_class(rows, classes), rows["weight"].fillna(1).to_numpy()
    x, shared = special.logit(p), {"family": sm.families.Binomial(), "var_weights": weight}
    slope = sm.GLM(true, sm.add_constant(x), **shared).fit(**how)
    intercept = sm.GLM(true, np.ones(300), offset=x, **shared).fit(**how)
    assert [found["slope"], *ends(found, "slope")] == expected(slope)
    assert [found["intercept"], *ends(found, "intercept")] == expected(intercept)

    rows, _ = held_out(k=0, weighted=weighted)
    found = tables_of(rows, [], groups if size > 1 else None)["residuals"].iloc[0]
    residuals = (rows["label"].astype(float) - rows["score"]).to_numpy()
    bias = sm.WLS(residuals, np.ones(300), weights=weight).fit(**how)
    assert [found["mean_residual"], *ends(found, "mean_residual")] == expected(bias)


def test_a_slope_that_does_not_exist_is_missing_and_a_trees_is_found():
    answers = Answers.of(*held_out(200))
    true = answers.y == 1
    for p in (np.full(200, 0.3), true * 1.0, np.where(true, 0.6, 0.4)):
        assert np.isnan(slope_and_intercept(answers, true, p, ALPHA)[0].value)
    called = true ^ (np.arange(200) % 7 == 0)
    odds = special.logit([true[called].mean(), true[~called].mean()])
    slope = slope_and_intercept(answers, true, called * 1.0, ALPHA)[0].value
    assert slope == pytest.approx((odds[0] - odds[1]) / (2 * special.logit(1 - 1e-6)))


def test_the_sizes_of_errors_are_scikit_learns():
    rows, _ = held_out(301, k=0)
    found, y = tables_of(rows, []), rows["label"].astype(float)
    summary, residuals = found["residuals"].iloc[0], y - rows["score"]
    assert summary["median_error"] == metrics.median_absolute_error(y, rows["score"])
    assert summary["largest_error"] == metrics.max_error(y, rows["score"])
    assert summary["error_90"] == np.quantile(residuals.abs(), 0.9, method="inverted_cdf")
    means = residuals.groupby(pd.qcut(rows["score"], 10), observed=True).mean()
    assert list(found["residual_bins"]["mean_residual"]) == pytest.approx(list(means))
    assert list(found["residual_points"]["residual"]) == list(residuals)


def stored(name):
    known = METRICS.get(name)
    needs = known.needs if known else "labels" if name.endswith("macro") else "scores"
    return runnable(Metric(name, name, name, "numbers" if "error" in name else needs))


def outputs(answers, rows):
    p = answers.probabilities
    return answers.y[rows], answers.predicted[rows], None if p is None else p[rows].squeeze()


ORACLES = {
    ("accuracy", 3): lambda y, guess, _, **w: metrics.accuracy_score(y, guess, **w),
    ("mcc", 2): lambda y, guess, _, **w: metrics.matthews_corrcoef(y, guess, **w),
    ("f1_macro", 3): lambda y, guess, _, **w: metrics.f1_score(y, guess, average="macro", **w),
    ("auc", 2): lambda y, _, p, **w: metrics.roc_auc_score(y, p, **w),
    ("auc", 3): lambda y, _, p, **w: metrics.roc_auc_score(y, p, multi_class="ovr", **w),
    ("average_precision", 2): lambda y, _, p, **w: metrics.average_precision_score(y, p, **w),
    ("log_loss", 3): lambda y, _, p, **w: metrics.log_loss(y, p, **w),
    ("neg_log_loss", 2): lambda y, _, p, **w: -metrics.log_loss(y, p, **w),
    ("brier", 2): lambda y, _, p, **w: metrics.brier_score_loss(y, p, **w),
    ("rmse", 0): lambda y, guess, _, **w: metrics.root_mean_squared_error(y, guess, **w),
    ("mae", 0): lambda y, guess, _, **w: metrics.mean_absolute_error(y, guess, **w),
    ("r2", 0): lambda y, guess, _, **w: metrics.r2_score(y, guess, **w),
    ("neg_mean_squared_error", 0): lambda y, guess, _, **w: (
        -metrics.mean_squared_error(y, guess, **w)
    ),
}


@pytest.mark.parametrize(("name", "k"), ORACLES)
def test_a_resample_scores_as_its_groups_rows_do_when_drawn_one_by_one(name, k):
    groups = np.arange(300) // 4
    answers = Answers.of(*held_out(k=k, weighted=True), groups)
    resamples = Resamples.of(75, seed=0, resamples=4)

    def score(rows):
        return ORACLES[name, k](*outputs(answers, rows), sample_weight=answers.weight[rows])

    drawn = [
        np.arange(300).repeat(n[resamples.block[groups]].astype(int)) for n in resamples.counts
    ]
    expected = np.array([score(rows) for rows in drawn]) - score(np.arange(300))
    assert np.abs(expected).min() > 1e-5
    assert resampled_errors(stored(name), answers, resamples) == pytest.approx(expected, abs=1e-9)


def test_on_many_rows_blocks_and_cuts_give_delongs_error():
    rows, classes = held_out(40_000)
    rows["probability"] += np.random.default_rng(0).uniform(0, 1e-3, len(rows))
    answers = Answers.of(rows, classes)
    cases, others = (np.sort(answers.probabilities[answers.y == y, 0]) for y in (1, 0))
    variance = sum(
        np.var(np.searchsorted(rest, own) / len(rest)) / len(own)
        for own, rest in ((cases, others), (others, cases))
    )
    errors = resampled_errors(stored("auc"), answers, Resamples.of(len(rows), 0))
    assert errors.std() == pytest.approx(np.sqrt(variance), rel=0.08)


def test_a_scorer_resampled_on_part_of_the_rows_gives_the_error_of_all(monkeypatch):
    monkeypatch.setattr(bootstrap, "_MOST_ROWS", 2000)
    answers = Answers.of(*held_out(20_000, k=0))
    errors = resampled_errors(
        stored("neg_mean_squared_error"), answers, Resamples.of(20_000, 0, resamples=300)
    )
    assert errors.std() == pytest.approx(stats.sem((answers.y - answers.predicted) ** 2), rel=0.15)


def test_the_paired_bootstrap_agrees_with_the_paired_t_test_and_wilson():
    rows, classes = held_out(500)
    rival = rows.assign(predicted=rows["predicted"].mask(rows["row"] % 9 == 0, "b"))
    first, second = Answers.of(rows, classes), Answers.of(rival, classes)
    right = [(own.y == own.predicted) * 1.0 for own in (first, second)]
    resamples = Resamples.of(500, 0)
    errors = [resampled_errors(stored("accuracy"), own, resamples) for own in (first, second)]
    gap, expected = right[0].mean() - right[1].mean(), stats.ttest_rel(*right)
    found = paired_test(gap, errors[0] - errors[1], resamples, ALPHA)
    assert [found.low, found.high] == pytest.approx(list(expected.confidence_interval()), abs=0.002)
    assert stats.norm.isf(found.p / 2) == pytest.approx(abs(expected.statistic), rel=0.07)
    assert paired_test(0, errors[0] - errors[0], resamples, ALPHA).p == 1
    wilson = proportion_confint(right[0].sum(), 500, ALPHA, "wilson")
    interval = resamples.interval(right[0].mean(), errors[0], ALPHA)
    assert interval[1:] == pytest.approx(wilson, abs=0.006)


def test_subgroups_score_as_their_own_rows_do_whatever_each_folds_scale():
    rows, classes = held_out(600, folds=2)
    values = np.array(["10 to 20", "(missing)", "2 to 10"])[rows["row"] % 3]
    [partition] = partitions(pd.DataFrame({"row": rows["row"], "column": "age", "value": values}))
    assert partition.values == ["2 to 10", "10 to 20", "(missing)"]

    def scores(rows):
        found = subgroup_scores(Answers.of(rows, classes), partition, stored("auc"), ALPHA, 0)
        return pd.DataFrame(found).set_index("value")

    found = scores(rows)
    for value, own in rows.groupby(values):
        true, row = own["label"] == "b", found.loc[value]
        assert row["score"] == pytest.approx(metrics.roc_auc_score(true, own["score"]))
        assert row["score_low"] < row["score"] < row["score_high"]
        assert row["sensitivity"] == pytest.approx(
            metrics.recall_score(true, own["predicted"] == "b")
        )
    shifted = rows.assign(score=rows["score"] + 5 * rows["fold"], score_kind="decision")
    assert list(scores(shifted)["score"]) == pytest.approx(list(found["score"]), abs=0.01)

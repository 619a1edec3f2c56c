"""Intervals and the bootstrap on held-out rows, against scikit-learn, statsmodels and SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

from rlr.core.metrics import METRICS, Metric
from rlr.core.prediction import Prediction
from rlr.data.target_types import target_type_of
from rlr.stats import bootstrap
from rlr.stats.bootstrap import Bootstrap, Resamples, resampled_errors, runnable
from rlr.stats.calibration import slope_and_intercept
from rlr.stats.held_out import HeldOut
from rlr.stats.intervals import share_interval

ALPHA = 0.05


def predictions(n=300, k=2, weighted=False, groups=None):
    """Return n rows of k classes, each held out once. With k = 0, a regression."""
    random = np.random.default_rng(0)
    weight = random.uniform(0.2, 3, n) if weighted else np.ones(n)
    if k:
        y = random.choice(k, n, p=[0.75, 0.25] if k == 2 else None)
        logits = random.normal(size=(n, k)) + 1.2 * np.eye(k)[y]
        # Rounding makes ties.
        p = special.softmax(logits.round(1), axis=1)
        prediction = Prediction.of(label=p.argmax(1), probability=p)
    else:
        y = random.normal(50, 10, n)
        prediction = Prediction.of(number=y + random.normal(1, 4, n))
    return HeldOut(
        target_type_of(None, k),
        classes=tuple("abcd"[:k]),
        row=np.arange(n),
        split=np.zeros(n, int),
        group=groups,
        fraction=np.ones(n),
        row_weight=weight,
        y=y,
        prediction=prediction,
    )


@pytest.mark.parametrize(("hits", "n"), [(0, 7), (1, 1), (3, 20), (95, 100), (40, 40)])
def test_a_share_of_plain_rows_has_wilsons_interval(hits, n):
    found = share_interval(np.arange(n) < hits, True, predictions(n), ALPHA)
    assert found[:3] == pytest.approx((hits / n, *proportion_confint(hits, n, ALPHA, "wilson")))


def test_intervals_cover_the_truth_when_a_groups_rows_are_alike():
    random, groups = np.random.default_rng(0), np.arange(600) // 20
    covered = []
    for held_out in (predictions(600, groups=groups), predictions(600)):
        samples = (random.random(600) < random.beta(3, 1, 30)[groups] for _ in range(600))
        found = [share_interval(hits, True, held_out, ALPHA) for hits in samples]
        covered.append(np.mean([share.low < 0.75 < share.high for share in found]))
    assert 0.93 < covered[0] < 0.98
    assert covered[1] < 0.75


def test_a_slope_that_does_not_exist_is_missing_and_a_trees_is_found():
    held_out = predictions(200)
    true = held_out.y == 1
    for p in (np.full(200, 0.3), true * 1.0, np.where(true, 0.6, 0.4)):
        assert np.isnan(slope_and_intercept(held_out, true, p, ALPHA)[0].value)
    called = true ^ (np.arange(200) % 7 == 0)
    odds = special.logit([true[called].mean(), true[~called].mean()])
    slope = slope_and_intercept(held_out, true, called * 1.0, ALPHA)[0].value
    assert slope == pytest.approx((odds[0] - odds[1]) / (2 * special.logit(1 - 1e-6)))


def stored(name):
    known = METRICS.get(name)
    needs = known.needs if known else "labels" if name.endswith("macro") else "scores"
    return runnable(Metric(name, name, name, "numbers" if "error" in name else needs))


def outputs(held_out, rows):
    p = held_out.prediction.scores
    return (
        held_out.y[rows],
        held_out.prediction.predicted[rows],
        None if p is None else p[rows].squeeze(),
    )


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
    held_out = predictions(k=k, weighted=True, groups=groups)
    resamples = Resamples.of(75, seed=0, resamples=4)

    def score(rows):
        return ORACLES[name, k](*outputs(held_out, rows), sample_weight=held_out.weight[rows])

    drawn = [
        np.arange(300).repeat(n[resamples.block[groups]].astype(int)) for n in resamples.counts
    ]
    expected = np.array([score(rows) for rows in drawn]) - score(np.arange(300))
    assert np.abs(expected).min() > 1e-5
    assert resampled_errors(stored(name), held_out, resamples) == pytest.approx(expected, abs=1e-9)


def test_on_many_rows_blocks_and_cuts_give_delongs_error():
    held_out = predictions(40_000)
    p = held_out.prediction.probabilities[:, 1]
    p += np.random.default_rng(0).uniform(0, 1e-3, len(p))
    cases, others = (np.sort(p[held_out.y == y]) for y in (1, 0))
    variance = sum(
        np.var(np.searchsorted(rest, side) / len(rest)) / len(side)
        for side, rest in ((cases, others), (others, cases))
    )
    errors = resampled_errors(stored("auc"), held_out, Resamples.of(len(p), 0))
    assert errors.std() == pytest.approx(np.sqrt(variance), rel=0.08)


def test_a_scorer_resampled_on_part_of_the_rows_gives_the_error_of_all(monkeypatch):
    monkeypatch.setattr(bootstrap, "_MOST_ROWS", 2000)
    held_out = predictions(20_000, k=0)
    errors = resampled_errors(
        stored("neg_mean_squared_error"), held_out, Resamples.of(20_000, 0, resamples=300)
    )
    assert errors.std() == pytest.approx(stats.sem(held_out.residuals**2), rel=0.15)


def test_the_paired_bootstrap_agrees_with_the_paired_t_test_and_wilson():
    first = predictions(500)
    labels = np.where(first.row % 9 == 0, 1, first.prediction.predicted)
    models = {"A": first, "B": replace(first, prediction=Prediction.of(label=labels))}
    right = {name: (m.y == m.prediction.predicted) * 1.0 for name, m in models.items()}
    scores, resamples = {name: hits.mean() for name, hits in right.items()}, Resamples.of(500, 0)
    errors = {
        name: resampled_errors(stored("accuracy"), m, resamples) for name, m in models.items()
    }
    paired, expected = Bootstrap(resamples, errors), stats.ttest_rel(*right.values())
    found = paired.test(scores, ALPHA, 1, "A", "B")
    assert [found.low, found.high] == pytest.approx(list(expected.confidence_interval()), abs=0.002)
    assert stats.norm.isf(found.p / 2) == pytest.approx(abs(expected.statistic), rel=0.07)
    assert paired.test(scores, ALPHA, 1, "A", "A").p == 1
    wilson = proportion_confint(right["A"].sum(), 500, ALPHA, "wilson")
    assert paired.interval("A", scores["A"], ALPHA)[1:3] == pytest.approx(wilson, abs=0.006)

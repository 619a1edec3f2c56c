from itertools import combinations, compress, pairwise

import baycomp
import numpy as np
import pandas as pd
import pytest
import scikit_posthocs
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from statsmodels.stats.multitest import multipletests

from rlr.core.metrics import METRICS
from rlr.stats.comparison import Rules, compare
from rlr.stats.paired import (
    MOST_EXACT,
    bayesian_signed_rank,
    datasets_needed,
    holm,
    wilcoxon,
)
from rlr.stats.ranks import RANGE_AT_5_PERCENT, critical_difference, mean_ranks
from rlr.stats.within import corrected_t, within_datasets
from rlr.topics.shared.sentences import certainty
from tests.studies import ROOT

AUC, BRIER = METRICS["auc"], METRICS["brier"]
RULES = Rules(alpha=0.05, rope=0.01, control=None, seed=0)
DEMSAR = pd.read_csv(ROOT / "tests/reference/demsar.csv", index_col=0)


def test_demsars_worked_example():
    found = compare(DEMSAR, AUC, RULES)
    assert list(found.ranks[DEMSAR.columns].round(3)) == [3.143, 2.000, 2.893, 1.964]
    assert (round(found.friedman.chi2, 2), round(found.friedman.iman_davenport, 2)) == (9.28, 3.69)
    assert round(found.critical_difference, 2) == 1.25
    assert round(critical_difference(4, 14, 0.10), 2) == 1.12
    [pair] = [p for p in found.pairs if (p.first, p.second) == ("C4.5+m", "C4.5")]
    assert (pair.statistic, pair.wins, pair.ties, pair.losses) == (12, 10, 2, 2)


def test_friedman_equals_scipys_without_ties():
    scores = pd.DataFrame(np.random.default_rng(0).random((12, 4)))
    found = compare(scores, AUC, RULES).friedman
    assert (found.chi2, found.p_chi2) == pytest.approx(
        tuple(stats.friedmanchisquare(*scores.T.values))
    )


def test_two_datasets_in_the_same_order_are_not_certainty():
    assert compare(pd.DataFrame([[0.9, 0.8], [0.7, 0.6]]), AUC, RULES).friedman.p == pytest.approx(
        0.5
    )


def test_ranks_tie_over_rounding_and_losses_rank_the_right_way():
    assert list(mean_ranks(pd.DataFrame([[0.1 + 0.2, 0.3, 0.31]]))) == [2.5, 2.5, 1]
    losses = compare(pd.DataFrame({"high": [0.4, 0.5], "low": [0.1, 0.2]}), BRIER, RULES)
    assert list(losses.ranks.index) == ["low", "high"]
    assert (losses.pairs[0].wins, losses.pairs[0].mean_difference) == (2, pytest.approx(-0.3))


@settings(max_examples=30)
@given(arrays(int, st.sampled_from([2, 5, 8, 14, 15]), elements=st.integers(-6, 6)).filter(np.any))
def test_wilcoxon_counts_every_pattern_of_signs_whatever_the_rounding(differences):
    signed = stats.rankdata(abs(differences)) * np.sign(differences)
    patterns = np.arange(2 ** len(signed))[:, None] >> np.arange(len(signed)) & 1
    p = np.mean(abs((2 * patterns - 1) @ signed) >= abs(signed.sum()))
    statistic = stats.wilcoxon(differences, zero_method="zsplit", method="approx").statistic
    assert wilcoxon((0.7 + differences / 100) - 0.7) == pytest.approx((statistic, p))


def test_wilcoxon_equals_scipys_exact_test_on_many_datasets():
    differences = np.random.default_rng(0).normal(0.3, 1, 45)
    assert wilcoxon(differences) == pytest.approx(
        tuple(stats.wilcoxon(differences, method="exact"))
    )


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
@settings(max_examples=8)
def test_holm_equals_statsmodels(p):
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])


def test_five_models_need_nine_datasets():
    assert datasets_needed(10, 0.05) == 9
    for n, reaches in ((8, False), (9, True)):
        found = compare(
            pd.DataFrame(np.outer(np.arange(1, n + 1), np.arange(5)) / 50).rename(columns=str),
            AUC,
            RULES,
        )
        assert any(pair.p_holm <= 0.05 for pair in found.pairs) == reaches


def test_a_control_is_tested_against_each_other_model_only():
    pairs = compare(DEMSAR, AUC, Rules(0.05, 0.01, "C4.5", 0)).pairs
    assert [pair.first for pair in pairs] == ["C4.5"] * 3
    assert min(pair.p_holm for pair in pairs) == pytest.approx(3 * min(pair.p for pair in pairs))


def test_missing_scores_are_left_out_of_the_pairs_and_the_ranks():
    scores = DEMSAR.assign(broken=np.nan)
    scores.loc["iris", "C4.5"] = np.nan
    found = compare(scores, AUC, RULES)
    assert found.ranked.equals(DEMSAR.drop("iris"))
    assert {p.wins + p.ties + p.losses for p in found.pairs if "C4.5" in (p.first, p.second)} == {
        13
    }


def test_the_bayesian_test_agrees_with_baycomp_and_is_seeded():
    a, b = DEMSAR["C4.5+m"].to_numpy(), DEMSAR["C4.5"].to_numpy()
    ours = bayesian_signed_rank(a - b, 0.0101, seed=0)
    theirs = baycomp.SignedRankTest.probs(a, b, rope=0.0101, nsamples=10_000, random_state=0)
    assert ours == pytest.approx(theirs, abs=0.02)
    assert ours == bayesian_signed_rank(a - b, 0.0101, seed=0)


def test_the_corrected_t_test_agrees_with_baycomps_posterior():
    a, b = np.random.default_rng(0).normal(0.8, 0.03, (2, 10))
    posterior = baycomp.CorrelatedTTest(b, a, runs=2)
    t = stats.t(posterior.df, posterior.mean, np.sqrt(posterior.var))
    found = corrected_t(a - b, 1 / 4, 0.05)
    assert (found.low, found.high) == pytest.approx(t.interval(0.95))
    assert found.p == pytest.approx(2 * min(t.cdf(0), t.sf(0)))


@pytest.mark.parametrize(("repeats", "tested"), [(1, 20), (4, 20), (4, 10)])
def test_testing_the_same_rows_again_does_not_shrink_the_variance(repeats, tested):
    values = np.random.default_rng(0).normal(0.8, 0.03, 5 * repeats)
    folds = pd.DataFrame({"value": values, "n_test": tested, "n_train": 100 - tested})
    folds = folds.assign(dataset="d", model="A", metric="auc", fold=folds.index % 5)
    error = values.std(ddof=1) * np.sqrt(tested / 100 + tested / (100 - tested))
    found = within_datasets(folds, AUC, RULES)[0].iloc[0]
    expected = stats.t.interval(0.95, len(values) - 1, values.mean(), error)
    assert (found["low"], found["high"]) == pytest.approx(expected)


@settings(max_examples=25)
@given(
    n=st.integers(3, 30), k=st.integers(3, 6), spread=st.floats(0, 1.5), seed=st.integers(0, 999)
)
def test_no_bar_joins_models_that_differ(n, k, spread, seed):
    scores = pd.DataFrame(np.random.default_rng(seed).normal(spread * np.arange(k), 1, (n, k)))
    found, pairs = compare(scores, AUC, RULES), list(combinations(scores, 2))
    p = stats.wilcoxon([scores[a] - scores[b] for a, b in pairs], axis=1, method="exact").pvalue
    apart = set(map(frozenset, compress(pairs, multipletests(p, method="holm")[0])))
    joined = {frozenset(pair) for group in found.groups() for pair in combinations(group, 2)}
    assert not joined & apart
    assert {frozenset(pair) for pair in pairwise(found.ranks.index)} - apart <= joined


def test_the_critical_difference_separates_the_pairs_that_scikit_posthocs_does():
    scores = pd.DataFrame(np.random.default_rng(0).normal(np.arange(12) / 4, 1, (15, 12)))
    found = compare(scores, AUC, RULES)
    ranks = found.ranks.sort_index().to_numpy()
    apart = scikit_posthocs.posthoc_nemenyi_friedman(scores).to_numpy() <= 0.05
    assert apart.any()
    assert ((abs(ranks[:, None] - ranks) >= found.critical_difference) == apart).all()


@pytest.mark.parametrize("k", RANGE_AT_5_PERCENT)
def test_the_tabled_ranges_are_scipys(k):
    assert RANGE_AT_5_PERCENT[k] == pytest.approx(
        stats.studentized_range.ppf(0.95, k, np.inf), 1e-9
    )


def test_one_tie_leaves_wilcoxons_test_exact():
    # Fourteen wins, of which two are equal: only they and their mirror image are so extreme.
    assert wilcoxon(np.array([1, *range(1, 14)]) / 100)[1] == 2 / 2**14


def test_wilcoxons_normal_curve_carries_on_from_its_exact_count():
    differences = np.random.default_rng(0).normal(0.15, 1, MOST_EXACT + 1)
    for sample, tolerance in ((differences, 1e-9), (differences[:-1], 0.05)):
        theirs = stats.wilcoxon(sample, method="approx").pvalue
        assert wilcoxon(sample)[1] == pytest.approx(theirs, rel=tolerance)


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize("sizes", [[20] * 5, [21, 21, 20, 20, 20]])
def test_equal_differences_in_every_fold_get_the_sign_test(sizes, repeats):
    folds = pd.DataFrame(
        [
            ("d", model, repeat, fold, "auc", (12 + fold + more) / size, size, 4 * size)
            for model, more in (("A", 1), ("B", 0))
            for repeat in range(repeats)
            for fold, size in enumerate(sizes)
        ],
        columns=["dataset", "model", "repeat", "fold", "metric", "value", "n_test", "n_train"],
    )
    differences = within_datasets(folds, AUC, RULES)[1]
    assert differences["p"].item() == stats.binomtest(5, 5).pvalue
    assert differences[["low", "high"]].isna().all(axis=None)
    found = compare(folds.pivot_table("value", "dataset", "model"), AUC, RULES)
    assert "from B could be chance" in certainty(found, (), differences).claim

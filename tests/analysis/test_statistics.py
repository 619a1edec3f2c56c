from itertools import combinations, pairwise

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

from rlr.analysis.comparison import Rules, compare
from rlr.analysis.paired import bayesian_signed_rank, corrected_t, datasets_needed, holm, wilcoxon
from rlr.analysis.ranks import critical_difference, mean_ranks
from rlr.core.metrics import resolve_metrics
from rlr.paper.grades import distances, grade_counts
from rlr.report.summary import summarise
from tests.studies import ROOT

AUC, BRIER = resolve_metrics(["auc", "brier"], "nested")
RULES = Rules(alpha=0.05, rope=0.01, control=None, seed=0)
DEMSAR = pd.read_csv(ROOT / "tests/reference/demsar.csv", index_col=0)


def test_the_papers_printed_figures_give_its_distances_and_grades():
    printed = pd.read_csv(ROOT / "configs/paper_printed.csv").pivot(
        index="dataset", columns="model"
    )
    accuracy, auc = (printed[name][["RLR", "SVM", "MLP"]] for name in ("accuracy", "auc"))
    assert list(distances(accuracy).mean().round(3)) == [0.734, 0.517, 0.899]
    assert list(distances(auc).sum()) == pytest.approx([0.12, 0.02, 0.17])
    assert grade_counts(auc).T.to_numpy().tolist() == [
        [1, 4, 1, 1, 2, 26],
        [1, 4, 1, 2, 1, 25],
        [1, 3, 2, 1, 2, 27],
    ]


def test_tied_scores_are_at_no_distance_and_a_gap_has_none():
    row = distances(pd.DataFrame([[0.1 + 0.2, 0.3, np.nan]])).iloc[0]
    np.testing.assert_array_equal(row, [0, 0, np.nan])


def test_a_gap_has_no_grade_and_leaves_no_total():
    counts = grade_counts(pd.DataFrame({"A": [0.3 * 3, np.nan]}))["A"]
    assert list(counts[:5]) == [1, 0, 0, 0, 0]
    assert counts["weighted"] is pd.NA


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
@given(arrays(int, st.sampled_from([2, 5, 8, 14, 30]), elements=st.integers(-6, 6)).filter(np.any))
def test_wilcoxon_equals_scipys_whatever_the_rounding(differences):
    noisy = (0.7 + differences / 100) - 0.7
    assert wilcoxon(noisy) == pytest.approx(
        tuple(stats.wilcoxon(differences, zero_method="zsplit"))
    )


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
@settings(max_examples=15)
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
        assert ("too few" in summarise(found)) != reaches


def test_a_control_is_tested_against_each_other_model_only():
    pairs = compare(DEMSAR, AUC, Rules(0.05, 0.01, "C4.5", 0)).pairs
    assert [pair.first for pair in pairs] == ["C4.5"] * 3
    assert min(pair.p_holm for pair in pairs) == pytest.approx(3 * min(pair.p for pair in pairs))


def test_gaps_are_paired_by_dataset_and_left_out_of_the_ranks():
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


@settings(max_examples=25)
@given(
    n=st.integers(3, 30), k=st.integers(3, 6), spread=st.floats(0, 1.5), seed=st.integers(0, 999)
)
def test_no_bar_joins_models_that_differ(n, k, spread, seed):
    scores = pd.DataFrame(np.random.default_rng(seed).normal(spread * np.arange(k), 1, (n, k)))
    found = compare(scores, AUC, RULES)
    nemenyi = scikit_posthocs.posthoc_nemenyi_friedman(scores)
    apart = {frozenset((p.first, p.second)) for p in found.pairs if p.p_holm <= 0.05}
    apart |= {frozenset((a, b)) for a, b in combinations(scores, 2) if nemenyi.loc[a, b] <= 0.05}
    joined = {frozenset(pair) for group in found.groups() for pair in combinations(group, 2)}
    assert not joined & apart
    assert {frozenset(pair) for pair in pairwise(found.ranks.index)} - apart <= joined

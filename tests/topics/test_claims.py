"""The answer's claims of significance hold at their α, and its power is what it says."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower

from rlr.core.metrics import METRICS
from rlr.stats.comparison import Rules, compare
from rlr.stats.within import within_datasets
from rlr.topics.shared.sentences import certainty

AUC = METRICS["auc"]
ALL_PAIRS = Rules(0.05, 0.01, None, 0)
FAMILIES = {
    "all pairs": ALL_PAIRS,
    "control": replace(ALL_PAIRS, control="m0"),
    "baselines": replace(ALL_PAIRS, own=("m0", "m1")),
}


def verdict(*arguments):
    return " ".join(certainty(*arguments)).strip()


def named(scores):
    return pd.DataFrame(scores).add_prefix("m")


def on_one_table(scores, rules):
    """`scores` is folds × models."""
    folds = scores.rename_axis("fold").reset_index().melt("fold", var_name="model")
    folds = folds.assign(dataset=0, repeat=0, metric="auc", n_test=1, n_train=len(scores) - 1)
    comparison = compare(scores.mean().to_frame().T, AUC, rules)
    return verdict(comparison, (), within_datasets(folds, AUC, rules)[1])


def sizes_in(text):
    return [
        float(size)
        for size in re.findall(r"\d\.\d+", text.partition("real difference of about")[2])
    ]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.slow
def test_equal_models_are_told_apart_in_at_most_alpha_of_studies(family):
    rng, rules, studies = np.random.default_rng(0), replace(FAMILIES[family], alpha=0.2), 120
    # Unequal spreads, as an unstable model has, mislead a test on ranks.
    tables = (named(rng.normal(0.8, [0.05, 0.01, 0.01, 0.05], (12, 4))) for _ in range(studies))
    claims = sum("significantly" in verdict(compare(table, AUC, rules)) for table in tables)
    assert 0 < claims <= stats.binom.ppf(0.95, studies, rules.alpha)


@pytest.mark.parametrize("family", FAMILIES)
def test_equal_models_on_one_table_are_told_apart_in_at_most_alpha_of_studies(family):
    rng, rules, studies = np.random.default_rng(0), replace(FAMILIES[family], alpha=0.2), 60
    # The folds are correlated as Nadeau and Bengio take them to be, by 1 in 5.
    tables = (named(rng.normal(0, 2, (5, 4)) + rng.normal(0, 1, 4)) for _ in range(studies))
    claims = sum("significantly" in on_one_table(table / 100, rules) for table in tables)
    assert 0 < claims <= stats.binom.ppf(0.95, studies, rules.alpha)


def test_beside_baselines_only_the_users_pairs_are_corrected_for():
    scores = named(np.random.default_rng(0).normal(0.8, 0.002, (16, 25)))
    scores["m0"] += np.r_[-0.09, 0.02 + np.arange(15) / 100]
    assert "m0's differences from 24 other models could be chance" in verdict(
        compare(scores, AUC, ALL_PAIRS)
    )
    found = compare(scores, AUC, replace(ALL_PAIRS, own=("m0",)))
    p = [stats.wilcoxon(scores["m0"], scores[pair.second]).pvalue for pair in found.pairs]
    assert [pair.first for pair in found.pairs] == ["m0"] * 24
    assert [pair.p_holm for pair in found.pairs] == pytest.approx(multipletests(p, method="h")[1])
    assert "m0 is significantly better than 24 other models" in verdict(found)
    assert found.groups() == []  # The baselines were not tested against each other.


def test_a_users_model_without_results_leaves_no_claim_about_the_baselines():
    scores = named(np.arange(60).reshape(20, 3) / 100).assign(m0=np.nan)
    found = compare(scores, AUC, replace(ALL_PAIRS, own=("m0",)))
    assert verdict(found) == "There are too few results of m0 to test the others against."


@pytest.mark.parametrize(("datasets", "models"), [(9, 5), (16, 3), (40, 2)])
def test_the_difference_that_could_be_found_is_found_four_times_in_five(datasets, models):
    rng, gains = np.random.default_rng(1), np.linspace(-0.02, 0.02, datasets)
    scores = named(np.array([0.8 + gains * bool(at) for at in range(models)]).T)
    [size] = sizes_in(verdict(compare(scores, AUC, FAMILIES["control"])))
    samples = rng.normal(size, gains.std(ddof=1), (1000, datasets))
    p = stats.wilcoxon(samples, axis=1, method="exact").pvalue
    assert np.mean(p <= 0.05 / (models - 1)) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize(("family", "pairs"), [("all pairs", 6), ("control", 3), ("baselines", 5)])
def test_on_one_table_the_difference_that_could_be_found_is_statsmodels(family, pairs):
    scores = named(np.random.default_rng(0).normal(0.8, 0.02, (10, 4)))
    text = on_one_table(scores, FAMILIES[family])
    subject = re.search(r"(m\d)'s differences", text)[1]
    spreads = scores.drop(columns=subject).sub(scores[subject], axis=0).std()
    effect = TTestPower().solve_power(nobs=10, alpha=0.05 / pairs, power=0.8)
    expected = effect * np.sqrt(1 + 10 / 9) * spreads.agg(["min", "max"])
    assert sizes_in(text) == pytest.approx(list(expected), rel=0.02)

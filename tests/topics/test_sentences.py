"""Each sentence is read back, and checked against numbers worked out here."""

import re
from itertools import compress, permutations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from rlr.core.metrics import METRICS
from rlr.stats.comparison import Rules, compare
from rlr.stats.paired import holm, wilcoxon
from rlr.stats.within import within_datasets
from rlr.topics.shared.sentences import certainty, other_winners, standing
from rlr.topics.significance import across_datasets

ACCURACY, BRIER, RMSE = (METRICS[name] for name in ("accuracy", "brier", "rmse"))
RULES = Rules(0.05, 0.01, None, 0)
STEPS = np.arange(10) / 1000


@st.composite
def tables(draw, fewest=1):
    """Scores in hundredths, with ties, skewed differences, and models near and far apart."""
    n = draw(st.sampled_from([n for n in (1, 2, 3, 4, 6, 9, 14, 30) if n >= fewest]))
    k, rng = draw(st.integers(2, 5)), np.random.default_rng(draw(st.integers(0, 10**6)))
    gaps = draw(st.sampled_from([0, 1, 3])) * rng.integers(0, 4, k)
    noise = rng.integers(0, draw(st.sampled_from([1, 2, 6])), (n, k))
    leaps = 20 * (rng.random((n, k)) < rng.choice([0, 0.45], k))
    return pd.DataFrame(50 + gaps + noise + leaps, [f"d{i}" for i in range(n)], [*"VWXYZ"][:k])


def summarise(comparison):
    return " ".join([standing(comparison), *certainty(comparison)])


def models_in(text):
    return set(re.findall(r"\b[V-Z]\b", text))


def where(mask):
    return set(mask.index[mask])


def after(pattern, text):
    found = re.search(pattern, text)
    return found[1] if found else ""


@settings(max_examples=50)
@given(tables(), st.sampled_from([ACCURACY, BRIER]), st.sampled_from([(), ("V",), ("W",)]))
def test_places_and_scores_are_those_of_the_table(table, metric, focus):
    own, _, others = standing(compare(table / 100, metric, RULES), focus).partition(". ")
    ranks, subject = (-metric.sign * table).rank(axis=1).mean(), own[0]
    assert subject == focus[0] if focus else ranks[subject] == ranks.min()
    place = after(r"(first|\d)\w* of", own).replace("first", "1")
    assert int(place) == 1 + (ranks < ranks[subject]).sum()
    assert ("joint" in own) == ((ranks == ranks[subject]).sum() > 1)
    assert models_in(others) == where(ranks == ranks.min()) - {subject}
    values = ranks if len(table) > 1 else table.iloc[0] / (1 if metric.in_percent else 100)
    expected = [values[subject], *[values[ranks.idxmin()]] * (place != "1")]
    quoted = [float(number) for number in re.findall(r"\d+\.\d+", f"{own} {others}")]
    assert quoted == pytest.approx(expected, abs=0.0051)


def test_another_metrics_winner_is_named_only_if_it_differs():
    scores = pd.DataFrame({"A": [0.9], "B": [0.8]})
    accuracy, brier = (compare(scores, metric, RULES) for metric in (ACCURACY, BRIER))
    assert other_winners(accuracy, [accuracy, brier]) == f"By {BRIER.label}, B is first."


@settings(max_examples=50)
@given(tables(fewest=2), st.sampled_from([ACCURACY, BRIER]), st.sampled_from([None, "V", "W"]))
def test_the_verdict_is_that_of_the_tests_and_of_the_diagram(table, metric, control):
    found = compare(table / 100, metric, Rules(0.05, 0.01, control, 0))
    claims, merit = certainty(found).claim, metric.sign * table
    pairs = [(a, b) for a, b in permutations(table, 2) if (a == control if control else a < b)]
    p = [wilcoxon((merit[a] - merit[b]).to_numpy(float))[1] for a, b in pairs]
    leaning = pd.DataFrame(0, table.columns, table.columns)
    for (a, b), is_found in zip(pairs, holm(p) <= 0.05, strict=True):
        gains = merit[a] - merit[b]
        sign = int(np.sign(stats.rankdata(abs(gains)) @ np.sign(gains)))
        leaning.loc[a, b], leaning.loc[b, a] = is_found * sign, -sign * is_found
    ranks = merit.rank(axis=1).mean()
    if "too few to tell" in claims:
        assert not leaning.any(axis=None)
        assert found.groups() == [tuple(found.ranks.index)]
        return
    subject = after(r"\b([V-Z])\b", claims)
    assert subject == control if control else ranks[subject] == ranks.max()
    signs = leaning.loc[subject].drop(subject)
    better = models_in(after(r"better than (.*?)(?:worse|\.)", claims))
    worse = models_in(after("worse than ([^.]*)", claims))
    assert (better, worse) == (where(signs > 0), where(signs < 0))
    assert models_in(after("differences? from (.*) could be chance", claims)) == where(signs == 0)
    for group in found.groups():
        assert subject not in group or not set(group) & (better | worse)


@settings(max_examples=40)
@given(tables(fewest=3), st.sampled_from([ACCURACY, BRIER]), st.sampled_from([None, "V", "W"]))
def test_the_verdict_on_one_dataset_is_that_of_its_folds(table, metric, control):
    folds = (table / 100).reset_index(drop=True).rename_axis("fold").reset_index()
    folds = folds.melt("fold", var_name="model").assign(
        dataset="d", repeat=0, metric=metric.name, n_test=10, n_train=10 * (len(table) - 1)
    )
    rules = Rules(0.05, 0.01, control, 0)
    found = compare(folds.pivot_table("value", "dataset", "model"), metric, rules)
    claims = certainty(found, (), within_datasets(folds, metric, rules)[1]).claim
    merit, k = metric.sign * table, len(table)
    subject = after(r"\b([V-Z])\b", claims)
    assert subject == (control or merit.sum().idxmax())

    def p(a, b):
        gains = merit[a] - merit[b]
        if gains.nunique() == 1:
            return 2.0 ** (1 - k) if gains.any() else 1
        return 2 * stats.t.sf(abs(gains.mean()) / gains.std() / (1 / k + 1 / (k - 1)) ** 0.5, k - 1)

    pairs = [(a, b) for a, b in permutations(table, 2) if (a == control if control else a < b)]
    told = [set(pair) for pair in compress(pairs, holm([p(*pair) for pair in pairs]) <= 0.05)]
    apart = {other for other in table if {subject, other} in told}
    ahead = where(merit.sum() > merit[subject].sum())
    assert models_in(after(r"better than (.*?)(?:worse|\.)", claims)) == apart - ahead
    assert models_in(after("worse than ([^.]*)", claims)) == apart & ahead


@settings(max_examples=25)
@given(tables(fewest=2), st.sampled_from([1e-12, 1e3, 1e9]))
def test_no_sentence_depends_on_a_targets_unit(table, factor):
    scaled = table.mul([factor, *[1] * (len(table) - 1)], axis=0)
    assert summarise(compare(scaled, RMSE, RULES)) == summarise(compare(table, RMSE, RULES))


@pytest.mark.parametrize(
    ("scores", "control", "expected"),
    [
        (
            {"A": [0.9]},
            None,
            "A is the only model that can be ranked on 0 by accuracy, with 90.00%",
        ),
        ({"A": [0.8], "B": [0.9]}, None, "with 90.00%. One score per model cannot tell"),
        ({"A": [0.9], "B": [0.9], "C": [0.9], "D": [0.1]}, None, "B and C are first too"),
        ({"A": [np.nan], "B": [np.nan]}, None, "No model has enough results"),
        ({"A": 0.7 + STEPS, "B": 0.8 + 2 * STEPS}, "A", "A is significantly worse than B"),
        ({"A": [0.9] * 4, "B": [0.8] * 4}, None, "4 datasets are too few"),
        (
            {name: 0.9 - at / 10 + STEPS[:6] for at, name in enumerate("ABCDE")},
            None,
            "it needs at least 9 datasets",
        ),
        (
            {"A": 0.7 + np.r_[0.1 + np.arange(15) / 100, [-0.001] * 15], "B": [0.7] * 30},
            None,
            "A is significantly better than B.",
        ),
    ],
)
def test_the_opening_says_who_leads_and_whether_the_data_can_tell(scores, control, expected):
    found = compare(pd.DataFrame(scores), ACCURACY, Rules(0.05, 0.01, control, 0))
    assert expected in summarise(found)


def test_on_chance_orders_of_a_small_table_the_report_seldom_says_that_ranks_differ():
    # Naming the models by the first dataset's order leaves 36 equally likely tables.
    orders = list(permutations([0.7, 0.8, 0.9]))
    tables = [
        pd.DataFrame([orders[0], *rest], columns=[*"ABC"]) for rest in product(orders, orders)
    ]
    texts = [next(across_datasets(compare(table, ACCURACY, RULES))).text for table in tables]
    assert sum("together, the ranks differ" in text for text in texts) == 1

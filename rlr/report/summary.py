"""The opening sentences: who leads, by how much, and whether the data can tell."""

import pandas as pd

from rlr.analysis.comparison import Comparison
from rlr.analysis.ranks import TIE, Friedman
from rlr.report.wording import amount, gap, p_clause
from rlr.wording import counted, listed


def summarise(comparison: Comparison, differences: pd.DataFrame | None = None) -> str:
    """`differences` holds the tests within datasets, which decide when there is only one."""
    metric, ranked = comparison.metric, comparison.ranked
    n, k = ranked.shape
    opening = f"On {metric.label}{' (lower is better)' * metric.lower_is_better}"
    if ranked.empty:
        return f"{opening}, no model has enough results to be ranked."
    where = f"on {ranked.index[0]}" if n == 1 else f"over {n} datasets"
    leader = comparison.ranks.index[0]
    best = amount(ranked[leader].mean(), metric)
    if k == 1:
        return f"{opening}, {leader} scores {best} {where}. No other model can be set against it."
    if (ranked.max(axis=1) - ranked.min(axis=1) <= TIE).all():
        return f"{opening}, all {k} models score the same {where}: {best}."
    lead = _lead_on_one(comparison) if n == 1 else _lead_on_many(comparison)
    verdict = _verdict_on_one(comparison, differences) if n == 1 else _verdict_on_many(comparison)
    return f"{opening}, {lead} {verdict}"


def _lead_on_one(comparison: Comparison) -> str:
    metric, scores = comparison.metric, comparison.ranked.iloc[0]
    first, second = comparison.ranks.index[:2]
    difference = scores[first] - scores[second]
    if abs(difference) <= TIE:
        return (
            f"{first} and {second} share the lead on {scores.name} with "
            f"{amount(scores[first], metric)}."
        )
    return (
        f"{first} leads on {scores.name} with {amount(scores[first], metric)}, "
        f"{gap(difference, metric)} ahead of {second}."
    )


def _lead_on_many(comparison: Comparison) -> str:
    metric, ranks, means = comparison.metric, comparison.ranks, comparison.ranked.mean()
    first, second = ranks.index[:2]
    leaders = ranks.index[ranks - ranks[first] <= TIE]
    lead = f"{first} leads" if len(leaders) == 1 else f"{listed(leaders)} share the lead"
    difference = metric.sign * (means[first] - means[second])
    relation = f"{gap(difference, metric)} {'better' if difference > 0 else 'worse'} than"
    return (
        f"{lead} over {len(comparison.ranked)} datasets, with a mean rank of {ranks[first]:.2f} "
        f"among {len(ranks)} models. {first} averages {amount(means[first], metric)}, "
        f"{'the same as' if abs(difference) <= TIE else relation} {second} (rank "
        f"{ranks[second]:.2f})."
    )


def _verdict_on_one(comparison: Comparison, differences: pd.DataFrame | None) -> str:
    if differences is not None:
        differences = differences[differences["dataset"] == comparison.ranked.index[0]]
    if differences is None or differences.empty:
        return "One score per model cannot tell whether that is chance."
    first = differences["first"].iloc[0]
    found = differences[differences["p_holm"] <= comparison.rules.alpha]
    better = comparison.metric.sign * found["mean"] > 0
    test = f"corrected t-test with Holm's correction, α = {comparison.rules.alpha:g}"
    return _outcome(first, list(found["second"][better]), list(found["second"][~better]), test)


def _verdict_on_many(comparison: Comparison) -> str:
    assert comparison.friedman is not None
    rules, n = comparison.rules, len(comparison.ranked)
    overall = _overall(comparison.friedman, rules.alpha)
    if not comparison.pairs:
        return f"{overall} The control, {rules.control}, has too few results to be tested."
    if len(comparison.scores) < comparison.datasets_needed:
        return (
            f"{overall} {counted(n, 'dataset')} are too few to tell any two models apart: "
            f"Wilcoxon's test over {counted(len(comparison.pairs), 'pair')} needs at least "
            f"{comparison.datasets_needed} to reach α = {rules.alpha:g}."
        )
    first = rules.control or comparison.ranks.index[0]
    found = [p for p in comparison.pairs if p.first == first and p.p_holm <= rules.alpha]
    better = [pair.second for pair in found if pair.wins > pair.losses]
    worse = [pair.second for pair in found if pair.second not in better]
    test = f"Wilcoxon's test with Holm's correction, α = {rules.alpha:g}"
    return f"{overall} {_outcome(first, better, worse, test)}"


def _overall(test: Friedman, alpha: float) -> str:
    evidence = f"Iman-Davenport {p_clause(test.p)}"
    # Alone, F errs on small tables: for 3 × 3 it rejects a true null 19% of the time at α = 0.05.
    if test.p <= alpha < test.p_chi2:
        return (
            f"The tests disagree on whether the ranks differ at all ({evidence}, Friedman "
            f"{p_clause(test.p_chi2)})."
        )
    differ = "differ" if test.p <= alpha else "do not differ significantly"
    return f"Taken together, the ranks {differ} ({evidence})."


def _outcome(model: str, better: list[str], worse: list[str], test: str) -> str:
    claims = [
        f"{word} than {listed(names)}"
        for word, names in (("better", better), ("worse", worse))
        if names
    ]
    if not claims:
        return f"The data cannot tell {model} from any other model ({test})."
    return f"{model} is significantly {', and '.join(claims)} ({test})."

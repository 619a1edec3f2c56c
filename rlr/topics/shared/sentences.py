"""Sentences on a comparison: who leads, by how much, and whether the data can tell."""

import math
from collections.abc import Iterable, Sequence

import pandas as pd

from rlr.messages.wording import listed
from rlr.render.numbers import digits, ordinal, p_clause, percent, two_digits
from rlr.stats.comparison import Comparison
from rlr.stats.paired import POWER
from rlr.stats.ranks import TIE
from rlr.stats.units import merits
from rlr.topics.shared.topic import MOST_NAMED


def summarise(comparison: Comparison, differences: pd.DataFrame | None = None) -> str:
    """Return all that can be said. On one dataset, `differences` holds the tests that decide."""
    sentences = [standing(comparison), best_mean(comparison), _omnibus(comparison)]
    return " ".join(filter(None, [*sentences, verdict(comparison, (), differences)]))


def standing(comparison: Comparison, focus: Sequence[str] = (), task: str = "") -> str:
    """Say who leads, and where the best of the models in `focus` stands."""
    metric, ranked, ranks = comparison.metric, comparison.ranked, comparison.ranks
    n, k = ranked.shape
    opening = f"On {metric.label}{' (lower is better)' * metric.lower_is_better}"
    if ranked.empty:
        return f"{opening}, no model has enough results to be ranked."
    where = f"on {ranked.index[0]}" if n == 1 else f"over {n} {f'{task} datasets'.strip()}"
    show, first = digits(metric, ranked), ranks.index[0]
    subject = _subject(comparison, focus)
    absent = f"; {listed(focus)} cannot be ranked" * bool(focus and subject not in focus)
    has_mean = n == 1 or not metric.in_target_units
    best = show.amount(ranked[first].mean())
    if k == 1:
        scores = f"scores {best}" if has_mean else "has results"
        has_others = n > 1 and comparison.scores.drop(columns=first).notna().any(axis=None)
        rival = "no rival" + " on most of them" * bool(has_others)
        return f"{opening}, {first} {scores} {where}, with {rival}{absent}."
    if _all_level(comparison):
        models = "both models" if k == 2 else f"all {k} models"
        return f"{opening}, {models} score the same {where}{f': {best}' * has_mean}{absent}."

    def value(model: str) -> str:
        return show.amount(ranked[model].iloc[0]) if n == 1 else f"{ranks[model]:.2f}"

    measure = "" if n == 1 else "a mean rank of "
    leaders = comparison.level_with(first)
    lead = _lead(sorted(leaders, key=lambda model: model != subject))
    if subject not in leaders:
        joint = "joint " * (len(comparison.level_with(subject)) > 1)
        return (
            f"{opening}, {subject} is {joint}{ordinal(comparison.place(subject))} of {k} models "
            f"{where}, with {measure}{value(subject)}; {lead} with {value(first)}."
        )
    text = f"{opening}, {lead} {where}, with {measure}{value(first)}"
    if n > 1:
        text += f" among {k} models"
    if following := list(ranks.index[len(leaders) :]):
        next_best = listed(comparison.level_with(following[0]), MOST_NAMED)
        if n == 1:
            margin = show.difference(ranked[first].iloc[0] - ranked[following[0]].iloc[0])
            text += f", which is {margin} ahead of {next_best}"
        else:
            text += f", ahead of {next_best} with {value(following[0])}"
    return f"{text}{absent}."


def _lead(leaders: Sequence[str]) -> str:
    return f"{listed(leaders, MOST_NAMED)} {'leads' if len(leaders) == 1 else 'share the lead'}"


def _subject(comparison: Comparison, focus: Sequence[str]) -> str:
    return next((m for m in comparison.ranks.index if m in focus), comparison.ranks.index[0])


def _all_level(comparison: Comparison) -> bool:
    merit = merits(comparison.ranked, comparison.metric)
    return bool((merit.max(axis=1) - merit.min(axis=1) <= TIE).all())


def _best_means(comparison: Comparison) -> list[str]:
    """Return the models with the best mean, or none where a mean would say nothing new or true."""
    if not comparison.is_testable or comparison.metric.in_target_units:
        return []
    means = comparison.metric.sign * comparison.ranked.mean()
    return list(means.index[means >= means.max() - TIE])


def best_mean(comparison: Comparison) -> str:
    best = _best_means(comparison)
    if not best or _all_level(comparison):
        return ""
    metric, means = comparison.metric, comparison.ranked.mean()
    show, rest = digits(metric, comparison.ranked), metric.sign * means.drop(best)
    verb = "has" if len(best) == 1 else "share"
    text = f"{listed(best, MOST_NAMED)} {verb} the best mean, {show.amount(means[best[0]])}"
    if rest.empty:
        return f"{text}."
    following = rest.index[rest >= rest.max() - TIE]
    margin = show.difference(means[best[0]] - means[following[0]])
    return f"{text}, which is {margin} ahead of {listed(following, MOST_NAMED)}."


def _omnibus(comparison: Comparison) -> str:
    test, alpha = comparison.friedman, comparison.rules.alpha
    # For two models it is a rough sign test, and Wilcoxon's says more.
    if test is None or len(comparison.ranks) < 3 or _all_level(comparison):
        return ""
    evidence = f"Iman-Davenport {p_clause(test.p)}"
    # Alone, F errs on small tables: for 3 × 3 it rejects a true null 19% of the time at α = 0.05.
    if min(test.p, test.p_chi2) <= alpha < max(test.p, test.p_chi2):
        return (
            f"The tests disagree on whether the ranks differ at all ({evidence}, Friedman "
            f"{p_clause(test.p_chi2)})."
        )
    differ = "differ" if test.p <= alpha else "do not differ significantly"
    return f"Taken together, the ranks {differ} ({evidence})."


def verdict(
    comparison: Comparison, focus: Sequence[str] = (), differences: pd.DataFrame | None = None
) -> str:
    """Say which models the tests tell apart from the one in focus, the control or the leader."""
    n, k = comparison.ranked.shape
    if not n or k < 2 or _all_level(comparison):
        return ""
    tested = comparison.rules.focus
    subject = _subject(comparison, tested or focus)
    if tested and subject not in tested:
        return (
            f"There are too few results of {listed(tested, MOST_NAMED)} to test the others against."
        )
    if n == 1:
        return _verdict_on_one(comparison, subject, differences)
    return _verdict_on_many(comparison, subject)


def _verdict_on_one(comparison: Comparison, subject: str, differences: pd.DataFrame | None) -> str:
    alpha = comparison.rules.alpha
    if differences is not None:
        differences = differences[differences["dataset"] == comparison.ranked.index[0]]
    is_bootstrapped = comparison.ranked.index[0] in comparison.rules.bootstrapped
    if is_bootstrapped and comparison.metric.formula == "custom":
        return "A run folder cannot compute your own metric again, so chance is not ruled out."
    if differences is None or subject not in {*differences["first"], *differences["second"]}:
        return "One score per model cannot tell whether that is chance."
    outcomes = {}
    for row in differences.itertuples():
        sign = (1 if comparison.metric.sign * row.mean > 0 else -1) * (row.p_holm <= alpha)
        if subject in (row.first, row.second):
            other, side = (row.second, 1) if row.first == subject else (row.first, -1)
            outcomes[other] = side * sign, pd.isna(row.low)
    test = "paired bootstrap" if is_bootstrapped else "corrected t-test"
    test += f" with Holm's correction, α = {alpha:g}"
    # One split cannot show how much a model varies with its training rows.
    test += "; this holds for these fits, and other training rows may change it" * is_bootstrapped
    if constant := [other for other, (_, is_constant) in outcomes.items() if is_constant]:
        names = listed(constant, MOST_NAMED)
        test += f"; sign test for {names}, the difference being equal in every fold"
    if untested := comparison.ranks.index.drop([subject, *outcomes]).tolist():
        test += f"; nothing tests it against {listed(untested, MOST_NAMED, 'or')}"
    signs = {other: sign for other, (sign, _) in outcomes.items()}
    if any(signs.values()):
        return f"{_outcome(subject, signs, test)}."
    sizes = differences.loc[(differences[["first", "second"]] == subject).any(axis=1), "detectable"]
    return f"{_outcome(subject, signs, test)}{_power(sizes, comparison.metric.in_percent)}."


def _verdict_on_many(comparison: Comparison, subject: str) -> str:
    alpha, ranks, metric = comparison.rules.alpha, comparison.ranks, comparison.metric
    if comparison.has_too_few_datasets:
        return (
            f"{comparison.most_shared} datasets are too few to tell any two models apart: "
            f"Wilcoxon's test needs {comparison.datasets_needed} to reach α = {alpha:g}."
        )
    outcomes = {other: comparison.outcome(subject, other) for other in ranks.index.drop(subject)}
    test = f"Wilcoxon's test with Holm's correction, α = {alpha:g}"
    if any(
        sign and sign * (ranks[other] - ranks[subject]) <= TIE for other, sign in outcomes.items()
    ):
        test += "; unlike ranks, Wilcoxon's test weighs the size of each difference"
    if any(outcomes.values()):
        return f"{_outcome(subject, outcomes, test)}."
    power = _power(comparison.detectable(subject), metric.in_percent, metric.in_target_units)
    return f"{_outcome(subject, outcomes, test)}{power}."


def _power(detectable: Iterable[float], in_percent: bool, is_relative: bool = False) -> str:
    """Say how large a difference the tests that found none should have found."""
    scale = 100 if in_percent or is_relative else 1
    if not (sizes := sorted(scale * size for size in detectable if 0 < size < math.inf)):
        return ""
    ends = dict.fromkeys(map(two_digits, (sizes[0], sizes[-1])))
    kind, unit = ("relative", "%") if is_relative else ("true", " points" * in_percent)
    return (
        f"; to be found {percent(POWER)} of the time, a {kind} difference would have to be about "
        f"{' to '.join(ends)}{unit}{', depending on the rival' * (len(ends) > 1)}"
    )


def _outcome(model: str, outcomes: dict[str, int], test: str) -> str:
    """`outcomes` holds 1 for each model that this one beats, -1 for each that beats it, else 0."""

    def named(sign: int, conjunction: str = "and") -> str:
        names = [other for other, outcome in outcomes.items() if outcome == sign]
        if len(names) > MOST_NAMED:
            return f"{len(names)} models" if sign else f"any of the other {len(names)}"
        return listed(names, conjunction=conjunction)

    claims = [
        f"{word} than {named(sign)}" for word, sign in (("better", 1), ("worse", -1)) if named(sign)
    ]
    undecided = named(0, "or")
    if not claims:
        return f"The data cannot tell {model} from {undecided} ({test})"
    rest = f"; the data cannot tell it from {undecided}" * bool(undecided)
    return f"{model} is significantly {', and '.join(claims)}{rest} ({test})"


def other_leaders(leading: Comparison, comparisons: Sequence[Comparison]) -> str:
    """Name the leaders on the other metrics, and the best mean if that is not the leader's."""
    by_leaders: dict[tuple[str, ...], list[str]] = {}
    for comparison in comparisons:
        if comparison is not leading and len(comparison.ranks) > 1:
            leaders = tuple(comparison.level_with(comparison.ranks.index[0]))
            by_leaders.setdefault(leaders, []).append(comparison.metric.label)
    clauses = [f"{_lead(leaders)} on {listed(labels)}" for leaders, labels in by_leaders.items()]
    best = _best_means(leading)
    if best and not set(best) & set(leading.level_with(leading.ranks.index[0])):
        verb = "has" if len(best) == 1 else "share"
        clauses.insert(0, f"{listed(best, MOST_NAMED)} {verb} the best mean {leading.metric.label}")
    return f"{'; '.join(clauses)}." if clauses else ""

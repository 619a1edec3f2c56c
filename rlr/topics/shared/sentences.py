"""Sentences on a comparison: where a model stands, and whether the data can tell."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from rlr.messages.wording import listed
from rlr.render.numbers import digits, ordinal, percent, two_digits
from rlr.stats.comparison import Comparison
from rlr.stats.paired import POWER
from rlr.topics.shared.topic import MOST_NAMED

_POINTS = " percentage points"


class Certainty(NamedTuple):
    # Which differences are more than chance, in plain words.
    claim: str = ""
    # The test behind that claim, and its power.
    basis: str = ""


def subject_of(comparison: Comparison, focus: Sequence[str]) -> str:
    """Return the best of the models in `focus`, or else the best of all."""
    return next((m for m in comparison.ranks.index if m in focus), comparison.ranks.index[0])


def standing(comparison: Comparison, focus: Sequence[str] = (), task: str = "") -> str:
    """Say where the best of the models in `focus` stands, and which model is first."""
    metric, ranked, ranks = comparison.metric, comparison.ranked, comparison.ranks
    by = f"by {metric.label}{' (lower is better)' * metric.lower_is_better}"
    if ranked.empty:
        return f"No model has enough results to be ranked {by}."
    (n, k), show, subject = ranked.shape, digits(metric, ranked), subject_of(comparison, focus)
    where = f"over {n} {f'{task} datasets'.strip()}"
    if n == 1:
        where = f"on {ranked.index[0]}{' and its variants' * (comparison.only_dataset is None)}"

    def value(model: str) -> str:
        if n == 1:
            return show.amount(ranked[model].iloc[0])
        return f"a mean rank of {ranks[model]:.2f}"

    if k == 1:
        score = f", with {value(subject)}" * (n == 1)
        return f"{subject} is the only model that can be ranked {where} {by}{score}."
    place, first = comparison.place(subject), ranks.index[0]
    text = (
        f"{subject} is {'joint ' * (len(comparison.level_with(subject)) > 1)}{ordinal(place)} of "
        f"{k} models {where} {by}, with {value(subject)}."
    )
    if others := [model for model in comparison.level_with(first) if model != subject]:
        text += f" {_are(others)} first{' too' if place == 1 else f', with {value(first)}'}."
    return text


def _are(models: Sequence[str]) -> str:
    return f"{listed(models, MOST_NAMED)} {'is' if len(models) == 1 else 'are'}"


def other_winners(leading: Comparison, comparisons: Iterable[Comparison]) -> str:
    """Name the first models by the other metrics, where they are not the leading metric's."""
    by_models: dict[tuple[str, ...], list[str]] = {}
    for comparison in (c for c in comparisons if len(c.ranks) > 1 and len(leading.ranks)):
        if leading.ranks.index[0] not in (best := comparison.level_with(comparison.ranks.index[0])):
            by_models.setdefault(tuple(best), []).append(comparison.metric.label)
    return " ".join(
        f"By {listed(labels)}, {_are(best)} first." for best, labels in by_models.items()
    )


def certainty(
    comparison: Comparison, focus: Sequence[str] = (), differences: pd.DataFrame | None = None
) -> Certainty:
    """Say which models the tests tell apart from the one in focus, the control or the best.

    On one dataset, `differences` holds the tests that decide.
    """
    if comparison.ranked.empty or len(comparison.ranks) < 2:
        return Certainty()
    tested = comparison.rules.focus
    subject = subject_of(comparison, tested or focus)
    if tested and subject not in tested:
        names = listed(tested, MOST_NAMED)
        return Certainty(f"There are too few results of {names} to test the others against.")
    if len(comparison.ranked) == 1:
        return _on_one_dataset(comparison, subject, differences)
    return _across_datasets(comparison, subject)


def _on_one_dataset(
    comparison: Comparison, subject: str, differences: pd.DataFrame | None
) -> Certainty:
    metric, rules, dataset = comparison.metric, comparison.rules, comparison.only_dataset
    if dataset in rules.bootstrapped and metric.formula == "custom":
        return Certainty("A report cannot compute your own metric again, so this may be chance.")
    outcomes, sizes = {}, []
    for row in () if differences is None else differences.itertuples():
        if row.dataset == dataset and subject in (row.first, row.second):
            other, side = (row.second, 1) if row.first == subject else (row.first, -1)
            is_ahead = side * metric.sign * row.mean > 0
            outcomes[other] = (1 if is_ahead else -1) * (row.p_holm <= rules.alpha)
            sizes.append(row.detectable)
    if not outcomes:
        return Certainty("One score per model cannot tell whether that is chance.")
    test = "paired bootstrap" if dataset in rules.bootstrapped else "corrected t-test"
    basis = _tested_by(f"the {test}", rules.alpha)
    if dataset in rules.bootstrapped:
        basis += " That holds for these fits, and other training rows may change it."
    if untested := comparison.ranks.index.drop([subject, *outcomes]).tolist():
        basis += f" Nothing tests {subject} against {listed(untested, MOST_NAMED, 'or')}."
    if any(outcomes.values()):
        return Certainty(_claim(subject, outcomes), basis)
    limit, power = _power(sizes, _POINTS * metric.in_percent, "With a table of this size")
    return Certainty(_claim(subject, outcomes) + limit, basis + power)


def _across_datasets(comparison: Comparison, subject: str) -> Certainty:
    metric = comparison.metric
    basis = _tested_by("Wilcoxon's test", comparison.rules.alpha)
    basis += " Unlike a mean rank, the test weighs the size of each difference."
    if comparison.has_too_few_datasets:
        return Certainty(
            f"{comparison.most_shared} datasets are too few to tell any two models apart.",
            f"{basis} With this many models, it needs at least {comparison.datasets_needed} "
            "datasets to call any difference significant.",
        )
    outcomes = {m: comparison.outcome(subject, m) for m in comparison.ranks.index.drop(subject)}
    if any(outcomes.values()):
        return Certainty(_claim(subject, outcomes), basis)
    unit = "%" if metric.in_target_units else _POINTS * metric.in_percent
    limit, power = _power(comparison.detectable(subject), unit, "With this many datasets")
    return Certainty(_claim(subject, outcomes) + limit, basis + power)


def _tested_by(test: str, alpha: float) -> str:
    return (
        f"To tell real differences from chance, we used {test} at α = {alpha:g}, with Holm's "
        "correction for making several comparisons."
    )


def _power(detectable: Iterable[float], unit: str, with_data: str) -> Certainty:
    """Say how large a difference the tests should have found. One with a unit is in percent."""
    sizes = sorted(size * (100 if unit else 1) for size in detectable if 0 < size < math.inf)
    if not sizes:
        return Certainty()
    ends = list(dict.fromkeys(map(two_digits, (sizes[0], sizes[-1]))))
    return Certainty(
        f" {with_data}, a real difference of under about {ends[0]}{unit} could go unnoticed.",
        f" The test would notice a real difference of about {' to '.join(ends)}{unit}"
        f"{', depending on the rival,' * (len(ends) > 1)} in {percent(POWER)} of such studies.",
    )


def _claim(model: str, outcomes: dict[str, int]) -> str:
    """`outcomes` holds 1 for each model that this one beats, -1 for each that beats it, else 0."""

    def named(sign: int) -> str:
        names = [other for other, outcome in outcomes.items() if outcome == sign]
        return f"{len(names)} other models" if len(names) > MOST_NAMED else listed(names)

    claims = [
        f"{word} than {named(sign)}" for word, sign in (("better", 1), ("worse", -1)) if named(sign)
    ]
    undecided = list(outcomes.values()).count(0)
    chance = f"difference{'s' * (undecided > 1)} from {named(0)} could be chance."
    if not claims:
        return f"{model}'s {chance}"
    return f"{model} is significantly {', and '.join(claims)}." + f" Its {chance}" * bool(undecided)

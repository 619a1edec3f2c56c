"""The parts of a report that any datasets × models table yields."""

from collections.abc import Callable, Iterator

import pandas as pd

from rlr.analysis.comparison import Comparison
from rlr.analysis.ranks import TIE
from rlr.report.document import Block, Bold, Paragraph, Table
from rlr.report.rank_figures import critical_difference_diagram
from rlr.report.wording import MISSING, number, p_clause, p_value, score, title
from rlr.wording import listed


def score_rows(
    scores: pd.DataFrame, show: Callable[[float], str], sign: int = 0
) -> list[list[str]]:
    """Return a row of cells per dataset. With a sign, each row's best is bold."""
    rows = []
    for name, values in scores.iterrows():
        is_best = (sign * values >= (sign * values).max() - TIE) & (sign != 0 and len(values) > 1)
        cells = [
            Bold(show(v)) if best else show(v) for v, best in zip(values, is_best, strict=True)
        ]
        rows.append([name, *cells])
    return rows


def scores_section(comparison: Comparison) -> Iterator[Block]:
    metric, scores = comparison.metric, comparison.scores
    footer: list[list[str]] = []
    if len(scores) > 1:
        means = scores.mean(skipna=False).to_frame("Mean").T
        ranks = comparison.ranks.reindex(scores.columns).to_frame("Mean rank").T
        footer += score_rows(means, lambda value: score(value, metric), metric.sign)
        footer += score_rows(ranks, lambda rank: number(rank, 2), -1)
    gaps = f" {MISSING} marks a missing result." if scores.isna().any(axis=None) else ""
    yield Table(
        metric.name,
        f"{title(metric)}{'; lower is better' * metric.lower_is_better}. "
        f"Each row's best is in bold.{gaps}",
        ["Dataset", *scores.columns],
        score_rows(scores, lambda value: score(value, metric), metric.sign),
        footer,
    )
    left_out = [
        f"{listed(names)} ({reason})"
        for names, reason in (
            (
                scores.columns.drop(comparison.ranked.columns),
                "no result on half the datasets or more",
            ),
            (scores.index.drop(comparison.ranked.index), "not every ranked model has a result"),
        )
        if len(names)
    ]
    if left_out:
        yield Paragraph(f"The ranks leave out {'; and '.join(left_out)}.", is_caution=True)
    yield from critical_difference_diagram(comparison)


def tests_section(comparison: Comparison) -> Iterator[Block]:
    metric, rules, test = comparison.metric, comparison.rules, comparison.friedman
    if test:
        n, k = comparison.ranked.shape
        yield Paragraph(
            f"Over {n} datasets and {k} models, Friedman's χ² is {test.chi2:.2f} "
            f"({p_clause(test.p_chi2)}, with no correction for ties) and Iman and Davenport's F "
            f"is {number(test.iman_davenport, 2)} ({p_clause(test.p)}). Nemenyi's critical "
            f"difference at α = {rules.alpha:g} is {comparison.critical_difference:.2f}."
        )
    if not comparison.pairs:
        return
    yield Table(
        f"pairs_{metric.name}",
        f"Pairs on {metric.label}, from the first model's side: wins, ties and losses over the "
        f"datasets, the mean difference{' in points' * metric.in_percent}, Wilcoxon's T and p "
        "before and after Holm's correction, and the Bayesian signed-rank probabilities that it "
        f"is better, equivalent (within {rules.rope * (100 if metric.in_percent else 1):g}) or "
        "worse.",
        [
            "First",
            "Second",
            "W/T/L",
            "Difference",
            "T",
            "p",
            "Holm p",
            "Better",
            "Equivalent",
            "Worse",
        ],
        [
            [
                pair.first,
                pair.second,
                f"{pair.wins}/{pair.ties}/{pair.losses}",
                score(pair.mean_difference, metric, signed=True),
                f"{pair.statistic:g}",
                p_value(pair.p),
                adjusted_p(pair.p_holm, rules.alpha),
                *(number(p, 2) for p in (pair.p_better, pair.p_equivalent, pair.p_worse)),
            ]
            for pair in comparison.pairs
        ],
        text_columns=2,
    )


def adjusted_p(p: float, alpha: float) -> str:
    return Bold(p_value(p)) if p <= alpha else p_value(p)

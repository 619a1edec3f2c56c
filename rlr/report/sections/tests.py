"""The statistical tests in full."""

from collections.abc import Iterator

import pandas as pd

from rlr.analysis.comparison import Comparison
from rlr.analysis.findings import Findings
from rlr.report.diagnostics.within import kind_of_tests
from rlr.report.document import Block, Bold, Heading, Paragraph, Table
from rlr.report.figures.canvas import Looks
from rlr.report.figures.ranks import critical_difference_diagram
from rlr.report.sections.scores import intervals
from rlr.report.wording import MISSING, PERCENT, digits, level, number, p_clause, p_value, title


def tests_blocks(findings: Findings, looks: Looks) -> Iterator[Block]:
    leading = findings.leaderboards[0].comparison
    if leading not in findings.comparisons.values() and leading.friedman:
        yield Heading("The leaderboard")
        yield from critical_difference_diagram(leading, looks)
        yield from across_datasets(leading)
    for name, comparison in findings.comparisons.items():
        yield Heading(title(comparison.metric, unit=""))
        yield from across_datasets(comparison)
        yield from intervals(findings, comparison.metric, looks)
        yield from _within_datasets(comparison, findings.differences[name])


def across_datasets(comparison: Comparison) -> Iterator[Block]:
    metric, rules, test = comparison.metric, comparison.rules, comparison.friedman
    if test:
        n, k = comparison.ranked.shape
        yield Paragraph(
            f"Over {n} datasets and {k} models, Friedman's χ² is {test.chi2:.2f} "
            f"({p_clause(test.p_chi2)}, with no correction for ties) and Iman and Davenport's F "
            f"is {number(test.iman_davenport, 2)} ({p_clause(test.p)}). Nemenyi's critical "
            f"difference at α = {rules.alpha:g} is {comparison.critical_difference:.2f}."
            + " For two models these are only rough, so Wilcoxon's test decides."
            * (k == 2)
        )
    if not comparison.pairs:
        return
    show = PERCENT if metric.in_target_units else digits(metric, comparison.scores)
    unit = " in percent of the larger" if metric.in_target_units else " in points" * show.in_percent
    yield Table(
        f"pairs_{metric.name}",
        f"Pairs on {metric.label}, from the first model's side: wins, ties and losses over the "
        f"datasets, the mean difference{unit}, Wilcoxon's T and p before and after Holm's "
        "correction, and the Bayesian signed-rank probabilities that it is better, equivalent "
        f"(within {rules.rope * (100 if show.in_percent else 1):g}) or worse.",
        [
            *("First", "Second", "W/T/L", "Difference", "T", "p", "Holm p"),
            *("Better", "Equivalent", "Worse"),
        ],
        [
            [
                pair.first,
                pair.second,
                f"{pair.wins}/{pair.ties}/{pair.losses}",
                show(pair.mean_difference, signed=True),
                f"{pair.statistic:g}",
                p_value(pair.p),
                _adjusted_p(pair.p_holm, rules.alpha),
                *(number(p, 2) for p in (pair.p_better, pair.p_equivalent, pair.p_worse)),
            ]
            for pair in comparison.pairs
        ],
        text_columns=2,
    )


def _within_datasets(comparison: Comparison, differences: pd.DataFrame) -> Iterator[Block]:
    if differences.empty:
        return
    metric, rules, scores = comparison.metric, comparison.rules, comparison.scores
    name, interval = f"differences_{metric.name}", f"{level(rules.alpha)} interval"
    caption = (
        f"{kind_of_tests(rules, differences['dataset'])} on {metric.label}: "
        f"{rules.control or 'the best model on each dataset'} minus each "
        f"model{', in points' * metric.in_percent}"
    )
    constant = bool(differences["low"].isna().any()) * (
        " A difference that is equal in every fold has no interval, and gets the sign test."
    )
    if len(scores) == 1:
        show = digits(metric, scores)
        yield Table(
            name,
            f"{caption}, with its {interval} and p after Holm's correction.{constant}",
            ["First", "Second", "Difference", "From", "To", "Holm p"],
            [
                [
                    row.first,
                    row.second,
                    *(show(value, signed=True) for value in (row.mean, row.low, row.high)),
                    _adjusted_p(row.p_holm, rules.alpha),
                ]
                for row in differences.itertuples()
            ],
            text_columns=2,
        )
        return
    others = [model for model in scores.columns if model != rules.control]
    rows = []
    for dataset, own in differences.groupby("dataset", sort=False):
        show = digits(metric, scores.loc[dataset] if metric.in_target_units else scores)
        cells = {own["first"].iloc[0]: "best"}
        for row in own.itertuples():
            margin = f" ± {show(row.high - row.mean)}" * pd.notna(row.high)
            text = show(row.mean, signed=True) + margin
            cells[row.second] = Bold(text) if row.p_holm <= rules.alpha else text
        rows.append([dataset, *(cells.get(model, MISSING) for model in others)])
    caption += (
        f", ± half its {interval}. Bold is significant after Holm's correction within the row."
    )
    yield Table(name, caption + constant, ["Dataset", *others], rows)


def _adjusted_p(p: float, alpha: float) -> str:
    return Bold(p_value(p)) if p <= alpha else p_value(p)

"""The statistical tests in full: across the datasets, and within each."""

from collections.abc import Collection, Iterator

import pandas as pd

from rlr.messages.wording import listed
from rlr.render.document import Block, Bold, ModelName, Paragraph, Subheading, TableBlock
from rlr.render.numbers import MISSING, PERCENT, digits, number, p_clause, p_value, title
from rlr.stats.bootstrap import RESAMPLES
from rlr.stats.comparison import Comparison, Pair
from rlr.stats.paired import MOST_EXACT
from rlr.stats.ranks import Friedman
from rlr.topics.scores.intervals import interval_kind, score_figures
from rlr.topics.shared.rank_diagram import critical_difference_diagram
from rlr.topics.shared.topic import MOST_NAMED, Tables, Topic

_POSTERIOR = ["p_better", "p_equivalent", "p_worse"]


class Significance(Topic):
    title, detail_above = "Statistical tests", 0

    def tables(self) -> Tables:
        findings = self.findings
        comparisons = dict.fromkeys([*findings.comparisons.values(), findings.board.comparison])
        differences = findings.stacked(findings.differences).drop(columns="detectable")
        return ranking_tables(comparisons) | {"differences": differences}

    def blocks(self) -> Iterator[Block]:
        findings, leading = self.findings, self.findings.board.comparison
        if leading not in findings.comparisons.values() and leading.is_testable:
            yield Subheading("The leaderboard")
            yield from critical_difference_diagram(leading, findings.looks)
            yield from across_datasets(leading)
        for name, comparison in findings.comparisons.items():
            yield Subheading(title(comparison.metric, unit=""))
            yield from across_datasets(comparison)
            if any(record.rank_by == name for record in findings.datasets.values()):
                yield from score_figures(findings, comparison.metric)
            yield from _within_datasets(comparison, findings.differences[name])

    def methods(self) -> Iterator[str]:
        comparisons = [self.findings.board.comparison, *self.findings.comparisons.values()]
        yield from comparison_methods(max(comparisons, key=lambda c: len(c.pairs)))
        if any(c.metric.in_target_units and c.pairs for c in comparisons):
            yield (
                "Across datasets, scores in the target's units, and errors under different "
                "metrics, were compared by their difference as a share of the larger one."
            )


def ranking_tables(comparisons: Collection[Comparison]) -> dict[str, pd.DataFrame]:
    ranks = [
        {"metric": c.metric.name, "model": model, "mean_rank": c.ranks.get(model, float("nan"))}
        for c in comparisons
        for model in c.scores.columns
    ]
    tests = [
        [c.metric.name, *c.ranked.shape, *c.friedman, c.critical_difference]
        for c in comparisons
        if c.friedman
    ]
    # A pair's last field is its gains on each dataset, which the tables of scores give.
    pairs = [
        [c.metric.name, *pair[:-1], *posterior]
        for c in comparisons
        for pair, posterior in zip(c.pairs, c.posteriors, strict=True)
    ]
    about_tests = ["metric", "datasets", "models", *Friedman._fields, "critical_difference"]
    return {
        "ranks": pd.DataFrame(ranks),
        "friedman": pd.DataFrame(tests, columns=about_tests),
        "pairs": pd.DataFrame(pairs, columns=["metric", *Pair._fields[:-1], *_POSTERIOR]),
    }


def comparison_methods(comparison: Comparison) -> Iterator[str]:
    rules = comparison.rules
    if comparison.friedman:
        yield (
            "Across datasets we compared mean ranks by the Friedman test in Iman and Davenport's "
            "form and by Nemenyi's critical difference (Demšar, 2006). Elo ratings are a "
            "Bradley-Terry fit to every pair of models on every dataset, with intervals from "
            f"{RESAMPLES:,} resamples of the datasets."
        )
    if comparison.pairs:
        pairs = (
            f"{listed(rules.focus)} against each other model"
            if rules.focus
            else "all pairs of models"
        )
        exact = (
            "exact"
            if len(comparison.scores) <= MOST_EXACT
            else f"by the normal approximation above {MOST_EXACT} datasets"
        )
        yield (
            f"We tested {pairs} by Wilcoxon's signed-rank test ({exact}) with Holm's correction at "
            f"α = {rules.alpha:g}, and by the Bayesian signed-rank test with a region of practical "
            f"equivalence of ±{rules.rope:g} (Benavoli et al., 2017). Claims that two models "
            "differ across datasets rest on Wilcoxon's test alone."
        )


def across_datasets(comparison: Comparison) -> Iterator[Block]:
    metric, rules, test = comparison.metric, comparison.rules, comparison.friedman
    if test:
        n, k = comparison.ranked.shape
        # Alone, F errs on small tables: for 3 × 3 it rejects a true null 19% of the time.
        differ = "differ" if max(test.p, test.p_chi2) <= rules.alpha else "may differ by chance"
        # For two models these are rough sign tests, and Wilcoxon's says more.
        yield Paragraph(
            (
                f"Taken together, the ranks {differ}. "
                if k > 2
                else "With two models, these tests are rough. "
            )
            + f"Over {n} datasets and {k} models, Friedman's χ² is {test.chi2:.2f} "
            f"({p_clause(test.p_chi2)}, with no correction for ties). Iman and Davenport's F "
            f"is {number(test.iman_davenport, 2)} ({p_clause(test.p)}). Nemenyi's critical "
            f"difference at α = {rules.alpha:g} is {comparison.critical_difference:.2f}."
        )
    if not comparison.pairs:
        return
    show = PERCENT if metric.in_target_units else digits(metric, comparison.scores)
    unit = " in percent of the larger" if metric.in_target_units else " in points" * show.in_percent
    yield TableBlock(
        f"pairs_{metric.name}",
        f"Each pair of models on {metric.label}, from the first one's side. W/T/L counts the "
        f"datasets that it wins, ties and loses. The difference is the mean{unit}. T and p are "
        "Wilcoxon's, and Holm p is corrected for testing many pairs. The last three columns are "
        "Bayesian probabilities, where equivalent means within "
        f"{rules.rope * (100 if show.in_percent else 1):g}."
        + f" The datasets are too few to find a difference: it takes {comparison.datasets_needed}."
        * comparison.has_too_few_datasets,
        [
            *("First", "Second", "W/T/L", "Difference", "T", "p", "Holm p"),
            *("Better", "Equivalent", "Worse"),
        ],
        [
            [
                ModelName(pair.first),
                ModelName(pair.second),
                f"{pair.wins}/{pair.ties}/{pair.losses}",
                show(pair.mean_difference, signed=True),
                f"{pair.statistic:g}",
                p_value(pair.p),
                _adjusted_p(pair.p_holm, rules.alpha),
                *(number(p, 2) for p in posterior),
            ]
            for pair, posterior in zip(comparison.pairs, comparison.posteriors, strict=True)
        ],
        text_columns=2,
    )


def _within_datasets(comparison: Comparison, differences: pd.DataFrame) -> Iterator[Block]:
    if differences.empty:
        return
    metric, rules, scores = comparison.metric, comparison.rules, comparison.scores
    name, interval = f"differences_{metric.name}", interval_kind(rules, differences["dataset"])
    first = f"the best of {listed(rules.focus, MOST_NAMED)}" if rules.focus else "the best model"
    first = rules.focus[0] if len(rules.focus) == 1 else f"{first} on each dataset"
    caption = f"{title(metric, ' (points)')} of {first}, minus that of each other model"
    constant = bool(differences["low"].isna().any()) * (
        " A difference that is equal in every fold has no interval, and gets the sign test."
    )
    if len(scores) == 1:
        show = digits(metric, scores)
        yield TableBlock(
            name,
            f"{caption}, with its {interval} and p after Holm's correction.{constant}",
            ["First", "Second", "Difference", "From", "To", "Holm p"],
            [
                [
                    row.first,
                    ModelName(row.second),
                    *(show(value, signed=True) for value in (row.mean, row.low, row.high)),
                    _adjusted_p(row.p_holm, rules.alpha),
                ]
                for row in differences.itertuples()
            ],
            text_columns=2,
        )
        return
    others = [model for model in scores.columns if (model,) != rules.focus]
    rows, overall = [], digits(metric, scores)
    for dataset, tests in differences.groupby("dataset", sort=False):
        show = digits(metric, scores.loc[dataset]) if metric.in_target_units else overall
        cells = {tests["first"].iloc[0]: "best"}
        for row in tests.itertuples():
            margin = f" ± {show(row.high - row.mean)}" * pd.notna(row.high)
            text = show(row.mean, signed=True) + margin
            cells[row.second] = Bold(text) if row.p_holm <= rules.alpha else text
        rows.append([dataset, *(cells.get(model, MISSING) for model in others)])
    caption += (
        f", ± half its {interval}. Bold is significant after Holm's correction within the row."
    )
    yield TableBlock(name, caption + constant, ["Dataset", *map(ModelName, others)], rows)


def _adjusted_p(p: float, alpha: float) -> str:
    return Bold(p_value(p)) if p <= alpha else p_value(p)

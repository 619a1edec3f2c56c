"""The statistical tests in full: across the datasets, and within each."""

from collections.abc import Collection, Iterator
from functools import partial

import pandas as pd

from rlr.messages.wording import listed
from rlr.render.document import Block, Bold, ModelName, Paragraph, Subheading, TableBlock
from rlr.render.numbers import PERCENT, TWO_DECIMALS, digits, p_value, title
from rlr.render.tables import Columns, frame_table, model_table
from rlr.stats.bootstrap import RESAMPLES
from rlr.stats.comparison import Comparison, Pair
from rlr.stats.paired import MOST_EXACT
from rlr.stats.ranks import Friedman
from rlr.topics.scores.intervals import interval_kind, score_figures
from rlr.topics.shared.rank_diagram import critical_difference_diagram
from rlr.topics.shared.topic import Tables, Topic

# A pair's last field is its gains on each dataset, which the tables of scores give.
_PAIRS = ["metric", *Pair._fields[:-1], "p_better", "p_equivalent", "p_worse"]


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
            yield _within_datasets(comparison, findings.differences[name])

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
    pairs = [row for comparison in comparisons for row in _pairs(comparison)]
    about_tests = ["metric", "datasets", "models", *Friedman._fields, "critical_difference"]
    return {
        "ranks": pd.DataFrame(ranks),
        "friedman": pd.DataFrame(tests, columns=about_tests),
        "pairs": pd.DataFrame(pairs, columns=_PAIRS),
    }


def _pairs(comparison: Comparison) -> list[list[object]]:
    tests = zip(comparison.pairs, comparison.posteriors, strict=True)
    return [[comparison.metric.name, *pair[:-1], *posterior] for pair, posterior in tests]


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
        first = listed(rules.focus) or "each model"
        yield (
            f"We tested {first} against each other model by Wilcoxon's signed-rank test (exact up "
            f"to {MOST_EXACT} datasets) with Holm's correction at "
            f"α = {rules.alpha:g}, and by the Bayesian signed-rank test with a region of practical "
            f"equivalence of ±{rules.rope:g} (Benavoli et al., 2017). Claims that two models "
            "differ across datasets rest on Wilcoxon's test alone."
        )


def across_datasets(comparison: Comparison) -> Iterator[Block]:
    metric, rules, test = comparison.metric, comparison.rules, comparison.friedman
    n, k = comparison.ranked.shape
    # For two models these are rough sign tests, and Wilcoxon's says more.
    if test and k > 2:
        # Alone, F errs on small tables: for 3 × 3 it rejects a true null 19% of the time.
        differ = "differ" if max(test.p, test.p_chi2) <= rules.alpha else "may differ by chance"
        yield Paragraph(
            f"Taken together, the ranks {differ}. Over {n} datasets and {k} models, Friedman's χ² "
            f"is {test.chi2:.2f} (p: {p_value(test.p_chi2)}, with no correction for ties). Iman "
            f"and Davenport's F is {TWO_DECIMALS(test.iman_davenport)} (p: {p_value(test.p)}). "
            f"Nemenyi's critical difference at α = {rules.alpha:g} is "
            f"{comparison.critical_difference:.2f}."
        )
    if not comparison.pairs:
        return
    show = PERCENT if metric.in_target_units else digits(metric, comparison.scores)
    unit = " in percent of the larger" if metric.in_target_units else " in points" * show.in_percent
    columns: Columns = {
        **{name.capitalize(): (name, ModelName) for name in ("first", "second")},
        **{name.capitalize(): (name, "{:d}".format) for name in ("wins", "ties", "losses")},
        "Difference": ("mean_difference", partial(show, signed=True)),
        "p": ("p", p_value),
        "Holm p": ("p_holm", lambda p: Bold(p_value(p)) if p <= rules.alpha else p_value(p)),
        **{
            name.capitalize(): (f"p_{name}", TWO_DECIMALS)
            for name in ("better", "equivalent", "worse")
        },
    }
    yield frame_table(
        f"pairs_{metric.name}",
        f"Each pair of models on {metric.label}, from the first one's side: the datasets that it "
        f"wins, ties and loses, and the mean difference{unit}. The p is "
        "Wilcoxon's, and Holm p is corrected for testing many pairs. The last three columns are "
        "Bayesian probabilities, where equivalent means within "
        f"{rules.rope * (100 if show.in_percent else 1):g}."
        + f" The datasets are too few to find a difference: it takes {comparison.datasets_needed}."
        * comparison.has_too_few_datasets,
        pd.DataFrame(_pairs(comparison), columns=_PAIRS),
        columns,
    )


def _within_datasets(comparison: Comparison, differences: pd.DataFrame) -> TableBlock:
    metric, rules, scores = comparison.metric, comparison.rules, comparison.scores
    cells, overall = dict[tuple[str, str], str](), digits(metric, scores)
    for row in differences.itertuples():
        show = digits(metric, scores.loc[row.dataset]) if metric.in_target_units else overall
        text = show(row.mean, signed=True) + f" ± {show(row.high - row.mean)}" * pd.notna(row.high)
        cells[row.dataset, row.first] = "reference"
        cells[row.dataset, row.second] = Bold(text) if row.p_holm <= rules.alpha else text
    caption = (
        f"{title(metric, ' (points)')} of each dataset's reference model minus that of each other, "
        f"± half its {interval_kind(rules, differences['dataset'])}. The reference is the control, "
        "or else your best model. Bold is significant after Holm's correction. A difference that "
        "never varies has no interval, and gets the sign test."
    )
    return model_table(f"differences_{metric.name}", caption, "Dataset", cells)

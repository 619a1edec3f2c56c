"""The section of scores, and whether the best of them beat the trivial baseline."""

from collections.abc import Iterator

import pandas as pd

from rlr.core.metrics import Metric
from rlr.messages.wording import listed
from rlr.render.document import Block, Paragraph, Subheading
from rlr.render.numbers import digits, title
from rlr.stats.ranks import TIE
from rlr.stats.units import best_scores, unit
from rlr.topics.scores.intervals import intervals_table, within_methods
from rlr.topics.scores.tables import by_dataset_table, summary_table
from rlr.topics.shared.findings import Findings
from rlr.topics.shared.rank_diagram import critical_difference_diagram
from rlr.topics.shared.sentences import certainty, standing
from rlr.topics.shared.topic import (
    FEW_DATASETS,
    MOST_NAMED,
    Caveat,
    Gravity,
    Tables,
    Topic,
    by_dataset,
)

# An accuracy is little above the trivial one if it avoids less than this share of its errors.
_LITTLE = 0.25


class ScoreTables(Topic):
    title = "Scores"

    def tables(self) -> Tables:
        findings = self.findings
        return {
            **{name: by_dataset(findings.scores[name]) for name in findings.comparisons},
            "trivial": findings.trivial,
            "intervals": findings.stacked(findings.intervals).drop(columns="sd"),
        }

    def blocks(self) -> Iterator[Block]:
        findings = self.findings
        if len(findings.datasets) > 1:
            yield summary_table(findings, {})
        for name, comparison in findings.comparisons.items():
            if len(findings.comparisons) > 1:
                yield Subheading(title(comparison.metric, unit=""))
            claim, _ = certainty(comparison, (), findings.differences[name])
            yield Paragraph(f"{standing(comparison)} {claim}".rstrip())
            if len(comparison.scores) == 1:
                yield intervals_table(findings, comparison.metric)
            else:
                yield by_dataset_table(findings, comparison)
            yield from critical_difference_diagram(comparison, findings.looks)

    def is_detail(self) -> bool:
        # With one dataset, the main table has said it all.
        return not 1 < len(self.manifest.datasets) <= FEW_DATASETS

    def caveats(self) -> Iterator[Caveat]:
        findings = self.findings
        for name in findings.comparisons:
            yield from _near_guessing(findings, findings.metrics[name], findings.scores[name])

    def methods(self) -> Iterator[str]:
        return within_methods(self.findings)


def _near_guessing(findings: Findings, metric: Metric, scores: pd.DataFrame) -> Iterator[Caveat]:
    trivial = pd.Series({d: findings.guess(metric.name, d)[0] for d in scores.index}, dtype=float)
    best = best_scores(scores, metric)
    gain = metric.sign * (best - trivial)
    tie = trivial.map(lambda value: TIE * unit(value, metric))
    is_beaten, is_worse = gain <= tie, gain < -tie
    is_near = ~is_beaten & (metric.formula == "accuracy") & (gain < _LITTLE * (1 - trivial))
    for found, gravity, how in (
        (is_worse, Gravity.MISLEADING, "worse"),
        (is_beaten & ~is_worse, Gravity.MISLEADING, "no better"),
        (is_near, Gravity.MISLEADING if is_near.mean() > 0.5 else Gravity.WEAK, "little better"),
    ):
        if datasets := list(found.index[found]):
            where, show = listed(datasets, MOST_NAMED), digits(metric, best).amount
            text = f"On {where}, the best {metric.label} is {how} than guessing"
            values = f": {show(best[datasets[0]])} against {show(trivial[datasets[0]])}"
            why = " Where most rows are of one class, accuracy can hide what a model has learnt."
            why *= metric.formula == "accuracy" and bool(trivial[datasets].max() > 2 / 3)
            yield Caveat(gravity, f"{text}{values * (len(datasets) == 1)}.{why}")

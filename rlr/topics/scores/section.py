"""The section of scores, and whether the best of them beat the trivial baseline."""

from collections.abc import Iterator

import pandas as pd

from rlr.core.metrics import Metric
from rlr.messages.wording import listed
from rlr.render.document import Block, Heading, Paragraph
from rlr.render.numbers import digits, title
from rlr.stats.ranks import TIE
from rlr.stats.units import best_scores, unit
from rlr.topics.scores.intervals import within_methods
from rlr.topics.scores.tables import by_dataset_table, intervals_table, summary_table
from rlr.topics.shared.findings import Findings
from rlr.topics.shared.rank_diagram import critical_difference_diagram
from rlr.topics.shared.sentences import summarise
from rlr.topics.shared.topic import (
    FEW_DATASETS,
    MOST_NAMED,
    Caveat,
    Gravity,
    Tables,
    Topic,
    by_dataset,
    unless_empty,
)

# An accuracy is little above the trivial one if it avoids less than this share of its errors.
_LITTLE = 0.25


class Scores(Topic):
    title = "Scores"

    def tables(self) -> Tables:
        findings = self.findings
        return {
            **{name: by_dataset(c.scores) for name, c in findings.comparisons.items()},
            **unless_empty(trivial=findings.trivial),
            "intervals": findings.stacked(findings.intervals).drop(columns="sd"),
        }

    def blocks(self) -> Iterator[Block]:
        findings = self.findings
        if len(findings.datasets) > 1:
            yield summary_table(findings, {})
        for name, comparison in findings.comparisons.items():
            if len(findings.comparisons) > 1:
                yield Heading(title(comparison.metric, unit=""))
            yield Paragraph(summarise(comparison, findings.differences[name]))
            if len(comparison.scores) == 1:
                yield intervals_table(findings, comparison)
            else:
                yield by_dataset_table(comparison, findings)
            yield from critical_difference_diagram(comparison, findings.looks)

    def is_detail(self) -> bool:
        # With one dataset, the main table has said it all.
        return not 1 < len(self.manifest.datasets) <= FEW_DATASETS

    def caveats(self) -> Iterator[Caveat]:
        for comparison in self.findings.comparisons.values():
            yield from _near_trivial(self.findings, comparison.metric, comparison.scores)

    def methods(self) -> Iterator[str]:
        return within_methods(self.findings)


def _near_trivial(findings: Findings, metric: Metric, scores: pd.DataFrame) -> Iterator[Caveat]:
    trivial = findings.trivial_scores(metric.name)["mean"].reindex(scores.index)
    best = best_scores(scores, metric)
    gain = metric.sign * (best - trivial)
    is_beaten = gain <= [TIE * unit(value, metric) for value in trivial]
    is_near = ~is_beaten & (metric.formula == "accuracy") & (gain < _LITTLE * (1 - trivial))
    for found, gravity, claim in (
        (is_beaten, Gravity.MISLEADING, "is no better than"),
        (is_near, Gravity.MISLEADING if is_near.mean() > 0.5 else Gravity.WEAK, "is little above"),
    ):
        datasets = list(found.index[found])
        # Published baselines have only some of the metrics.
        scored = list(scores.loc[datasets].dropna(axis=1, how="all"))
        is_partial = any(m.is_published and n not in scored for n, m in findings.models.items())
        only = f" That covers only {listed(scored, MOST_NAMED)}." * is_partial
        if len(datasets) > 1:
            text = f"the best {metric.label} {claim} the trivial baseline's"
            yield Caveat(gravity, f"On {listed(datasets, MOST_NAMED)}, {text}.{only}")
        elif datasets:
            [dataset] = datasets
            record, show, answer = (
                findings.datasets[dataset],
                digits(metric, best[dataset]),
                "the mean",
            )
            if record.target_type.has_classes:
                commonest = max(record.classes, key=record.classes.__getitem__)
                answer = f'"{commonest}"' if metric.needs == "labels" else "the classes' shares"
            yield Caveat(
                gravity,
                f"On {dataset}, the best {metric.label}, {show.amount(best[dataset])}, {claim} "
                f"the {show.amount(trivial[dataset])} of always answering {answer}.{only}",
            )

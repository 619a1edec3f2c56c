"""What the best candidate on the test folds gains over the one that nested tuning chose."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from rlr.render.document import Block
from rlr.render.numbers import PERCENT, digits, title
from rlr.render.tables import model_table
from rlr.stats.comparison import Comparison
from rlr.stats.ranks import TIE
from rlr.stats.units import unit
from rlr.topics.shared.topic import Tables, Topic, by_dataset
from rlr.topics.tuning.candidates import candidate_scores


class Optimism(Topic):
    title = "What picking on the test folds would add"

    @cached_property
    def _by_metric(self) -> dict[str, pd.DataFrame]:
        comparisons = self.findings.comparisons if self.findings.spec.optimism else {}
        return {name: self._gains(comparison) for name, comparison in comparisons.items()}

    def tables(self) -> Tables:
        return {f"{name}_optimism": by_dataset(gains) for name, gains in self._by_metric.items()}

    def _gains(self, comparison: Comparison) -> pd.DataFrame:
        """The table is datasets × models, and a gain is positive for a loss too."""
        metric, nested = comparison.metric, self.findings.scores[comparison.metric.name]
        merit = metric.sign * candidate_scores(self.findings, metric, "test_score")
        best = merit.groupby(["dataset", "model"]).max().to_dict()
        records = [self.manifest.models[model] for model in nested.columns]
        searched = [r.learner if r.regime in (None, "tuned") else None for r in records]
        picked = [[best.get((dataset, name)) for name in searched] for dataset in nested.index]
        gains = pd.DataFrame(picked, nested.index, nested.columns, float) - metric.sign * nested
        ties = gains.abs().le([TIE * unit(row, metric) for row in nested.to_numpy()], axis=0)
        return gains.mask(ties, 0.0)

    def blocks(self) -> Iterator[Block]:
        cells: dict[tuple[str, str], str] = {}
        for name, gains in self._by_metric.items():
            metric, scores = self.findings.metrics[name], self.findings.scores[name]
            label, show = title(metric, " (points)"), digits(metric, scores)
            if metric.in_target_units:
                label, show = f"{label} (% of the score)", PERCENT
                gains = gains / scores.abs().where(gains != 0, 1)
            means = gains.mean(skipna=False)
            cells |= {(label, model): show(mean, signed=True) for model, mean in means.items()}
        caption = (
            "How much better each model would look if its settings were picked on the test folds, "
            "on average over the datasets. A model with no grid has nothing to pick."
        )
        yield model_table("optimism", caption, "Metric", cells)

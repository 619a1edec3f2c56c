"""A regressor's predictions against the true values."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from rlr.render.canvas import Canvas, panels, short, tame_skew
from rlr.render.document import Block, Figure, file_name, pages
from rlr.render.looks import GREY
from rlr.stats.units import best_first
from rlr.topics.shared.predictions import MOST_POINTS
from rlr.topics.shared.topic import FEW_DATASETS, Topic

_MOST_DATASETS_IN_FULL, _MOST_MODELS = 3, 3
_SAMPLE = f"for up to {MOST_POINTS} held-out rows. On the line, the two are equal."


class Predicted(Topic):
    title, detail_above = "Predicted against true values", FEW_DATASETS

    def blocks(self) -> Iterator[Block]:
        """Draw a figure for each regression dataset or, if they are many, each one's best model."""
        records, summaries = self.manifest.datasets, self.findings.summaries
        ranked = {
            name: self._best_first(name)
            for name, record in records.items()
            if name in summaries and not record.target_type.has_classes
        }
        if len(ranked) > _MOST_DATASETS_IN_FULL:
            best = [(dataset, models[0]) for dataset, models in ranked.items()]
            for name, cells in pages(best, "predicted"):
                titles = [f"{short(dataset, 14)}: {model}" for dataset, model in cells]
                whose = "each dataset's best model that has predictions"
                caption = f"Predicted against true values by {whose}, {_SAMPLE}"
                yield Figure(name, caption, partial(self._draw, cells, titles, "value"))
            return
        for dataset, models in ranked.items():
            shown, target = self._shown(models), records[dataset].target or "value"
            yield Figure(
                f"predicted_{file_name(dataset, list(records))}",
                f"Predicted against true values on {dataset}, {_SAMPLE}",
                partial(self._draw, [(dataset, model) for model in shown], shown, target),
            )

    def _shown(self, best_first: list[str]) -> list[str]:
        return sorted(best_first, key=lambda model: model not in self.findings.focus)[:_MOST_MODELS]

    def _best_first(self, dataset: str) -> list[str]:
        metric = self.findings.leading_metric(dataset)
        scores = self.findings.scores[metric.name].loc[dataset]
        return best_first(scores.reindex(list(self.findings.summaries[dataset])), metric)

    def _draw(self, cells: Sequence[tuple[str, str]], titles: Sequence[str], target: str) -> Canvas:
        labels = f"True {target}", f"Predicted {target}"
        canvas, axes = panels(titles, 1.65 if len(cells) > 2 else 2.6, *labels, left=0.45)
        for panel, (dataset, model) in zip(axes, cells, strict=True):
            true, predicted = np.asarray(self.findings.summaries[dataset][model].sample)
            ink = self.findings.looks[model].colour
            panel.plot(true, predicted, ".", color=ink, markersize=4, alpha=0.5, markeredgewidth=0)
            for axis in "xy":
                tame_skew(panel, axis, true)
            ends = [true.min(), true.max()]
            panel.plot(ends, ends, color=GREY, linewidth=0.8)
        return canvas

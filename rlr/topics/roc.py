"""ROC curves, with a panel for each dataset."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from rlr.core.metrics import area_under, roc_curve
from rlr.core.prediction import Array
from rlr.render.canvas import Canvas, short
from rlr.render.document import Block, Figure, pages
from rlr.render.looks import FAINT, Looks
from rlr.render.tiles import TileAxis, broken_line, tiles
from rlr.stats.held_out import HeldOut, positions_by_code
from rlr.topics.shared.diagnostic import MOST_LINES
from rlr.topics.shared.predictions import parse
from rlr.topics.shared.topic import Topic

_FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)
_RATES = TileAxis(-0.02, 1.02, {0: "0", 0.5: "0.5", 1: "1"})

# The AUC, then the true positive rates at _FALSE_POSITIVE_RATES.
Roc = Array


class RocCurves(Topic):
    title, detail_above = "ROC curves", 1

    def blocks(self) -> Iterator[Block]:
        caption = (
            "ROC curves of the leading models, averaged over any folds. With more than two "
            "classes, each counts against the rest."
        )
        for name, page in pages(list(self._curves().items()), "roc"):
            yield Figure(name, caption, partial(_draw, dict(page), self.findings.looks))

    def _curves(self) -> dict[str, dict[str, Roc]]:
        """Return the mean curves by dataset and model. One repeat is in memory at a time."""
        findings = self.findings
        shown = self._shown()
        by_scores = [metric.name for metric in self.manifest.metrics if metric.needs == "scores"]
        found: dict[str, dict[str, list[Roc]]] = {}
        for dataset, model, rows in self.run.held_out("repeat") if shown else ():
            if dataset in shown.get(model, ()):
                # Each metric may have chosen other parameters. These are a metric of scores'.
                record, present = findings.datasets[dataset], list(rows["metric"].unique())
                metric = next(m for m in [*by_scores, record.rank_by, *present] if m in present)
                for roc in _rocs(parse(rows, record, metric=metric)):
                    found.setdefault(dataset, {}).setdefault(model, []).append(roc)
        return {
            d: {m: np.mean(r, axis=0) for m, r in found[d].items()}
            for d in findings.datasets
            if d in found
        }

    def _shown(self) -> dict[str, list[str]]:
        """Return the user's classifiers, then the best, in one regime each, with their datasets."""
        findings, by_learner = self.findings, dict[str, tuple[str, list[str]]]()
        # The models that scored every fold.
        whole = {d: findings.best_first(d) for d, r in findings.datasets.items() if r.classes}
        order = [m for m in [*findings.board.table.index, *findings.models] if m in findings.fitted]
        for model in sorted(order, key=lambda model: model not in findings.focus):
            if datasets := [d for d, models in whole.items() if model in models]:
                by_learner.setdefault(findings.models[model].learner, (model, datasets))
        return dict(list(by_learner.values())[:MOST_LINES])


def _rocs(held_out: HeldOut) -> Iterator[Roc]:
    """Yield a curve for each split and class, since scores from different fits share no scale."""
    if (scores := held_out.prediction.scores) is None:
        return
    for (position, _), column in zip(held_out.one_vs_rest, scores.T, strict=True):
        for split in positions_by_code(held_out.split):
            true, weights = held_out.y[split] == position, held_out.row_weight[split]
            if weights[true].any() and weights[~true].any():
                curve = roc_curve(true, column[split], weights)
                yield np.append(area_under(*curve), np.interp(_FALSE_POSITIVE_RATES, *curve))


def _draw(by_dataset: dict[str, dict[str, Roc]], looks: Looks) -> Canvas:
    height = 1.75 if len(by_dataset) > 2 else 2.7
    labels = "False positive rate", "True positive rate"
    canvas, axes, found = tiles([(name, _RATES) for name in by_dataset], _RATES, height, *labels)
    diagonals = [np.transpose(tile.place([0, 1], [0, 1])) for tile in found]
    axes.plot(*broken_line(diagonals), color=FAINT, linewidth=0.8)
    lines: dict[str, list[Array]] = {}
    for tile, rocs in zip(found, by_dataset.values(), strict=True):
        for model, roc in rocs.items():
            curve = tile.place([0, *_FALSE_POSITIVE_RATES], [0, *roc[1:]])
            lines.setdefault(model, []).append(np.transpose(curve))
    for row, (model, parts) in enumerate(reversed(lines.items())):
        # The legend's sample is one more stretch of the line, far cheaper than a `Legend`.
        x, y = found[0].place([0.86, 1], [(0.11 + 0.125 * row) / height] * 2)
        axes.plot(*broken_line([*parts, np.transpose([x, y])]), **looks[model].line)
        auc = f" (AUC {rocs[model][0]:.3f})" if len(by_dataset) == 1 else ""
        axes.text(x[0] - 0.04, y[0], short(model, 20) + auc, ha="right", va="center", size=8)
    return canvas

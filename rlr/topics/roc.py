"""ROC curves, with a panel for each dataset."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from rlr.core.prediction import Array
from rlr.render.canvas import Canvas, short
from rlr.render.document import Block, Figure, pages
from rlr.render.looks import FAINT, Looks
from rlr.render.tiles import TileAxis, broken_line, tiles
from rlr.topics.shared.diagnostic import MOST_LINES
from rlr.topics.shared.findings import Findings, is_multiclass
from rlr.topics.shared.predictions import FALSE_POSITIVE_RATES, Roc
from rlr.topics.shared.topic import Topic

_RATES = TileAxis(-0.02, 1.02, {0: "0", 0.5: "0.5", 1: "1"})


class RocCurves(Topic):
    title, detail_above = "ROC curves", 1

    def blocks(self) -> Iterator[Block]:
        findings, rocs = self.findings, {}
        for dataset in findings.datasets:
            summaries = findings.summaries.get(dataset, {})
            if curves := {model: found.roc for model, found in summaries.items() if found.roc}:
                rocs[dataset] = curves
        caption = _caption(findings, list(rocs))
        shown = {dataset: _shown(findings, curves) for dataset, curves in rocs.items()}
        if any(len(shown[dataset]) < len(curves) for dataset, curves in rocs.items()):
            caption += f" A panel shows {'your models, then ' * bool(findings.focus)}the best few."
        for name, page in pages(list(shown.items()), "roc"):
            yield Figure(name, caption, partial(_draw, dict(page), findings.looks))


def _caption(findings: Findings, datasets: list[str]) -> str:
    caption = "ROC curves, averaged over the test folds, with each model's mean AUC."
    if all(findings.split_counts[dataset] == 1 for dataset in datasets):
        caption = "ROC curves, with each model's AUC."
    tuning = findings.tuned_datasets
    if findings.trials and len(tuning) > 1 and any(metric.needs == "scores" for metric in tuning):
        caption += " Tuned models have the settings that were chosen for AUC or its like."
    if any(is_multiclass(findings.datasets[dataset]) for dataset in datasets):
        caption += " With more than two classes, each counts against the rest."
    return caption


def _shown(findings: Findings, rocs: dict[str, Roc]) -> dict[str, Roc]:
    by_learner: dict[str, str] = {}
    for model in sorted(rocs, key=lambda model: (model not in findings.focus, -rocs[model].auc)):
        by_learner.setdefault(findings.models[model].learner, model)
    return {model: rocs[model] for model in list(by_learner.values())[:MOST_LINES]}


def _draw(by_dataset: dict[str, dict[str, Roc]], looks: Looks) -> Canvas:
    height = 1.75 if len(by_dataset) > 2 else 2.7
    labels = "False positive rate", "True positive rate"
    canvas, axes, found = tiles([(name, _RATES) for name in by_dataset], _RATES, height, *labels)
    diagonals = [np.transpose(tile.place([0, 1], [0, 1])) for tile in found]
    axes.plot(*broken_line(diagonals), color=FAINT, linewidth=0.8)
    lines: dict[str, list[Array]] = {}
    for tile, rocs in zip(found, by_dataset.values(), strict=True):
        for row, (model, roc) in enumerate(sorted(rocs.items(), key=lambda item: item[1].auc)):
            curve = tile.place([0, *FALSE_POSITIVE_RATES], [0, *roc.true_positive_rates])
            # The legend's sample is one more stretch of the line, far cheaper than a `Legend`.
            y = (0.11 + 0.125 * row) / height
            sample = tile.place([0.86, 1], [y, y])
            lines.setdefault(model, []).extend(map(np.transpose, (curve, sample)))
            label = f"{short(model, 20)}  {roc.auc:.3f}"
            axes.text(sample[0][0] - 0.04, sample[1][0], label, ha="right", va="center", size=8)
    for model, parts in lines.items():
        axes.plot(*broken_line(parts), **looks[model].line)
    return canvas

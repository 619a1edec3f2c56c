"""How scores grow with the training rows."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rlr.render.canvas import Canvas, logarithmic, panels, short
from rlr.render.document import Block, Figure, pages
from rlr.render.numbers import title
from rlr.topics.shared.findings import Findings
from rlr.topics.shared.topic import FEW_DATASETS, Tables, Topic, unless_empty


class LearningCurves(Topic):
    title, detail_above = "Learning curves", FEW_DATASETS

    def tables(self) -> Tables:
        """Give the mean and standard deviation over the folds at each training size."""
        values = self.run.curves.groupby(["dataset", "model", "metric", "size"], sort=False)[
            "value"
        ]
        found = values.agg(mean="mean", sd="std", scored="count").reset_index()
        needed = self.findings.split_counts.reindex(found["dataset"]).to_numpy()
        found.loc[found["scored"] < needed, ["mean", "sd"]] = np.nan
        return unless_empty(learning_curves=found.drop(columns="scored"))

    def blocks(self) -> Iterator[Block]:
        if (curves := self.findings.tables.get("learning_curves")) is not None:
            yield from _figures(self.findings, curves.dropna(subset="mean"))


def score_panels(
    findings: Findings, datasets: Sequence[str], models: Iterable[str], xlabel: str
) -> tuple[Canvas, list[Axes]]:
    """Return a panel for each dataset, in which to draw each model's leading score as a line."""
    metrics = {name: findings.leading_metric(name) for name in datasets}
    is_mixed = len(set(metrics.values())) > 1
    return panels(
        [f"{short(name, 16)}: {m.label}" if is_mixed else name for name, m in metrics.items()],
        1.5 if len(datasets) > 2 else 2.5,
        xlabel,
        "Score" if is_mixed else title(metrics[datasets[0]]),
        left=0.45,
        legend={model: findings.looks[model].dotted_line for model in models},
    )


def _figures(findings: Findings, curves: pd.DataFrame) -> Iterator[Figure]:
    looks = findings.looks
    metrics = {name: findings.leading_metric(name) for name in curves["dataset"].unique()}
    curves = curves[curves["metric"] == curves["dataset"].map(lambda name: metrics[name].name)]
    by_dataset = dict(list(curves.groupby("dataset", sort=False)))

    def draw(datasets: Sequence[str]) -> Canvas:
        canvas, axes = score_panels(findings, datasets, curves["model"].unique(), "Training rows")
        for panel, dataset in zip(axes, datasets, strict=True):
            rows, scale = by_dataset[dataset], 100 if metrics[dataset].in_percent else 1
            for model, curve in rows.groupby("model", sort=False):
                mean, sd = scale * curve["mean"], scale * curve["sd"]
                panel.plot(curve["size"], mean, markersize=3.5, **looks[model].dotted_line)
                band: Any = {"color": looks[model].colour, "alpha": 0.1, "linewidth": 0}
                panel.fill_between(curve["size"], mean - sd, mean + sd, **band)
            logarithmic(panel, rows["size"].min() / 1.15, rows["size"].max() * 1.15)
        return canvas

    caption = "Test score against training rows: the mean over the folds, in a band of ± 1 SD."
    for name, datasets in pages(list(by_dataset), "learning_curves"):
        yield Figure(name, caption, partial(draw, datasets))

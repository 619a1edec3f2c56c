"""Each model's leading score as a curve over some amount, with a panel for each dataset."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from rlr.render.canvas import Canvas, logarithmic, panels, short
from rlr.render.document import Figure, pages
from rlr.render.numbers import title
from rlr.topics.shared.findings import Findings


def score_curves(
    findings: Findings, name: str, caption: str, rows: pd.DataFrame, xlabel: str, log: bool = False
) -> Iterator[Figure]:
    """`rows` has the columns dataset, model, x, score and, for a band around the curve, sd."""
    looks = findings.looks

    def draw(datasets: Sequence[str]) -> Canvas:
        metrics = {dataset: findings.leading_metric(dataset) for dataset in datasets}
        is_mixed = len(set(metrics.values())) > 1
        canvas, axes = panels(
            [f"{short(d, 16)}: {m.label}" if is_mixed else d for d, m in metrics.items()],
            1.5 if len(datasets) > 2 else 2.5,
            xlabel,
            "Score" if is_mixed else title(metrics[datasets[0]]),
            left=0.45,
            legend={model: looks[model].dotted_line for model in rows["model"].unique()},
        )
        for panel, (dataset, metric) in zip(axes, metrics.items(), strict=True):
            points, scale = rows[rows["dataset"] == dataset], 100 if metric.in_percent else 1
            for model, curve in points.groupby("model", sort=False):
                score = scale * curve["score"]
                panel.plot(curve["x"], score, markersize=3.5, **looks[model].dotted_line)
                if "sd" in curve:
                    band = score - scale * curve["sd"], score + scale * curve["sd"]
                    ink = looks[model].colour
                    panel.fill_between(curve["x"], *band, color=ink, alpha=0.1, linewidth=0)
            if log:
                logarithmic(panel, points["x"].min() / 1.15, points["x"].max() * 1.15)
            else:
                panel.set_xticks(points["x"].unique())
        return canvas

    for page, datasets in pages(list(rows["dataset"].unique()), name):
        yield Figure(page, caption, partial(draw, datasets))

"""Figures that need only a table of scores."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from rlr.analysis.comparison import Comparison
from rlr.core.metrics import Metric
from rlr.report.canvas import WIDTH, Canvas, colour, export, pages, panels, short
from rlr.report.document import Figure
from rlr.report.wording import title

_LINE = 0.2


def critical_difference_diagram(comparison: Comparison) -> Iterator[Figure]:
    if comparison.critical_difference is None:
        return
    ranks, groups, cd = comparison.ranks, comparison.groups(), comparison.critical_difference
    k, half = len(ranks), math.ceil(len(ranks) / 2)
    first_label = 0.6 + 0.45 * len(groups)
    bottom = first_label + half - 0.3
    canvas = Canvas((WIDTH, _LINE * (bottom + 3)))
    axes = canvas.add_axes((0.27, 0, 0.46, 1), xlim=(1, k), ylim=(bottom, -3))
    axes.set_axis_off()

    def line(x: list[float], y: list[float], width: float = 0.8, ink: str = "black") -> None:
        axes.plot(x, y, color=ink, linewidth=width, clip_on=False, solid_capstyle="round")

    line([1, k], [0, 0])
    for tick in range(1, k + 1, math.ceil(k / 15)):
        line([tick, tick], [0, -0.25])
        axes.text(tick, -0.4, str(tick), ha="center", va="bottom")
    fits = cd <= k - 1
    if fits:
        line([1, 1, 1, 1 + cd, 1 + cd, 1 + cd], [-1.85, -1.55, -1.7, -1.7, -1.85, -1.55])
    note = f"CD = {cd:.2f}{'' if fits else ', longer than the axis'}"
    axes.text(1 + min(cd, k - 1) / 2, -1.95, note, ha="center", va="bottom")

    for position, (name, rank) in enumerate(ranks.items()):
        on_left = position < half
        level = first_label + (position if on_left else k - 1 - position)
        side, end = (-1, 1) if on_left else (1, k)
        line([rank, rank, end + side * 0.04 * (k - 1)], [0, level, level], ink="#555555")
        label = f"{short(name, 22)} ({rank:.2f})"
        x = end + side * 0.055 * (k - 1)
        axes.text(x, level, label, ha="right" if on_left else "left", va="center", size=9)
    for level, group in enumerate(groups):
        ends = [ranks[group[0]] - 0.008 * (k - 1), ranks[group[-1]] + 0.008 * (k - 1)]
        line(ends, [0.45 * (level + 1)] * 2, width=3, ink=colour(0))

    metric, rules = comparison.metric, comparison.rules
    against = f" against {rules.control}" if rules.control else ""
    yield export(
        canvas,
        f"critical_difference_{metric.name}",
        f"Mean ranks on {metric.label}; 1 is best. A bar joins models that neither Nemenyi's "
        f"critical difference (CD) nor Wilcoxon's test{against} separates at α = {rules.alpha:g}.",
    )


def interval_figures(
    intervals: pd.DataFrame, models: list[str], metric: Metric, caption: str
) -> Iterator[Figure]:
    """Draw a panel per dataset, from the columns dataset, model, mean, low and high."""
    scale = 100 if metric.in_percent else 1
    by_dataset = dict(list(intervals.groupby("dataset", sort=False)))
    for name, datasets in pages(list(by_dataset), f"intervals_{metric.name}"):
        canvas, axes = panels(datasets, height=0.55 + 0.16 * len(models))
        for panel, dataset in zip(axes, datasets, strict=True):
            rows = by_dataset[dataset]
            levels = [models.index(model) for model in rows["model"]]
            inks = [colour(level) for level in levels]
            # A t interval can pass a perfect score; the line stops there.
            low, high = (
                (rows["low"].clip(lower=0), rows["high"])
                if metric.lower_is_better
                else (rows["low"], rows["high"].clip(upper=1))
            )
            panel.hlines(levels, scale * low, scale * high, colors=inks)
            panel.scatter(scale * rows["mean"], levels, color=inks, s=16, zorder=3)
            panel.set_ylim(len(models) - 0.4, -0.6)
            panel.locator_params(axis="x", nbins=4)
            labelled = models if panel.get_subplotspec().is_first_col() else []  # type: ignore[union-attr]
            panel.set_yticks(np.arange(len(labelled)), [short(model, 20) for model in labelled])
        canvas.supxlabel(title(metric), size=9)
        yield export(canvas, name, caption)

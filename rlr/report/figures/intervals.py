"""Each model's score with its interval, as a row of a panel."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from rlr.analysis.paired import Array
from rlr.analysis.units import perfect_score
from rlr.core.metrics import Metric
from rlr.report.document import Figure
from rlr.report.figures.canvas import (
    GREY,
    WIDTH,
    Canvas,
    Looks,
    brief,
    inches,
    pages,
    panels,
    short,
)
from rlr.report.wording import title

# By model: the low end, the mean and the high end.
Intervals = Mapping[str, Array]

_BASELINE: Any = {"color": GREY, "linestyle": "--", "linewidth": 0.8}
_ROW = 0.145


def interval_figures(
    intervals: pd.DataFrame,
    models: Sequence[str],
    metric: Metric,
    looks: Looks,
    caption: str,
    trivial: Mapping[str, float],
) -> Iterator[Figure]:
    """Draw a panel per dataset, from the columns dataset, model, mean, low and high."""
    values = intervals[["low", "mean", "high"]].to_numpy(float)
    if (perfect := perfect_score(intervals[["mean"]], metric)) is not None:
        # A t interval can pass a perfect score; the line stops there.
        values = (np.maximum if metric.lower_is_better else np.minimum)(values, perfect)
    scale = 100 if metric.in_percent else 1
    found: dict[str, dict[str, Array]] = {}
    for dataset, model, own in zip(intervals["dataset"], intervals["model"], values, strict=True):
        found.setdefault(dataset, {})[model] = scale * own
    baselines = {
        dataset: scale * trivial[dataset]
        for dataset, own in found.items()
        if dataset in trivial and _is_near(scale * trivial[dataset], own)
    }
    if baselines:
        caption += " A dashed line marks the trivial baseline, where that is near."

    def draw(datasets: Sequence[str]) -> Canvas:
        if len(found) > 1:
            own = {dataset: found[dataset] for dataset in datasets}
            return _many_panels(own, baselines, models, title(metric), looks)
        [dataset] = datasets
        ordered = {model: found[dataset][model] for model in models if model in found[dataset]}
        canvas, panel = one_panel(ordered, dataset, title(metric), looks)
        if dataset in baselines:
            panel.plot([baselines[dataset]] * 2, [-1, len(models)], **_BASELINE)
        return canvas

    most = 12 if len(models) <= 14 else 8 if len(models) <= 24 else 4
    for name, datasets in pages(list(found), f"intervals_{metric.name}", most):
        yield Figure(name, caption, partial(draw, datasets))


def _is_near(value: float, intervals: Intervals) -> bool:
    low, high = np.nanmin([*intervals.values()]), np.nanmax([*intervals.values()])
    return bool(low - (high - low) / 2 <= value <= high + (high - low) / 2)


def one_panel(intervals: Intervals, name: str, xlabel: str, looks: Looks) -> tuple[Canvas, Axes]:
    labels = [short(model) for model in intervals]
    left, height = inches(labels) + 0.15, min(7.5, 0.23 * len(labels) + 0.1)
    canvas, [panel] = panels([name], height, xlabel, width=left + 2.8, left=left)
    for row, (model, values) in enumerate(intervals.items()):
        panel.plot(values, [row] * 3, **_bar(looks, model, slice(1, 2)))
    panel.set_ylim(len(labels) - 0.4, -0.6)
    panel.set_yticks(range(len(labels)), labels)
    panel.tick_params(axis="y", length=0)
    return canvas, panel


def _bar(looks: Looks, model: str, means: slice) -> dict[str, Any]:
    return looks[model].dot | {"linestyle": "-", "markevery": means}


def _many_panels(
    by_dataset: Mapping[str, Intervals],
    baselines: Mapping[str, float],
    models: Sequence[str],
    xlabel: str,
    looks: Looks,
) -> Canvas:
    """Lay all the panels out in one Axes, in inches down from the top, which is twice as fast."""
    count, labels = len(by_dataset), [short(model) for model in models]
    columns = min(count, 4 if len(models) > 10 else 2 if count == 4 else 3)
    left, between, above, below = inches(labels) + 0.15, 0.3, 0.27, 0.24
    across = min(2.2, (WIDTH - left + 0.1) / columns - between)
    step = min(_ROW, 7.5 / len(models))
    height = step * len(models) + 0.08
    width = left + columns * (across + between) - 0.1
    total = math.ceil(count / columns) * (above + height + below) + 0.22
    canvas = Canvas((width, total))
    axes = canvas.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(total, 0))
    axes.set_axis_off()
    rules, bars = [], {model: list[tuple[float, float]]() for model in models}
    for at, (dataset, intervals) in enumerate(by_dataset.items()):
        x = left + at % columns * (across + between)
        top = above + at // columns * (above + height + below)
        bottom, levels = top + height, top + 0.04 + step * (np.arange(len(models)) + 0.5)
        low, high = _limits([*np.ravel([*intervals.values()]), baselines.get(dataset, np.nan)])
        place = np.polynomial.Polynomial([x, across], domain=[low, high], window=[0, 1])
        name = short(dataset, int(15 * across) + 4)
        axes.text(x + across / 2, top - 0.06, name, ha="center", size=10)
        rules.append([(x, top), (x, bottom), (x + across, bottom)])
        for tick in MaxNLocator(3, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high):
            if low <= tick <= high:
                rules.append([(place(tick), bottom), (place(tick), bottom + 0.035)])
                axes.text(place(tick), bottom + 0.17, brief(tick), ha="center")
        if dataset in baselines:
            axes.plot([place(baselines[dataset])] * 2, [top, bottom], **_BASELINE)
        for model, label, y in zip(models, labels, levels, strict=True):
            if at % columns == 0:
                axes.text(x - 0.05, y + 0.04, label, ha="right")
            if model in intervals:
                bars[model] += [(end, y) for end in (*place(intervals[model]), np.nan)]
    for model, points in bars.items():
        if points:
            axes.plot(*np.transpose(points), **_bar(looks, model, slice(1, None, 4)))
    axes.add_collection(LineCollection(rules, colors="black", linewidths=0.6))
    axes.text((left + width - 0.2) / 2, total - 0.07, short(xlabel, 90), ha="center", size=10)
    return canvas


def _limits(values: Sequence[float]) -> tuple[float, float]:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    is_level = math.isclose(low, high, rel_tol=1e-5)
    margin = 0.06 * (abs(high) or 1 if is_level else high - low)
    return low - margin, high + margin

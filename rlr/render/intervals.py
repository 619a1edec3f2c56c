"""Values with their intervals, each as a row of a panel."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from rlr.core.prediction import Array
from rlr.render.canvas import WIDTH, Canvas, brief, inches, row_panel, short
from rlr.render.looks import GREY, Looks

# By model: the low end, the mean and the high end.
Intervals = Mapping[str, Array]

BASELINE: Any = {"color": GREY, "linestyle": "--", "linewidth": 0.8}
# In inches.
_ROW = 0.145


def one_panel(intervals: Intervals, name: str, xlabel: str, looks: Looks) -> tuple[Canvas, Axes]:
    canvas, panel = row_panel(name, intervals, xlabel, min(7.5, 0.23 * len(intervals) + 0.1), 2.8)
    for row, (model, values) in enumerate(intervals.items()):
        panel.plot(values, [row] * 3, **_bar(looks, model, slice(1, 2)))
    return canvas, panel


def _bar(looks: Looks, model: str, means: slice) -> dict[str, Any]:
    return looks[model].dot | {"linestyle": "-", "markevery": means}


def many_panels(
    by_dataset: Mapping[str, Intervals],
    baselines: Mapping[str, float],
    models: Sequence[str],
    xlabel: str,
    looks: Looks,
) -> Canvas:
    """Draw a panel for each dataset, all in one Axes, which is twice as fast as `panels`.

    The coordinates are inches from the figure's top left corner.
    """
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
            axes.plot([place(baselines[dataset])] * 2, [top, bottom], **BASELINE)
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

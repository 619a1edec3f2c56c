"""Values with their intervals, each as a row of a panel."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rlr.core.prediction import Array
from rlr.render.canvas import Canvas, brief, row_panel, short
from rlr.render.looks import GREY, Looks
from rlr.render.tiles import TileAxis, broken_line, tiles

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
    """Draw a panel for each dataset."""
    scales = [
        (name, _scale([*np.ravel([*intervals.values()]), baselines.get(name, np.nan)]))
        for name, intervals in by_dataset.items()
    ]
    rows = TileAxis(len(models) - 0.3, -0.7, dict(enumerate(map(short, models))))
    height = min(7.5, _ROW * len(models)) + 0.08
    canvas, axes, found = tiles(scales, rows, height, xlabel, columns=3 + (len(models) > 10))
    by_tile = dict(zip(by_dataset, found, strict=True))
    for name in filter(by_tile.get, baselines):
        axes.plot(*by_tile[name].place([baselines[name]] * 2, [rows.low, rows.high]), **BASELINE)
    for row, model in enumerate(models):
        bars = [
            np.transpose(by_tile[name].place(intervals[model], [row] * 3))
            for name, intervals in by_dataset.items()
            if model in intervals
        ]
        if bars:
            axes.plot(*broken_line(bars), **_bar(looks, model, slice(1, None, 4)))
    return canvas


def _scale(values: Sequence[float]) -> TileAxis:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    is_level = math.isclose(low, high, rel_tol=1e-5)
    margin = 0.06 * (abs(high) or 1 if is_level else high - low)
    low, high = low - margin, high + margin
    ticks = MaxNLocator(3, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    return TileAxis(low, high, {tick: brief(tick) for tick in ticks if low <= tick <= high})

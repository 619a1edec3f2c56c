"""Values with their intervals, each as a row of a panel."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from rlr.render.canvas import Canvas, brief, short
from rlr.render.looks import GREY, Look
from rlr.render.tiles import TileAxis, broken_line, tiles


def interval_panels(
    panels: Mapping[str, Mapping[str, ArrayLike]],
    rows: Mapping[str, Look],
    xlabel: str,
    baselines: Mapping[str, float],
) -> Canvas:
    """Draw a panel for each title, from each row's low end, value and high end.

    A panel's baseline is a dashed line.
    """
    bins, row_height = (3, 0.145) if len(panels) > 1 else (5, 0.22)
    scales = [
        (title, _scale([*np.ravel([*intervals.values()]), baselines.get(title, np.nan)], bins))
        for title, intervals in panels.items()
    ]
    y = TileAxis(len(rows) - 0.3, -0.7, dict(enumerate(map(short, rows))))
    height = min(7.5, row_height * len(rows)) + 0.08
    canvas, axes, found = tiles(scales, y, height, xlabel, columns=3 + (len(rows) > 10))
    by_title = dict(zip(panels, found, strict=True))
    for title in filter(by_title.get, baselines):
        line = by_title[title].place([baselines[title]] * 2, [y.low, y.high])
        axes.plot(*line, color=GREY, linestyle="--", linewidth=0.8)
    for at, (row, look) in enumerate(rows.items()):
        bars = [
            np.transpose(by_title[title].place(intervals[row], [at] * 3))
            for title, intervals in panels.items()
            if row in intervals
        ]
        if bars:
            stroke: Any = look.dot | {"linestyle": "-", "markevery": slice(1, None, 4)}
            axes.plot(*broken_line(bars), **stroke)
    return canvas


def _scale(values: Sequence[float], bins: int) -> TileAxis:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    is_level = math.isclose(low, high, rel_tol=1e-5)
    margin = 0.06 * (abs(high) or 1 if is_level else high - low)
    low, high = low - margin, high + margin
    ticks = MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    return TileAxis(low, high, {tick: brief(tick) for tick in ticks if low <= tick <= high})

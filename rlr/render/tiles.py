"""Many small panels in one Axes, which is several times as fast as an Axes for each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from rlr.core.prediction import Array
from rlr.render.canvas import WIDTH, Canvas, inches, short

# In inches.
_TICK, _ABOVE, _BELOW, _BETWEEN, _WIDEST = 0.035, 0.28, 0.22, 0.26, 2.9


@dataclass(frozen=True)
class TileAxis:
    low: float
    high: float
    ticks: Mapping[float, str]


@dataclass(frozen=True)
class Tile:
    """A panel's axes, and its place in inches from the figure's lower left corner."""

    x: TileAxis
    y: TileAxis
    left: float
    bottom: float
    width: float
    height: float

    def place(self, x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        """Return where to draw these values."""
        return (
            self.left + self.width * np.subtract(x, self.x.low) / (self.x.high - self.x.low),
            self.bottom + self.height * np.subtract(y, self.y.low) / (self.y.high - self.y.low),
        )


def tiles(
    panels: Sequence[tuple[str, TileAxis]],
    y: TileAxis,
    height: float,
    xlabel: str,
    ylabel: str = "",
    columns: int = 3,
) -> tuple[Canvas, Axes, list[Tile]]:
    """Frame a panel for each title and x axis. An axis that panels share is labelled once."""
    columns = 2 if len(panels) == 4 and columns == 3 else min(columns, len(panels))
    rows = math.ceil(len(panels) / columns)
    is_shared = all(x == panels[0][1] for _, x in panels)
    left = inches(list(y.ticks.values())) + 0.15 + 0.22 * bool(ylabel)
    across = min(_WIDEST, (WIDTH - left + 0.1) / columns - _BETWEEN)
    step = _ABOVE + height + _BELOW * (not is_shared)
    width = left + columns * (across + _BETWEEN) - 0.1
    total = rows * step + _BELOW * is_shared + 0.24

    canvas = Canvas((width, total))
    axes = canvas.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, total))
    axes.set_axis_off()
    found, rules = [], []
    for at, (title, x) in enumerate(panels):
        row, column = divmod(at, columns)
        start, top = left + column * (across + _BETWEEN), total - row * step - _ABOVE
        found.append(tile := Tile(x, y, start, top - height, across, height))
        name = short(title, int(17 * across) + 4)
        axes.text(start + across / 2, top + 0.06, name, ha="center")
        rules.append([(start, top), (start, tile.bottom), (start + across, tile.bottom)])
        places = tile.place(list(x.ticks), list(y.ticks))
        if not is_shared or row == rows - 1:
            for place, text in zip(places[0], x.ticks.values(), strict=True):
                rules.append([(place, tile.bottom), (place, tile.bottom - _TICK)])
                axes.text(place, tile.bottom - 0.07, text, ha="center", va="top")
        if column == 0:
            for place, text in zip(places[1], y.ticks.values(), strict=True):
                rules.append([(start, place), (start - _TICK, place)])
                axes.text(start - 0.06, place - 0.04, text, ha="right")
    axes.plot(*broken_line(rules), color="black", linewidth=0.6)
    axes.text((left + width - 0.16) / 2, 0.07, short(xlabel, 90), ha="center")
    axes.text(0.05, (total + _BELOW) / 2, short(ylabel, 45), va="center", rotation=90)
    return canvas, axes, found


def broken_line(parts: Sequence[ArrayLike]) -> Array:
    """Return the x and y of one line, with a gap after each list of points."""
    return np.vstack([np.vstack([points, [np.nan] * 2]) for points in parts]).T

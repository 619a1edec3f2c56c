"""A panel for each feature, showing what its values do to the prediction."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rlr.render.canvas import WIDTH, Canvas, inches, panels, short
from rlr.render.looks import FAINT, GREY, Look
from rlr.render.numbers import date_part
from rlr.topics.shared.diagnostic import MOST_LINES, MOST_ROWS, DatasetView
from rlr.topics.shared.findings import is_multiclass

_MISSING_VALUE = "(missing)"
_MOST_PANELS = 4


def shown_classes(view: DatasetView) -> list[str]:
    """Return the commonest classes in their order or, if there is one curve, a blank label."""
    counts = view.record.classes
    commonest = sorted(counts, key=lambda label: -counts[label])[:MOST_LINES]
    return [label for label in counts if label in commonest] if is_multiclass(view.record) else [""]


def feature_curves(view: DatasetView, model: str, rows: pd.DataFrame, ylabel: str) -> Canvas:
    """Draw the features of most effect, on one scale, from the columns at, class and value."""
    classes = shown_classes(view)
    looks = {
        label: Look(at) if label else view.findings.looks[model] for at, label in enumerate(classes)
    }
    rows = rows[rows["class"].isin(classes)]
    ends = rows.groupby(["feature", "class"], sort=False)["value"].agg(["min", "max"])
    sizes = (ends["max"] - ends["min"]).groupby("feature", sort=False).max()
    features = {name: rows[rows["feature"] == name] for name in sizes.nlargest(_MOST_PANELS).index}
    levels = {name: _levels(points) for name, points in features.items()}
    turned = [short(text, 16) for texts in levels.values() if _is_crowded(texts) for text in texts]
    canvas, axes = panels(
        list(features),
        1.35,
        ylabel=ylabel,
        columns=_MOST_PANELS,
        width=min(WIDTH, 1 + 2 * len(features)),
        left=0.5,
        between=0.25,
        below=max(0.22, 0.85 * inches(turned) + 0.1),
        legend={label: look.dotted_line for label, look in looks.items() if label},
    )
    axes[0].yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    for at, (panel, (name, points)) in enumerate(zip(axes, features.items(), strict=True)):
        if at:
            panel.sharey(axes[0])
        panel.tick_params(labelleft=not at)
        panel.grid(axis="y", color=FAINT, linewidth=0.5)
        panel.set_axisbelow(True)
        if levels[name]:
            _by_level(panel, points, levels[name], looks)
            continue
        _by_number(panel, points, looks)
        if as_date := date_part(part := view.record.date_parts.get(name)):
            # Few enough that their names fit.
            known = points.loc[points["at"] != _MISSING_VALUE, "at"].astype(float)
            places = [0.2, 0.8] if part == "days" else [0, 1 / 3, 2 / 3, 1]
            ticks = np.unique((known.min() + np.ptp(known) * np.array(places)).round())
            panel.set_xticks(ticks, list(map(as_date, ticks)))
    return canvas


def _levels(rows: pd.DataFrame) -> list[str]:
    """Return the categories to show, those of most effect, or nothing if the feature is numeric."""
    texts = list(rows["at"].unique())
    if texts != [_MISSING_VALUE] and all(
        _is_float(text) for text in texts if text != _MISSING_VALUE
    ):
        return []
    sizes = rows["value"].abs().groupby(rows["at"], sort=False).max()
    return [text for text in texts if text in sizes.nlargest(MOST_ROWS).index]


def _is_float(text: str) -> bool:
    """A number is stored as Python prints a float, unlike a category such as 7 or 007."""
    try:
        return math.isfinite(float(text)) and text == str(float(text))
    except ValueError:
        return False


def _is_crowded(levels: list[str]) -> bool:
    return len(levels) * (inches(levels) + 0.04) > 1.4


def _by_level(panel: Axes, rows: pd.DataFrame, levels: list[str], looks: dict[str, Look]) -> None:
    for at, (label, look) in enumerate(looks.items()):
        points = rows[rows["class"] == label].drop_duplicates("at").set_index("at").reindex(levels)
        x = np.arange(len(levels)) + 0.6 * ((at + 0.5) / len(looks) - 0.5)
        _dots(panel, x, points, look)
    labels = [short(text, 16) for text in levels]
    panel.set_xticks(range(len(levels)), labels, rotation=90 * _is_crowded(levels), size=8)
    panel.set_xlim(-0.6, len(levels) - 0.4)


def _by_number(panel: Axes, rows: pd.DataFrame, looks: dict[str, Look]) -> None:
    is_missing = rows["at"] == _MISSING_VALUE
    numbers = rows["at"].mask(is_missing).astype(float)
    beyond = numbers.max() + 0.18 * (numbers.max() - numbers.min() or 1)
    for label, look in looks.items():
        in_class = rows["class"] == label
        points, x = rows[in_class & ~is_missing], numbers[in_class & ~is_missing]
        stroke: Any = look.dotted_line if len(points) <= MOST_ROWS else look.line
        panel.plot(
            x, points["value"], markersize=2.5, **stroke | ({} if label else {"linestyle": "-"})
        )
        if "low" in points:
            panel.fill_between(
                x, points["low"], points["high"], color=look.colour, alpha=0.18, lw=0
            )
        _dots(panel, [beyond] * (in_class & is_missing).sum(), rows[in_class & is_missing], look)
    if is_missing.any():
        place: Any = {"transform": panel.get_xaxis_transform(), "ha": "center", "va": "bottom"}
        panel.text(beyond, 0.02, "missing", size=7, color=GREY, rotation=90, **place)


def _dots(panel: Axes, x: Any, rows: pd.DataFrame, look: Look) -> None:
    panel.plot(x, rows["value"], markersize=3.5, **look.dot)
    if "low" in rows and len(rows):
        panel.vlines(x, rows["low"], rows["high"], color=look.colour, linewidth=0.8)

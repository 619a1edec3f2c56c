"""Figures of a classifier's errors: three curves, and a large confusion matrix."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from rlr.render.canvas import Canvas, inches, label_axes, panels, short
from rlr.render.document import Figure
from rlr.render.looks import FAINT, GREY, Look
from rlr.topics.shared.diagnostic import MOST_LINES, DatasetView

# Of the models whose curves are drawn, the leader included.
_MOST_MODELS = 4
_MOST_NAMED_CLASSES = 50
Lines = list[tuple[Look, pd.DataFrame]]


def worst_classes(view: DatasetView, most: int) -> pd.DataFrame:
    """Return the leader's rows of `errors`: all in their order or, if too many, the worst."""
    rows = view.leader_rows("errors")
    return rows if len(rows) <= most else rows.sort_values("sensitivity", kind="stable")[:most]


def curves_figure(view: DatasetView) -> Iterator[Figure]:
    """Draw a line for each of the best models or, with several classes, for the leader's."""
    is_binary = view.record.target_type.has_positive_class
    if is_binary:
        shown = {model: view.findings.looks[model] for model in view.models[:_MOST_MODELS]}
        which = f"the best {len(shown)} models" * (len(shown) < len(view.models))
    else:
        classes = list(worst_classes(view, MOST_LINES)["class"])
        shown = {label: Look(at) for at, label in enumerate(classes)}
        is_all = len(shown) == len(view.record.classes)
        which = f"{view.leader}, on {'each class' if is_all else 'the classes that it misses most'}"

    def lines(table: str) -> dict[str, pd.DataFrame]:
        rows = view.rows(table, None if is_binary else view.leader)
        found = dict(list(rows.groupby("model" if is_binary else "class"))) if len(rows) else {}
        return {name: found[name] for name in shown if name in found}

    kinds = {
        "precision_recall": (_precision_recall, "Precision and recall"),
        "calibration": (_calibration, "Calibration"),
        "decision_curve": (_decision_curve, "Decision curve"),
    }
    if not (drawn := {table: by_name for table in kinds if (by_name := lines(table))}):
        return

    def draw() -> Canvas:
        canvas, axes = panels(
            [kinds[table][1] for table in drawn],
            1.7,
            left=0.55,
            between=0.65,
            below=0.42,
            legend={
                name: look.line
                for name, look in shown.items()
                if any(name in by_name for by_name in drawn.values())
            },
        )
        for panel, (table, by_name) in zip(axes, drawn.items(), strict=True):
            draw_panel, _ = kinds[table]
            draw_panel(panel, [(shown[name], rows) for name, rows in by_name.items()], is_binary)
        return canvas

    about = {
        "precision_recall": "Precision is how often an alarm is right, and recall the share of "
        "cases found.",
        "calibration": "Well calibrated probabilities lie on the diagonal."
        + f" The bars are {view.level} intervals." * is_binary,
        "decision_curve": "Net benefit weighs the cases found against the false alarms."
        + " A model helps where it beats both zero and acting on every row, in grey." * is_binary,
    }
    caption = f"Curves from the held-out rows{f' for {which}' * bool(which)}."
    yield Figure(view.name("curves"), " ".join([caption, *(about[name] for name in drawn)]), draw)


def _stroke(look: Look, at: int, first_leads: bool) -> dict[str, Any]:
    """Style the line at this position. Among models, the first is the leader and stands out."""
    width = 1.1 if not first_leads else 0.8 if at else 1.6
    return look.line | {"linewidth": width, "zorder": 3 if at else 4}


def _precision_recall(panel: Axes, lines: Lines, first_leads: bool) -> None:
    for at, (look, rows) in enumerate(lines):
        panel.plot(rows["recall"], rows["precision"], **_stroke(look, at, first_leads))
    panel.set(xlim=(0, 1.02), ylim=(0, 1.02))
    label_axes(panel, "Recall", "Precision", 0.3)


def _calibration(panel: Axes, lines: Lines, first_leads: bool) -> None:
    # A rare class's probabilities would otherwise huddle in a corner.
    top = max(rows[["predicted", "observed"]].max(axis=None) for _, rows in lines)
    top = min(1.02, 1.15 * max(top, lines[0][1]["observed_high"].max(), 0.01))
    panel.plot([0, 1], [0, 1], color=FAINT, linewidth=0.8)
    for at, (look, rows) in enumerate(lines):
        stroke = look.dot | _stroke(look, at, first_leads)
        panel.plot(rows["predicted"], rows["observed"], markersize=2.5, **stroke)
        if first_leads and not at:
            ends = rows["observed_low"], rows["observed_high"]
            panel.vlines(rows["predicted"], *ends, color=look.colour, linewidth=0.7)
    panel.set(xlim=(-0.02 * top, top), ylim=(-0.02 * top, top))
    label_axes(panel, "Predicted probability", "Observed share", 0.33)


def _decision_curve(panel: Axes, lines: Lines, first_leads: bool) -> None:
    top = max(max(rows["net_benefit"].max(), rows["act_on_all"].max()) for _, rows in lines)
    top = max(top, 0.001)
    useful = max(rows["threshold"].where(rows["net_benefit"] > 0, 0).max() for _, rows in lines)
    panel.axhline(0, color=GREY, linewidth=0.6)
    if first_leads:
        panel.plot(lines[0][1]["threshold"], lines[0][1]["act_on_all"], color=GREY, linewidth=0.8)
    for at, (look, rows) in enumerate(lines):
        panel.plot(rows["threshold"], rows["net_benefit"], **_stroke(look, at, first_leads))
    panel.set(xlim=(0, min(1, max(0.1, 1.2 * useful))), ylim=(-0.15 * top, 1.08 * top))
    label_axes(panel, "Threshold probability", "Net benefit", 0.4)


def confusion_figure(view: DatasetView) -> Figure:
    classes = [short(label, 22) for label in view.record.classes]
    k = len(classes)
    cells = view.leader_rows("confusion")["weight"].to_numpy().reshape(k, k)

    def draw() -> Canvas:
        is_named = k <= _MOST_NAMED_CLASSES
        side, room = min(5, 1.2 + 0.1 * k), 0.85 * inches(classes) * is_named + 0.15
        canvas, [panel] = panels(
            [""],
            side,
            "Predicted class",
            "True class",
            width=side + room + 1,
            left=room,
            below=room,
        )
        shares = 100 * cells / np.maximum(cells.sum(axis=1, keepdims=True), 1e-300)
        paint: Any = {"cmap": "Blues", "norm": PowerNorm(0.5, 0, 100), "interpolation": "none"}
        image = panel.imshow(shares, **paint)
        panel.set_anchor("W")
        ticks = range(k * is_named)
        panel.set_xticks(ticks, classes * is_named, rotation=90, size=8)
        panel.set_yticks(ticks, classes * is_named, size=8)
        panel.spines[:].set_visible(True)
        canvas.colorbar(image, panel.inset_axes((1.03, 0, 0.03, 1)), ticks=[0, 5, 25, 50, 100])
        return canvas

    caption = f"{view.leader}'s confusion matrix, in percent of each true class's held-out rows."
    return Figure(view.name("confusion"), caption, draw)

"""Figures of errors: three curves for a classifier, and residuals for a regressor."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.transforms import offset_copy

from rlr.report.diagnostics.case import MOST_LINES, Case
from rlr.report.diagnostics.tables import worst_classes
from rlr.report.document import Figure
from rlr.report.figures.canvas import FAINT, GREY, Canvas, Look, inches, panels, short

# The leader, and so many others.
_MOST_MODELS = 4
_MOST_NAMED_CLASSES = 50
Lines = list[tuple[Look, pd.DataFrame]]


def label_axes(panel: Axes, x: str, y: str, room: float = 0.36) -> None:
    """Name a panel's own axes. `room` is the inches that the y axis's numbers take."""
    for axis, text, place, shift in (
        (panel.xaxis, x, (0.5, 0), (0, -0.22)),
        (panel.yaxis, y, (0, 0.5), (-room, 0)),
    ):
        axis.set_label_text(short(text, 34))
        moved = offset_copy(panel.transAxes, cast("Canvas", panel.figure), shift[0], shift[1])
        axis.set_label_coords(place[0], place[1], moved)


def curves_figure(case: Case) -> Iterator[Figure]:
    """Draw a line for each of the best models or, with several classes, for the leader's."""
    is_binary = case.record.kind == "binary"
    if is_binary:
        shown = {model: case.looks[model] for model in case.models[:_MOST_MODELS]}
        which = f"the best {len(shown)} models" * (len(shown) < len(case.models))
    else:
        classes = list(worst_classes(case, MOST_LINES)["class"])
        shown = {label: Look(at) for at, label in enumerate(classes)}
        is_all = len(shown) == len(case.record.classes)
        which = f"{case.leader}, on {'each class' if is_all else 'the classes that it misses most'}"

    def lines(table: str) -> dict[str, pd.DataFrame]:
        rows = case.rows(table, None if is_binary else case.leader)
        found = dict(list(rows.groupby("model" if is_binary else "class"))) if len(rows) else {}
        return {name: found[name] for name in shown if name in found}

    kinds = {
        "precision_recall": (_precision_recall, "Precision and recall"),
        "calibration": (_calibration, "Calibration"),
        "decision_curve": (_decision_curve, "Decision curve"),
    }
    if not (drawn := {table: own for table in kinds if (own := lines(table))}):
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
                if any(name in own for own in drawn.values())
            },
        )
        for panel, (table, own) in zip(axes, drawn.items(), strict=True):
            kinds[table][0](panel, [(shown[name], rows) for name, rows in own.items()], is_binary)
        return canvas

    about = {
        "precision_recall": "Precision is the PPV that can be had at each recall, or sensitivity.",
        "calibration": "True probabilities lie on the diagonal; each point is an equal share of "
        f"the rows{f', and the bars are {case.level} intervals' * is_binary}.",
        "decision_curve": "Net benefit is hits less false alarms at the threshold's odds, for each "
        f"row{'; a model helps where it is above zero and acting on all, in grey' * is_binary}.",
    }
    caption = f"Curves from the held-out rows{f' for {which}' * bool(which)}."
    yield Figure(case.name("curves"), " ".join([caption, *(about[name] for name in drawn)]), draw)


def _stroke(look: Look, at: int, first_leads: bool) -> dict[str, Any]:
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


def confusion_figure(case: Case) -> Figure:
    classes = [short(label, 22) for label in case.record.classes]
    k = len(classes)
    cells = case.rows("confusion", case.leader)["weight"].to_numpy().reshape(k, k)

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

    caption = f"{case.leader}'s confusion matrix, in percent of each true class's held-out rows."
    return Figure(case.name("confusion"), caption, draw)


def residuals_figure(case: Case) -> Figure:
    points, bins = (case.rows(name, case.leader) for name in ("residual_points", "residual_bins"))
    ink, target = case.looks[case.leader].colour, case.record.target

    def draw() -> Canvas:
        canvas, [scatter, histogram] = panels(["", ""], 2.1, left=0.7, between=0.65, below=0.42)
        scatter.axhline(0, color=GREY, linewidth=0.8)
        dots: Any = {"color": ink, "markersize": 3.5, "alpha": 0.45, "markeredgewidth": 0}
        scatter.plot(points["predicted"], points["residual"], ".", **dots)
        scatter.plot(bins["predicted"], bins["mean_residual"], "k.-")
        scatter.plot(bins["predicted"], bins[["residual_5", "residual_95"]], "k--", linewidth=0.7)
        label_axes(scatter, f"Predicted {target}", "Residual", 0.48)
        histogram.hist(points["residual"], min(40, 5 + len(points) // 20), color=ink)
        histogram.axvline(0, color=GREY, linewidth=0.8)
        label_axes(histogram, "Residual", "Rows")
        return canvas

    return Figure(
        case.name("residuals"),
        f"{case.leader}'s residuals for {len(points):,} held-out rows. The lines follow the mean "
        "of all rows, and their 5th and 95th percentiles. Above zero, a prediction is too low.",
        draw,
    )

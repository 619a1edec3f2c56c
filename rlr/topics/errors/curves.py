"""A classifier's curves: precision and recall, calibration, and net benefit."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes

from rlr.render.canvas import Canvas, label_axes, panels
from rlr.render.document import Figure, joined
from rlr.render.looks import FAINT, GREY, Look
from rlr.topics.shared.diagnostic import MOST_LINES, DatasetView

_MOST_MODELS = 4
# By table: the columns of its x and y, their labels, and how to read its panel.
_PANELS = {
    "precision_recall": (
        ("recall", "precision"),
        ("Recall", "Precision"),
        "Precision is how often an alarm is right, and recall the share of cases found.",
    ),
    "calibration": (
        ("predicted", "observed"),
        ("Predicted probability", "Observed share"),
        "Well calibrated probabilities lie on the diagonal. Bars are one line's intervals.",
    ),
    "decision_curve": (
        ("threshold", "net_benefit"),
        ("Threshold probability", "Net benefit"),
        "Net benefit weighs the cases found against the false alarms. A model helps where it beats "
        "both zero and acting on every row, in grey.",
    ),
}


def worst_classes(view: DatasetView, most: int) -> pd.DataFrame:
    """Return the leader's rows of `errors`: all in their order or, if too many, the worst."""
    rows = view.leader_rows("errors")
    return rows if len(rows) <= most else rows.sort_values("sensitivity", kind="stable")[:most]


def curves_figure(view: DatasetView) -> Iterator[Figure]:
    """Draw a line for each of the best models or, with several classes, for the leader's worst."""
    if view.record.target_type.has_positive_class:
        key, rows_of, whose = "model", view.rows, "the best models"
        looks = {model: view.findings.looks[model] for model in view.models[:_MOST_MODELS]}
    else:
        key, rows_of, whose = "class", view.leader_rows, f"{view.leader}'s hardest classes"
        looks = {c: Look(at) for at, c in enumerate(worst_classes(view, MOST_LINES)["class"])}
    tables = {name: rows[rows[key].isin(looks)] for name in _PANELS if len(rows := rows_of(name))}
    tables = {name: rows for name, rows in tables.items() if len(rows)}

    def draw() -> Canvas:
        drawn = {name for rows in tables.values() for name in rows[key]}
        legend = {name: look.line for name, look in looks.items() if name in drawn}
        titles = [""] * len(tables)
        canvas, axes = panels(titles, 1.7, left=0.6, between=0.65, below=0.42, legend=legend)
        for panel, (table, rows) in zip(axes, tables.items(), strict=True):
            (x, y), labels, _ = _PANELS[table]
            lines = dict(list(rows.groupby(key, sort=False)))
            for name, line in lines.items():
                panel.plot(line[x], line[y], **legend[name])
            label_axes(panel, *labels, 0.4)
            if table == "calibration":
                _frame_calibration(panel, rows, next(iter(lines.values())))
            elif table == "decision_curve":
                _frame_decisions(panel, rows)
            else:
                panel.set(xlim=(0, 1.02), ylim=(0, 1.02))
        return canvas

    if tables:
        about = (_PANELS[table][2] for table in tables)
        yield Figure(view.name("curves"), joined(f"Held-out curves of {whose}.", *about), draw)


def _frame_calibration(panel: Axes, rows: pd.DataFrame, first: pd.DataFrame) -> None:
    panel.plot([0, 1], [0, 1], color=FAINT, linewidth=0.8, zorder=1)
    ends = first["observed_low"], first["observed_high"]
    panel.vlines(first["predicted"], *ends, color=panel.lines[0].get_color(), linewidth=0.7)
    # A rare class's probabilities would otherwise huddle in a corner.
    top = min(1.02, 1.15 * max(0.01, rows[["predicted", "observed", "observed_high"]].max().max()))
    panel.set(xlim=(-0.02 * top, top), ylim=(-0.02 * top, top))


def _frame_decisions(panel: Axes, rows: pd.DataFrame) -> None:
    panel.axhline(0, color=GREY, linewidth=0.6)
    for _, line in rows.drop_duplicates(["class", "threshold"]).groupby("class"):
        panel.plot(line["threshold"], line["act_on_all"], color=GREY, linewidth=0.8, zorder=1)
    top = max(0.001, rows[["net_benefit", "act_on_all"]].max().max())
    useful = rows["threshold"].where(rows["net_benefit"] > 0, 0).max()
    panel.set(xlim=(0, min(1, max(0.1, 1.2 * useful))), ylim=(-0.15 * top, 1.08 * top))

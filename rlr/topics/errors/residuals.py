"""A regressor's errors. A residual is the true value less the predicted one."""

from typing import Any

import numpy as np
import pandas as pd

from rlr.render.canvas import Canvas, label_axes, panels, tame_skew
from rlr.render.document import Block, Figure, TableBlock
from rlr.render.looks import GREY
from rlr.render.numbers import three_digits, with_interval
from rlr.stats.errors import residual_bins, residual_summary
from rlr.stats.held_out import HeldOut
from rlr.topics.shared.diagnostic import DatasetView, ModelTables

_MOST_POINTS = 1000


def model_tables(held_out: HeldOut, alpha: float) -> ModelTables:
    yield "residuals", pd.DataFrame([residual_summary(held_out, alpha)])
    yield "residual_bins", pd.DataFrame(residual_bins(held_out, alpha))
    # A sample of the rows, each as it was first held out. Every model gets the same.
    first = np.unique(held_out.row, return_index=True)[1]
    kept = np.sort(np.random.default_rng(0).permutation(len(first))[:_MOST_POINTS])
    sample = held_out.at(first[kept])
    points = {"row": sample.row, "predicted": sample.prediction.predicted}
    yield "residual_points", pd.DataFrame(points | {"residual": sample.residuals})


def sentences(view: DatasetView) -> list[str]:
    """Give the leader's typical error, and its bias if that is beyond chance."""
    row = view.leader_rows("residuals").iloc[0]
    show = three_digits([row["median_error"], row["error_90"]])
    typical = (
        f"{view.leader} predicts {view.record.target} to within {show(row['median_error'])} for "
        f"half of the held-out rows, and to within {show(row['error_90'])} for nine in ten."
    )
    if not row["mean_residual_low"] * row["mean_residual_high"] > 0:
        return [typical]
    side, size = "low" if row["mean_residual"] > 0 else "high", abs(row["mean_residual"])
    return [typical, f"On average it predicts {three_digits([size])(size)} too {side}."]


def blocks(view: DatasetView) -> list[Block]:
    return [_table(view), _figure(view)]


def _table(view: DatasetView) -> TableBlock:
    rows = {model: summary.iloc[0] for model, summary in view.by_model("residuals")}
    show = three_digits([row["median_error"] for row in rows.values()])
    sizes = ("median_error", "error_90", "largest_error")
    return TableBlock(
        view.name("residuals"),
        f"How far off the predictions of {view.record.target} are, for half of the held-out rows, "
        "for nine in ten, and at worst. A residual is the true value minus the predicted one. Its "
        f"mean has a {view.level} interval.",
        ["Model", "Half", "Nine in ten", "Largest", "Mean residual"],
        [
            [model, *(show(row[size]) for size in sizes), with_interval(row, "mean_residual", show)]
            for model, row in rows.items()
        ],
    )


def _figure(view: DatasetView) -> Figure:
    points, bins = (view.leader_rows(name) for name in ("residual_points", "residual_bins"))
    ink, target = view.findings.looks[view.leader].colour, view.record.target

    def draw() -> Canvas:
        canvas, [scatter, histogram] = panels(["", ""], 2.1, left=0.7, between=0.65, below=0.42)
        scatter.axhline(0, color=GREY, linewidth=0.8)
        dots: Any = {"color": ink, "markersize": 3.5, "alpha": 0.45, "markeredgewidth": 0}
        scatter.plot(points["predicted"], points["residual"], ".", **dots)
        scatter.plot(bins["predicted"], bins["mean_residual"], "k.-")
        scatter.plot(bins["predicted"], bins[["residual_5", "residual_95"]], "k--", linewidth=0.7)
        label_axes(scatter, f"Predicted {target}", "Residual", 0.48)
        tame_skew(scatter, "x", points["predicted"])
        tame_skew(scatter, "y", points["residual"])
        tame_skew(histogram, "x", points["residual"])
        # Bins that are equally wide as they are drawn.
        scale = histogram.xaxis.get_transform()
        drawn = scale.transform(points["residual"].to_numpy())
        edges = np.histogram_bin_edges(drawn, min(40, 5 + len(points) // 20))
        histogram.hist(points["residual"], list(scale.inverted().transform(edges)), color=ink)
        histogram.axvline(0, color=GREY, linewidth=0.8)
        label_axes(histogram, "Residual", "Rows")
        return canvas

    return Figure(
        view.name("residuals"),
        f"{view.leader}'s residuals for {len(points):,} held-out rows. The lines follow the mean "
        "of all rows, and their 5th and 95th percentiles. Above zero, a prediction is too low.",
        draw,
    )

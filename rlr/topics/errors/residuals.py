"""A regressor's errors. A residual is the true value less the predicted one."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rlr.render.canvas import Canvas, panels, tame_skew
from rlr.render.document import Block, Figure, ModelName, Paragraph, joined
from rlr.render.looks import GREY
from rlr.render.numbers import three_digits
from rlr.render.tables import frame_table
from rlr.stats.errors import residual_bins, residual_summary
from rlr.stats.held_out import HeldOut
from rlr.topics.shared.diagnostic import DatasetView, Diagnostic, ModelTables

_MOST_POINTS = 1000


class Residuals(Diagnostic):
    title, table_name = "How far off a model is", "residuals"

    def model_tables(self, dataset: str, model: str, held_out: HeldOut) -> ModelTables:
        if held_out.classes:
            return
        yield "residuals", pd.DataFrame([residual_summary(held_out, self.findings.rules.alpha)])
        yield "residual_bins", pd.DataFrame(residual_bins(held_out, self.findings.rules.alpha))
        # A sample of the rows, each as it was first held out. Every model gets the same.
        first = np.unique(held_out.row, return_index=True)[1]
        kept = np.sort(np.random.default_rng(0).permutation(len(first))[:_MOST_POINTS])
        sample = held_out.at(first[kept])
        points = {"row": sample.row, "predicted": sample.prediction.predicted}
        yield "residual_points", pd.DataFrame(points | {"residual": sample.residuals})

    def dataset_headline(self, view: DatasetView) -> str:
        half, most = view.leader_rows("residuals").iloc[0][["median_error", "error_90"]]
        show = three_digits([half, most])
        return (
            f"{view.leader} predicts {view.record.target} to within {show(half)} for half of the "
            f"held-out rows, and to within {show(most)} for nine in ten."
        )

    def dataset_blocks(self, view: DatasetView) -> Iterator[Block]:
        rows = view.rows("residuals")
        show = three_digits(rows["median_error"])
        yield Paragraph(joined(self.dataset_headline(view), _bias(rows.iloc[0])))
        yield frame_table(
            view.name("residuals"),
            f"How far off the predictions of {view.record.target} are, for half of the held-out "
            "rows, for nine in ten, and at worst. A residual is the true value minus the predicted "
            f"one. Its mean has a {view.level} interval."
            + " Rows count by their weights."
            * view.record.weighted,
            rows,
            {
                "Model": ("model", ModelName),
                "Half": ("median_error", show),
                "Nine in ten": ("error_90", show),
                "Largest": ("largest_error", show),
                "Mean residual": ("mean_residual", show),
            },
        )
        yield _figure(view)


def _bias(row: pd.Series) -> str:
    """Give the mean residual, if it is beyond chance."""
    side, size = "low" if row["mean_residual"] > 0 else "high", abs(row["mean_residual"])
    is_clear = bool(row["mean_residual_low"] * row["mean_residual_high"] > 0)
    return f"On average it predicts {three_digits([size])(size)} too {side}." * is_clear


def _figure(view: DatasetView) -> Figure:
    points, bins = (view.leader_rows(name) for name in ("residual_points", "residual_bins"))

    def draw() -> Canvas:
        canvas, [panel] = panels([""], 2.3, f"Predicted {view.record.target}", "Residual", left=0.5)
        panel.axhline(0, color=GREY, linewidth=0.8)
        ink = view.findings.looks[view.leader].colour
        panel.plot(points["predicted"], points["residual"], ".", color=ink, alpha=0.45, mew=0)
        panel.plot(bins["predicted"], bins["mean_residual"], "k.-")
        panel.plot(bins["predicted"], bins[["residual_5", "residual_95"]], "k--", linewidth=0.7)
        tame_skew(panel, "x", points["predicted"])
        tame_skew(panel, "y", points["residual"])
        return canvas

    return Figure(
        view.name("residuals"),
        f"{view.leader}'s residuals for {len(points):,} held-out rows. The lines follow the mean "
        "of all rows, and their 5th and 95th percentiles. Above zero, a prediction is too low.",
        draw,
    )

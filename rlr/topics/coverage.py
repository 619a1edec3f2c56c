"""Prediction intervals: how often they held the true value, and how wide they were."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rlr.messages.wording import listed
from rlr.render.document import Block, ModelName, Paragraph
from rlr.render.numbers import RATE, percent, three_digits
from rlr.render.tables import Columns, frame_table
from rlr.stats.held_out import HeldOut, positions_by_code
from rlr.stats.intervals import share_interval
from rlr.topics.shared.diagnostic import DatasetView, Diagnostic, ModelTables
from rlr.topics.shared.topic import MOST_NAMED, Caveat, Gravity

_FIFTHS = ("lowest", "second", "third", "fourth", "highest")
# A shortfall that is beyond chance gets a caveat if it is over this.
_TOLERANCE = 0.02


class Coverage(Diagnostic):
    title, table_name = "Prediction intervals", "interval_coverage"

    @property
    def _level(self) -> float:
        return self.findings.spec.interval or 0

    def applies_to(self, dataset: str) -> bool:
        has_classes = self.manifest.datasets[dataset].target_type.has_classes
        return bool(self._level) and not has_classes

    def model_tables(self, dataset: str, model: str, held_out: HeldOut) -> ModelTables:
        if "lower" not in held_out.prediction.outputs:  # It was joined from another run.
            return
        predicted = held_out.prediction.predicted
        fifth = np.searchsorted(np.percentile(predicted, [20, 40, 60, 80]), predicted)
        parts = {"all": held_out} | {
            name: held_out.at(rows)
            for name, rows in zip(_FIFTHS, positions_by_code(fifth), strict=False)
            if held_out.weight[rows].any()
        }
        rows = [{"part": name} | self._row(part) for name, part in parts.items()]
        yield self.table_name, pd.DataFrame(rows)

    def _row(self, held_out: HeldOut) -> dict[str, float]:
        lower, upper = (held_out.prediction.outputs[end] for end in ("lower", "upper"))
        is_covered = (lower <= held_out.y) & (held_out.y <= upper)
        coverage = share_interval(is_covered, True, held_out, self.findings.rules.alpha)
        width = np.average(upper - lower, weights=held_out.weight)
        return {"rows": held_out.count(), **coverage.named("coverage"), "width": width}

    def dataset_headline(self, view: DatasetView) -> str:
        if (rows := view.leader_rows(self.table_name)).empty:
            return ""
        width, coverage = rows.iloc[0][["width", "coverage"]]
        intervals = f"{view.leader}'s {100 * self._level:g}% intervals"
        if not np.isfinite(width):
            return f"There are too few independent rows to give {intervals} a finite width."
        return (
            f"{intervals} for {view.record.target} are {three_digits(width)(width)} wide on "
            f"average. They held the true value for {percent(coverage)} of the held-out rows."
        )

    def dataset_blocks(self, view: DatasetView) -> Iterator[Block]:
        rows = view.rows(self.table_name)
        fifths = rows.pivot(index="model", columns="part", values="coverage")
        rows = rows[rows["part"] == "all"].join(fifths.reindex(columns=_FIFTHS), on="model")
        columns: Columns = {"Model": ("model", ModelName), "Coverage": ("coverage", RATE)}
        columns["Width"] = "width", three_digits(rows["width"])
        yield Paragraph(self.dataset_headline(view))
        yield frame_table(
            view.name(self.table_name),
            f"Coverage is the percentage of held-out rows that the intervals held, with its own "
            f"{view.level} interval. Width is their mean. The last five columns give the coverage "
            "in each fifth of the rows, from the lowest predictions to the highest.",
            rows,
            columns | {name.capitalize(): (name, RATE) for name in _FIFTHS},
        )

    def caveats(self) -> Iterator[Caveat]:
        table, level = self.table, self._level
        short = table[(table["part"] == "all") & (table["coverage_high"] < level - _TOLERANCE)]
        cells = [f"{r.model} on {r.dataset} ({percent(r.coverage)})" for r in short.itertuples()]
        if cells:
            text = f"The {100 * level:g}% intervals were too narrow, and held too few rows, for"
            yield Caveat(Gravity.MISLEADING, f"{text} {listed(cells, MOST_NAMED)}.")

    def methods(self) -> Iterator[str]:
        yield (
            "Prediction intervals are split conformal, from the validation errors in bins of the "
            "predicted value. Groups, periods and weights count by their effective number of rows."
        )

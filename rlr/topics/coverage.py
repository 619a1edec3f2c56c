"""Prediction intervals: how often they held the true value, and how wide they were."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rlr.messages.wording import listed
from rlr.render.document import Block, ModelName, Paragraph, TableBlock
from rlr.render.numbers import RATE, percent, three_digits, with_interval
from rlr.stats.held_out import HeldOut, positions_by_code
from rlr.stats.intervals import share_interval
from rlr.topics.shared.diagnostic import DatasetView, Diagnostic, ModelTables
from rlr.topics.shared.topic import MOST_NAMED, Caveat, Gravity

_TABLE = "interval_coverage"
_FIFTHS = ("lowest", "second", "third", "fourth", "highest")
# A shortfall that is beyond chance gets a caveat if it is over this.
_TOLERANCE = 0.02


class Coverage(Diagnostic):
    title = "Prediction intervals"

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
        yield _TABLE, pd.DataFrame([{"part": name} | self._row(parts[name]) for name in parts])

    def _row(self, held_out: HeldOut) -> dict[str, float]:
        lower, upper = (held_out.prediction.outputs[end] for end in ("lower", "upper"))
        is_covered = (lower <= held_out.y) & (held_out.y <= upper)
        return {
            "rows": held_out.count(),
            **share_interval(is_covered, True, held_out, self.findings.rules.alpha).named(
                "coverage"
            ),
            "width": np.average(upper - lower, weights=held_out.weight),
        }

    def dataset_headline(self, view: DatasetView) -> str:
        if (rows := view.leader_rows(_TABLE)).empty:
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
        if not (by_model := dict(view.by_model(_TABLE))):
            return
        yield from map(Paragraph, filter(None, [self.dataset_headline(view)]))
        show = three_digits([rows["width"].iloc[0] for rows in by_model.values()])
        yield TableBlock(
            view.name(_TABLE),
            f"Coverage is the percentage of held-out rows that the intervals held, with its own "
            f"{view.level} interval. Width is their mean. The last five columns give the coverage "
            "in each fifth of the rows, from the lowest predictions to the highest.",
            ["Model", "Coverage", "Width", *map(str.capitalize, _FIFTHS)],
            [
                [
                    ModelName(model),
                    with_interval(rows.iloc[0], "coverage", RATE),
                    show(rows["width"].iloc[0]),
                    *map(RATE, rows.set_index("part")["coverage"].reindex(_FIFTHS)),
                ]
                for model, rows in by_model.items()
            ],
        )

    def caveats(self) -> Iterator[Caveat]:
        if (table := self.findings.tables.get(_TABLE)) is None:
            return
        level = self._level
        short = table[(table["part"] == "all") & (table["coverage_high"] < level - _TOLERANCE)]
        cells = [f"{r.model} on {r.dataset} ({percent(r.coverage)})" for r in short.itertuples()]
        if cells:
            text = f"The {100 * level:g}% intervals were too narrow, and held too few rows, for"
            yield Caveat(Gravity.MISLEADING, f"{text} {listed(cells, MOST_NAMED)}.")

    def methods(self) -> Iterator[str]:
        if _TABLE in self.findings.tables:
            yield (
                "Prediction intervals are split conformal, from the validation errors in bins of "
                "the predicted value. Groups, periods and weights count by their effective number "
                "of rows."
            )

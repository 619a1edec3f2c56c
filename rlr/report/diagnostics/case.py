"""One dataset's diagnostics, and how their numbers are printed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from rlr.analysis.findings import Findings
from rlr.analysis.units import magnitude
from rlr.core.metrics import METRICS, Metric
from rlr.report.figures.canvas import Looks, file_name
from rlr.report.wording import MISSING, Digits, level, number
from rlr.results.manifest import DatasetRecord

# Of a table's rows, or a figure's. The CSV files have all.
MOST_ROWS = 12
# Of the lines in one panel.
MOST_LINES = 6
RATE = Digits(1, in_percent=True)


@dataclass(frozen=True, eq=False)
class Case:
    findings: Findings
    dataset: str
    looks: Looks

    @property
    def record(self) -> DatasetRecord:
        return self.findings.run.manifest.datasets[self.dataset]

    @property
    def models(self) -> list[str]:
        """Best first."""
        return self.findings.diagnostics.models[self.dataset]

    @property
    def leader(self) -> str:
        return self.models[0]

    @property
    def level(self) -> str:
        return level(self.findings.run.manifest.config["alpha"])

    @property
    def is_repeated(self) -> bool:
        splits = self.findings.run.splits
        return bool(splits.loc[splits["dataset"] == self.dataset, "row"].duplicated().any())

    def rows(self, table: str, model: str | None = None) -> pd.DataFrame:
        return self.findings.diagnostics.of(table, self.dataset, model)

    def by_model(self, table: str) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield the models that have rows in a table, best first."""
        return ((m, rows) for m in self.models if not (rows := self.rows(table, m)).empty)

    def shuffled_by(self, model: str) -> Metric:
        """Return the metric of a model's importances, which need not be one of the study's."""
        name = self.rows("importances", model)["metric"].iloc[0]
        return (METRICS | self.findings.metrics)[name]

    def name(self, stem: str) -> str:
        """Name a table or a figure."""
        return f"{stem}_{file_name(self.dataset, list(self.findings.run.manifest.datasets))}"


def cases(findings: Findings, looks: Looks) -> list[Case]:
    return [Case(findings, dataset, looks) for dataset in findings.diagnostics.models]


def with_interval(row: Any, name: str, show: Callable[[float], str]) -> str:
    """Print the columns NAME, NAME_low and NAME_high."""
    value, low, high = (row[name + end] for end in ("", "_low", "_high"))
    if math.isnan(value) or math.isnan(low):
        return show(value)
    return f"{show(value)} ({show(low)}{' to ' if low < 0 else '–'}{show(high)})"


def count(rows: float) -> str:
    """An average over repeats keeps a decimal where rounding would hide much of it."""
    return number(rows, 1 if rows < 10 and rows != round(rows) else 0)


def percent(share: float) -> str:
    """Print a share for a sentence. Only all is 100%, and only none is 0%."""
    if math.isnan(share):
        return MISSING
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{100 * share:.{1 if 0 < share < 0.1 or 0.99 < share < 1 else 0}f}%"


def three_digits(values: Any) -> Digits:
    return Digits(max(0, 2 - math.floor(math.log10(magnitude(values)))))

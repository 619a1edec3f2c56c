"""A run as people see it: the files of its report, and its view from Python."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import pandas as pd

from rlr.messages.errors import did_you_mean
from rlr.results.folder import claim
from rlr.results.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rlr.render.files import Report

_Item = TypeVar("_Item")


class Results(Run):
    """What `run`, `benchmark` and `load` return. It shows its report's verdict and main table."""

    def table(self, name: str) -> pd.DataFrame:
        """Return the report's tables/NAME.csv. An unknown name raises a KeyError that lists all."""
        return _named(self._report.tables, name, "table").reset_index(drop=True)

    def leaderboard(self) -> pd.DataFrame:
        """Return the leaderboard by model, best first, with CPU seconds for 1,000 rows."""
        assert self._report.times is not None
        rates = self._report.times.filter(like="per_1000")
        return self.table("leaderboard").set_index("model").join(rates)

    def figure(self, name: str) -> "Figure":
        """Draw the report's figures/NAME anew. An unknown name raises a KeyError that lists all."""
        from rlr.render.canvas import style

        with style():
            return _named(self._report.figures, name, "figure").draw()

    @cached_property
    def _report(self) -> "Report":
        return compose(self)

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds the tables themselves, since the folder may not last."""
        self.load_whole()
        return {
            name: value for name, value in vars(self).items() if name not in ("_report", "study")
        }

    def __repr__(self) -> str:
        from rlr.render.text import to_text

        return to_text(self._report.document)

    def _repr_html_(self) -> str:
        from rlr.render.html import to_fragment

        return to_fragment(self._report.document)


def render(run: Run) -> dict[str, bytes]:
    """Return the report's files by name. The terminal shows summary.txt."""
    from rlr.render.files import to_files

    return to_files(compose(run))


def compose(run: Run) -> "Report":
    # Imported late: a caller that only reads scores need not wait for matplotlib.
    from rlr.paper.supplement import Paper
    from rlr.topics.report import study_report

    return study_report(run, Paper)


def _named(items: Mapping[str, _Item], name: str, noun: str) -> _Item:
    if name not in items:
        known = ", ".join(items) or "none"
        raise KeyError(
            f"this study has no {noun} {name!r}.{did_you_mean(name, items)} It has: {known}"
        )
    return items[name]


def report_again(path: Path) -> None:
    run = Run(path)
    run.check()
    with claim(path, "report") as folder:
        folder.replace_report(render(run))

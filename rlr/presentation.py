"""A run as people see it: the files of its report, and its view from Python."""

from rlr.analysis.findings import analyse
from rlr.report.render import render_run
from rlr.results.run import Run


class Results(Run):
    """What `run`, `benchmark` and `load` return."""


def render(run: Run) -> dict[str, bytes]:
    """Return the report's files by name. The terminal shows summary.txt."""
    report = render_run(analyse(run))
    return {**report.files, "summary.txt": "\n\n".join(report.summary).encode()}

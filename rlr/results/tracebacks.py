"""A run's failures, grouped by their cause."""

import re
from collections.abc import Iterator

from rlr.messages.wording import counted, listed
from rlr.results.run import Run

_MOST_SHOWN = 10


def tracebacks(run: Run) -> Iterator[str]:
    """Describe each cause once. It is a model and a stack of calls, whatever the message says."""
    rows = run.tasks[run.tasks["status"] != "ok"]
    # What a budget cut short is no fault, and the report names it.
    rows = rows[~(rows["out_of_budget"] & (rows["status"] == "timeout"))]
    causes = [
        "".join(re.findall(r"File .*", traceback)) or error
        for traceback, error in zip(rows["traceback"], rows["error"], strict=True)
    ]
    groups = list(rows.assign(cause=causes).groupby(["model", "cause"], sort=False))
    for (model, _), tasks in groups[:_MOST_SHOWN]:
        first = tasks.iloc[0]
        what = "lost some candidates" if (tasks["status"] == "partial").all() else "failed"
        where = f"{counted(len(tasks), 'task')}, on {listed(tasks['dataset'].unique())}"
        error, traceback = first["error"], first["traceback"].rstrip()
        is_told = error in " ".join(traceback.split())
        yield f"{model} {what} in {where}:{'' if is_told else f' {error}'}\n{traceback}".rstrip()
    if len(groups) > _MOST_SHOWN:
        yield f"{len(groups) - _MOST_SHOWN} more causes are in tasks.csv."

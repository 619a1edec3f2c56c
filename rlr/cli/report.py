"""The command report. It stands apart because it need not wait for scikit-learn to load."""

from argparse import Namespace
from pathlib import Path

from rlr.system.importing import preload
from rlr.workflow.presentation import report_again


def report(arguments: Namespace) -> None:
    preload("rlr.paper.supplement")
    report_again(arguments.folder)
    announce(arguments.folder)


def announce(out: Path) -> None:
    print(f"Wrote {out / 'report.md'} and {out / 'report.html'}.\n")
    print((out / "summary.txt").read_text(encoding="utf-8").rstrip())

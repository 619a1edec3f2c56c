"""The commands report and merge, which need only run folders."""

from argparse import Namespace
from pathlib import Path

from rlr.workflow.study import merge_folders, report_again


def report(arguments: Namespace) -> None:
    report_again(arguments.folder)
    announce(arguments.folder)


def merge(arguments: Namespace) -> None:
    merge_folders(arguments.folders, arguments.out)
    announce(arguments.out)


def announce(out: Path) -> None:
    print(f"Wrote {out / 'report.md'} and {out / 'report.html'}.\n")
    print((out / "summary.txt").read_text(encoding="utf-8").rstrip())

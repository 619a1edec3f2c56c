"""The command diff."""

from argparse import Namespace

from rlr.results.run import Run
from rlr.workflow.diff import changes


def diff(arguments: Namespace) -> None:
    before, after = map(Run, arguments.folders)
    print("From {} to {}".format(*arguments.folders), *changes(before, after), sep="\n")

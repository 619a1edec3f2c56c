"""The command verify."""

from argparse import Namespace

from rlr.workflow.fitting import Options
from rlr.workflow.verifying.verify import verify_folder


def verify(arguments: Namespace) -> int:
    verdict = verify_folder(
        arguments.folder, arguments.all, arguments.trust, Options(arguments.jobs)
    )
    print(*verdict.lines(), sep="\n")
    return verdict.status

"""Run one command, and turn whatever stops it into a message and an exit status."""

import gc
import importlib
import io
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from rlr.cli.arguments import make_parser
from rlr.messages.errors import InputError
from rlr.system.importing import import_quickly

# Only the module of the command that was asked for is imported, so that --help is instant.
_COMMANDS = {
    "rlr.cli.studies": ("run", "check", "merge"),
    "rlr.cli.report": ("report",),
    "rlr.cli.models": ("fit", "predict", "score"),
    "rlr.cli.export": ("export",),
    "rlr.cli.verify": ("verify",),
    "rlr.cli.diff": ("diff",),
    "rlr.cli.compare": ("compare",),
    "rlr.cli.starters": ("init", "datasets"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 on success, 1 if a task or check failed, 2 for bad input, and 128 + a signal."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = make_parser()
    previous = signal.signal(signal.SIGTERM, _interrupt)
    command = None
    try:
        arguments = parser.parse_args(argv)
        command = arguments.command
        if arguments.version:
            print("rlr", importlib.import_module("importlib.metadata").version("rlr"))
            return 0
        if command is None:
            parser.print_help()
            return 2
        [module] = [name for name, commands in _COMMANDS.items() if command in commands]
        return getattr(import_quickly(module), command)(arguments) or 0
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except BrokenPipeError:
        return 128 + 13  # SIGPIPE, which Windows does not define.
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        cause = error.strerror or error
        print(
            f"{place}{cause}. Check the path, its permissions and the free space.", file=sys.stderr
        )
        return 2
    except KeyboardInterrupt as stop:
        kept = " Finished tasks are kept: the same command goes on from there."
        print(f"\nStopped.{kept * (command == 'run')}", file=sys.stderr)
        return 128 + (stop.args[0] if stop.args else signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, previous)


def console() -> NoReturn:
    status = main()
    # The interpreter would spend a third of a second collecting what the exit frees anyway.
    gc.freeze()
    sys.exit(status)


def _interrupt(number: int, _: object) -> NoReturn:
    raise KeyboardInterrupt(number)

"""The commands and their flags."""

import argparse
import math
from collections.abc import Callable
from typing import Any

from rlr.messages.errors import InputError
from rlr.system.files import user_path


def _column(text: str) -> str | int:
    is_position = text.isascii() and text.isdigit() and str(int(text)) == text
    return int(text) if is_position else text


def _within(kind: type, low: float, high: float, expected: str) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            if low <= (value := kind(text)) <= high:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {expected}, not {text!r}")

    return convert


_MANY: dict[str, Any] = {"nargs": "+", "action": "extend"}
_COLUMN: dict[str, Any] = {"type": _column, "metavar": "COLUMN"}
_COLUMNS = _COLUMN | _MANY
_FILE: dict[str, Any] = {"type": user_path, "metavar": "FILE"}
_FOLDER: dict[str, Any] = _FILE | {"metavar": "DIR"}
_MODEL: dict[str, Any] = _FILE | {"metavar": "MODEL"}
_OUT: dict[str, Any] = _FOLDER | {"help": "default: reports/ and the file's name"}
_TRUST: dict[str, Any] = {"action": "store_true", "help": "let the model's file run its own code"}
_TRUTH: dict[str, Any] = {
    "type": str.lower,
    "choices": ["true", "false"],
    "nargs": "?",
    "const": "true",
}
_JOBS: dict[str, Any] = {
    "type": _within(int, 1, math.inf, "1 or more"),
    "metavar": "N",
    "help": "worker processes (default: one per core)",
}
# Keys of `DatasetSpec`. They are not derived from it, since importing pydantic would slow --help.
_DATA_OPTIONS: dict[str, dict[str, Any]] = {
    "target": {**_COLUMN, "help": "the column to predict"},
    "drop": {**_COLUMNS, "help": "columns to leave out"},
    "keep": {**_COLUMNS, "help": "columns to use, though they look like ids"},
    "categorical": {**_COLUMNS, "help": "columns to read as categories"},
    "text": {**_COLUMNS, "help": "columns to read as free text"},
    "groups": {**_COLUMN, "help": "rows that share a value here stay together"},
    "weights": {**_COLUMN, "help": "weights for the rows"},
    "weights_are_counts": {**_TRUTH, "help": "whether a weight of 3 stands for three rows"},
    "time": {**_COLUMN, "help": "train on the past, test on what follows"},
    "independent": {**_TRUTH, "help": "new rows will come from the same groups and period"},
    "fold": {**_COLUMNS, "help": "each row's test fold"},
    "splits": {"type": int, "metavar": "N", "help": "use only so many of those folds"},
    "test": {"metavar": "FILE", "help": "test on this file's rows, not by cross-validation"},
    "subgroups": {**_COLUMNS, "help": "columns to split scores by"},
    "task": {"help": "classification, regression or counts"},
    "exposure": {**_COLUMN, "help": "for counts: how long each row was at risk"},
    "positive": {"metavar": "LABEL", "help": "the positive class"},
    "missing": {"metavar": "TEXT", "help": "further spellings of a missing value", **_MANY},
    "header": {**_TRUTH, "help": "whether the first row names the columns"},
    "dayfirst": {**_TRUTH, "help": "whether 01/02/2024 is in February"},
    "sep": {"help": "the separator between fields"},
    "decimal": {"metavar": "MARK", "help": "the decimal mark"},
    "encoding": {"help": "the text encoding (default: UTF-8)"},
    "sheet": {"type": _column, "help": "a workbook's sheet"},
}


_STUDY_FLAGS: dict[str, dict[str, Any]] = {
    "metric": {"metavar": "NAME", "help": "tune and rank by this (default: by the kind of target)"},
    "threshold": {"metavar": "RULE", "help": "0.3, a metric such as f1, cost=5 or sensitivity=0.9"},
    "interval": {"type": float, "metavar": "SHARE", "help": "what intervals cover (default: 0.9)"},
    "budget": {"type": float, "metavar": "SECONDS", "help": "finish in so long, on fewer rows"},
}


def study_flags(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the flags that were given for the study of one table."""
    return {name: value for name in _STUDY_FLAGS if (value := vars(arguments)[name]) is not None}


def data_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the flags that were given for a table, as a dataset's keys in a config."""
    given = vars(arguments)
    return {name: given[name] for name in _DATA_OPTIONS if given.get(name) is not None}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        raise InputError(f"{self.prog}: {message}. See `{self.prog} --help`.")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="rlr", description="Compare models on tables, reproducibly.", allow_abbrev=False
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            allow_abbrev=False,
        )

    run = command("run", "run a study and write its report")
    _add_study(run)
    run.add_argument("--out", **_OUT)
    where = run.add_mutually_exclusive_group()
    where.add_argument("--jobs", **_JOBS)
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    run.add_argument(
        "--debug", action="store_true", help="fit in this process, and stop at the first failure"
    )
    run.add_argument("--fresh", action="store_true", help="refit what the folder already holds")

    _add_study(command("check", "validate a study, describe its data and count its fits"))

    report = command("report", "render a run folder's report again")
    report.add_argument("folder", **_FOLDER)

    fit = command("fit", "tune a study's model on all rows, and save it")
    fit.add_argument("folder", **_FOLDER)
    fit.add_argument(
        "--model", metavar="NAME", help="default: the best of those that hold no training row"
    )
    fit.add_argument("--dataset", metavar="NAME", help="needed if the study has several")
    fit.add_argument(
        "--exportable", action="store_true", help="pick among the models that `rlr export` takes"
    )
    fit.add_argument("--out", **_MODEL, required=True, help="the file to write")
    fit.add_argument("--jobs", **_JOBS)

    predict = command("predict", "apply a saved model to a file")
    _add_model_and_rows(predict)
    predict.add_argument("--out", **_FILE, help="CSV, or FILE.parquet (default: standard output)")
    predict.add_argument(
        "--keep", dest="copied", metavar="COLUMN", help="further columns to copy", **_MANY
    )
    predict.add_argument("--explain", action="store_true", help="add each column's contribution")

    score = command("score", "check a saved model on new rows; exit with 1 if either has changed")
    _add_model_and_rows(score)
    score.add_argument("--out", **_FOLDER, help="write a page with figures here")

    export = command("export", "write a saved model as an ONNX graph")
    export.add_argument("model", **_MODEL)
    export.add_argument("--out", **_FILE, required=True, help="the file, such as model.onnx")
    export.add_argument("--trust", **_TRUST)

    merge = command("merge", "join runs that were made apart")
    merge.add_argument("folders", **_FOLDER, nargs="+")
    merge.add_argument("--out", **_FOLDER, required=True, help="the folder to write")

    verify = command("verify", "recompute a run folder's scores, and refit a sample of its tasks")
    verify.add_argument("folder", **_FOLDER)
    verify.add_argument("--all", action="store_true", help="refit every task")
    verify.add_argument("--trust", action="store_true", help="let the folder run its own code")
    verify.add_argument("--jobs", **_JOBS)

    diff = command("diff", "say what changed from one run to another, and which scores moved")
    diff.add_argument("folders", **_FOLDER, nargs=2)

    compare = command("compare", "run the statistics on any table of scores")
    compare.add_argument(
        "scores", type=user_path, metavar="SCORES.csv", help="a row per dataset, a column per model"
    )
    compare.add_argument("--out", **_OUT)
    compare.add_argument("--lower-is-better", action="store_true", help="the scores are losses")
    compare.add_argument("--control", metavar="MODEL", help="test the others against this one only")
    compare.add_argument(
        "--alpha",
        type=_within(float, 1e-6, 0.5, "above 0 and at most 0.5"),
        default=0.05,
        help="significance level (default: 0.05)",
    )
    compare.add_argument(
        "--rope",
        type=_within(float, 0, 1e300, "0 or more"),
        help="a negligible difference (default: 0.01, or 1 if the scores look like percentages)",
    )
    compare.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark")

    init = command("init", "write a short config to start from")
    init.add_argument("file", **_FILE, nargs="?", default="study.yaml", help="default: %(default)s")

    command("datasets", "list the bundled datasets")
    return parser


def _add_model_and_rows(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", **_MODEL)
    parser.add_argument("file", **_FILE)
    parser.add_argument("--trust", **_TRUST)
    for name in ("sep", "encoding", "sheet", "header", "decimal", "dayfirst", "missing"):
        parser.add_argument(f"--{name}", **_DATA_OPTIONS[name])


def _add_study(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config",
        type=user_path,
        nargs="?",
        metavar="CONFIG",
        help="a YAML file, or a bundled study's name",
    )
    table = parser.add_argument_group(
        "one table with the default models", "A column is a name, or a position from 0."
    )
    table.add_argument("--data", **_FILE, help="the table, in place of a config")
    for name, options in (_DATA_OPTIONS | _STUDY_FLAGS).items():
        table.add_argument(f"--{name.replace('_', '-')}", **options)

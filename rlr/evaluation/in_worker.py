"""What a worker's process keeps between calls: the user's code and one dataset."""

import contextlib
import pkgutil
from collections.abc import Iterable

from rlr.config.user_code import UserCode
from rlr.data.dataset import Dataset
from rlr.evaluation.evaluate import evaluate
from rlr.evaluation.task import Failure, Job, Outcome

# A process pool offers no other place for state than a module.
_until_exit = contextlib.ExitStack()
_held: dict[str, Dataset] = {}


def install(code: UserCode) -> None:
    _until_exit.enter_context(code.importable())


def prepare(dataset: Dataset | None, import_paths: Iterable[str]) -> None:
    if dataset is not None:
        _held["dataset"] = dataset
    for path in import_paths:
        pkgutil.resolve_name(path)


def run(job: Job) -> Outcome | Failure:
    return evaluate(_held["dataset"], job)

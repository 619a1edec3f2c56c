"""What a worker's process keeps between calls: the user's code and one dataset."""

import contextlib
import os
import pickle
import pkgutil
from dataclasses import replace
from pathlib import Path

from rlr.core.fitting.batch import Encoded, fit_batch
from rlr.core.fitting.estimators import import_paths
from rlr.core.prediction import Failure, Prediction
from rlr.core.resampling import subsample
from rlr.data.dataset import Dataset
from rlr.execution.loaded import Modules, ModuleTracker
from rlr.execution.packages import loaded_libraries
from rlr.execution.user_code import UserCode
from rlr.execution.workers.orders import Order

# Results go back this often: seldom enough to cost little, often enough that a kill loses little.
_SLICE_SECONDS = 0.25
_WARM_UP_ROWS = 100

# A process pool offers no other place for state than a module.
_until_exit = contextlib.ExitStack()
_held: dict[str, Dataset] = {}
_encoded: Encoded = {}
_tracker = ModuleTracker()


def install(code: UserCode, printed: Path) -> None:
    _until_exit.enter_context(code.importable(tracks=True))
    # By descriptor, to catch what compiled code prints too.
    with printed.open("ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)


def prepare(dataset: Dataset | None, order: Order) -> Failure | None:
    if dataset is not None:
        _held["dataset"] = dataset
        _encoded.clear()
    _tracker.switch_to(order.learner)
    try:
        for path in import_paths(pickle.loads(order.batch).learner):
            pkgutil.resolve_name(path)
    except (Exception, SystemExit) as error:
        return Failure.of(error)
    return None


def warm_up(order: Order) -> None:
    """Fit on a few rows and drop the result, so that no timed fit pays for loading or compiling."""
    dataset, batch = _held["dataset"], pickle.loads(order.batch)
    train = subsample(dataset, batch.train, _WARM_UP_ROWS, batch.seed)
    stop = batch.validation
    stop = None if stop is None else subsample(dataset, stop, _WARM_UP_ROWS, batch.seed)
    few = replace(batch, candidates=batch.candidates[:1], train=train, test=batch.test[:10])
    fit_batch(dataset, replace(few, validation=stop, draws_mesh=False, explains=None))


def run(order: Order) -> tuple[list[Prediction | Failure], Modules, frozenset[str]]:
    batch = pickle.loads(order.batch)
    results = fit_batch(_held["dataset"], batch, _SLICE_SECONDS, encoded=_encoded)
    return results, _tracker.modules(), loaded_libraries()

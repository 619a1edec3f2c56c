"""The messages between the scheduler and a worker, and what a pool of workers offers."""

from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

from rlr.core.fitting.batch import Batch
from rlr.core.prediction import Failure, Prediction
from rlr.data.dataset import Dataset
from rlr.execution.loaded import Modules


@dataclass(frozen=True)
class Order:
    # Digests, so that a worker knows what it holds already.
    dataset: str
    learner: str
    # Pickled, since its classes may be loaded only once the worker has turned to this learner.
    batch: bytes
    timeout: float | None


@dataclass(frozen=True)
class Reply:
    # For the batch's first candidates, in order. A failure in place of the list fails the task.
    results: list[Prediction | Failure] | Failure
    printed: str = ""
    # None where it is not known what code ran, so that nothing may be stored.
    modules: Modules | None = None
    seconds: float = 0.0
    # The top-level names of all that the worker has imported.
    libraries: frozenset[str] = frozenset()


class Pool(Protocol):
    @property
    def slots(self) -> int: ...

    def submit(
        self, dataset: Dataset, batch: Batch, names: tuple[str, str], timeout: float | None
    ) -> Future[Reply]:
        """`names` are the digests of the dataset and of the learner."""

    def close(self) -> None: ...

"""The unit of work, one (dataset, model, repeat, outer fold), and what comes of it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from rlr.config.user_code import UserCode
from rlr.core.metrics import Metric
from rlr.data.dataset import Dataset
from rlr.evaluation.scoring import Array, Labels
from rlr.evaluation.splits import Split


@dataclass(frozen=True, eq=False)
class Procedure:
    """The settings of a study that can change a task's outcome."""

    nested: bool
    inner_folds: int
    seed: int
    metrics: tuple[Metric, ...]
    select_by: str | None
    test_every_candidate: bool


@dataclass(frozen=True, eq=False)
class Job:
    """What a worker needs beside the dataset."""

    description: dict[str, Any]
    candidates: tuple[dict[str, Any], ...]
    split: Split
    procedure: Procedure


@dataclass(frozen=True, eq=False)
class Task:
    dataset: Dataset
    model: str
    job: Job
    # Equal for tasks that must give equal outcomes.
    key: str


@dataclass(frozen=True, eq=False)
class Workload:
    """Tasks to run, with what every worker needs for them."""

    tasks: list[Task]
    code: UserCode
    versions: dict[str, str]
    timeout: float | None


@dataclass(frozen=True, eq=False)
class Tested:
    """One candidate on the outer fold's test rows."""

    labels: Labels
    scores: Array | None
    # The predicted class at each point of the dataset's mesh, if it has one.
    mesh: Labels | None
    fit_seconds: float
    predict_seconds: float


@dataclass(frozen=True, eq=False)
class Outcome:
    """A finished task. The scores are candidates × metrics, NaN where there is none."""

    inner: Array
    outer: Array
    tested: dict[int, Tested]
    # Why a metric has no value, or nothing.
    reasons: list[str]
    # The candidates that raised.
    errors: dict[int, str]
    warnings: dict[str, int]
    seconds: float


@dataclass(frozen=True)
class Failure:
    status: Literal["error", "crashed", "timeout"]
    error: str
    seconds: float = float("nan")
    warnings: dict[str, int] = field(default_factory=dict)

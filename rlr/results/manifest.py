"""The layout of manifest.json."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from rlr.core.metrics import Metric
from rlr.data.dataset import ShuffledGap
from rlr.data.overlap import Overlap
from rlr.data.population import ColumnSummary
from rlr.data.target_types import TARGET_TYPES, TargetType
from rlr.messages.notice import Notice
from rlr.system.files import user_path

FORMAT_VERSION = 2


@dataclass(frozen=True)
class PrintedFigure:
    """A published score as it was printed, in percent or not, to so many decimals."""

    dataset: str
    model: str
    metric: str
    value: float
    decimals: int
    percent: bool


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")


class DatasetRecord(_Record):
    source: str
    sha256: str
    rows: int
    unlabelled_rows: int
    numeric_features: int
    categorical_features: int
    missing_cells: int
    # Rows by label. With two classes, the second is the positive one.
    classes: dict[str, int]
    grouped: bool
    official_splits: bool
    notices: list[Notice]
    # For two numeric features: [left, right, bottom, top] of the boundary's mesh.
    extent: list[float] | None
    axis_names: list[str] | None
    kind: str
    # The metric that leads here, and the one that every model was tuned by, if there is one.
    rank_by: str
    tuned_by: str | None = None
    target: str = ""
    weighted: bool = False
    timed: bool = False
    # How rows were split in each loop, unless by the usual shuffled folds.
    splitting: str | None = None
    inner_splitting: str | None = None
    splits_sha256: str = ""
    test_file: bool = False
    subgroups: list[str] = []
    # The column that counts are relative to.
    exposure: str = ""
    text_features: int = 0
    # By feature: the part of a date that it holds.
    date_parts: dict[str, str] = {}
    # What counts as one piece of evidence: a "row", a "group" or a "period".
    unit: str = "row"
    # Where blocks were found by measuring: what shuffled folds would have claimed.
    shuffled_gap: ShuffledGap | None = None
    # The study's earlier dataset that holds the same rows, with another target or other features.
    variant_of: str = ""
    # Older folders have neither, and only a study with `diagnose` has the second.
    overlap: Overlap | None = None
    population: list[ColumnSummary] = []

    @property
    def target_type(self) -> TargetType:
        return TARGET_TYPES[self.kind]

    @property
    def positive(self) -> str | None:
        return list(self.classes)[1] if self.target_type.has_positive_class else None


class ModelRecord(_Record):
    model: str
    params: dict[str, Any]
    grid: dict[str, list[Any]]
    candidates: int
    # The name without its regime, which `tasks`, `candidates` and `curves` go by.
    learner: str
    regime: str | None = None
    regressor: str | None = None
    space: dict[str, Any] = {}
    search: str = "grid"
    budget: float | None = None
    preprocess: Any = "default"
    stops_early: bool = False
    calibrate: bool = False
    threshold: dict[str, Any] | None = None
    # If it differs from the study's.
    bagging: bool | int | None = None
    # The loss that it took on counts, for want of one in its parameters.
    default_loss: str | None = None

    @property
    def is_ensemble(self) -> bool:
        """Tell whether it is the study's ensemble, of the models that `params` lists."""
        return self.search == "ensemble"

    @property
    def is_published(self) -> bool:
        """Tell whether its scores were read from the table that `model` names, and not fitted."""
        return self.search == "published"


class Part(_Record):
    """One of the runs that a merge joined: what it takes to fit one of its models again."""

    home: str
    config: dict[str, Any]
    recipe: dict[str, Any]
    # By dataset: the learners whose results came from it.
    learners: dict[str, list[str]]


class Manifest(_Record):
    format_version: int = FORMAT_VERSION
    name: str
    # Plain values, so that a stored run does not depend on today's config schema.
    config: dict[str, Any]
    datasets: dict[str, DatasetRecord]
    models: dict[str, ModelRecord]
    published: list[PrintedFigure]
    versions: dict[str, str]
    hardware: str
    metrics: tuple[Metric, ...]
    # `metrics`, followed by those that are only used for tuning or ranking.
    tuning_metrics: tuple[Metric, ...]
    # The folder that the config's paths start from.
    home: str = ""
    # The config's `models` and `metrics` as they were given, for fitting one again.
    recipe: dict[str, Any] = {}
    # The names of the runs that were merged into this one.
    joined: list[str] = []
    parts: list[Part] = []
    # The checksum of each data file.
    files: dict[str, str] = {}

    def to_json(self) -> bytes:
        no_code: Any = {"__all__": {"function"}}
        values = self.model_dump(exclude={"metrics": no_code, "tuning_metrics": no_code})
        return (json.dumps(values, indent=1, ensure_ascii=False) + "\n").encode()

    def entries_of(self, dataset: str) -> list[dict[str, Any]]:
        """Return the config's entry for a dataset or, if none names it, all that might."""
        entries = self.config["datasets"]
        unnamed = [e for e in entries if not e.keys() & {"name", "bundled"} or "openml_suite" in e]
        return (
            [entry for entry in entries if entry.get("name", entry.get("bundled")) == dataset]
            or [e for e in unnamed if Path(e.get("path", "")).name.startswith(f"{dataset}.")]
            or unnamed
        )

    def as_run_for(self, dataset: str, learner: str) -> "Manifest":
        """In a merged run, take the folder, config and recipe of the part with these results."""
        for part in self.parts:
            if learner in part.learners.get(dataset, ()):
                return self.model_copy(update=part.model_dump(exclude={"learners"}))
        return self

    @property
    def nested(self) -> bool:
        return self.config["protocol"] == "nested"


def with_paths_from(home: Path, entry: dict[str, Any]) -> dict[str, Any]:
    """Return a dataset's entry with its files' paths starting at `home`."""
    return entry | {
        key: str(home / user_path(entry[key])) for key in ("path", "test", "folder") if key in entry
    }

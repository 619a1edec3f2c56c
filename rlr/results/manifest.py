"""The layout of manifest.json, format 1."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict

from rlr.core.metrics import Metric, resolve_metrics

FORMAT_VERSION = 1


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
    notes: list[str]
    warnings: list[str]
    # For two numeric features: [left, right, bottom, top] of the boundary's mesh.
    extent: list[float] | None
    axis_names: list[str] | None

    @property
    def positive(self) -> str | None:
        return list(self.classes)[1] if len(self.classes) == 2 else None


class ModelRecord(_Record):
    model: str
    params: dict[str, Any]
    grid: dict[str, list[Any]]
    candidates: int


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

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return resolve_metrics(self.config["metrics"], self.config["protocol"])

    @property
    def nested(self) -> bool:
        return self.config["protocol"] == "nested"

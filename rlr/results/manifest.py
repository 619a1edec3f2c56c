"""The layout of manifest.json."""

import json
from dataclasses import dataclass
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from rlr.core.metrics import Metric
from rlr.core.spec import ModelSpec, Spec
from rlr.data.dataset import ShuffledGap
from rlr.data.overlap import Overlap
from rlr.data.population import ColumnSummary
from rlr.data.spec import DatasetSpec
from rlr.data.target_types import TARGET_TYPES, TargetType
from rlr.messages.notice import Notice

FORMAT_VERSION = 3
# In a stored spec, these start a veiled path, and the name of what values cannot stand for.
FROM_HOME, PYTHON_OBJECT = "<home>/", "<Python object: "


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
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants", defer_build=True)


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
    # Whether a budget left it one held-out part in place of folds.
    held_out_part: bool = False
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
    def is_bootstrapped(self) -> bool:
        """With one set of test rows, intervals come from resampling those, and not from folds."""
        return self.test_file or self.held_out_part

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
    offers_held_out: bool = False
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


def _to_json(value: Any) -> Any:
    """Spell out what JSON would not give back: tuples, and keys that are not text."""
    if isinstance(value, tuple):
        return {"$tuple": list(value)}
    if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
        return {"$pairs": [[key, _to_json(item)] for key, item in value.items()]}
    if isinstance(value, dict):
        return {key: _to_json(item) for key, item in value.items()}
    return list(map(_to_json, value)) if isinstance(value, list) else value


def _from_json(value: Any) -> Any:
    match value:
        # Only of plain values, since nobody looks for import paths inside a tuple.
        case {"$tuple": [*items]} if not any(isinstance(item, list | dict) for item in items):
            return tuple(items)
        case {"$pairs": [*pairs]}:
            return {key: _from_json(item) for key, item in pairs}
        case dict():
            return {key: _from_json(item) for key, item in value.items()}
    return list(map(_from_json, value)) if isinstance(value, list) else value


class Provenance(_Record):
    """How one study's results were made. A joined run has one for each study in it."""

    spec: Annotated[
        Spec, BeforeValidator(_from_json), PlainSerializer(lambda s: _to_json(s.to_values()))
    ]
    # By dataset: the learners whose results it accounts for.
    learners: dict[str, list[str]]
    # Veiled ways to the folder that the spec's paths start from: from the run, then from the root.
    homes: list[str] = []
    # The name of its config there, if it had one.
    config: str = ""
    # Its subfolder of the run, with its source and requirements. Older runs may have none.
    evidence: str = ""
    # By model, metric or splitter, then by module or library: a digest or a version.
    code: dict[str, dict[str, str]] = {}
    # By module: its file, veiled, as seen from the home. Its stored copy is named after the key.
    modules: dict[Annotated[str, Field(pattern=r"^\w+(\.\w+)*$")], str] = {}
    versions: dict[str, str] = {}
    hardware: str = ""
    # Whether an earlier release ran it, which stored less and may have read a table differently.
    is_migrated: bool = False

    @property
    def cells(self) -> list[tuple[str, str]]:
        return [(dataset, name) for dataset, names in self.learners.items() for name in names]


class Manifest(_Record):
    format_version: int = FORMAT_VERSION
    name: str
    # The first is the study whose settings the report follows.
    provenance: list[Provenance] = Field(min_length=1)
    datasets: dict[str, DatasetRecord]
    models: dict[str, ModelRecord]
    published: list[PrintedFigure]
    versions: dict[str, str]
    hardware: str
    metrics: tuple[Metric, ...]
    # `metrics`, followed by those that are only used for tuning or ranking.
    tuning_metrics: tuple[Metric, ...]
    # Beside baselines: the study's own models.
    own: list[str] = []
    # The names of the runs that were merged into this one.
    joined: list[str] = []
    # The checksum of each data file.
    files: dict[str, str] = {}

    def to_json(self) -> bytes:
        no_code: Any = {"__all__": {"function"}}
        values = self.model_dump(exclude={"metrics": no_code, "tuning_metrics": no_code})
        return (json.dumps(values, indent=1, ensure_ascii=False) + "\n").encode()

    @property
    def spec(self) -> Spec:
        """The leading study's spec, with every study's regimes, and `optimism` if all have it."""
        specs = [provenance.spec for provenance in self.provenance]
        regimes = tuple(dict.fromkeys(regime for spec in specs for regime in spec.regimes))
        optimism = all(spec.optimism for spec in specs)
        return specs[0].model_copy(update={"regimes": regimes, "optimism": optimism})

    def provenance_of(self, dataset: str | None = None, learner: str | None = None) -> Provenance:
        """Return the first study that has results of this learner, on this dataset, or of both."""
        for provenance in self.provenance:
            if any(dataset in (None, d) and learner in (None, n) for d, n in provenance.cells):
                return provenance
        return self.provenance[0]

    def leading_metric(self, dataset: str) -> Metric:
        """Return the metric that ranks the models on this dataset."""
        return next(m for m in self.tuning_metrics if m.name == self.datasets[dataset].rank_by)

    def entries_of(self, dataset: str) -> list[DatasetSpec]:
        return self.provenance_of(dataset).spec.entries_of(dataset)

    def entry_of(self, learner: str) -> ModelSpec | None:
        return (self.provenance_of(None, learner).spec.models or {}).get(learner)

    def with_its_metrics(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of its metrics. A joined run has only those that its studies share."""
        names = [metric.name for metric in self.tuning_metrics]
        return rows[rows["metric"].isin(names)] if "metric" in rows else rows

    @property
    def nested(self) -> bool:
        return self.provenance[0].spec.protocol == "nested"

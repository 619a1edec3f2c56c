"""The record of what a run was: its settings, data, models and machine."""

import importlib.metadata
import platform
import re
from pathlib import Path

import psutil

from rlr.data.profile import profile
from rlr.evaluation.mesh import extent
from rlr.evaluation.plan import Plan, PlannedDataset
from rlr.results.manifest import DatasetRecord, Manifest, ModelRecord


def make_manifest(plan: Plan) -> Manifest:
    study = plan.study
    models = {
        model.name: ModelRecord(
            model=model.description["model"],
            params=model.description["params"],
            grid=model.axes,
            candidates=len(model.candidates),
        )
        for model in study.models
    }
    return Manifest(
        name=study.name,
        config=study.settings.model_dump(
            mode="json", exclude={"name", "models"}, exclude_none=True
        ),
        datasets={planned.dataset.name: describe_dataset(planned) for planned in plan.datasets},
        models=models,
        published=list(plan.published),
        versions={"rlr": importlib.metadata.version("rlr"), **plan.workload.versions},
        hardware=hardware(),
    )


def describe_dataset(planned: PlannedDataset) -> DatasetRecord:
    dataset = planned.dataset
    facts = profile(dataset)
    bounds = extent(dataset)
    return DatasetRecord(
        source=dataset.source,
        sha256=planned.checksum,
        rows=facts.rows,
        unlabelled_rows=dataset.unlabelled_rows,
        numeric_features=facts.numeric_features,
        categorical_features=facts.categorical_features,
        missing_cells=facts.missing_cells,
        classes=dict(zip(dataset.classes, facts.class_counts, strict=True)),
        grouped=dataset.groups is not None,
        official_splits=bool(dataset.official_splits),
        notes=list(dataset.notes),
        warnings=[*facts.warnings, *planned.warnings],
        extent=bounds,
        axis_names=list(dataset.feature_names) if bounds else None,
    )


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = named[1] if named else platform.processor() or platform.machine()
    memory = psutil.virtual_memory().total / 2**30
    return f"{processor}, {psutil.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}"

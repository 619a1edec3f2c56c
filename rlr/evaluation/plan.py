"""A study and its datasets to the list of tasks, checked before anything is fitted."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

from rlr.config.estimators import import_paths
from rlr.config.model import Model
from rlr.config.study import Study
from rlr.config.user_code import UserCode
from rlr.data.dataset import Dataset
from rlr.errors import InputError
from rlr.evaluation.fingerprints import code_digest, data_digest, digest, versions
from rlr.evaluation.splits import Split, check_splits, outer_splits
from rlr.evaluation.task import Job, Procedure, Task, Workload
from rlr.results.manifest import PrintedFigure

MAX_TASKS = 200_000


@dataclass(frozen=True, eq=False)
class PlannedDataset:
    dataset: Dataset
    checksum: str
    splits: list[Split]
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Plan:
    study: Study
    procedure: Procedure
    datasets: Sequence[PlannedDataset]
    published: Sequence[PrintedFigure]
    # Ordered by dataset, model, repeat and fold.
    workload: Workload

    @property
    def fits(self) -> int:
        """The most fits that the tasks can take; metrics that choose alike share one."""
        procedure = self.procedure

        def count(candidates: int) -> int:
            if candidates == 1 or not procedure.nested:
                return candidates
            refits = 1 if procedure.select_by else min(candidates, len(procedure.metrics))
            return candidates * (procedure.inner_folds + procedure.test_every_candidate) + refits

        return sum(count(len(task.job.candidates)) for task in self.workload.tasks)


def split_dataset(study: Study, dataset: Dataset) -> PlannedDataset:
    cv, nested = study.settings.cv, study.settings.protocol == "nested"
    if cv.folds * cv.repeats * len(study.models) * len(study.settings.datasets) > MAX_TASKS:
        raise InputError(f"a study may have at most {MAX_TASKS:,} tasks. Use fewer repeats.")
    splits = outer_splits(dataset, cv.folds, cv.repeats, cv.seed, stratified=nested)
    tunes = nested and any(len(model.candidates) > 1 for model in study.models)
    warnings = check_splits(dataset, splits, cv.inner_folds if tunes else None)
    return PlannedDataset(dataset, data_digest(dataset), splits, warnings)


def make_plan(
    study: Study, datasets: Sequence[PlannedDataset], published: Sequence[PrintedFigure]
) -> Plan:
    settings = study.settings
    procedure = Procedure(
        nested=settings.protocol == "nested",
        inner_folds=settings.cv.inner_folds,
        seed=settings.cv.seed,
        metrics=study.metrics,
        select_by=settings.select_by,
        test_every_candidate=settings.optimism,
    )
    model_keys = {model.name: _model_key(model, procedure) for model in study.models}
    tasks = []
    for planned in datasets:
        split_keys = [digest([s.repeat, s.fold, s.test, s.train]) for s in planned.splits]
        tasks += [
            Task(
                planned.dataset,
                model.name,
                Job(model.description, model.candidates, split, procedure),
                key=digest([planned.checksum, split_key, model_keys[model.name]]),
            )
            for model in study.models
            for split, split_key in zip(planned.splits, split_keys, strict=True)
        ]
    code = UserCode(
        str(study.folder.resolve()),
        {name: module for model in study.models for name, module in model.code.modules.items()},
        frozenset().union(*(model.code.libraries for model in study.models)),
    )
    workload = Workload(tasks, code, versions(code.libraries), settings.timeout)
    return Plan(study, procedure, datasets, published, workload)


def _model_key(model: Model, procedure: Procedure) -> str:
    paths = import_paths([model.description, *model.axes.values()])
    return digest(
        {
            "model": model.description,
            "candidates": model.candidates,
            "code": code_digest(model.code, paths),
            "versions": versions(model.code.libraries),
            "procedure": astuple(procedure),
        }
    )

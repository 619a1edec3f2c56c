"""The record of what a run was: its settings, data, models and machine."""

import functools
import hashlib
import importlib.metadata
import json
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from rlr.core.fitting.estimators import is_estimator, path_of, takes_default_loss
from rlr.core.fitting.mesh import extent
from rlr.core.spec import Spec
from rlr.core.study import ENSEMBLE, Study
from rlr.data.dataset import Dataset
from rlr.data.giveaways import giveaway_warnings
from rlr.data.overlap import overlap
from rlr.data.population import population
from rlr.data.target_types import TARGET_TYPES
from rlr.messages.notice import Notice
from rlr.results.manifest import DatasetRecord, ModelRecord
from rlr.results.publishing.values import as_values
from rlr.results.schema import splits_checksum
from rlr.results.tags import with_aliases


def describe_models(study: Study) -> dict[str, ModelRecord]:
    records = {}
    for name, by_kind in study.learners.items():
        learner = next(iter(by_kind.values()))
        set_on_object = as_values(learner.model)["params"] if is_estimator(learner.model) else {}
        params = set_on_object | as_values(learner.params)
        fixed = {key: params[key] for key in params if key not in {*learner.grid, *learner.space}}
        preprocess = as_values(learner.preprocess)
        is_ours = isinstance(preprocess, dict) and preprocess["model"].startswith("rlr.core.")
        regressors = [
            path_of(v.model) for k, v in by_kind.items() if not TARGET_TYPES[k].has_classes
        ]
        losses = [
            loss
            for kind, variant in by_kind.items()
            if (loss := TARGET_TYPES[kind].loss)
            and takes_default_loss(variant, {**variant.grid, **variant.space}, loss)
        ]
        for regime, column in study.columns(name).items():
            records[column] = ModelRecord(
                model=with_aliases(path_of(learner.model)),
                params=fixed,
                grid=as_values(learner.grid),
                candidates=learner.n_candidates,
                learner=name,
                regime=None if column == name else regime,
                regressor=with_aliases(regressors[0]) if regressors else None,
                space=as_values(learner.space),
                search=learner.search or "grid",
                budget=learner.budget,
                preprocess="default" if is_ours else preprocess,
                stops_early=learner.capabilities.stops_early,
                offers_held_out=learner.capabilities.offers_held_out,
                calibrate=learner.calibrate,
                threshold=learner.threshold,
                default_loss=next(iter(losses), None),
                bagging=None if learner.bagging is study.bagging else learner.bagging,
            )
    if study.ensemble:
        records[ENSEMBLE] = ModelRecord(
            model="ensemble",
            params={"of": list(records)},
            grid={},
            candidates=1,
            learner=ENSEMBLE,
            regressor="ensemble",
            search="ensemble",
            calibrate=study.ensemble.calibrate,
            threshold=study.ensemble.threshold,
        )
    return records


def describe_datasets(
    study: Study, spec: Spec, of_splits: Mapping[str, Sequence[Notice]]
) -> dict[str, DatasetRecord]:
    originals = _originals(study.datasets, spec)
    return {
        dataset.name: _describe(study, dataset, of_splits[dataset.name], originals[dataset.name])
        for dataset in study.datasets
    }


def _describe(
    study: Study, dataset: Dataset, warnings: Sequence[Notice], variant_of: str
) -> DatasetRecord:
    bounds, resampling = extent(dataset), study.resampling
    exposure = dataset.schema.exposure_position
    splits = study.splits[dataset.name]
    splitting = _splitting(dataset, resampling.outer, len({split.fold for split in splits}))
    held_out_part = bool(resampling.sized_for) and len(splits) == 1 and not dataset.official_splits
    if dataset.test_rows:
        splitting = f"a separate test table of {dataset.test_rows:,} rows"
    elif dataset.official_splits:
        splitting = dataset.splitting
    elif held_out_part:
        later = ", which follow the training rows in time" * (dataset.times is not None)
        splitting = f"one held-out part of {len(splits[0].test):,} rows{later}"
    return DatasetRecord(
        source=dataset.source,
        sha256=data_checksum(dataset),
        rows=len(dataset.y),
        unlabelled_rows=dataset.unlabelled_rows,
        numeric_features=dataset.categories.count(None),
        categorical_features=sum(map(bool, dataset.categories)),
        missing_cells=int(dataset.X.isna().to_numpy().sum()),
        classes=dataset.class_counts,
        grouped=dataset.groups is not None,
        official_splits=bool(dataset.official_splits) and not dataset.test_rows,
        notices=[*dataset.notes, *giveaway_warnings(dataset), *warnings],
        extent=bounds,
        axis_names=list(dataset.X.columns) if bounds else None,
        kind=dataset.kind,
        rank_by=study.ranked_by[dataset.kind],
        tuned_by=study.tuned_by.get(dataset.kind),
        target=dataset.schema.target,
        weighted=dataset.weights is not None,
        timed=dataset.times is not None,
        test_file=bool(dataset.test_rows),
        held_out_part=held_out_part,
        subgroups=list(dataset.subgroups),
        exposure="" if exposure is None else dataset.schema.columns[exposure],
        text_features=len(dataset.schema.of_type("text")),
        date_parts={f.name: f.date_part for f in dataset.schema.features if f.date_part},
        unit=dataset.blocks.unit,
        shuffled_gap=dataset.shuffled_gap,
        variant_of=variant_of,
        overlap=overlap(dataset, splits),
        population=population(dataset) if study.diagnoses else [],
        splitting=splitting,
        inner_splitting=_splitting(dataset, resampling.inner, resampling.inner_folds),
        splits_sha256=splits_checksum((s.repeat, s.fold, s.test) for s in splits),
    )


def _originals(datasets: Sequence[Dataset], spec: Spec) -> dict[str, str]:
    """Name, for each dataset, the first one that it is a variant of, if there is one.

    Variants are equally long, and share their target or half of the narrower one's columns.
    Two bundled tables never are, although one seed may have shuffled their labels alike.
    """
    features = functools.cache(lambda data: _telling(data.matrix().T))
    target = functools.cache(lambda data: _telling([data.y]))
    bundled = {entry.name or entry.bundled: entry.bundled for entry in spec.datasets}
    originals = dict.fromkeys((dataset.name for dataset in datasets), "")
    for first, second in combinations(datasets, 2):
        are_two_tables = len({bundled.get(data.name) for data in (first, second)} - {None}) == 2
        if len(first.y) == len(second.y) and not (originals[second.name] or are_two_tables):
            mine, theirs = features(first), features(second)
            shares_features = 2 * len(mine & theirs) >= min(len(mine), len(theirs)) > 0
            if shares_features or target(first) & target(second):
                originals[second.name] = originals[first.name] or first.name
    return originals


def _telling(columns: Iterable[Any]) -> set[int]:
    """Hash the columns that unrelated tables would not share, as they do sorted or tiled ones."""

    def is_regular(values: Any) -> bool:
        steps = np.diff(values)
        period = min(len(np.unique(values)), len(values) // 2)
        is_tiled = (values == np.resize(values[:period], len(values))).all()
        return is_tiled or not ((steps > 0).any() and (steps < 0).any())

    return {hash(values.tobytes()) for values in columns if not is_regular(values)}


def data_checksum(dataset: Dataset) -> str:
    """Hash the values alone. Runs are merged by this, so it must stay as format 1 had it."""

    def summary(array: Any) -> Any:
        if array is None:
            return None
        checksum = hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()
        return [array.dtype.str, array.shape, checksum]

    is_number = [known is None for known in dataset.categories]
    parts = [*map(summary, (dataset.matrix(), dataset.y, dataset.groups)), is_number]
    if dataset.times is not None or dataset.weights is not None:
        # Format 2 gave a test table's rows no time.
        is_training = np.arange(len(dataset.y)) < len(dataset.y) - dataset.test_rows
        times = None if dataset.times is None else np.where(is_training, dataset.times, np.inf)
        parts += map(summary, (times, dataset.weights))
    if dataset.exposure is not None:
        parts += ["exposure", summary(dataset.exposure)]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _splitting(dataset: Dataset, splitter: Any, folds: int) -> str | None:
    """Say how rows are split, unless by the usual shuffled folds."""
    if splitter is None:
        in_time = f"{folds} folds in time, each tested on what follows its training rows"
        return None if dataset.times is None else in_time
    if not hasattr(splitter, "split"):
        return f"{len(splitter)} given folds"
    text = " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", repr(splitter)).split())
    return text if len(text) < 100 else type(splitter).__name__


def own_version() -> str:
    return importlib.metadata.version("rlr")


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = named[1] if named else platform.processor() or platform.machine()
    memory = psutil.virtual_memory().total / 2**30
    return f"{processor}, {psutil.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}"

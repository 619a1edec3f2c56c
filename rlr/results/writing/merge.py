"""Runs that were made apart, joined into the run that would have held them all."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rlr.core.metrics import Metric
from rlr.messages.errors import InputError
from rlr.results.evidence import carried_over
from rlr.results.manifest import FORMAT_VERSION, Manifest, ModelRecord, Part, with_paths_from
from rlr.results.run import Run
from rlr.results.schema import TABLES
from rlr.results.writing.joinable import check_own_metrics_agree, with_splits
from rlr.results.writing.writer import RunWriter, parquet_name

# The tables with a row for each row of data, which `scores_only` leaves empty.
_BY_ROW = ("predictions", "splits", "subgroups", "boundaries", "points")
# A dataset and a learner, or None for the rows that depend on no learner, such as the splits.
_Cell = tuple[str, str | None]


def merge(
    runs: Sequence[Run], folder: Path, lead: Manifest | None = None, scores_only: bool = False
) -> None:
    """Write the joined run. With `lead`, it has that one's name, settings and datasets."""
    manifest = _joined_manifest(runs, lead)
    check_own_metrics_agree(runs, manifest)
    owners = _owners(runs, manifest.datasets)
    manifest = manifest.model_copy(update={"parts": _parts(owners)})
    with RunWriter(folder, manifest) as writer:
        for table in (table for table in TABLES if not (scores_only and table in _BY_ROW)):
            chunks = _owned_rows(runs, table, owners, manifest)
            # Predictions may not fit in memory, so they are not sorted.
            for rows in chunks if table == "predictions" else [_in_order(chunks, manifest)]:
                writer.add_rows(table, rows)
        for dataset in () if scores_only else manifest.datasets:
            for run in runs:
                for predictions in _candidate_predictions(run, dataset, owners):
                    writer.add_candidates(dataset, predictions)
        writer.add_files({} if scores_only else carried_over(owners, folder, lead))
        writer.commit()


def _joined_manifest(runs: Sequence[Run], lead: Manifest | None) -> Manifest:
    manifests = [run.manifest for run in runs]
    first = lead or manifests[0]
    datasets: dict[str, Any] = {}
    for manifest in [lead] if lead else map(with_splits, runs):
        datasets |= {name: datasets.get(name, record) for name, record in manifest.datasets.items()}
    kinds = {record.kind for record in datasets.values()}
    reported = (metric for run in (first, *manifests) for metric in run.metrics)
    metrics = _shared(reported, manifests, kinds)
    tuned = (metric for run in manifests for metric in run.tuning_metrics)
    tuning = _shared([*metrics, *tuned], manifests, kinds)
    for name, record in datasets.items():
        usable = [metric.name for metric in tuning if metric.applies_to(record.kind)]
        if not usable:
            raise InputError(f'the runs share no metric for "{name}". Give them one in common.')
        if record.rank_by not in usable:
            datasets[name] = record.model_copy(update={"rank_by": usable[0]})
    config = first.config | {
        "metrics": [metric.name for metric in metrics if metric.name != "auc_scores"],
        "optimism": all(run.config["optimism"] for run in manifests),
        "regimes": _distinct(regime for run in manifests for regime in run.config["regimes"]),
    }
    if lead:
        config["own"] = lead.config.get("own") or list(lead.models)
    else:
        if all("own" in run.config for run in manifests):
            config["own"] = _distinct(name for run in manifests for name in run.config["own"])
        entries = list(first.config["datasets"])
        for name in [name for name in datasets if name not in first.datasets]:
            source = next(run for run in manifests if name in run.datasets)
            home = Path(source.home if source.home != first.home else "")
            entries += [with_paths_from(home, entry) for entry in source.entries_of(name)]
        config["datasets"] = _distinct(entries)
    models: dict[str, ModelRecord] = {}
    for name, model in (pair for run in manifests for pair in run.models.items()):
        # One run may know only an entry's classifier, and another only its regressor.
        earlier = models.get(name, model)
        classifier = model if earlier.model == earlier.regressor else earlier
        regressor = earlier.regressor or model.regressor
        models[name] = classifier.model_copy(update={"regressor": regressor})
    recipes = {k: v for run in manifests for k, v in run.recipe.get("models", {}).items()}
    return first.model_copy(
        update={
            "format_version": FORMAT_VERSION,
            "config": config,
            "datasets": datasets,
            "models": models,
            "published": list(dict.fromkeys(cell for run in manifests for cell in run.published)),
            "recipe": first.recipe | {"models": recipes},
            "metrics": metrics,
            "tuning_metrics": tuning,
            "joined": [run.name for run in manifests if run is not first],
        }
    )


def _distinct(items: Iterable[Any]) -> list[Any]:
    """Drop repeats from items that may not be hashable."""
    listed = list(items)
    return [item for at, item in enumerate(listed) if item not in listed[:at]]


def _shared(
    metrics: Iterable[Metric], manifests: Sequence[Manifest], kinds: Collection[str]
) -> tuple[Metric, ...]:
    """Keep the metrics for these kinds that no run lacks, unless they suit none of its datasets."""
    return tuple(
        metric
        for metric in dict.fromkeys(metrics)
        if any(map(metric.applies_to, kinds))
        and all(
            metric in manifest.tuning_metrics
            or not any(metric.applies_to(record.kind) for record in manifest.datasets.values())
            for manifest in manifests
        )
    )


def _owners(runs: Sequence[Run], datasets: Collection[str]) -> dict[_Cell, Run]:
    """Return the run that supplies each cell: the first that has it."""
    owners: dict[_Cell, Run] = {}
    for run in runs:
        # Published scores have no tasks.
        tasks = [*_cells(run.tasks, run.manifest), *_cells(run.folds, run.manifest)]
        for cell in [*tasks, *((dataset, None) for dataset in run.splits["dataset"].unique())]:
            owners.setdefault(cell, run)
    # A run of scores alone has no splits, so it supplies a dataset only if no other run does.
    for run in runs:
        for dataset in run.manifest.datasets:
            owners.setdefault((dataset, None), run)
    return {cell: run for cell, run in owners.items() if cell[0] in datasets}


def _parts(owners: dict[_Cell, Run]) -> list[Part]:
    parts: dict[str, Part] = {}
    for (dataset, learner), run in owners.items():
        if learner is not None:
            source = run.manifest.as_run_for(dataset, learner)
            part = Part(home=source.home, config=source.config, recipe=source.recipe, learners={})
            parts.setdefault(repr(part), part).learners.setdefault(dataset, []).append(learner)
    return list(parts.values())


def _cells(rows: pd.DataFrame, manifest: Manifest) -> list[_Cell]:
    learners: dict[Any, str] = {name: record.learner for name, record in manifest.models.items()}
    pairs = zip(rows["dataset"], rows.get("model", [None] * len(rows)), strict=True)
    return [(dataset, learners.get(model, model)) for dataset, model in pairs]


def _owned_rows(
    runs: Sequence[Run], table: str, owners: dict[_Cell, Run], manifest: Manifest
) -> Iterator[pd.DataFrame]:
    metrics = [metric.name for metric in manifest.tuning_metrics]
    for run in runs:
        for chunk in run.chunks(table):
            rows = chunk.loc[[owners.get(cell) is run for cell in _cells(chunk, manifest)]]
            yield rows[rows["metric"].isin(metrics)] if "metric" in rows else rows


def _in_order(chunks: Iterable[pd.DataFrame], manifest: Manifest) -> pd.DataFrame:
    """Sort by dataset and learner, as one run would have written them."""
    learners = dict.fromkeys([None, *(record.learner for record in manifest.models.values())])
    ranks = {cell: at for at, cell in enumerate(product(manifest.datasets, learners))}
    rows = pd.concat(chunks)
    return rows.iloc[np.argsort([ranks[cell] for cell in _cells(rows, manifest)], kind="stable")]


def _candidate_predictions(run: Run, dataset: str, owners: dict[_Cell, Run]) -> Iterator[pa.Table]:
    name = parquet_name(run.manifest, dataset) if dataset in run.manifest.datasets else ""
    if name in run.manifest.files and (run.folder / name).exists():
        owned = [cell[1] for cell, owner in owners.items() if owner is run and cell[0] == dataset]
        learners = pa.array(owned, pa.string())
        with pq.ParquetFile(run.checked(name)) as file:
            for batch in file.iter_batches():
                yield pa.Table.from_batches([batch.filter(pc.is_in(batch["model"], learners))])

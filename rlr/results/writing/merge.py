"""Runs that were made apart, joined into the run that would have held them all."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rlr.errors import InputError
from rlr.results.manifest import (
    FORMAT_VERSION,
    DatasetRecord,
    Manifest,
    ModelRecord,
    Part,
    with_paths_from,
)
from rlr.results.run import Run
from rlr.results.schema import TABLES
from rlr.results.writing.describe import splits_checksum
from rlr.results.writing.writer import RunWriter, parquet_name

# The tables with a row for each row of data, which a run of scores alone goes without.
_BY_ROW = ("predictions", "splits", "subgroups", "boundaries", "points")
_SAME_FACTS = (
    "rows",
    "target",
    "classes",
    "numeric_features",
    "categorical_features",
    "missing_cells",
)


def check_joinable(first: Manifest, first_place: str, other: Run, other_place: str) -> None:
    """Refuse runs whose scores cannot be compared, and name what differs."""

    def refuse(
        what: str, mine: Any, theirs: Any, remedy: str = "Run both with the same"
    ) -> InputError:
        return InputError(
            f"{what} is {mine} in {first_place} and {theirs} in {other_place}. {remedy}."
        )

    second = other.manifest
    shared = [name for name in first.datasets if name in second.datasets]
    for name in shared:
        mine, theirs = first.datasets[name], second.datasets[name]
        if mine.sha256 != theirs.sha256:
            remedy = "The data differ: use the same table and options, or name them apart"
            for fact in _SAME_FACTS:
                if (a := getattr(mine, fact)) != (b := getattr(theirs, fact)) and "" not in (a, b):
                    raise refuse(f'dataset "{name}": {fact.replace("_", " ")}', a, b, remedy)
            raise refuse(
                f'dataset "{name}": the checksum of its values',
                mine.sha256[:8],
                theirs.sha256[:8],
                remedy,
            )
    for key in ("protocol", "bagging"):
        if first.config[key] != second.config[key]:
            raise refuse(key, first.config[key], second.config[key])
    for key in first.config["cv"] | second.config["cv"]:
        if (a := first.config["cv"].get(key)) != (b := second.config["cv"].get(key)):
            raise refuse(f"cv.{key}", a, b, "The splits differ: run both with the same")
    for name in shared:
        mine, theirs = first.datasets[name], with_splits(other, name)
        if mine.splits_sha256 != theirs.splits_sha256:
            sums = mine.splits_sha256[:8], theirs.splits_sha256[:8]
            raise refuse(
                f'dataset "{name}": the checksum of its splits', *sums, "Use the same splits"
            )
        if mine.tuned_by != theirs.tuned_by:
            raise refuse(f'dataset "{name}": select_by', mine.tuned_by, theirs.tuned_by)
    names = [[metric.name for metric in manifest.metrics] for manifest in (first, second)]
    if not set(first.metrics) & set(second.metrics):
        raise refuse(
            "metrics", *map(", ".join, names), "Give them one in common: that refits little"
        )  # type: ignore[call-arg]
    their_learners = {record.learner for record in second.models.values()}
    for name, record in first.models.items():
        # One entry has another record in a run that has only the other kind of target.
        entries = [manifest.recipe["models"].get(record.learner) for manifest in (first, second)]
        is_same = second.models.get(name) == record or (
            name in second.models and entries[0] == entries[1]
        )
        if record.learner in their_learners and not is_same:
            raise InputError(
                f'the model "{record.learner}" has other settings in {first_place} than in '
                f"{other_place}. Rename one."
            )


def with_splits(run: Run, name: str) -> DatasetRecord:
    """Return a dataset's record with the checksum of its splits, which format 1 lacks."""
    record = run.manifest.datasets[name]
    if record.splits_sha256:
        return record
    folds = run.splits[run.splits["dataset"] == name].groupby(["repeat", "fold"])["row"]
    checksum = splits_checksum((*key, rows.to_numpy()) for key, rows in folds)
    return record.model_copy(update={"splits_sha256": checksum})


def merge(
    runs: Sequence[Run], folder: Path, lead: Manifest | None = None, scores_only: bool = False
) -> None:
    """Write the joined run. With `lead`, it has that one's name, settings and datasets."""
    manifest = _joined_manifest(runs, lead)
    owners = _owners(runs, manifest.datasets)
    manifest = manifest.model_copy(update={"parts": _parts(runs, owners)})
    with RunWriter(folder, manifest) as writer:
        for table in TABLES:
            if scores_only and table in _BY_ROW:
                continue
            parts = (
                _kept(rows, at, owners, manifest)
                for at, run in enumerate(runs)
                for rows in run.chunks(table)
            )
            for rows in (
                parts if table == "predictions" else [_in_order(pd.concat(parts), manifest)]
            ):
                writer.add_rows(table, rows)
        for dataset in () if scores_only else manifest.datasets:
            for at, run in enumerate(runs):
                learners = [
                    key[1] for key, owner in owners.items() if owner == at and key[0] == dataset
                ]
                for predictions in _candidate_predictions(run, dataset, learners):
                    writer.add_candidates(dataset, predictions)
        writer.commit()


def _joined_manifest(runs: Sequence[Run], lead: Manifest | None) -> Manifest:
    manifests = [run.manifest for run in runs]
    first = lead or manifests[0]
    datasets = dict(lead.datasets) if lead else {}
    for run in () if lead else runs:
        datasets |= {
            name: with_splits(run, name) for name in run.manifest.datasets if name not in datasets
        }

    def in_all(metrics: Sequence[Any]) -> tuple[Any, ...]:
        """Keep the metrics that every run has, wherever they apply."""
        return tuple(
            metric
            for metric in dict.fromkeys(metrics)
            if all(
                metric in one.tuning_metrics
                or not any(metric.applies_to(record.kind) for record in one.datasets.values())
                for one in manifests
            )
        )

    metrics = in_all([metric for one in (first, *manifests) for metric in one.metrics])
    tuning = in_all([*metrics, *(metric for one in manifests for metric in one.tuning_metrics)])
    for name, record in datasets.items():
        usable = [metric.name for metric in tuning if metric.applies_to(record.kind)]
        if not usable:
            raise InputError(f'the runs share no metric for "{name}". Give them one in common.')
        if record.rank_by not in usable:
            datasets[name] = record.model_copy(update={"rank_by": usable[0]})
    config = first.config | {
        "metrics": [metric.name for metric in metrics if metric.name != "auc_scores"],
        "optimism": all(one.config["optimism"] for one in manifests),
        "regimes": list(
            dict.fromkeys(regime for one in manifests for regime in one.config["regimes"])
        ),
    }
    if lead:
        config["own"] = list(lead.models)
    else:
        entries = list(first.config["datasets"])
        for name in [name for name in datasets if name not in first.datasets]:
            giver = next(one for one in manifests if name in one.datasets)
            home = Path(giver.home if giver.home != first.home else "")
            entries += [with_paths_from(home, entry) for entry in giver.entries_of(name)]
        config["datasets"] = [
            entry for at, entry in enumerate(entries) if entry not in entries[:at]
        ]
    models: dict[str, ModelRecord] = {}
    for name, model in (pair for one in manifests for pair in one.models.items()):
        earlier = models.get(name, model)
        classifier = model if earlier.model == earlier.regressor else earlier
        models[name] = classifier.model_copy(
            update={"regressor": earlier.regressor or model.regressor}
        )
    return first.model_copy(
        update={
            "format_version": FORMAT_VERSION,
            "config": config,
            "datasets": datasets,
            "models": models,
            "published": list(
                dict.fromkeys(figure for one in manifests for figure in one.published)
            ),
            "recipe": first.recipe
            | {
                "models": {
                    k: v for one in manifests for k, v in one.recipe.get("models", {}).items()
                }
            },
            "metrics": metrics,
            "tuning_metrics": tuning,
            "joined": [one.name for one in manifests if one.files is not first.files],
        }
    )


def _owners(runs: Sequence[Run], datasets: Collection[str]) -> dict[tuple[str, str | None], int]:
    """Tell which run supplies each dataset and learner, and each dataset's own rows: the first."""
    owners: dict[tuple[str, str | None], int] = {}
    for at, run in enumerate(runs):
        for dataset, learner in (
            run.tasks[["dataset", "model"]].drop_duplicates().itertuples(index=False)
        ):
            if dataset in datasets:
                owners.setdefault((dataset, learner), at)
        for dataset in set(run.splits["dataset"]) & set(datasets):
            owners.setdefault((dataset, None), at)
    for at, run in enumerate(runs):
        for dataset in set(run.manifest.datasets) & set(datasets):
            owners.setdefault((dataset, None), at)
    return owners


def _parts(runs: Sequence[Run], owners: dict[tuple[str, str | None], int]) -> list[Part]:
    parts: dict[str, Part] = {}
    for (dataset, learner), at in owners.items():
        if learner is not None:
            own = runs[at].manifest.as_run_for(dataset, learner)
            part = Part(home=own.home, config=own.config, recipe=own.recipe, learners={})
            parts.setdefault(repr(part), part).learners.setdefault(dataset, []).append(learner)
    return list(parts.values())


def _learners(rows: pd.DataFrame, manifest: Manifest) -> list[Any]:
    by_column = {name: record.learner for name, record in manifest.models.items()}
    return (
        [by_column.get(name, name) for name in rows["model"]]
        if "model" in rows
        else [None] * len(rows)
    )


def _kept(rows: pd.DataFrame, at: int, owners: dict[Any, int], manifest: Manifest) -> pd.DataFrame:
    rows = rows.loc[
        [
            owners.get(cell) == at
            for cell in zip(rows["dataset"], _learners(rows, manifest), strict=True)
        ]
    ]
    if "metric" in rows:
        return rows[rows["metric"].isin([metric.name for metric in manifest.tuning_metrics])]
    return rows


def _in_order(rows: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Sort by dataset and learner, as one run would have written them."""
    learners = dict.fromkeys([None, *(record.learner for record in manifest.models.values())])
    ranks = [{name: at for at, name in enumerate(names)} for names in (manifest.datasets, learners)]
    keys = [
        (ranks[0][d], ranks[1][m])
        for d, m in zip(rows["dataset"], _learners(rows, manifest), strict=True)
    ]
    return rows.iloc[sorted(range(len(keys)), key=keys.__getitem__)]


def _candidate_predictions(run: Run, dataset: str, learners: list[Any]) -> Iterator[pa.Table]:
    name = parquet_name(run.manifest, dataset) if dataset in run.manifest.datasets else ""
    if name in run.manifest.files and (run.folder / name).exists():
        with pq.ParquetFile(run.checked(name)) as file:
            for batch in file.iter_batches():
                wanted = pc.is_in(
                    batch["model"], pa.array(list(filter(None, learners)), pa.string())
                )
                yield pa.Table.from_batches([batch.filter(wanted)])

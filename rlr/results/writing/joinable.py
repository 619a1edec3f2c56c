"""Whether the scores of two runs can be compared, and so joined."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rlr.messages.errors import InputError
from rlr.results.manifest import DatasetRecord, Manifest
from rlr.results.run import Run
from rlr.results.writing.describe import splits_checksum

_FACTS = ("rows", "target", "classes", "numeric_features", "categorical_features", "missing_cells")


def check_joinable(first: Manifest, first_place: str, second: Manifest, second_place: str) -> None:
    """Refuse two runs, and name the first thing that differs. Both must be `with_splits`."""
    for what, a, b, remedy in _differences(first, second):
        raise InputError(f"{what} is {a} in {first_place} and {b} in {second_place}. {remedy}.")
    check_same_settings(first, first_place, second, second_place)


def check_same_settings(
    first: Manifest, first_place: str, second: Manifest, second_place: str
) -> None:
    their_learners = {record.learner for record in second.models.values()}
    for name, record in first.models.items():
        # The same entry has different records in a classification run and in a regression run.
        a, b = (manifest.recipe["models"].get(record.learner) for manifest in (first, second))
        is_same = name in second.models and (second.models[name] == record or a == b is not None)
        if record.learner in their_learners and not is_same:
            remedy = 'Only one can have "ensemble"' if record.is_ensemble else "Rename one"
            raise InputError(
                f'the model "{record.learner}" has other settings in {first_place} than in '
                f"{second_place}. {remedy}."
            )


def _differences(first: Manifest, second: Manifest) -> Iterator[tuple[str, Any, Any, str]]:
    """Yield what differs, its value in each run, and the remedy."""
    shared = [
        (f'dataset "{name}"', record, second.datasets[name])
        for name, record in first.datasets.items()
        if name in second.datasets
    ]
    remedy = "The data differ: use the same table and options, or name them apart"
    for dataset, a, b in shared:
        if a.sha256 != b.sha256:
            for fact, mine, theirs in differing_facts(a, b):
                yield f"{dataset}: {fact}", mine, theirs, remedy
            yield f"{dataset}: the checksum of its values", a.sha256[:8], b.sha256[:8], remedy
    for key in ("protocol", "bagging"):
        if first.config[key] != second.config[key]:
            yield key, first.config[key], second.config[key], "Run both with the same"
    for key in sorted({*first.config["cv"], *second.config["cv"]} - {"legacy_splits"}):
        if (mine := first.config["cv"].get(key)) != (theirs := second.config["cv"].get(key)):
            yield f"cv.{key}", mine, theirs, "The splits differ: run both with the same"
    for dataset, a, b in shared:
        if a.splits_sha256 != b.splits_sha256:
            sums = a.splits_sha256[:8], b.splits_sha256[:8]
            yield f"{dataset}: the checksum of its splits", *sums, "Use the same splits"
        if a.tuned_by != b.tuned_by:
            yield f"{dataset}: select_by", a.tuned_by, b.tuned_by, "Run both with the same"
    if not set(first.metrics) & set(second.metrics):
        mine, theirs = (", ".join(metric.name for metric in run.metrics) for run in (first, second))
        yield "metrics", mine, theirs, "Give them one in common: that refits little"


def differing_facts(first: DatasetRecord, second: DatasetRecord) -> Iterator[tuple[str, Any, Any]]:
    for fact in _FACTS:
        mine, theirs = getattr(first, fact), getattr(second, fact)
        if mine != theirs and "" not in (mine, theirs):  # Format 1 has no target's name.
            yield fact.replace("_", " "), mine, theirs


def data_change(first: DatasetRecord, second: DatasetRecord) -> str:
    """Say how the values of two tables differ, as far as their records tell."""
    facts = "; ".join(f"{fact} {a} → {b}" for fact, a, b in differing_facts(first, second))
    return f"has other values ({facts or f'checksum {first.sha256[:8]} → {second.sha256[:8]}'})"


def check_own_metrics_agree(runs: Sequence[Run], joined: Manifest) -> None:
    """Refuse two functions under one name. They show by what they give the trivial baseline."""
    for metric in joined.tuning_metrics:
        if metric.formula == "custom":
            scores = pd.concat(run.trivial[run.trivial["metric"] == metric.name] for run in runs)
            by_fold = scores.dropna().groupby(["dataset", "repeat", "fold"])["value"]
            if not np.allclose(by_fold.min(), by_fold.max(), rtol=1e-9, atol=0):
                raise InputError(
                    f'the metric "{metric.label}" gives the same predictions different scores in '
                    "these runs. Use one function, or name them apart."
                )


def with_splits(run: Run) -> Manifest:
    """Return a run's manifest with the checksums of its splits, which format 1 lacks."""
    datasets = dict(run.manifest.datasets)
    for name, record in datasets.items():
        if not record.splits_sha256:
            folds = run.splits[run.splits["dataset"] == name].groupby(["repeat", "fold"])["row"]
            checksum = splits_checksum((*key, rows.to_numpy()) for key, rows in folds)
            datasets[name] = record.model_copy(update={"splits_sha256": checksum})
    return run.manifest.model_copy(update={"datasets": datasets})

"""A run's stored predictions as arrays. They may not fit in memory, so they are read in parts."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.core.prediction import INTERVAL_ENDS, Array, Prediction
from rlr.results.manifest import DatasetRecord
from rlr.results.run import Run
from rlr.results.schema import per_class
from rlr.stats.bootstrap import Bootstrap, Resamples, resampled_errors, runnable
from rlr.stats.comparison import Rules
from rlr.stats.held_out import HeldOut, Positions


def parse(
    rows: pd.DataFrame,
    record: DatasetRecord,
    groups: Positions | None = None,
    metric: str | None = None,
) -> HeldOut:
    """`rows` are one model's of `predictions`, for one metric unless `metric` picks among them.

    `groups` is by the dataset's row.
    """
    target_type, classes = record.target_type, tuple(record.classes)
    positions = {label: position for position, label in enumerate(classes)}
    # Picking from the few arrays that are read is far quicker than picking from the table.
    kept = slice(None) if metric is None else np.flatnonzero(rows["metric"].array == metric)
    row, repeat, fold = (rows[name].to_numpy(np.intp)[kept] for name in ("row", "repeat", "fold"))

    def targets(column: str) -> NDArray[Any]:
        if not target_type.has_classes:
            return rows[column].array[kept].to_numpy(float)
        codes, labels = rows[column].array.factorize()
        return np.array([positions.get(label, -1) for label in labels])[codes[kept]]

    def complete(*columns: str) -> Array | None:
        values = np.array([rows[name].to_numpy(float)[kept] for name in columns]).T
        return None if np.isnan(values).any() else values

    outputs: dict[str, Array | None] = {
        name: found[:, 0] for name in INTERVAL_ENDS if (found := complete(name)) is not None
    }
    if target_type.has_classes:
        p = complete(*per_class("probability", len(classes)))
        if p is None or not np.asarray(rows["score_kind"].array == "probability")[kept].all():
            outputs["decision"] = complete(*per_class("score", len(classes)))
        if p is not None:
            outputs["probability"] = np.hstack([1 - p, p]) if target_type.has_positive_class else p
    return HeldOut(
        target_type,
        classes,
        row,
        split=pd.factorize(repeat * (fold.max() + 1) + fold)[0],
        group=None if groups is None else groups[row],
        fraction=1 / np.bincount(row)[row],
        row_weight=rows["weight"].to_numpy(float, na_value=1)[kept],
        y=targets("label"),
        prediction=Prediction.of(**{target_type.output: targets("predicted")}, **outputs),
    )


def each_model(
    run: Run, metrics: Mapping[str, Collection[str]]
) -> Iterator[tuple[str, str, str, HeldOut]]:
    """Yield a dataset, a model, one of the dataset's `metrics`, and the predictions for it."""
    groups = {dataset: _groups_by_row(run, dataset) for dataset in metrics}
    for dataset, model, predictions in run.held_out() if metrics else ():
        record = run.manifest.datasets[dataset]
        for metric in metrics.get(dataset, ()):
            if (predictions["metric"] == metric).any():
                yield dataset, model, metric, parse(predictions, record, groups[dataset], metric)


def _groups_by_row(run: Run, dataset: str) -> Positions | None:
    """Return each row's unit of independent evidence, unless that is the row itself."""
    splits = run.splits[run.splits["dataset"] == dataset]
    # An older folder has no blocks. In time, each of its folds tested one period.
    for column in ["block", "group", *["fold"] * run.manifest.datasets[dataset].timed]:
        if len(splits) and (splits[column] >= 0).all():
            groups = np.zeros(splits["row"].max() + 1, dtype=np.intp)
            groups[splits["row"].to_numpy()] = splits[column].to_numpy()
            return groups
    return None


def paired_bootstraps(run: Run, rules: Rules) -> dict[str, dict[str, Bootstrap]]:
    """Resample the datasets that have a test table. The result goes by metric, then dataset."""
    if not rules.bootstrapped:
        return {}
    metrics = {m.name: known for m in run.manifest.tuning_metrics if (known := runnable(m))}
    found: dict[str, dict[str, Bootstrap]] = {name: {} for name in metrics}
    resamples: dict[str, Resamples] = {}
    for dataset, model, name, held_out in each_model(
        run, dict.fromkeys(rules.bootstrapped, metrics)
    ):
        if dataset not in resamples:
            resamples[dataset] = Resamples.of(held_out.unit.max() + 1, rules.seed)
        bootstrap = found[name].setdefault(dataset, Bootstrap(resamples[dataset], {}))
        bootstrap.errors[model] = resampled_errors(metrics[name], held_out, resamples[dataset])
    return found

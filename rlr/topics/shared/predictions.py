"""A run's stored predictions as arrays. They may not fit in memory, so they are read in parts."""

from collections.abc import Collection, Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.core.metrics import area_under, roc_curve
from rlr.core.outputs import further_outputs
from rlr.core.prediction import Array, Prediction
from rlr.results.manifest import DatasetRecord
from rlr.results.run import Run, predictions_in_parts
from rlr.results.schema import per_class
from rlr.stats.bootstrap import Bootstrap, Resamples, resampled_errors, runnable
from rlr.stats.comparison import Rules
from rlr.stats.held_out import HeldOut, Positions, positions_by_code

FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)
MOST_POINTS = 500


def parse(rows: pd.DataFrame, record: DatasetRecord, groups: Positions | None = None) -> HeldOut:
    """`rows` are one model's of `predictions` for one metric. `groups` is by the dataset's row."""
    target_type, classes = record.target_type, tuple(record.classes)
    positions = {label: position for position, label in enumerate(classes)}
    row, repeat, fold = (rows[name].to_numpy(np.intp) for name in ("row", "repeat", "fold"))

    def targets(column: str) -> NDArray[Any]:
        if not target_type.has_classes:
            return rows[column].to_numpy(float)
        codes, labels = rows[column].array.factorize()
        return np.array([positions.get(label, -1) for label in labels])[codes]

    def complete(values: Array) -> Array | None:
        return None if np.isnan(values).any() else values

    def by_class(stem: str) -> Array | None:
        columns = [rows[name].to_numpy(float) for name in per_class(stem, len(classes))]
        return complete(np.array(columns).T)

    outputs = {name: complete(rows[name].to_numpy(float)) for name in further_outputs()}
    if target_type.has_classes:
        p = by_class("probability")
        if p is None or not (rows["score_kind"].array == "probability").all():
            outputs["decision"] = by_class("score")
        if p is not None:
            outputs["probability"] = np.hstack([1 - p, p]) if target_type.has_positive_class else p
    return HeldOut(
        target_type,
        classes,
        row,
        split=pd.factorize(repeat * (fold.max() + 1) + fold)[0],
        group=None if groups is None else groups[row],
        fraction=1 / np.bincount(row)[row],
        row_weight=rows["weight"].to_numpy(float, na_value=1),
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
            if not (rows := predictions[predictions["metric"] == metric]).empty:
                yield dataset, model, metric, parse(rows, record, groups[dataset])


def _groups_by_row(run: Run, dataset: str) -> Positions | None:
    if not run.manifest.datasets[dataset].grouped:
        return None
    splits = run.splits[run.splits["dataset"] == dataset]
    if (splits["group"] < 0).any():
        return None  # An older run folder.
    groups = np.zeros(splits["row"].max() + 1, dtype=np.intp)
    groups[splits["row"].to_numpy()] = splits["group"].to_numpy()
    return groups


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


class Roc(NamedTuple):
    # At FALSE_POSITIVE_RATES.
    true_positive_rates: Array
    auc: float


class Summary(NamedTuple):
    """What every report keeps of one model's predictions on one dataset."""

    # The mean over the splits and classes, since scores from different fits share no scale.
    roc: Roc | None
    # Three rows, with a column for each class of `one_vs_rest`: the least, mean and greatest.
    probabilities: Array | None
    # In regression, two rows: true values and predictions, for an even sample of the first repeat.
    sample: Array | None


class _Repeat(NamedTuple):
    """What is kept of one repeat while the others are read."""

    splits: int
    rows: int
    rocs: list[Roc] | None = None
    probabilities: Array | None = None
    sample: Array | None = None


def summarise_predictions(run: Run, split_counts: pd.Series) -> dict[str, dict[str, Summary]]:
    """Read one repeat at a time. Return a summary by dataset and model, if no fold is missing."""
    manifest, found = run.manifest, dict[str, dict[str, Summary]]()
    by_scores = [metric.name for metric in manifest.metrics if metric.needs == "scores"]
    for dataset, parts in groupby(predictions_in_parts(run, "repeat"), key=lambda part: part[0]):
        record = manifest.datasets[dataset]
        # Each metric may have chosen other parameters. Curves show those of a metric of scores.
        for_curves = [*by_scores * record.target_type.has_classes, record.rank_by]
        kept: dict[str, dict[str, list[_Repeat]]] = {}
        for _, model, predictions in parts:
            present = list(predictions["metric"].unique())
            drawn = _first_present(for_curves, present)
            for name in dict.fromkeys([drawn, _first_present([record.rank_by], present)]):
                repeat = _repeat(predictions[predictions["metric"] == name], record, name == drawn)
                kept.setdefault(model, {}).setdefault(name, []).append(repeat)
        for model, by_metric in kept.items():
            repeats = by_metric[_first_present(for_curves, by_metric)]
            if sum(repeat.splits for repeat in repeats) >= split_counts[dataset]:
                ranked = by_metric[_first_present([record.rank_by], by_metric)]
                summary = Summary(_mean_roc(repeats), _probabilities(ranked), repeats[0].sample)
                found.setdefault(dataset, {})[model] = summary
    return found


def _first_present(preferred: list[str], present: Collection[str]) -> str:
    return next(name for name in [*preferred, *present] if name in present)


def _repeat(rows: pd.DataFrame, record: DatasetRecord, with_curves: bool) -> _Repeat:
    repeat = _Repeat(rows["fold"].nunique(), len(rows))
    if not record.target_type.has_classes:
        kept = np.linspace(0, len(rows) - 1, min(len(rows), MOST_POINTS)).astype(int)
        sample = parse(rows.iloc[np.argsort(rows["row"].to_numpy())[kept]], record)
        return repeat._replace(sample=np.array([sample.y, sample.prediction.predicted]))
    held_out = parse(rows, record)
    if (p := held_out.prediction.probabilities) is not None:
        p = p[:, [position for position, _ in held_out.one_vs_rest]]
        repeat = repeat._replace(probabilities=np.array([p.min(0), p.mean(0), p.max(0)]))
    if with_curves and (scores := held_out.prediction.scores) is not None:
        repeat = repeat._replace(rocs=list(_rocs(held_out, scores)))
    return repeat


def _rocs(held_out: HeldOut, scores: Array) -> Iterator[Roc]:
    splits = positions_by_code(held_out.split)
    for (position, _), column in zip(held_out.one_vs_rest, scores.T, strict=True):
        for split in splits:
            true, weights = held_out.y[split] == position, held_out.row_weight[split]
            if weights[true].any() and weights[~true].any():
                curve = roc_curve(true, column[split], weights)
                yield Roc(np.interp(FALSE_POSITIVE_RATES, *curve), area_under(*curve))


def _mean_roc(repeats: list[_Repeat]) -> Roc | None:
    rocs = [roc for repeat in repeats for roc in repeat.rocs or ()]
    if not rocs or any(repeat.rocs is None for repeat in repeats):
        return None
    rates = np.mean([roc.true_positive_rates for roc in rocs], axis=0)
    return Roc(rates, float(np.mean([roc.auc for roc in rocs])))


def _probabilities(repeats: list[_Repeat]) -> Array | None:
    if any(repeat.probabilities is None for repeat in repeats):
        return None
    lows, means, highs = np.array([repeat.probabilities for repeat in repeats]).swapaxes(0, 1)
    mean = np.average(means, axis=0, weights=[repeat.rows for repeat in repeats])
    return np.array([lows.min(axis=0), mean, highs.max(axis=0)])

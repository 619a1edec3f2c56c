"""Small summaries of the held-out predictions, gathered in one pass over them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.analysis.paired import Array
from rlr.analysis.tuning import split_counts
from rlr.results.run import Run, predictions_in_parts

FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)
MOST_POINTS = 500
_NARROW = 0.2


@dataclass(frozen=True, eq=False)
class Roc:
    # At FALSE_POSITIVE_RATES.
    true_positive_rates: Array
    auc: float


@dataclass(frozen=True)
class NarrowBand:
    """Probabilities that hardly vary, and belie the classes' shares or the model's skill."""

    dataset: str
    model: str
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The dictionaries go by dataset, then model."""

    rocs: dict[str, dict[str, Roc]] = field(default_factory=dict)
    # Two rows: true values and predictions, for an even sample of the first repeat.
    fits: dict[str, dict[str, Array]] = field(default_factory=dict)
    narrow_bands: list[NarrowBand] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class _Repeat:
    """What is kept of one model's predictions in one repeat, so that their rows can go."""

    splits: int
    # For classes: a curve per class and split, or None where a score is missing.
    rocs: list[Roc] | None = None
    # By class, the least, mean and greatest probability.
    probabilities: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    rows: int = 0
    sample: Array | None = None


def summarise_held_out(run: Run) -> HeldOut:
    manifest, found = run.manifest, HeldOut()
    by_scores = [metric.name for metric in manifest.metrics if metric.needs == "scores"]
    folds = split_counts(run)
    parts = predictions_in_parts(run, "repeat")
    for dataset, own in groupby(parts, key=lambda part: part[0]):
        record = manifest.datasets[dataset]
        preferred = [*by_scores * bool(record.classes), record.rank_by]
        kept: dict[str, dict[str, list[_Repeat]]] = {}
        for _, model, predictions in own:
            present = list(predictions["metric"].unique())
            drawn = _first_present(preferred, present)
            for name in dict.fromkeys([drawn, _first_present([record.rank_by], present)]):
                repeats = kept.setdefault(model, {}).setdefault(name, [])
                rows = predictions[predictions["metric"] == name]
                repeats.append(_summarise(rows, list(record.classes), draws=name == drawn))
        for model, by_metric in kept.items():
            repeats = by_metric[_first_present(preferred, by_metric)]
            if sum(repeat.splits for repeat in repeats) < folds[dataset]:
                continue
            if repeats[0].sample is not None:
                found.fits.setdefault(dataset, {})[model] = repeats[0].sample
            if roc := _mean_roc(repeats):
                found.rocs.setdefault(dataset, {})[model] = roc
            ranked = by_metric[_first_present([record.rank_by], by_metric)]
            if band := _narrow_band(ranked, record.classes, roc):
                found.narrow_bands.append(NarrowBand(dataset, model, *band))
    return found


def _first_present(metrics: list[str], present: Collection[str]) -> str:
    """Each metric may have chosen other parameters. Failing these, any will do."""
    return next(name for name in [*metrics, *present] if name in present)


def _summarise(rows: pd.DataFrame, classes: list[str], draws: bool) -> _Repeat:
    fold = rows["fold"].to_numpy(int)
    splits = [np.flatnonzero(fold == own) for own in np.unique(fold)]
    if not classes:
        return _Repeat(len(splits), sample=_sample(rows))
    columns = _by_class(rows, classes, "probability")
    return _Repeat(
        len(splits),
        _rocs(rows, splits, classes) if draws else None,
        {label: (p.min(), p.mean(), p.max()) for label, p in columns.items()},
        len(rows),
    )


def _sample(rows: pd.DataFrame) -> Array:
    rows = rows.sort_values("row")
    kept = np.linspace(0, len(rows) - 1, min(len(rows), MOST_POINTS)).astype(int)
    return rows[["label", "predicted"]].iloc[kept].to_numpy(dtype=float).T


def _by_class(rows: pd.DataFrame, classes: list[str], stem: str) -> dict[str, Array]:
    """Return the positive class's column or every class's, or nothing if there is a gap."""
    names = {c: f"{stem}_{k}" for k, c in enumerate(classes)}
    if len(classes) == 2:
        names = {classes[1]: stem}
    if any(name not in rows or rows[name].isna().any() for name in names.values()):
        return {}
    return {label: rows[name].to_numpy(float) for label, name in names.items()}


def _rocs(
    rows: pd.DataFrame, splits: list[NDArray[np.intp]], classes: list[str]
) -> list[Roc] | None:
    if not (columns := _by_class(rows, classes, "score")):
        return None
    weights = rows["weight"].fillna(1).to_numpy(float) if "weight" in rows else np.ones(len(rows))
    rocs = []
    for label, scores in columns.items():
        positive = (rows["label"] == label).to_numpy(bool)
        for fold in splits:
            order = fold[np.argsort(-scores[fold], kind="stable")]
            ends = np.append(scores[order][1:] != scores[order][:-1], True)
            true, false = (
                np.append(0, np.cumsum(weights[order] * side[order])[ends])
                for side in (positive, ~positive)
            )
            if true[-1] and false[-1]:
                true, false = true / true[-1], false / false[-1]
                area = np.diff(false) @ (true[1:] + true[:-1]) / 2
                rocs.append(Roc(np.interp(FALSE_POSITIVE_RATES, false, true), area))
    return rocs


def _mean_roc(repeats: list[_Repeat]) -> Roc | None:
    """Average the folds' curves, since scores from different fits share no scale."""
    rocs = [roc for repeat in repeats for roc in repeat.rocs or ()]
    if not rocs or any(repeat.rocs is None for repeat in repeats):
        return None
    rates = np.mean([roc.true_positive_rates for roc in rocs], axis=0)
    return Roc(rates, float(np.mean([roc.auc for roc in rocs])))


def _narrow_band(
    repeats: list[_Repeat], counts: dict[str, int], roc: Roc | None
) -> tuple[float, float] | None:
    if not all(repeat.probabilities for repeat in repeats):
        return None
    # Each is classes × repeats.
    lows, means, highs = np.array([list(one.probabilities.values()) for one in repeats]).T
    low, high = lows.min(axis=1), highs.max(axis=1)
    if (high - low).max() >= _NARROW:
        return None
    mean = np.average(means, axis=1, weights=[repeat.rows for repeat in repeats])
    shares = np.array([counts[label] for label in repeats[0].probabilities]) / sum(counts.values())
    is_off = (abs(mean - shares) > 0.1).any()
    # A rare class rightly gets small probabilities from a model that ranks well.
    is_timid = bool(roc and roc.auc > 0.75) and (high < 2 * low).all()
    return (low.min(), high.max()) if is_off or is_timid else None

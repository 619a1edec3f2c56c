"""Small summaries of the held-out predictions, gathered in one pass over them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.analysis.paired import Array
from rlr.analysis.tuning import split_counts
from rlr.results.run import Run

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


def summarise_held_out(run: Run) -> HeldOut:
    manifest, found = run.manifest, HeldOut()
    by_scores = [metric.name for metric in manifest.metrics if metric.needs == "scores"]
    folds = split_counts(run)
    for dataset, model, predictions in run.held_out():
        record = manifest.datasets[dataset]
        rows = _chosen_for(predictions, [*by_scores * bool(record.classes), record.rank_by])
        splits = _splits(rows)
        if len(splits) < folds[dataset]:
            continue
        if record.kind == "regression":
            found.fits.setdefault(dataset, {})[model] = _sample(rows)
            continue
        if roc := _mean_roc(rows, splits, list(record.classes)):
            found.rocs.setdefault(dataset, {})[model] = roc
        shares = predictions.filter(regex="^(metric|probability)")
        if band := _narrow_band(_chosen_for(shares, [record.rank_by]), record.classes, roc):
            found.narrow_bands.append(NarrowBand(dataset, model, *band))
    return found


def _chosen_for(predictions: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """Return the predictions of the parameters chosen for the first of these metrics with any."""
    present = list(predictions["metric"].unique())
    name = next((name for name in [*metrics, *present] if name in present), None)
    return predictions[predictions["metric"] == name]


def _splits(rows: pd.DataFrame) -> list[NDArray[np.intp]]:
    """Return the positions of each split's rows."""
    repeat, fold = rows["repeat"].to_numpy(int), rows["fold"].to_numpy(int)
    split = repeat * (fold.max(initial=0) + 1) + fold
    return [np.flatnonzero(split == own) for own in np.unique(split)]


def _sample(rows: pd.DataFrame) -> Array:
    rows = rows[rows["repeat"] == rows["repeat"].min()].sort_values("row")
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


def _mean_roc(rows: pd.DataFrame, splits: list[NDArray[np.intp]], classes: list[str]) -> Roc | None:
    """Average the folds' curves, since scores from different fits share no scale."""
    weights = rows["weight"].fillna(1).to_numpy(float) if "weight" in rows else np.ones(len(rows))
    curves, areas = [], []
    for label, scores in _by_class(rows, classes, "score").items():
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
                curves.append(np.interp(FALSE_POSITIVE_RATES, false, true))
                areas.append(np.diff(false) @ (true[1:] + true[:-1]) / 2)
    return Roc(np.mean(curves, axis=0), float(np.mean(areas))) if curves else None


def _narrow_band(
    rows: pd.DataFrame, counts: dict[str, int], roc: Roc | None
) -> tuple[float, float] | None:
    columns = _by_class(rows, list(counts), "probability")
    if not columns or max(np.ptp(p) for p in columns.values()) >= _NARROW:
        return None
    total = sum(counts.values())
    is_off = any(abs(p.mean() - counts[label] / total) > 0.1 for label, p in columns.items())
    # A rare class rightly gets small probabilities from a model that ranks well.
    is_timid = bool(roc and roc.auc > 0.75) and all(p.max() < 2 * p.min() for p in columns.values())
    if not (is_off or is_timid):
        return None
    return min(p.min() for p in columns.values()), max(p.max() for p in columns.values())

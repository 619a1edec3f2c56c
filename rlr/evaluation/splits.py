"""Which rows train and which test. Splits depend on the data and the seed alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from rlr.data.dataset import Dataset
from rlr.errors import InputError

Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Split:
    """One outer fold. Unless `train` says otherwise, every other row trains."""

    repeat: int
    fold: int
    test: Rows
    train: Rows | None = None

    def training_rows(self, n: int) -> Rows:
        return np.delete(np.arange(n), self.test) if self.train is None else self.train


def outer_splits(
    dataset: Dataset, folds: int, repeats: int, seed: int, stratified: bool
) -> list[Split]:
    """Return the publisher's splits, or else those of scikit-learn's repeated splitters."""
    if dataset.official_splits:
        return [Split(s.repeat, s.fold, s.test, s.train) for s in dataset.official_splits]
    _require_classes(dataset, np.arange(len(dataset.y)), folds, "folds")
    # Repeats draw from one stream, so that adding one leaves the earlier ones as they were.
    stream = np.random.RandomState(seed)
    return [
        Split(repeat, fold, test)
        for repeat in range(repeats)
        for fold, (_, test) in enumerate(
            _split(dataset.y, dataset.groups, folds, stream, stratified)
        )
    ]


def inner_splits(dataset: Dataset, rows: Rows, folds: int, seed: int) -> list[tuple[Rows, Rows]]:
    """Return (train, test) pairs within an outer fold's training rows."""
    groups = None if dataset.groups is None else dataset.groups[rows]
    pairs = _split(dataset.y[rows], groups, folds, np.random.RandomState(seed), stratified=True)
    return [(rows[train], rows[test]) for train, test in pairs]


def check_splits(dataset: Dataset, splits: list[Split], inner_folds: int | None) -> list[str]:
    """Refuse splits that cannot be fitted or tuned on; return warnings about the rest."""
    absent = set()
    for split in splits:
        train = split.training_rows(len(dataset.y))
        _require_classes(dataset, train, inner_folds or 1, "inner_folds" if inner_folds else "")
        absent |= set(np.flatnonzero(_counts(dataset, split.test) == 0))
    return [
        f'Class "{dataset.classes[position]}" is absent from some test folds, so the metrics '
        "that need every class will be missing. Use fewer folds."
        for position in sorted(absent)
    ]


def _split(
    y: Rows, groups: Rows | None, folds: int, stream: np.random.RandomState, stratified: bool
) -> Iterator[tuple[Rows, Rows]]:
    if groups is None:
        splitter = StratifiedKFold if stratified else KFold
    else:
        splitter = StratifiedGroupKFold if stratified else GroupKFold
    return splitter(folds, shuffle=True, random_state=stream).split(y, y, groups)


def _counts(dataset: Dataset, rows: Rows) -> Rows:
    """Count each class's rows or, where rows are grouped, the groups that hold it."""
    y = dataset.y[rows]
    if dataset.groups is not None:
        y = np.unique(dataset.groups[rows] * len(dataset.classes) + y) % len(dataset.classes)
    return np.bincount(y, minlength=len(dataset.classes))


def _require_classes(dataset: Dataset, rows: Rows, least: int, key: str) -> None:
    counts = _counts(dataset, rows)
    small = np.flatnonzero(counts < least)
    if not len(small):
        return
    totals = _counts(dataset, np.arange(len(dataset.y)))
    unit = "row" if dataset.groups is None else "group"
    described = [
        f'class "{dataset.classes[k]}" has {totals[k]} {unit}{"s" * int(totals[k] != 1)}'
        + ("" if key == "folds" else f", of which a fold trains on {counts[k]}")
        for k in small[:8]
    ]
    if len(small) > 8:
        described.append(f"{len(small) - 8} more classes are as small")
    need = f"too few for cv.{key}: {least}" if key else "so that fold cannot learn it"
    lower = f"Lower cv.{key}, or merge" if key and counts.min() > 1 else "Merge"
    raise InputError(
        f"{dataset.name}: {'; '.join(described)}: {need}. "
        f"{lower} or remove small classes, and check that the target is the class column."
    )

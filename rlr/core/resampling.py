"""Which rows train and which test. Splits depend on the data and the seed alone."""

import copy
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    TimeSeriesSplit,
)

from rlr.core.prediction import one_line
from rlr.data.dataset import Dataset, Rows, Split
from rlr.messages.errors import InputError
from rlr.messages.wording import counted

_STOPPING_FOLDS = 5


class TooFewOfAClass(InputError):
    pass


@dataclass(frozen=True, eq=False)
class Resampling:
    folds: int = 5
    inner_folds: int = 3
    repeats: int = 1
    seed: int = 0
    # scikit-learn splitters, in place of the shuffled folds.
    outer: Any = None
    inner: Any = None
    vary_seeds: bool = False
    stratified: bool = True
    # These two make the scores optimistic. They exist to reproduce studies that were run so.
    tunes_on_test: bool = False
    scales_on_all_rows: bool = False
    # For a run that an earlier release stored: no split is moved to guard against a leak.
    legacy_splits: bool = False

    def outer_splits(self, dataset: Dataset) -> list[Split]:
        splits = dataset.official_splits or self._drawn_splits(dataset)
        return [_without_weightless_rows(dataset, split) for split in splits]

    def _drawn_splits(self, dataset: Dataset) -> list[Split]:
        rows = every_row = np.arange(len(dataset.y))
        if self.outer is None:
            _require_classes(dataset, dataset.counted, self.folds, "folds")
            # Rows of weight 0 must not affect folds that depend on labels, groups or times.
            is_stratified = self.stratified and dataset.target_type.strata(dataset.y) is not None
            if is_stratified or dataset.groups is not None or dataset.times is not None:
                rows = dataset.counted
        # Repeats draw from one stream, so that adding one leaves the earlier ones as they were.
        stream = np.random.RandomState(self.seed)
        shuffles = dataset.times is None if self.outer is None else _is_unseeded(self.outer)
        splits = []
        for repeat in range(self.repeats if shuffles else 1):
            pairs = _pairs(dataset, rows, self.outer, self.folds, stream, self.stratified)
            # A splitter such as RepeatedKFold has repeats of its own.
            repeats = getattr(self.outer, "n_repeats", 1)
            for position, (train, test) in enumerate(pairs):
                again, fold = divmod(position, len(pairs) // repeats)
                # To save memory, training rows that are simply all the others are not stored.
                stored = None if np.array_equal(train, np.delete(every_row, test)) else train
                splits.append(Split(repeat * repeats + again, fold, stored, test))
        return splits

    def inner_splits(self, dataset: Dataset, rows: Rows) -> list[tuple[Rows, Rows]]:
        """Return (training, validation) rows within an outer fold's training rows."""
        stream = np.random.RandomState(self.seed)
        return _pairs(dataset, rows, self.inner, self.inner_folds, stream, stratified=True)

    def for_bag(self, bagging: bool | int | None) -> "Resampling":
        """Return the resampling of a learner whose `bagging` may be its number of inner folds."""
        if bagging is None or isinstance(bagging, bool):
            return self
        return replace(self, inner_folds=bagging, inner=None)

    def stopping_split(self, dataset: Dataset, rows: Rows) -> tuple[Rows, Rows]:
        """Return rows to train on and rows to stop early on, for a fit outside the inner folds."""
        units = len(rows) if dataset.groups is None else len(np.unique(dataset.groups[rows]))
        folds = max(2, min(_STOPPING_FOLDS, units // max(1, len(dataset.classes))))
        return replace(self, inner_folds=folds).inner_splits(dataset, rows)[-1]

    def model_seed(self, split: Split) -> int:
        if not self.vary_seeds:
            return self.seed
        entropy = np.random.SeedSequence([self.seed, split.repeat, split.fold])
        return int(entropy.generate_state(1)[0] >> 1)  # Some libraries take 31 bits.

    def check(
        self,
        dataset: Dataset,
        splits: list[Split],
        has_inner: bool,
        validates_every_class: bool = True,
    ) -> list[str]:
        """Refuse splits that cannot be fitted or tuned on; return warnings about the rest."""
        absent, shares_groups = set(), False
        for position, split in enumerate(splits):
            train = split.training_rows(len(dataset.y))
            if not (len(train) and len(split.test)):
                raise InputError(
                    f"{dataset.name}: fold {split.fold} has no labelled rows to train or test on."
                )
            if split.train is not None and np.isin(split.test, train).any():
                raise InputError(
                    f"{dataset.name}: fold {split.fold} trains on its own test rows. "
                    "Use a splitter that keeps them apart."
                )
            least, key = 1, ""
            if has_inner and self.inner is None:
                # With two rows of a class, each inner fold has at least one to train on.
                least, key = (self.inner_folds, "inner_folds") if validates_every_class else (2, "")
            _require_classes(dataset, train, least, key)
            if has_inner and not position:
                self.inner_splits(dataset, train)
            absent |= set(np.flatnonzero(_counts(dataset, split.test) == 0))
            if (groups := dataset.groups) is not None:
                shares_groups |= bool(np.isin(groups[split.test], groups[train]).any())
        return [
            f'Class "{dataset.classes[position]}" is absent from some test folds, so the metrics '
            "that need every class will be missing. Use fewer folds."
            for position in sorted(absent)
        ] + ["The splitter puts rows of one group in both training and test."] * shares_groups


def subsample(dataset: Dataset, rows: Rows, size: int, seed: int) -> Rows:
    """Return a stratified sample of the rows. A larger sample contains every smaller one."""
    shuffled = np.random.RandomState(seed).permutation(len(rows))
    strata = dataset.target_type.strata(dataset.y[rows])
    labels = np.zeros(len(rows), dtype=int) if strata is None else strata[shuffled]
    turn = np.empty(len(rows))
    for label in np.unique(labels):
        turn[labels == label] = np.linspace(0, 1, (labels == label).sum(), endpoint=False)
    return rows[np.sort(shuffled[np.argsort(turn, kind="stable")[:size]])]


def _without_weightless_rows(dataset: Dataset, split: Split) -> Split:
    if (weights := dataset.weights) is None or weights.all():
        return split
    train, test = (
        rows[weights[rows] > 0] for rows in (split.training_rows(len(weights)), split.test)
    )
    if not (len(train) and len(test)):
        raise InputError(
            f"{dataset.name}: fold {split.fold} has only rows of weight 0 to train or to test on. "
            'Remove those rows, or change "cv".'
        )
    return replace(split, train=train, test=test)


def _is_unseeded(splitter: Any) -> bool:
    return getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True)


def _pairs(
    dataset: Dataset, rows: Rows, splitter: Any, folds: int, stream: Any, stratified: bool
) -> list[tuple[Rows, Rows]]:
    groups = None if dataset.groups is None else dataset.groups[rows]
    pairs: Iterable[tuple[Any, Any]]
    if splitter is not None:
        splitter, X = copy.deepcopy(splitter), dataset.X
        if _is_unseeded(splitter):
            splitter.random_state = stream
        # Folds that are given row by row mean the table's rows, whatever their order in time.
        names_rows = not hasattr(splitter, "split") or isinstance(splitter, PredefinedSplit)
        if dataset.times is not None and not names_rows:
            order = np.argsort(dataset.times[rows], kind="stable")
            rows, groups = rows[order], None if groups is None else groups[order]
        y = dataset.y[rows]
        # A splitter may go by position, so it gets the rows of weight 0, but not their labels.
        if dataset.weights is not None:
            y = np.where(dataset.weights[rows] > 0, y, dataset.y[dataset.counted[0]])
        pairs = splitter.split(X.take(rows), y, groups) if hasattr(splitter, "split") else splitter
    elif dataset.times is not None:
        pairs = _in_time(dataset.times[rows], groups, folds)
    else:
        strata = dataset.target_type.strata(dataset.y[rows]) if stratified else None
        kinds = (KFold, StratifiedKFold) if groups is None else (GroupKFold, StratifiedGroupKFold)
        splitter = kinds[strata is not None](folds, shuffle=True, random_state=stream)
        pairs = splitter.split(rows, strata, groups)
    try:
        with warnings.catch_warnings(action="ignore"):
            found = [(rows[train], rows[test]) for train, test in pairs]
        if not found or not all(len(part) for pair in found for part in pair):
            raise ValueError("a fold is left with no rows to train or to test on")
    except (ValueError, IndexError, TypeError) as error:
        extent = counted(len(rows), "row")
        if dataset.times is not None:
            extent += f" at {counted(len(np.unique(dataset.times[rows])), 'time')}"
        raise InputError(
            f"{dataset.name}: cannot split {extent} "
            f'({one_line(error).rstrip(".")}). Change "cv", or give more rows.'
        ) from None
    return found


def _in_time(times: Any, groups: Rows | None, folds: int) -> Iterator[tuple[Rows, Rows]]:
    """Split the distinct times, so that equal ones stay together. A tested group never trains."""
    moments, moment = np.unique(times, return_inverse=True)
    for past, next_up in TimeSeriesSplit(folds).split(moments):
        is_past, is_tested = moment <= past[-1], np.isin(moment, next_up)
        if groups is not None:
            is_past &= ~np.isin(groups, groups[is_tested])
        yield np.flatnonzero(is_past), np.flatnonzero(is_tested)


def _counts(dataset: Dataset, rows: Rows) -> Rows:
    """Count each class's rows or, where rows are grouped, the groups that hold it."""
    if not dataset.classes:
        return np.zeros(0, dtype=np.intp)
    y = dataset.y[rows]
    if dataset.groups is not None:
        y = np.unique(dataset.groups[rows] * len(dataset.classes) + y) % len(dataset.classes)
    return np.bincount(y, minlength=len(dataset.classes))


def _require_classes(dataset: Dataset, rows: Rows, least: int, key: str) -> None:
    counts = _counts(dataset, rows)
    small = np.flatnonzero(counts < least)
    if not len(small):
        return
    totals = _counts(dataset, dataset.counted)
    unit = "row" if dataset.groups is None else "group"
    described = [
        f'class "{dataset.classes[k]}" has {counted(totals[k], unit)}'
        + ("" if key == "folds" else f", of which a fold trains on {counts[k]}")
        for k in small[:8]
    ]
    if len(small) > 8:
        described.append(f"{len(small) - 8} more classes are as small")
    need = f"too few for cv.{key}: {least}" if key else "so that fold cannot learn it"
    lower = f"Lower cv.{key}, or merge" if key and counts.min() > 1 else "Merge"
    raise TooFewOfAClass(
        f"{dataset.name}: {'; '.join(described)}: {need}. "
        f"{lower} or remove small classes, and check that the target is the class column. "
        'If it holds numbers to predict, set the option "task" to regression.'
    )

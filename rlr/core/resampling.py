"""Which rows train and which test. Splits depend on the data and the seed alone."""

import contextlib
import copy
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit

from rlr.core.prediction import one_line
from rlr.data.blocks import Pair
from rlr.data.dataset import Dataset, Rows, Split
from rlr.messages.errors import InputError
from rlr.messages.wording import counted

_STOPPING_FOLDS = 5
# A point of a learning curve spreads over at least so many groups, so that it can be tuned.
_FEWEST_GROUPS = 6


@dataclass(frozen=True, eq=False)
class Resampling:
    folds: int = 5
    inner_folds: int = 3
    repeats: int = 1
    seed: int = 0
    # scikit-learn splitters, in place of the folds that the dataset's blocks give.
    outer: Any = None
    inner: Any = None
    vary_seeds: bool = False
    stratified: bool = True
    # These two make the scores optimistic. They exist to reproduce studies that were run so.
    tunes_on_test: bool = False
    scales_on_all_rows: bool = False
    # For a run that an earlier release stored: no split is moved to guard against a leak.
    legacy_splits: bool = False
    # Seconds for each dataset, which `budget.within_budget` cuts the outer splits down to.
    sized_for: float | None = None

    def outer_splits(self, dataset: Dataset) -> list[Split]:
        splits = dataset.official_splits or self._drawn_splits(dataset)
        splits = [_on_counted_rows(dataset, split) for split in splits]
        if dataset.test_rows and not self.legacy_splits:
            return [_without_tested_blocks(dataset, split) for split in splits]
        return splits

    def _drawn_splits(self, dataset: Dataset) -> list[Split]:
        rows = every_row = np.arange(len(dataset.y))
        is_stratified = self.stratified and dataset.strata(rows) is not None
        # Rows of weight 0 must not affect folds that depend on labels or blocks.
        if self.outer is None and (is_stratified or not dataset.blocks.are_independent):
            rows = dataset.counted
        # Repeats draw from one stream, so that adding one leaves the earlier ones as they were.
        stream = np.random.RandomState(self.seed)
        shuffles = dataset.times is None if self.outer is None else _is_unseeded(self.outer)
        splits = []
        for repeat in range(self.repeats if shuffles else 1):
            if self.outer is None:
                pairs = self._folds(dataset, rows, self.folds, stream, is_stratified)
                pairs = self._able_to_learn(dataset, pairs, self.inner_folds)
            else:
                pairs = _by_splitter(dataset, rows, self.outer, stream)
            # A splitter such as RepeatedKFold has repeats of its own.
            repeats = getattr(self.outer, "n_repeats", 1)
            for position, (train, test) in enumerate(pairs):
                again, fold = divmod(position, len(pairs) // repeats)
                # To save memory, training rows that are simply all the others are not stored.
                stored = None if np.array_equal(train, np.delete(every_row, test)) else train
                splits.append(Split(repeat * repeats + again, fold, stored, test))
        return splits

    def inner_splits(self, dataset: Dataset, rows: Rows) -> list[Pair]:
        """Return (training, validation) rows within an outer fold's training rows.

        There are fewer than `inner_folds` if those rows hold too few periods or groups.
        """
        stream = np.random.RandomState(self.seed)
        if self.inner is not None:
            return _by_splitter(dataset, rows, self.inner, stream)
        pairs = self._folds(dataset, rows, self.inner_folds, stream, is_stratified=True)
        return self._able_to_learn(dataset, pairs, 1)

    def _folds(
        self, dataset: Dataset, rows: Rows, count: int, stream: Any, is_stratified: bool
    ) -> list[Pair]:
        strata = dataset.strata(rows) if is_stratified else None
        with _refusing(dataset, rows):
            return dataset.blocks.folds(rows, count, stream, strata, thin=not self.legacy_splits)

    def _able_to_learn(self, dataset: Dataset, pairs: list[Pair], least: int) -> list[Pair]:
        """Leave out the folds in time that come before every class has had `least` rows."""
        if dataset.times is None or self.legacy_splits:
            return pairs
        return [pair for pair in pairs if (class_counts(dataset, pair[0]) >= least).all()] or pairs

    def for_bag(self, bagging: bool | int | None) -> "Resampling":
        """Return the resampling of a learner whose `bagging` may be its number of inner folds."""
        if bagging is None or isinstance(bagging, bool):
            return self
        return replace(self, inner_folds=bagging, inner=None)

    def stopping_split(self, dataset: Dataset, rows: Rows) -> Pair:
        """Return rows to train on and rows to stop early on, for a fit outside the inner folds."""
        together = dataset.blocks.together
        units = len(rows) if together is None else len(np.unique(together[rows]))
        folds = max(2, min(_STOPPING_FOLDS, units // max(1, len(dataset.classes))))
        return replace(self, inner_folds=folds).inner_splits(dataset, rows)[-1]

    def curve_rows(self, dataset: Dataset, rows: Rows, size: int) -> Rows:
        """Return the rows for a point of a learning curve. A larger point holds the smaller ones.

        More data means more groups, so grouped rows are taken a group at a time. Rows in time are
        sampled from every period, which leaves the inner folds their periods.
        """
        if (together := dataset.blocks.together) is None or self.legacy_splits:
            return subsample(dataset, rows, size, self.seed)
        _, first, unit = np.unique(together[rows], return_index=True, return_inverse=True)
        unit_turn = np.argsort(_stratified_order(dataset, rows[first], self.seed))
        order = _stratified_order(dataset, rows, self.seed)
        turn = np.maximum(unit_turn[unit], _FEWEST_GROUPS - 1)[order]
        return rows[np.sort(order[np.argsort(turn, kind="stable")[:size]])]

    def model_seed(self, split: Split) -> int:
        if not self.vary_seeds:
            return self.seed
        entropy = np.random.SeedSequence([self.seed, split.repeat, split.fold])
        return int(entropy.generate_state(1)[0] >> 1)  # Some libraries take 31 bits.


def subsample(dataset: Dataset, rows: Rows, size: int, seed: int) -> Rows:
    """Return a stratified sample of the rows. A larger sample contains every smaller one."""
    return rows[np.sort(_stratified_order(dataset, rows, seed)[:size])]


def class_counts(dataset: Dataset, rows: Rows) -> Rows:
    """Count each class's rows or, where rows stay together, the groups that hold it."""
    if not (classes := len(dataset.classes)):
        return np.zeros(0, dtype=np.intp)
    y = dataset.y[rows]
    if (together := dataset.blocks.together) is not None:
        y = np.unique(together[rows] * classes + y) % classes
    return np.bincount(y, minlength=classes)


def _stratified_order(dataset: Dataset, rows: Rows, seed: int) -> Rows:
    """Return positions in `rows`, at random, such that the first few keep the classes' shares."""
    shuffled = np.random.RandomState(seed).permutation(len(rows))
    strata = dataset.strata(rows)
    labels = np.zeros(len(rows), dtype=int) if strata is None else strata[shuffled]
    turn = np.empty(len(rows))
    for label in np.unique(labels):
        turn[labels == label] = np.linspace(0, 1, (labels == label).sum(), endpoint=False)
    return shuffled[np.argsort(turn, kind="stable")]


def _on_counted_rows(dataset: Dataset, split: Split) -> Split:
    """Leave out the rows of weight 0, and refuse a fold that cannot be scored."""
    train, test = split.training_rows(len(dataset.y)), split.test
    if (weights := dataset.weights) is not None and not weights.all():
        train, test = train[weights[train] > 0], test[weights[test] > 0]
        split = replace(split, train=train, test=test)
    fold = f"{dataset.name}: fold {split.fold}"
    if not (len(train) and len(test)):
        raise InputError(
            f"{fold} has no labelled rows to train or test on, or only rows of weight 0. "
            'Remove such rows, or change "cv".'
        )
    if split.train is not None and np.isin(test, train).any():
        raise InputError(
            f"{fold} trains on its own test rows. Use a splitter that keeps them apart."
        )
    return split


def _without_tested_blocks(dataset: Dataset, split: Split) -> Split:
    """Train on none of a test table's groups, and on nothing from its first time on."""
    train = split.training_rows(len(dataset.y))
    if not (leaks := replace(dataset.blocks, copies=None).leaks(train, split.test)):
        return split
    kept = train[~np.any(list(leaks.values()), axis=0)]
    if len(kept) < len(train) / 10:
        option = max(leaks, key=lambda cause: leaks[cause].sum())
        raise InputError(
            f'{dataset.name}: under "{option}", the test table leaves {len(kept):,} of '
            f"{counted(len(train), 'row')} to train on. Give a test table of new groups or later "
            f'rows, or remove the option "{option}" if new rows will be like the old ones.'
        )
    return replace(split, train=kept)


def _is_unseeded(splitter: Any) -> bool:
    return getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True)


def _by_splitter(dataset: Dataset, rows: Rows, splitter: Any, stream: Any) -> list[Pair]:
    """Return the folds of the user's own splitter, or list of folds, as they are."""
    splitter = copy.deepcopy(splitter)
    if _is_unseeded(splitter):
        splitter.random_state = stream
    # Folds that are given row by row mean the table's rows, whatever their order in time.
    names_rows = not hasattr(splitter, "split") or isinstance(splitter, PredefinedSplit)
    if dataset.times is not None and not names_rows:
        rows = rows[np.argsort(dataset.times[rows], kind="stable")]
    y, groups = dataset.y[rows], None if dataset.groups is None else dataset.groups[rows]
    # A splitter may go by position, so it gets the rows of weight 0, but not their labels.
    if dataset.weights is not None:
        y = np.where(dataset.weights[rows] > 0, y, dataset.y[dataset.counted[0]])
    with _refusing(dataset, rows), warnings.catch_warnings(action="ignore"):
        if hasattr(splitter, "split"):
            splitter = splitter.split(dataset.X.take(rows), y, groups)
        pairs = [(rows[train], rows[test]) for train, test in splitter]
        if not pairs or not all(len(part) for pair in pairs for part in pair):
            raise ValueError("a fold is left with no rows to train or to test on")
    return pairs


@contextlib.contextmanager
def _refusing(dataset: Dataset, rows: Rows) -> Iterator[None]:
    """Turn a splitter's error into a refusal."""
    try:
        yield
    except (ValueError, IndexError, TypeError) as error:
        extent = counted(len(rows), "row")
        if dataset.times is not None:
            extent += f" at {counted(len(np.unique(dataset.times[rows])), 'time')}"
        raise InputError(
            f"{dataset.name}: cannot split {extent} "
            f'({one_line(error).rstrip(".")}). Change "cv", or give more rows.'
        ) from None

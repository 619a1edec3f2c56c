"""Which rows depend on each other. Every split, bootstrap and interval asks here.

scikit-learn is imported late, so that reading a run folder need not wait for it.
"""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]
# Rows to train on, and rows to test on.
Pair = tuple[Rows, Rows]
Seed = int | np.random.RandomState

_HOLD_OUT_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Blocks:
    """A table's groups, its order in time, both or neither.

    Each array has a value for every row of the table. The methods take and return positions in it.
    `strata`, such as labels, has a value for each of the `rows` that are passed beside it.
    """

    groups: Rows | None = None
    times: NDArray[np.float64] | None = None
    # Rows that share a number here are copies of one row, or are in groups that copies join.
    copies: Rows | None = None

    @property
    def together(self) -> Rows | None:
        """Rows that share a number here are never on both sides of a split."""
        return self.groups if self.copies is None else self.copies

    @property
    def are_independent(self) -> bool:
        return self.together is None and self.times is None

    @property
    def unit(self) -> str:
        """What `units` counts, as a word for a sentence."""
        return "group" if self.groups is not None else "row" if self.times is None else "period"

    def take(self, rows: Rows) -> "Blocks":
        """Return the blocks of a table that holds just these rows."""
        return Blocks(*(None if each is None else each[rows] for each in vars(self).values()))

    def units(self, rows: Rows) -> Rows:
        """Return each row's unit of evidence, numbered from 0: its group, its period or itself.

        A row's copies share its unit. Neighbouring times are alike too, so the times of n rows
        are merged into at most √n periods, numbered in order, as in the method of batch means.
        Rows that are all of one time count singly.
        """
        moment, moments = _numbered(self.times, rows)
        if self.unit == "period" and moments > 1:
            return moment * min(moments, math.isqrt(len(rows))) // moments
        return _numbered(self.together, rows)[0]

    def folds(
        self, rows: Rows, count: int, seed: Seed, strata: Any = None, thin: bool = True
    ) -> list[Pair]:
        """Split rows into `count` folds, or into fewer if they hold too few times or groups.

        Folds in time train on the past and test on what follows, and the last is the latest. Rows
        that are all of one time have no order, and are split as if they had no time. `thin` is as
        in `_in_time`. Rows that cannot be split at all raise ValueError.
        """
        moment, moments = _numbered(self.times, rows)
        unit, units = _numbered(self.together, rows)
        stream = seed if isinstance(seed, np.random.RandomState) else np.random.RandomState(seed)
        groups = None if self.groups is None else unit
        with warnings.catch_warnings(action="ignore"):  # Of small classes, which callers check.
            if self.times is not None and moments > 1:
                pairs = _in_time(moment, groups, min(count, moments - 1), stream, thin)
            elif groups is not None:
                pairs = _by_group(groups, min(count, units), stream, strata)
            else:
                pairs = _by_row(unit, count, stream, strata)
        if not pairs or not all(len(part) for pair in pairs for part in pair):
            raise ValueError("a fold is left with no rows to train or to test on")
        return [(rows[train], rows[test]) for train, test in pairs]

    def hold_out(self, rows: Rows, seed: Seed, strata: Any = None) -> Pair:
        """Return rows to train on, and about a fifth to stop early or to calibrate on."""
        kinds = 1 if strata is None else len(np.unique(strata))
        count = max(2, min(_HOLD_OUT_FOLDS, _numbered(self.together, rows)[1] // kinds))
        return self.folds(rows, count, seed, strata)[-1]

    def leaks(self, train: Rows, test: Rows) -> dict[str, NDArray[np.bool_]]:
        """Mark the training rows that tell of the test rows, by cause: groups, time or copies."""
        leaks = {}
        if self.groups is not None:
            leaks["groups"] = np.isin(self.groups[train], self.groups[test])
        if self.times is not None:
            leaks["time"] = self.times[train] >= self.times[test].min()
        if self.copies is not None:
            leaks["copies"] = np.isin(self.copies[train], self.copies[test])
        return {cause: marks for cause, marks in leaks.items() if marks.any()}


def _numbered(values: NDArray[Any] | None, rows: Rows) -> tuple[Rows, int]:
    """Number the rows' distinct values in order, and count them. With no values, all differ."""
    if values is None:
        return np.arange(len(rows)), len(rows)
    distinct, numbers = np.unique(values[rows], return_inverse=True)
    return numbers, len(distinct)


def _by_group(group: Rows, count: int, stream: Any, strata: Any) -> list[Pair]:
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    if count < 2:
        raise ValueError("they are all of one group")
    kind = GroupKFold if strata is None else StratifiedGroupKFold
    return list(kind(count, shuffle=True, random_state=stream).split(group, strata, group))


def _by_row(unit: Rows, count: int, stream: Any, strata: Any) -> list[Pair]:
    """Split the distinct rows. Each copy goes where the first of its kind went."""
    from sklearn.model_selection import KFold, StratifiedKFold

    first = np.unique(unit, return_index=True)[1]
    kind = KFold if strata is None else StratifiedKFold
    splitter = kind(count, shuffle=True, random_state=stream)
    pairs = splitter.split(first, None if strata is None else strata[first])
    are_tested = (np.isin(unit, test) for _, test in pairs)
    return [(np.flatnonzero(~is_tested), np.flatnonzero(is_tested)) for is_tested in are_tested]


def _in_time(moment: Rows, groups: Rows | None, count: int, stream: Any, thin: bool) -> list[Pair]:
    """Split the distinct times, so that equal ones stay together. A tested group never trains.

    In a panel the same groups return in every period, and testing them all would leave little to
    train on. So, with `thin`, a fold that would lose over half of its past tests only its own
    share of those groups. Groups that are new in its period cost nothing, and are all tested.
    """
    from sklearn.model_selection import TimeSeriesSplit

    moments = np.arange(moment.max() + 1)
    periods = TimeSeriesSplit(count).split(moments) if count > 1 else [(moments[:-1], moments[-1:])]
    turn = None if groups is None else stream.permutation(groups.max() + 1)
    pairs = []
    for fold, (past, next_up) in enumerate(periods):
        is_past, is_tested = moment <= past[-1], np.isin(moment, next_up)
        if groups is not None and turn is not None:
            returning = np.intersect1d(groups[is_past], groups[is_tested])
            if thin and np.isin(groups[is_past], returning).mean() > 0.5:
                shares = max(2, min(max(count, 3), len(returning)))
                held_out = returning[np.argsort(turn[returning])][fold % shares :: shares]
                is_tested &= ~np.isin(groups, np.setdiff1d(returning, held_out))
            is_past &= ~np.isin(groups, groups[is_tested])
        pairs.append((np.flatnonzero(is_past), np.flatnonzero(is_tested)))
    return pairs

"""Folds of whole groups, or forward in time, on which held-out losses are then measured."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from rlr.models.energy import constants as const

# Each row's part in each fold, rows × folds. A row is tested in one fold at most.
Roles = NDArray[np.int8]
UNUSED, TRAINS, TESTED = 0, 1, 2


def ranks_of(labels: ArrayLike | None, name: str, n_rows: int) -> NDArray[np.intp] | None:
    """Number the distinct groups or times in order."""
    if labels is None:
        return None
    if np.shape(labels) != (n_rows,):
        raise ValueError(f"{name} has the shape {np.shape(labels)}, but X has {n_rows} rows.")
    column = pd.Series(labels)
    is_text = pd.api.types.infer_dtype(np.asarray(column)) in ("string", "mixed", "mixed-integer")
    if name == "time" and is_text and not getattr(column.dtype, "ordered", False):
        raise ValueError("time holds text, whose order is not known. Give dates or numbers.")
    ranks = pd.factorize(column, sort=True)[0]
    if ranks.min() < 0:
        raise ValueError(f"{name} is missing in row {ranks.argmin()}. Give every row a value.")
    return ranks


def find_roles(
    groups: NDArray[np.intp] | None, time: NDArray[np.intp] | None, rng: np.random.RandomState
) -> Roles | None:
    """Return None if the rows are all of one group and one time, so that neither can split them."""
    turns = None
    if groups is not None and np.ptp(groups):
        groups = np.unique(groups, return_inverse=True)[1]
        turns = rng.permutation(groups.max() + 1)[groups]
    if time is not None and np.ptp(time) and (folds := _forward(time, turns)):
        return np.column_stack(folds).astype(np.int8)
    if turns is None:
        return None
    count = min(const.GROUP_FOLDS, turns.max() + 1)
    return np.where(turns[:, None] % count == np.arange(count), TESTED, TRAINS).astype(np.int8)


def _forward(time: NDArray[np.intp], groups: NDArray[np.intp] | None) -> list[NDArray]:
    """Test each stretch of time on all that came before it. A tested group never trains."""
    later = np.quantile(time, const.TIME_CUTS, method="lower")
    starts = np.unique(np.maximum(later, time[time > time.min()].min()))
    folds = []
    for fold, (start, end) in enumerate(zip(starts, [*starts[1:], np.inf], strict=True)):
        trains, is_tested = time < start, (start <= time) & (time < end)
        if groups is not None:
            if np.isin(groups[trains], groups[is_tested]).mean() > 0.5:
                # In a panel, to test every group would leave little to train on.
                is_tested &= groups % len(const.TIME_CUTS) == fold
            trains &= ~np.isin(groups, groups[is_tested])
        if trains.any() and is_tested.any():
            folds.append(TRAINS * trains + TESTED * is_tested)
    return folds

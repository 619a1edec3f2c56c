"""Where a run's stored rows and those of a refit differ by more than rounding."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rlr.results.schema import SCORE, SCORES, TASK

# Another machine's last digits grow in an iterative fit. For predictions this is a share of their
# standard deviation in the fold, and for any other number a share of its size.
TOLERANCE = 1e-4
_FOLD = ["dataset", "repeat", "fold"]
# By table: the columns that tell its rows apart, and those that no refit repeats.
_LAYOUTS = {
    "tasks": (TASK, "error|warning.*|seconds|reused|traceback|out_of_budget|peak_megabytes"),
    "folds": (SCORE, "reason|.*_seconds"),
    "predictions": ([*SCORE, "row"], ""),
    "candidates": ([*SCORE, "candidate"], "error"),
    "curves": (SCORES["curves"], ""),
    "perturbed": (SCORES["perturbed"], "reason"),
    "splits": ([*_FOLD, "row"], ""),
    "trivial": ([*_FOLD, "metric"], ""),
    "subgroups": (["dataset", "column", "row"], ""),
}
OF_TASKS, OF_DATASETS = list(_LAYOUTS)[:6], list(_LAYOUTS)[6:]


class Mismatch(NamedTuple):
    # The first row of a task, or of a dataset, that differs.
    row: Any
    text: str


def mismatches(
    table: str, stored: pd.DataFrame, found: pd.DataFrame, is_older: bool = False
) -> Iterator[Mismatch]:
    """An older release left some tables and columns blank, which are then passed over."""
    if is_older and stored.empty:
        return
    keys, ignored = _LAYOUTS[table]
    stored, found = (
        _with_numbers(rows) if table == "predictions" else rows for rows in (stored, found)
    )
    both = stored.merge(found, "outer", keys, suffixes=("", " now"), indicator=True)
    first, within = both["_merge"].to_numpy(), TASK if table in OF_TASKS else ["dataset"]
    texts = np.where(first == "left_only", "the refit has no such row", "").astype(object)
    texts[first == "right_only"] = "the folder lacks the row"
    columns = stored.columns.intersection(found.columns).difference(keys, sort=False)
    for column in columns[~columns.str.fullmatch(ignored)]:
        old, new = both[column], both[f"{column} now"]
        if old.equals(new) or (is_older and (old.isna() | old.isin(["", -1])).all()):
            continue
        if old.dtype.kind == "f":
            size = old.abs()
            if table == "predictions":
                size = old.groupby([both[key] for key in keys[:-1]]).transform("std").fillna(size)
            differs = ~((old - new).abs() <= TOLERANCE * size + 1e-12 * old.abs())
            differs &= old.notna() | new.notna()
        else:
            differs = old != new
        at = np.flatnonzero(differs & (texts == ""))
        for position in both.iloc[at].drop_duplicates(within).index:
            a, b = (_shown(values[position]) for values in (old, new))
            texts[position] = f"{column} is {a} in the folder and {b} now"
    for position, row in both[texts != ""].drop_duplicates(within).iterrows():
        place = ", ".join(f"{key} {row[key]}" for key in keys if key not in within)
        yield Mismatch(row, f"{table}.csv{', ' * bool(place)}{place}: {texts[position]}")


def _with_numbers(predictions: pd.DataFrame) -> pd.DataFrame:
    """A predicted number is stored as text, beside the labels of other datasets."""
    texts, is_number = predictions["predicted"], predictions["score_kind"] == "number"
    numbers = texts.where(is_number, "nan").to_numpy(float)
    return predictions.assign(predicted=texts.mask(is_number, ""), prediction=numbers)


def _shown(value: Any) -> str:
    return f"{value:.8g}" if isinstance(value, float) else str(value)

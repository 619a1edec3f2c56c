"""Where a stored table and the same table, made again, differ by more than rounding."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rlr.results.schema import TASK

# Another machine's last digits grow in an iterative fit.
TOLERANCE = 1e-4
# The columns that tell a table's rows apart, and those that no second run repeats.
_KEYS = (*TASK, "metric", "candidate", "size", "perturbation", "level", "column", "row")
_VARYING = "error|reason|warning.*|.*seconds|reused|traceback|out_of_budget|peak_megabytes"


def differences(
    table: str, stored: pd.DataFrame, found: pd.DataFrame, tolerance: float = TOLERANCE
) -> Iterator[str]:
    """Yield the first difference of each task, in the columns that both have.

    `tolerance` is a share of a number's size or, for predictions, of their spread in the fold.
    """
    keys = [key for key in _KEYS if key in stored]
    task = [key for key in keys if key in TASK]
    # Numbering the rows that share their keys leaves a doubled row without a partner.
    stored, found = (
        _with_numbers(rows).assign(copy=rows.groupby(keys).cumcount()) for rows in (stored, found)
    )
    both = stored.merge(found, "outer", [*keys, "copy"], suffixes=("", " now"), indicator=True)
    texts = np.full(len(both), "", dtype=object)
    texts[both["_merge"] == "left_only"] = "the row should not be there"
    texts[both["_merge"] == "right_only"] = "the folder lacks the row"
    columns = stored.columns.intersection(found.columns).difference([*keys, "copy"], sort=False)
    for column in columns[~columns.str.fullmatch(_VARYING)]:
        old, new = both[column], both[f"{column} now"]
        differs = (old != new) & (old.notna() | new.notna())
        if old.dtype.kind == "f" and differs.any():
            size = old.abs()
            if table == "predictions":
                size = old.groupby([both[key] for key in keys[:-1]]).transform("std").fillna(size)
            # Strictly less, or a stored infinity would be near every number.
            differs &= ~((old - new).abs() < tolerance * size + 1e-12 * old.abs() + 1e-15)
        for at in both[differs & (texts == "")].drop_duplicates(task).index:
            texts[at] = f"{column} is {_shown(old[at])} in the folder and {_shown(new[at])} now"
    for at, row in both[texts != ""].drop_duplicates(task).iterrows():
        cell = " on ".join(row[key] for key in ("model", "dataset") if key in keys)
        rest = (f"{key} {row[key]}" for key in keys if key not in ("model", "dataset"))
        yield f"{table}.csv, {cell}, {', '.join(rest)}: {texts[at]}"


def _with_numbers(rows: pd.DataFrame) -> pd.DataFrame:
    """A predicted number is stored as text, beside the labels of other datasets."""
    if "score_kind" not in rows:
        return rows
    texts, is_number = rows["predicted"], rows["score_kind"] == "number"
    numbers = texts.where(is_number, "nan").to_numpy(float)
    return rows.assign(predicted=texts.mask(is_number, ""), prediction=numbers)


def _shown(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)

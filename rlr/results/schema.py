"""The columns of a run folder's CSV files, format 1."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

_TASK: dict[str, type] = {"dataset": str, "model": str, "repeat": int, "fold": int}

TABLES: dict[str, dict[str, type]] = {
    "folds": _TASK
    | {"metric": str, "value": float, "reason": str, "params": str, "n_train": int, "n_test": int}
    | {"fit_seconds": float, "predict_seconds": float},
    "candidates": _TASK
    | {"candidate": int, "params": str, "metric": str}
    | {"inner_score": float, "test_score": float, "error": str},
    "tasks": _TASK
    | {"status": str, "error": str, "warnings": str, "seconds": float, "reused": bool},
    "splits": {"dataset": str, "repeat": int, "fold": int, "row": int},
    # With more than two classes, score_0, score_1, … follow.
    "predictions": _TASK
    | {"metric": str, "row": int, "label": str, "predicted": str, "score": float},
    "boundaries": {"dataset": str, "model": str, "line": int, "classes": str},
    "points": {"dataset": str, "x": float, "y": float, "class": int},
}


def frame(table: str, blocks: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Stack blocks of rows. A block's value is an array, one value for all its rows, or absent."""
    extra = {name: float for block in blocks for name in block if name.startswith("score_")}
    sizes = [max(len(v) if _is_many(v) else 1 for v in block.values()) for block in blocks]
    columns = {}
    for name, kind in (TABLES[table] | extra).items():
        column: np.ndarray = np.empty(sum(sizes), dtype=object if kind is str else kind)
        start = 0
        for block, size in zip(blocks, sizes, strict=True):
            column[start : start + size] = block.get(name, "" if kind is str else np.nan)
            start += size
        columns[name] = pd.Series(column, dtype=kind)
    return pd.DataFrame(columns)


def _is_many(value: Any) -> bool:
    return isinstance(value, np.ndarray | list)

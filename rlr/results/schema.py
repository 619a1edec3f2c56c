"""The columns of a run folder's CSV files. Each format only adds to the last."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rlr.core.prediction import INTERVAL_ENDS

# Each value is an array, one value for all of a block's rows, or absent.
Block = Mapping[str, Any]

_FOLD: dict[str, type] = {"dataset": str, "repeat": int, "fold": int}
_TASK: dict[str, type] = {"dataset": str, "model": str, "repeat": int, "fold": int}
# The columns that name a task, a mean score, and a row of `folds`.
TASK, MEAN_SCORE = list(_TASK), ["dataset", "model", "metric"]
SCORE = [*_TASK, "metric"]
# Those that tell the rows apart, in each table of models' scores.
SCORES = {
    "folds": SCORE,
    "curves": [*SCORE, "size"],
    "perturbed": [*SCORE, "perturbation", "level"],
}

TABLES: dict[str, dict[str, type]] = {
    "folds": _TASK
    | {"metric": str, "value": float, "reason": str, "params": str, "n_train": int, "n_test": int}
    | dict.fromkeys(
        ("fit_seconds", "predict_seconds", "fit_cpu_seconds", "predict_cpu_seconds"), float
    )
    | {"threshold": float},
    "candidates": _TASK
    | {"candidate": int, "params": str, "metric": str}
    | {"inner_score": float, "test_score": float, "error": str},
    "tasks": _TASK
    | {"status": str, "error": str, "warnings": str, "seconds": float, "reused": bool}
    | {"traceback": str, "out_of_budget": bool, "peak_megabytes": float, "warning_codes": str},
    "splits": _FOLD | {"row": int, "group": int, "block": int},
    # `columns_of` adds those that depend on the classes.
    "predictions": _TASK
    | {"metric": str, "row": int, "label": str, "predicted": str, "score": float},
    "boundaries": {"dataset": str, "model": str, "line": int, "classes": str},
    "points": {"dataset": str, "x": float, "y": float, "class": int},
    "trivial": _FOLD | {"metric": str, "value": float},
    "subgroups": {"dataset": str, "row": int, "column": str, "value": str},
    "explanations": _TASK
    | dict.fromkeys(("kind", "feature", "at", "class"), str)
    | dict.fromkeys(("value", "low", "high"), float),
    "curves": _TASK | {"size": int, "metric": str, "value": float},
    "perturbed": _TASK
    | {"perturbation": str, "level": float, "metric": str, "value": float, "reason": str},
}
# In `folds`, the repeat and the fold of a published score that is only known as a mean.
MEAN = -1
# And the `reason` beside one that its publisher filled in, since the model could not run.
IMPUTED = "imputed by its publisher"
BLANKS: dict[type, Any] = {str: "", int: -1, bool: False, float: np.nan}


def columns_of(table: str, most_classes: int) -> dict[str, type]:
    if table != "predictions":
        return TABLES[table]
    scores, probabilities = (
        dict.fromkeys(per_class(stem, most_classes) if most_classes > 2 else (), float)
        for stem in ("score", "probability")
    )
    return (
        TABLES[table]
        | scores
        | {"score_kind": str, "probability": float}
        | probabilities
        | dict.fromkeys(("weight", *INTERVAL_ENDS), float)
    )


def per_class(stem: str, classes: int) -> list[str]:
    """Name a column for each class or, with two, one for the positive class."""
    return [f"{stem}_{k}" for k in range(classes)] if classes > 2 else [stem]


def block_size(block: Block) -> int:
    return max(
        len(value) if isinstance(value, np.ndarray | list) else 1 for value in block.values()
    )


def frame(kinds: Mapping[str, type], blocks: Sequence[Block]) -> pd.DataFrame:
    """Stack blocks of rows."""
    sizes = list(map(block_size, blocks))
    columns = {}
    for name, kind in kinds.items():
        column: np.ndarray = np.empty(sum(sizes), dtype=object if kind is str else kind)
        start = 0
        for block, size in zip(blocks, sizes, strict=True):
            column[start : start + size] = block.get(name, BLANKS[kind])
            start += size
        columns[name] = pd.Series(column, dtype=column.dtype)
    return pd.DataFrame(columns)


def splits_checksum(folds: Iterable[tuple[int, int, np.ndarray]]) -> str:
    total = hashlib.sha256()
    for repeat, fold, test in folds:
        total.update(np.append([repeat, fold, -1], np.sort(test)).astype("<i8").tobytes())
    return total.hexdigest()

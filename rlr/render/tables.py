"""The shapes that printed tables share."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rlr.render.document import Bold, ModelName, TableBlock
from rlr.render.numbers import MISSING
from rlr.stats.ranks import TIE

Show = Callable[[Any], str]
# By heading: a column of a DataFrame, and how to print it. `str` and `ModelName` mark words.
Columns = dict[str, tuple[str, Show]]


def frame_table(name: str, caption: str, rows: pd.DataFrame, columns: Columns) -> TableBlock:
    """Print these columns, each with the interval that stands beside it as NAME_low, NAME_high."""
    body = [
        [
            with_interval(show, row[key], row.get(f"{key}_low"), row.get(f"{key}_high"))
            for key, show in columns.values()
        ]
        for row in rows.to_dict("records")
    ]
    words = sum(show in (str, ModelName) for _, show in columns.values())
    return TableBlock(name, caption, list(columns), body, text_columns=words)


def model_table(
    name: str,
    caption: str,
    corner: str,
    cells: Mapping[tuple[str, str], str],
    *,
    models_as_rows: bool = False,
    has_words: bool = False,
) -> TableBlock:
    """Print cells by row and model. A single row is turned into a column, to fit the page."""
    rows, models = (list(dict.fromkeys(key[at] for key in cells)) for at in (0, 1))
    table = [[corner, *map(ModelName, models)]]
    table += [[row, *(cells.get((row, model), MISSING) for model in models)] for row in rows]
    if models_as_rows or len(rows) == 1:
        table[0][0] = "Model"
        table = [list(column) for column in zip(*table, strict=True)]
    return TableBlock(name, caption, table[0], table[1:], (), len(table[0]) if has_words else 1)


def with_interval(show: Show, value: Any, low: Any, high: Any) -> str:
    if pd.isna(low):
        return show(value)
    # A dash would be lost beside a sign, or among a date's hyphens.
    between = " to " if set(show(low)) & set("+−-") else "–"
    return f"{show(value)} ({show(low)}{between}{show(high)})"


def cells(values: ArrayLike, show: Show, sign: int = 0) -> list[str]:
    """Return a cell for each value. With a sign, 1 for the highest, the best is bold."""
    return emphasised(list(map(show, np.asarray(values, float))), values, sign)


def emphasised(texts: list[str], values: ArrayLike, sign: int, scale: float = 1) -> list[str]:
    merit = sign * np.asarray(values, float)
    if not sign or len(merit) < 2 or np.isnan(merit).all():
        return texts
    is_best = merit >= np.nanmax(merit) - TIE * scale
    return [Bold(text) if best else text for text, best in zip(texts, is_best, strict=True)]


def score_rows(scores: pd.DataFrame, show: Show, sign: int = 0) -> list[list[str]]:
    """Return each row's name and its cells. With a sign, each row's best is bold."""
    return [[name, *cells(values, show, sign)] for name, *values in scores.itertuples(name=None)]

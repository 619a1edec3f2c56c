"""Keeping the training table's cells, and the user's secrets, out of a saved model."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from rlr.core.fitting.outputs import Member
from rlr.core.fitting.preprocessing import Encoder, SeenCategories, make_preprocessor
from rlr.core.fitting.text import text_columns
from rlr.core.learner import Learner
from rlr.core.prediction import Array
from rlr.core.study import Task
from rlr.data.dataset import as_matrix
from rlr.results.native_structures import parts_of
from rlr.results.publishing.redaction import HIDDEN

# A value that so many rows share tells nothing of any one of them.
_COMMON = 5
_MADE_UP_ROWS = 32
# Fewer rows than this may equal the length of a fitted array by chance.
_TELLING_LENGTH = 30
# A shorter secret may be part of other text by chance.
_DISTINCTIVE = 8


@dataclass(eq=False)
class Secrets:
    """Replaces passwords and keys in a user's code and objects, and remembers that it has."""

    values: Collection[str]
    # By secret: its stand-in, such as "${SHOP_KEY}", which loading fills in from the environment.
    templates: Mapping[str, str]
    were_found: bool = False
    variables: set[str] = field(default_factory=set)

    def hide(self, text: str) -> str:
        for secret in sorted(self.values, key=len, reverse=True):
            stand_in = self.templates.get(secret, HIDDEN)
            if secret and secret in text:
                escaped = re.escape(secret)
                whole = rf"""\A{escaped}\Z|(?<=["']){escaped}(?=["'])"""
                parts = re.split(escaped if len(secret) >= _DISTINCTIVE else whole, text)
                if len(parts) > 1:
                    text, self.were_found = stand_in.join(parts), True
                    self.variables.update(re.findall(r"\$\{(\w+)\}", stand_in))
        return text


def rare_cells(column: Array) -> Array:
    """Return, sorted, the values that few rows have."""
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    return values[counts < _COMMON]


def made_up_rows(matrix: Array) -> Array:
    """Return rows whose columns are spread like the table's, and that hold no rare cell.

    Each column is sorted and cut into groups of at least five rows. A group gives its middle
    value if that is common, and else its mean. The columns are then shuffled apart.
    """
    rng, columns = np.random.default_rng(0), []
    count = int(np.clip(len(matrix) // _COMMON, 1, _MADE_UP_ROWS))
    for column in matrix.T:
        values = []
        for group in np.array_split(np.sort(column), count):
            middle = group[len(group) // 2]
            if np.isnan(middle) or (column == middle).sum() >= _COMMON:
                values.append(middle)
                continue
            known = group[~np.isnan(group)]
            # With equal weights, the mean of evenly spaced values would be one of them.
            mean = np.average(known, weights=rng.uniform(1, 2, len(known)))
            values.append(mean if len(known) >= _COMMON or len(known) == len(group) else np.nan)
        columns.append(rng.permutation(values))
    return np.array(columns).T


def gets_raw_table(learner: Learner) -> bool:
    """Tell whether a user's own model or preprocessor is given the categories and the text."""
    return not isinstance(make_preprocessor(learner, 0), Encoder | SeenCategories)


def encoded_matrix(preprocessor: Any, X: pd.DataFrame) -> Array:
    """Return the rows as the estimator got them, or no columns if they are no table of numbers."""
    rows = X if preprocessor is None else preprocessor.transform(X)
    try:
        return np.asarray(as_matrix(rows) if isinstance(rows, pd.DataFrame) else rows, dtype=float)
    except (ValueError, TypeError):
        return np.empty((len(X), 0))


def holds_rows(task: Task, members: Iterable[Member]) -> bool:
    """Go by what the learner declares. If it declares nothing, look into its fitted members."""
    if (declared := task.learner.capabilities.holds_rows) is not None:
        return declared
    X, is_raw = task.dataset.X.take(task.train), gets_raw_table(task.learner)
    if is_raw and text_columns(X):  # It is likely to have a vocabulary.
        return True
    cells = [task.dataset.y[task.train].astype(float), *as_matrix(X).T]
    return any(
        _keeps_cells(
            member if is_raw else member.estimator,
            [*cells, *encoded_matrix(member.preprocessor, X).T],
        )
        for member in members
    )


def _keeps_cells(fitted: Any, columns: list[Array]) -> bool:
    """Tell whether an object has kept the rows that have these columns.

    It has if it holds something as long as the table, or if its pickle holds five rare cells of
    one column, in double or single precision. A median, a minimum and a maximum are fewer.
    """
    rows = len(columns[0])
    tables = (np.ndarray, pd.DataFrame, pd.Series, list)
    found = (part for part in parts_of(fitted) if isinstance(part, tables))
    lengths = (len(part) for part in found if isinstance(part, list) or part.ndim)
    if rows >= _TELLING_LENGTH and rows in lengths:
        return True
    content, cells = cloudpickle.dumps(fitted), list(map(rare_cells, columns))
    # NumPy's arrays are stored with the low byte first, and Python's floats with it last.
    for kind in map(np.dtype, ("<f8", "<f4", ">f8")):
        size = kind.itemsize
        stored = np.unique(
            np.concatenate(
                [
                    np.frombuffer(content, f"u{size}", (len(content) - start) // size, start)
                    for start in range(size)
                ]
            )
        )
        for column in cells:
            wanted = column.astype(kind).view(stored.dtype)
            found = stored[np.searchsorted(stored, wanted).clip(max=len(stored) - 1)] == wanted
            # Any four bytes of a long pickle may match by chance.
            by_chance = len(wanted) * len(stored) / 256**size
            if found.sum() >= _COMMON + 50 * by_chance:
                return True
    return False

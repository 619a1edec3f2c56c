"""What a dataset holds, and what about it would spoil a benchmark."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.column_types.registry import COLUMN_TYPES
from rlr.data.dataset import Dataset, as_floats
from rlr.data.target_warnings import ENOUGH_ROWS, spelt_alike
from rlr.messages.wording import quoted

_LEAK_SAMPLE = 20_000
_ID_NAME = r"(?i:(^|[\W_])(id|index|key|uuid|no|nr)\.?$|^id[\W_])|[a-z](Id|ID)$"


@dataclass(frozen=True)
class Profile:
    """Counts for `rlr check` and the report. `class_counts` follows `Dataset.classes`."""

    rows: int
    numeric_features: int
    categorical_features: int
    missing_cells: int
    class_counts: tuple[int, ...]
    warnings: tuple[str, ...]


def profile(dataset: Dataset) -> Profile:
    """Count what was read and look for what would make its scores mislead."""
    numeric = dataset.categories.count(None)
    counts = dataset.target_type.class_counts(dataset.y, len(dataset.classes))
    return Profile(
        rows=len(dataset.y),
        numeric_features=numeric,
        categorical_features=sum(map(bool, dataset.categories)),
        missing_cells=int(dataset.X.isna().to_numpy().sum()),
        class_counts=tuple(counts.tolist()),
        warnings=(
            *_column_warnings(dataset),
            *_repeated_rows(dataset),
            *dataset.target_type.warnings(dataset.classes, counts),
        ),
    )


def _column_warnings(dataset: Dataset) -> Iterator[str]:
    ids, leaks = [], []
    step = max(1, len(dataset.y) // _LEAK_SAMPLE)
    for feature, (name, column) in zip(dataset.schema.features, dataset.X.items(), strict=True):
        values, categories = as_floats(column), feature.categories
        is_category = categories is not None
        may_be_id = COLUMN_TYPES[feature.column_type].may_be_id
        if may_be_id and _is_id(name, values[~np.isnan(values)], is_category):
            ids.append(name)
        elif dataset.target_type.is_given_away(values[::step], dataset.y[::step], is_category):
            leaks.append(name)
        if alike := spelt_alike(categories or ()):
            yield (
                f'In column "{name}", {quoted(alike)} differ only by case or spaces, '
                "and count as different categories."
            )
    if ids:
        subject = "Column {} looks like an id" if len(ids) == 1 else "Columns {} look like ids"
        yield (
            f"{subject.format(quoted(ids))}, which models can memorise. "
            'Leave ids out with the option "drop".'
        )
    if leaks:
        subject = "Column {} gives" if len(leaks) == 1 else "Columns {} each give"
        yield (
            f"{subject.format(quoted(leaks))} the label away. "
            'Use the option "drop" for what would not be known at prediction time.'
        )


def is_named_like_an_id(name: str) -> bool:
    return re.search(_ID_NAME, name) is not None


def _is_id(name: str, values: NDArray[np.float64], is_category: bool) -> bool:
    if len(values) < ENOUGH_ROWS or (values != np.round(values)).any():
        return False
    distinct = len(pd.unique(values))
    if is_named_like_an_id(name):
        return distinct > len(values) / 2
    if is_category:
        return distinct > 0.9 * len(values)
    # Prices and counts can all differ too, but they neither fill their range nor come in order.
    is_dense = np.ptp(values) < 1.1 * len(values)
    return distinct == len(values) and bool(is_dense or (np.diff(values) > 0).all())


def _repeated_rows(dataset: Dataset) -> Iterator[str]:
    # Adding zero turns -0.0 into 0.0, which would hash differently.
    columns = (pd.util.hash_array(as_floats(column) + 0.0) for _, column in dataset.X.items())
    hashes = np.zeros(len(dataset.y), dtype=np.uint64)
    for column in columns:
        hashes = pd.util.hash_array(hashes) ^ column
    repeats = len(hashes) - len(pd.unique(hashes))
    if repeats:
        subject = "1 row repeats" if repeats == 1 else f"{repeats:,} rows repeat"
        yield (
            f"{subject} the features of an earlier row, "
            "so a test row can also be among the training rows."
        )

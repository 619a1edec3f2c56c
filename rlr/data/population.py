"""Who is in a table: each column's distribution and missing values, by class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from rlr.data.columns.categories import FEWEST_ROWS
from rlr.data.dataset import Dataset, Rows, as_floats

# The summaries are stored in the manifest, which must stay small.
_MOST_FEATURES, _MOST_CLASSES, _MOST_VALUES = 200, 10, 6
# Stands for a test table's category that was read as missing, although it has a value.
_UNSEEN = np.inf


@dataclass(frozen=True)
class ColumnSummary:
    """Each list has an entry for all rows and then, unless they are many, one for each class."""

    name: str
    # The rows that have a value, and those that have none.
    rows: list[int]
    missing: list[int]
    # Of numbers: the three quartiles, or nothing where no row has a value.
    quartiles: list[list[float]]
    # Of categories, or of only a few different numbers: the rows with each of the commonest.
    counts: dict[str, list[int]]


def population(dataset: Dataset) -> list[ColumnSummary]:
    """Summarise the rows that count, without their weights. A target of numbers comes first."""
    rows, classes = dataset.counted, len(dataset.classes)
    parts = [
        rows,
        *(rows[dataset.y[rows] == k] for k in range(classes * (classes <= _MOST_CLASSES))),
    ]
    target = [] if classes else [_summary(dataset.schema.target, dataset.y, None, parts)]
    return [*target, *islice(_features(dataset, parts), _MOST_FEATURES)]


def _features(dataset: Dataset, parts: list[Rows]) -> Iterator[ColumnSummary]:
    for feature in dataset.schema.features:
        if feature.categories != ():  # Neither numbers nor categories.
            values = as_floats(dataset.X[feature.name])
            if feature.name in dataset.unseen:
                values[dataset.unseen[feature.name]] = _UNSEEN
            yield _summary(feature.name, values, feature.categories, parts)


def _summary(
    name: str, values: NDArray[np.float64], categories: Sequence[str] | None, parts: list[Rows]
) -> ColumnSummary:
    known = [values[rows][~np.isnan(values[rows])] for rows in parts]
    distinct, sizes = np.unique(known[0][known[0] != _UNSEEN], return_counts=True)
    quartiles, counts = list[list[float]](), {}
    if categories is None and len(distinct) > _MOST_VALUES:
        quartiles = [_quartiles(part) if len(part) else [] for part in known]
    else:
        distinct, sizes = distinct[sizes >= FEWEST_ROWS], sizes[sizes >= FEWEST_ROWS]
        for value in np.sort(distinct[np.argsort(-sizes, kind="stable")[:_MOST_VALUES]]):
            label = categories[int(value)] if categories else repr(float(value)).removesuffix(".0")
            counts[label] = [int((part == value).sum()) for part in known]
    missing = [len(rows) - len(part) for rows, part in zip(parts, known, strict=True)]
    return ColumnSummary(name, list(map(len, known)), missing, quartiles, counts)


def _quartiles(values: NDArray[np.float64]) -> list[float]:
    """A quartile may be one row's own value, so they keep three digits of their spread."""
    quartiles = np.percentile(values, [25, 50, 75]).tolist()
    spread = quartiles[2] - quartiles[0] or abs(quartiles[1]) or 1
    return [round(value, 2 - int(np.floor(np.log10(spread)))) for value in quartiles]

"""What a dataset holds, and what about it would spoil a benchmark."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.dataset import Dataset
from rlr.wording import quoted

# Below this many rows, distinct values and clean separations happen by chance.
_ENOUGH_ROWS = 20
_LEAK_SAMPLE = 20_000
_ID_NAME = r"(?i:(^|[\W_])(id|index|key|uuid|no|nr)\.?$|^id[\W_])|[a-z](Id|ID)$"
_UNKNOWN_LABELS = frozenset({"na", "n/a", "#n/a", "nan", "null"})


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
    counts = np.bincount(dataset.y, minlength=len(dataset.classes))
    return Profile(
        rows=len(dataset.y),
        numeric_features=numeric,
        categorical_features=len(dataset.categories) - numeric,
        missing_cells=int(np.isnan(dataset.X).sum()),
        class_counts=tuple(counts.tolist()),
        warnings=(
            *_column_warnings(dataset),
            *_repeated_rows(dataset),
            *_label_warnings(dataset.classes, counts),
        ),
    )


def _column_warnings(dataset: Dataset) -> Iterator[str]:
    ids, leaks = [], []
    step = max(1, len(dataset.y) // _LEAK_SAMPLE)
    for name, values, categories in zip(
        dataset.feature_names, dataset.X.T, dataset.categories, strict=True
    ):
        is_text = categories is not None
        if _is_id(name, values[~np.isnan(values)], is_text):
            ids.append(name)
        elif _gives_label_away(values[::step], dataset.y[::step], is_text):
            leaks.append(name)
        if alike := _spelt_alike(categories or ()):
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


def _is_id(name: str, values: NDArray[np.float64], is_text: bool) -> bool:
    if len(values) < _ENOUGH_ROWS or (values != np.round(values)).any():
        return False
    distinct = len(pd.unique(values))
    if re.search(_ID_NAME, name):
        return distinct > len(values) / 2
    if is_text:
        return distinct > 0.9 * len(values)
    # Prices and counts can all differ too, but they neither fill their range nor come in order.
    is_dense = np.ptp(values) < 1.1 * len(values)
    return distinct == len(values) and bool(is_dense or (np.diff(values) > 0).all())


def _gives_label_away(values: NDArray[np.float64], y: NDArray[np.intp], is_text: bool) -> bool:
    """Whether a rule on this column alone removes 98% of the errors of guessing one class."""
    known = ~np.isnan(values)
    # A column such as "reason for leaving" tells by being filled in at all.
    if not known.all() and _gives_label_away(known.astype(float), y, is_text=True):
        return True
    if known.sum() < max(_ENOUGH_ROWS, len(y) / 2):
        return False
    values, y = values[known], y[known]
    counts = np.bincount(y)
    guessing_errors = len(y) - counts.max()
    if guessing_errors < 5:
        return False
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= len(y) / 5:
        pairs, sizes = np.unique(codes * len(counts) + y, return_counts=True)
        commonest = np.zeros(len(distinct), dtype=np.intp)
        np.maximum.at(commonest, pairs // len(counts), sizes)
        return bool(len(y) - commonest.sum() <= 0.02 * guessing_errors)
    if is_text or len(counts) > len(y) / 5:
        return False
    # Cut the sorted values into one interval for each class, in the order of the classes' means.
    by_mean = np.argsort(np.bincount(y, values) / np.maximum(counts, 1))
    cuts = np.sort(values)[np.minimum(np.cumsum(counts[by_mean])[:-1], len(y) - 1)]
    predicted = by_mean[np.searchsorted(cuts, values, side="right")]
    return bool((predicted != y).sum() <= 0.02 * guessing_errors)


def _repeated_rows(dataset: Dataset) -> Iterator[str]:
    # Adding zero turns -0.0 into 0.0, which would hash differently.
    columns = (pd.util.hash_array(values + 0.0) for values in dataset.X.T)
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


def _label_warnings(classes: tuple[str, ...], counts: NDArray[np.intp]) -> Iterator[str]:
    numbers = pd.to_numeric(pd.Series(classes).str.replace(",", "."), errors="coerce").dropna()
    has_fractions = len(classes) > 5 and (numbers % 1 != 0).any()
    has_thin_classes = len(classes) > 10 and np.median(counts) < 10
    if len(numbers) > 0.9 * len(classes) and (has_fractions or has_thin_classes):
        yield (
            f"The target looks continuous: its {len(classes):,} different numbers "
            "each count as a class."
        )
    if alike := _spelt_alike(classes):
        yield (
            f"The labels {quoted(alike)} differ only by case or spaces, "
            "and count as different classes."
        )
    if unknown := [label for label in classes if label.casefold() in _UNKNOWN_LABELS]:
        yield (
            f"The label {quoted(unknown)} counts as a class. "
            'If it means unknown, list it in the option "missing".'
        )


def _spelt_alike(words: tuple[str, ...]) -> list[str]:
    spellings: dict[str, list[str]] = {}
    for word in words:
        spellings.setdefault("".join(word.casefold().split()), []).append(word)
    return [word for group in spellings.values() if len(group) > 1 for word in group]

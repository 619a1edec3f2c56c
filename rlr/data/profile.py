"""What a dataset holds, and what about it would spoil a benchmark."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.dataset import Dataset, as_floats
from rlr.wording import quoted

# Below this many rows, distinct values and clean separations happen by chance.
_ENOUGH_ROWS = 20
_LEAK_SAMPLE = 20_000
_ID_NAME = r"(?i:(^|[\W_])(id|index|key|uuid|no|nr)\.?$|^id[\W_])|[a-z](Id|ID)$"
# What programs write for no value, or for a calculation that failed.
_UNKNOWN_LABEL = re.compile(
    r"[-+−]?(nan|inf|infinity|∞)|n/?a|<na>|<?null>?|#(n/a|div/0!|value!|num!|ref!|name\?)",
    re.IGNORECASE,
)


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
    counts = (
        np.bincount(dataset.y, minlength=len(dataset.classes))
        if dataset.classes
        else np.zeros(0, int)
    )
    return Profile(
        rows=len(dataset.y),
        numeric_features=numeric,
        categorical_features=dataset.X.shape[1] - numeric,
        missing_cells=int(dataset.X.isna().to_numpy().sum()),
        class_counts=tuple(counts.tolist()),
        warnings=(
            *_column_warnings(dataset),
            *_repeated_rows(dataset),
            *(_label_warnings(dataset.classes, counts) if dataset.classes else ()),
        ),
    )


def _column_warnings(dataset: Dataset) -> Iterator[str]:
    ids, leaks = [], []
    step = max(1, len(dataset.y) // _LEAK_SAMPLE)
    gives_away = _gives_label_away if dataset.classes else _gives_number_away
    for feature, (name, column) in zip(dataset.schema.features, dataset.X.items(), strict=True):
        values, categories = as_floats(column), feature.categories
        is_text = categories is not None
        if not feature.date_part and _is_id(name, values[~np.isnan(values)], is_text):
            ids.append(name)
        elif gives_away(values[::step], dataset.y[::step], is_text):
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


def is_named_like_an_id(name: str) -> bool:
    return re.search(_ID_NAME, name) is not None


def _is_id(name: str, values: NDArray[np.float64], is_text: bool) -> bool:
    if len(values) < _ENOUGH_ROWS or (values != np.round(values)).any():
        return False
    distinct = len(pd.unique(values))
    if is_named_like_an_id(name):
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


def _gives_number_away(values: NDArray[np.float64], y: NDArray[np.float64], is_text: bool) -> bool:
    """Whether the column orders the rows as the target does, as the same in another unit would."""
    known = ~np.isnan(values)
    if is_text or known.sum() < max(_ENOUGH_ROWS, len(y) / 2):
        return False
    ranks = pd.DataFrame({"column": values[known], "target": y[known]}).rank()
    return bool(abs(ranks.corr().iloc[0, 1]) > 0.999)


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


def _label_warnings(classes: tuple[str, ...], counts: NDArray[np.intp]) -> Iterator[str]:
    numbers = pd.to_numeric(pd.Series(classes).str.replace(",", "."), errors="coerce").dropna()
    has_fractions = len(classes) > 5 and (numbers % 1 != 0).any()
    has_thin_classes = len(classes) > 10 and np.median(counts) < 10
    if len(numbers) > 0.9 * len(classes) and (has_fractions or has_thin_classes):
        yield (
            f"The target looks continuous: its {len(classes):,} different numbers "
            'each count as a class. To predict it as a number, set the option "task" to '
            "regression."
        )
    if alike := _spelt_alike(classes):
        yield (
            f"The labels {quoted(alike)} differ only by case or spaces, "
            "and count as different classes."
        )
    if unknown := [label for label in classes if _UNKNOWN_LABEL.fullmatch(label)]:
        yield (
            f"The label {quoted(unknown)} counts as a class. "
            'If it means unknown, list it in the option "missing".'
        )


def _spelt_alike(words: tuple[str, ...]) -> list[str]:
    spellings: dict[str, list[str]] = {}
    for word in words:
        spellings.setdefault("".join(word.casefold().split()), []).append(word)
    return [word for group in spellings.values() if len(group) > 1 for word in group]

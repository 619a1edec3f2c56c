"""The outer folds that come with a dataset: from its own columns, or fixed by its publisher."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rlr.data.columns.categories import encode
from rlr.data.columns.spellings import MISSING_CATEGORY
from rlr.data.dataset import Dataset, Split
from rlr.data.limits import MAX_FOLDS
from rlr.data.table import Column, Table
from rlr.messages.errors import InputError
from rlr.messages.wording import counted, quote

# -1 is what scikit-learn's PredefinedSplit takes for a row that always trains.
_NEVER_TESTED = ("-1", "train", "training")


def read_folds(table: Table, columns: Sequence[Column]) -> tuple[Split, ...]:
    """Each column is a repeat, and each of its values, in their order, names a test fold."""
    return tuple(
        split for repeat, column in enumerate(columns) for split in _splits(table, column, repeat)
    )


def _splits(table: Table, column: Column, repeat: int) -> Iterator[Split]:
    coded = encode(column.cells, MISSING_CATEGORY)
    if (coded.codes < 0).any():
        problem = 'is no fold. Give every row its test fold, or "train" if it is never tested.'
        raise table.cell_error(column, coded.codes < 0, problem)
    names = [value.casefold() for value in coded.values]
    place = f"{table.origin}: column {quote(column.name)}"
    tested = [code for code, name in enumerate(names) if name not in _NEVER_TESTED]
    if not tested or len(names) < 2 or len(tested) > MAX_FOLDS:
        raise InputError(
            f"{place} names {counted(len(tested), 'test fold')}. It must name from 2 to "
            f'{MAX_FOLDS:,}, or one beside "train". Check the option "fold".'
        )
    sizes = np.bincount(coded.codes)
    for code in (code for code in tested if sizes[code] == 1 < np.median(sizes) / 2):
        problem = "is the fold of this row alone. Mend its spelling, or give the fold more rows."
        raise table.cell_error(column, coded.codes == code, problem)
    # "Fold10" comes after "Fold9".
    tested.sort(key=lambda code: re.sub(r"\d+", lambda digits: digits[0].zfill(20), names[code]))
    for fold, code in enumerate(tested):
        yield Split(repeat, fold, None, np.flatnonzero(coded.codes == code))


def with_first_splits(dataset: Dataset, count: int | None) -> Dataset:
    """Apply the option "splits"."""
    if count is None:
        return dataset
    if count > (found := len(dataset.official_splits)):
        raise InputError(
            f"{dataset.name}: it comes with {counted(found, 'split')}, fewer than the option "
            f'"splits" asks for. {"Lower" if found else "Remove"} it.'
        )
    which = "the first" if count == 1 else f"the first {count}"
    return dataset.changed(
        official_splits=dataset.official_splits[:count],
        splitting=f"{which} of {dataset.splitting}" if count < found else dataset.splitting,
    )


def among_labelled(splits: Sequence[Split], is_labelled: np.ndarray) -> tuple[Split, ...]:
    """Return the splits as positions among the labelled rows."""
    position = np.cumsum(is_labelled, dtype=np.intp) - 1

    def renumbered(rows: np.ndarray) -> np.ndarray:
        return position[rows[is_labelled[rows]]]

    return tuple(
        replace(
            split,
            train=None if split.train is None else renumbered(split.train),
            test=renumbered(split.test),
        )
        for split in splits
    )

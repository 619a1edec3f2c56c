"""A long table's splits, cut down until every default model can finish within a budget.

They follow from the table, the seed and the budget, and never from the clock or the machine. So a
rerun has the same rows, and goes on from the fits that are stored.
"""

from dataclasses import replace

import numpy as np

from rlr.core.resampling import class_counts, subsample
from rlr.data.dataset import Dataset, Rows, Split
from rlr.messages.notice import Notice
from rlr.messages.wording import counted

CUT_FOR_BUDGET = "cut_for_budget"
# What the default models take together on two cores, with room to spare. A fold takes so many
# seconds, and t more train on _CELLS × t ** _POWER cells: more rows give a booster more rounds too.
_FOLD_SECONDS, _CELLS, _POWER = 10.0, 40_000, 0.75
# A row costs as much as so many further columns would.
_COLUMNS_PER_ROW = 20
# A shorter table keeps its folds, since a single part of it would score the models poorly.
_LONG_TABLE = 5000
# No sample is smaller than these: to train on, to test on, and of each class.
_FEWEST_TRAINED, _FEWEST_TESTED, _FEWEST_OF_A_CLASS = 2000, 10_000, 20


def within_budget(
    dataset: Dataset, splits: list[Split], seconds: float, are_chosen: bool, seed: int
) -> tuple[list[Split], Notice | None]:
    """Keep only the last fold and, if that is still too much, a sample of its rows.

    Splits that `are_chosen` by the user keep every fold and every test row.
    """
    n = len(dataset.y)
    most = max(len(split.training_rows(n)) for split in splits)
    if n < _LONG_TABLE or most <= _affordable_rows(dataset, seconds / len(splits)):
        return splits, None
    # In time, the last fold is the latest and has the most to train on.
    kept = splits if are_chosen else [replace(splits[-1], fold=0)]
    size = max(_affordable_rows(dataset, seconds / len(kept)), _FEWEST_TRAINED)
    tested = n if are_chosen else max(size, _FEWEST_TESTED)
    sampled = [
        replace(
            split,
            train=_sample(dataset, split.training_rows(n), size, seed),
            test=_sample(dataset, split.test, tested, seed),
        )
        for split in kept
    ]
    before, after = (max(len(s.training_rows(n)) for s in each) for each in (kept, sampled))
    steps = []
    if len(kept) < len(splits):
        part = f"one held-out part of {counted(len(sampled[0].test), 'row')}"
        steps.append(f"scored on {part}, in place of {len(splits)} folds")
    if after < before:
        steps.append(f"trained on a sample of {after:,} of its {before:,} training rows")
    if not steps:
        return splits, None
    sentence = f"To fit the budget, every model was {', and '.join(steps)}."
    return sampled, Notice(CUT_FOR_BUDGET, sentence)


def _affordable_rows(dataset: Dataset, seconds: float) -> int:
    """Return how many rows one fold can train on in this time, to a round thousand."""
    # With more than two classes, most models fit a function for each.
    functions = len(dataset.classes) if len(dataset.classes) > 2 else 1
    cells = _CELLS * max(0, seconds - _FOLD_SECONDS) ** _POWER / functions
    return int(cells / (dataset.X.shape[1] + _COLUMNS_PER_ROW)) // 1000 * 1000


def _sample(dataset: Dataset, rows: Rows, size: int, seed: int) -> Rows:
    """Return a stratified sample, with enough of even the rarest class to fit and to score."""
    if len(rows) <= size:
        return rows
    sample = subsample(dataset, rows, size, seed)
    for label in np.flatnonzero(class_counts(dataset, sample) < _FEWEST_OF_A_CLASS):
        if len(own := rows[dataset.y[rows] == label]):
            sample = np.union1d(sample, subsample(dataset, own, _FEWEST_OF_A_CLASS, seed))
    return sample

"""A dataset's outer folds: refused if they cannot be fitted on, or with what to know of them."""

from collections.abc import Iterator

import numpy as np

from rlr.core.resampling import Resampling, class_counts
from rlr.data.dataset import Dataset, Rows, Split
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, listed, quoted

# By cause, the code of a leak in folds that were chosen so and are kept, and what such folds do.
_LEAKS = {
    "groups": ("groups_shared", "put rows of one group in both training and test"),
    "time": ("trains_on_future", "train on rows that are no earlier than those tested"),
    "copies": ("copies_in_chosen_splits", "put copies of a row in both training and test"),
}


class TooFewOfAClass(InputError):
    pass


def checked_splits(
    resampling: Resampling, dataset: Dataset, has_inner: bool, validates_every_class: bool
) -> list[Split]:
    if resampling.outer is None and not dataset.official_splits:
        _require_classes(dataset, dataset.counted, resampling.folds, "folds")
        if dataset.times is not None and np.ptp(dataset.times[dataset.counted]) == 0:
            raise InputError(f'{dataset.name}: all its rows are of one time. Remove "time".')
    least, key = 1, ""
    if has_inner and resampling.inner is None:
        # With two rows of a class, each inner fold has at least one to train on.
        least, key = (resampling.inner_folds, "inner_folds") if validates_every_class else (2, "")
    splits = resampling.outer_splits(dataset)
    for split in splits:
        _require_classes(dataset, split.training_rows(len(dataset.y)), least, key)
    if has_inner:  # Rows that cannot be split again are refused here, and not in every task.
        resampling.inner_splits(dataset, splits[0].training_rows(len(dataset.y)))
    return splits


def split_notices(
    resampling: Resampling, dataset: Dataset, splits: list[Split]
) -> Iterator[Notice]:
    blocks, n = dataset.blocks, len(dataset.y)
    folds = sum(split.repeat == 0 for split in splits)
    if resampling.outer is None and not dataset.official_splits and folds < resampling.folds:
        units = "groups" if dataset.times is None else "periods"
        of_classes = " since every class first occurred" * bool(dataset.classes)
        yield Notice(
            "folds_adapted",
            f"Used {counted(folds, 'fold')} in place of {resampling.folds}, as there are too few "
            f"{units}{of_classes}.",
        )
    used = len(splits[0].training_rows(n)) + len(splits[0].test)
    if dataset.test_rows and (left_out := len(dataset.counted) - used):
        causes = ["in its groups"] * (dataset.groups is not None)
        causes += ["from its first time on"] * (dataset.times is not None)
        yield Notice(
            "test_blocks_left_out",
            f"So that the test table is new to the models, left out of training "
            f"{counted(left_out, 'row')} {' or '.join(causes)}.",
        )
    leaks = {cause for s in splits for cause in blocks.leaks(s.training_rows(n), s.test)}
    for code, leak in (_LEAKS[cause] for cause in _LEAKS if cause in leaks):
        sentence = f"The given splits {leak}, so the scores may be too good for new rows."
        yield Notice(code, sentence, is_warning=True)
    if blocks.copies is not None and "copies" not in leaks and not dataset.test_rows:
        yield Notice("copies_kept_together", _copies_sentence(dataset, blocks.copies))
    fewest = np.min([class_counts(dataset, split.test) for split in splits], axis=0)
    if absent := [dataset.classes[k] for k in np.flatnonzero(fewest == 0)]:
        yield Notice(
            "class_absent_from_folds",
            f"Some test folds have no row of class {quoted(absent)}, so the metrics that need "
            "every class will be missing. Use fewer folds.",
            is_warning=True,
        )


def _copies_sentence(dataset: Dataset, copies: Rows) -> str:
    if dataset.groups is not None:
        return "Groups that hold copies of the same row stay together in one fold."
    repeats = len(copies) - len(np.unique(copies))
    return (
        f"Kept each row in one fold with its copies: {repeats:,} of {counted(len(copies), 'row')} "
        "repeat an earlier one, which is more than chance explains."
    )


def _require_classes(dataset: Dataset, rows: Rows, least: int, key: str) -> None:
    counts = class_counts(dataset, rows)
    if (counts >= least).all():
        return
    totals = class_counts(dataset, dataset.counted)
    unit = "row" if dataset.copies is None else "distinct row"
    unit = unit if dataset.groups is None else "group"
    described = [
        f'class "{dataset.classes[k]}" has {counted(totals[k], unit)}'
        + ("" if key == "folds" else f", of which a fold trains on {counts[k]}")
        for k in np.flatnonzero(counts < least)
    ]
    need = f"too few for cv.{key}: {least}" if key else "so that fold cannot learn it"
    lower = f"Lower cv.{key}, or merge" if key and counts.min() > 1 else "Merge"
    raise TooFewOfAClass(
        f"{dataset.name}: {listed(described, 8)}: {need}. "
        f"{lower} or remove small classes, and check that the target is the class column. "
        'If it holds numbers to predict, set the option "task" to regression.'
    )

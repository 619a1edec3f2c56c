"""What a dataset's test rows share with their training rows, and what is new in them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlr.data.dataset import Dataset, Split


@dataclass(frozen=True)
class Overlap:
    """Counts of test rows. A row counts once for each split that tests it."""

    tested: int
    # Those whose group is also among the split's training rows.
    in_trained_groups: int
    # Those with a category that the split's training rows lack, and the features that hold one.
    with_unseen_categories: int
    unseen_in: tuple[str, ...]


def overlap(dataset: Dataset, splits: Sequence[Split]) -> Overlap:
    codes = {
        feature.name: dataset.X[feature.name].array.codes
        for feature in dataset.schema.features
        if feature.categories
    }
    groups = dataset.blocks.groups
    shared, unseen, by_feature = 0, 0, dict.fromkeys(codes, 0)
    for split in splits:
        train, test = split.training_rows(len(dataset.y)), split.test
        if groups is not None:
            shared += int(np.isin(groups[test], groups[train]).sum())
        is_any = np.zeros(len(test), dtype=bool)
        for name, column in codes.items():
            is_unseen = (column[test] >= 0) & ~np.isin(column[test], column[train])
            if name in dataset.unseen:
                is_unseen |= np.isin(test, dataset.unseen[name])
            by_feature[name] += int(is_unseen.sum())
            is_any |= is_unseen
        unseen += int(is_any.sum())
    names = sorted(filter(by_feature.get, codes), key=lambda name: -by_feature[name])
    return Overlap(sum(len(split.test) for split in splits), shared, unseen, tuple(names))

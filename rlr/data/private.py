"""A dataset without the cells that could name a person, to fit a model that will be shared."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rlr.data.columns.categories import FEWEST_ROWS, digests
from rlr.data.dataset import Dataset, Rows


def with_rare_categories_hashed(dataset: Dataset) -> Dataset:
    """Rename them to digests, which new rows still match, so that no prediction changes."""
    return _renamed(dataset, digests)[0]


def with_rare_categories_unseen(dataset: Dataset) -> Dataset:
    """Rename them so that no new row matches, for a model that must do without digests.

    Their own rows are marked as unseen too, so that the model is scored as it will be used.
    """
    # No cell is read with a space of no width in it.
    renamed, rare = _renamed(dataset, lambda old: [f"\u200brare {at}" for at in range(len(old))])
    unseen = {name: np.union1d(dataset.unseen.get(name, rows), rows) for name, rows in rare.items()}
    return renamed.changed(unseen={**dataset.unseen, **unseen})


def _renamed(
    dataset: Dataset, new_names: Callable[[Sequence[str]], list[str]]
) -> tuple[Dataset, dict[str, Rows]]:
    """Give the rare categories their new names. Return their rows too, by feature."""
    X, features, rare = dataset.X.copy(deep=False), list(dataset.schema.features), {}
    for at, feature in enumerate(features):
        if old := feature.categories:
            codes = X[feature.name].cat.codes.to_numpy()
            is_rare = np.bincount(codes[codes >= 0], minlength=len(old)) < FEWEST_ROWS
            if is_rare.any():
                names = np.where(is_rare, new_names(old), np.array(old, dtype=object)).tolist()
                features[at] = replace(feature, categories=tuple(names))
                X[feature.name] = X[feature.name].cat.rename_categories(names)
                rare[feature.name] = np.flatnonzero(is_rare[codes] & (codes >= 0))
    return dataset.changed(X=X, schema=replace(dataset.schema, features=tuple(features))), rare

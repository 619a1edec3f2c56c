"""A dataset without the cells that could name a person, to fit a model that will be shared."""

from dataclasses import replace

import numpy as np

from rlr.data.columns.categories import FEWEST_ROWS, digests, is_digest
from rlr.data.dataset import Dataset


def with_rare_categories_hashed(dataset: Dataset) -> Dataset:
    """Rename them to digests, which new rows still match, so that no prediction changes."""
    X, features = dataset.X.copy(deep=False), []
    for feature in dataset.schema.features:
        if feature.categories:
            codes = X[feature.name].cat.codes.to_numpy()
            rows = np.bincount(codes[codes >= 0], minlength=len(feature.categories))
            names = np.where(
                rows < FEWEST_ROWS,
                digests(feature.categories),
                np.array(feature.categories, dtype=object),
            )
            feature = replace(feature, categories=tuple(names.tolist()))
            X[feature.name] = X[feature.name].cat.rename_categories(names.tolist())
        features.append(feature)
    return dataset.changed(X=X, schema=replace(dataset.schema, features=tuple(features)))


def with_rare_categories_unseen(dataset: Dataset) -> Dataset:
    """Rename them so that no new row matches, for a model that must do without digests.

    Their own rows are marked as unseen too, so that the model is scored as it will be used.
    """
    hashed, unseen = with_rare_categories_hashed(dataset), dict(dataset.unseen)
    X, features = dataset.X.copy(deep=False), []
    for feature in hashed.schema.features:
        categories = feature.categories or ()
        if rare := [at for at, name in enumerate(categories) if is_digest(name)]:
            rows = np.flatnonzero(X[feature.name].cat.codes.isin(rare))
            unseen[feature.name] = np.union1d(unseen.get(feature.name, rows), rows)
            # No cell is read with a space of no width in it.
            names = [f"\u200brare {at}" if is_digest(n) else n for at, n in enumerate(categories)]
            feature = replace(feature, categories=tuple(names))
            X[feature.name] = X[feature.name].cat.rename_categories(names)
        features.append(feature)
    schema = replace(dataset.schema, features=tuple(features))
    return dataset.changed(X=X, schema=schema, unseen=unseen)

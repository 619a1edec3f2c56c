"""A dataset without the cells that could name a person, to fit a model that will be shared."""

from dataclasses import replace

import numpy as np

from rlr.data.columns.categories import FEWEST_ROWS, digests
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

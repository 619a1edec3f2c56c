"""The points at which a dataset of two numeric features has its decision boundaries drawn."""

import numpy as np

from rlr.data.dataset import Dataset
from rlr.evaluation.scoring import Array

SIDE = 100
_MARGIN = 0.08


def extent(dataset: Dataset) -> list[float] | None:
    """Return [left, right, bottom, top], or None if the dataset cannot be drawn."""
    if dataset.categories != (None, None) or np.isnan(dataset.X).all(axis=0).any():
        return None
    low, high = np.nanmin(dataset.X, axis=0), np.nanmax(dataset.X, axis=0)
    margin = np.where(high > low, _MARGIN * (high - low), 1.0)
    return np.column_stack([low - margin, high + margin]).ravel().tolist()


def mesh(dataset: Dataset) -> Array | None:
    """Return SIDE² points, line by line from the bottom left."""
    if (bounds := extent(dataset)) is None:
        return None
    left, right, bottom, top = bounds
    x, y = np.meshgrid(np.linspace(left, right, SIDE), np.linspace(bottom, top, SIDE))
    return np.column_stack([x.ravel(), y.ravel()])

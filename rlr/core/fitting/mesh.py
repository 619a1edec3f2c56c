"""The points at which a dataset of two numeric features has its decision boundaries drawn."""

import numpy as np
import pandas as pd

from rlr.data.dataset import Dataset

SIDE = 100
_MARGIN = 0.08


def extent(dataset: Dataset) -> list[float] | None:
    """Return [left, right, bottom, top], or None if the dataset cannot be drawn."""
    if dataset.categories != (None, None) or not dataset.classes:
        return None
    if (X := dataset.X.take(dataset.counted)).isna().all().any():
        return None
    low, high = X.min().to_numpy(), X.max().to_numpy()
    margin = np.where(high > low, _MARGIN * (high - low), 1.0)
    return np.column_stack([low - margin, high + margin]).ravel().tolist()


def mesh(dataset: Dataset) -> pd.DataFrame | None:
    """Return SIDE² points, line by line from the bottom left."""
    if (bounds := extent(dataset)) is None:
        return None
    left, right, bottom, top = bounds
    x, y = np.meshgrid(np.linspace(left, right, SIDE), np.linspace(bottom, top, SIDE))
    return pd.DataFrame(np.column_stack([x.ravel(), y.ravel()]), columns=dataset.X.columns)

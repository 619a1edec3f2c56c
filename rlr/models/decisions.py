"""Decision values in scikit-learn's shape, and the classes that they pick."""

import numpy as np

from rlr.models.gaussians import Array


def squeeze(u: Array) -> Array:
    """Return one value per row for two classes, else one per row and class."""
    return u[:, 0] if u.shape[1] == 1 else u


def class_positions(u: Array) -> np.ndarray:
    return (u > 0).astype(np.intp) if u.ndim == 1 else u.argmax(axis=1)

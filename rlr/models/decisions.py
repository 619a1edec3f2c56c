"""Decision values u: which classes have one, their shape, and the classes that they predict."""

import numpy as np

from rlr.models.gaussians import Array


def modelled_classes(n_classes: int) -> np.ndarray:
    """Return the positions of the classes that get a function u: the second of two, or else all."""
    return np.arange(int(n_classes == 2), n_classes)


def every_class(columns: Array) -> Array:
    """Return probabilities or indicators with a column for each class, the first of two too."""
    return np.hstack([1.0 - columns, columns]) if columns.shape[1] == 1 else columns


def decisions_from(logs: Array) -> Array:
    """Return u for the modelled classes, from every class's log probability up to a shift.

    A shift common to the classes changes no probability, but would show in an explanation.
    """
    return np.diff(logs) if logs.shape[1] == 2 else logs - logs.mean(axis=1, keepdims=True)


def squeeze(u: Array) -> Array:
    """Return one value per row for two classes, else one per row and class."""
    return u[:, 0] if u.shape[1] == 1 else u


def class_positions(u: Array) -> np.ndarray:
    return (u > 0).astype(np.intp) if u.ndim == 1 else u.argmax(axis=1)

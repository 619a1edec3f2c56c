"""The named outputs of a model. The cache, bags and files carry whichever are listed here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Averages a bag or an ensemble: (each model's values, their weights, number of classes) to values.
Average = Callable[[Sequence[NDArray[Any]], Sequence[float], int], NDArray[Any]]


def mean(values: Sequence[NDArray[Any]], weights: Sequence[float], classes: int) -> NDArray[Any]:
    return np.average(values, axis=0, weights=weights)


def vote(labels: Sequence[NDArray[Any]], weights: Sequence[float], classes: int) -> NDArray[Any]:
    return mean([np.eye(classes)[member] for member in labels], weights, classes).argmax(axis=1)


@dataclass(frozen=True)
class Output:
    # The output of `predict` that it goes with, "label" or "number". See `TargetType.output`.
    goes_with: str
    average: Average = mean
    # The estimator's method that gives it, as one number for each row. A model may lack it.
    method: str | None = None
    # Whether the harness adds it to a final answer, as one number for each row.
    is_added: bool = False


OUTPUTS = {
    # Positions among the classes.
    "label": Output("label", vote),
    # A column for each class.
    "probability": Output("label"),
    # Kept where they rank the rows. With two classes, one column: the positive class's.
    "decision": Output("label"),
    "number": Output("number"),
    # The ends of a prediction interval.
    "lower": Output("number", is_added=True),
    "upper": Output("number", is_added=True),
}


def further_outputs() -> list[str]:
    """Return the outputs that get a column of their own name in files of final answers."""
    return [name for name, output in OUTPUTS.items() if output.method or output.is_added]


def output_methods(goes_with: str) -> dict[str, str]:
    """Return, by output, the further methods that a model may have."""
    return {
        name: output.method
        for name, output in OUTPUTS.items()
        if output.method and output.goes_with == goes_with
    }

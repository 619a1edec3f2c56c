"""What comes of fitting one candidate: its prediction, or its failure."""

import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
# The outputs that a prediction interval adds to a final answer.
INTERVAL_ENDS = ("lower", "upper")

_LONGEST_MESSAGE = 400
# An error may quote a whole table, and its row of tasks.csv must stay readable.
_LONGEST_TRACEBACK = 50_000
_PACKAGE = Path(__file__).resolve().parents[1]
_HARNESS = tuple(str(_PACKAGE / name) for name in ("core", "execution"))


class Seconds(NamedTuple):
    fit: float = 0.0
    predict: float = 0.0
    fit_cpu: float = 0.0
    predict_cpu: float = 0.0
    # All that the candidate took: its share of preprocessing, and every kind of output.
    total: float = 0.0


class Finding(NamedTuple):
    """One row of explanations.csv: an importance, a coefficient or a point of a curve."""

    kind: str
    feature: str
    at: str = ""
    # The class that it is about, where there are more than two.
    position: int = -1
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan


@dataclass(frozen=True)
class Failure:
    status: Literal["error", "crashed", "timeout"]
    error: str
    traceback: str = ""
    seconds: Seconds = Seconds()  # noqa: RUF009
    warnings: Mapping[str, int] = field(default_factory=dict)
    # A failure is never cached.
    reused: ClassVar = False
    peak_megabytes: ClassVar = np.nan

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """Describe an error, with its traceback from where the harness called other code."""
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename.startswith(_HARNESS):
            frames = frames.tb_next
        lines = traceback.format_exception(type(error), error, frames) if frames else []
        text, half = "".join(lines), _LONGEST_TRACEBACK // 2
        if len(text) > _LONGEST_TRACEBACK:
            text = f"{text[:half]}\n...\n{text[-half:]}"
        return cls("error", one_line(error), text)


@dataclass(frozen=True, eq=False)
class Prediction:
    """One model's outputs for some rows."""

    # A classifier's "label" is a position among the classes. It may have a "probability" of each
    # class, and the "decision" values that rank the rows: with two classes, the positive one's.
    # A regressor has a "number", and may have `INTERVAL_ENDS`.
    outputs: Mapping[str, NDArray[Any]]
    # The class at each point of the mesh on which decision boundaries are drawn, if asked for.
    mesh: NDArray[Any] | None = None
    seconds: Seconds = Seconds()  # noqa: RUF009
    warnings: Mapping[str, int] = field(default_factory=dict)
    reused: bool = False
    # The decision threshold, if the labels come from one and not from the model's `predict`.
    threshold: float = np.nan
    explanation: Sequence[Finding] = ()
    # How far the worker's memory rose, from the start of this fit's batch to the end of the fit.
    peak_megabytes: float = np.nan
    # If asked for, the model's own held-out values of its training rows. See `fitting.held_out`.
    held_out: Array | None = None

    @classmethod
    def of(cls, **outputs: NDArray[Any] | None) -> "Prediction":
        return cls({}).having(**outputs)

    def having(self, **outputs: NDArray[Any] | None) -> "Prediction":
        """Return a copy with these outputs added or replaced. None removes one."""
        merged = {**self.outputs, **outputs}
        return replace(self, outputs={k: v for k, v in merged.items() if v is not None})

    @property
    def predicted(self) -> NDArray[Any]:
        """What `predict` gave: labels or numbers."""
        return self.outputs["label" if "label" in self.outputs else "number"]

    @property
    def probabilities(self) -> Array | None:
        return self.outputs.get("probability")

    @property
    def decisions(self) -> Array | None:
        return self.outputs.get("decision")

    @property
    def scores(self) -> Array | None:
        """What ranks the rows: a column per class, or with two classes one for the positive."""
        if self.decisions is not None or self.probabilities is None:
            return self.decisions
        return self.probabilities[:, 1:] if self.probabilities.shape[1] == 2 else self.probabilities

    def times(self, exposure: Array | None) -> "Prediction":
        """Turn rates into counts."""
        if exposure is None:
            return self
        return self.having(**{name: exposure * rates for name, rates in self.outputs.items()})

    def rows(self, rows: slice | NDArray[np.intp]) -> "Prediction":
        return self.having(**{name: values[rows] for name, values in self.outputs.items()})


def concatenated(parts: Sequence[Prediction]) -> Prediction:
    """Join predictions for different rows."""
    return Prediction({name: np.concatenate(values) for name, values in _shared(parts).items()})


def _shared(parts: Sequence[Prediction]) -> dict[str, list[NDArray[Any]]]:
    """Return each part's values of the outputs that all of them have."""
    names = [name for name in parts[0].outputs if all(name in part.outputs for part in parts)]
    return {name: [part.outputs[name] for part in parts] for name in names}


def averaged(
    parts: Sequence[Prediction],
    weights: Sequence[float],
    classes: int,
    keeps_decisions: bool = False,
) -> Prediction:
    """Average predictions for the same rows: probabilities, else decision values, else votes.

    Different models' probabilities share a scale, so they rank the rows and the mean decision
    values are dropped, unless rounding has tied the probabilities or `keeps_decisions` is set.
    """
    if len(parts) == 1:
        return parts[0]

    def average(name: str, values: list[NDArray[Any]]) -> NDArray[Any]:
        if name != "label":
            return np.average(values, axis=0, weights=weights)
        return np.average(np.eye(classes)[np.array(values)], axis=0, weights=weights).argmax(axis=1)

    meshes = [part.mesh for part in parts if part.mesh is not None]
    mean = Prediction(
        {name: average(name, values) for name, values in _shared(parts).items()},
        average("label", meshes) if len(meshes) == len(parts) else None,
        Seconds(*np.sum([part.seconds for part in parts], axis=0)),
    )
    probabilities, decisions = mean.probabilities, mean.decisions
    if decisions is None:
        return mean if probabilities is None else mean.having(label=probabilities.argmax(axis=1))
    # The label is the most probable class. Among equals, the decision values choose.
    by_class = np.hstack([-decisions, decisions]) if decisions.shape[1] == 1 else decisions
    if probabilities is not None:
        by_class = np.where(probabilities == probabilities.max(axis=1)[:, None], by_class, -np.inf)
    ranks = keeps_decisions or probabilities is None or are_tied(probabilities, decisions)
    return mean.having(label=by_class.argmax(axis=1), decision=decisions if ranks else None)


def are_tied(probabilities: Array, decisions: Array) -> bool:
    """Tell whether a row's probabilities round to equal although its decision value is not 0."""
    return bool(((np.ptp(probabilities, axis=1) == 0) & decisions.any(axis=1)).any())


def one_line(error: object) -> str:
    """Return an error or warning as one line."""
    text = " ".join(str(error).strip().split("\n\n")[0].split())
    if isinstance(error, MemoryError):
        return f"out of memory{': ' if text else ''}{text}"[:_LONGEST_MESSAGE]
    return f"{type(error).__name__}: {text}"[:_LONGEST_MESSAGE]

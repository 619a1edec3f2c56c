"""One model's held-out predictions on one dataset, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.core.prediction import Array, Prediction
from rlr.results.run import Run
from rlr.results.schema import per_class

Positions = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Answers:
    """An entry for each time that a row was held out."""

    # Empty where the target holds numbers.
    classes: tuple[str, ...]
    row: Positions
    split: Positions
    # The row's group. Without groups, None: each row then stands alone.
    group: Positions | None
    # One over the number of times that the row was held out, so that each row counts once.
    part: Array
    row_weight: Array
    # Positions in `classes`, or numbers.
    y: NDArray[Any]
    predicted: NDArray[Any]
    # A column for each of `judged`, or None if the model gives none.
    decisions: Array | None
    probabilities: Array | None

    @classmethod
    def of(
        cls, rows: pd.DataFrame, classes: Sequence[str], groups: Positions | None = None
    ) -> "Answers":
        """`rows` are those of `predictions` for one metric, and `groups` holds each row's group."""
        row, repeat, fold = (rows[name].to_numpy(np.intp) for name in ("row", "repeat", "fold"))
        y, predicted = (
            pd.Index(classes).get_indexer(rows[name]) if classes else rows[name].to_numpy(float)
            for name in ("label", "predicted")
        )

        def outputs(stem: str) -> Array | None:
            values = rows[per_class(stem, len(classes))].to_numpy(float)
            return None if not classes or np.isnan(values).any() else values

        probabilities = outputs("probability")
        ranks_by_them = probabilities is not None and (rows["score_kind"] == "probability").all()
        return cls(
            classes=tuple(classes),
            row=row,
            split=pd.factorize(repeat * (fold.max() + 1) + fold)[0],
            group=None if groups is None else groups[row],
            part=1 / np.bincount(row)[row],
            row_weight=rows["weight"].fillna(1).to_numpy(float),
            y=y,
            predicted=predicted,
            decisions=None if ranks_by_them else outputs("score"),
            probabilities=probabilities,
        )

    def at(self, positions: Positions) -> "Answers":
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        taken: Any = {k: own[positions] for k, own in arrays.items() if isinstance(own, np.ndarray)}
        return replace(self, **taken)

    @cached_property
    def weight(self) -> Array:
        return self.part * self.row_weight

    @cached_property
    def unit(self) -> Positions:
        """What is taken to be independent, numbered from 0: the groups, or else the rows."""
        ids = self.row if self.group is None else self.group
        if len(ids) * 8 < ids.max(initial=0):
            return np.unique(ids, return_inverse=True)[1]
        return (np.cumsum(np.bincount(ids) > 0) - 1)[ids]  # The same, with no sorting.

    @property
    def judged(self) -> list[tuple[int, str]]:
        """The classes that are set against the rest: the positive one of two, or else all."""
        return list(enumerate(self.classes))[len(self.classes) == 2 :]

    @property
    def scores(self) -> Array | None:
        return self.probabilities if self.decisions is None else self.decisions

    @property
    def prediction(self) -> Prediction:
        probabilities = self.probabilities
        if probabilities is not None and len(self.classes) == 2:
            probabilities = np.hstack([1 - probabilities, probabilities])
        predicted = {"label" if self.classes else "number": self.predicted}
        return Prediction.of(**predicted, decision=self.decisions, probability=probabilities)


def groups_by_row(run: Run, dataset: str) -> Positions | None:
    if not run.manifest.datasets[dataset].grouped:
        return None
    splits = run.splits[run.splits["dataset"] == dataset]
    if (splits["group"] < 0).any():
        return None  # An older run folder.
    groups = np.zeros(splits["row"].max() + 1, dtype=np.intp)
    groups[splits["row"].to_numpy()] = splits["group"].to_numpy()
    return groups


def positions_by_code(codes: Positions) -> list[Positions]:
    """Return the positions that hold 0, those that hold 1, and so on."""
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes))[:-1])


def quantile_bins(values: Array, count: int) -> list[Positions]:
    """Cut into at most `count` bins of equal size, as scikit-learn's `calibration_curve` does."""
    edges = np.percentile(values, np.linspace(0, 1, count + 1) * 100)[1:-1]
    return [own for own in positions_by_code(np.searchsorted(edges, values)) if len(own)]

"""The graph's inputs, and the matrix that each estimator gets from them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from onnx import TensorProto

from rlr.core.fitting.preprocessing import Encoder, SeenCategories, for_model
from rlr.core.prediction import INTERVAL_ENDS
from rlr.data.columns.categories import as_number
from rlr.data.schema import UNSEEN_CATEGORY, Feature, Schema
from rlr.export.categories import category_codes
from rlr.export.dates import date_part
from rlr.export.graph import Graph, NotExportableError, Tensor, hstack, take, unless, where
from rlr.messages.wording import quote

# By type of column, or by its unit: its input's type and description.
_INPUTS = {
    "number": (TensorProto.DOUBLE, "a number, or NaN"),
    "%": (TensorProto.DOUBLE, "a fraction, such as 0.12 for 12%, or NaN"),
    "date": (TensorProto.DOUBLE, "seconds since 1970 in UTC, or NaN"),
    "category": (TensorProto.STRING, 'a category, or ""'),
}


def input_names(schema: Schema) -> dict[int, str]:
    """Name the columns that a model reads, by position. None may have an output's name."""
    others = [f"probability_{label}" for label in schema.classes] or INTERVAL_ENDS
    outputs = {"prediction", *others}
    names = {feature.position: feature.column for feature in schema.features}
    if (at := schema.exposure_position) is not None:
        names.setdefault(at, schema.columns[at])
    return {at: f"input_{name}" if name in outputs else name for at, name in sorted(names.items())}


@dataclass(frozen=True, eq=False)
class InputTable:
    """Each feature as a column of numbers, or of the codes that `category_codes` gives."""

    features: dict[Feature, Tensor]
    exposure: Tensor | None

    @classmethod
    def of(cls, graph: Graph, schema: Schema) -> "InputTable":
        types = {f.position: "%" if f.unit == "%" else f.column_type for f in schema.features}
        cells = {}
        for at, name in input_names(schema).items():
            if (kind := types.get(at, "number")) not in _INPUTS:
                raise NotExportableError(f"it reads {quote(name)} as {kind}, which no graph can")
            cells[at] = graph.input(name, *_INPUTS[kind])
        features = {f: _feature(cells[f.position], f, schema.missing) for f in schema.features}
        if schema.exposure_position is None:
            return cls(features, None)
        exposure = _numbers(cells[schema.exposure_position], list(map(as_number, schema.missing)))
        return cls(features, unless(~(exposure > 0), "An exposure must be above 0.", exposure))

    def matrix(self, preprocessor: Any, as_numbers: Callable[[pd.DataFrame], Any]) -> Tensor:
        """Preprocess the table. `as_numbers` is how the estimator numbers a frame's categories."""
        if type(preprocessor) is Encoder:
            return self._encoded(preprocessor)
        if preprocessor is not None and type(preprocessor) is not SeenCategories:
            raise NotExportableError(f"there is no graph for {type(preprocessor).__name__}")
        # The model itself is asked what it makes of every code.
        length = max(len(feature.categories or ()) for feature in self.features) + 2
        every_code = pd.DataFrame({f.name: _every_code(f, length) for f in self.features})
        tables = np.asarray(as_numbers(for_model(preprocessor, every_code)), dtype=float).T
        return hstack(
            [
                take(table[: len(feature.categories) + 2], column) if feature.categories else column
                for (feature, column), table in zip(self.features.items(), tables, strict=True)
            ]
        )

    def _encoded(self, encoder: Encoder) -> Tensor:
        columns, sizes, parts = list(self.features.values()), encoder.sizes_, []
        if not sizes.all():
            imputer, scaler = encoder.columns_.named_transformers_["numbers"]
            x = hstack([columns[at] for at in np.flatnonzero(sizes == 0)])
            parts.append((where(x.is_nan(), imputer.statistics_, x) - scaler.mean_) / scaler.scale_)
        seen_codes = encoder.seen_ or encoder.levels_
        for at, levels, seen in zip(
            np.flatnonzero(sizes), encoder.levels_, seen_codes, strict=True
        ):
            codes, stand_in = np.arange(sizes[at]), encoder.stand_ins_.get(int(at), -1)
            read_as = [*np.where(np.isin(codes, seen), codes, stand_in), stand_in, sizes[at]]
            parts.append(take(read_as, columns[at]).equals(levels).cast())
        return hstack(parts).columns(np.flatnonzero(encoder.kept_)) * encoder.varies_[encoder.kept_]


def _feature(cells: Tensor, feature: Feature, missing: Collection[str]) -> Tensor:
    if feature.column_type == "category":
        return category_codes(cells, feature, missing)
    if feature.column_type == "number":
        return _numbers(cells, list(map(as_number, missing)))
    dates = [text for text in missing if np.isnan(as_number(text)) and text[:1].isdigit()]
    moments = pd.to_datetime(
        dates, errors="coerce", format="mixed", dayfirst=bool(feature.dayfirst)
    ).dropna()
    seconds = [(m if m.tz else m.tz_localize(feature.zone)).timestamp() for m in moments]
    return date_part(_numbers(cells, seconds), feature)


def _numbers(cells: Tensor, missing: list[float]) -> Tensor:
    """Put NaN for the values that stand for a missing one, and refuse infinities."""
    numbers = unless(cells.is_inf(), f"{quote(cells.name)} is infinite. Give NaN for it.", cells)
    for value in filter(np.isfinite, missing):
        numbers = where(cells.equals(value), np.nan, numbers)
    return numbers


def _every_code(feature: Feature, length: int) -> Any:
    """Return each category, an unseen one, and then missing ones. A number is 0 throughout."""
    if not feature.categories:
        return np.zeros(length)
    codes, categories = np.arange(length), [*feature.categories, UNSEEN_CATEGORY]
    return pd.Categorical.from_codes(np.where(codes < len(categories), codes, -1), categories)

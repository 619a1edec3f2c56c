"""Run a graph in onnxruntime against its model, on made-up rows that reach the edges."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from scipy.stats import iqr

from rlr.data.columns.categories import as_number
from rlr.data.schema import Feature
from rlr.data.table import tidy
from rlr.export.dates import DAY, clock_changes
from rlr.export.graph import NotExportableError
from rlr.export.table import input_names
from rlr.messages.wording import quote
from rlr.results.model_file import Card, ModelFile
from rlr.workflow.model import Model

# Of the spread of the model's answers.
TOLERANCE = 1e-4
# The converters' trees add up in float32, which may move a probability, or settle a tie, by this.
_ROUNDING = 1e-6
_ROWS = 1000
# A kernel's matrix has a row for each.
_ROWS_AT_ONCE = 250


def check_graph(content: bytes, file: ModelFile) -> int:
    """Return on how many rows the graph gave the model's answers, or raise if it did not."""
    card, schema = file.card, file.card.columns
    table = _edge_rows(card)
    # The graph takes bare numbers, where a table would write a unit such as "%".
    bare = replace(schema, features=tuple(replace(each, unit=None) for each in schema.features))
    file = replace(file, card=card.model_copy(update={"columns": bare}))
    with warnings.catch_warnings(action="ignore"):
        expected = Model(file).predict(table)
    inputs = {name: _as_input(table.iloc[:, at]) for at, name in input_names(schema).items()}
    for name, found in _run(content, inputs).items():
        wanted = expected[name].to_numpy()
        if schema.classes and name == "prediction":
            differs = (found != wanted) & ~_is_tied(expected, card)
        else:
            # An interval's lower end may be all but constant, so the prediction sets its scale.
            least = _ROUNDING if schema.classes else TOLERANCE * iqr(expected["prediction"])
            differs = ~_is_close(found, wanted, least)
        if differs.any():
            at = differs.argmax()
            raise NotExportableError(
                f"its graph differs from it in {differs.sum():,} of {len(table):,} made-up rows, "
                f"such as by a {quote(name)} of {found[at]} for {wanted[at]}"
            )
    return len(table)


def _run(content: bytes, inputs: dict[str, Any]) -> dict[str, Any]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Its errors are raised too.
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    rows = len(next(iter(inputs.values())))
    parts = [
        session.run(None, {name: cells[at : at + _ROWS_AT_ONCE] for name, cells in inputs.items()})
        for at in range(0, rows, _ROWS_AT_ONCE)
    ]
    by_output = zip(session.get_outputs(), *parts, strict=True)
    return {output.name: np.vstack(values)[:, 0] for output, *values in by_output}


def _is_close(found: Any, wanted: Any, least: float) -> Any:
    """The spread is that of the ordinary rows, so that a few far answers do not loosen it."""
    if np.isinf(wanted).any():
        return found == wanted
    low, middle, high = np.quantile(wanted, [0.05, 0.5, 0.95])
    spread = np.maximum(high - low or abs(middle), np.abs(wanted - middle))
    return np.abs(found - wanted) <= np.maximum(TOLERANCE * spread, least)


def _is_tied(expected: pd.DataFrame, card: Card) -> Any:
    names = [f"probability_{label}" for label in card.columns.classes]
    probabilities = expected.reindex(columns=names).to_numpy()
    if card.threshold is not None:
        return np.abs(probabilities[:, 1] - card.threshold) < _ROUNDING
    return np.ptp(np.sort(probabilities)[:, -2:], axis=1) < _ROUNDING


def _as_input(column: pd.Series) -> Any:
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()
    return column.to_numpy(dtype=float if column.dtype.kind == "f" else object)[:, None]


def _edge_rows(card: Card) -> pd.DataFrame:
    """Mix the card's made-up rows with unusual cells, about two to a row, and each of them."""
    schema, rng = card.columns, np.random.default_rng(0)
    by_position: dict[int, tuple[Any, Any]] = {}
    for feature, usual in zip(schema.features, np.array(card.probe_rows).T, strict=True):
        make = {"number": _numbers, "date": _dates, "category": _categories}[feature.column_type]
        by_position.setdefault(feature.position, make(feature, usual, schema.missing, rng))
    if schema.exposure_position is not None:
        by_position[schema.exposure_position] = rng.uniform(0.5, 2, 20), [0.01, 30.0]
    rows = max(_ROWS, *(2 * len(unusual) for _, unusual in by_position.values()))
    columns = [pd.Series(np.zeros(rows)) for _ in schema.columns]
    for at, (usual, unusual) in by_position.items():
        cells = rng.choice(usual, rows)
        count = max(len(unusual), min(rows // 2, 2 * rows // len(by_position)))
        cells[rng.choice(rows, count, replace=False)] = np.resize(rng.permutation(unusual), count)
        columns[at] = pd.Series(cells)
        if cells.dtype.kind == "M":
            columns[at] = columns[at].dt.tz_localize("UTC")
    return pd.concat(columns, axis=1).set_axis(schema.columns, axis=1)


def _numbers(feature: Feature, usual: Any, missing: Any, rng: Any) -> tuple[Any, Any]:
    low, high = feature.low or 0.0, feature.high or 0.0
    within, reach = rng.uniform(low, high, 10), 3 * (high - low)
    ends = [low, high, 0, low - reach, high + reach, *[np.nan] * 5, *map(as_number, missing)]
    return usual, [*ends, *within, *within.round(), *within.round(1)]


def _dates(feature: Feature, usual: Any, missing: Any, rng: Any) -> tuple[Any, Any]:
    """Without the range of the days, which a date that orders the rows lacks, any will do."""
    has_range = feature.date_part == "days"
    low, high = (feature.low or 0, feature.high or 0) if has_range else (0, 30_000)
    within = rng.uniform(low, high, 200) * DAY
    midnights = within[:20] // DAY * DAY
    changes = clock_changes(feature.zone)[0] if feature.zone else np.empty(0)
    nearest = changes[np.argsort(np.abs(changes - within[0]))[:6]]
    unusual = [*midnights, *midnights - 1, *nearest, *nearest + 1, *[np.nan] * 5]
    moments = np.array([np.datetime64("NaT" if s != s else int(s), "s") for s in unusual])
    return within.astype(np.int64).astype("datetime64[s]"), moments


def _categories(feature: Feature, usual: Any, missing: Any, rng: Any) -> tuple[Any, Any]:
    texts = np.array([*(feature.categories or ()), ""], dtype=object)
    texts[[tidy(text) != text for text in texts]] = "never seen"
    plain = [text for text in texts[:20] if text.isascii() and np.isnan(as_number(text))]
    respelt = [*map(str.swapcase, plain), *(f" {text} " for text in texts[:20])]
    unusual = [*texts, *respelt, *missing, *["", "N/A", "never seen"] * (1 + len(texts) // 20)]
    return texts[np.nan_to_num(usual, nan=-1).astype(int)], np.array(unusual, dtype=object)

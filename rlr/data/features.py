"""A training table's columns to features, each by its `ColumnType`."""

from collections import defaultdict
from typing import Any

from rlr.data.column_types.base import ColumnType, IdentifierError, LeftOutError, TrainingTable
from rlr.data.column_types.category import Category
from rlr.data.column_types.registry import COLUMN_TYPES
from rlr.data.schema import Feature
from rlr.data.table import Column
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import quoted


def read_features(
    training: TrainingTable, positions: list[int], listed: dict[int, ColumnType[Any]]
) -> dict[Feature, Any]:
    """Return each feature's values. A column with nothing to learn from is left out with a note.

    `listed` has the types that the user's options give, by position.
    """
    table, notes = training.table, training.notes
    by_type: dict[str, dict[Feature, Any]] = defaultdict(dict)
    empty, renamed, identifiers = [], [], []
    for at in positions:
        column = table.columns[at]
        try:
            column_type, parsed = _parse(column, training, listed.get(at))
        except LeftOutError as note:
            notes.append(Notice("column_left_out", str(note), column.name))
            continue
        except IdentifierError:
            identifiers.append(column.name or f"column {at}")
            continue
        if column_type.is_empty(parsed):
            empty += [column.name] if column.name else []
            continue
        name = column.name or f"column {at}"
        while name in training.names:
            name = f"{name} (column {at})"
        training.names.add(name)
        if name != column.name:
            renamed.append(name)
        by_type[column_type.name][Feature(name, name, at, column_type=column_type.name)] = parsed
    if identifiers:
        sentence = (
            f"Left out {quoted(identifiers)}, whose values only tell the rows apart. To use such a "
            'column, list it in the option "keep", or in "text" if it holds sentences.'
        )
        notes.append(Notice("identifiers_left_out", sentence))
    if empty:
        sentence = f"Left out {quoted(empty)}, in which every value is missing."
        notes.append(Notice("empty_columns_left_out", sentence))
    if renamed:
        sentence = f"Columns with no name of their own were named {quoted(renamed)}."
        notes.append(Notice("columns_named", sentence))

    features: dict[Feature, Any] = {}
    for name, column_type in COLUMN_TYPES.items():
        features.update(column_type.features(by_type[name], training))
    if not features:
        sentences = ["no feature is left beside the target.", *map(str, notes)]
        raise InputError(
            f'{table.origin}: {" ".join(sentences)} Check the file and the option "drop".'
        )
    return dict(sorted(features.items(), key=lambda item: item[0].position))


def _parse(
    column: Column, training: TrainingTable, listed: ColumnType[Any] | None
) -> tuple[ColumnType[Any], Any]:
    category_last = sorted(COLUMN_TYPES.values(), key=lambda known: known.name == Category.name)
    return next(
        (column_type, parsed)
        for column_type in ([listed] if listed else category_last)
        if (parsed := column_type.parse(column, training, listed is not None)) is not None
    )

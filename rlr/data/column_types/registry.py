"""The types of column. All that depends on a column's type asks one of these."""

from typing import Any

from rlr.data.column_types.base import ColumnType
from rlr.data.column_types.category import Category
from rlr.data.column_types.date import Date
from rlr.data.column_types.number import Number
from rlr.data.column_types.text import Text
from rlr.data.schema import Schema

# A column has the first type that parses it. Category takes any column, so it is always tried last.
COLUMN_TYPES: dict[str, ColumnType[Any]] = {
    column_type.name: column_type for column_type in (Date(), Number(), Text(), Category())
}


def type_options() -> dict[str, ColumnType[Any]]:
    """Return the types that a user can give to columns, by the option that lists those."""
    return {known.option: known for known in COLUMN_TYPES.values() if known.option}


def is_valid_schema(schema: Schema) -> bool:
    """Whether a schema that was read from a file could have come from a table."""
    features = schema.features
    positions = [schema.target_position, *(feature.position for feature in features)]
    positions += [] if schema.exposure_position is None else [schema.exposure_position]
    name_lists = [schema.classes, [feature.name for feature in features]]
    name_lists += [feature.categories or () for feature in features]
    return (
        all(0 <= position < len(schema.columns) for position in positions)
        and all(len(set(names)) == len(names) and all(names) for names in name_lists)
        and all(feature.column_type in COLUMN_TYPES for feature in features)
        and all(COLUMN_TYPES[feature.column_type].is_valid(feature) for feature in features)
    )

"""The types of column. All that depends on a column's type asks one of these."""

from typing import Any

from rlr.data.column_types.base import ColumnType
from rlr.data.column_types.category import Category
from rlr.data.column_types.date import Date
from rlr.data.column_types.number import Number
from rlr.data.column_types.text import Text
from rlr.data.schema import is_valid_schema as is_valid_schema

# A column has the first type that parses it. Category takes any column, so it is always tried last.
COLUMN_TYPES: dict[str, ColumnType[Any]] = {
    column_type.name: column_type for column_type in (Date(), Number(), Text(), Category())
}


def type_options() -> dict[str, ColumnType[Any]]:
    """Return the types that a user can give to columns, by the option that lists those."""
    return {known.option: known for known in COLUMN_TYPES.values() if known.option}

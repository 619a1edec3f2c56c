"""What each column of a dataset was read as.

Saved models store these as JSON. A field keeps its name and meaning, and a new one has a default.
"""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

# In new rows, the last category stands for all that training lacked. No cell is read as this.
UNSEEN_CATEGORY = " (unseen)"


@dataclass(frozen=True)
class Feature:
    name: str
    # The table's column that it comes from. A date gives several features.
    column: str
    # That column's place in `Schema.columns`.
    position: int
    # None where it holds numbers, and empty where it holds neither numbers nor categories.
    categories: tuple[str, ...] | None = None
    date_part: str | None = None
    # How the column's dates such as 01/02/2024 were read, if it has any.
    dayfirst: bool | None = None
    # The start of the hundred years that hold its two-digit years. None if its dates span more.
    first_year: int | None = 1969
    # The decimal mark that the column's text showed, and whether the other mark grouped thousands.
    decimal: str | None = None
    has_thousands: bool = False
    # "%", a currency's sign, the unit of durations, or "". None if that is not known.
    unit: str | None = None
    # The range of its numbers, rounded outward so that it shows no row's value.
    low: float | None = None
    high: float | None = None
    # Whether every row had a value.
    is_complete: bool = False
    # The time zone of its dates, if they had one: a region's name, or an offset such as +02:00.
    zone: str | None = None
    # "number", "date", "category" or "text".
    column_type: str = "number"


@dataclass(frozen=True)
class Schema:
    features: tuple[Feature, ...]
    target: str
    # Empty in regression. Of two, the second is the positive one.
    classes: tuple[str, ...]
    # The user's own spellings of a missing value.
    missing: tuple[str, ...]
    # Every column of the table, used or not, under the name that it had there.
    columns: tuple[str, ...]
    target_position: int
    # Whether the source held the labels as text or as numbers. None if it has no types, as in CSV.
    label_type: Literal["text", "number"] | None = None
    # The option `task`, if it was given. With the classes, it tells the type of the target.
    task: str | None = None
    # The place in `columns` of the exposure, which new rows need too.
    exposure_position: int | None = None
    # How the dates that order the rows were read, if there are such.
    time: Feature | None = None
    # The names of the columns of "groups", "time" and "weights", for those that the table has.
    roles: dict[str, str] = field(default_factory=dict, hash=False)

    def of_type(self, column_type: str) -> list[Feature]:
        return [feature for feature in self.features if feature.column_type == column_type]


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
        and all(map(_is_valid, features))
    )


def _is_valid(feature: Feature) -> bool:
    if feature.column_type == "date":
        try:
            pd.Timestamp(0, tz=feature.zone)
        except (KeyError, ValueError, OSError):  # There is no such zone.
            return False
        return feature.date_part in ("days", "month", "weekday", "hour")
    if feature.column_type == "number":
        return feature.decimal in (None, ".", ",") and not (feature.date_part or feature.zone)
    return feature.column_type in ("category", "text") and feature.categories is not None

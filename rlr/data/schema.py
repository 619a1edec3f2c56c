"""What each column of a dataset was read as."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Feature:
    name: str
    # The table's column that it comes from. A date gives several features.
    column: str
    # None where it holds numbers.
    categories: tuple[str, ...] | None = None
    date_part: str | None = None
    # How the column's dates such as 01/02/2024 were read, if it has any.
    dayfirst: bool | None = None


@dataclass(frozen=True)
class Schema:
    features: tuple[Feature, ...]
    target: str
    # Empty where the target holds numbers. Of two, the second is the positive one.
    classes: tuple[str, ...]
    # The user's own spellings of a missing value.
    missing: tuple[str, ...] = ()

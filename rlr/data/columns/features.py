"""Decide what each feature column holds, and convert it."""

import contextlib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.columns.categories import Coded, as_number, encode
from rlr.data.columns.dates import Dates, holds_dates, read_dates
from rlr.data.columns.numbers import NumberColumn, cell_error
from rlr.data.columns.spellings import MISSING_CATEGORY, NO_VALUE, matches
from rlr.data.limits import MAX_CATEGORIES
from rlr.data.schema import Feature
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table
from rlr.errors import InputError
from rlr.wording import listed, quote, quoted

DECIMAL_MARKS = {".": ".", "point": ".", ",": ",", "comma": ","}
_AMOUNT = re.compile(r"([A-Z]{3} |[A-Z]{0,2}\$ ?)?-?\d[\d.,]*( ?[^\d\s.,][^\d\s]{0,9})?")


@dataclass(frozen=True, eq=False)
class Features:
    X: pd.DataFrame
    described: tuple[Feature, ...]
    notes: tuple[str, ...]


def read_features(
    table: Table,
    positions: list[int],
    categorical: set[int],
    spec: DatasetSpec,
    counts: NDArray[np.bool_],
) -> Features:
    """Convert the columns at `positions`, leaving out those that hold nothing to learn from.

    `counts` marks the rows whose weight is not 0.
    """
    read: dict[int, NumberColumn | Coded | Dates] = {}
    empty, notes = [], []
    for at in positions:
        column = table.columns[at]
        if at in categorical or column.kind == "category":
            kind: NumberColumn | Coded = _categories(table, column, spec)
        elif holds_dates(column, spec.missing):
            try:
                read[at] = read_dates(table, column, spec.missing, spec.dayfirst)
            except InputError as error:
                notes.append(f"Left out the dates in {quote(column.name)}. {error}")
            continue
        else:
            kind = NumberColumn.of(table, column, spec.missing) or _words(table, column, spec)
        if _is_empty(kind):
            empty += [column.name] if column.name else []
        elif not read and _is_row_number(kind):
            notes.append("Left out the first column, which has no name and numbers the rows.")
        else:
            read[at] = kind
    if empty:
        notes.append(f"Left out {quoted(empty)}, in which every value is missing.")

    named = dict(zip(_distinct_names(table, list(read), notes), read.values(), strict=True))
    columns = dict(_converted(named, list(read), spec, notes, counts))
    if not columns:
        raise InputError(
            f"{table.origin}: no feature is left beside the target. {' '.join(notes)}".strip()
            + ' Check the file and the option "drop".'
        )
    X = pd.DataFrame({feature.name: values for feature, values in columns.items()})
    return Features(X, tuple(columns), (*notes, *_spelling_notes(named)))


def read_numbers(
    table: Table, column: Column, spec: DatasetSpec, allow_infinite: bool = False
) -> NDArray[np.float64] | None:
    """Return one column's numbers, or None if it holds words."""
    numbers = NumberColumn.of(table, column, spec.missing)
    if numbers is None:
        return None
    try:
        return _values(numbers, spec, (), allow_infinite)
    except InputError:
        # The other columns may settle its decimal mark.
        marks = set()
        for other in table.columns:
            with contextlib.suppress(InputError):
                if other.kind is None and (found := NumberColumn.of(table, other, spec.missing)):
                    marks |= set(found.proof)
        return _values(numbers, spec, marks, allow_infinite)


def _converted(
    named: dict[str, NumberColumn | Coded | Dates],
    positions: list[int],
    spec: DatasetSpec,
    notes: list[str],
    counts: NDArray[np.bool_],
) -> Iterator[tuple[Feature, Any]]:
    marks = {
        mark for kind in named.values() if isinstance(kind, NumberColumn) for mark in kind.proof
    }
    for at, (name, kind) in zip(positions, named.items(), strict=True):
        if isinstance(kind, Coded):
            yield (
                Feature(
                    name, name, at, kind.values, is_complete=bool((kind.codes[counts] >= 0).all())
                ),
                pd.Categorical.from_codes(kind.codes, kind.values),
            )
        elif isinstance(kind, NumberColumn):
            values = _values(kind, spec, marks)
            decimal = kind.mark(decimal_option(spec), marks) if kind.marks else None
            is_grouped = bool(kind.marks - {decimal})
            feature = Feature(name, name, at, decimal=decimal, has_thousands=is_grouped)
            yield _with_range(feature, values[counts]), values
        else:
            parts = [part for part in kind.varying_parts(counts) if f"{name} ({part})" not in named]
            notes.append(
                f"Turned the dates or times in {quote(name)} into features: {listed(parts)}."
                if parts
                else f"Left out {quote(name)}, whose dates do not vary."
            )
            zone = kind.zone()
            for part in parts:
                feature = Feature(
                    f"{name} ({part})", name, at, None, part, kind.dayfirst, zone=zone
                )
                values = kind.part(part)
                yield _with_range(feature, values[counts]), values


def _with_range(feature: Feature, values: NDArray[np.float64]) -> Feature:
    if np.isnan(values).all():
        return feature
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return replace(feature, low=low, high=high, is_complete=not np.isnan(values).any())


def decimal_option(spec: DatasetSpec) -> str | None:
    return DECIMAL_MARKS[spec.decimal.lower()] if spec.decimal else None


def _values(
    numbers: NumberColumn, spec: DatasetSpec, marks: Collection[str], allow_infinite: bool = False
) -> NDArray[np.float64]:
    values = numbers.values(decimal_option(spec), marks)
    return without_sentinels(numbers, values, spec.missing, allow_infinite)


def without_sentinels(
    numbers: NumberColumn,
    values: NDArray[np.float64],
    missing: Collection[str],
    allow_infinite: bool = False,
) -> NDArray[np.float64]:
    """Blank the numbers that stand for a missing value, such as -999, and refuse infinities."""
    sentinels = [as_number(text.strip()) for text in missing]
    sentinels += [float(text) for text in missing if re.fullmatch("(?i)[-+]?inf(inity)?", text)]
    if sentinels:
        values = np.where(np.isin(values, sentinels), np.nan, values)
    if not allow_infinite and (is_infinite := np.isinf(values)).any():
        problem = 'is infinite. Mend it, or list it in the option "missing".'
        raise cell_error(numbers.table, numbers.column, int(is_infinite.argmax()), problem)
    return values


def _categories(table: Table, column: Column, spec: DatasetSpec) -> Coded:
    # Coding a million ids takes seconds, and no model could use them.
    if len(table.lines) > MAX_CATEGORIES and (count := len(column.cells.unique())) > MAX_CATEGORIES:
        raise InputError(
            f"{table.origin}: {quote(column.name)} has {count:,} values, over the limit of "
            f'{MAX_CATEGORIES:,} categories. Leave it out with the option "drop".'
        )
    if column.kind == "category":
        return encode(column.cells, {*NO_VALUE, *spec.missing})
    coded = encode(column.cells, {*MISSING_CATEGORY, *spec.missing})
    # Among codes such as EU and AS, NA is North America or Namibia.
    if "NA" in coded.absent and all(re.fullmatch("[A-Z]{2}", text) for text in coded.values):
        return encode(column.cells, {*(MISSING_CATEGORY - {"na"}), *spec.missing})
    return coded


def _words(table: Table, column: Column, spec: DatasetSpec) -> Coded:
    """Read undeclared text as categories, unless it is measurements with their unit."""
    coded = _categories(table, column, spec)
    amounts = [_AMOUNT.fullmatch(text) for text in coded.values[:200]]
    units = {amount.groups() for amount in amounts if amount}
    if len(amounts) > 10 and all(amounts) and len(units - {(None, None)}) == 1:
        row = int(matches(column.cells, r"\d.*[^\d\s.,]|[^-\d\s.,].*\d").argmax())
        raise cell_error(
            table,
            column,
            row,
            "is a number with a unit. Remove the unit from the cells, or list the column in the "
            'option "categorical" or "drop".',
        )
    return coded


def _is_empty(kind: NumberColumn | Coded) -> bool:
    if isinstance(kind, Coded):
        return not kind.values
    return kind.plain is not None and bool(np.isnan(kind.plain).all())


def _is_row_number(kind: NumberColumn | Coded) -> bool:
    """Whether this is the index that pandas and R write by default."""
    if isinstance(kind, Coded) or kind.plain is None or kind.column.name not in ("", "Unnamed: 0"):
        return False
    return bool((kind.plain % 1 == 0).all() and (np.diff(kind.plain) > 0).all())


def _distinct_names(table: Table, positions: list[int], notes: list[str]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    renamed = []
    for at in positions:
        given = table.columns[at].name
        name = given or f"column {at}"
        while name in names:
            name = f"{name} (column {at})"
        names[name] = None
        if name != given:
            renamed.append(name)
    if renamed:
        notes.append(f"Columns with no name of their own were named {quoted(renamed)}.")
    return tuple(names)


def _spelling_notes(named: dict[str, NumberColumn | Coded | Dates]) -> list[str]:
    absent = {
        name: words
        for name, kind in named.items()
        if isinstance(kind, Coded) and (words := set(kind.absent) - NO_VALUE)
    }
    if not absent:
        return []
    spellings = sorted(set().union(*absent.values()))
    return [f"Read {quoted(spellings)} as missing, not as a category, in {quoted(list(absent))}."]

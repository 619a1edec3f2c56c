"""Decide what each feature column holds, and fill the matrix."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlr.data.columns.categories import Coded, as_number, encode
from rlr.data.columns.numbers import NumberColumn, cell_error, plain_numbers, without
from rlr.data.columns.spellings import DATE, MISSING_CATEGORY, NO_VALUE, matches
from rlr.data.limits import MAX_CELLS
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table
from rlr.errors import InputError
from rlr.wording import counted, quote, quoted

_MARKS = {".": ".", "point": ".", ",": ",", "comma": ","}
_AMOUNT = re.compile(r"([A-Z]{3} |[A-Z]{0,2}\$ ?)?-?\d[\d.,]*( ?[^\d\s.,][^\d\s]{0,9})?")


@dataclass(frozen=True, eq=False)
class Features:
    X: NDArray[np.float64]
    names: tuple[str, ...]
    categories: tuple[tuple[str, ...] | None, ...]
    notes: tuple[str, ...]


def read_features(
    table: Table, positions: list[int], categorical: set[int], spec: DatasetSpec
) -> Features:
    """Convert the columns at `positions`, leaving out those that hold nothing to learn from."""
    if spec.decimal is not None and spec.decimal.lower() not in _MARKS:
        raise InputError(
            f"{table.origin}: {quote(spec.decimal)} is not a decimal mark. "
            'Set the option "decimal" to "." or ",".'
        )
    read: dict[int, NumberColumn | Coded] = {}
    empty, dates, notes = [], [], []
    for at in positions:
        column = table.columns[at]
        if at in categorical or column.kind == "category":
            kind: NumberColumn | Coded = _categories(table, column, spec)
        elif _holds_dates(column, spec):
            dates.append(column.name or f"column {at}")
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
    if dates:
        notes.append(
            f"Left out the dates or times in {quoted(dates)}. Turn them into numbers to use them, "
            'or list them in the option "categorical".'
        )
    if not read:
        raise InputError(
            f"{table.origin}: no feature is left beside the target. {' '.join(notes)}".strip()
            + ' Check the file and the option "drop".'
        )
    names = _distinct_names(table, list(read), notes)
    categories = tuple(kind.values if isinstance(kind, Coded) else None for kind in read.values())
    widths = [len(values) if values and len(values) > 2 else 1 for values in categories]
    _check_encoded_size(table, names, widths)
    X = _matrix(table, list(read.values()), spec)
    notes += _spelling_notes(names, list(read.values()))
    return Features(X, names, categories, tuple(notes))


def _holds_dates(column: Column, spec: DatasetSpec) -> bool:
    if column.kind is not None:
        return False
    sample = without(column.cells[:200], MISSING_CATEGORY).drop_null()
    if len(sample) and (plain_numbers(sample) is not None or matches(sample, DATE).mean() <= 0.5):
        return False
    cells = without(column.cells, MISSING_CATEGORY | set(map(str.lower, spec.missing))).drop_null()
    return len(cells) > 0 and bool(matches(cells, DATE).mean() > 0.5)


def _categories(table: Table, column: Column, spec: DatasetSpec) -> Coded:
    # Coding a million ids takes seconds, only for the table to be refused.
    if len(table.lines) > 100_000 and (distinct := len(column.cells.unique())) > 100_000:
        _check_encoded_size(table, [column.name], [distinct])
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


def _check_encoded_size(table: Table, names: Sequence[str], widths: list[int]) -> None:
    rows = len(table.lines)
    if rows * sum(widths) > MAX_CELLS:
        widest = int(np.argmax(widths))
        raise InputError(
            f"{table.origin}: with its categories encoded, the table has {rows:,} rows × "
            f"{sum(widths):,} columns or more, over the limit of {MAX_CELLS:,} cells. "
            f"{quote(names[widest])} alone has {counted(widths[widest], 'value')}: "
            'leave it out with the option "drop".'
        )


def _matrix(
    table: Table, kinds: list[NumberColumn | Coded], spec: DatasetSpec
) -> NDArray[np.float64]:
    option = _MARKS[spec.decimal.lower()] if spec.decimal else None
    marks = {mark for kind in kinds if isinstance(kind, NumberColumn) for mark in kind.proof}
    sentinels = [as_number(text.strip()) for text in spec.missing]
    sentinels += [float(text) for text in spec.missing if text.lower() in ("inf", "-inf")]
    columns = []
    for kind in kinds:
        if isinstance(kind, Coded):
            columns.append(np.where(kind.codes < 0, np.nan, kind.codes))
            continue
        values = kind.values(option, marks)
        if sentinels:
            values = np.where(np.isin(values, sentinels), np.nan, values)
        if (is_infinite := np.isinf(values)).any():
            problem = 'is infinite. Mend it, or list it in the option "missing".'
            raise cell_error(table, kind.column, int(is_infinite.argmax()), problem)
        columns.append(values)
    X = np.empty((len(table.lines), len(columns)))
    # Filling whole columns would sweep the matrix through the processor's cache once for each.
    for start in range(0, len(X), 4096):
        rows = slice(start, start + 4096)
        X[rows] = np.array([values[rows] for values in columns]).T
    return X


def _spelling_notes(names: tuple[str, ...], kinds: list[NumberColumn | Coded]) -> list[str]:
    absent = {
        name: words
        for name, kind in zip(names, kinds, strict=True)
        if isinstance(kind, Coded) and (words := set(kind.absent) - NO_VALUE)
    }
    if not absent:
        return []
    spellings = sorted(set().union(*absent.values()))
    return [f"Read {quoted(spellings)} as missing, not as a category, in {quoted(list(absent))}."]

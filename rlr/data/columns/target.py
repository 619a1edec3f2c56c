"""The target's column, as classes or as numbers."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlr.data.columns.categories import as_number, encode
from rlr.data.columns.features import read_numbers
from rlr.data.columns.labels import with_positive_last
from rlr.data.columns.spellings import NO_VALUE, matches
from rlr.data.dataset import Dataset
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table, refuse_options
from rlr.errors import InputError
from rlr.wording import counted, quote, quoted


@dataclass(frozen=True, eq=False)
class Target:
    is_known: NDArray[np.bool_]
    # For the rows whose target is known.
    y: NDArray[Any]
    classes: tuple[str, ...]
    notes: tuple[str, ...]


def read_target(table: Table, column: Column, spec: DatasetSpec) -> Target:
    if not len(table.lines):
        raise InputError(f"{table.origin}: there are no rows of data. Check the file.")
    if spec.task is None and _cannot_be_classes(table, column, spec):
        return replace(_numbers(table, column, spec), notes=(_guess_note(column.name),))
    return (_numbers if spec.task == "regression" else _classes)(table, column, spec)


def as_the_counted_rows_have_it(
    target: Target, table: Table, at: int, counts: NDArray[np.bool_], spec: DatasetSpec
) -> Target:
    """Read the target again, so that rows of weight 0 decide neither its kind nor its classes."""
    counted_table = table.only(counts)
    found = read_target(counted_table, counted_table.columns[at], spec)
    if found.classes == target.classes:
        return target
    y = np.full(len(counts), found.y[0])
    y[counts] = found.y
    return replace(found, is_known=target.is_known, y=y)


def with_numbers_for_classes(dataset: Dataset) -> Dataset | None:
    """Return the dataset as a regression, if nothing said otherwise and its labels are numbers."""
    numbers = np.array([as_number(label) for label in dataset.classes])
    if dataset.task_is_stated or len(numbers) < 3 or np.isnan(numbers).any():
        return None
    # 007 is a code, and only the reader of numbers can tell what the mark in 1,234 means.
    if any(re.fullmatch(r"0\d+|-?[1-9]\d?\d?[.,]\d{3}", label) for label in dataset.classes):
        return None
    return dataset.changed(
        y=numbers[dataset.y],
        schema=replace(dataset.schema, classes=()),
        notes=(*dataset.notes, _guess_note(dataset.schema.target)),
    )


def _guess_note(name: str) -> str:
    return (
        f"The target {quote(name)} is read as numbers to predict, since some of its values are "
        'too rare to be classes. The option "task" settles it.'
    )


def _cannot_be_classes(table: Table, column: Column, spec: DatasetSpec) -> bool:
    """Whether it holds three numbers or more, one of them in a single row, which no fold allows."""
    if column.kind == "category" or spec.positive is not None:
        return False
    if column.kind is None and matches(column.cells[:1000], r"^\s*0\d").any():
        return False  # Codes, such as 007.
    # A stray word or an unclear mark matters only if the column is mostly rare values.
    is_mostly_distinct = len(column.cells.unique()) > max(20, len(table.lines) / 5)
    try:
        values = read_numbers(table, column, spec, allow_infinite=True)
    except InputError:
        if is_mostly_distinct:
            raise
        return False
    if values is None:
        return False
    counts = np.unique(values[np.isfinite(values)], return_counts=True)[1]
    return len(counts) > 2 and bool(counts.min() == 1)


def _numbers(table: Table, column: Column, spec: DatasetSpec) -> Target:
    refuse_options(spec, table.origin, "a target of numbers", "positive")
    values = read_numbers(table, column, spec)
    if values is None:
        raise InputError(
            f"{table.origin}: the target {quote(column.name)} holds words, and regression needs "
            'numbers. Check the options "target" and "task".'
        )
    is_known = ~np.isnan(values)
    if not is_known.any() or np.ptp(values[is_known]) == 0:
        raise InputError(
            f"{table.origin}: the target {quote(column.name)} has fewer than two different "
            'numbers, so there is nothing to predict. Check the option "target".'
        )
    return Target(is_known, values[is_known], (), ())


def _classes(table: Table, column: Column, spec: DatasetSpec) -> Target:
    labels = encode(column.cells, {*NO_VALUE, *spec.missing})
    if len(labels.values) < 2:
        found = f"only one class, {quote(labels.values[0])}," if labels.values else "no labels"
        options = 'options "target" and "missing"' if spec.missing else 'option "target"'
        raise InputError(
            f"{table.origin}: the target {quote(column.name)} has {found} in "
            f"{counted(len(table.lines), 'row')}. A classifier needs two classes or more. "
            f"Check the {options}."
        )
    is_known = labels.codes >= 0
    labels = replace(labels, codes=labels.codes[is_known])
    labels = with_positive_last(labels, spec.positive, table.origin)
    note = (
        "Labels that differ only by surrounding spaces or spelling were merged: "
        f"{quoted(labels.merged)}."
    )
    return Target(is_known, labels.codes, labels.values, (note,) if labels.merged else ())

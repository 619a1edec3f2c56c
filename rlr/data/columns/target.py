"""The target's column, for classification or for regression."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlr.data.columns.categories import Coded, as_number, encode, same_value
from rlr.data.columns.numbers import read_numbers
from rlr.data.columns.spellings import NO_VALUE, matches
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table, refuse_options, tidy
from rlr.messages.errors import InputError
from rlr.messages.wording import counted, quote, quoted

_POSITIVE = {"yes", "y", "true", "t", "positive", "pos", "present", "+", "ja", "oui", "si", "sí"}
_NEGATIVE = {"no", "n", "false", "f", "negative", "neg", "absent", "-", "nein", "non", "none"}


@dataclass(frozen=True, eq=False)
class Target:
    is_known: NDArray[np.bool_]
    # For the rows whose target is known.
    y: NDArray[Any]
    classes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def guess_note(name: str) -> str:
    return (
        f"The target {quote(name)} is read as numbers to predict, since some of its values are "
        'too rare to be classes. The option "task" settles it.'
    )


def cannot_be_classes(table: Table, column: Column, spec: DatasetSpec) -> bool:
    """Whether it holds three numbers or more, and one occurs too seldom for a class: once."""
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


def read_number_target(table: Table, column: Column, spec: DatasetSpec) -> Target:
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
    return Target(is_known, values[is_known])


def read_classes(table: Table, column: Column, spec: DatasetSpec) -> Target:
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
    labels = _with_positive_last(labels, spec.positive, table.origin)
    note = (
        "Labels that differ only by surrounding spaces or spelling were merged: "
        f"{quoted(labels.merged)}."
    )
    return Target(is_known, labels.codes, labels.values, (note,) if labels.merged else ())


def _with_positive_last(labels: Coded, positive: str | None, place: str) -> Coded:
    """Order two classes so that the positive one has code 1."""
    classes = labels.values
    if len(classes) != 2:
        if positive is not None:
            raise InputError(
                f'{place}: the option "positive" is for two classes, and there are '
                f"{len(classes):,}: {quoted(classes)}. Remove it."
            )
        return labels
    chosen = (
        _default_positive(labels) if positive is None else _find_label(classes, positive, place)
    )
    if chosen == 1:
        return labels
    return replace(labels, codes=1 - labels.codes, values=classes[::-1])


def _find_label(classes: tuple[str, ...], positive: str, place: str) -> int:
    for spelt in (str, same_value, str.casefold):
        found = [at for at, label in enumerate(classes) if spelt(label) == spelt(tidy(positive))]
        if len(found) == 1:
            return found[0]
    raise InputError(
        f'{place}: no row has the label {quote(positive)}. Set the option "positive" to one of '
        f"{quoted(classes)}."
    )


def _default_positive(labels: Coded) -> int:
    if not any(math.isnan(as_number(label)) for label in labels.values):
        return 1  # The larger number.
    first, second = (label.casefold() for label in labels.values)
    lean = _positivity(second, first) - _positivity(first, second)
    if lean:
        return int(lean > 0)
    counts = np.bincount(labels.codes)
    return int(counts[1] <= counts[0])


def _positivity(label: str, other: str) -> int:
    """Return 1 if the label affirms, -1 if it denies, and otherwise 0."""
    if label in _NEGATIVE or re.fullmatch(rf"(no|not|non)[-_ ]?{re.escape(other)}", label):
        return -1
    return int(label in _POSITIVE)

"""The target's column, for classification or for regression."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rlr.data.columns.categories import (
    Coded,
    as_number,
    has_placeholders,
    holds_codes,
    read_categories,
    same_value,
)
from rlr.data.columns.numbers import read_numbers
from rlr.data.columns.spellings import MISSING_LABEL, NO_VALUE, PLACEHOLDERS, matches
from rlr.data.spec import DatasetSpec
from rlr.data.table import Column, Table, refuse_options, tidy
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, quote, quoted

_POSITIVE = {"yes", "y", "true", "t", "positive", "pos", "present", "+", "ja", "oui", "si", "sí"}
_NEGATIVE = {"no", "n", "false", "f", "negative", "neg", "absent", "-", "nein", "non", "none"}
_YES_AND_NO = {"yes", "y", "true", "1", "no", "n", "false", "0"}
_INFINITE = r"^\s*[-+−]?(inf|infinity|∞)\s*$"
# A class needs a row for each of the usual five folds.
_ROWS_OF_A_CLASS = 5


@dataclass(frozen=True, eq=False)
class Target:
    is_known: NDArray[np.bool_]
    # For the rows whose target is known.
    y: NDArray[Any]
    classes: tuple[str, ...] = ()
    notes: tuple[Notice, ...] = ()


def guess_note(name: str) -> Notice:
    sentence = (
        f"The target {quote(name)} is read as numbers to predict, since its values do not suit "
        'classes. The option "task" settles it.'
    )
    return Notice("target_read_as_numbers", sentence, name)


def guess_target(table: Table, column: Column, spec: DatasetSpec) -> Target:
    """Read classes, unless it has three numbers or more and one occurs once, or six fractions."""
    if (values := _numbers_in(table, column, spec)) is not None:
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        if not spec.keeps_every_column and len(strays := _strays(distinct, counts)):
            problem = (
                "is too rare for a class, unlike the target's other values. Mend it, list it in "
                'the option "missing", or set "task" to regression.'
            )
            raise table.cell_error(column, np.isin(values, strays), problem)
        has_fractions = len(distinct) > 5 and (distinct % 1 != 0).any()
        if len(distinct) > 2 and (counts.min() == 1 or has_fractions):
            target = as_amounts(values, table, column, spec)
            return replace(target, notes=(guess_note(column.name),))
    return read_classes(table, column, spec)


def _numbers_in(table: Table, column: Column, spec: DatasetSpec) -> NDArray[np.float64] | None:
    if holds_codes(column) or spec.positive is not None:
        return None
    if column.kind != "number" and matches(column.cells[:1000], r"^\s*0\d+\s*$").any():
        return None  # Codes, such as 07.
    try:
        return read_numbers(table, column, spec)
    except InputError:
        # A stray word or an unclear mark matters only if the column is mostly rare values.
        is_mostly_distinct = len(column.cells.unique()) > max(20, len(table.lines) / 5)
        if is_mostly_distinct or column.kind == "number" or matches(column.cells, _INFINITE).any():
            raise
        return None


def _strays(values: NDArray[np.float64], counts: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return up to three rare values among a few common ones, such as 99 among 10, 20 and 30.

    The end of a tail is no stray: in counts and ratings, it is close to a value that is itself
    less than half as common as the commonest.
    """
    is_rare = counts < _ROWS_OF_A_CLASS
    rare, common, sizes = values[is_rare], values[~is_rare], counts[~is_rare]
    if len(rare) > 3 or not 2 <= len(common) <= 20 or sizes.min() < 5 * counts[is_rare].sum():
        return rare[:0]
    distances = np.abs(rare[:, None] - common)
    is_close = distances.min(axis=1) <= 3 * np.diff(common).max()
    return rare[~(is_close & (sizes[distances.argmin(axis=1)] < sizes.max() / 2))]


def as_amounts(
    values: NDArray[np.float64] | None, table: Table, column: Column, spec: DatasetSpec
) -> Target:
    """Check a column as a regression's target. Its `values` are None if it holds words."""
    refuse_options(spec, table.origin, "a target of numbers", "positive")
    if values is None:
        raise InputError(
            f"{table.origin}: the target {quote(column.name)} holds words, and regression needs "
            'numbers. Check the options "target" and "task".'
        )
    target = number_target(values, table, column, spec.task)
    if not len(target.y) or np.ptp(target.y) == 0:
        raise InputError(
            f"{table.origin}: the target {quote(column.name)} has fewer than two different "
            'numbers, so there is nothing to predict. Check the option "target".'
        )
    return target


def number_target(
    values: NDArray[np.float64], table: Table, column: Column, task: str | None
) -> Target:
    if task == "counts" and (values < 0).any():
        problem = 'is no count. Mend it, list it in the option "missing", or change "task".'
        raise table.cell_error(column, values < 0, problem)
    return Target(~np.isnan(values), values[~np.isnan(values)])


def read_classes(table: Table, column: Column, spec: DatasetSpec) -> Target:
    as_typed = table.is_kept(column, spec)
    labels = read_categories(
        column, spec.missing, NO_VALUE if as_typed else MISSING_LABEL, as_typed
    )
    if not as_typed and column.kind != "category":
        _refuse_doubtful_class(table, column, labels)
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
    notes = labels.merging_notices(column.name)
    if labels.absent:
        sentence = f"Read {quoted(labels.absent)} in {quote(column.name)} as no label."
        notes.append(Notice("read_as_missing", sentence, column.name))
    return Target(is_known, labels.codes, labels.values, tuple(notes))


def _refuse_doubtful_class(table: Table, column: Column, labels: Coded) -> None:
    """Refuse NA beside two classes, a dash among numbers, and yes or no in several spellings."""
    classes = labels.values
    if (len(classes) == 3 and "NA" in classes) or (
        len(classes) > 2 and has_placeholders(pa.array(classes))
    ):
        doubtful = [at for at, label in enumerate(classes) if label in {"NA", *PLACEHOLDERS}]
        problem = 'may be a class or no label. List it in "missing", or the target in "keep".'
        raise table.cell_error(column, np.isin(labels.codes, doubtful), problem)
    all_recur = (np.bincount(labels.codes[labels.codes >= 0]) > 1).all()
    if len(classes) > 2 and all_recur and {label.casefold() for label in classes} <= _YES_AND_NO:
        raise InputError(
            f"{table.origin}: the target {quote(column.name)} has the labels {quoted(classes)}. "
            'Spell yes and no one way each, or list the target in "keep" if these all differ.'
        )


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

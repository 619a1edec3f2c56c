"""A table and its options to a dataset."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.columns.categories import Coded, encode
from rlr.data.columns.dates import holds_dates, read_dates
from rlr.data.columns.features import DECIMAL_MARKS, read_features, read_numbers
from rlr.data.columns.numbers import cell_error
from rlr.data.columns.spellings import MISSING_CATEGORY, NO_VALUE, matches
from rlr.data.dataset import Dataset, Split
from rlr.data.limits import MAX_SUBGROUPS
from rlr.data.schema import Schema
from rlr.data.spec import DatasetSpec
from rlr.data.table import Table
from rlr.data.target_types import as_the_counted_rows_have_it, read_target
from rlr.errors import InputError
from rlr.wording import counted, quote, quoted

# The options that name a column which is no feature.
_ROLES = ("target", "groups", "weights", "time")
_YEAR_AND_MONTH = r"^\d{4}[-/](0?[1-9]|1[0-2])$"


def assemble(
    table: Table, spec: DatasetSpec, name: str, source: str, splits: tuple[Split, ...] = ()
) -> Dataset:
    """Give each column its role and convert it. `splits` count the rows of `table`."""
    if spec.decimal is not None and spec.decimal.lower() not in DECIMAL_MARKS:
        raise InputError(
            f"{table.origin}: {quote(spec.decimal)} is not a decimal mark. "
            'Set the option "decimal" to "." or ",".'
        )
    roles, features = _roles(table, spec)
    categorical = {table.position("categorical", column) for column in spec.categorical}
    notes = list(table.notes)
    column = table.columns[roles["target"]]
    if isinstance(spec.target, int) and column.name not in (f"column {roles['target']}", ""):
        notes.append(f"The target, at position {roles['target']}, is {quote(column.name)}.")

    target = read_target(table, column, spec)
    table = table.only(target.is_known)
    weights = read_weights(table, roles["weights"], spec) if "weights" in roles else table.weights
    counts = np.ones(len(target.y), dtype=bool) if weights is None else weights > 0
    if not counts.all():
        target = as_the_counted_rows_have_it(target, table, roles["target"], counts, spec)
        notes.append(weightless_note(counts))
    read = read_features(table, features, categorical, spec, counts)
    _refuse_totals(table, read.X, target.y)
    names = tuple(one.name for one in table.columns)
    groups = read_groups(table, roles["groups"], spec) if "groups" in roles else None
    subgroups = {
        names[at]: read_subgroups(table, at, spec, at in categorical)
        for at in (table.position("subgroups", one) for one in spec.subgroups)
    }
    set_aside = set(range(len(names))) - {*features, roles["target"], roles.get("weights")}
    return Dataset.of(
        name=spec.name or name,
        X=read.X,
        y=target.y,
        schema=Schema(
            read.described,
            column.name,
            target.classes,
            spec.missing,
            names,
            roles["target"],
            column.label_type,
            spec.task,
        ),
        groups=groups and groups.codes,
        group_names=groups.values if groups else (),
        subgroups=subgroups,
        identifiers=tuple(names[at] for at in sorted(set_aside)),
        times=_times(table, roles["time"], spec) if "time" in roles else None,
        weights=weights,
        weights_are_counts=spec.weights_are_counts,
        official_splits=_renumbered(splits, target.is_known),
        task_is_stated=spec.task is not None or column.kind == "category",
        source=source,
        unlabelled_rows=int((~target.is_known).sum()),
        notes=(*notes, *target.notes, *read.notes),
    )


def _roles(table: Table, spec: DatasetSpec) -> tuple[dict[str, int], list[int]]:
    """Return the positions of the columns that options name, and those of the features."""
    if spec.target is None:
        names = quoted([column.name for column in table.columns], most=20)
        raise InputError(
            f'{table.origin}: the target is never guessed. Set the option "target" to its '
            f"column's name, or its position from 0. The columns are {names}."
        )
    roles = {
        role: table.position(role, wanted)
        for role in _ROLES
        if (wanted := getattr(spec, role)) is not None
    }
    dropped = {table.position("drop", column) for column in spec.drop}
    clashes = [role for role, at in roles.items() if at == roles["target"]][1:]
    for option in clashes + ["drop"] * (roles["target"] in dropped):
        raise InputError(
            f"{table.origin}: {quote(table.columns[roles['target']].name)} is the target. "
            f'Remove it from the option "{option}".'
        )
    for at, column in enumerate(table.columns):
        if column.kind == "other" and (at not in dropped or at in roles.values()):
            raise InputError(
                f"{table.origin}: column {quote(column.name)} holds {column.cells.type}, not "
                'numbers or text. Leave it out with the option "drop".'
            )
    unused = dropped | set(roles.values())
    return roles, [at for at in range(len(table.columns)) if at not in unused]


def read_weights(table: Table, at: int, spec: DatasetSpec) -> NDArray[np.float64]:
    values = read_numbers(table, table.columns[at], spec)
    if values is None or not (values >= 0).all() or not values.any():
        row = 0 if values is None else int((values >= 0).argmin())
        problem = "is no weight. Give every row a number from 0 up, and some more than 0."
        raise cell_error(table, table.columns[at], row, problem)
    return values


def weightless_note(counts: NDArray[np.bool_]) -> str:
    return f"Left {counted(int((~counts).sum()), 'row')} of weight 0 out of every fit and score."


def _times(table: Table, at: int, spec: DatasetSpec) -> NDArray[np.float64]:
    column = table.columns[at]
    values: NDArray[np.float64] | None
    if holds_dates(column, spec.missing):
        values = read_dates(table, column, spec.missing, spec.dayfirst).part("days")
    elif column.kind != "number" and matches(column.cells, _YEAR_AND_MONTH).all():
        values = pd.PeriodIndex(column.cells.to_numpy(), freq="M").asi8.astype(np.float64)
    else:
        values = read_numbers(table, column, spec)
    if values is None or np.isnan(values).any():
        row = 0 if values is None else int(np.isnan(values).argmax())
        problem = 'is no time. The option "time" needs a date or a number in every row.'
        raise cell_error(table, column, row, problem)
    return values


def read_subgroups(table: Table, at: int, spec: DatasetSpec, as_text: bool) -> NDArray[Any]:
    column = table.columns[at]
    if not (as_text or column.kind in ("category", "date")):
        with contextlib.suppress(InputError):
            if (numbers := read_numbers(table, column, spec)) is not None:
                return numbers
    coded = encode(column.cells, {*MISSING_CATEGORY, *spec.missing})
    if len(coded.values) > MAX_SUBGROUPS:
        raise InputError(
            f"{table.origin}: {quote(column.name)} has {len(coded.values):,} values, over "
            f"the limit "
            f'of {MAX_SUBGROUPS} subgroups. Give the option "subgroups" a coarser column.'
        )
    return np.array([*coded.values, None], dtype=object)[coded.codes]


def read_groups(table: Table, at: int, spec: DatasetSpec) -> Coded:
    column = table.columns[at]
    coded = encode(column.cells, {*NO_VALUE, *spec.missing})
    codes = coded.codes
    if (codes < 0).any():
        raise InputError(
            f"{table.place(int(codes.argmin()))}: the row has no value in {quote(column.name)}, "
            'which the option "groups" names. Give every row its group.'
        )
    return coded


def _refuse_totals(table: Table, X: pd.DataFrame, y: NDArray[Any]) -> None:
    """Catch a last row of sums that no word announces, and whose "label" is a sum too."""
    if len(y) < 5 or (y == y[-1]).sum() > 1:
        return
    numbers = X.select_dtypes(float).to_numpy()
    filled = ~np.isnan(numbers[-1]) & (numbers[-1] != 0)
    is_sum = list(np.isclose(np.nansum(numbers[:-1], axis=0), numbers[-1], rtol=1e-4)[filled])
    if is_sum and all(is_sum):
        raise InputError(
            f"{table.place(-1)}: the last row holds the totals of the rows above it. Remove it."
        )


def _renumbered(splits: tuple[Split, ...], is_labelled: NDArray[np.bool_]) -> tuple[Split, ...]:
    position = np.cumsum(is_labelled, dtype=np.intp) - 1

    def renumbered(rows: NDArray[np.intp]) -> NDArray[np.intp]:
        return position[rows[is_labelled[rows]]]

    return tuple(
        replace(
            split,
            train=renumbered(split.training_rows(len(is_labelled))),
            test=renumbered(split.test),
        )
        for split in splits
    )

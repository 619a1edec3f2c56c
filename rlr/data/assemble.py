"""A table and its options to a dataset."""

import contextlib
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.column_types.base import ColumnType, TrainingTable
from rlr.data.column_types.registry import type_options
from rlr.data.columns.categories import Coded, encode
from rlr.data.columns.dates import holds_dates, read_dates
from rlr.data.columns.exposure import read_exposure
from rlr.data.columns.numbers import read_numbers
from rlr.data.columns.spellings import MISSING_CATEGORY, NO_VALUE, matches
from rlr.data.dataset import AsRead, Dataset, Split
from rlr.data.features import read_features
from rlr.data.folds import among_labelled, read_folds
from rlr.data.limits import MAX_SUBGROUPS
from rlr.data.schema import Schema
from rlr.data.spec import ROLES, DatasetSpec
from rlr.data.table import Column, Table, decimal_mark, refuse_options
from rlr.data.target_types import read_target, without_weightless_rows
from rlr.messages.errors import InputError
from rlr.messages.wording import counted, quote, quoted

_YEAR_AND_MONTH = r"^\d{4}[-/](0?[1-9]|1[0-2])$"


def assemble(
    table: Table, spec: DatasetSpec, name: str, source: str, splits: tuple[Split, ...] = ()
) -> Dataset:
    """Give each column its role and convert it. `splits` count the rows of `table`."""
    decimal_mark(spec, table.origin)  # A wrong one is refused even if no column needs it.
    as_read = AsRead(table, spec)
    roles, feature_positions = _roles(table, spec)
    listed = _listed_types(table, spec)
    notes = list(table.notes)
    column = table.columns[roles["target"]]
    if isinstance(spec.target, int) and column.name not in (f"column {roles['target']}", ""):
        notes.append(f"The target, at position {roles['target']}, is {quote(column.name)}.")

    target = read_target(table, column, spec)
    table = table.only(target.is_known)
    splits, splitting = among_labelled(splits, target.is_known), "the OpenML task's official splits"
    if folds := [table.columns[table.position("fold", wanted)] for wanted in spec.fold]:
        refuse_options(spec, table.origin, 'a dataset with "fold"', "time", "test")
        splits = read_folds(table, folds)
        splitting = f"the {counted(len(splits), 'fold')} given in {quoted([c.name for c in folds])}"
    columns = {role: table.columns[at] for role, at in roles.items()}
    weights = read_weights(table, columns.get("weights"), spec, notes)
    is_counted = np.ones(len(target.y), dtype=bool) if weights is None else weights > 0
    if not is_counted.all():
        target = without_weightless_rows(target, table, roles["target"], is_counted, spec)
    training = TrainingTable(table, spec, is_counted)
    features = read_features(training, feature_positions, listed)
    X = pd.DataFrame({feature.name: values for feature, values in features.items()})
    _refuse_totals(table, X, target.y)
    names = table.names
    groups = read_groups(table, columns["groups"], spec) if "groups" in roles else None
    subgroups = {
        names[at]: read_subgroups(table, table.columns[at], spec, at in listed)
        for at in (table.position("subgroups", wanted) for wanted in spec.subgroups)
    }
    set_aside = set(range(len(names))) - {*feature_positions, roles["target"], roles.get("weights")}
    return Dataset(
        name=spec.name or name,
        X=X,
        y=target.y,
        schema=Schema(
            tuple(features),
            column.name,
            target.classes,
            spec.missing,
            names,
            roles["target"],
            column.label_type,
            spec.task,
            roles.get("exposure"),
        ),
        groups=groups.codes if groups else None,
        group_names=groups.values if groups else (),
        subgroups=subgroups,
        identifiers=tuple(names[at] for at in sorted(set_aside)),
        times=read_times(table, columns["time"], spec) if "time" in roles else None,
        weights=weights,
        exposure=read_exposure(table, columns["exposure"], spec, weights)
        if "exposure" in roles
        else None,
        weights_are_counts=spec.weights_are_counts,
        official_splits=splits,
        splitting=splitting if splits else None,
        task_is_stated=spec.task is not None or column.kind == "category",
        source=source,
        unlabelled_rows=int((~target.is_known).sum()),
        notes=(*notes, *target.notes, *training.notes),
        as_read=as_read,
    )


def _listed_types(table: Table, spec: DatasetSpec) -> dict[int, ColumnType[Any]]:
    listed: dict[int, ColumnType[Any]] = {}
    for option, column_type in type_options().items():
        for at in (table.position(option, wanted) for wanted in getattr(spec, option)):
            if (other := listed.setdefault(at, column_type)) is not column_type:
                raise InputError(
                    f'{table.origin}: {quote(table.names[at])} is in both "{other.option}" and '
                    f'"{option}". Remove it from one.'
                )
    return listed


def _roles(table: Table, spec: DatasetSpec) -> tuple[dict[str, int], list[int]]:
    """Return the positions of the columns that options name, and those of the features."""
    if spec.target is None:
        raise InputError(
            f'{table.origin}: the target is never guessed. Set the option "target" to its '
            f"column's name, or its position from 0. The columns are {quoted(table.names, 20)}."
        )
    roles = {
        role: table.position(role, wanted)
        for role in ROLES
        if (wanted := getattr(spec, role)) is not None
    }
    dropped = {table.position("drop", column) for column in spec.drop}
    clashes = [role for role, at in roles.items() if at == roles["target"]][1:]
    folds = {table.position("fold", column) for column in spec.fold}
    clashes += [
        key for key, named in (("drop", dropped), ("fold", folds)) if roles["target"] in named
    ]
    for option in clashes:
        raise InputError(
            f"{table.origin}: {quote(table.names[roles['target']])} is the target. "
            f'Remove it from the option "{option}".'
        )
    for at in range(len(table.columns)):
        if at not in dropped or at in roles.values():
            table.readable(at, ' Leave it out with the option "drop".')
    unused = dropped | folds | set(roles.values())
    return roles, [at for at in range(len(table.columns)) if at not in unused]


def read_weights(
    table: Table, column: Column | None, spec: DatasetSpec, notes: list[str]
) -> NDArray[np.float64] | None:
    """Return the weights in the column or, without one, those that the format gives to rows."""
    weights = table.weights if column is None else read_numbers(table, column, spec)
    if column and (weights is None or not (weights >= 0).all() or not weights.any()):
        problem = "is no weight. Give every row a number from 0 up, and some more than 0."
        raise table.cell_error(column, weights is None or ~(weights >= 0), problem)
    if weights is not None and (zeros := int((weights == 0).sum())):
        notes.append(f"Left {counted(zeros, 'row')} of weight 0 out of every fit and score.")
    return weights


def read_times(table: Table, column: Column, spec: DatasetSpec) -> NDArray[np.float64]:
    values: NDArray[np.float64] | None
    if holds_dates(column, spec.missing):
        values = read_dates(table, column, spec.missing, spec.dayfirst).part("days")
    elif column.kind != "number" and matches(column.cells, _YEAR_AND_MONTH).all():
        values = pd.PeriodIndex(column.cells.to_numpy(), freq="M").asi8.astype(np.float64)
    else:
        values = read_numbers(table, column, spec)
    if values is None or np.isnan(values).any():
        problem = 'is no time. The option "time" needs a date or a number in every row.'
        raise table.cell_error(column, values is None or np.isnan(values), problem)
    return values


def read_subgroups(table: Table, column: Column, spec: DatasetSpec, as_text: bool) -> NDArray[Any]:
    if not (as_text or column.kind in ("category", "date")):
        with contextlib.suppress(InputError):
            if (numbers := read_numbers(table, column, spec)) is not None:
                return numbers
    coded = encode(column.cells, {*MISSING_CATEGORY, *spec.missing})
    if len(coded.values) > MAX_SUBGROUPS:
        raise InputError(
            f"{table.origin}: {quote(column.name)} has {len(coded.values):,} values, over the "
            f'limit of {MAX_SUBGROUPS} subgroups. Give the option "subgroups" a coarser column.'
        )
    return np.array([*coded.values, None], dtype=object)[coded.codes]


def read_groups(table: Table, column: Column, spec: DatasetSpec) -> Coded:
    coded = encode(column.cells, {*NO_VALUE, *spec.missing})
    if (coded.codes < 0).any():
        raise InputError(
            f"{table.place(int(coded.codes.argmin()))}: the row has no value in "
            f'{quote(column.name)}, which the option "groups" names. Give every row its group.'
        )
    return coded


def _refuse_totals(table: Table, X: pd.DataFrame, y: NDArray[Any]) -> None:
    """Refuse a last row of totals that does not say "Total". Its target occurs nowhere else."""
    if len(y) < 5 or (y == y[-1]).sum() > 1:
        return
    numbers = X.select_dtypes(float).to_numpy()
    filled = ~np.isnan(numbers[-1]) & (numbers[-1] != 0)
    is_sum = list(np.isclose(np.nansum(numbers[:-1], axis=0), numbers[-1], rtol=1e-4)[filled])
    if is_sum and all(is_sum):
        raise InputError(
            f"{table.place(-1)}: the last row holds the totals of the rows above it. Remove it."
        )

"""A table and its options to a dataset."""

import contextlib
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.column_types.base import ColumnType, TrainingTable
from rlr.data.column_types.date import Date
from rlr.data.column_types.registry import type_options
from rlr.data.columns.categories import Coded, encode, holds_codes, is_kept
from rlr.data.columns.dates import holds_dates, read_dates
from rlr.data.columns.numbers import read_exposure, read_numbers
from rlr.data.columns.spellings import MISSING_CATEGORY, NO_VALUE
from rlr.data.dataset import AsRead, Dataset, Split
from rlr.data.features import read_features
from rlr.data.folds import among_labelled, read_folds
from rlr.data.limits import MAX_SUBGROUPS
from rlr.data.schema import Feature, Schema
from rlr.data.spec import ROLES, DatasetSpec
from rlr.data.table import Column, Table, decimal_mark, refuse_options
from rlr.data.target_types import read_target, without_weightless_rows
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, quote, quoted


def assemble(
    table: Table, spec: DatasetSpec, name: str, source: str, splits: tuple[Split, ...] = ()
) -> Dataset:
    """Give each column its role and convert it. `splits` count the rows of `table`."""
    decimal_mark(spec, table.origin)  # A wrong one is refused even if no column needs it.
    as_read = AsRead(table, spec)
    roles, feature_positions = _roles(table, spec)
    listed = _listed_types(table, spec)
    if roles.get("time") in listed:
        feature_positions = [at for at in feature_positions if at != roles["time"]]
    notes = list(table.notes)
    column = table.columns[roles["target"]]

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
    times, time = _order_in_time(table, roles["time"], spec) if "time" in roles else (None, None)
    training = TrainingTable(table, spec, is_counted, roles.get("time"))
    features = read_features(training, feature_positions, listed)
    X = pd.DataFrame({feature.name: values for feature, values in features.items()})
    _refuse_totals(table, X, target.y)
    names = table.names
    groups = read_groups(table, columns["groups"], spec) if "groups" in roles else None
    subgroups = {
        names[at]: read_subgroups(table, table.columns[at], spec, at in listed)
        for at in (table.position("subgroups", wanted) for wanted in spec.subgroups)
    }
    used = {feature.position for feature in features} - {roles.get("time")}
    set_aside = set(range(len(names))) - {*used, roles["target"], roles.get("weights")}
    if groups:
        notes += groups.merging_notices(columns["groups"].name)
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
            time,
            {role: names[roles[role]] for role in ("groups", "time", "weights") if role in roles},
        ),
        groups=groups.codes if groups else None,
        group_names=groups.values if groups else (),
        subgroups=subgroups,
        identifiers=tuple(names[at] for at in sorted(set_aside)),
        times=times,
        weights=weights,
        exposure=read_exposure(table, columns["exposure"], spec, weights)
        if "exposure" in roles
        else None,
        weights_are_counts=spec.weights_are_counts,
        official_splits=splits,
        splitting=splitting if splits else None,
        task_is_stated=spec.task is not None or holds_codes(column),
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
    for at in dropped & {table.position("keep", column) for column in spec.kept}:
        raise InputError(
            f'{table.origin}: {quote(table.names[at])} is in both "drop" and "keep". '
            "Remove it from one."
        )
    # Dates that order the rows still give their calendar.
    has_calendar = "time" in roles and holds_dates(table.columns[roles["time"]], spec.missing)
    unused = (
        dropped | folds | {at for role, at in roles.items() if role != "time" or not has_calendar}
    )
    return roles, [at for at in range(len(table.columns)) if at not in unused]


def read_weights(
    table: Table, column: Column | None, spec: DatasetSpec, notes: list[Notice]
) -> NDArray[np.float64] | None:
    """Return the weights in the column or, without one, those that the format gives to rows."""
    weights = table.weights if column is None else read_numbers(table, column, spec)
    if column and (weights is None or not (weights >= 0).all() or not weights.any()):
        problem = "is no weight. Give every row a number from 0 up, and some more than 0."
        raise table.cell_error(column, weights is None or ~(weights >= 0), problem)
    if weights is not None and (zeros := int((weights == 0).sum())):
        sentence = f"Left {counted(zeros, 'row')} of weight 0 out of every fit and score."
        notes.append(Notice("weightless_rows_left_out", sentence))
    return weights


def _order_in_time(
    table: Table, at: int, spec: DatasetSpec
) -> tuple[NDArray[np.float64], Feature | None]:
    """Return each row's time and, for dates, how they were read."""
    column = table.columns[at]
    if not holds_dates(column, spec.missing):
        return read_times(table, column, spec), None
    dates = read_dates(table, column, spec.missing, spec.dayfirst)
    reading = dates.stored_in(Feature(column.name, column.name, at, column_type=Date.name))
    return _in_every_row(dates.part("days"), table, column), reading


def read_times(
    table: Table, column: Column, spec: DatasetSpec, trained: Feature | None = None
) -> NDArray[np.float64]:
    """Return numbers, or days since 1970. For a test table, `trained` is `Schema.time`."""
    values: NDArray[np.float64] | None
    if trained or holds_dates(column, spec.missing):
        dates = read_dates(table, column, spec.missing, spec.dayfirst, trained)
        values = (dates.in_zone(trained.zone) if trained and trained.zone else dates).part("days")
    elif (values := read_numbers(table, column, spec)) is not None and _ends_with_years(values):
        problem = (
            "ends with its year, so it would sort by month. Write it as 2010-01 or 2010-01-31."
        )
        raise table.cell_error(column, True, problem)
    return _in_every_row(values, table, column)


def _in_every_row(
    values: NDArray[np.float64] | None, table: Table, column: Column
) -> NDArray[np.float64]:
    if values is None or np.isnan(values).any():
        problem = 'is no time. The option "time" needs a date or a number in every row.'
        raise table.cell_error(column, values is None or np.isnan(values), problem)
    return values


def _ends_with_years(values: NDArray[np.float64]) -> bool:
    """Whether dates were stored as numbers, as 1.201 for 01.2010, or 31012010."""
    digits = np.round(values * 1e4) if (values < 100).all() else values
    starts, years = np.divmod(digits, 1e4)
    are_dates = (starts >= 1) & (starts <= 3112) & (years >= 1900) & (years < 2100)
    return bool(are_dates.all() and np.ptp(starts) and np.ptp(years))


def read_subgroups(table: Table, column: Column, spec: DatasetSpec, as_text: bool) -> NDArray[Any]:
    if not (as_text or holds_codes(column) or column.kind == "date"):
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
    as_typed = spec.keeps_every_column or is_kept(table, column, spec)
    coded = encode(column.cells, {*NO_VALUE, *spec.missing}, as_typed)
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

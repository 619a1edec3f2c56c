"""A table and its options to a dataset."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rlr.data.columns.categories import Coded, encode, holds_codes
from rlr.data.columns.dates import Dates, holds_dates, read_dates
from rlr.data.columns.numbers import read_numbers
from rlr.data.columns.spellings import MISSING_CATEGORY, NO_VALUE
from rlr.data.columns.target import Target
from rlr.data.dataset import AsRead, Dataset, Split
from rlr.data.features import FeatureReader
from rlr.data.folds import among_labelled, read_folds
from rlr.data.limits import MAX_SUBGROUPS
from rlr.data.schema import Feature, Schema
from rlr.data.spec import ROLES, DatasetSpec
from rlr.data.table import Column, Table, decimal_mark, refuse_options
from rlr.data.target_types import read_target
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import counted, quote, quoted

# No column may be in both options of a pair.
_EXCLUSIVE = [
    *(("target", option) for option in (*ROLES[1:], "drop", "fold")),
    ("drop", "keep"),
    ("categorical", "text"),
]


def assemble(
    table: Table, spec: DatasetSpec, name: str, source: str, splits: tuple[Split, ...] = ()
) -> Dataset:
    """Give each column its role and convert it. `splits` count the rows of `table`."""
    decimal_mark(spec, table.origin)  # A wrong one is refused even if no column needs it.
    as_read, names, notes = AsRead(table, spec), table.names, list(table.notes)
    roles, feature_positions = _roles(table, spec)
    column = table.columns[roles["target"]]
    target = read_target(table, column, spec)
    table = table.only(target.is_known)
    splits, splitting = among_labelled(splits, target.is_known), "the OpenML task's official splits"
    if folds := [table.columns[at] for at in table.listed(spec, "fold")]:
        refuse_options(spec, table.origin, 'a dataset with "fold"', "time", "test")
        splits = read_folds(table, folds)
        splitting = f"the {counted(len(splits), 'fold')} given in {quoted([c.name for c in folds])}"

    columns = {role: table.columns[at] for role, at in roles.items()}
    weights = read_weights(table, columns.get("weights"), spec, notes)
    is_counted = np.ones(len(target.y), dtype=bool) if weights is None else weights > 0
    if not is_counted.all():
        target = _of_counted_rows(target, table, roles["target"], is_counted, spec)
    times = time = groups = exposure = None
    if (at := roles.get("time")) is not None:
        times, dates = _times_and_dates(table, columns["time"], spec, None)
        time = dates.stored_in(Feature(names[at], names[at], at)) if dates else None
    reader = FeatureReader(table, spec, is_counted)
    reader.read(feature_positions)
    X = pd.DataFrame({feature.name: values for feature, values in reader.features.items()})
    _refuse_totals(table, X, target.y)
    if "groups" in columns:
        groups = read_groups(table, columns["groups"], spec)
        notes += groups.merging_notices(columns["groups"].name)
    if "exposure" in columns:
        exposure = read_exposure(table, columns["exposure"], spec, is_counted)
    as_text = reader.listed["categorical"] + reader.listed["text"]
    used = {feature.position for feature in reader.features} - {roles.get("time")}
    set_aside = set(range(len(names))) - {*used, roles["target"], roles.get("weights")}
    return Dataset(
        name=spec.name or name,
        X=X,
        y=target.y,
        schema=Schema(
            tuple(reader.features),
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
        subgroups={
            names[at]: read_subgroups(table, table.columns[at], spec, at in as_text)
            for at in table.listed(spec, "subgroups")
        },
        identifiers=tuple(names[at] for at in sorted(set_aside)),
        times=times,
        weights=weights,
        exposure=exposure,
        weights_are_counts=spec.weights_are_counts,
        official_splits=splits,
        splitting=splitting if splits else None,
        task_is_stated=spec.task is not None or holds_codes(column),
        source=source,
        unlabelled_rows=int((~target.is_known).sum()),
        notes=(*notes, *target.notes, *reader.notes),
        as_read=as_read,
    )


def _roles(table: Table, spec: DatasetSpec) -> tuple[dict[str, int], list[int]]:
    """Return the positions of the columns that options name, and those of the features."""
    if spec.target is None:
        raise InputError(
            f'{table.origin}: the target is never guessed. Set the option "target" to its '
            f"column's name, or its position from 0. The columns are {quoted(table.names, 20)}."
        )
    listed = {option: table.listed(spec, option) for pair in _EXCLUSIVE for option in pair}
    for first, second in _EXCLUSIVE:
        for at in set(listed[first]) & set(listed[second]):
            raise InputError(
                f'{table.origin}: {quote(table.names[at])} is in both "{first}" and "{second}". '
                "Remove it from one."
            )
    roles = {role: at for role in ROLES for at in listed[role]}
    unused = {*listed["drop"], *listed["fold"]}
    for at in sorted({*range(len(table.columns))} - {*listed["drop"]} | {*roles.values()}):
        table.readable(at, ' Leave it out with the option "drop".')
    for role, at in roles.items():
        # Dates that order the rows still give their calendar.
        is_free = role == "time" and at not in listed["categorical"] + listed["text"]
        if not (is_free and holds_dates(table.columns[at], spec.missing)):
            unused.add(at)
    return roles, [at for at in range(len(table.columns)) if at not in unused]


def _of_counted_rows(
    target: Target, table: Table, at: int, is_counted: NDArray[np.bool_], spec: DatasetSpec
) -> Target:
    """Read the target again, so that rows of weight 0 decide neither its kind nor its classes."""
    counted_table = table.only(is_counted)
    found = read_target(counted_table, counted_table.columns[at], spec)
    if found.classes == target.classes:
        return target
    y = np.full(len(is_counted), found.y[0])
    y[is_counted] = found.y
    return replace(found, is_known=target.is_known, y=y)


def read_exposure(
    table: Table, column: Column, spec: DatasetSpec, is_counted: Any = True
) -> NDArray[np.float64]:
    """Return how long, or how much, each row was at risk. A row of weight 0 may hold anything."""
    numbers = read_numbers(table, column, spec)
    values = np.where(is_counted, np.nan if numbers is None else numbers, 1.0)
    if not (values > 0).all():
        problem = "is no exposure. Give every row a number above 0."
        raise table.cell_error(column, ~(values > 0), problem)
    return values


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


def read_times(
    table: Table, column: Column, spec: DatasetSpec, trained: Feature | None = None
) -> NDArray[np.float64]:
    """Return numbers, or days since 1970. For a test table, `trained` is `Schema.time`."""
    return _times_and_dates(table, column, spec, trained)[0]


def _times_and_dates(
    table: Table, column: Column, spec: DatasetSpec, trained: Feature | None
) -> tuple[NDArray[np.float64], Dates | None]:
    values: NDArray[np.float64] | None
    dates = None
    if trained or holds_dates(column, spec.missing):
        dates = read_dates(table, column, spec, trained)
        values = (dates.in_zone(trained.zone) if trained and trained.zone else dates).part("days")
    elif (values := read_numbers(table, column, spec)) is not None and _ends_with_years(values):
        problem = "ends with its year, so it would sort by month. Write 2010-01 or 2010-01-31."
        raise table.cell_error(column, True, problem)
    if values is None or np.isnan(values).any():
        problem = 'is no time. The option "time" needs a date or a number in every row.'
        raise table.cell_error(column, values is None or np.isnan(values), problem)
    return values, dates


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
    coded = encode(column.cells, {*NO_VALUE, *spec.missing}, table.is_kept(column, spec))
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

"""New rows, read as a training table was: the same features, whatever the file looks like."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rlr.data.assemble import read_exposure
from rlr.data.columns.categories import categorical, match, read_texts
from rlr.data.columns.dates import Dates, read_dates
from rlr.data.columns.numbers import proofs_in, require_numbers
from rlr.data.columns.spellings import MISSING_CATEGORY, MISSING_LABEL, as_text
from rlr.data.columns.target import Target, number_target
from rlr.data.doubts import Doubts
from rlr.data.formats.files import read_file
from rlr.data.formats.typed import frame_table, is_records, records_table
from rlr.data.schema import UNSEEN_CATEGORY, Feature, Schema
from rlr.data.spec import DatasetSpec, NewRowsSpec
from rlr.data.table import Column, Table, find
from rlr.messages.errors import InputError, did_you_mean
from rlr.messages.notice import Notice
from rlr.messages.wording import quote, quoted

_NO_NUMBER = (
    "is not a number, unlike the column in the training table. Mend it, or list it in the option "
    '"missing".'
)


@dataclass(frozen=True, eq=False)
class NewRows:
    # The training table's features, with a row for each row of the new table.
    X: pd.DataFrame
    warnings: tuple[Notice, ...]
    # What is unlike training in each row, or "". None if no row has anything.
    doubts: NDArray[np.object_] | None
    # By feature: the rows whose category the training table lacks.
    unseen: dict[str, NDArray[np.intp]]
    exposure: NDArray[np.float64] | None = None


def open_rows(source: Any, schema: Schema, spec: DatasetSpec, has_target: bool = False) -> Table:
    """Open a file, DataFrame, array or list of dicts. Nameless columns get the training table's."""
    had_no_header = all(name == f"column {at}" for at, name in enumerate(schema.columns))
    if is_records(source):
        table, has_names = records_table(source, "the new rows"), True
    elif not isinstance(source, Path):
        table = frame_table(source, "the new rows")
        has_names = hasattr(source, "columns")
    else:
        has_names = not had_no_header if spec.header is None else spec.header
        # Readers tell the header from a title by the target's name. New rows offer a feature's.
        name = next(filter(None, (schema.columns[at] for at in _needed(schema))), schema.target)
        options: Any = dict(spec) | {"target": name, "header": has_names}
        # A test file of one named column is read too, so that the error can name what it lacks.
        needs_one = len(_needed(schema)) == 1 and (has_names or not has_target)
        reading = NewRowsSpec(
            **options,
            width=len(schema.columns),
            needs_one_column=needs_one,
            keeps_empty_rows=not has_target,
        )
        table = read_file(source, source.name, reading)
        if table.is_libsvm:
            return _with_absent_zeros(table, schema)
        # Parquet and ARFF name their columns whatever the option says.
        has_names = has_names or table.columns[0].name != "column 0"
    if not len(table.lines):
        raise InputError(f"{table.origin}: there are no rows of data.")
    if had_no_header and not set(table.names) & set(schema.columns):
        has_names = False
    return table if has_names else _named_by_position(table, schema)


def read_rows(table: Table, schema: Schema, spec: DatasetSpec, has_target: bool = False) -> NewRows:
    """Return the features, each read by the rule that its `Feature` stores."""
    columns = _locate(table, schema, has_target)
    spec, doubts = _with_training_missing(spec, schema), Doubts(table, not has_target)
    numeric = [feature.position for feature in schema.of_type("number")]
    numbers = {at: require_numbers(table, columns[at], spec.missing, _NO_NUMBER) for at in numeric}
    proofs = {found.proof for found in numbers.values()}
    dates: dict[int, Dates] = {}
    X, unseen = {}, {}
    for feature in schema.features:
        at, name = feature.position, feature.name
        if feature.column_type == "number":
            trained = _as_the_others(feature, "decimal", schema) if numbers[at].marks else feature
            X[name] = numbers[at].as_trained(trained, spec, proofs)
            doubts.check_numbers(feature, X[name])
        elif feature.column_type == "date":
            if at not in dates:
                trained = _as_the_others(feature, "dayfirst", schema)
                found = read_dates(table, columns[at], spec, trained)
                dates[at] = _in_training_zone(found, feature, doubts.notices)
            X[name] = dates[at].part(str(feature.date_part))
            doubts.check_numbers(feature, X[name])
        elif feature.column_type == "text":
            X[name] = read_texts(columns[at], spec.missing)
            doubts.check_missing(feature, np.asarray(X[name]) == "")
        else:
            categories = feature.categories or ()
            matched = match(columns[at], categories, spec.missing, MISSING_CATEGORY)
            unseen[name] = np.flatnonzero(matched.is_unseen)
            codes = np.where(matched.is_unseen, len(categories), matched.codes)
            X[name] = categorical(codes, categories + (UNSEEN_CATEGORY,) * bool(matched.unseen))
            doubts.check_categories(feature, matched)
            doubts.check_missing(feature, codes < 0)
    exposure = None
    if schema.exposure_position is not None:
        exposure = read_exposure(table, columns[schema.exposure_position], spec)
    features = pd.DataFrame(X, copy=False)
    return NewRows(features, tuple(doubts.notices), doubts.remarks_by_row(), unseen, exposure)


def _with_training_missing(spec: DatasetSpec, schema: Schema) -> DatasetSpec:
    return spec.model_copy(update={"missing": (*schema.missing, *spec.missing)})


def _as_the_others(feature: Feature, field: str, schema: Schema) -> Feature:
    """A column that never showed its decimal mark or order of dates follows the table's others."""
    if getattr(feature, field) is not None:
        return feature
    shown = {getattr(other, field) for other in schema.features} - {None}
    return replace(feature, **{field: shown.pop()}) if len(shown) == 1 else feature


def _in_training_zone(dates: Dates, feature: Feature, notices: list[Notice]) -> Dates:
    """The model learnt the hours and weekdays of the training table's time zone."""
    name, sentence = quote(feature.column), ""
    moved = dates if feature.zone is None else dates.in_zone(feature.zone)
    if feature.zone is None and dates.has_zone.any():
        sentence = f"Took the hours in {name} as written, since training had no single time zone."
    elif feature.zone and (dates.has_zone != dates.local.notna()).any():
        sentence = f"Took the times in {name} that give no zone to be in {feature.zone}."
    elif not moved.local.equals(dates.local):
        sentence = f"Moved the times in {name} to the training zone, {feature.zone}."
    if sentence:
        notices.append(Notice("time_zone", sentence, feature.column))
    return moved


def read_known_target(table: Table, schema: Schema, spec: DatasetSpec) -> Target:
    """Return the target of new rows, with classes coded as the training table's are."""
    columns = _locate(table, schema, has_target=True)
    column, spec = columns[schema.target_position], _with_training_missing(spec, schema)
    if not schema.classes:
        feature = Feature(schema.target, schema.target, schema.target_position)
        numbers = require_numbers(table, column, spec.missing, _NO_NUMBER)
        trained = _as_the_others(feature, "decimal", schema)
        # The table's other columns may hold anything, so only its features prove a decimal mark.
        others = tuple(columns[other.position] for other in schema.of_type("number"))
        values = numbers.as_trained(trained, spec, proofs_in(replace(table, columns=others), spec))
        return number_target(values, table, column, schema.task)
    matched = match(column, schema.classes, spec.missing, MISSING_LABEL)
    if matched.unseen:
        problem = (
            f"is no class of the training table, which has {quoted(schema.classes)}. "
            'Mend it, remove the row, or list it in the option "missing".'
        )
        raise table.cell_error(column, matched.is_unseen, problem)
    return Target(matched.codes >= 0, matched.codes[matched.codes >= 0], schema.classes)


def read_any_target(table: Table, schema: Schema, spec: DatasetSpec) -> Target | None:
    """Return None if the rows lack the target's column, or have nothing in it."""
    name = schema.target.casefold()
    before, now = (_by_name(names, str.casefold) for names in (schema.columns, table.names))
    if len(now.get(name, ())) < len(before.get(name, [name])):  # A feature may share its name.
        return None
    return target if (target := read_known_target(table, schema, spec)).is_known.any() else None


def texts_of_column(table: Table, name: str | int) -> NDArray[np.object_]:
    """Return a column's cells as they were typed, with "" for a missing one."""
    at = find(table.names, name, table.origin, "column")
    return np.asarray(as_text(table.readable(at).cells).to_numpy(), dtype=object)


def _with_absent_zeros(table: Table, schema: Schema) -> Table:
    """A LIBSVM file leaves zeros out, so a feature that is zero throughout has no column."""
    present, zeros = set(table.names), pa.chunked_array([np.zeros(len(table.lines))])
    absent = [n for n in schema.columns if re.fullmatch(r"feature \d+", n) and n not in present]
    return replace(table, columns=(*table.columns, *(Column(n, zeros, "number") for n in absent)))


def _named_by_position(table: Table, schema: Schema) -> Table:
    every = list(range(len(schema.columns)))
    layouts = {
        "as in the training table": every,
        "without the target": [at for at in every if at != schema.target_position],
        "for the features alone": sorted({feature.position for feature in schema.features}),
    }
    for layout in layouts.values():
        if len(layout) == len(table.columns):
            pairs = zip(table.columns, layout, strict=True)
            columns = tuple(replace(column, name=schema.columns[at]) for column, at in pairs)
            return replace(table, columns=columns)
    widths = {len(layout): how for how, layout in reversed(layouts.items())}
    expected = ", or ".join(f"{width:,} {widths[width]}" for width in sorted(widths, reverse=True))
    raise InputError(
        f"{table.origin}: columns without names are taken by position, and there are "
        f"{len(table.columns):,}. Give {expected}."
    )


def _needed(schema: Schema) -> list[int]:
    """Return the positions of the training table's columns that a prediction needs."""
    positions = [*(feature.position for feature in schema.features), schema.exposure_position]
    return [at for at in dict.fromkeys(positions) if at is not None]


def _locate(table: Table, schema: Schema, has_target: bool) -> dict[int, Column]:
    """Find the training table's columns by name. Those that shared a name keep their order."""
    indexes = [
        (spelt, _by_name(schema.columns, spelt), _by_name(table.names, spelt))
        for spelt in (str, str.casefold)
    ]
    found, absent = {}, []
    for at in [schema.target_position] * has_target + _needed(schema):
        name = schema.columns[at]
        for spelt, trained, new in indexes:
            before, now = trained[spelt(name)], new.get(spelt(name), [])
            if len(now) < len(before) and at != schema.target_position:
                # The target, which new rows lack, may have had a feature's name.
                before = [other for other in before if other != schema.target_position]
            if len(now) == len(before):
                found[at] = table.readable(now[before.index(at)])
                break
            if len(now) > len(before):
                raise InputError(
                    f"{table.origin}: {len(now):,} columns are named {quote(name)}, and the "
                    f"training table had {len(before):,}. Rename or remove the others."
                )
        else:
            absent.append(name)
    if absent:
        raise _absence(table, schema, absent, has_some=bool(found))
    return found


def _by_name(names: Iterable[str], spelt: Callable[[str], str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        positions.setdefault(spelt(name), []).append(at)
    return positions


def _absence(table: Table, schema: Schema, absent: list[str], has_some: bool) -> InputError:
    if (at := schema.exposure_position) is not None and absent == [schema.columns[at]]:
        return InputError(
            f"{table.origin}: the exposure {quoted(absent)} is missing. Add that column: with 1 in "
            "every row, the predictions are rates."
        )
    trained = {name.casefold() for name in schema.columns}
    spare = [name for name in table.names if name.casefold() not in trained]
    if close := did_you_mean(absent[0], spare):
        remedy = f"{close} Then rename it to {quote(absent[0])}."
    elif has_some:
        remedy = f" Add {'it' if len(absent) == 1 else 'them'}; cells may be left empty."
    else:
        remedy = f" The columns are {quoted(table.names)}." + (
            ' If the first row holds data, set the option "header" to false.'
            if table.lines[0]  # A DataFrame's rows count from 0.
            else ""
        )
    which = f"column {quoted(absent)} is" if len(absent) == 1 else f"columns {quoted(absent)} are"
    return InputError(f"{table.origin}: the training table's {which} missing.{remedy}")

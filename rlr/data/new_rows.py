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

from rlr.data.column_types.new_table import NewTable
from rlr.data.column_types.registry import COLUMN_TYPES
from rlr.data.columns.categories import as_text
from rlr.data.columns.numbers import read_exposure
from rlr.data.columns.target import Target
from rlr.data.formats.files import read_file
from rlr.data.schema import Schema
from rlr.data.sources.python import frame_table, is_records, records_table
from rlr.data.spec import DatasetSpec, NewRowsSpec
from rlr.data.table import Column, Table, find
from rlr.data.target_types import target_type_of
from rlr.messages.errors import InputError, did_you_mean
from rlr.messages.notice import Notice
from rlr.messages.wording import quote, quoted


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

    def with_unseen_missing(self) -> pd.DataFrame:
        """Return the features with the training table's categories alone."""
        names = [name for name, rows in self.unseen.items() if len(rows)]
        return self.X.assign(
            **{
                name: self.X[name].cat.set_categories(self.X[name].cat.categories[:-1])
                for name in names
            }
        )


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
        options: Any = dict(spec) | {"target": _header_name(schema), "header": has_names}
        needed = {schema.exposure_position, *(feature.position for feature in schema.features)}
        has_one_feature = len(needed - {None}) == 1
        # A test file of one named column is read too, so that the error can name what it lacks.
        needs_one = has_one_feature and (has_names or not has_target)
        reading = NewRowsSpec(
            **options,
            width=len(schema.columns),
            needs_one_column=needs_one,
            keeps_empty_rows=not has_target,
        )
        table = read_file(source, source.name, reading)
        if _is_libsvm(table.names) and table.line_prefix == ":":
            return _with_absent_zeros(table, schema)
        # Parquet and ARFF name their columns whatever the option says.
        has_names = has_names or table.columns[0].name != "column 0"
    if not len(table.lines):
        raise InputError(f"{table.origin}: there are no rows of data.")
    if had_no_header and not set(table.names) & set(schema.columns):
        has_names = False
    return table if has_names else _named_by_position(table, schema)


def read_rows(table: Table, schema: Schema, spec: DatasetSpec, has_target: bool = False) -> NewRows:
    """Return the features, each read by its `ColumnType`."""
    positions = [feature.position for feature in schema.features]
    columns = _locate(table, schema, positions + [schema.target_position] * has_target)
    new = NewTable(table, schema, spec, columns)
    readers = {
        name: column_type.read_again(schema.of_type(name), new)
        for name, column_type in COLUMN_TYPES.items()
    }
    # The types take turns, so that the warnings come in the order of the columns.
    values = {feature.name: next(readers[feature.column_type]) for feature in schema.features}
    new.check_empty_rows(values.values())
    X, exposure = pd.DataFrame(values, copy=False), _exposure(table, schema, spec)
    return NewRows(X, tuple(new.notices), new.remarks_by_row(), new.unseen, exposure)


def _exposure(table: Table, schema: Schema, spec: DatasetSpec) -> NDArray[np.float64] | None:
    if (at := schema.exposure_position) is None:
        return None
    if not table.has(schema.columns[at]):
        raise InputError(
            f"{table.origin}: the exposure {quote(schema.columns[at])} is missing. Add that "
            "column: with 1 in every row, the predictions are rates."
        )
    spec = spec.model_copy(update={"missing": (*schema.missing, *spec.missing)})
    return read_exposure(table, _locate(table, schema, [at])[at], spec)


def read_known_target(table: Table, schema: Schema, spec: DatasetSpec) -> Target:
    """Return the target of a test file, with classes coded as the training table's are."""
    if not (target := _target(table, schema, spec)).is_known.any():
        raise InputError(
            f"{table.origin}: no row has a value in the target {quote(schema.target)}, so there "
            "is nothing to test against."
        )
    return target


def read_any_target(table: Table, schema: Schema, spec: DatasetSpec) -> Target | None:
    """Return None if the rows lack the target's column, or have nothing in it."""
    name = schema.target.casefold()
    before, now = (_by_name(names, str.casefold) for names in (schema.columns, table.names))
    if len(now.get(name, ())) < len(before.get(name, [name])):  # A feature may share its name.
        return None
    return target if (target := _target(table, schema, spec)).is_known.any() else None


def _target(table: Table, schema: Schema, spec: DatasetSpec) -> Target:
    positions = [schema.target_position, *(feature.position for feature in schema.features)]
    new = NewTable(table, schema, spec, _locate(table, schema, positions))
    return target_type_of(schema.task, len(schema.classes)).read_again(new)


def texts_of_column(table: Table, name: str | int) -> NDArray[np.object_]:
    """Return a column's cells as they were typed, with "" for a missing one."""
    at = find(table.names, name, table.origin, "column")
    return np.asarray(as_text(table.readable(at).cells).to_numpy(), dtype=object)


def _header_name(schema: Schema) -> str:
    """Readers tell the header from a title by the target's name. New rows offer a feature's."""
    if _is_libsvm(schema.columns):
        return "label"
    names = (schema.columns[feature.position] for feature in schema.features)
    return next(filter(None, names), schema.target)


def _is_libsvm(names: Iterable[str]) -> bool:
    first, *rest = names
    return first == "label" and all(re.fullmatch(r"feature \d+|qid", name) for name in rest)


def _with_absent_zeros(table: Table, schema: Schema) -> Table:
    """A LIBSVM file leaves zeros out, so a feature that is zero throughout has no column."""
    if any(column.kind != "number" and column.name != "qid" for column in table.columns[1:]):
        return table  # Delimited text under the same names.
    present = {*table.names, "qid"}
    zeros = pa.chunked_array([np.zeros(len(table.lines))])
    absent = [name for name in schema.columns if name not in present] * _is_libsvm(schema.columns)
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


def _locate(table: Table, schema: Schema, positions: list[int]) -> dict[int, Column]:
    """Find the training table's columns by name. Those that shared a name keep their order."""
    indexes = [
        (spelt, _by_name(schema.columns, spelt), _by_name(table.names, spelt))
        for spelt in (str, str.casefold)
    ]
    found, absent = {}, []
    for at in dict.fromkeys(positions):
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

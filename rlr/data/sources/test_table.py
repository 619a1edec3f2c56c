"""A separate test table, read with the training table's schema and put after its rows."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rlr.data.assemble import read_groups, read_subgroups, read_times, read_weights
from rlr.data.columns.categories import encode
from rlr.data.dataset import Dataset, Split
from rlr.data.new_rows import open_rows, read_known_target, read_rows
from rlr.data.spec import FILE_OPTIONS, READING_OPTIONS, DatasetSpec
from rlr.data.table import Column, find
from rlr.messages.errors import InputError
from rlr.messages.notice import Notice
from rlr.messages.wording import counted
from rlr.system.files import user_path


def with_test_table(dataset: Dataset, spec: DatasetSpec, base: Path) -> Dataset:
    """Append the option "test", if it is set: a DataFrame, or a path that starts at `base`."""
    if spec.test is None:
        return dataset
    source = base / user_path(spec.test) if isinstance(spec.test, str | PathLike) else spec.test
    if dataset.official_splits:
        raise InputError(f'{dataset.name}: it has official splits. Remove the option "test".')
    is_alike = isinstance(source, Path) and source.suffix == Path(spec.path or "").suffix
    options = [key for key in READING_OPTIONS if is_alike or key not in (*FILE_OPTIONS, "decimal")]
    schema, reading = dataset.schema, DatasetSpec(**{key: getattr(spec, key) for key in options})
    table = open_rows(source, schema, reading, has_target=True)
    target = read_known_target(table, schema, reading)
    table = table.only(target.is_known)
    new = read_rows(table, schema, reading, has_target=True)
    n, count = len(dataset.y), len(target.y)
    notes = [*table.notes, *new.warnings]
    if unlabelled := int((~target.is_known).sum()):
        notes.append(
            Notice("unlabelled_rows", f"Left out {counted(unlabelled, 'row')} with no label.")
        )

    def column(option: str, wanted: Any) -> Column:
        """Go by its name in the training table, since its position may differ here."""
        name = schema.columns[find(schema.columns, wanted, dataset.name, "column")]
        return table.columns[table.position(option, name)]

    joined: dict[str, Any] = {}
    if dataset.groups is not None:
        groups = read_groups(table, column("groups", spec.groups), reading)
        joined["groups"] = np.append(dataset.groups, len(dataset.group_names) + groups.codes)
        # Read together, the two tables' spellings of one group become one.
        names = encode(pa.chunked_array([[*dataset.group_names, *groups.values]]), ())
        joined["group_names"] = tuple(names.values[code] for code in names.codes)
    if dataset.weights is not None:
        given = None if spec.weights is None else column("weights", spec.weights)
        weights = read_weights(table, given, reading, notes)
        joined["weights"] = np.append(
            dataset.weights, [1.0] * count if weights is None else weights
        )
    if dataset.exposure is not None and new.exposure is not None:
        joined["exposure"] = np.append(dataset.exposure, new.exposure)
    if dataset.times is not None:
        try:
            times = column("time", spec.time)
        except InputError:  # Without the column, these rows are taken to come last.
            joined["times"] = np.append(dataset.times, np.full(count, np.inf))
        else:
            joined["times"] = np.append(
                dataset.times, read_times(table, times, reading, schema.time)
            )
    subgroups = {
        name: np.append(
            values,
            read_subgroups(table, column("subgroups", name), reading, values.dtype.kind != "f"),
        )
        for name, values in dataset.subgroups.items()
    }
    return dataset.changed(
        X=pd.concat([dataset.X, new.with_unseen_missing()], ignore_index=True),
        y=np.append(dataset.y, target.y),
        official_splits=(Split(0, 0, None, np.arange(n, n + count)),),
        test_rows=count,
        unseen={name: n + rows for name, rows in new.unseen.items()},
        subgroups=subgroups,
        notes=(*dataset.notes, *(replace(n, sentence=f"In the test table: {n}") for n in notes)),
        **joined,
    )

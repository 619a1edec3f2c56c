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
from rlr.data.table import Column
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
    if not target.is_known.any():
        raise InputError(f"{table.origin}: no row has a value in the target, to test against.")
    table = table.only(target.is_known)
    new = read_rows(table, schema, reading, has_target=True)
    n, count, roles = len(dataset.y), len(target.y), schema.roles
    notes = [*table.notes, *new.warnings]
    if unlabelled := int((~target.is_known).sum()):
        notes.append(
            Notice("unlabelled_rows", f"Left out {counted(unlabelled, 'row')} with no label.")
        )

    def column(option: str, name: str) -> Column:
        return table.columns[table.position(option, name)]

    joined: dict[str, Any] = {}
    if dataset.groups is not None:
        groups = read_groups(table, column("groups", roles["groups"]), reading)
        joined["groups"] = np.append(dataset.groups, len(dataset.group_names) + groups.codes)
        # Read together, the two tables' spellings of one group become one.
        names = encode(pa.chunked_array([[*dataset.group_names, *groups.values]]), ())
        joined["group_names"] = tuple(names.values[code] for code in names.codes)
    if dataset.weights is not None:
        # Weights that were given as values are of the training rows alone.
        given = None if spec.weights is None else column("weights", roles["weights"])
        weights = read_weights(table, given, reading, notes)
        weights = np.ones(count) if weights is None else weights
        joined["weights"] = np.append(dataset.weights, weights)
    if dataset.exposure is not None and new.exposure is not None:
        joined["exposure"] = np.append(dataset.exposure, new.exposure)
    if dataset.times is not None:
        times = np.full(count, np.inf)  # Without the column, these rows are taken to come last.
        if table.has(roles["time"]):
            times = read_times(table, column("time", roles["time"]), reading, schema.time)
        joined["times"] = np.append(dataset.times, times)
    subgroups = {
        name: np.append(
            values,
            read_subgroups(table, column("subgroups", name), reading, values.dtype.kind != "f"),
        )
        for name, values in dataset.subgroups.items()
    }
    # An unseen category is missing here, and `unseen` tells it from the others that are.
    seen = {
        name: new.X[name].cat.set_categories(dataset.X[name].cat.categories) for name in new.unseen
    }
    return dataset.changed(
        X=pd.concat([dataset.X, pd.DataFrame(dict(new.X) | seen)], ignore_index=True),
        y=np.append(dataset.y, target.y),
        official_splits=(Split(0, 0, None, np.arange(n, n + count)),),
        test_rows=count,
        unseen={name: n + rows for name, rows in new.unseen.items()},
        subgroups=subgroups,
        notes=(*dataset.notes, *(replace(n, sentence=f"In the test table: {n}") for n in notes)),
        **joined,
    )

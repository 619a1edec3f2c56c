"""A table and its options to a dataset."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rlr.data.columns.categories import Coded, encode
from rlr.data.columns.features import Features, read_features
from rlr.data.columns.labels import with_positive_last
from rlr.data.columns.spellings import NO_VALUE
from rlr.data.dataset import Dataset, OfficialSplit
from rlr.data.spec import DatasetSpec
from rlr.data.table import Table
from rlr.errors import InputError
from rlr.wording import counted, quote, quoted


def assemble(
    table: Table, spec: DatasetSpec, name: str, source: str, splits: tuple[OfficialSplit, ...] = ()
) -> Dataset:
    """Give each column its role and convert it. `splits` count the rows of `table`."""
    target, groups, features = _roles(table, spec)
    categorical = {table.position("categorical", column) for column in spec.categorical}
    notes = list(table.notes)
    target_name = table.columns[target].name
    if isinstance(spec.target, int) and target_name not in (f"column {target}", ""):
        notes.append(f"The target, at position {target}, is {quote(target_name)}.")

    labels = _labels(table, target, spec)
    if labels.merged:
        notes.append(
            f"Labels that differ only by surrounding spaces or spelling were merged: "
            f"{quoted(labels.merged)}."
        )
    is_labelled = labels.codes >= 0
    table = table.only(is_labelled)
    labels = replace(labels, codes=labels.codes[is_labelled])
    labels = with_positive_last(labels, spec.positive, table.origin)

    read = read_features(table, features, categorical, spec)
    _refuse_totals(table, read, labels)
    return Dataset(
        name=spec.name or name,
        X=read.X,
        y=labels.codes,
        classes=labels.values,
        feature_names=read.names,
        categories=read.categories,
        groups=None if groups is None else _groups(table, groups, spec),
        official_splits=_renumbered(splits, is_labelled),
        source=source,
        unlabelled_rows=int((~is_labelled).sum()),
        notes=(*notes, *read.notes),
    )


def _roles(table: Table, spec: DatasetSpec) -> tuple[int, int | None, list[int]]:
    if spec.target is None:
        names = quoted([column.name for column in table.columns], most=20)
        raise InputError(
            f'{table.origin}: the target is never guessed. Set the option "target" to the class '
            f"column's name, or its position from 0. The columns are {names}."
        )
    target = table.position("target", spec.target)
    groups = None if spec.groups is None else table.position("groups", spec.groups)
    dropped = {table.position("drop", column) for column in spec.drop}
    if target == groups or target in dropped:
        option = "groups" if target == groups else "drop"
        raise InputError(
            f"{table.origin}: {quote(table.columns[target].name)} is the target. "
            f'Remove it from the option "{option}".'
        )
    for at, column in enumerate(table.columns):
        if column.kind == "other" and (at not in dropped or at == groups):
            raise InputError(
                f"{table.origin}: column {quote(column.name)} holds {column.cells.type}, not "
                'numbers or text. Leave it out with the option "drop".'
            )
    unused = dropped | {target, groups}
    return target, groups, [at for at in range(len(table.columns)) if at not in unused]


def _labels(table: Table, target: int, spec: DatasetSpec) -> Coded:
    column = table.columns[target]
    if not len(table.lines):
        raise InputError(f"{table.origin}: there are no rows of data. Check the file.")
    labels = encode(column.cells, {*NO_VALUE, *spec.missing})
    if len(labels.values) < 2:
        found = f"only one class, {quote(labels.values[0])}," if labels.values else "no labels"
        options = 'options "target" and "missing"' if spec.missing else 'option "target"'
        raise InputError(
            f"{table.origin}: the target {quote(column.name)} has {found} in "
            f"{counted(len(table.lines), 'row')}. A classifier needs two classes or more. "
            f"Check the {options}."
        )
    return labels


def _groups(table: Table, at: int, spec: DatasetSpec) -> NDArray[np.intp]:
    column = table.columns[at]
    codes = encode(column.cells, {*NO_VALUE, *spec.missing}).codes
    if (codes < 0).any():
        raise InputError(
            f"{table.place(int(codes.argmin()))}: the row has no value in {quote(column.name)}, "
            'which the option "groups" names. Give every row its group.'
        )
    return codes


def _refuse_totals(table: Table, features: Features, labels: Coded) -> None:
    """Catch a last row of sums that no word announces, and whose "label" is a sum too."""
    if len(labels.codes) < 5 or (labels.codes == labels.codes[-1]).sum() > 1:
        return
    last = features.X[-1]
    numeric = [at for at, values in enumerate(features.categories) if values is None]
    filled = [at for at in numeric if not np.isnan(last[at]) and last[at] != 0]
    is_sum = [np.isclose(np.nansum(features.X[:-1, at]), last[at], rtol=1e-4) for at in filled]
    if is_sum and all(is_sum):
        raise InputError(
            f"{table.place(-1)}: the last row holds the totals of the rows above it. Remove it."
        )


def _renumbered(
    splits: tuple[OfficialSplit, ...], is_labelled: NDArray[np.bool_]
) -> tuple[OfficialSplit, ...]:
    position = np.cumsum(is_labelled, dtype=np.intp) - 1
    return tuple(
        replace(
            split,
            train=position[split.train[is_labelled[split.train]]],
            test=position[split.test[is_labelled[split.test]]],
        )
        for split in splits
    )

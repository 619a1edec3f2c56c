"""Who is in a table: each column's distribution and missing values, by class."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from rlr.data.population import ColumnSummary
from rlr.render.document import Block, TableBlock, file_name
from rlr.render.numbers import MISSING, Digits, count, date_part, percent, three_digits
from rlr.render.tables import with_interval
from rlr.results.manifest import DatasetRecord
from rlr.topics.shared.topic import Tables, Topic

_QUARTILES = ["q1", "median", "q3"]
_MOST_COLUMNS = 30


class Population(Topic):
    title, detail_above = "Who is in the data", 1

    def tables(self) -> Tables:
        rows = [
            {"dataset": name, **row}
            for name, record in self.manifest.datasets.items()
            for column in record.population
            for row in _records(column, ["", *record.classes])
        ]
        columns = ["dataset", "column", "class", "value", "rows", "missing", *_QUARTILES]
        return {"population": pd.DataFrame(rows, columns=columns).astype({"missing": "Int64"})}

    def blocks(self) -> Iterator[Block]:
        for name, record in self.manifest.datasets.items():
            if record.population:
                stem = file_name(name, list(self.manifest.datasets))
                yield _table(f"population_{stem}", name, record)


def _records(column: ColumnSummary, classes: Sequence[str]) -> Iterator[dict[str, Any]]:
    for at, rows in enumerate(column.rows):
        key = {"column": column.name, "class": classes[at]}
        quartiles = zip(_QUARTILES, column.quartiles[at] if column.quartiles else (), strict=False)
        yield key | {"value": "", "rows": rows, "missing": column.missing[at], **dict(quartiles)}
        yield from (key | {"value": value, "rows": n[at]} for value, n in column.counts.items())


def _table(name: str, dataset: str, record: DatasetRecord) -> TableBlock:
    shown = record.population[:_MOST_COLUMNS]
    totals = [sum(pair) for pair in zip(shown[0].rows, shown[0].missing, strict=True)]
    columns = record.numeric_features + record.categorical_features + (not record.classes)
    classes = [f"{record.target}: {label}".removeprefix(": ") for label in record.classes]
    notes = [
        " The training and test tables are taken together." * record.test_file,
        " Rows are not weighted, but those of weight 0 are left out." * record.weighted,
        f" These are {len(shown)} of its {columns:,} columns." * (len(shown) < columns),
    ]
    return TableBlock(
        name,
        f"The columns of {dataset} as they were read. A number has its median and quartiles, and "
        f"a category its count of rows.{''.join(notes)}",
        ["Column", "All", *classes[: len(totals) - 1]],
        [["Rows", *map(count, totals)], *(row for c in shown for row in _rows(c, totals, record))],
    )


def _rows(
    column: ColumnSummary, totals: Sequence[int], record: DatasetRecord
) -> Iterator[list[str]]:
    as_date = date_part(record.date_parts.get(column.name))
    counts = [
        (as_date(float(value)) if as_date else value, n) for value, n in column.counts.items()
    ]
    if column.quartiles:
        show = as_date or _digits(column.quartiles[0])
        spreads = (
            with_interval(show, q[1], q[0], q[2]) if q else MISSING for q in column.quartiles
        )
        yield [column.name, *spreads]
    else:
        others = [rows - sum(n[at] for _, n in counts) for at, rows in enumerate(column.rows)]
        counts.append(("(others)", others))
    for value, sizes in [*counts, ("(missing)", column.missing)]:
        if sizes[0]:
            cells = (
                f"{n:,} ({percent(n / total)})" for n, total in zip(sizes, totals, strict=True)
            )
            yield [f"{column.name}: {value}", *cells]


def _digits(quartiles: Sequence[float]) -> Digits:
    """Go by the spread where that is the smaller, as it is for a year or a latitude."""
    sizes = quartiles, [10 * (quartiles[2] - quartiles[0])]
    return max(map(three_digits, sizes), key=lambda show: show.decimals)

"""The datasets as they were read."""

from collections.abc import Iterator

from rlr.report.document import Block, Bullets, Table
from rlr.report.notices import about_dataset
from rlr.report.wording import MISSING
from rlr.results.manifest import Manifest


def datasets_table(manifest: Manifest) -> Table:
    records = manifest.datasets.values()
    words = {"Dataset": list(manifest.datasets)}
    counts: dict[str, list[int | None]] = {
        "Rows": [record.rows for record in records],
        "Features": [record.numeric_features + record.categorical_features for record in records],
        "Categorical": [record.categorical_features for record in records],
        "Missing cells": [record.missing_cells for record in records],
    }
    caption = "The datasets as they were read."
    if any(record.kind == "regression" for record in records):
        words["Target"] = [record.target or MISSING for record in records]
    if any(record.positive for record in records):
        words["Positive class"] = [record.positive or MISSING for record in records]
        caption += " With two classes, the positive one is named."
    if any(record.classes for record in records):
        counts["Classes"] = [len(record.classes) or None for record in records]
        counts["Smallest class"] = [min(r.classes.values(), default=None) for r in records]
    numbers = [[MISSING if n is None else f"{n:,}" for n in column] for column in counts.values()]
    rows = list(zip(*words.values(), *numbers, strict=True))
    return Table("datasets", caption, [*words, *counts], rows, text_columns=len(words))


def datasets_blocks(manifest: Manifest) -> Iterator[Block]:
    yield datasets_table(manifest)
    yield Bullets(
        [
            " ".join([f"{name}: {record.source.rstrip('.')}.", *about_dataset(record)])
            for name, record in manifest.datasets.items()
        ]
    )

"""The datasets as they were read. `rlr check` uses this module, so it must not draw."""

import pandas as pd

from rlr.render.document import Block, Bullets, TableBlock
from rlr.render.numbers import MISSING
from rlr.results.manifest import DatasetRecord, Manifest
from rlr.topics.shared.topic import MOST_NAMED, Caveat, Gravity, Tables, Topic
from rlr.wording import counted, listed

_COUNTS = {"rows", "numeric_features", "categorical_features", "missing_cells"}


class Datasets(Topic):
    title, detail_above = "Datasets", 0

    def tables(self) -> Tables:
        rows = [
            {"dataset": name, **record.model_dump(include=_COUNTS)}
            | {"classes": len(record.classes), "positive": record.positive or ""}
            for name, record in self.manifest.datasets.items()
        ]
        return {"datasets": pd.DataFrame(rows)}

    def blocks(self) -> list[Block]:
        notes = [
            " ".join([f"{name}: {record.source.rstrip('.')}.", *about_dataset(record)])
            for name, record in self.manifest.datasets.items()
        ]
        return [datasets_table(self.manifest), Bullets(notes)]

    def caveats(self) -> list[Caveat]:
        suspect = {name: r.warnings for name, r in self.manifest.datasets.items() if r.warnings}
        texts = [f"{name}: {text}" for name, warnings in suspect.items() for text in warnings]
        if len(texts) > 2:
            texts = [f'"Datasets" has warnings about the data of {listed(suspect, MOST_NAMED)}.']
        return [Caveat(Gravity.PARTIAL, text) for text in texts]


def datasets_table(manifest: Manifest) -> TableBlock:
    records = manifest.datasets.values()
    words = {"Dataset": list(manifest.datasets)}
    counts: dict[str, list[int | None]] = {
        "Rows": [record.rows for record in records],
        "Features": [record.numeric_features + record.categorical_features for record in records],
        "Categorical": [record.categorical_features for record in records],
        "Missing cells": [record.missing_cells for record in records],
    }
    caption = "The datasets as they were read."
    if not all(record.target_type.has_classes for record in records):
        words["Target"] = [record.target or MISSING for record in records]
    if any(record.positive for record in records):
        words["Positive class"] = [record.positive or MISSING for record in records]
        caption += " With two classes, the positive one is named."
    if any(record.target_type.has_classes for record in records):
        counts["Classes"] = [len(record.classes) or None for record in records]
        counts["Smallest class"] = [min(r.classes.values(), default=None) for r in records]
    numbers = [[MISSING if n is None else f"{n:,}" for n in column] for column in counts.values()]
    rows = list(zip(*words.values(), *numbers, strict=True))
    return TableBlock("datasets", caption, [*words, *counts], rows, text_columns=len(words))


def about_dataset(record: DatasetRecord) -> list[str]:
    unlabelled = record.unlabelled_rows
    missing = "label" if record.target_type.has_classes else "target"
    left_out = [f"Left out {counted(unlabelled, 'row')} with no {missing}."] if unlabelled else []
    return [*left_out, *record.notes, *record.warnings]

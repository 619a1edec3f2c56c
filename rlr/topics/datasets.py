"""The datasets as they were read. `rlr check` uses this module, so it must not draw."""

import re
from collections.abc import Iterator

import pandas as pd

from rlr.messages.notice import Notice
from rlr.messages.wording import counted, listed, quoted
from rlr.render.document import Block, Bullets, TableBlock
from rlr.render.numbers import MISSING, percent
from rlr.results.manifest import DatasetRecord, Manifest
from rlr.topics.shared.topic import MOST_NAMED, Caveat, Gravity, Tables, Topic

_COUNTS = {"rows", "numeric_features", "categorical_features", "missing_cells"}
# Shares of the test rows that hold an unseen category.
_SOME_UNSEEN, _MANY_UNSEEN = 0.05, 0.25
# A run folder stores notes and warnings as sentences.
_GRAVE = re.compile(
    "the label away|flatters the scores|training table lacks|both training and test"
)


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
            " ".join([f"{name}: {record.source.rstrip('.')}.", *map(str, about_dataset(record))])
            for name, record in self.manifest.datasets.items()
        ]
        return [datasets_table(self.manifest), Bullets(notes)]

    def caveats(self) -> Iterator[Caveat]:
        """Give the first remark of each kind in full, and name the datasets that have its like."""
        by_kind: dict[tuple[Gravity, str], list[tuple[str, str]]] = {}
        for name, record in self.manifest.datasets.items():
            for gravity, text in _remarks(record):
                # Remarks of one kind end alike.
                by_kind.setdefault((gravity, text[-16:]), []).append((name, text))
        for (gravity, _), [(name, text), *alike] in by_kind.items():
            others = dict.fromkeys(f"{n} again" if n == name else n for n, _ in alike)
            also = f" Likewise for {listed(others, MOST_NAMED)}." * bool(others)
            yield Caveat(gravity, f"{name}: {text}{also}")


def _remarks(record: DatasetRecord) -> Iterator[tuple[Gravity, str]]:
    if (found := record.overlap) is None:
        # An older folder has only what the reader of its test table noted.
        yield from (
            (Gravity.MISLEADING, str(n))
            for n in record.notices
            if not n.is_warning and _GRAVE.search(str(n))
        )
    else:
        if share := found.in_trained_groups / found.tested:
            yield (
                Gravity.MISLEADING,
                f"{percent(share)} of the test rows belong to groups that were also trained on, "
                "so the scores flatter a model that will meet new groups.",
            )
        if (share := found.with_unseen_categories / found.tested) >= _SOME_UNSEEN:
            yield (
                Gravity.MISLEADING if share >= _MANY_UNSEEN else Gravity.PARTIAL,
                f"{percent(share)} of the test rows hold a category that their training rows lack, "
                f"in {quoted(found.unseen_in, 3)}. No model could learn what it means.",
            )
    for text in (str(notice) for notice in record.notices if notice.is_warning):
        if not (found and text.startswith("The splitter puts rows of one group")):
            yield Gravity.MISLEADING if _GRAVE.search(text) else Gravity.PARTIAL, text


def datasets_table(manifest: Manifest) -> TableBlock:
    records = manifest.datasets.values()
    words = {"Dataset": list(manifest.datasets)}
    counts: dict[str, list[int | None]] = {
        "Rows": [record.rows for record in records],
        "Features": [
            r.numeric_features + r.categorical_features + r.text_features for r in records
        ],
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


def about_dataset(record: DatasetRecord) -> list[Notice]:
    unlabelled = record.unlabelled_rows
    missing = "label" if record.target_type.has_classes else "target"
    left_out = Notice(
        "unlabelled_rows", f"Left out {counted(unlabelled, 'row')} with no {missing}."
    )
    return [left_out, *record.notices] if unlabelled else record.notices

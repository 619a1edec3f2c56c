"""The datasets as they were read. `rlr check` uses this module, so it must not draw."""

from collections.abc import Iterator

import pandas as pd

from rlr.messages.notice import Notice
from rlr.messages.wording import counted, listed, quoted
from rlr.render.document import Block, Bullets, TableBlock
from rlr.render.numbers import MISSING, count, percent
from rlr.results.manifest import DatasetRecord, Manifest
from rlr.topics.shared.topic import MOST_NAMED, Caveat, Gravity, Tables, Topic

_COUNTS = {"rows", "numeric_features", "categorical_features", "missing_cells"}
# From this share of the test rows on, unseen categories get a caveat.
_MANY_UNSEEN = 0.05
# The codes of the notices that stand in the verdict, and of those that make the scores too good.
GIVEAWAY, BLOCKS_FOUND = "giveaway", "blocks_found"
_FLATTERING = ("groups_shared", "trains_on_future", "flattered")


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
        for code, (first, text) in notices_by_code(self.manifest).items():
            if code in _FLATTERING:
                yield Caveat(Gravity.MISLEADING, text)
            elif first.is_warning and code not in (GIVEAWAY, BLOCKS_FOUND):
                yield Caveat(Gravity.PARTIAL, text)


def notices_by_code(manifest: Manifest) -> dict[str, tuple[Notice, str]]:
    """Return the first notice of each code, and a text that adds where else that code was met."""
    found: dict[str, dict[str, list[Notice]]] = {}
    for name, record in manifest.datasets.items():
        for notice in [*record.notices, *_unseen_categories(record)]:
            found.setdefault(notice.code, {}).setdefault(name, []).append(notice)
    texts = {}
    for code, by_dataset in found.items():
        name, *others = by_dataset
        text = f"{name}: " * (len(manifest.datasets) > 1) + " ".join(map(str, by_dataset[name][:3]))
        also = f" Likewise for {listed(others, MOST_NAMED)}." * bool(others)
        texts[code] = by_dataset[name][0], text + also
    return texts


def _unseen_categories(record: DatasetRecord) -> Iterator[Notice]:
    if (found := record.overlap) and found.with_unseen_categories >= _MANY_UNSEEN * found.tested:
        share = percent(found.with_unseen_categories / found.tested)
        yield Notice(
            "many_unseen_categories",
            f"{share} of the test rows hold a category that their training rows lack, in "
            f"{quoted(found.unseen_in, 3)}. No model could learn what it means.",
            is_warning=True,
        )


def datasets_table(manifest: Manifest) -> TableBlock:
    rows = [
        {
            "Dataset": name,
            "Target": r.target or MISSING,
            "Positive class": r.positive or MISSING,
            "Rows": count(r.rows),
            "Features": count(r.numeric_features + r.categorical_features + r.text_features),
            "Categorical": count(r.categorical_features),
            "Missing cells": count(r.missing_cells),
            "Classes": count(len(r.classes)) if r.classes else MISSING,
            "Smallest class": count(min(r.classes.values())) if r.classes else MISSING,
        }
        for name, r in manifest.datasets.items()
    ]
    body = [list(row.values()) for row in rows]
    return TableBlock("datasets", "The datasets as they were read.", list(rows[0]), body, (), 3)


def about_dataset(record: DatasetRecord) -> list[Notice]:
    unlabelled = record.unlabelled_rows
    missing = "label" if record.target_type.has_classes else "target"
    left_out = Notice(
        "unlabelled_rows", f"Left out {counted(unlabelled, 'row')} with no {missing}."
    )
    return [left_out, *record.notices] if unlabelled else record.notices
